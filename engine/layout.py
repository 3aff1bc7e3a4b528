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


def has_internal_overlap(tensor: Tensor) -> bool:
    """Whether several elements are one place in memory, as after `expand`."""
    array = tensor._array
    return not tensor._contiguous and any(
        stride == 0 and size > 1 for stride, size in zip(array.strides, array.shape, strict=True)
    )


def has_partial_overlap(a: Tensor, b: Tensor) -> bool:
    """Whether two aliases have elements in common, without being the very same elements."""
    x, y = backend.metadata_view(a._array), backend.metadata_view(b._array)
    same = x.ctypes.data == y.ctypes.data and x.squeeze().shape == y.squeeze().shape
    return not (same and x.squeeze().strides == y.squeeze().strides) and np.shares_memory(x, y)


def can_view(tensor: Tensor, shape: Shape) -> bool:
    """Whether strides alone can give the tensor this shape."""
    if tensor._contiguous:
        return True
    try:
        backend.metadata_view(tensor._array).reshape(shape, copy=False)
    except ValueError:
        return False
    return True


def match_layout(result: Tensor, operands: Sequence[Tensor]) -> Tensor:
    """Lay a new elementwise result out like its operands, as PyTorch does for `x.t() * 2`."""
    return match_strides(result, [broadcast_strides(operand, result.ndim) for operand in operands])


def broadcast_strides(tensor: Tensor, ndim: int) -> list[int]:
    """The strides after broadcasting to `ndim` dimensions; 0 where they say nothing of order."""
    pairs = zip(strides_of(tensor), tensor.shape, strict=True)
    return [0] * (ndim - tensor.ndim) + [stride if size > 1 else 0 for stride, size in pairs]


def memory_order(tensor: Tensor) -> list[int]:
    """The tensor's dimensions, from the outermost in memory to the innermost."""
    return _dimension_order(tensor.ndim, [broadcast_strides(tensor, tensor.ndim)])


def match_strides(result: Tensor, operand_strides: Sequence[Sequence[int]]) -> Tensor:
    """Order a new result's dimensions in memory as its operands' strides order theirs."""
    order = _dimension_order(result.ndim, operand_strides)
    if order != sorted(order):
        array: Array = result._array.transpose(order)
        packed = array if array.flags.c_contiguous else array.copy(order="C")
        result._array = packed.transpose(np.argsort(order).tolist())
        result._contiguous = result._array.flags.c_contiguous
    return result


def _dimension_order(ndim: int, operand_strides: Sequence[Sequence[int]]) -> list[int]:
    """Dimensions from outermost to innermost. The first operand to order a pair decides it."""
    order = list(range(ndim))
    # An insertion sort, because pairs that no operand orders make the order only partial.
    for moving in reversed(range(ndim - 1)):
        for other in range(moving + 1, ndim):
            pairs = ((strides[order[moving]], strides[order[other]]) for strides in operand_strides)
            difference = next((a - b for a, b in pairs if a and b and a != b), 0)
            if difference > 0:
                break
            if difference < 0:
                order[moving], order[other] = order[other], order[moving]
                moving = other
    return order
