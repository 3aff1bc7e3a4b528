"""Which arrays share memory, so that their copies can share it in the same way."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from engine import backend
from engine.backend import Array
from engine.shapes import Shape


class Placement(NamedTuple):
    """Where an array lies in a block of memory, in bytes."""

    offset: int
    strides: Shape

    @staticmethod
    def of(array: Array, start: int) -> Placement:
        """The placement of `array` in a block that begins at the address `start`."""
        return Placement(backend.metadata_view(array).ctypes.data - start, array.strides)

    def view(self, block: Array, shape: Shape, dtype: np.dtype[Any]) -> Array:
        """The array at this placement in a flat block. Raises ValueError if it would not fit."""
        # NumPy's own check can overflow, and these numbers may come from a file.
        extents = [(size - 1) * stride for size, stride in zip(shape, self.strides, strict=True)]
        low = self.offset + sum(n for n in extents if n < 0)
        high = self.offset + sum(n for n in extents if n > 0) + dtype.itemsize
        aligned = all(n % dtype.itemsize == 0 for n in (self.offset, *self.strides))
        if not (aligned and low >= 0 and high <= block.nbytes):
            raise ValueError("a tensor lies outside the memory that it shares")
        block = block.view("uint8")
        if type(block) is np.ndarray:
            return np.ndarray(shape, dtype, block, self.offset, self.strides)
        first = block[self.offset : self.offset + dtype.itemsize].view(dtype)
        return backend.strided(first, shape, self.strides)


def bounds(array: Array) -> tuple[int, int]:
    """The address of an array's first byte, and the address after its last."""
    return byte_bounds(backend.metadata_view(array))


def borrow(array: Array) -> Array:
    """A view whose storage is this array alone, and not the larger one that it may be a part of."""
    return np.asarray(memoryview(array))  # A memoryview ends the chain that `_storage` follows.


def _storage(array: Array) -> Array:
    """The array that owns the memory of `array`, found by following its chain of bases."""
    array_class, link = type(array), array
    while (link := getattr(link, "base", None)) is not None:
        if isinstance(link, array_class):
            array = link
    return array


def deep_copy(array: Array, memo: dict[Any, Any]) -> Array:
    """The same view of a copy of the whole storage, which is made once for each `deepcopy` memo."""
    storage = _storage(array)
    if not array.size or any(stride < 0 or stride % array.itemsize for stride in storage.strides):
        return array.copy(order="K")
    (start, end), key = bounds(storage), (Placement, id(storage))
    if key not in memo:
        flat = backend.strided(storage, [(end - start) // storage.itemsize], [storage.itemsize])
        memo[key] = flat.copy(), storage  # Holding the original keeps its id from being reused.
    return Placement.of(array, start).view(memo[key][0], array.shape, array.dtype)


def overlapping(arrays: Mapping[str, Array]) -> Iterator[tuple[int, dict[str, Placement]]]:
    """Yield the size of each memory block that several arrays share, and their placements."""
    blocks: list[tuple[int, int, list[str]]] = []
    spans = ((*bounds(array), name) for name, array in arrays.items() if array.size)
    for start, end, name in sorted(spans):
        if blocks and start < blocks[-1][1]:
            first, last, names = blocks.pop()
            blocks.append((first, max(last, end), [*names, name]))
        else:
            blocks.append((start, end, [name]))
    for start, end, names in blocks:
        if len(names) > 1:
            yield end - start, {name: Placement.of(arrays[name], start) for name in names}
