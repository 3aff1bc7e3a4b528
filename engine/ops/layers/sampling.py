"""Reading images at computed positions, as a spatial transformer does.

A position is (x, y), or (x, y, z) in a volume, with each coordinate from −1 to 1 across the image.
With `align_corners`, ±1 are the centres of the outermost pixels, and otherwise their outer edges.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import product
from operator import mul
from typing import TYPE_CHECKING

import engine
from engine.ops.indexing import Index
from engine.ops.layers.piecewise import hardtanh
from engine.ops.layers.resizing import cubic_weight
from engine.ops.products import matmul
from engine.ops.reduction import require_floating
from engine.ops.selection import where

if TYPE_CHECKING:
    from engine import Tensor

_MODES, _PADDING_MODES = ("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection")


def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """The positions at which `grid_sample` must read to apply affine maps: theta · (x, y, 1).

    Args:
        theta: (N, 2, 3) for images, or (N, 3, 4) for volumes.
        size: The output's shape, (N, C, H, W) or (N, C, D, H, W).
        align_corners: Whether ±1 are the centres of the outermost pixels, not their outer edges.

    Shape:
        Output: (N, H, W, 2) or (N, D, H, W, 3).
    """
    dims, extent = len(size) - 2, tuple(size[2:])
    if dims not in (2, 3) or theta.shape != (size[0], dims, dims + 1) or min(size) < 1:
        raise ValueError(
            "affine_grid needs a theta (N, 2, 3) and a size (N, C, H, W), or (N, 3, 4) and "
            f"(N, C, D, H, W), but got {tuple(theta.shape)} and {tuple(size)}."
        )
    points = require_floating("affine_grid", theta).new_ones(*extent, dims + 1)
    for axis, count in enumerate(reversed(extent)):
        centres = 2 * engine.arange(count, dtype=theta.dtype, device=theta.device) - (count - 1)
        span = max(count - 1, 1) if align_corners else count
        points[..., axis] = (centres / span).view(count, *[1] * axis)
    return matmul(points.view(-1, dims + 1), theta.mT).view(len(theta), *extent, dims)


def _bring_inside(position: Tensor, size: int, padding_mode: str, align_corners: bool) -> Tensor:
    """Move positions, in pixels, into the image. With "zeros" they stay outside."""
    if padding_mode == "zeros":
        return position
    start, span = (0, size - 1) if align_corners else (-0.5, size)
    if padding_mode == "reflection" and span:
        distance = (position - start).abs() % (2 * span)
        position = start + where(distance < span, distance, 2 * span - distance)
    return hardtanh(position, 0, size - 1)


def _taps(
    coordinate: Tensor, size: int, mode: str, padding_mode: str, align_corners: bool
) -> list[tuple[Tensor, Tensor]]:
    """Along one dimension, the index and the weight of each pixel that a position reads."""
    padding = size, padding_mode, align_corners
    if align_corners:
        position = (coordinate + 1) / 2 * (size - 1)
    else:
        position = ((coordinate + 1) * size - 1) / 2
    if mode != "bicubic":
        position = _bring_inside(position, *padding)
    left = position.detach().floor()
    t = position - left
    if mode == "nearest":
        taps = [(position.detach().round(), t * 0 + 1)]
    elif mode == "bilinear":
        taps = [(left, 1 - t), (left + 1, t)]
    else:
        weights = [cubic_weight(t - k, a=-0.75) for k in (-1, 0, 1, 2)]
        taps = [(_bring_inside(left + i - 1, *padding), w) for i, w in enumerate(weights)]
    return [(i.long().clamp(0, size - 1), where((i < 0) | (i >= size), 0, w)) for i, w in taps]


def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """Read images at the positions (x, y) in `grid`, which run from −1 to 1 across the image.

    Args:
        mode: "bilinear", "nearest" or, for images only, "bicubic".
        padding_mode: What lies outside: "zeros", the nearest pixel ("border"), or "reflection".
        align_corners: Whether ±1 are the centres of the outermost pixels, not their outer edges.

    Shape:
        Input: (N, C, H, W). Grid: (N, H_out, W_out, 2). Output: (N, C, H_out, W_out).
        Volumes have one more dimension in each, and positions (x, y, z).
    """
    _check_sampling(input, grid, mode, padding_mode)
    axes = [
        _taps(coordinate, size, mode, padding_mode, bool(align_corners))
        for coordinate, size in zip(grid.unbind(-1)[::-1], input.shape[2:], strict=True)
    ]
    samples = engine.arange(len(input), device=input.device).view(-1, *[1] * len(axes))
    output = input.new_zeros(())
    for taps in product(*axes):
        indices, weights = zip(*taps, strict=True)
        pixels = Index((0, *range(2, input.ndim)))(input, samples, *indices)
        output = output + pixels * reduce(mul, weights).unsqueeze(-1)
    return output.movedim(-1, 1).contiguous()


def _check_sampling(input: Tensor, grid: Tensor, mode: str, padding_mode: str) -> None:
    if mode not in _MODES or padding_mode not in _PADDING_MODES:
        raise ValueError(
            f"grid_sample needs a mode in {_MODES} and a padding_mode in {_PADDING_MODES}, but got "
            f"{mode!r} and {padding_mode!r}."
        )
    dims = require_floating("grid_sample", input).ndim - 2
    if (
        dims not in ((2,) if mode == "bicubic" else (2, 3))
        or (grid.ndim, grid.dtype) != (input.ndim, input.dtype)
        or (len(grid), grid.shape[-1]) != (len(input), dims)
        or 0 in input.shape[2:]
    ):
        raise RuntimeError(
            "grid_sample needs images (N, C, H, W) and a grid (N, H_out, W_out, 2) of one dtype, "
            f"or volumes unless it is bicubic, but got {input.dtype} of {tuple(input.shape)} and "
            f"{grid.dtype} of {tuple(grid.shape)}."
        )
