import pytest

import engine
from engine.kernels import sets


@pytest.fixture(scope="module", autouse=True)
def compiled_kernels_on_three_threads():
    before = engine.get_num_threads()
    engine.set_num_threads(3)
    with sets.using("numba"):
        assert engine.get_kernel_set() == "numba"
        yield
    engine.set_num_threads(before)
