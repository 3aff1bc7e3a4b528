"""Activation functions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine import dtypes, shapes
from engine.autograd.op import Op, with_settings
from engine.backend import Array, ArrayModule
from engine.ops.elementwise import Binary, Function, Unary, unary
from engine.ops.reduction import require_floating
from engine.ops.writes import in_place

if TYPE_CHECKING:
    from engine import Tensor


class Relu(Unary):
    keeps_output = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.maximum(x, 0)

    def backward(self, grad: Tensor) -> Tensor:
        return ReluGrad()(grad, self.y)


class ReluGrad(Binary):
    """The gradient `a` where the output `b` was not cut off, and zero where it was."""

    keeps_inputs = True

    def forward(self, xp: ArrayModule, dy: Array, y: Array) -> Array:
        return xp.where(y <= 0, 0, dy)

    def grad_a(self, grad: Tensor) -> Tensor:
        return ReluGrad()(grad, self.b)

    def grad_b(self, grad: Tensor) -> Tensor:
        return grad.new_zeros(grad.shape)


class Tanh(Unary):
    """The hyperbolic tangent."""

    floating = keeps_output = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.tanh(x)

    def backward(self, grad: Tensor) -> Tensor:
        y = self.y
        return grad * (1 - y * y)


class Sigmoid(Unary):
    """1 / (1 + exp(−input))."""

    floating = keeps_output = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return 1 / (1 + xp.exp(-x))

    def backward(self, grad: Tensor) -> Tensor:
        y = self.y
        return grad * (1 - y) * y


def log_softmax_of(xp: ArrayModule, x: Array, axis: int | None) -> Array:
    """x − log Σ exp x. Shifting by the maximum changes nothing, and keeps exp from overflowing."""
    if x.size == 0:
        return x.copy()
    shifted = x - x.max(axis, keepdims=True)
    return shifted - xp.log(xp.exp(shifted).sum(axis, keepdims=True))


@with_settings
class LogSoftmax(Op):
    dim: int
    keeps_output = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return log_softmax_of(xp, x, self.dim if x.ndim else None)

    def backward(self, grad: Tensor) -> Tensor:
        return grad - self.output().exp() * grad.sum(self.dim, keepdim=True)


@with_settings
class Softmax(Op):
    dim: int
    keeps_output = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        if x.size == 0:
            return x.copy()
        axis = self.dim if x.ndim else None
        powers = xp.exp(x - x.max(axis, keepdims=True))
        return powers / powers.sum(axis, keepdims=True)

    def backward(self, grad: Tensor) -> Tensor:
        y = self.output()
        return y * (grad - (grad * y).sum(self.dim, keepdim=True))


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(input, 0)."""
    return relu_(input) if inplace else Relu().of(input)


@shapes.numpy_keywords
def softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None) -> Tensor:
    """exp(x) / Σ exp(x) along `dim`: positive numbers that add up to 1."""
    input = require_floating("softmax", input.to(dtype=dtype))
    return Softmax(shapes.axis("softmax", dim, input.ndim))(input)


@shapes.numpy_keywords
def log_softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None) -> Tensor:
    """The logarithm of `softmax`, without its rounding to zero."""
    input = require_floating("log_softmax", input.to(dtype=dtype))
    return LogSoftmax(shapes.axis("log_softmax", dim, input.ndim))(input)


relu_ = in_place(relu)
tanh: Function = unary(Tanh)
sigmoid: Function = unary(Sigmoid)
