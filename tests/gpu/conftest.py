"""Each test that takes `gpu` runs on the stand-in, and again on a real card if there is one."""

import sys
from types import SimpleNamespace

import pytest

from engine import backend
from tests.gpu import standin


@pytest.fixture
def fresh_gpu_check(monkeypatch):
    """Let the engine look for a GPU again, and forget afterwards what it found."""
    monkeypatch.setattr(backend, "cupy", None)


@pytest.fixture
def card(fresh_gpu_check, monkeypatch):
    """Install the stand-in for CuPy, and return its counters.

    Each test gets an empty card, on which no earlier test's garbage can free any memory.
    """
    monkeypatch.setattr(standin, "card", standin.Card())
    cupyx = SimpleNamespace(scipy=SimpleNamespace(special=standin.special))
    modules = {"cupyx": cupyx, "cupyx.scipy": cupyx.scipy, "cupyx.scipy.special": standin.special}
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "cupy", standin)
        assert backend.gpu_problem() is None
    return standin.card


def pytest_collection_modifyitems(config, items):
    if backend.gpu_problem():
        config.hook.pytest_deselected(items=[x for x in items if x.get_closest_marker("gpu")])
        items[:] = [item for item in items if not item.get_closest_marker("gpu")]


def pytest_terminal_summary(terminalreporter):
    if problem := backend.gpu_problem():
        terminalreporter.write_line(f"Tests that need a GPU were deselected. {problem}")


@pytest.fixture(params=["stand-in", pytest.param("card", marks=pytest.mark.gpu)])
def gpu(request):
    if request.param == "stand-in":
        request.getfixturevalue("card")
    return "cuda"
