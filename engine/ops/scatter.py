"""Copies of a tensor with values written, added or reduced at computed positions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import engine
from engine import dtypes, shapes
from engine.ops.creation import scalar_for
from engine.ops.elementwise import Operand
from engine.ops.gather import along, check_indices, index_grid, prepare_operands
from engine.ops.indexing import IndexPut

if TYPE_CHECKING:
    from engine import Tensor


def _operands(
    op: str, input: Tensor, dim: int, index: Tensor, src: Operand
) -> tuple[Tensor, Tensor, list[Tensor]]:
    """The target, the values, and where they go along each dimension. None of them is a scalar."""
    x, dim, indices = prepare_operands(op, input, dim, index)
    if not isinstance(src, engine.Tensor):
        return x, scalar_for(op, src, input).to(input.device), index_grid(indices, dim)
    values = src if src.ndim else src[None]
    covers = values.ndim == indices.ndim and all(map(int.__le__, indices.shape, values.shape))
    if src.dtype is not input.dtype or not (covers or not index.numel()):
        raise RuntimeError(
            f"{op} needs a source of {input.dtype} that covers the index, "
            f"{tuple(index.shape)}, but got {src.dtype} of shape {tuple(src.shape)}."
        )
    values = values[*map(slice, indices.shape)] if covers else values.new_zeros(())
    return x, values, index_grid(indices, dim)


def _scatter(op: str, input: Tensor, dim: int, index: Tensor, src: Operand, add: bool) -> Tensor:
    x, values, grid = _operands(op, input, dim, index, src)
    result = IndexPut(tuple(range(x.ndim)), add)(x, values, *grid)
    return result if input.ndim else result[0]


def scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Operand | None = None,
    *,
    value: float | None = None,
    reduce: str | None = None,
) -> Tensor:
    """Return a copy with values put along `dim`: for dim=0, result[index[i, j], j] = src[i, j].

    Args:
        index: Integers, with as many dimensions as the input.
        src, value: A tensor at least as large as `index`, or one number for all positions.
        reduce: "add" or "multiply" combines the values with what is there.
    """
    source = value if src is None else src
    if source is None:
        raise TypeError("scatter needs a source tensor or a value.")
    if reduce not in (None, "add", "multiply"):
        raise RuntimeError(f"scatter needs reduce to be 'add' or 'multiply' but got {reduce!r}.")
    if reduce == "multiply":
        return scatter_reduce(input, dim, index, source, "prod")
    return _scatter("scatter", input, dim, index, source, add=reduce == "add")


def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Like `scatter`, but adding: for dim=0, result[index[i, j], j] += src[i, j]."""
    return _scatter("scatter_add", input, dim, index, src, add=True)


def _group_sums(values: Tensor, groups: Tensor, count: int) -> Tensor:
    return IndexPut((0,), accumulate=True)(values.new_zeros(count), values, groups)


def _group_results(combine: Callable[..., Tensor], values: Tensor, groups: Tensor) -> Tensor:
    """Combine the values of each group, from 0 up. Each round doubles how many one covers."""
    groups, order = groups.sort()
    values, covered = values[order], 1
    while covered < len(values):
        together = groups[:-covered] == groups[covered:]
        if not together.any():
            break
        combined = combine(values[:-covered], values[covered:]).where(together, values[:-covered])
        values, covered = engine.cat([combined, values[-covered:]]), covered * 2
    return values[groups.diff(prepend=groups[:1] - 1) > 0]


