"""Sums and means over dimensions."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod as product
from typing import TYPE_CHECKING, Any

from engine import dtypes, shapes
from engine.autograd.op import Op
from engine.backend import Array, ArrayModule
from engine.shapes import Dims, Shape

if TYPE_CHECKING:
    from engine import Tensor

# NumPy adds pairwise only along the innermost dimension. Along others, float32 rounding errors
# grow with the count, so longer sums than this are taken in float64.
_LONG_SUM = 4096


@dataclass(eq=False)
class Reduction(Op):
    """An op that folds `dims` away, or with `keepdim` down to size 1."""

    dims: Shape
    keepdim: bool = False

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        self.before = x.shape
        self.count = product(x.shape[dim] for dim in self.dims)
        return self.reduce(xp, x)

    def reduce(self, xp: ArrayModule, x: Array) -> Array:
        raise NotImplementedError

    def aligned(self, reduced: Tensor) -> Tensor:
        """A tensor of the result's shape, made to broadcast against the input."""
        if self.keepdim:
            return reduced
        return reduced.reshape([1 if d in self.dims else n for d, n in enumerate(self.before)])


class Sum(Reduction):
    def reduce(self, xp: ArrayModule, x: Array) -> Array:
        if x.dtype.kind == "f" and self.count > _LONG_SUM:
            pairwise = x.flags.c_contiguous and self.dims[0] == x.ndim - len(self.dims)
            if not pairwise:
                return x.sum(self.dims, "float64", keepdims=self.keepdim).astype(x.dtype)
        return x.sum(self.dims, x.dtype, keepdims=self.keepdim)

    def backward(self, grad: Tensor) -> Tensor:
        return self.aligned(grad).expand(self.before)


class Mean(Sum):
    def reduce(self, xp: ArrayModule, x: Array) -> Array:
        return super().reduce(xp, x) / self.count

    def backward(self, grad: Tensor) -> Tensor:
        return super().backward(grad / self.count)


def widened(input: Tensor, dtype: dtypes.dtype | None) -> Tensor:
    """Integers are added and multiplied as int64, unless the user names a dtype."""
    if dtype is None and input.is_floating_point():
        return input
    return input.to(dtype or dtypes.int64)


def require_floating(op: str, input: Tensor) -> Tensor:
    if not input.is_floating_point():
        raise RuntimeError(
            f"{op} needs a floating-point tensor but got {input.dtype}. Use .float()."
        )
    return input


def sum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    return Sum(shapes.axes("sum", dim, input.ndim), keepdim)(widened(input, dtype))


def mean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    input = require_floating("mean", input.to(dtype=dtype))
    return Mean(shapes.axes("mean", dim, input.ndim), keepdim)(input)


def sum_to_size(input: Tensor, *size: Any) -> Tensor:
    """Sum over the dimensions that broadcasting from `size` would add or stretch."""
    shape, have = shapes.integers("sum_to_size", size), input._array.shape
    if not shapes.fits(shape, have):
        raise RuntimeError(f"sum_to_size cannot reduce shape {have} to {shape}.")
    added = len(have) - len(shape)
    dims = tuple(d for d, n in enumerate(have) if d < added or n != shape[d - added])
    if len(dims) == added:
        return Sum(dims)(input)
    return Sum(dims, keepdim=True)(input).reshape(shape)
