"""Sums, products and counts over dimensions."""

from __future__ import annotations

from math import prod as product
from typing import TYPE_CHECKING, Any

import engine
from engine import dtypes, shapes
from engine.autograd.op import Op, with_settings
from engine.backend import Array, ArrayModule
from engine.kernels.primitives import LONG_SUM
from engine.shapes import Dims, Shape, numpy_keywords

if TYPE_CHECKING:
    from engine import Tensor


@with_settings
class Reduction(Op):
    """An op that reduces `dims` away, or with `keepdim` to size 1."""

    dims: Shape
    keepdim: bool = False

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        self.input_shape = x.shape
        self.count = product(x.shape[dim] for dim in self.dims)
        return self.reduce(xp, x)

    def reduce(self, xp: ArrayModule, x: Array) -> Array:
        raise NotImplementedError

    def restore_dims(self, reduced: Tensor) -> Tensor:
        """Give a tensor of the result's shape its reduced dimensions back, with size 1."""
        if self.keepdim:
            return reduced
        return reduced.reshape([1 if d in self.dims else n for d, n in enumerate(self.input_shape)])


class Sum(Reduction):
    """The sum over `dims`."""

    def reduce(self, xp: ArrayModule, x: Array) -> Array:
        if x.dtype.kind == "f" and self.count > LONG_SUM:
            pairwise = x.flags.c_contiguous and self.dims[0] == x.ndim - len(self.dims)
            if not pairwise:
                return x.sum(self.dims, "float64", keepdims=self.keepdim).astype(x.dtype)
        return x.sum(self.dims, x.dtype, keepdims=self.keepdim)

    def backward(self, grad: Tensor) -> Tensor:
        return self.restore_dims(grad).expand(self.input_shape)


class Mean(Sum):
    """The mean over `dims`."""

    def reduce(self, xp: ArrayModule, x: Array) -> Array:
        return super().reduce(xp, x) / self.count

    def backward(self, grad: Tensor) -> Tensor:
        return super().backward(grad / self.count)


class Logsumexp(Reduction):
    """log Σ exp(x) over `dims`. Subtracting the maximum first keeps exp from overflowing."""

    keeps_inputs = keeps_output = True

    def reduce(self, xp: ArrayModule, x: Array) -> Array:
        shift = x.max(self.dims, keepdims=True) if self.count else xp.zeros((), x.dtype)
        shift = xp.where(xp.isinf(shift), 0, shift)
        y = xp.log(xp.exp(x - shift).sum(self.dims, keepdims=True)) + shift
        return y if self.keepdim else y.squeeze(self.dims)

    def backward(self, grad: Tensor) -> Tensor:
        return self.restore_dims(grad) * (self.input() - self.restore_dims(self.output())).exp()


@with_settings
class Cumsum(Op):
    """The running total along `dim`."""

    dim: int

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        if not x.ndim:
            return x.copy()
        return x.cumsum(self.dim, "float64" if x.dtype.kind == "f" else None).astype(x.dtype)

    def backward(self, grad: Tensor) -> Tensor:
        """Each element counts toward its own total and all later ones."""
        return grad.flip(self.dim).cumsum(self.dim).flip(self.dim)


def cast_for_accumulation(input: Tensor, dtype: dtypes.dtype | None) -> Tensor:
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


@numpy_keywords
def sum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """Return the sum of the elements.

    Args:
        dim: The dimension or dimensions to reduce. By default, all of them.
        keepdim: Whether the reduced dimensions stay, with size 1.
        dtype: The type to compute in. By default, integers and booleans become int64.
    """
    return Sum(shapes.wrap_dims("sum", dim, input.ndim), keepdim)(
        cast_for_accumulation(input, dtype)
    )


@numpy_keywords
def mean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """Return the mean of the elements.

    Args:
        dim: The dimension or dimensions to reduce. By default, all of them.
        keepdim: Whether the reduced dimensions stay, with size 1.
        dtype: The type to compute in. An integer tensor needs a floating-point one.
    """
    input = require_floating("mean", input.to(dtype=dtype))
    return Mean(shapes.wrap_dims("mean", dim, input.ndim), keepdim)(input)


@numpy_keywords
def prod(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """Return the product of the elements.

    It multiplies halves together, so that no derivative divides by a factor that may be zero.

    Args:
        dim: The dimension or dimensions to reduce. By default, all of them.
        keepdim: Whether the reduced dimensions stay, with size 1.
        dtype: The type to compute in. By default, integers and booleans become int64.
    """
    x = cast_for_accumulation(input, dtype)
    for axis in reversed(shapes.wrap_dims("prod", dim, x.ndim)):
        while (count := x.shape[axis]) > 1:
            first, second, odd = x.split([count // 2, count // 2, count % 2], axis)
            x = engine.cat([first * second, odd], axis)
        # A sum drops the dimension. The product of no factors is 1.
        x = sum(x, axis, keepdim, dtype=x.dtype) + (count == 0)
    return x if input.ndim else x.clone()


@numpy_keywords
def logsumexp(input: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    """Return log Σ exp(x) over `dim`, without overflow. `keepdim` keeps those with size 1."""
    x = input if input.is_floating_point() else input.to(dtypes.get_default_dtype())
    return Logsumexp(shapes.wrap_dims("logsumexp", dim, x.ndim), keepdim)(x)


@numpy_keywords
def cumsum(input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """Return the running totals along `dim`: result[i] = input[0] + … + input[i]."""
    return Cumsum(shapes.wrap_dim("cumsum", dim, input.ndim))(cast_for_accumulation(input, dtype))


@numpy_keywords
def count_nonzero(input: Tensor, dim: Dims = None) -> Tensor:
    """Count the nonzero elements, over `dim` or in the whole tensor."""
    return sum(input.bool(), dim)


@numpy_keywords
def any(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Return whether any element is nonzero.

    Args:
        dim: The dimension or dimensions to reduce. By default, all of them.
        keepdim: Whether the reduced dimensions stay, with size 1.
    """
    return _as_mask_dtype(input, sum(input.bool(), dim, keepdim) > 0)


@numpy_keywords
def all(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Return whether every element is nonzero.

    Args:
        dim: The dimension or dimensions to reduce. By default, all of them.
        keepdim: Whether the reduced dimensions stay, with size 1.
    """
    return _as_mask_dtype(input, sum(input.logical_not(), dim, keepdim) == 0)


def _as_mask_dtype(input: Tensor, result: Tensor) -> Tensor:
    """Return uint8 for a uint8 input, as PyTorch does. That was once its type for masks."""
    return result.byte() if input.dtype is dtypes.uint8 else result


def sum_to_size(input: Tensor, *size: Any) -> Tensor:
    """Sum over the dimensions that broadcasting from `size` would add or stretch."""
    shape, current = shapes.as_ints("sum_to_size", size), input._array.shape
    if not shapes.broadcasts_to(shape, current):
        raise RuntimeError(f"sum_to_size cannot reduce shape {current} to {shape}.")
    if shape and shape == current:
        return input
    added, input = len(current) - len(shape), cast_for_accumulation(input, None)
    dims = tuple(d for d, n in enumerate(current) if d < added or n != shape[d - added])
    if len(dims) == added:
        return Sum(dims)(input)
    return Sum(dims, keepdim=True)(input).reshape(shape)
