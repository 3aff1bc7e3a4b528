"""Running results and differences along one dimension. `cumsum` is among the reductions."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import engine
from engine import dtypes
from engine.ops.assembly import cat
from engine.ops.exponential import logaddexp
from engine.ops.extremes import ValuesIndices
from engine.ops.gather import along
from engine.ops.reduction import cast_for_accumulation, require_floating
from engine.shapes import numpy_keywords, wrap_dim

if TYPE_CHECKING:
    from engine import Tensor


def _scan(op: str, combine: Callable[[Tensor, Tensor], Tensor], x: Tensor, dim: int) -> Tensor:
    """Combine each element with all before it. Every round doubles how many each one covers."""
    dim, covered = wrap_dim(op, dim, x.ndim), 1
    size = x.shape[dim] if x.ndim else 1
    while covered < size:
        earlier, later = x.narrow(dim, 0, size - covered), x.narrow(dim, covered, size - covered)
        x = cat([x.narrow(dim, 0, covered), combine(earlier, later)], dim)
        covered *= 2
    return x if size > 1 else x.clone()


@numpy_keywords
def cumprod(input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """Return the running products along `dim`: result[i] = input[0] · … · input[i]."""
    x = cast_for_accumulation(input, dtype)
    return _scan("cumprod", engine.mul, x.double() if x.is_floating_point() else x, dim).to(x.dtype)


@numpy_keywords
def logcumsumexp(input: Tensor, dim: int) -> Tensor:
    """Return the logarithms of the running totals of exp(x) along `dim`, without overflow."""
    return _scan("logcumsumexp", logaddexp, require_floating("logcumsumexp", input), dim)


def positions(input: Tensor, dim: int) -> Tensor:
    """Each element's index along `dim`, in the shape of the input."""
    if not input.ndim:
        return input.new_zeros((), dtype=dtypes.int64)
    steps = engine.arange(input.shape[dim], device=input.device)
    return along(steps, dim, input.ndim).expand(input.shape)


def _running(op: str, pick: Callable[..., Tensor], input: Tensor, dim: int) -> ValuesIndices:
    is_record = (input == _scan(op, pick, input.detach(), dim)) | input.isnan()
    latest_record = _scan(op, engine.maximum, positions(input, dim) * is_record, dim).contiguous()
    return ValuesIndices(input.gather(dim, latest_record), latest_record)


@numpy_keywords
def cummax(input: Tensor, dim: int) -> ValuesIndices:
    """Return the (values, indices) of the largest element so far along `dim`; of ties, the last."""
    return _running("cummax", engine.maximum, input, dim)


@numpy_keywords
def cummin(input: Tensor, dim: int) -> ValuesIndices:
    """Return the (values, indices) of the least element so far along `dim`; of ties, the last."""
    return _running("cummin", engine.minimum, input, dim)


def _neighbours(x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """All slices along `dim` but the last, and all but the first."""
    pairs = max(x.size(dim) - 1, 0)
    return x.narrow(dim, 0, pairs), x.narrow(dim, x.size(dim) - pairs, pairs)


@numpy_keywords
def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """Return input[i + 1] − input[i] along `dim`, `n` times over, after extending the two ends."""
    if n < 0:
        raise RuntimeError(f"diff needs an order of at least 0 but got {n}.")
    x = cat([part for part in (prepend, input, append) if part is not None], dim) if n else input
    for _ in range(n):
        left, right = _neighbours(x, dim)
        x = right != left if x.dtype is dtypes.bool else right - left
    return x if n else x.clone()


def _trapezoids(y: Tensor, x: Tensor | None, dx: float, dim: int) -> Tensor:
    left, right = _neighbours(y, dim)
    if x is None:
        return (left + right) * (dx / 2)
    if x.ndim == 1 and len(x) != y.size(dim):
        raise RuntimeError(f"trapezoid needs one x for each y but got {len(x)} and {y.size(dim)}.")
    x = along(x, dim, y.ndim) if x.ndim == 1 else x
    return (left + right) * diff(x[(None,) * (y.ndim - x.ndim)], dim=dim) / 2


def trapezoid(y: Tensor, x: Tensor | None = None, *, dx: float = 1, dim: int = -1) -> Tensor:
    """Integrate along `dim` by the trapezoidal rule, with samples at `x` or `dx` apart."""
    return _trapezoids(y, x, dx, dim).sum(dim)


def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: float = 1, dim: int = -1
) -> Tensor:
    """Return `trapezoid` from the first sample to each of the later ones."""
    return _trapezoids(y, x, dx, dim).cumsum(dim)
