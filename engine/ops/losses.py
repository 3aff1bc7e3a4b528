"""Loss functions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine import dtypes, shapes
from engine.ops.gather import along
from engine.ops.indexing import check_range

if TYPE_CHECKING:
    from engine import Tensor


def reduced(losses: Tensor, reduction: str) -> Tensor:
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"reduction must be 'none', 'mean' or 'sum', not {reduction!r}.")
    return losses if reduction == "none" else losses.sum() if reduction == "sum" else losses.mean()


def difference(op: str, input: Tensor, target: Tensor) -> Tensor:
    """input − target, unless broadcasting would compare every prediction with every target."""
    if shapes.Size(shapes.broadcast(op, input.shape, target.shape)).numel() > input.numel():
        raise RuntimeError(
            f"{op} got predictions of shape {tuple(input.shape)} and targets of shape "
            f"{tuple(target.shape)}, so each prediction would meet several targets. Give them "
            "one shape, with squeeze() or unsqueeze()."
        )
    return input - target


def mse_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """(input − target)²."""
    error = difference("mse_loss", input, target)
    return reduced(error * error, reduction)


def cross_entropy(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """−log softmax(input)[target], for scores (N, C, *) and class numbers (N, *)."""
    dim = min(1, input.ndim - 1)
    if dim < 0 or target.shape != input.shape[:dim] + input.shape[dim + 1 :]:
        raise RuntimeError(
            f"cross_entropy needs scores (N, C) and labels (N,) but got {tuple(input.shape)} "
            f"and {tuple(target.shape)}."
        )
    if target.dtype is not dtypes.int64:
        raise RuntimeError(f"cross_entropy needs int64 labels but got {target.dtype}. Use .long().")
    check_range("cross_entropy's label", target._array, 0, input.shape[dim])
    picked = along(input.log_softmax(dim), dim, target.unsqueeze(dim))
    return reduced(-picked.squeeze(dim), reduction)
