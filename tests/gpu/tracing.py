"""Real CuPy, as far as it goes without a GPU: arrays that have no memory, and `fuse`'s tracer."""

import inspect
import sys
from contextlib import suppress
from unittest import mock

import numpy as np

from engine.kernels import fusion

try:
    import cupy
    import cupyx.scipy.special  # noqa: F401
except ImportError:
    cupy = None

_REAL = {name: module for name, module in sys.modules.items() if name.startswith("cupyx")}
"""The modules that the stand-in replaces, which a rule may import while it is traced."""

kernels = {}
"""The kernel that CuPy has made of each rule, for each kind of call."""


def unbacked_array(shape, dtype="float32"):
    """Make a real CuPy array with no memory. Its views work, but it cannot be read or used."""
    memory = cupy.cuda.UnownedMemory(1 << 20, 1 << 40, None, 0)
    return cupy.ndarray(shape, dtype, cupy.cuda.MemoryPointer(memory, 0))


def _is_array(value):
    return hasattr(value, "strides") and not isinstance(value, np.generic)


def check(function, args, results):
    """Fail unless CuPy makes one elementwise kernel of this call, with results like these."""
    arrays = [x for x in args if _is_array(x)]
    shape = np.broadcast_shapes(*(x.shape for x in arrays))
    assert all(x.shape == shape for x in results)
    if cupy is None:
        return
    rule = inspect.getclosurevars(function).nonlocals["rule"]
    key = rule, *((x.dtype, x.ndim) if _is_array(x) else type(x) for x in args)
    if key not in kernels:
        fused = fusion._compiled.__wrapped__(cupy, rule)
        # With nothing to compute, a machine that has a GPU launches nothing either.
        empty = [
            unbacked_array((0,) * max(1, x.ndim), x.dtype) if _is_array(x) else x for x in args
        ]
        with suppress(cupy.cuda.runtime.CUDARuntimeError), mock.patch.dict(sys.modules, _REAL):
            fused(*empty)
        assert fused.new_fusion is None, f"{rule.__name__} is not one elementwise kernel"
        ((kernels[key], _),) = fused._memo.values()
    kernel = kernels[key]
    assert [x.dtype for x in kernel.out_params] == [x.dtype for x in results]
    given = [x for x in args if x is not None]
    for parameter, value in zip(kernel.in_params, given, strict=True):
        assert parameter.is_const or value.shape == shape, "threads would write to one element"
