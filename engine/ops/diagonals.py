"""Diagonals, sliding windows, and the indices of triangles."""

from __future__ import annotations

from dataclasses import replace
from math import prod
from typing import TYPE_CHECKING, Unpack

import numpy as np

from engine import backend, dtypes, shapes
from engine.autograd.graph import wrap
from engine.autograd.op import with_settings
from engine.autograd.views import ViewOp
from engine.backend import Array, ArrayModule
from engine.ops.creation import CreationOptions, from_new_array
from engine.ops.indexing import IndexPut
from engine.shapes import Shape

if TYPE_CHECKING:
    from engine import Tensor


class Restride(ViewOp):
    """The base of views that have a shape and strides of their own, from the same first element."""

    def geometry(self, shape: Shape, strides: Shape) -> tuple[Shape, Shape]:
        raise NotImplementedError

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        self.input_shape = x.shape
        return backend.strided(x, *self.geometry(x.shape, x.strides))

    def backward(self, grad: Tensor) -> Tensor:
        """The same view of the elements' indices shows where each gradient belongs."""
        xp, count = backend.module_of(grad._array), prod(self.input_shape)
        origins = wrap(replace(self).forward(xp, xp.arange(count).reshape(self.input_shape)).copy())
        added = IndexPut((0,), accumulate=True)(grad.new_zeros(count), grad, origins)
        return added.view(self.input_shape)


@with_settings
class Diagonal(Restride):
    """The main diagonal of the last two dimensions: a step along it is a step along both."""

    def geometry(self, shape: Shape, strides: Shape) -> tuple[Shape, Shape]:
        return (*shape[:-2], min(shape[-2:])), (*strides[:-2], sum(strides[-2:]))


@with_settings
class Unfold(Restride):
    """Windows of `size` elements along `dim`, `step` apart."""

    dim: int
    size: int
    step: int

    def geometry(self, shape: Shape, strides: Shape) -> tuple[Shape, Shape]:
        sizes, steps = [*shape, self.size], [*strides, strides[self.dim]]
        sizes[self.dim] = (shape[self.dim] - self.size) // self.step + 1
        steps[self.dim] *= self.step
        return tuple(sizes), tuple(steps)


def unfold(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """Return a view of the windows of `size` elements along `dimension`, `step` apart.

    Shape:
        `dimension` comes to count the windows, and a new last one runs along each.
    """
    x, dim = input if input.ndim else input[None], shapes.wrap_dim("unfold", dimension, input.ndim)
    if not 0 <= size <= x.shape[dim] or step < 1:
        raise RuntimeError(
            f"unfold cannot take windows of {size}, {step} apart, from {x.shape[dim]} elements."
        )
    windows = Unfold(dim, size, step)(x)
    return windows if input.ndim else windows[0]


def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """Return a view of the diagonals of `dim1` and `dim2`, as its last dimension.

    A positive `offset` lies above the main diagonal, and a negative one below.
    """
    if len(shapes.wrap_dims("diagonal", (dim1, dim2), input.ndim)) != 2:
        raise RuntimeError(f"diagonal needs two dimensions but got shape {tuple(input.shape)}.")
    matrices = input.movedim((dim1, dim2), (-2, -1))
    return Diagonal()(matrices[..., max(-offset, 0) :, max(offset, 0) :])


def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Return square matrices, in `dim1` and `dim2`, whose diagonals are the last dimension."""
    size = input.size(-1) + abs(offset)
    matrices = input.new_zeros(*input.shape[:-1], size, size)
    diagonal(matrices, offset, -2, -1).copy_(input)
    return matrices.movedim((-2, -1), (dim1, dim2)).contiguous()


def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """Return the square matrix that has all the elements on a diagonal."""
    return diag_embed(input.flatten(), offset)


def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """Return a matrix's diagonal; or for a vector, the square matrix with it on the diagonal.

    Args:
        diagonal: 0 is the main diagonal. Positive ones lie above it, and negative ones below.
    """
    if input.ndim not in (1, 2):
        raise RuntimeError(f"diag needs a vector or a matrix but got {tuple(input.shape)}.")
    return diag_embed(input, diagonal) if input.ndim == 1 else input.diagonal(diagonal).clone()


def trace(input: Tensor) -> Tensor:
    """Return the sum of a matrix's main diagonal."""
    if input.ndim != 2:
        raise RuntimeError(f"trace needs a matrix but got {tuple(input.shape)}.")
    return diagonal(input).sum()


def fill_diagonal_(input: Tensor, fill_value: float) -> Tensor:
    """Set a matrix's main diagonal to `fill_value`, in place."""
    if input.ndim != 2:
        raise RuntimeError(f"fill_diagonal_ needs a matrix but got {tuple(input.shape)}.")
    diagonal(input).fill_(fill_value)
    return input


def tril_indices(row: int, col: int, offset: int = 0, **options: Unpack[CreationOptions]) -> Tensor:
    """Return the rows and the columns, (2, count), of the elements that `tril` keeps."""
    return from_new_array(np.array(np.tril_indices(row, offset, col)), dtypes.int64, **options)


def triu_indices(row: int, col: int, offset: int = 0, **options: Unpack[CreationOptions]) -> Tensor:
    """Return the rows and the columns, (2, count), of the elements that `triu` keeps."""
    return from_new_array(np.array(np.triu_indices(row, offset, col)), dtypes.int64, **options)
