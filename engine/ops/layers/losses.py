"""Losses that measure the distance to a target, and the reductions that all losses share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine import shapes
from engine.autograd.op import with_settings
from engine.backend import Array, ArrayModule
from engine.ops.elementwise import Unary
from engine.ops.reduction import require_floating

if TYPE_CHECKING:
    from engine import Tensor


def resolve_reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """PyTorch's two older arguments, if either is given, overrule `reduction`."""
    if size_average is None and reduce is None:
        return reduction
    if reduce is not None and not reduce:
        return "none"
    return "mean" if size_average is None or size_average else "sum"


def apply_reduction(losses: Tensor, reduction: str, weights: Tensor | None = None) -> Tensor:
    """The losses, their sum or their mean. Losses that were weighted take a weighted mean."""
    if reduction == "none":
        return losses
    if reduction == "sum":
        return losses.sum()
    if reduction == "mean":
        return losses.mean() if weights is None else losses.sum() / weights.sum()
    raise ValueError(f"reduction must be 'none', 'mean' or 'sum', not {reduction!r}.")


def _difference(op: str, input: Tensor, target: Tensor) -> Tensor:
    """input − target, unless broadcasting would compare every prediction with every target."""
    if shapes.Size(shapes.broadcast(op, input.shape, target.shape)).numel() > input.numel():
        raise RuntimeError(
            f"{op} got predictions of shape {tuple(input.shape)} and targets of shape "
            f"{tuple(target.shape)}, so each prediction would meet several targets. Give them "
            "one shape, with squeeze() or unsqueeze()."
        )
    return input - target


def _weighted(op: str, losses: Tensor, weight: Tensor | None) -> Tensor:
    if weight is None:
        return losses
    if weight.shape != losses.shape:
        raise ValueError(
            f"{op} needs a weight for each prediction, {tuple(losses.shape)}, but got "
            f"{tuple(weight.shape)}."
        )
    return losses * weight


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The mean squared error: loss = (input − target)².

    Args:
        reduction: "mean", "sum", or "none" for the loss of each element.
        size_average, reduce: Older ways to choose `reduction`. If given, they override it.
        weight: A factor for each element's loss. The mean is weighted likewise.

    Shape:
        Input and target: (*). Output: a scalar, or (*) with reduction="none".
    """
    error = _difference("mse_loss", input, target)
    losses = _weighted("mse_loss", error * error, weight)
    return apply_reduction(losses, resolve_reduction(size_average, reduce, reduction), weight)


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The mean absolute error: loss = |input − target|.

    Args:
        reduction: "mean", "sum", or "none" for the loss of each element.
        size_average, reduce: Older ways to choose `reduction`. If given, they override it.
        weight: A factor for each element's loss. The mean is weighted likewise.

    Shape:
        Input and target: (*). Output: a scalar, or (*) with reduction="none".
    """
    losses = _weighted("l1_loss", _difference("l1_loss", input, target).abs(), weight)
    return apply_reduction(losses, resolve_reduction(size_average, reduce, reduction), weight)


@with_settings
class Huber(Unary):
    """A parabola within `delta` of zero, which goes on as a straight line on either side."""

    delta: float
    keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        size = xp.abs(x)
        return xp.where(size < self.delta, 0.5 * x * x, self.delta * (size - 0.5 * self.delta))

    def backward(self, grad: Tensor) -> Tensor:
        return grad * self.x.clamp(-self.delta, self.delta)


def huber_loss(
    input: Tensor,
    target: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    """A loss that is quadratic for small errors and linear for large ones.

    With e = |input − target|, loss = ½ e² if e < delta, else delta · (e − ½ delta).

    Args:
        delta: The error at which the loss becomes linear.
        reduction: "mean", "sum", or "none" for the loss of each element.
        weight: A factor for each element's loss. The mean still divides by the number of elements.

    Shape:
        Input and target: (*). Output: a scalar, or (*) with reduction="none".
    """
    if delta <= 0:
        raise RuntimeError(f"huber_loss needs a delta above 0 but got {delta}.")
    error = require_floating("huber_loss", _difference("huber_loss", input, target))
    # Unlike for the two losses above, PyTorch takes a plain mean of the weighted losses.
    return apply_reduction(_weighted("huber_loss", Huber(float(delta))(error), weight), reduction)


def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """The absolute error, rounded into a parabola near zero.

    With e = |input − target|, loss = ½ e² / beta if e < beta, else e − ½ beta.

    Args:
        beta: The error at which the parabola ends. 0 gives the plain absolute error.
        reduction: "mean", "sum", or "none" for the loss of each element.
        size_average, reduce: Older ways to choose `reduction`. If given, they override it.

    Shape:
        Input and target: (*). Output: a scalar, or (*) with reduction="none".
    """
    if beta < 0:
        raise RuntimeError(f"smooth_l1_loss needs a beta of 0 or more but got {beta}.")
    error = require_floating("smooth_l1_loss", _difference("smooth_l1_loss", input, target))
    losses = Huber(float(beta))(error) / beta if beta else error.abs()
    return apply_reduction(losses, resolve_reduction(size_average, reduce, reduction))
