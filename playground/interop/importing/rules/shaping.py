"""Reshaping, transposing, indexing and joining. See Note [Lazy views] in views.py."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np

from playground import layers as L
from playground.interop.importing.builder import (
    Builder,
    Operand,
    Transposed,
    Weight,
    make_layer,
    sizes_text,
)
from playground.interop.importing.cards import UnsupportedError, Value
from playground.interop.importing.rules.elementwise import RandomMask, formula
from playground.interop.importing.rules.registry import RULES, require_defaults, rule
from playground.interop.importing.views import BATCH, MIXES_SAMPLES, AxisFactor, View, coalesce
from playground.layers.base import MAX_PORTS


def _here(b: Builder, view: View) -> View:
    return replace(view, site=b.site)


@rule("contiguous clone cpu requires_grad as_tensor to type type_as float double half bfloat16")
@rule("long int cuda")
def same(b: Builder, input: Any, *args: Any, **kwargs: Any) -> Any:
    """Every wire holds float32 or ids. If a cast changes a value, the check finds that."""
    return input


@rule("bool")
def to_bool(b: Builder, input: Any, *args: Any, **kwargs: Any) -> Any:
    if isinstance(input, View) and input in b.booleans:
        return input
    return formula(b, "where(abs(x) > 0, 1, 0)", x=input)


@rule("detach data")
def detach(b: Builder, input: Operand) -> View:
    x = b.view(input)
    return x if x.value.spec.vocab_size else b.apply(L.Detach(), x)


@rule("view reshape flatten unflatten squeeze unsqueeze view_as reshape_as ravel")
def reshape(b: Builder, input: Any, *args: Any, **kwargs: Any) -> Any:
    if isinstance(input, RandomMask):
        return input._replace(sizes=b.extents[0].sizes, batch_axis=b.extents[0].batch_axis)
    return _here(b, b.reshape(b.view(input), *b.extents[0]))


@rule("expand expand_as broadcast_to repeat tile")
def repeat(b: Builder, input: Operand, *args: Any, **kwargs: Any) -> View:
    return _here(b, b.view(input).repeat(*b.extents[0]))


@rule("broadcast_tensors")
def broadcast_tensors(b: Builder, *tensors: Operand) -> list[View]:
    return [repeat(b, tensor) for tensor in tensors]


@rule("repeat_interleave")
def repeat_interleave(b: Builder, input: Operand, repeats: Any, dim: int | None = None) -> View:
    if not isinstance(repeats, int) or dim is None:
        raise UnsupportedError("needs one number of repeats, and a dim")
    axes = list((x := b.view(input)).axes)
    axes[dim] = tuple(coalesce([*axes[dim], AxisFactor(repeats, 0)]))
    return _here(b, replace(x, axes=tuple(axes)))


@rule("permute")
def permute(b: Builder, input: Operand, *order: Any, dims: Sequence[int] = ()) -> Any:
    order = tuple(dims or (order if isinstance(order[0], int) else order[0]))
    if isinstance(input, Weight) and order == (1, 0):
        return Transposed(input)
    return _here(b, b.view(input).permute(order))


@rule("transpose swapaxes swapdims")
def transpose(b: Builder, input: Operand, dim0: int, dim1: int) -> Any:
    order = list(range(len(b.extents[0].sizes)))
    order[dim0], order[dim1] = order[dim1], order[dim0]
    return permute(b, input, order)


@rule("t T")
def reverse_axes(b: Builder, input: Operand) -> Any:
    return permute(b, input, range(len(b.extents[0].sizes))[::-1])


@rule("movedim moveaxis")
def movedim(b: Builder, input: Operand, source: Any, destination: Any) -> View:
    x = b.view(input)
    marked = np.empty([0, *range(1, x.rank)])  # Each axis has its own number as its size.
    return _here(b, x.permute(np.moveaxis(marked, source, destination).shape))


def _regroup(b: Builder, x: View, split: L.Shape, order: Sequence[int]) -> View:
    batch = x.batch and x.batch.axis
    return _here(b, b.reshape(b.reshape(x, split, batch).permute(order), *b.extents[0]))


@rule("pixel_shuffle")
def pixel_shuffle(b: Builder, input: Operand, upscale_factor: int) -> View:
    x, r = b.view(input), upscale_factor
    n, c, h, w = x.with_rank(4).sizes[-4:]
    return _regroup(b, x, (n, c // r**2, r, r, h, w), (0, 1, 4, 2, 5, 3))


@rule("pixel_unshuffle")
def pixel_unshuffle(b: Builder, input: Operand, downscale_factor: int) -> View:
    x, r = b.view(input), downscale_factor
    n, c, h, w = x.with_rank(4).sizes[-4:]
    return _regroup(b, x, (n, c, h // r, r, w // r, r), (0, 1, 3, 5, 2, 4))


@rule("channel_shuffle")
def channel_shuffle(b: Builder, input: Operand, groups: int) -> View:
    n, c, *rest = (x := b.view(input)).sizes
    return _regroup(b, x, (n, groups, c // groups, *rest), (0, 2, 1, *range(3, x.rank + 1)))


@rule("unfold")
def unfold(
    b: Builder,
    input: Operand,
    dimension: Any = None,
    size: int = 0,
    step: int = -1,
    *_: Any,
    **__: Any,
) -> View:
    x = b.view(input)
    if size != step or not isinstance(dimension, int) or _ or __:
        raise UnsupportedError("has a card only as the method, for patches that do not overlap")
    axis, sizes = x.own_axis(dimension), list(x.sizes)
    x = narrow(b, x, axis, 0, sizes[axis] // size * size)
    sizes[axis : axis + 1] = sizes[axis] // size, size
    batch = x.batch and x.batch.axis + (x.batch.axis > axis)
    return movedim(b, b.reshape(x, tuple(sizes), batch), axis + 1, -1)


# Taking parts


def _along(b: Builder, x: View, dim: int) -> tuple[Any, Value, int]:
    """Lay a view out with an axis of its own. Returns the groups, the value and that axis."""
    groups = x.groups([axis := x.own_axis(dim)])
    return groups, b.arrange(x, groups), groups.index([axis]) + 1


def _slice(b: Builder, x: View, dim: int, index: slice) -> View:
    if BATCH in x.axes[dim]:
        if index.start or index.step not in (None, 1) or (index.stop or 0) < 0:
            raise UnsupportedError(MIXES_SAMPLES)
        return x  # If it has an end, the extent of the result shows whether that is the batch's.
    if len(kept := range(x.sizes[dim])[index]) == x.sizes[dim]:
        return x
    if not kept:
        raise UnsupportedError("gives an empty tensor")
    groups, value, axis = _along(b, x, dim)
    bounds = index.start or None, index.stop, index.step if index.step != 1 else None
    text = ":".join("" if n is None else str(min(n, 10**9 - 1)) for n in bounds).removesuffix(":")
    return b.like(x, groups, b.add(L.Slice(text, axis), value))


@rule("select")
def select(b: Builder, input: Operand, dim: int, index: int) -> View:
    x = b.view(input)
    if x.sizes[dim := x.own_axis(dim)] == 1:
        return x.drop(dim)
    groups, value, axis = _along(b, x, dim)
    is_last_step = (index, axis, len(value.shape)) == (-1, 1, 2)
    value = b.add(L.LastStep() if is_last_step else L.Slice(str(index), axis), value)
    sizes = (*x.sizes[:dim], 1, *x.sizes[dim + 1 :])
    return View.of(value, groups, sizes, x.batch).drop(dim)


@rule("narrow")
def narrow(b: Builder, input: Operand, dim: int, start: int, length: int) -> View:
    return _slice(b, b.view(input), dim, slice(start, start + length or None))


@rule("index_select")
def index_select(b: Builder, input: Operand, dim: int, index: Any) -> View:
    is_table = isinstance(input, Weight | np.ndarray) and len(input.shape) <= 2 and dim == 0
    if is_table and isinstance(index, View) and index.value.spec.vocab_size:
        return RULES["matmul"](b, RULES["one_hot"](b, index, b.view(input).sizes[0]), input)  # type: ignore[no-any-return]
    if not isinstance(index, np.ndarray | list) or np.asarray(index).dtype.kind not in "iu":
        raise UnsupportedError("takes a mask, or indices that depend on the input")
    x, indices = b.view(input), np.ravel(index).tolist()
    first, steps, dim = indices[0], set(np.diff(indices).tolist()) or {1}, x.own_axis(dim)
    if len(steps) == 1 and (step := steps.pop()) >= 0 and (first >= 0 or indices[-1] < 0):
        x = _slice(b, x, dim, slice(first, indices[-1] + 1 or None, step or 1))
    else:
        groups, value, axis = _along(b, x, dim)
        text = sizes_text([each % x.sizes[dim] for each in indices])
        x = b.like(x, groups, b.add(make_layer(L.IndexSelect, indices=text, dim=axis), value))
    before, own, after = x.sizes[:dim], np.shape(index) or (1,), x.sizes[dim + 1 :]
    batch_axis = x.batch and x.batch.axis + (len(own) - 1) * (x.batch.axis > dim)
    return b.reshape(x.repeat((*before, len(indices), *after)), before + own + after, batch_axis)


@rule("flip")
def flip(b: Builder, input: Operand, *listed: Any, dims: Sequence[int] = ()) -> View:
    x = b.view(input)
    for dim in np.ravel(dims or listed).tolist():
        x = index_select(b, x, dim, np.arange(x.sizes[dim])[::-1])
    return x


@rule("getitem")
def getitem(b: Builder, input: Operand, index: Any) -> View:
    if isinstance(index, View):
        return index_select(b, input, 0, index)
    x, parts = b.view(input), list(index) if isinstance(index, tuple) else [index]
    parts = [p.item() if isinstance(p, np.ndarray) and not p.ndim else p for p in parts]
    if sum(not (p is None or p is ... or isinstance(p, int | slice)) for p in parts) > 1:
        raise UnsupportedError("takes indices along several axes")
    skipped, axis = x.rank - sum(part is not None and part is not ... for part in parts), 0
    for part in parts:
        rank = x.rank
        if part is ...:
            axis += skipped - 1
        elif part is None:
            x, rank = x.unsqueeze(axis), rank + 1
        elif isinstance(part, slice):
            bounds = (part.start, part.stop, part.step)
            if any(isinstance(bound, View) for bound in bounds):
                raise UnsupportedError("takes a range that depends on the input")
            x = _slice(b, x, axis, slice(*(None if n is None else int(n) for n in bounds)))
        else:
            x = (select if isinstance(part, int) else index_select)(b, x, axis, part)
        axis += 1 + x.rank - rank
    return x


@rule("split split_with_sizes chunk tensor_split")
def split(b: Builder, tensor: Operand, sections: Any = None, dim: int = 0, **_: Any) -> list[View]:
    x = b.view(tensor)
    return split_into(b, x, x.own_axis(dim), [extent.sizes[dim] for extent in b.extents])


def split_into(b: Builder, x: View, dim: int, sizes: Sequence[int]) -> list[View]:
    if not 1 < len(sizes) <= MAX_PORTS:
        starts = accumulate(sizes, initial=0)
        return [narrow(b, x, dim, *part) for part in zip(starts, sizes, strict=False)]
    groups, value, axis = _along(b, x, dim)
    text = None if len(set(sizes)) == 1 else sizes_text(sizes)
    layer = L.Split(len(sizes), text, None if axis == value.spec.feature_axis else axis)
    card = b.add(layer, value).card
    return [b.like(x, groups, Value(card, port)) for port in range(len(sizes))]


@rule("unbind")
def unbind(b: Builder, input: Operand, dim: int = 0) -> list[View]:
    dim = (x := b.view(input)).own_axis(dim)
    return [part.drop(dim) for part in split_into(b, x, dim, [1] * x.sizes[dim])]


@rule("glu")
def glu(b: Builder, input: Operand, dim: int = -1) -> View:
    dim = (x := b.view(input)).own_axis(dim)
    values, gates = split_into(b, x, dim, [x.sizes[dim] // 2] * 2)
    return formula(b, "x * sigmoid(gate)", x=values, gate=gates)


# Joining


@rule("cat concat concatenate")
def cat(b: Builder, tensors: Sequence[Operand], dim: int = 0, *, axis: int | None = None) -> View:
    """Join two at a time. A DenseNet's joins then each begin with the one before."""
    if shifted := _shift_right(b, tensors):
        return shifted
    views = [b.view(x) for x in tensors if not (isinstance(x, np.ndarray) and not x.size)]
    leader = max(views, key=lambda view: bool(view.batch))
    if len(views) == 1:
        return leader
    if len({view.batch for view in views} - {None}) > 1:
        raise UnsupportedError(MIXES_SAMPLES)
    groups, value, own = _along(b, leader, dim if axis is None else axis)
    if leader.batch:  # A constant has size 1 along the batch's axis, whatever else that holds.
        held = leader.batch.axis
        views = [
            x.repeat((*x.sizes[:held], leader.sizes[held], *x.sizes[held + 1 :])) for x in views
        ]
    layer = L.Concat(None if own == value.spec.feature_axis else own)
    joined = reduce(partial(b.add_once, layer), [b.arrange(view, groups) for view in views])
    return b.like(leader, groups, joined)


