"""The order of a tensor's elements in memory.

Note [Private layouts]. A kernel may leave its result in whatever order is fastest, such as with
the batch innermost. Users must still see the layout that PyTorch would give, since it decides
whether `view` works and whether `reshape` copies. So a tensor that is contiguous in public
(`_contiguous`) may hold an array that is not, but only while it has no alias: whatever makes the
first alias calls `Tensor._shared_array`, which moves the values to C order beforehand.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from engine import backend
from engine.backend import Array
from engine.shapes import Shape

if TYPE_CHECKING:
    from engine import Tensor


def strides_of(tensor: Tensor) -> Shape:
    """The public strides, in elements."""
    array = tensor._array
    if tensor._contiguous:
        return tuple(prod(max(n, 1) for n in array.shape[dim + 1 :]) for dim in range(array.ndim))
    return tuple(stride // array.itemsize for stride in array.strides)


def overlaps(tensor: Tensor) -> bool:
    """Whether several elements are one place in memory, as after `expand`."""
    array = tensor._array
    return not tensor._contiguous and any(
        stride == 0 and size > 1 for stride, size in zip(array.strides, array.shape, strict=True)
    )


def can_view(tensor: Tensor, shape: Shape) -> bool:
    """Whether strides alone can give the tensor this shape."""
    if tensor._contiguous:
        return True
    array = tensor._array
    # Only the geometry matters, so NumPy can answer for any device. No element is ever read.
    geometry = backend.strided(np.empty(1, array.dtype), array.shape, array.strides)
    try:
        geometry.reshape(shape, copy=False)
    except ValueError:
        return False
    return True


def follow(result: Tensor, operands: Sequence[Tensor]) -> Tensor:
    """Lay a new elementwise result out like its operands, as PyTorch does for `x.t() * 2`."""
    order = _dimension_order(result._array.shape, operands)
    if order != sorted(order):
        array: Array = result._array.transpose(order)
        packed = array if array.flags.c_contiguous else array.copy(order="C")
        result._array = packed.transpose(np.argsort(order).tolist())
        result._contiguous = result._array.flags.c_contiguous
    return result


def _dimension_order(shape: Shape, operands: Sequence[Tensor]) -> list[int]:
    """Dimensions from outermost to innermost. For each pair, the first operand that cares wins."""
    strides = [
        [0] * (len(shape) - each.ndim)
        + [s * (n > 1) for s, n in zip(strides_of(each), each.shape, strict=True)]
        for each in operands
    ]
    order = list(range(len(shape)))
    # An insertion sort, because pairs that no operand cares about make the order only partial.
    for moving in reversed(range(len(shape) - 1)):
        for other in range(moving + 1, len(shape)):
            pairs = ((each[order[moving]], each[order[other]]) for each in strides)
            gap = next((a - b for a, b in pairs if a and b and a != b), 0)
            if gap > 0:
                break
            if gap < 0:
                order[moving], order[other] = order[other], order[moving]
                moving = other
    return order
