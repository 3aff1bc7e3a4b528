"""`tensor[index]`, to read and to assign.

An index has two parts. Integers, slices and None are applied first and give a view. Lists, masks
and index tensors then pick from that view, and give a copy. NumPy instead counts integers among
the second kind, so `x[0, :, [1, 2]]` has another shape there.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import engine
from engine import backend, dtypes, layout, shapes
from engine.autograd.graph import Gradients, wrap
from engine.autograd.op import Op, with_settings
from engine.backend import Array, ArrayModule
from engine.kernels.primitives import add_at
from engine.ops.creation import scalar_for
from engine.ops.elementwise import Operand, tensor_or_number
from engine.ops.views import Slice
from engine.ops.writes import in_place
from engine.ranges import check_range
from engine.shapes import Shape

if TYPE_CHECKING:
    from engine import Tensor

_ALL = slice(None)


def _key(dims: Shape, indices: Sequence[Array]) -> tuple[Any, ...]:
    by_dim = dict(zip(dims, indices, strict=True))
    return tuple(by_dim.get(dim, _ALL) for dim in range(max(dims) + 1))


@with_settings
class Index(Op):
    """Pick with one tensor of indices for each of `dims`."""

    dims: Shape
    keeps_inputs = True
    copies = slice(1)

    def forward(self, xp: ArrayModule, x: Array, *indices: Array) -> Array:
        self.before = x.shape
        picked = x[_key(self.dims, indices)]
        # Indices without dimensions act as integers, and would give a view.
        return picked if any(each.ndim for each in indices) else picked.copy()

    def backward(self, grad: Tensor) -> Tensor:
        indices = [self.input(at) for at in range(1, len(self.edges))]
        # An element that was picked several times gets the sum of their gradients.
        return IndexPut(self.dims, accumulate=True)(grad.new_zeros(self.before), grad, *indices)


@with_settings
class IndexPut(Op):
    """A copy of `x` with `values` put, or added, where `Index` would pick."""

    dims: Shape
    accumulate: bool = False
    keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array, values: Array, *indices: Array) -> Array:
        result, key = x.copy(order="C"), _key(self.dims, indices)
        if self.accumulate:
            return add_at(result, key, values)
        result[key] = values
        return result

    def backward(self, grad: Tensor) -> Gradients:
        indices = [self.input(at) for at in range(2, len(self.edges))]
        kept = grad
        if self.needs(0) and not self.accumulate:
            kept = IndexPut(self.dims)(grad, grad.new_zeros(()), *indices)
        return kept, Index(self.dims)(grad, *indices) if self.needs(1) else None


def _part(item: Any) -> Any:
    """One entry of an index, as an int, a slice, None, Ellipsis or a tensor."""
    if item is None or item is Ellipsis or type(item) is int:
        return item
    if isinstance(item, slice):
        start, stop, step = (
            None if each is None else operator.index(each)
            for each in (item.start, item.stop, item.step)
        )
        if step is not None and step <= 0:
            raise ValueError(f"A slice's step must be greater than zero, not {step}. Use flip().")
        return slice(start, stop, step)
    if isinstance(item, list | tuple | range | np.ndarray | np.generic | bool):
        array = np.asarray(item)
        whole = array.dtype.kind in "iu" or (array.size == 0 and array.dtype.kind != "b")
        item = engine.tensor(array, dtype=dtypes.int64 if whole else None)
    if not isinstance(item, engine.Tensor) or item.is_floating_point():
        got = item.dtype if isinstance(item, engine.Tensor) else type(item).__name__
        raise IndexError(
            f"An index holds integers, slices, None, ..., or integer or boolean tensors, not {got}."
        )
    if item.dtype in (dtypes.bool, dtypes.uint8):
        return item.bool()
    return item if item.ndim else item.item()


def _width(part: Any) -> int:
    """How many of the tensor's dimensions an entry uses up."""
    if isinstance(part, engine.Tensor) and part.dtype is dtypes.bool:
        return part.ndim
    return 0 if part is None or part is Ellipsis else 1


