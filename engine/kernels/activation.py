"""ReLU and its gradient. The CPU wants few branches, and a GPU few launches."""

import numpy as np

from engine import backend
from engine.backend import Array, ArrayModule
from engine.kernels.fusion import one_kernel
from engine.kernels.primitives import in_blocks, zero_unless


def relu(x: Array) -> Array:
    if type(x) is not np.ndarray:
        return backend.module_of(x).maximum(x, 0)
    in_blocks(_rectify, y := np.empty_like(x), x)
    return y


def _rectify(y: Array, x: Array) -> None:
    # NumPy compares two arrays three times as fast as an array and a number.
    y.fill(0)
    np.maximum(x, y, out=y)


def relu_gradient(dy: Array, y: Array) -> Array:
    if type(y) is not np.ndarray:
        return _relu_gradient_on_gpu(dy, y)
    in_blocks(lambda dx, dy, y: zero_unless(dy, ~(y <= 0), dx), dx := np.empty_like(y), dy, y)
    return dx


@one_kernel
def _relu_gradient_on_gpu(xp: ArrayModule, dy: Array, y: Array) -> Array:
    return xp.where(y <= 0, 0, dy)
