import os
import subprocess
import sys

import pytest
import threadpoolctl

import engine
from engine import threads


@pytest.fixture(autouse=True)
def restored_count():
    before = engine.get_num_threads()
    yield
    engine.set_num_threads(before)


@pytest.mark.slow
@pytest.mark.parametrize(("setting", "expected"), [("1", 1), ("5,2", 5)])
def test_the_default_follows_omp_num_threads(setting, expected):
    command = [sys.executable, "-c", "import engine; print(engine.get_num_threads())"]
    printed = subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": setting})
    assert int(printed) == expected


@pytest.mark.parametrize("count", [0, -1, 1.5, "2"])
def test_a_bad_count_is_refused_and_changes_nothing(count):
    engine.set_num_threads(3)
    with pytest.raises(RuntimeError, match="at least 1"):
        engine.set_num_threads(count)
    assert engine.get_num_threads() == 3


def test_the_users_own_numpy_keeps_its_threads():
    engine.set_num_threads(1)
    with threadpoolctl.threadpool_limits(2, "blas"):
        before = threadpoolctl.threadpool_info()
        engine.ones(400, 400) @ engine.ones(400, 400)
        assert threadpoolctl.threadpool_info() == before


def test_convolution_gives_the_same_bits_on_any_number_of_threads():
    layer, x = engine.nn.Conv2d(16, 16, 3), engine.randn(32, 16, 32, 32, requires_grad=True)

    def run(count):
        engine.set_num_threads(count)
        y = layer(x)
        return y, *engine.autograd.grad(y.square().sum(), [x, layer.weight])

    assert all(map(engine.equal, run(1), run(3)))


def test_an_error_in_another_thread_reaches_the_caller():
    engine.set_num_threads(2)
    with pytest.raises(ZeroDivisionError):
        threads.parallel_map(lambda number: 1 / number, [1, 0])


def test_a_thread_that_outlives_the_main_one_can_still_train():
    program = """
import threading, engine
engine.set_num_threads(2)
def work():
    threading.main_thread().join()
    print(engine.ones(2000, 1000).relu().sum().item())
threading.Thread(target=work).start()
"""
    assert float(subprocess.check_output([sys.executable, "-c", program])) == 2e6
