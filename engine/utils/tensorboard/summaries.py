"""Scalars, text, images and histograms as the fields of a `Summary.Value` message.

The field numbers are those of TensorBoard's `summary.proto` and `tensor.proto`.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from engine._tensor import Tensor
from engine.backend import Array
from engine.naming import type_name
from engine.utils.tensorboard import images
from engine.utils.tensorboard.protobuf import float32, float64, integer, message, string

_DT_FLOAT, _DT_DOUBLE, _DT_STRING = 1, 2, 7
_IMAGES_PER_ROW = 8


def to_array(values: Any) -> Array:
    """A tensor on any device, an array, a number or a list as a NumPy array."""
    array = values.numpy(force=True) if isinstance(values, Tensor) else np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"Expected a tensor, an array or a number but got {type_name(values)}.")
    return array


def tensor_shape(field: int, sizes: Sequence[int]) -> bytes:
    return message(field, *(message(2, integer(1, size)) for size in sizes))


def scalar(values: Array, new_style: bool = False, double_precision: bool = False) -> bytes:
    if values.size != 1:
        raise ValueError(f"A scalar is one number, but this has the shape {values.shape}.")
    number = float(values.item())
    if not new_style:
        return float32(2, number)  # simple_value
    if double_precision:
        return _tensor("scalars", _DT_DOUBLE, float64(6, number))
    return _tensor("scalars", _DT_FLOAT, float32(5, number))


def text(content: str) -> bytes:
    if not isinstance(content, str):
        raise TypeError(f"add_text needs a string but got {type_name(content)}.")
    return _tensor("text", _DT_STRING, tensor_shape(2, [1]) + string(8, content))


def image(values: Array, dataformats: str) -> bytes:
    batch = images.to_batch(values, dataformats)
    columns = min(len(batch), _IMAGES_PER_ROW)
    picture = images.tile(batch, -(-len(batch) // columns), columns)
    height, width, channels = picture.shape
    sizes = integer(1, height) + integer(2, width) + integer(3, channels)
    return message(4, sizes, message(4, images.to_png(picture)))


def histogram(values: Array, bins: Any, max_bins: int | None) -> bytes:
    values = values.astype(np.float64).ravel()
    is_default = isinstance(bins, str) and bins == "tensorflow"
    counts, edges = np.histogram(values, _exponential_edges() if is_default else bins)
    if not values.size or not counts.any():
        raise ValueError(f"A histogram needs values within its bins, but 0 of {values.size} are.")
    if max_bins is not None and len(counts) > max_bins:
        starts = np.arange(0, len(counts), len(counts) // max_bins)
        counts, edges = np.add.reduceat(counts, starts), np.append(edges[starts], edges[-1])
    # Only right edges are stored, so an empty bin in front carries the first left edge.
    first, last = np.flatnonzero(counts)[[0, -1]]
    counts, edges = np.append(0, counts[first : last + 1]), edges[first : last + 2]
    with np.errstate(all="ignore"):
        statistics = values.min(), values.max(), values.size, values.sum(), values @ values
    return message(
        5,
        *(float64(field, value) for field, value in enumerate(statistics, start=1)),
        message(6, edges.astype("<f8").tobytes()),
        message(7, counts.astype("<f8").tobytes()),
    )


@cache
def _exponential_edges() -> Array:
    """Zero, and on both sides of it edges that grow by a tenth from 1e-12 to 1e20."""
    growing = np.cumprod([1e-12] + [1.1] * 800)
    positive = growing[growing < 1e20]
    return np.concatenate([-positive[::-1], [0], positive])


def _tensor(plugin: str, dtype: int, content: bytes) -> bytes:
    """A tensor, and the metadata that names the dashboard which shows it."""
    return message(8, integer(1, dtype), content) + message(9, message(1, string(1, plugin)))
