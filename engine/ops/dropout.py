"""Dropout: zero a random fraction of the values, and scale up the rest to keep the expected sum."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine import dtypes
from engine.ops.random import rand
from engine.ops.reduction import require_floating
from engine.shapes import Shape

if TYPE_CHECKING:
    from engine import Tensor


def check_probability(op: str, p: float) -> float:
    if not 0 <= p <= 1:
        raise ValueError(f"{op} needs a dropout probability between 0 and 1 but got {p}.")
    return p


def _drop(op: str, input: Tensor, shape: Shape, p: float, training: bool, inplace: bool) -> Tensor:
    """Make one draw for each element of `shape`, which broadcasts against the input."""
    if check_probability(op, p) == 0 or not training:
        return input
    # Always drawn in float32, so that a seed drops the same elements of any dtype.
    keep_mask = rand(shape, dtype=dtypes.float32) >= p
    factors = keep_mask.to(input.device).to(require_floating(op, input).dtype)
    if p < 1:
        factors = factors / (1 - p)
    return input.mul_(factors) if inplace else input * factors


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability `p`, and divide the others by 1 − p.

    If `training` is false, the input is returned unchanged.
    """
    return _drop("dropout", input, input.shape, p, training, inplace)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Apply `dropout` to whole channels of (N, C, H, W). As in PyTorch, 3-D input is (N, C, L)."""
    if input.ndim < 2:
        raise RuntimeError(f"dropout2d needs an input of (N, C, *) but got {tuple(input.shape)}.")
    shape = (*input.shape[:2], *[1] * (input.ndim - 2))
    return _drop("dropout2d", input, shape, p, training, inplace)
