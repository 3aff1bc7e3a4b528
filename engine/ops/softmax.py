"""Softmax, which turns logits into probabilities, and its logarithm."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine import dtypes, shapes
from engine.autograd.graph import wrap
from engine.autograd.mode import mode
from engine.autograd.op import Op, with_settings
from engine.backend import Array, ArrayModule
from engine.kernels import choice
from engine.ops.reduction import require_floating

if TYPE_CHECKING:
    from engine import Tensor


def log_softmax_of(xp: ArrayModule, x: Array, axis: int | None) -> Array:
    """x − log Σ exp x. Shifting by the maximum changes nothing, and keeps exp from overflowing."""
    if x.size == 0:
        return x.copy()
    shifted = x - x.max(axis, keepdims=True)
    return shifted - xp.log(xp.exp(shifted).sum(axis, keepdims=True))


@with_settings
class LogSoftmax(Op):
    """y = x − log Σ exp(x) along `dim`."""

    dim: int
    keeps_output = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return log_softmax_of(xp, x, self.dim if x.ndim else None)

    def backward(self, grad: Tensor) -> Tensor:
        return grad - self.output().exp() * grad.sum(self.dim, keepdim=True)


@with_settings
class Softmax(Op):
    """y = exp(x) / Σ exp(x) along `dim`."""

    dim: int
    keeps_output = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        if x.size == 0:
            return x.copy()
        axis = self.dim if x.ndim else None
        return choice.softmax(x, axis).softmax(x, axis)

    def backward(self, grad: Tensor) -> Tensor:
        y = self.output()
        if mode.recording or not self.shape:
            return y * (grad - (grad * y).sum(self.dim, keepdim=True))
        gradient = choice.softmax(y._array, self.dim).softmax_gradient
        return wrap(mode.run_without_warnings(gradient, grad._array, y._array, self.dim))


@shapes.numpy_keywords
def softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None) -> Tensor:
    """Turn logits into probabilities: exp(x) / Σ exp(x) along `dim`, after a cast to `dtype`."""
    input = require_floating("softmax", input.to(dtype=dtype))
    return Softmax(shapes.wrap_dim("softmax", dim, input.ndim))(input)


@shapes.numpy_keywords
def log_softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None) -> Tensor:
    """Turn logits into log-probabilities: x − log Σ exp(x) along `dim`, after a cast to `dtype`."""
    input = require_floating("log_softmax", input.to(dtype=dtype))
    return LogSoftmax(shapes.wrap_dim("log_softmax", dim, input.ndim))(input)


def _dim_or_default(dim: int | None, input: Tensor) -> int:
    """Without a `dim`, PyTorch takes the channels of (C,), (N, C), (C, H, W) or (N, C, H, W)."""
    if dim is not None:
        return dim
    return 0 if input.ndim in (0, 1, 3) else 1


def functional_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtypes.dtype | None = None
) -> Tensor:
    """Turn logits into probabilities: exp(x) / Σ exp(x) along `dim`.

    Args:
        dim: The dimension to normalize. By default, 0 for a 1-D or 3-D input and otherwise 1.
        dtype: If given, the input is cast to it first.
    """
    return softmax(input, _dim_or_default(dim, input), dtype)


def functional_log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtypes.dtype | None = None
) -> Tensor:
    """Turn logits into log-probabilities: x − log Σ exp(x) along `dim`.

    Args:
        dim: The dimension to normalize. By default, 0 for a 1-D or 3-D input and otherwise 1.
        dtype: If given, the input is cast to it first.
    """
    return log_softmax(input, _dim_or_default(dim, input), dtype)


def softmin(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtypes.dtype | None = None
) -> Tensor:
    """`softmax` of −x, so that the smallest value along `dim` gets the largest probability."""
    return functional_softmax(-input, dim, dtype=dtype)


def gumbel_softmax(
    logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """Draw a nearly one-hot sample from softmax(logits), in a way that can be differentiated.

        y = softmax((logits + g) / tau), where g is Gumbel noise

    Args:
        tau: The temperature. The lower it is, the nearer the sample is to one-hot.
        hard: Whether to return the one-hot sample itself, but with the gradient of y.
        eps: Accepted and ignored.
        dim: The dimension of the classes.
    """
    noise = -logits.new_empty(logits.shape).exponential_().log()
    soft = softmax((logits + noise) / tau, dim)
    if not hard:
        return soft
    one_hot = soft.new_zeros(soft.shape).scatter(dim, soft.argmax(dim, keepdim=True), 1.0)
    return one_hot - soft.detach() + soft
