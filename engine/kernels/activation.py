"""Activation functions and their gradients, each as one rule for every kind of array.

A gradient's rule takes dy, and the activation's input or output. Given the engine itself as `xp`,
it works on tensors, and can be differentiated again.
"""

import math

import numpy as np

from engine import backend
from engine.backend import Array, ArrayModule
from engine.kernels.choice import one_pass
from engine.kernels.primitives import branchless_where, in_blocks, zero_unless

_MIN_BLOCKED = 512  # Smaller arrays are quickest in the fewest calls.
GELU_SCALE, GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715


def _sigmoid(xp: ArrayModule, x: Array) -> Array:
    return 1 / (1 + xp.exp(-x)) if xp is np or not hasattr(xp, "sigmoid") else xp.sigmoid(x)


def _erf(xp: ArrayModule, x: Array) -> Array:
    return (backend.special(xp) if xp is np or not hasattr(xp, "erf") else xp).erf(x)


def _rectify(y: Array, x: Array) -> None:
    # NumPy compares two arrays three times as fast as an array and a number.
    y.fill(0)
    np.maximum(x, y, out=y)


@one_pass
def relu(xp: ArrayModule, x: Array) -> Array:
    if xp is not np or x.size < _MIN_BLOCKED:
        return xp.maximum(x, 0)
    in_blocks(_rectify, y := np.empty_like(x), x)
    return y


@one_pass
def relu_gradient(xp: ArrayModule, dy: Array, y: Array) -> Array:
    if xp is not np or y.size < _MIN_BLOCKED:
        return xp.where(y <= 0, 0, dy)
    in_blocks(lambda dx, dy, y: zero_unless(dy, ~(y <= 0), dx), dx := np.empty_like(y), dy, y)
    return dx


@one_pass
def leaky_relu(xp: ArrayModule, x: Array, slope: float) -> Array:
    return branchless_where(xp, x > 0, x, x * slope)


@one_pass
def leaky_relu_gradient(xp: ArrayModule, dy: Array, x: Array, slope: float) -> Array:
    return branchless_where(xp, x > 0, dy, dy * slope)


@one_pass
def tanh(xp: ArrayModule, x: Array) -> Array:
    return xp.tanh(x)


@one_pass
def tanh_gradient(xp: ArrayModule, dy: Array, y: Array) -> Array:
    return dy * (1 - y * y)


@one_pass
def sigmoid(xp: ArrayModule, x: Array) -> Array:
    return _sigmoid(xp, x)


@one_pass
def sigmoid_gradient(xp: ArrayModule, dy: Array, y: Array) -> Array:
    return dy * (1 - y) * y


@one_pass
def silu(xp: ArrayModule, x: Array) -> Array:
    return x / (1 + xp.exp(-x))


@one_pass
def silu_gradient(xp: ArrayModule, dy: Array, x: Array) -> Array:
    sigmoid_x = _sigmoid(xp, x)
    return dy * sigmoid_x * (1 + x * (1 - sigmoid_x))


@one_pass
def gelu(xp: ArrayModule, x: Array) -> Array:
    return 0.5 * x * (1 + _erf(xp, x * math.sqrt(0.5)))


@one_pass
def gelu_gradient(xp: ArrayModule, dy: Array, x: Array) -> Array:
    cdf = 0.5 * (1 + _erf(xp, x * math.sqrt(0.5)))
    pdf = xp.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)
    return dy * (cdf + x * pdf)


@one_pass
def gelu_tanh(xp: ArrayModule, x: Array) -> Array:
    return 0.5 * x * (1 + xp.tanh(GELU_SCALE * (x + GELU_CUBIC * x * x * x)))


@one_pass
def gelu_tanh_gradient(xp: ArrayModule, dy: Array, x: Array) -> Array:
    inner = xp.tanh(GELU_SCALE * (x + GELU_CUBIC * x * x * x))
    derivative = (1 - inner * inner) * GELU_SCALE * (1 + 3 * GELU_CUBIC * x * x)
    return dy * 0.5 * (1 + inner + x * derivative)
