"""The largest and smallest elements, where they are, and the order of the rest."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import engine
from engine import ranges, shapes
from engine.autograd.op import Op, with_settings
from engine.backend import Array, ArrayModule
from engine.ops.gather import gather_unchecked
from engine.ops.reduction import Reduction
from engine.shapes import Dims, numpy_keywords

if TYPE_CHECKING:
    from engine import Tensor


class ValuesIndices(NamedTuple):
    """The elements that `max`, `min`, `sort` or `topk` chose, and their positions."""

    values: Tensor
    indices: Tensor


class Amax(Reduction):
    """The maximum over `dims`."""

    keeps_inputs = keeps_output = True

    def reduce(self, xp: ArrayModule, x: Array) -> Array:
        return x.max(self.dims, keepdims=self.keepdim)

    def is_extreme(self) -> Tensor:
        return self.input() == self.restore_dims(self.output())

    def backward(self, grad: Tensor) -> Tensor:
        """Split the gradient equally among ties."""
        is_extreme = self.is_extreme()
        return self.restore_dims(grad) / is_extreme.sum(self.dims, keepdim=True) * is_extreme


class Max(Amax):
    """The maximum of the whole tensor. Unlike in `Amax`, a NaN receives the gradient."""

    def backward(self, grad: Tensor) -> Tensor:
        is_extreme = self.is_extreme() | self.input().isnan()
        return engine.where(is_extreme, grad / is_extreme.sum(), 0)


class Amin(Amax):
    """The minimum over `dims`."""

    def reduce(self, xp: ArrayModule, x: Array) -> Array:
        return x.min(self.dims, keepdims=self.keepdim)


class Min(Amin, Max):
    """The minimum of the whole tensor. Unlike in `Amin`, a NaN receives the gradient."""


@with_settings
class Argmax(Op):
    """The index of the first maximum."""

    dim: int | None
    keepdim: bool

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return x.argmax(self.dim if x.ndim else None, keepdims=self.keepdim)


class Argmin(Argmax):
    """The index of the first minimum."""

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return x.argmin(self.dim if x.ndim else None, keepdims=self.keepdim)


def _index_of(op: type[Argmax], name: str, input: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    dim = None if dim is None else shapes.wrap_dim(name, dim, input.ndim)
    count = input.numel() if dim is None or not input.ndim else input.shape[dim]
    return ranges.record_interval(op(dim, keepdim)(input), 0, count - 1)


@numpy_keywords
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Return the index of the first largest element, along `dim` or in the flattened tensor."""
    return _index_of(Argmax, "argmax", input, dim, keepdim)


@numpy_keywords
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Return the index of the first smallest element, along `dim` or in the flattened tensor."""
    return _index_of(Argmin, "argmin", input, dim, keepdim)


@numpy_keywords
def amax(input: Tensor, dim: Dims = (), keepdim: bool = False) -> Tensor:
    """Return the largest values, without indices. Ties share the gradient equally.

    Args:
        dim: The dimension or dimensions to reduce. By default, all of them.
        keepdim: Whether the reduced dimensions stay, with size 1.
    """
    return Amax(shapes.wrap_dims("amax", dim, input.ndim), keepdim)(input)


@numpy_keywords
def amin(input: Tensor, dim: Dims = (), keepdim: bool = False) -> Tensor:
    """Return the smallest values, without indices. Ties share the gradient equally.

    Args:
        dim: The dimension or dimensions to reduce. By default, all of them.
        keepdim: Whether the reduced dimensions stay, with size 1.
    """
    return Amin(shapes.wrap_dims("amin", dim, input.ndim), keepdim)(input)


class MinMax(NamedTuple):
    """The smallest and the largest values."""

    min: Tensor
    max: Tensor


@numpy_keywords
def aminmax(input: Tensor, *, dim: Dims = None, keepdim: bool = False) -> MinMax:
    """Return (`amin`, `amax`), along `dim` or of the whole tensor."""
    return MinMax(amin(input, dim, keepdim), amax(input, dim, keepdim))


def with_indices(input: Tensor, dim: int, keepdim: bool, indices: Tensor) -> ValuesIndices:
    values = gather_unchecked(input, dim, indices)
    if keepdim:
        return ValuesIndices(values, indices)
    return ValuesIndices(values.squeeze(dim), indices.squeeze(dim))


@numpy_keywords
def max(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    """Return the largest element, or with `dim` the (values, indices) along that dimension.

    With a second tensor instead of `dim`, it is `maximum`.
    """
    if other is not None or isinstance(dim, engine.Tensor):
        return input.maximum(dim if other is None else other)
    if dim is None:
        return Max(tuple(range(input.ndim)))(input)
    return with_indices(input, dim, keepdim, argmax(input, dim, keepdim=True))


@numpy_keywords
def min(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    """Return the smallest element, or with `dim` the (values, indices) along that dimension.

    With a second tensor instead of `dim`, it is `minimum`.
    """
    if other is not None or isinstance(dim, engine.Tensor):
        return input.minimum(dim if other is None else other)
    if dim is None:
        return Min(tuple(range(input.ndim)))(input)
    return with_indices(input, dim, keepdim, argmin(input, dim, keepdim=True))


@with_settings
class Argsort(Op):
    """The indices of a stable sort along `dim`."""

    dim: int
    descending: bool

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        if not x.ndim:
            return xp.zeros((), "int64")
        if not self.descending:
            return xp.argsort(x, self.dim, kind="stable")
        # Reversed before as well as after, so that equal elements keep their order.
        order = xp.argsort(xp.flip(x, self.dim), self.dim, kind="stable")
        return x.shape[self.dim] - 1 - xp.flip(order, self.dim)


@numpy_keywords
def argsort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False
) -> Tensor:
    """Return the indices that sort along `dim`. It is always stable, and NaN counts as largest."""
    return Argsort(shapes.wrap_dim("argsort", dim, input.ndim), descending)(input)


@numpy_keywords
def sort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False
) -> ValuesIndices:
    """Sort along `dim`, and return (values, indices). It is always stable, and NaN is largest."""
    return with_indices(input, dim, True, argsort(input, dim, descending))


@numpy_keywords
def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> ValuesIndices:
    """Return the (values, indices) of the `k` largest elements along `dim`.

    Args:
        largest: If false, the smallest are taken instead. Of equal elements, the first are taken.
        sorted: Accepted and ignored. The result is always in order.
    """
    order = argsort(input, dim, descending=largest)
    if not 0 <= k <= (input.shape[dim] if input.ndim else 1):
        raise RuntimeError(f"topk cannot take {k} from dim {dim} of shape {tuple(input.shape)}.")
    return with_indices(input, dim, True, order.narrow(dim, 0, k).clone() if input.ndim else order)