def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Operand, reduce: str, *, include_self: bool = True
) -> Tensor:
    """Like `scatter`, but combine all the values that go to one position.

    Args:
        reduce: "sum", "prod", "mean", "amax" or "amin".
        include_self: Whether the element that was there counts as one of the values.
    """
    if reduce not in ("sum", "prod", "mean", "amax", "amin"):
        raise RuntimeError(f"scatter_reduce has sum, prod, mean, amax and amin, not {reduce!r}.")
    x, source, grid = _operands("scatter_reduce", input, dim, index, src)
    count, places = x.numel(), engine.arange(x.numel(), device=x.device)
    targets = places.view(x.shape)[*grid]
    source, targets = source.expand(targets.shape).flatten(), targets.flatten()
    # An element that receives nothing is a group of its own, and so stays as it is.
    own = include_self | (_group_sums(engine.ones_like(targets), targets, count) == 0)
    values, groups = engine.cat([x.flatten()[own], source]), engine.cat([places[own], targets])
    if reduce == "prod":
        result = _group_results(engine.mul, values, groups)
    elif reduce in ("amax", "amin"):
        pick = engine.maximum if reduce == "amax" else engine.minimum
        result = _group_results(pick, values.detach(), groups)
        if values.requires_grad:  # The values that are equal to the result share its gradient.
            wins = (values == result[groups]).to(values.dtype)
            zeros = (values - values.detach()).nan_to_num() * wins
            ties = _group_sums(wins, groups, count).clamp(min=1)
            result = result + _group_sums(zeros, groups, count) / ties
    else:
        result = _group_sums(values, groups, count)
    if reduce == "mean":
        sizes = _group_sums(engine.ones_like(groups), groups, count)
        result = (result / sizes if x.is_floating_point() else result // sizes).to(x.dtype)
    return result.view(input.shape)


def _spread(op: str, input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """A vector with an index for each slice of `source`, as an index for each of its elements."""
    dim, expected = shapes.wrap_dim(op, dim, input.ndim), list(input.shape or [1])
    expected[dim] = index.numel()
    if index.ndim > 1 or list(source.shape or [1]) != expected:
        raise RuntimeError(
            f"{op} needs a vector of indices and a source of shape {tuple(expected)} but got "
            f"{tuple(index.shape)} and {tuple(source.shape)}."
        )
    return along(index, dim, len(expected)).expand(expected)


def index_add(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1
) -> Tensor:
    """Return a copy with slices added: for dim=0, result[index[i]] += alpha · source[i]."""
    scaled = source if alpha == 1 else source * source.new_tensor(alpha)
    return _scatter(
        "index_add", input, dim, _spread("index_add", input, dim, index, source), scaled, True
    )


def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """Return a copy with slices replaced: for dim=0, result[index[i]] = source[i]."""
    spread = _spread("index_copy", input, dim, index, source)
    return _scatter("index_copy", input, dim, spread, source, add=False)


def index_reduce(
    input: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
) -> Tensor:
    """Like `index_add`, but combine the slices as `scatter_reduce` does."""
    spread = _spread("index_reduce", input, dim, index, source)
    return scatter_reduce(input, dim, spread, source, reduce, include_self=include_self)


def index_fill(input: Tensor, dim: int, index: Tensor, value: Operand) -> Tensor:
    """Return a copy with `value` in the slices along `dim` whose positions are in `index`."""
    dim, shape = shapes.wrap_dim("index_fill", dim, input.ndim), input.shape or (1,)
    check_indices("index_fill", index, shape[dim], minimum=-shape[dim])
    chosen = input.new_zeros(shape[dim], dtype=dtypes.bool)
    chosen[index.long().reshape(-1)] = True
    mask = along(chosen, dim, len(shape))
    return input.masked_fill(mask if input.ndim else mask[0], value)


def index_put(
    input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
) -> Tensor:
    """Return a copy after `result[indices] = values`; or with `accumulate`, after adding each."""
    if values.dtype is not input.dtype:
        raise RuntimeError(f"index_put needs values of {input.dtype} but got {values.dtype}.")
    places = engine.arange(input.numel(), device=input.device).view(input.shape)[*indices]
    return put(input, places, values.to(input.device).expand(places.shape), accumulate)


def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """Return a copy with values put, or added, at positions in the flattened tensor."""
    check_indices("put", index, input.numel(), minimum=-input.numel())
    if source.numel() != index.numel() or source.dtype is not input.dtype:
        raise IndexError(f"put needs {index.numel()} values of {input.dtype}, one for each index.")
    flat = IndexPut((0,), accumulate)(input.flatten(), source.flatten(), index.flatten())
    return flat.view(input.shape)


def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Return a copy in which the places where `mask` is true take the elements of `source`."""
    if mask.dtype is not dtypes.bool:
        raise RuntimeError(f"masked_scatter needs a boolean mask but got {mask.dtype}.")
    x, mask = engine.broadcast_tensors(input, mask)
    (places,) = mask.flatten().nonzero(as_tuple=True)
    return put(x, places, source.flatten()[: len(places)])
