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
    backend.gpu_problem.cache_clear()
    yield
    backend.gpu_problem.cache_clear()


@pytest.fixture
def card(fresh_gpu_check, monkeypatch):
    """Install the stand-in for CuPy, and return its counters."""
    cupyx = SimpleNamespace(scipy=SimpleNamespace(special=standin.special))
    modules = {"cupyx": cupyx, "cupyx.scipy": cupyx.scipy, "cupyx.scipy.special": standin.special}
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "cupy", standin)
        assert backend.gpu_problem() is None
    yield standin.card
    standin.card.capacity = float("inf")


_NO_CARD = backend.gpu_problem()
_ON_A_CARD = [pytest.mark.gpu, pytest.mark.skipif(bool(_NO_CARD), reason=str(_NO_CARD))]


@pytest.fixture(params=["stand-in", pytest.param("card", marks=_ON_A_CARD)])
def gpu(request):
    if request.param == "stand-in":
        request.getfixturevalue("card")
    return "cuda"
