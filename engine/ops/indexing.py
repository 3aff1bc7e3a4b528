"""`tensor[index]`, to read and to assign.

An index has two parts. Basic indexing, with integers, slices and None, is applied first and gives a
view. Advanced indexing, with lists, masks and index tensors, then picks from that view and gives a
copy. NumPy instead counts integers as advanced, so `x[0, :, [1, 2]]` has another shape there.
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
from engine.naming import type_name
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
        self.input_shape = x.shape
        picked = x[_key(self.dims, indices)]
        # Indices without dimensions act as integers, and would give a view.
        return picked if any(index.ndim for index in indices) else picked.copy()

    def backward(self, grad: Tensor) -> Tensor:
        indices = [self.input(i) for i in range(1, len(self.edges))]
        # An element that was picked several times gets the sum of their gradients.
        return IndexPut(self.dims, accumulate=True)(
            grad.new_zeros(self.input_shape), grad, *indices
        )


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
        indices = [self.input(i) for i in range(2, len(self.edges))]
        grad_x = grad
        if self.needs(0) and not self.accumulate:
            grad_x = IndexPut(self.dims)(grad, grad.new_zeros(()), *indices)
        return grad_x, Index(self.dims)(grad, *indices) if self.needs(1) else None


def _normalize_entry(item: Any) -> Any:
    """One entry of an index, as an int, a slice, None, Ellipsis or a tensor."""
    if item is None or item is Ellipsis or type(item) is int:
        return item
    if isinstance(item, slice):
        start, stop, step = (
            None if bound is None else operator.index(bound)
            for bound in (item.start, item.stop, item.step)
        )
        if step is not None and step <= 0:
            raise ValueError(f"A slice's step must be greater than zero, not {step}. Use flip().")
        return slice(start, stop, step)
    if isinstance(item, list | tuple | range | np.ndarray | np.generic | bool):
        array = np.asarray(item)
        is_integer = array.dtype.kind in "iu" or (array.size == 0 and array.dtype.kind != "b")
        item = engine.tensor(array, dtype=dtypes.int64 if is_integer else None, device=backend.CPU)
    if not isinstance(item, engine.Tensor) or item.is_floating_point():
        got = item.dtype if isinstance(item, engine.Tensor) else type_name(item)
        raise IndexError(
            f"An index holds integers, slices, None, ..., or integer or boolean tensors, not {got}."
        )
    if item.dtype in (dtypes.bool, dtypes.uint8):
        return item.bool()
    return item if item.ndim else item.item()


def _dims_consumed(entry: Any) -> int:
    """How many of the tensor's dimensions an entry uses up."""
    if isinstance(entry, engine.Tensor) and entry.dtype is dtypes.bool:
        return entry.ndim
    return 0 if entry is None or entry is Ellipsis else 1


def _entries(index: Any) -> Sequence[Any]:
    """As in PyTorch, a list of under 32 items stands for a tuple unless they are all numbers."""
    if isinstance(index, list) and len(index) < 32:
        is_numbers = all(isinstance(item, int | float | np.generic) for item in index)
        return (index,) if is_numbers else index
    return index if isinstance(index, tuple) else (index,)


def _parse(input: Tensor, index: Any) -> tuple[tuple[Any, ...], dict[int, Tensor]]:
    """The part of an index that gives a view, and the index tensors for that view's dimensions."""
    shape = input._array.shape
    entries = [_normalize_entry(item) for item in _entries(index)]
    unindexed = len(shape) - sum(map(_dims_consumed, entries))
    if unindexed < 0:
        raise IndexError(f"Too many indices for a tensor of shape {shape}.")
    basic: list[Any] = []
    advanced: dict[int, Tensor] = {}
    for entry in entries:
        dim = sum(x is not None for x in basic)
        view_dim = sum(type(x) is not int for x in basic)
        if isinstance(entry, engine.Tensor) and entry.is_cuda and not input.is_cuda:
            raise backend.device_mismatch_error("Indexing")
        if entry is Ellipsis:
            basic, unindexed = basic + [_ALL] * unindexed, 0
        elif not isinstance(entry, engine.Tensor):
            if type(entry) is int and not -shape[dim] <= entry < shape[dim]:
                raise IndexError(f"Index {entry} is out of bounds for dim {dim} of shape {shape}.")
            basic.append(entry)
        elif entry.dtype is not dtypes.bool:
            check_range(f"Indexing dim {dim}", entry, -shape[dim], shape[dim])
            advanced[view_dim] = entry.to(input.device)
            basic.append(_ALL)
        elif entry.shape != shape[dim : dim + entry.ndim]:
            raise IndexError(
                f"A mask of shape {tuple(entry.shape)} does not match shape {shape} at dim {dim}."
            )
        else:
            positions = backend.module_of(entry._array).atleast_1d(entry._array).nonzero()
            advanced |= {view_dim + d: wrap(x).to(input.device) for d, x in enumerate(positions)}
            basic += [_ALL] * entry.ndim or [None]
    if len(advanced) > 1:
        try:
            shapes.broadcast("Indexing", *(x.shape for x in advanced.values()))
        except RuntimeError as error:
            raise IndexError(*error.args) from None
    return tuple(basic), advanced


def getitem(input: Tensor, index: Any) -> Tensor:
    if type(index) is int and input.ndim and 0 <= index < len(input._array):
        return Slice((index,))(input)  # What a dataset does for every sample.
    basic, advanced = _parse(input, index)
    if not advanced:
        return Slice(basic)(input)
    view = input if all(x is _ALL for x in basic) else Slice(basic)(input)
    result = Index(tuple(advanced))(view, *advanced.values())
    return result if view._contiguous else _match_view_layout(view, advanced, result)


def _match_view_layout(view: Tensor, advanced: dict[int, Tensor], result: Tensor) -> Tensor:
    """Dimensions that were not picked from keep their order in memory, as in PyTorch."""
    strides = [
        step
        for dim, step in enumerate(layout.broadcast_strides(view, view.ndim))
        if dim not in advanced
    ]
    count = result.ndim - len(strides)
    start = min(advanced) if max(advanced) - min(advanced) < len(advanced) else 0
    operand_strides = [strides[:start] + [0] * count + strides[start:]]
    for index in advanced.values():
        operand_strides.append(
            [0] * start + layout.broadcast_strides(index, count) + [0] * (len(strides) - start)
        )
    return layout.match_strides(result, operand_strides)


def setitem(input: Tensor, index: Any, value: Operand) -> None:
    basic, advanced = _parse(input, index)
    view = Slice(basic)(input)
    source = tensor_or_number("Assignment", value)
    if not isinstance(source, engine.Tensor):
        if not advanced:
            view.fill_(source)
            return
        source = scalar_for("Assignment", source, input)
    while source.ndim and source.shape[0] == 1:
        source = source.squeeze(0)  # PyTorch lets a value have extra leading dimensions.
    if not source.ndim:
        source = source.clone()  # It may be one of the elements that are about to be written.
    if advanced:
        _put_(view, tuple(advanced), source.to(input.device, input.dtype), *advanced.values())
    else:
        view.copy_(source)


def index_put(input: Tensor, dims: Shape, values: Tensor, *indices: Tensor) -> Tensor:
    return IndexPut(dims)(input, values, *indices)


_put_ = in_place(index_put)