def _parse(input: Tensor, index: Any) -> tuple[tuple[Any, ...], dict[int, Tensor]]:
    """The part of an index that gives a view, and the index tensors for that view's dimensions."""
    shape = input._array.shape
    parts = [_part(item) for item in (index if isinstance(index, tuple) else (index,))]
    spare = len(shape) - sum(map(_width, parts))
    if spare < 0:
        raise IndexError(f"Too many indices for a tensor of shape {shape}.")
    basic: list[Any] = []
    picks: dict[int, Tensor] = {}
    for part in parts:
        dim = sum(each is not None for each in basic)
        view_dim = sum(type(each) is not int for each in basic)
        if isinstance(part, engine.Tensor) and part.is_cuda and not input.is_cuda:
            raise backend.mixed("Indexing")
        if part is Ellipsis:
            basic, spare = basic + [_ALL] * spare, 0
        elif not isinstance(part, engine.Tensor):
            if type(part) is int and not -shape[dim] <= part < shape[dim]:
                raise IndexError(f"Index {part} is out of bounds for dim {dim} of shape {shape}.")
            basic.append(part)
        elif part.dtype is not dtypes.bool:
            check_range(f"Indexing dim {dim}", part, -shape[dim], shape[dim])
            picks[view_dim] = part.to(input.device)
            basic.append(_ALL)
        elif part.shape != shape[dim : dim + part.ndim]:
            raise IndexError(
                f"A mask of shape {tuple(part.shape)} does not match shape {shape} at dim {dim}."
            )
        else:
            found = backend.module_of(part._array).atleast_1d(part._array).nonzero()
            picks |= {view_dim + d: wrap(each).to(input.device) for d, each in enumerate(found)}
            basic += [_ALL] * part.ndim or [None]
    if len(picks) > 1:
        try:
            shapes.broadcast("Indexing", *(each.shape for each in picks.values()))
        except RuntimeError as error:
            raise IndexError(*error.args) from None
    return tuple(basic), picks


def getitem(input: Tensor, index: Any) -> Tensor:
    if type(index) is int and input.ndim and 0 <= index < len(input._array):
        return Slice((index,))(input)  # What a dataset does for every sample.
    basic, picks = _parse(input, index)
    if not picks:
        return Slice(basic)(input)
    view = input if all(each is _ALL for each in basic) else Slice(basic)(input)
    result = Index(tuple(picks))(view, *picks.values())
    return result if view._contiguous else _laid_out_like(view, picks, result)


def _laid_out_like(view: Tensor, picks: dict[int, Tensor], result: Tensor) -> Tensor:
    """Dimensions that were not picked from keep their order in memory, as in PyTorch."""
    kept = [step for dim, step in enumerate(layout.spacing(view, view.ndim)) if dim not in picks]
    count = result.ndim - len(kept)
    at = min(picks) if max(picks) - min(picks) < len(picks) else 0
    spacings = [kept[:at] + [0] * count + kept[at:]]
    for index in picks.values():
        spacings.append([0] * at + layout.spacing(index, count) + [0] * (len(kept) - at))
    return layout.arrange(result, spacings)


def setitem(input: Tensor, index: Any, value: Operand) -> None:
    basic, picks = _parse(input, index)
    view = Slice(basic)(input)
    source = tensor_or_number("Assignment", value)
    if not isinstance(source, engine.Tensor):
        if not picks:
            view.fill_(source)
            return
        source = scalar_for("Assignment", source, input)
    while source.ndim and source.shape[0] == 1:
        source = source.squeeze(0)  # PyTorch lets a value have spare leading dimensions.
    if not source.ndim:
        source = source.clone()  # It may be one of the elements that are about to be written.
    if picks:
        _put_(view, tuple(picks), source.to(input.device, input.dtype), *picks.values())
    else:
        view.copy_(source)


def index_put(input: Tensor, dims: Shape, values: Tensor, *indices: Tensor) -> Tensor:
    return IndexPut(dims)(input, values, *indices)


_put_ = in_place(index_put)
