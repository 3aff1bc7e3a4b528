"""The stand-in offers nothing that the installed CuPy does not."""

import inspect
import re
import subprocess
import sys

import numpy as np
import pytest

from tests.gpu import standin
from tests.gpu.tracing import unbacked_array

cupy = pytest.importorskip("cupy")

_OWN = {"UFUNCS", "card", "special", "lib", "cuda", "Card", "OutOfMemoryError", "ufunc", "ndarray"}


def public_names(namespace):
    return {
        name: value
        for name, value in vars(namespace).items()
        if not name.startswith("_") and name not in _OWN and not inspect.ismodule(value)
        if getattr(value, "__module__", standin.__name__) == standin.__name__
    }


def parameters(function):
    """List a function's parameter names. A compiled one has them in its docstring's first line."""
    try:
        listed = inspect.signature(function).parameters.values()
        return [f"*{p.name}" if p.kind is p.VAR_POSITIONAL else p.name for p in listed]
    except ValueError:
        inside = re.search(r"\((.*)\)", function.__doc__)[1]
        return [part.partition("=")[0].split()[-1] for part in inside.split(", ")]


PAIRS = {name: (value, cupy) for name, value in public_names(standin).items()} | {
    f"ndarray.{name}": (value, cupy.ndarray)
    for name, value in public_names(standin.ndarray).items()
}
PAIRS["at"] = standin.ufunc.at, type(cupy.add)
PAIRS["as_strided"] = standin.lib.stride_tricks.as_strided, cupy.lib.stride_tricks
PAIRS["ndarray.__dlpack__"] = standin.ndarray.__dlpack__, cupy.ndarray


@pytest.mark.parametrize("name", sorted(PAIRS.keys() - {"fuse"}))
def test_cupy_has_this_name_and_these_arguments(name):
    ours, owner = PAIRS[name]
    real = getattr(owner, name.removeprefix("ndarray."))
    if isinstance(ours, standin.ufunc):
        assert isinstance(real, cupy.ufunc)
        assert real.nin == (getattr(ours._function, "nin", 0) or len(parameters(ours._function)))
    elif not isinstance(ours, property):
        listed = inspect.signature(ours).parameters.values()
        keywords = {p.name for p in listed if p.kind is p.KEYWORD_ONLY}
        positional = [p for p in parameters(ours) if p not in keywords]
        assert parameters(real)[: len(positional)] == positional
        assert keywords <= set(parameters(real))


@pytest.mark.slow
def test_cupy_has_the_operators_and_the_runtime_calls():
    operators = {name for name in vars(standin.ndarray) if name.startswith("__")}
    assert operators - {"__dict__", "__weakref__", "__module__"} <= set(dir(cupy.ndarray)) | {
        "__firstlineno__", "__static_attributes__"
    }  # fmt: skip
    assert vars(standin.cuda.runtime).keys() <= set(dir(cupy.cuda.runtime))
    pool = standin.get_default_memory_pool()
    assert vars(pool).keys() <= set(dir(cupy.get_default_memory_pool()))
    assert issubclass(cupy.cuda.memory.OutOfMemoryError, MemoryError)
    checks = (f"assert isinstance(s.{name}, cupy.ufunc)" for name in vars(standin.special))
    command = f"import cupy, cupyx.scipy.special as s; {'; '.join(checks)}"
    subprocess.run([sys.executable, "-c", command], check=True)


@pytest.mark.parametrize(
    "view",
    [
        "a[1, 2, 3]", "a[:, None, 1:, ::2]", "a[::-1]", "a[:0]", "a[1:2, 2:3]", "a[5:, ...]",
        "a.transpose([2, 0, 1])", "a.mT.view('int32')", "a.reshape(-1, 4)", "a.T.reshape(4, 3, 2)",
        "a.swapaxes(0, -1)[:, :1].squeeze((1,))", "a[..., :2].reshape(6, 2)", "xp.flip(a, (0, 2))",
        "xp.lib.stride_tricks.as_strided(a, (5, 4), (0, 4))",
    ],
)  # fmt: skip
def test_views_have_cupys_geometry(view):
    def geometry(xp, a):
        result = eval(view, {"xp": xp, "a": a})
        strides = [
            step for step, size in zip(result.strides, result.shape, strict=True) if size > 1
        ]
        layout = (strides, result.data.ptr - a.data.ptr) if result.size else None
        return result.shape, result.flags.c_contiguous, layout

    assert geometry(standin, standin.zeros((2, 3, 4), "f")) == geometry(
        cupy, unbacked_array((2, 3, 4))
    )


@pytest.mark.parametrize(
    "expression", ["a + host", "host + a", "np.asarray(a)", "np.exp(a)", "a[host]", "a.dot(host)"]
)
def test_it_refuses_to_mix_with_numpy(expression):
    with pytest.raises(TypeError):
        eval(expression, {"np": np, "a": standin.arange(3), "host": np.arange(3)})


def test_it_wraps_bad_indices_as_cupy_does():
    assert standin.arange(3)[standin.asarray(np.array([4, -5]))].tolist() == [1, 1]
