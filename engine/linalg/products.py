"""Products and diagonals, with `linalg`'s defaults: they work on the last dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from engine._tensor import Tensor
from engine.ops.assembly import cat
from engine.ops.products import matmul


def cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """Return the cross products of the vectors of 3 along `dim`."""
    return input.cross(other, dim)


def diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Return a view of each matrix's diagonal. See `engine.diagonal`."""
    return A.diagonal(offset, dim1, dim2)


def vecdot(x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    """Return the dot products of the vectors along `dim`, which broadcast."""
    return (x * y).sum(dim)


def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    """Return the product of two or more matrices, from left to right."""
    if len(tensors) < 2:
        raise RuntimeError(f"linalg.multi_dot needs at least 2 tensors but got {len(tensors)}.")
    return reduce(matmul, tensors)


def vander(x: Tensor, *, N: int | None = None) -> Tensor:
    """Return the powers 1, x, x², … of each element, `N` of them, along a new last dimension."""
    column = x.reshape(*x.shape or [1], 1)
    count = column.shape[-2] if N is None else N
    if count < 2:
        raise RuntimeError(f"linalg.vander needs at least 2 powers but got {count}.")
    return cat([column.new_ones(column.shape), *[column] * (count - 1)], -1).cumprod(-1)
