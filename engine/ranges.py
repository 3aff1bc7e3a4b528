"""Checking indices without waiting for a GPU.

Note [Known ranges]. CuPy wraps a bad index around without a word, so indices must be checked, but
reading them back would stall the step. So when integers are uploaded, their extremes are noted on
the `Version` of their memory. Views share the note, ops that only copy elements pass it on, and a
write outdates it. A note may be wider than the truth: where it raises doubt, the values decide.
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
"""The two least and the two greatest values, in order. With two, one of them can be ignored."""


def _extremes(values: Iterable[int]) -> Extremes:
    ordered = sorted(set(values))
    return (*ordered[:2], *ordered[2:][-2:])


def _measure(array: Array) -> Extremes:
    if not array.size:
        return ()
    least, most = array.min(), array.max()
    inner = (
        array.min(initial=most, where=array > least),
        array.max(initial=least, where=array < most),
    )
    return _extremes(map(int, (least, most, *inner)))


def known(tensor: Tensor) -> Extremes | None:
    version = tensor._version
    return (
        version.extremes[1] if version.extremes and version.extremes[0] == version.count else None
    )


def note(tensor: Tensor, *parts: Extremes | None) -> Tensor:
    """Note that a tensor's memory holds only values from these parts, if they are all known."""
    if None not in parts and tensor._array.dtype.kind in "iu":
        values = (value for part in parts for value in part or ())
        tensor._version.extremes = tensor._version.count, _extremes(values)
    return tensor


def note_upload(tensor: Tensor, original: Array) -> Tensor:
    uploaded = tensor.is_cuda and type(original) is np.ndarray and original.dtype.kind in "iu"
    return note(tensor, _measure(original)) if uploaded else tensor


def of_copy(source: Tensor, target: Tensor) -> Extremes | None:
    """The range of `source` once it is cast for `target`. A narrower type may wrap around."""
    return known(source) if target._array.itemsize >= source._array.itemsize else None


def pass_on(sources: Sequence[Tensor], result: Tensor) -> Tensor:
    return note(result, *(of_copy(each, result) for each in sources))


def bounds(indices: Tensor) -> tuple[int, int]:
    """Numbers between which all of some indices lie."""
    array = indices._array
    if type(array) is np.ndarray:
        return array.item(array.argmin()), array.item(array.argmax())  # Quicker than min and max.
    extremes = known(indices) or _measure(backend.to_host(array))
    return extremes[0], extremes[-1]


def check_range(op: str, indices: Tensor, low: int, high: int, ignoring: int | None = None) -> None:
    """Raise unless low ≤ index < high for every index but `ignoring`."""

    def outliers(extremes: Sequence[int]) -> list[int]:
        return [each for each in extremes if not low <= each < high and each != ignoring]

    if not indices._array.size:
        return
    if indices.is_cuda:
        extremes = known(indices)
        if extremes is not None and not outliers(extremes):
            return
    elif all(low <= each < high for each in bounds(indices)):
        return
    if bad := outliers(_measure(backend.to_host(indices._array))):
        index = bad[0] if bad[0] < low else bad[-1]
        raise IndexError(f"{op}: index {index} is out of bounds for size {high}.")
