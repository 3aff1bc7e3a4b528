"""The largest and smallest elements, and where they are."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import engine
from engine import shapes
from engine.autograd.op import Op
from engine.backend import Array, ArrayModule
from engine.ops.indexing import Index
from engine.ops.reduction import Reduction
from engine.shapes import Dims

if TYPE_CHECKING:
    from engine import Tensor


class ValuesIndices(NamedTuple):
    values: Tensor
    indices: Tensor


class Amax(Reduction):
    keeps_inputs = keeps_output = True

    def reduce(self, xp: ArrayModule, x: Array) -> Array:
        return x.max(self.dims, keepdims=self.keepdim)

    def winners(self) -> Tensor:
        return self.input() == self.aligned(self.output())

    def backward(self, grad: Tensor) -> Tensor:
        """Ties share the gradient equally."""
        winners = self.winners()
        return self.aligned(grad) / winners.sum(self.dims, keepdim=True) * winners


class Max(Amax):
    """Over the whole tensor. Unlike in `Amax`, a NaN counts as the winner."""

    def backward(self, grad: Tensor) -> Tensor:
        winners = self.winners() | self.input().isnan()
        return engine.where(winners, grad / winners.sum(), 0)


class Amin(Amax):
    def reduce(self, xp: ArrayModule, x: Array) -> Array:
        return x.min(self.dims, keepdims=self.keepdim)


class Min(Amin, Max):
    pass


@dataclass(eq=False)
class Argmax(Op):
    dim: int | None
    keepdim: bool

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return x.argmax(self.dim if x.ndim else None, keepdims=self.keepdim)


class Argmin(Argmax):
    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return x.argmin(self.dim if x.ndim else None, keepdims=self.keepdim)


def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first largest element, along `dim` or in the flattened tensor."""
    return Argmax(None if dim is None else shapes.axis("argmax", dim, input.ndim), keepdim)(input)


def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first smallest element, along `dim` or in the flattened tensor."""
    return Argmin(None if dim is None else shapes.axis("argmin", dim, input.ndim), keepdim)(input)


def amax(input: Tensor, dim: Dims = (), keepdim: bool = False) -> Tensor:
    return Amax(shapes.axes("amax", dim, input.ndim), keepdim)(input)


def amin(input: Tensor, dim: Dims = (), keepdim: bool = False) -> Tensor:
    return Amin(shapes.axes("amin", dim, input.ndim), keepdim)(input)


def along(input: Tensor, dim: int, indices: Tensor) -> Tensor:
    """result[i, j] = input[indices[i, j], j] for dim 0, and likewise for the others."""
    if not input.ndim:
        return input.clone()
    grid = [
        indices
        if d == dim % input.ndim
        else engine.arange(n, device=input.device).view(n, *[1] * (input.ndim - d - 1))
        for d, n in enumerate(indices.shape)
    ]
    return Index(tuple(range(input.ndim)))(input, *grid)


def _with_indices(input: Tensor, dim: int, keepdim: bool, indices: Tensor) -> ValuesIndices:
    values = along(input, dim, indices)
    if keepdim:
        return ValuesIndices(values, indices)
    return ValuesIndices(values.squeeze(dim), indices.squeeze(dim))


def max(input: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    """The largest element; or along `dim`, the (values, indices) of the first largest."""
    if dim is None:
        return Max(tuple(range(input.ndim)))(input)
    return _with_indices(input, dim, keepdim, argmax(input, dim, keepdim=True))


def min(input: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    """The smallest element; or along `dim`, the (values, indices) of the first smallest."""
    if dim is None:
        return Min(tuple(range(input.ndim)))(input)
    return _with_indices(input, dim, keepdim, argmin(input, dim, keepdim=True))
