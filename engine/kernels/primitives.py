"""Everyday array operations, in the forms that NumPy does fastest."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import prod
from typing import Any, TypeVar

import numpy as np

from engine import backend, threads
from engine.backend import Array, ArrayModule
from engine.shapes import Shape

R = TypeVar("R")

# Sizes of products, in multiply-adds. OpenBLAS keeps to one thread by itself below the first, and
# gains from more only above the second.
_SMALL_PRODUCT, _LARGE_PRODUCT = 2**17, 2**25
_ONE_THREAD_SIZE = 2**17  # The same limit for a vector times a matrix, in elements.
_MIN_BRANCHLESS_SIZE = 1024
_BLOCK_BYTES = 2**20  # A block fits in the cache with its operands.

LONG_SUM = 4096
"""NumPy adds pairwise only along the innermost dimension. Along others, float32 rounding errors
grow with the count, so longer sums than this are taken in float64."""


def _keep_freed_memory() -> None:
    """Make glibc reuse large temporaries, which otherwise cost a page fault for every 4 kB.

    It returns a freed block to the system unless it has seen a larger one freed, up to 32 MB.
    """
    np.empty(31 * 2**20, np.uint8)


_keep_freed_memory()


def product(a: Array, b: Array, out: Array = None) -> Array:
    """The matrix product a @ b, also of stacks, on a number of threads that suits their size."""
    work = a.shape[-2] * a.shape[-1] * b.shape[-1]
    direct = work < _SMALL_PRODUCT or type(a) is not np.ndarray
    if direct and a.ndim == 2 == b.ndim and out is None:
        return a.dot(b)  # Quicker to call than `@`, and it uses BLAS for a column times a row.
    if type(a) is not np.ndarray and a.shape[:-2] == (1,) == b.shape[:-2] and out is None:
        return a[0].dot(b[0])[None]  # For a stack, CuPy would first copy a transposed operand.
    if direct:
        return backend.module_of(a).matmul(a, b, out=out)
    with threads.blas_threads(1 if work < _LARGE_PRODUCT else threads.get_num_threads()):
        return np.matmul(a, b, out=out)


def affine(a: Array, b: Array, bias: Array) -> Array:
    """The product of two matrices, plus a bias that may be None."""
    y = product(a, b)
    if bias is not None:
        y += bias
    return y


def contiguous(array: Array) -> Array:
    """The array in C order: itself, or else a copy."""
    return array if array.flags.c_contiguous else array.copy(order="C")


def in_blocks(function: Callable[..., R], out: Array, *operands: Array) -> list[R]:
    """Run `function(out, *operands)` on one block at a time, which then stays in the cache.

    Operands are None, or have the dimensions of `out` and broadcast against it.
    """
    if out.nbytes <= 2 * _BLOCK_BYTES or type(out) is not np.ndarray:
        return [function(out, *operands)]
    dim = _outermost(out)
    step = max(1, _BLOCK_BYTES * out.shape[dim] // out.nbytes)

    def run(start: int) -> R:
        block = (*[slice(None)] * dim, slice(start, start + step))
        return function(
            *[a if a is None or a.shape[dim] == 1 else a[block] for a in (out, *operands)]
        )

    return threads.parallel_map(run, range(0, out.shape[dim], step))


def combine_sums(parts: Sequence[Array], dims: Shape, whole: Array) -> Array:
    """The `sum_over` of `whole`, from those that `in_blocks` found for its blocks."""
    dim = _outermost(whole)
    return (
        sum(parts[1:], parts[0]) if dim in dims or len(parts) == 1 else np.concatenate(parts, dim)
    )


def _outermost(array: Array) -> int:
    return max(range(array.ndim), key=lambda dim: array.strides[dim] * (array.shape[dim] > 1))


def zero_unless(values: Array, mask: Array, out: Array = None) -> Array:
    """`values` where `mask` is true, and elsewhere 0, even in place of NaN.

    Multiplying the bits as integers does that, twenty times as fast as `np.where`, which branches.
    """
    bits, xp = _bits(values), backend.module_of(values)
    masked = xp.multiply(values.view(bits), mask, out=None if out is None else out.view(bits))
    return masked.view(values.dtype)


def sum_over(dims: Shape, a: Array, b: Array = None) -> Array:
    """The sum of a, or of a × b, over `dims`, which are kept with size 1. It is a new array.

    `einsum` needs no array for the product, and is quick over short rows, where `sum` is slow.
    """
    if type(a) is not np.ndarray or not dims:
        return (a if b is None else a * b).sum(dims, keepdims=True)
    if prod(a.shape[dim] for dim in dims) <= LONG_SUM:
        return _einsum(dims, a, b)
    inner = sorted(dims, key=a.strides.__getitem__)
    while prod(a.shape[dim] for dim in inner) > LONG_SUM:
        inner.pop()
    if not inner:
        return _einsum(dims, a, b, "float64").astype(a.dtype)
    return _einsum(inner, a, b).sum(dims, "float64", keepdims=True).astype(a.dtype)


def _einsum(dims: Sequence[int], a: Array, b: Array, dtype: Any = None) -> Array:
    all_dims, kept = range(a.ndim), [dim for dim in range(a.ndim) if dim not in dims]
    operands: tuple[Any, ...] = (a, all_dims) if b is None else (a, all_dims, b, all_dims)
    summed = np.einsum(*operands, kept, dtype=dtype)
    return summed.reshape([1 if dim in dims else a.shape[dim] for dim in all_dims])


def column_sums(matrix: Array) -> Array:
    if type(matrix) is np.ndarray and len(matrix) <= LONG_SUM and matrix.size < _ONE_THREAD_SIZE:
        return ones(len(matrix), matrix.dtype).dot(matrix)
    return sum_over((0,), matrix)[0]


@lru_cache(maxsize=64)
def ones(count: int, dtype: np.dtype[Any]) -> Array:
    return np.ones(count, dtype)


def add_at(array: Array, key: tuple[Any, ...], values: Array) -> Array:
    """`array[key] += values`, where an element that is named several times gets them all."""
    xp = backend.module_of(array)
    if xp is np or array.dtype.kind == "f":
        xp.add.at(array, key, values)
        return array
    # A GPU adds atomically only in some integer types. In this one, the others wrap alike.
    wide = array.astype("uint64")
    xp.add.at(wide, key, values.astype("uint64"))
    return wide.astype(array.dtype)


def as_matrix(x: Array) -> Array:
    """Merge all leading dimensions, so that BLAS does one large product, not many small ones."""
    return x if x.ndim == 2 else x.reshape(prod(x.shape[:-1]), x.shape[-1])


def branchless_where(xp: ArrayModule, mask: Array, a: Array, b: Array) -> Array:
    """`where(mask, a, b)`, computed on the bits without branches. See `zero_unless`."""
    if xp is not np or mask.size < _MIN_BRANCHLESS_SIZE or a.dtype.kind != "f":
        return xp.where(mask, a, b)
    bits = _bits(a)
    chosen = (a.view(bits) ^ b.view(bits)) * mask
    chosen ^= b.view(bits)
    return chosen.view(a.dtype)


def _bits(floats: Array) -> type:
    return np.int32 if floats.itemsize == 4 else np.int64
