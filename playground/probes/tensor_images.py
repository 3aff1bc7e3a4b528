"""Reducing tensors to small images and histograms, on the tensors' own device.

A layout is a matrix of indices into the flattened tensor, with −1 for an empty cell.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from math import ceil, isfinite, prod, sqrt

import numpy as np

import engine
from engine import Tensor
from playground.layers import Shape

_MAX_ROWS, _MAX_COLUMNS = 256, 512
_THUMBNAIL_MAPS, _THUMBNAIL_SIDE, _THUMBNAIL_CELLS = 6, 48, 1024
_BINS = 31


@dataclass(frozen=True)
class TensorImage:
    """A tensor's values, laid out as an image.

    `index` holds each cell's position in the flattened tensor, and −1 in the gaps between tiles.
    `limit` is the largest finite magnitude in the tensor, for the colour scale. If a tensor is too
    large for all of its cells to be shown, `is_complete` is False.
    """

    values: np.ndarray
    index: np.ndarray
    limit: float
    is_complete: bool
    shape: Shape = ()
    """The shape of the tensor."""

    @classmethod
    def from_matrix(cls, matrix: np.ndarray, limit: float) -> "TensorImage":
        return cls(matrix, np.arange(matrix.size).reshape(matrix.shape), limit, True, matrix.shape)


@dataclass(frozen=True)
class Histogram:
    """Counts in equal bins from −limit to +limit, or from −1 to 1 if the limit is 0.

    The number of bins is odd, so that zero has the middle one.
    """

    counts: np.ndarray
    limit: float
    non_finite: int

    @property
    def edges(self) -> np.ndarray:
        return (self.limit or 1) * np.linspace(-1, 1, len(self.counts) + 1)


@dataclass(frozen=True)
class TensorSummary:
    """An image and a histogram of one tensor."""

    image: TensorImage
    histogram: Histogram


def max_magnitude(values: Tensor) -> float:
    """Return the largest finite magnitude in a tensor."""
    if not isfinite(limit := values.detach().abs().max().item()):
        limit = values.detach().nan_to_num(0, 0, 0).abs().max().item()
    return float(limit)


def summarize_parameter(values: Tensor) -> TensorSummary:
    image = parameter_image(values)
    return TensorSummary(image, _histogram(values, image.limit))


def parameter_image(values: Tensor) -> TensorImage:
    return _gather_image(values, _parameter_layout(values.shape))


def thumbnail(values: Tensor) -> TensorImage:
    """Show a layer's output for one sample, small enough for a card."""
    return _gather_image(values, _thumbnail_layout(values.shape))


def full_image(values: Tensor) -> TensorImage:
    """Show a vector in rows, or a sequence with a column per time step."""
    if values.ndim == 1:
        return _gather_image(values, _wrapped_layout(min(len(values), _MAX_ROWS**2), aspect=1.7))
    return _gather_image(values, _strided_layout(values.shape, _MAX_COLUMNS, _MAX_ROWS).T.copy())


def matrix_image(values: Tensor) -> TensorImage:
    return _gather_image(values, _strided_layout(values.shape, _MAX_ROWS, _MAX_COLUMNS))


def channel_images(
    values: Tensor, channels: Iterable[int], max_size: int
) -> tuple[TensorImage, ...]:
    """Show some matrices of a stack, on one colour scale, with at most `max_size` cells a side."""
    cell, size = _strided_layout(values.shape[1:], max_size, max_size), prod(values.shape[1:])
    stack = _gather_image(values, np.array(list(channels), np.int32)[:, None, None] * size + cell)
    pairs = zip(stack.values, stack.index, strict=True)
    return tuple(TensorImage(*pair, stack.limit, cell.size == size) for pair in pairs)


def _gather_image(values: Tensor, index: np.ndarray) -> TensorImage:
    flat = values.detach().reshape(-1)
    cells = np.where(index < 0, 0, flat[engine.from_numpy(index)].cpu().numpy())
    is_complete = int((index >= 0).sum()) == len(flat)
    return TensorImage(cells, index, max_magnitude(flat), is_complete, tuple(values.shape))


