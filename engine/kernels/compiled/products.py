"""Matrix products of arrays with any strides."""

from functools import lru_cache
from math import prod

import numpy as np

from engine.backend import Array
from engine.kernels.compiled import channel_norm
from engine.kernels.compiled.contraction import Contraction, Dim
from engine.kernels.compiled.copies import contiguous, with_whole_strides
from engine.kernels.compiled.memory import empty
from engine.shapes import Shape


@lru_cache(maxsize=512)
def _matmul(a: Shape, a_strides: Shape, b: Shape, b_strides: Shape) -> tuple[Shape, Contraction]:
    if a[-1] != b[-2]:
        raise ValueError("the first must have as many columns as the second has rows.")
    shape = (*np.broadcast_shapes(a[:-2], b[:-2]), a[-2], b[-1])

    def stride(sizes: Shape, strides: Shape, dim: int) -> int:
        return strides[dim] // 4 if -dim <= len(sizes) and sizes[dim] > 1 else 0

    batch = [
        Dim(shape[d], stride(a, a_strides, d), stride(b, b_strides, d), prod(shape[d + 1 :]))
        for d in range(-len(shape), -2)
    ]
    rows = Dim(a[-2], a=a_strides[-2] // 4, c=b[-1])
    columns = Dim(b[-1], b=b_strides[-1] // 4, c=1)
    depth = Dim(a[-1], a=a_strides[-1] // 4, b=b_strides[-2] // 4)
    return shape, Contraction(batch, [rows], [columns], [depth])


def product(a: Array, b: Array, row: Array = None) -> Array:
    """a @ b, for stacks of up to three dimensions. A `row` is added to each row of a matrix."""
    a, b = with_whole_strides(a), with_whole_strides(b) if 4 in b.strides[-2:] else contiguous(b)
    shape, contraction = _matmul(a.shape, a.strides, b.shape, b.strides)
    return contraction(empty(shape), a, b, row)


def affine(a: Array, b: Array, bias: Array) -> Array:
    if bias is None or bias.shape == b.shape[1:]:
        return product(a, b, contiguous(bias))
    y = product(a, b)
    y += bias
    return y


column_sums = channel_norm.column_sums