def _shift_right(b: Builder, tensors: Sequence[Operand]) -> View | None:
    """A ShiftRight card, if a join puts the last id before all but the last step of an input."""
    match tensors:
        case [np.ndarray() as start, View(value) as ids] if value.card.layer == L.Slice(":-1"):
            input = value.card.inputs["input"]
            count = int(start.flat[0])
            if (
                input.card.layer == L.Input()
                and input.spec.vocab_size - 1 == count
                and ids.rank == 2
            ):
                input.card.specs = (replace(input.spec, vocab_size=count),)
                return b.like(ids, ids.groups(), b.add(L.ShiftRight(), input))
    return None


@rule("stack")
def stack(b: Builder, tensors: Sequence[Operand], dim: int = 0) -> View:
    return cat(b, [b.view(x).unsqueeze(dim) for x in tensors], dim)


@rule("roll")
def roll(b: Builder, input: Operand, shifts: Any, dims: Any = None) -> View:
    require_defaults(**{"no dims": dims is None})
    x = b.view(input)
    for shift, dim in zip(np.ravel(shifts).tolist(), np.ravel(dims).tolist(), strict=True):
        size = x.sizes[dim := x.own_axis(dim)]
        if shift := shift % size:
            x = cat(b, split_into(b, x, dim, [size - shift, shift])[::-1], dim)
    return x


RULES |= {
    "mT": partial(transpose, dim0=-2, dim1=-1),
    "hstack": partial(cat, dim=1),
}
