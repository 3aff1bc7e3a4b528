"""Dropout: zero a random fraction of the values, and scale up the rest to keep the expected sum."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from engine import dtypes
from engine.autograd.graph import wrap
from engine.ops.creation import from_new_array
from engine.ops.random import draw_like
from engine.ops.reduction import require_floating
from engine.random import stream_of

if TYPE_CHECKING:
    from engine import Tensor


def check_probability(op: str, p: float) -> float:
    if not 0 <= p <= 1:
        raise ValueError(f"{op} needs a dropout probability between 0 and 1 but got {p}.")
    return p


def _keep_mask(op: str, input: Tensor, p: float, shared_dims: int) -> Tensor:
    """1 or 0 for each element. The last `shared_dims` dimensions share one draw."""
    stream, dtype = stream_of(None), require_floating(op, input).dtype
    shape = (*input.shape[: input.ndim - shared_dims], *[1] * shared_dims)
    if input.is_cuda:
        return wrap(stream.keep_mask_on_gpu(shape, p)).to(dtype)
    if shared_dims:
        keep = stream.keep_mask(shape, p)
    else:
        keep = draw_like(input, None, lambda shape: stream.keep_mask(shape, p))
    return from_new_array(np.asarray(keep, order="C"), dtypes.bool, device=input.device).to(dtype)


def _drop(
    op: str, input: Tensor, shared_dims: int, p: float, training: bool, inplace: bool
) -> Tensor:
    if check_probability(op, p) == 0 or not training:
        return input
    factors = _keep_mask(op, input, p, shared_dims)
    if p < 1:
        factors = factors / (1 - p)
    return input.mul_(factors) if inplace else input * factors


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability `p`, and divide the others by 1 − p.

    If `training` is false, the input is returned unchanged.
    """
    return _drop("dropout", input, 0, p, training, inplace)


def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Apply `dropout` to whole channels of (N, C, L) or (C, L)."""
    if input.ndim not in (2, 3):
        raise RuntimeError(f"dropout1d needs (N, C, L) or (C, L) but got {tuple(input.shape)}.")
    return _drop("dropout1d", input, 1, p, training, inplace)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Apply `dropout` to whole channels of (N, C, H, W). As in PyTorch, 3-D input is (N, C, L)."""
    return _drop("dropout2d", input, _channel_dims("dropout2d", input), p, training, inplace)


def dropout3d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Apply `dropout` to whole channels of (N, C, D, H, W) or (C, D, H, W)."""
    if input.ndim not in (4, 5):
        raise RuntimeError(f"dropout3d needs 4 or 5 dimensions but got {tuple(input.shape)}.")
    return _drop("dropout3d", input, 3, p, training, inplace)


def _channel_dims(op: str, input: Tensor) -> int:
    if input.ndim < 2:
        raise RuntimeError(f"{op} needs an input of (N, C, *) but got {tuple(input.shape)}.")
    return input.ndim - 2


_SELU_LIMIT = -1.7580993408473766
"""SELU's value at −∞."""


def _alpha_drop(
    op: str, input: Tensor, shared_dims: int, p: float, training: bool, inplace: bool
) -> Tensor:
    if check_probability(op, p) in (0, 1) or not training:
        return _drop(op, input, shared_dims, p, training, inplace)
    keep = _keep_mask(op, input, p, shared_dims)
    scale = ((1 - p) * (1 + p * _SELU_LIMIT**2)) ** -0.5
    result = (input * keep + (1 - p - keep) * _SELU_LIMIT) * scale
    return input.copy_(result) if inplace else result


def alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """Dropout for SELU: drop to its lowest value, then restore a mean of 0 and a variance of 1."""
    return _alpha_drop("alpha_dropout", input, 0, p, training, inplace)


def feature_alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """Apply `alpha_dropout` to whole channels of (N, C, *)."""
    op = "feature_alpha_dropout"
    shared_dims = _channel_dims(op, input) if training and p else 0
    return _alpha_drop(op, input, shared_dims, p, training, inplace)
