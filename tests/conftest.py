import gc
import os

import pytest

from engine.kernels import sets


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Data that tests load stays out of the user's cache, in child processes too."""
    os.environ["NETWORK_PLAYGROUND_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def no_collector():
    """Clear away earlier garbage, then let only reference counts free memory."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.fixture(params=[sets.NUMPY, sets.NUMBA])
def kernel_set(request):
    with sets.using(request.param):
        assert sets.get_kernel_set() == request.param
        yield request.param


def pytest_collection_finish():
    """Otherwise every full collection walks over all the tests, and all of PyTorch."""
    gc.collect()
    gc.freeze()
