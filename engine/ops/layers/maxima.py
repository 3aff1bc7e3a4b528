"""Pooling by the positions of maxima: adaptive max pooling, and putting maxima back in place.

A position is an index into one channel of one sample, flattened.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import TYPE_CHECKING, Any

import engine
from engine import shapes
from engine.autograd.tracing import traceable
from engine.ops.gather import gather_unchecked
from engine.ops.indexing import Index
from engine.ops.layers.images import Sizes, check_input
from engine.ops.layers.pooling import OutputSize, adaptive_size, bin_cells
from engine.shapes import Shape

if TYPE_CHECKING:
    from engine import Tensor


def _adaptive_max_pool(
    dims: int, input: Tensor, output_size: OutputSize, return_indices: bool
) -> Any:
    counts = adaptive_size(f"adaptive_max_pool{dims}d", dims, input, output_size)
    positions = engine.zeros(1, 1, dtype=engine.int64, device=input.device)  # (bins, cells)
    for size, count in zip(input.shape[-dims:], counts, strict=True):
        cells, _, stops = bin_cells(size, count, input.device)
        cells = cells.minimum(stops[:, None] - 1)  # Repeating a cell leaves the maximum as it is.
        positions = (positions[:, None, :, None] * size + cells[:, None]).flatten(2).flatten(0, 1)
    candidates = Index((input.ndim - dims,))(input.flatten(-dims), positions)
    winners, is_nan = candidates.argmax(-1, keepdim=True), candidates.isnan()
    last_nan = is_nan.cumsum(-1).argmax(-1, keepdim=True)  # Of several NaNs, PyTorch takes this.
    winners = last_nan.where(is_nan.any(-1, keepdim=True), winners)
    values = gather_unchecked(candidates, -1, winners)
    shape = *input.shape[:-dims], *counts
    if not return_indices:
        return values.reshape(shape)
    indices = gather_unchecked(positions.expand_as(candidates), -1, winners)
    return values.reshape(shape), indices.reshape(shape)


@traceable
def adaptive_max_pool1d(input: Tensor, output_size: Sizes, return_indices: bool = False) -> Any:
    """Reduce (N, C, L) to a fixed length, by the maxima of the windows of `adaptive_avg_pool1d`.

    With `return_indices`, it returns (values, indices). N may be left out.
    """
    return _adaptive_max_pool(1, input, output_size, return_indices)


@traceable
def adaptive_max_pool2d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """Reduce (N, C, H, W) to a fixed size, by the maxima of the windows of `adaptive_avg_pool2d`.

    With `return_indices`, it returns (values, indices). N may be left out.
    """
    return _adaptive_max_pool(2, input, output_size, return_indices)


def adaptive_max_pool3d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """Reduce (N, C, D, H, W) to a fixed size, by the maxima of `adaptive_avg_pool3d`'s windows.

    With `return_indices`, it returns (values, indices). N may be left out.
    """
    return _adaptive_max_pool(3, input, output_size, return_indices)


def _unpooled_size(
    op: str, pooled: Shape, window: Sequence[Shape], output_size: Sequence[int] | None
) -> Shape:
    kernel, stride, padding = window
    parts = zip(pooled, kernel, stride, padding, strict=True)
    usual = tuple((count - 1) * step + span - 2 * pad for count, span, step, pad in parts)
    size = usual if output_size is None else tuple(output_size[-len(usual) :])
    if len(size) != len(usual) or any(
        abs(given - expected) >= step or given < 0
        for given, expected, step in zip(size, usual, stride, strict=True)
    ):
        raise ValueError(f"{op} needs an output_size less than a stride from {usual}, not {size}.")
    return size


def max_unpool(
    dims: int,
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    output_size: Sequence[int] | None,
) -> Tensor:
    op = f"max_unpool{dims}d"
    check_input(op, dims, input)
    if indices.shape != input.shape:
        raise RuntimeError(
            f"{op} needs an index for each value, {tuple(input.shape)}, but got "
            f"{tuple(indices.shape)}."
        )
    given = {"kernel_size": kernel_size, "stride": stride or kernel_size, "padding": padding}
    window = [shapes.ntuple(op, name, value, dims, minimum=0) for name, value in given.items()]
    size = _unpooled_size(op, input.shape[-dims:], window, output_size)
    zeros = input.new_zeros(*input.shape[:-dims], prod(size))
    return zeros.scatter(-1, indices.flatten(-dims), input.flatten(-dims)).unflatten(-1, size)


def max_unpool1d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put the maxima from `max_pool1d` back at their `indices` in (N, C, L), among zeros.

    The window's settings are the pooling's. If several sizes pool alike, `output_size` chooses.
    """
    return max_unpool(1, input, indices, kernel_size, stride, padding, output_size)


def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put the maxima from `max_pool2d` back at their `indices` in (N, C, H, W), among zeros.

    The window's settings are the pooling's. If several sizes pool alike, `output_size` chooses.
    """
    return max_unpool(2, input, indices, kernel_size, stride, padding, output_size)


def max_unpool3d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put the maxima from `max_pool3d` back at their `indices` in (N, C, D, H, W), among zeros.

    The window's settings are the pooling's. If several sizes pool alike, `output_size` chooses.
    """
    return max_unpool(3, input, indices, kernel_size, stride, padding, output_size)
