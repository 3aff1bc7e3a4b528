"""Sizes, and the checks that every op makes on dimensions."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from math import prod
from typing import Any, SupportsIndex, TypeAlias, TypeVar, cast, overload

import numpy as np

from engine import naming

F = TypeVar("F", bound=Callable[..., Any])

Shape: TypeAlias = tuple[int, ...]
Dims: TypeAlias = int | Sequence[int] | None


class Size(tuple[int, ...]):
    """A tensor's shape: a tuple of integers."""

    __slots__ = ()

    def numel(self) -> int:
        """Return the number of elements in a tensor of this shape."""
        return prod(self)

    @overload
    def __getitem__(self, index: SupportsIndex) -> int: ...
    @overload
    def __getitem__(self, index: slice) -> Size: ...
    def __getitem__(self, index: Any) -> Any:
        item = tuple.__getitem__(self, index)
        return Size(item) if isinstance(index, slice) else item

    def __add__(self, other: Any) -> Size:
        return Size(tuple.__add__(self, other))

    def __repr__(self) -> str:
        return f"{naming.library}.Size({list(self)})"


def as_ints(op: str, values: Sequence[Any]) -> Shape:
    """Return sizes as a tuple of ints, whether they were given as `f(2, 3)` or `f((2, 3))`."""
    if len(values) == 1 and isinstance(values[0], tuple | list):
        values = values[0]
    try:
        return tuple(map(operator.index, values))
    except TypeError:
        raise TypeError(f"{op} needs whole numbers but got {tuple(values)}.") from None


def ntuple(op: str, name: str, value: int | Sequence[int], count: int, minimum: int) -> Shape:
    """Read a setting that is given once, or once for each of `count` dimensions."""
    if type(value) is int and value >= minimum:
        return (value,) * count
    values = as_ints(op, (value,))
    if len(values) not in (1, count) or min(values) < minimum:
        raise RuntimeError(
            f"{op} needs {name} to be one number or {count}, at least {minimum}, but got {value}."
        )
    return values * (count // len(values))


def wrap_dim(op: str, dim: int, ndim: int) -> int:
    """Make a negative dimension count from the front. As in PyTorch, a scalar takes 0 and −1."""
    count = max(ndim, 1)
    if not -count <= operator.index(dim) < count:
        raise IndexError(f"{op} got dim {dim}, but it must be in [{-count}, {count - 1}].")
    return operator.index(dim) % count


def wrap_dims(op: str, dim: Dims, ndim: int) -> Shape:
    """The dimensions to reduce over, in order. None and () both mean all of them."""
    dims = () if dim is None else as_ints(op, (dim,))
    wrapped = sorted(wrap_dim(op, d, ndim) for d in dims)
    if len(set(wrapped)) < len(wrapped):
        raise RuntimeError(f"{op} got the same dimension twice in {dims}.")
    return tuple(wrapped) if wrapped and ndim else tuple(range(ndim))


def numpy_keywords(function: F) -> F:
    """Accept NumPy's `axis` and `keepdims` for `dim` and `keepdim`, as PyTorch does."""

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if "axis" in kwargs:
            kwargs["dim"] = kwargs.pop("axis")
        if "keepdims" in kwargs:
            kwargs["keepdim"] = kwargs.pop("keepdims")
        return function(*args, **kwargs)

    return cast(F, wrapper)


def broadcast(op: str, *shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(str(tuple(shape)) for shape in shapes)
        raise RuntimeError(
            f"{op} cannot broadcast shapes {listed}. Counting from the right, sizes must match "
            "or be 1."
        ) from None


def broadcasts_to(source: Shape, target: Shape) -> bool:
    """Whether `source` broadcasts to exactly `target`."""
    pairs = zip(reversed(source), reversed(target), strict=False)
    return len(source) <= len(target) and all(
        size in (1, target_size) for size, target_size in pairs
    )
