"""Tensors as small pictures and histograms. They are reduced on their own device."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from math import ceil, isfinite, prod, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

import engine
from engine import Tensor
from playground.layers import Shape

_MOST_ROWS, _MOST_COLUMNS = 256, 512
_THUMBNAIL_MAPS, _THUMBNAIL_SIDE, _THUMBNAIL_CELLS = 6, 48, 1024
_BINS = 31


@dataclass(frozen=True)
class TensorImage:
    """Numbers laid out as an image, row by row.

    `index` holds each cell's position in the flattened tensor, and −1 in the gaps between tiles.
    `limit` is the largest finite magnitude in the tensor, for the colour scale. Of a large tensor
    only some cells are shown, and then `complete` is False.
    """

    values: NDArray[Any]
    index: NDArray[Any]
    limit: float
    is_complete: bool
    shape: Shape = ()
    """The tensor's."""

    @classmethod
    def from_matrix(cls, matrix: NDArray[Any], limit: float) -> "TensorImage":
        return cls(matrix, np.arange(matrix.size).reshape(matrix.shape), limit, True, matrix.shape)


@dataclass(frozen=True)
class Histogram:
    """Equal bins from −limit to +limit, odd in number, so that zero has the middle one.

    With a limit of 0 they run from −1 to 1.
    """

    counts: NDArray[Any]
    limit: float
    non_finite: int

    @property
    def edges(self) -> NDArray[Any]:
        return (self.limit or 1) * np.linspace(-1, 1, len(self.counts) + 1)


@dataclass(frozen=True)
class TensorSummary:
    image: TensorImage
    histogram: Histogram


def max_magnitude(values: Tensor) -> float:
    """The largest finite magnitude."""
    if not isfinite(limit := values.detach().abs().max().item()):
        limit = values.detach().nan_to_num(0, 0, 0).abs().max().item()
    return float(limit)


def summarize_parameter(values: Tensor) -> TensorSummary:
    picture = parameter_image(values)
    return TensorSummary(picture, histogram(values, picture.limit))


def parameter_image(values: Tensor) -> TensorImage:
    return _picture(values, _parameter_layout(tuple(values.shape)))


def scalar_image(value: Tensor) -> TensorImage:
    return _picture(value, np.zeros((1, 1), np.int32))


def thumbnail(values: Tensor) -> TensorImage:
    """One sample's output of a layer."""
    return _picture(values, _thumbnail_layout(tuple(values.shape)))


def full_image(values: Tensor) -> TensorImage:
    """A vector in rows, or a sequence with a column for each step."""
    if values.ndim == 1:
        return _picture(values, _rows(min(len(values), _MOST_ROWS**2), aspect=1.7))
    return _picture(values, _sampled(tuple(values.shape), _MOST_COLUMNS, _MOST_ROWS).T.copy())


def matrix_image(values: Tensor) -> TensorImage:
    return _picture(values, _sampled(tuple(values.shape), _MOST_ROWS, _MOST_COLUMNS))


def channel_images(values: Tensor, chosen: Iterable[int], side: int) -> tuple[TensorImage, ...]:
    """Some matrices of a stack, on one colour scale, with at most so many cells a side."""
    cell, size = _sampled(tuple(values.shape[1:]), side, side), prod(values.shape[1:])
    stack = _picture(values, np.array(list(chosen), np.int32)[:, None, None] * size + cell)
    pairs = zip(stack.values, stack.index, strict=True)
    return tuple(TensorImage(each, index, stack.limit, cell.size == size) for each, index in pairs)


def _picture(values: Tensor, index: NDArray[Any]) -> TensorImage:
    flat = values.detach().reshape(-1)
    cells = np.where(index < 0, 0, flat[engine.from_numpy(index)].cpu().numpy())
    return TensorImage(
        cells, index, max_magnitude(flat), int((index >= 0).sum()) == len(flat), tuple(values.shape)
    )


def histogram(values: Tensor, limit: float | None = None) -> Histogram:
    flat, limit = values.detach().reshape(-1), max_magnitude(values) if limit is None else limit
    # Scaled first, because a range that is tiny, huge or empty cannot be divided into bins.
    scaled = ((flat / (limit or 1) + 1) * (_BINS / 2)).clamp(max=_BINS - 1)
    bins = engine.where(flat.isfinite(), scaled, _BINS).long()
    counts = engine.bincount(bins, minlength=_BINS + 1).cpu().numpy()
    return Histogram(counts[:-1], limit, int(counts[-1]))


@lru_cache(maxsize=64)
def _parameter_layout(shape: Shape) -> NDArray[Any]:
    """Kernels as tiles, a row for each filter; a matrix as it is; a vector in rows."""
    if len(shape) == 1:
        return _rows(min(shape[0], _MOST_ROWS**2), aspect=1)
    if len(shape) != 4:
        return _sampled((shape[0], prod(shape[1:])), _MOST_ROWS, _MOST_COLUMNS)
    filters, channels, height, width = shape
    cell = _sampled((height, width), _THUMBNAIL_SIDE, _THUMBNAIL_SIDE)
    most = _MOST_ROWS // (cell.shape[0] + 1), _MOST_COLUMNS // (cell.shape[1] + 1)
    kernels = _sampled((filters, channels), *most)
    if channels == 1:
        kernels = _rows(min(filters, prod(most) // 2), aspect=0.6)
    return _tiled(kernels, cell, height * width)


@lru_cache(maxsize=256)
def _thumbnail_layout(shape: Shape) -> NDArray[Any]:
    """An image's first channels side by side; a sequence left to right; a vector in rows."""
    if len(shape) == 2:
        return _sampled(shape, _THUMBNAIL_SIDE, _THUMBNAIL_SIDE).T.copy()
    if len(shape) != 3:
        return _rows(min(prod(shape), _THUMBNAIL_CELLS), aspect=1.7)
    maps = _rows(min(shape[0], _THUMBNAIL_MAPS), aspect=1)
    return _tiled(maps, _sampled(shape[1:], _THUMBNAIL_SIDE, _THUMBNAIL_SIDE), prod(shape[1:]))


def _rows(count: int, aspect: float) -> NDArray[Any]:
    """0 to count − 1 in rows, about `aspect` times as wide as high; full rows if that is near."""
    ideal = ceil(sqrt(count * aspect))
    columns = next((n for n in range(ideal, ceil(ideal * 1.3)) if count % n == 0), ideal)
    columns = min(columns, count)
    index = np.arange(ceil(count / columns) * columns, dtype=np.int32).reshape(-1, columns)
    return np.where(index < count, index, -1)


def _sampled(shape: Shape, rows: int, columns: int) -> NDArray[Any]:
    """The positions of a matrix's elements: all of them, or evenly spaced rows and columns."""
    down, across = (
        np.arange(0, size, ceil(size / most), dtype=np.int32)
        for size, most in zip(shape, (rows, columns), strict=True)
    )
    return down[:, None] * shape[1] + across


def _tiled(tiles: NDArray[Any], cell: NDArray[Any], tile_size: int) -> NDArray[Any]:
    """Expand each numbered tile into its cells, with a gap of one cell between tiles."""
    tile = tiles[:, None, :, None]
    index = np.where(tile < 0, -1, tile * tile_size + cell[None, :, None, :])
    index = np.pad(index, ((0, 0), (0, 1), (0, 0), (0, 1)), constant_values=-1)
    return index.reshape(prod(index.shape[:2]), -1)[:-1, :-1].copy()
