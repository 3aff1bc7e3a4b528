"""Checking indices without waiting for a GPU.

Note [Known ranges]. CuPy silently wraps a bad index around, so indices must be checked, but reading
them back would stall the step. So when integers are uploaded, their extremes are recorded on the
`Version` of their memory. So are the bounds of `argmax`, `argmin` and `clamp`. Views share the
record, ops that only copy elements propagate it, and a write invalidates it. A record may be wider
than the true range, so where it seems to be out of bounds, the values themselves are checked.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from engine import backend
from engine.backend import Array

if TYPE_CHECKING:
    from engine import Tensor

Extremes = tuple[int, ...]
"""The two smallest and two largest values, in order. Two, so that one may be `ignore_index`."""


def _extremes(values: Iterable[int]) -> Extremes:
    ordered = sorted(set(values))
    return (*ordered[:2], *ordered[2:][-2:])


def _find_extremes(array: Array) -> Extremes:
    if not array.size:
        return ()
    smallest, largest = array.min(), array.max()
    inner = (
        array.min(initial=largest, where=array > smallest),
        array.max(initial=smallest, where=array < largest),
    )
    return _extremes(map(int, (smallest, largest, *inner)))


def known_extremes(tensor: Tensor) -> Extremes | None:
    """The recorded extremes of a tensor's memory, or None if there are none or they are stale."""
    version = tensor._version
    return (
        version.extremes[1] if version.extremes and version.extremes[0] == version.count else None
    )


def record_extremes(tensor: Tensor, *parts: Extremes | None) -> Tensor:
    """Record that a tensor's memory holds only values from these parts, if all are known."""
    if None not in parts and tensor._array.dtype.kind in "iu":
        values = (value for part in parts for value in part or ())
        tensor._version.extremes = tensor._version.count, _extremes(values)
    return tensor


def record_interval(tensor: Tensor, low: int, high: int) -> Tensor:
    """Record that the op which made a tensor can only give integers from `low` to `high`."""
    inner = min(low + 1, high), max(high - 1, low)
    return record_extremes(tensor, (low, high, *inner)) if tensor.is_cuda else tensor


def record_upload(tensor: Tensor, original: Array) -> Tensor:
    uploaded = tensor.is_cuda and type(original) is np.ndarray and original.dtype.kind in "iu"
    return record_extremes(tensor, _find_extremes(original)) if uploaded else tensor


def extremes_after_cast(source: Tensor, target: Tensor) -> Extremes | None:
    """The range of `source` once it is cast for `target`. A narrower type may wrap around."""
    is_exact = np.can_cast(source._array.dtype, target._array.dtype)
    return known_extremes(source) if is_exact else None


def propagate(sources: Sequence[Tensor], result: Tensor) -> Tensor:
    """Give `result`, whose elements are all copied from `sources`, their extremes."""
    return record_extremes(result, *(extremes_after_cast(source, result) for source in sources))


def bounds(indices: Tensor) -> tuple[int, int]:
    """A lower and an upper bound on a tensor of indices."""
    array = indices._array
    if type(array) is np.ndarray:
        return array.item(array.argmin()), array.item(array.argmax())  # Quicker than min and max.
    extremes = known_extremes(indices) or _find_extremes(backend.to_host(array))
    return extremes[0], extremes[-1]


def check_range(op: str, indices: Tensor, low: int, high: int, ignoring: int | None = None) -> None:
    """Raise unless low ≤ index < high for every index but `ignoring`."""

    def outliers(extremes: Sequence[int]) -> list[int]:
        return [value for value in extremes if not low <= value < high and value != ignoring]

    if not indices._array.size:
        return
    if indices.is_cuda:
        extremes = known_extremes(indices)
        if extremes is not None and not outliers(extremes):
            return
    elif all(low <= value < high for value in bounds(indices)):
        return
    if invalid := outliers(_find_extremes(backend.to_host(indices._array))):
        index = invalid[0] if invalid[0] < low else invalid[-1]
        raise IndexError(f"{op}: index {index} is out of bounds for size {high}.")
