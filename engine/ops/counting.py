"""Distinct values, and how often values occur. No gradients; most are found on the host."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import engine
from engine import dtypes
from engine.autograd.op import Op, with_settings
from engine.backend import Array, ArrayModule
from engine.ops.creation import from_new_array
from engine.ops.elementwise import Operand, promote_operands
from engine.ops.reduction import require_floating
from engine.shapes import numpy_keywords, wrap_dim

if TYPE_CHECKING:
    from engine import Tensor


def _like(source: Tensor, array: Array, dtype: dtypes.dtype | None = None) -> Tensor:
    return from_new_array(np.array(array, order="C"), dtype or source.dtype, device=source.device)


def _distinct(
    input: Tensor, sort: bool, return_inverse: bool, return_counts: bool, dim: int | None
) -> Any:
    """Keep the first of each run of equal slices, after sorting them if asked."""
    array = input.numpy(force=True)
    axis = 0 if dim is None else wrap_dim("unique", dim, input.ndim)
    slices = array.ravel() if dim is None else np.moveaxis(array, axis, 0)
    rows = slices.reshape(len(slices), slices[:1].size)
    order = np.lexsort(rows.T[::-1]) if sort and rows.size else np.arange(len(rows))
    starts_run = np.ones(len(rows), bool)
    starts_run[1:] = (rows[order[1:]] != rows[order[:-1]]).any(1)
    inverse = np.empty(len(rows), "int64")
    inverse[order] = starts_run.cumsum() - 1
    results = [_like(input, np.moveaxis(slices[order[starts_run]], 0, axis))]
    if return_inverse:
        results.append(
            _like(input, inverse.reshape(array.shape if dim is None else -1), dtypes.int64)
        )
    if return_counts:
        results.append(_like(input, np.bincount(inverse), dtypes.int64))
    return tuple(results) if results[1:] else results[0]


@numpy_keywords
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """Return the distinct elements, or with `dim` the distinct slices. They are always `sorted`.

    Args:
        return_inverse: Whether to return as well, for each element, its index in the result.
        return_counts: Whether to return as well how often each occurs.
    """
    return _distinct(input, True, return_inverse, return_counts, dim)


@numpy_keywords
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """Like `unique`, but merge only neighbours: [1, 1, 2, 1] becomes [1, 2, 1]."""
    return _distinct(input, False, return_inverse, return_counts, dim)


def isin(
    elements: Operand, test_elements: Operand, *, assume_unique: bool = False, invert: bool = False
) -> Tensor:
    """Return whether each element is among `test_elements`; or with `invert`, whether it is not."""
    a, b = promote_operands("isin", (elements, test_elements))
    found = np.isin(a.numpy(force=True), b.numpy(force=True), invert=invert)
    return _like(a if isinstance(elements, engine.Tensor) else b, found, dtypes.bool)


def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """Count how often each of 0, 1, 2, … occurs in a vector, in at least `minlength` bins.

    With `weights`, each occurrence counts as much as its weight.
    """
    if input.ndim != 1 or input._array.dtype.kind not in "iu" or minlength < 0:
        raise RuntimeError(
            "bincount needs a vector of integers and a minlength of at least 0, but got "
            f"{input.dtype} of shape {tuple(input.shape)} and {minlength}."
        )
    counts = Bincount(minlength)(input)
    if weights is None:
        return counts
    amounts = weights.detach().to(None if weights.dtype is dtypes.float32 else dtypes.float64)
    return amounts.new_zeros(len(counts)).index_add(0, input.long(), amounts)


@with_settings
class Bincount(Op):
    """Counts the occurrences of each non-negative integer."""

    minlength: int

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.bincount(x, minlength=self.minlength).astype("int64", copy=False)


def _limits(op: str, values: Array, limits: Sequence[float] | None, margin: float) -> Array:
    """The ends of the bins: by default the extremes, moved apart by `margin` if they are equal."""
    low, high = limits or ((values.min(), values.max()) if values.size else (0, 1))
    if not (np.isfinite([low, high]).all() and low <= high):
        raise RuntimeError(f"{op} needs a finite range that runs upward but got [{low}, {high}].")
    return np.array([low - margin, high + margin] if low == high else [low, high], values.dtype)


def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """Count the elements in equal bins from `min` to `max`; if those are equal, over all values."""
    if bins < 1:
        raise RuntimeError(f"histc needs at least 1 bin but got {bins}.")
    values = require_floating("histc", input).numpy(force=True).ravel()
    low, high = _limits("histc", values, None if min == max else (min, max), margin=1)
    inside = values[(values >= low) & (values <= high)]
    index = ((inside - low) * bins / (high - low)).astype("int64").clip(max=bins - 1)
    return _like(input, np.bincount(index, minlength=bins))


class Histogram(NamedTuple):
    """The height of each bin, and the edges between and around the bins."""

    hist: Tensor
    bin_edges: Tensor


def histogram(
    input: Tensor,
    bins: int | Tensor = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Histogram:
    """Count the elements in bins, and return (hist, bin_edges).

    Args:
        bins: The edges, or a number of equal bins over `range`, which by default fits the values.
        weight: What each element counts for. By default, 1.
        density: Whether to scale the heights so that the area is 1.
    """
    values = require_floating("histogram", input).numpy(force=True)
    if isinstance(bins, engine.Tensor):
        edges = bins.numpy(force=True)
    else:
        edges = np.linspace(*_limits("histogram", values, range, margin=0.5), bins + 1)  # type: ignore[call-overload]
    weights = None if weight is None else weight.numpy(force=True)
    with np.errstate(all="ignore"):
        counts, _ = np.histogram(values, edges, weights=weights, density=density)
    return Histogram(_like(input, counts), _like(input, edges))
