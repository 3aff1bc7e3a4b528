"""Order statistics: elements that are chosen by their rank, and places in a sorted sequence."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import engine
from engine import dtypes
from engine.ops.extremes import ValuesIndices, with_indices
from engine.ops.gather import gather_unchecked
from engine.ops.reduction import require_floating
from engine.ops.scans import positions
from engine.shapes import numpy_keywords, wrap_dim

if TYPE_CHECKING:
    from engine import Tensor


def _count(op: str, input: Tensor, dim: int) -> int:
    count = input.shape[wrap_dim(op, dim, input.ndim)] if input.ndim else 1
    if not count:
        raise IndexError(f"{op} cannot reduce dim {dim} of {tuple(input.shape)}, which is empty.")
    return count


def _ranked(input: Tensor, rank: Tensor, dim: int, keepdim: bool) -> ValuesIndices:
    """The element of each slice that has this rank, from 0. NaNs rank last."""
    return with_indices(input, dim, keepdim, gather_unchecked(input.argsort(dim), dim, rank))


def msort(input: Tensor) -> Tensor:
    """Return the values sorted along the first dimension."""
    return input.sort(0).values


@numpy_keywords
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> ValuesIndices:
    """Return the (values, indices) of the `k`-th smallest element along `dim`, counting from 1."""
    if not 1 <= k <= _count("kthvalue", input, dim):
        raise RuntimeError(f"kthvalue has no number {k} in dim {dim} of {tuple(input.shape)}.")
    order = input.argsort(dim)
    chosen = order.narrow(dim, k - 1, 1).clone() if input.ndim else order
    return with_indices(input, dim, keepdim, chosen)


def _median(op: str, input: Tensor, dim: int | None, keepdim: bool, skip_nan: bool) -> Any:
    if dim is None:
        if not input.numel():
            return input.sum(dtype=input.dtype) * 0 + (math.nan if input.is_floating_point() else 0)
        return _shared_among_ties(input, _median(op, input.flatten(), 0, False, skip_nan).values)
    count, numbers = _count(op, input, dim), (~input.isnan()).sum(dim, keepdim=True)
    middle = (numbers - 1).clamp(min=0) // 2
    return _ranked(input, middle.where(skip_nan | (numbers == count), numbers), dim, keepdim)


def _shared_among_ties(input: Tensor, value: Tensor) -> Tensor:
    """The value, with a gradient that goes in equal parts to all elements that have it."""
    if not value.requires_grad:
        return value
    is_tie = (input == value) | (input.isnan() & value.isnan())
    zeros = (input - input.detach()).where(is_tie & value.isfinite(), 0)
    return value.detach().where(value.isfinite(), value) + zeros.sum() / is_tie.sum()


@numpy_keywords
def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """Return the middle element, or with `dim` the (values, indices) along that dimension.

    Of two middle elements it takes the lower. Where there is a NaN, the result is NaN.
    """
    return _median("median", input, dim, keepdim, skip_nan=False)


@numpy_keywords
def nanmedian(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """Return the `median` of the elements that are not NaN."""
    return _median("nanmedian", input, dim, keepdim, skip_nan=True)


@numpy_keywords
def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> ValuesIndices:
    """Return the (values, indices) of the commonest element along `dim`; of ties, the least."""
    _count("mode", input, dim)
    if not input.ndim:
        return kthvalue(input, 1)
    rows = input.detach().sort(dim).values.movedim(dim, -1)
    # In sorted rows, how far each element is from the first that equals it.
    repeats = positions(rows, -1) - searchsorted(rows, rows)
    return _ranked(input, repeats.argmax(-1, keepdim=True).movedim(-1, dim), dim, keepdim)


_ROUNDINGS = {"lower": "floor", "higher": "ceil", "nearest": "round"}


def _quantile(
    input: Tensor, q: Any, dim: int | None, keepdim: bool, interpolation: str, skip_nan: bool
) -> Tensor:
    q = engine.as_tensor(q, require_floating("quantile", input).dtype, input.device)
    if q.ndim > 1 or not input.numel() or not ((q >= 0) & (q <= 1)).all():
        raise RuntimeError("quantile needs elements, and a number or a vector q from 0 to 1.")
    if interpolation not in ("linear", "midpoint", *_ROUNDINGS):
        raise RuntimeError(f"quantile has no interpolation called {interpolation!r}.")
    whole = dim is None or not input.ndim
    rows = (input.flatten() if whole else input.movedim(dim, -1)).sort().values
    numbers, last = (~rows.isnan()).sum(-1, keepdim=True), rows.shape[-1] - 1
    rank = q.reshape(-1) * (numbers - 1).clamp(min=0)
    rank = rank if skip_nan else rank.where(numbers > last, last)  # The last is then a NaN.
    if interpolation in _ROUNDINGS:
        rank = getattr(rank.detach(), _ROUNDINGS[interpolation])()
    below, above = (rows.gather(-1, end.long().clamp(0, last)) for end in (rank, rank.ceil()))
    if interpolation not in _ROUNDINGS:
        below = below.lerp(above, 0.5 if interpolation == "midpoint" else rank - rank.floor())
    reduced = range(input.ndim) if dim is None else [wrap_dim("quantile", dim, input.ndim)]
    kept = [1 if d in reduced else size for d, size in enumerate(input.shape)]
    shape = (*q.shape, *(kept if keepdim else rows.shape[:-1]))
    return below.movedim(-1, 0).reshape(shape).contiguous()


@numpy_keywords
def quantile(
    input: Tensor,
    q: float | Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """Return the value below which the fraction `q` of the elements lie.

    Args:
        q: A number from 0 to 1, or a vector of them, which gives the result a first dimension.
        dim: The dimension to reduce. By default, all of them.
        interpolation: Between two elements: "linear", "lower", "higher", "nearest" or "midpoint".
    """
    return _quantile(input, q, dim, keepdim, interpolation, skip_nan=False)


@numpy_keywords
def nanquantile(
    input: Tensor,
    q: float | Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """Return the `quantile` of the elements that are not NaN."""
    return _quantile(input, q, dim, keepdim, interpolation, skip_nan=True)


def searchsorted(
    sorted_sequence: Tensor,
    input: Tensor | float,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Return where each value would be inserted to keep the last dimension in order.

    Args:
        sorted_sequence: A vector, or rows whose leading dimensions are those of `input`.
        right, side: Whether a value goes after those that equal it (True or "right") or before.
        sorter: The indices that sort the sequence, if it is not sorted.
    """
    rows = (sorted_sequence if sorter is None else sorted_sequence.gather(-1, sorter)).detach()
    if not isinstance(input, engine.Tensor):
        input = engine.tensor(input, dtype=engine.result_type(rows, input), device=rows.device)
    if not rows.ndim or (rows.ndim > 1 and rows.shape[:-1] != input.shape[:-1]):
        raise RuntimeError(
            f"searchsorted cannot look for shape {tuple(input.shape)} in {tuple(rows.shape)}."
        )
    if side not in (None, "left", "right") or (right and side == "left"):
        raise RuntimeError(f"searchsorted got side={side!r} with right={right}.")
    values, size = input.flatten() if rows.ndim == 1 else input, rows.shape[-1]
    found = values.new_zeros(values.shape, dtype=dtypes.int64)
    # A binary search, for all values at once: try each bit of the answer, from the highest.
    for bit in reversed(range(size.bit_length())):
        trial = (found + 2**bit).clamp(max=size)
        element = gather_unchecked(rows, -1, trial - 1)
        is_beyond = element > values if right or side == "right" else element >= values
        found = found.where(is_beyond, trial)
    return found.reshape(input.shape).to(dtypes.int32 if out_int32 else dtypes.int64).contiguous()


def bucketize(
    input: Tensor | float, boundaries: Tensor, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    """Return the bucket of each element: how many of the sorted `boundaries` lie below it."""
    if boundaries.ndim != 1:
        raise RuntimeError(
            f"bucketize needs a vector of boundaries, not {tuple(boundaries.shape)}."
        )
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)