def _histogram(values: Tensor, limit: float) -> Histogram:
    flat = values.detach().reshape(-1)
    # Scaled first, because a range that is tiny, huge or empty cannot be divided into bins.
    scaled = ((flat / (limit or 1) + 1) * (_BINS / 2)).clamp(max=_BINS - 1)
    bins = engine.where(flat.isfinite(), scaled, _BINS).long()
    counts = engine.bincount(bins, minlength=_BINS + 1).cpu().numpy()
    return Histogram(counts[:-1], limit, int(counts[-1]))


@lru_cache(maxsize=64)
def _parameter_layout(shape: Shape) -> np.ndarray:
    """Lay out kernels as tiles, with a row per filter; a matrix as it is; and a vector in rows."""
    if len(shape) <= 1:
        return _wrapped_layout(min(prod(shape), _MAX_ROWS**2), aspect=1)
    if shape[0] == 1 and len(shape) != 4 and shape[2:]:  # Such as positions, as 1×T×C.
        return _parameter_layout(shape[2:] if shape[1] == 1 else shape[1:])
    if len(shape) != 4:
        return _strided_layout((shape[0], prod(shape[1:])), _MAX_ROWS, _MAX_COLUMNS)
    filters, channels, height, width = shape
    cell = _strided_layout((height, width), _THUMBNAIL_SIDE, _THUMBNAIL_SIDE)
    max_tiles = _MAX_ROWS // (cell.shape[0] + 1), _MAX_COLUMNS // (cell.shape[1] + 1)
    kernels = _strided_layout((filters, channels), *max_tiles)
    if channels == 1:
        kernels = _wrapped_layout(min(filters, prod(max_tiles) // 2), aspect=0.6)
    return _tiled_layout(kernels, cell, height * width)


@lru_cache(maxsize=256)
def _thumbnail_layout(shape: Shape) -> np.ndarray:
    """Lay out an image's first channels side by side, a sequence in columns, a vector in rows."""
    if len(shape) == 2:
        return _strided_layout(shape, _THUMBNAIL_SIDE, _THUMBNAIL_SIDE).T.copy()
    if len(shape) != 3:
        return _wrapped_layout(min(prod(shape), _THUMBNAIL_CELLS), aspect=1.7)
    maps = _wrapped_layout(min(shape[0], _THUMBNAIL_MAPS), aspect=1)
    cell = _strided_layout(shape[1:], _THUMBNAIL_SIDE, _THUMBNAIL_SIDE)
    return _tiled_layout(maps, cell, prod(shape[1:]))


def _wrapped_layout(count: int, aspect: float) -> np.ndarray:
    """Wrap `count` indices into rows, about `aspect` times as wide as high, full if possible."""
    ideal = ceil(sqrt(count * aspect))
    columns = next((n for n in range(ideal, ceil(ideal * 1.3)) if count % n == 0), ideal)
    columns = min(columns, count)
    index = np.arange(ceil(count / columns) * columns, dtype=np.int32).reshape(-1, columns)
    return np.where(index < count, index, -1)


def _strided_layout(shape: Shape, rows: int, columns: int) -> np.ndarray:
    """Index a matrix's elements: all of them, or evenly spaced rows and columns."""
    row_indices, column_indices = (
        np.arange(0, size, ceil(size / limit), dtype=np.int32)
        for size, limit in zip(shape, (rows, columns), strict=True)
    )
    return row_indices[:, None] * shape[1] + column_indices


def _tiled_layout(tiles: np.ndarray, cell: np.ndarray, tile_size: int) -> np.ndarray:
    """Expand each numbered tile into its cells, with a gap of one cell between tiles."""
    tile = tiles[:, None, :, None]
    index = np.where(tile < 0, -1, tile * tile_size + cell[None, :, None, :])
    index = np.pad(index, ((0, 0), (0, 1), (0, 0), (0, 1)), constant_values=-1)
    return index.reshape(prod(index.shape[:2]), -1)[:-1, :-1].copy()
