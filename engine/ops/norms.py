"""Norms, and the distances that they give."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import engine
from engine import dtypes
from engine.ops.reduction import require_floating
from engine.ops.statistics import safe_power
from engine.shapes import Dims, numpy_keywords, wrap_dim

if TYPE_CHECKING:
    from engine import Tensor


@numpy_keywords
def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """Return the p-norm, (Σ |x|ᵖ)^(1/p).

    Args:
        dim: The dimension or dimensions to reduce. By default, all of them.
        keepdim: Whether the reduced dimensions stay, with size 1.
        p: "fro" and None mean 2. inf gives the largest |x|, −inf the smallest, and 0 the number of
            nonzero elements. "nuc" gives the sum of a matrix's singular values.
        dtype: If given, the input is cast to it first.
    """
    x, p = require_floating("norm", input.to(dtype=dtype)), 2 if p in (None, "fro") else p
    if p == "nuc":
        return engine.linalg.norm(x, p, dim, keepdim)
    if not isinstance(p, int | float):
        raise RuntimeError(f"norm needs p to be a number or 'fro' or 'nuc' but got {p!r}.")
    if p == 2:
        return safe_power((x * x).sum(dim, keepdim), 0.5)
    if math.isinf(p) and x.numel():
        return (x.abs().amax if p > 0 else x.abs().amin)(dim, keepdim)
    if p == 0:
        return x.sign().abs().masked_fill(x.isnan(), 1).sum(dim, keepdim)
    total = safe_power(x.abs(), p).sum(dim, keepdim)
    return total if math.isinf(p) else safe_power(total, 1 / p)


def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """Return the p-norm of input − other."""
    return norm(input - other, p)


def cdist(
    x1: Tensor,
    x2: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
) -> Tensor:
    """Return the p-norm distance from each row of `x1` to each row of `x2`.

    For p=2, and by default over 25 rows, it expands |a − b|² into a matrix product, which needs
    far less memory. `compute_mode="donot_use_mm_for_euclid_dist"` takes the differences always.

    Shape:
        (*, P, M) and (*, R, M) give (*, P, R).
    """
    if min(x1.ndim, x2.ndim) < 2 or x1.shape[-1] != x2.shape[-1] or p < 0:
        raise RuntimeError(
            f"cdist needs (*, P, M), (*, R, M) and p ≥ 0 but got {tuple(x1.shape)}, "
            f"{tuple(x2.shape)} and {p}."
        )
    is_large = max(x1.shape[-2], x2.shape[-2]) > 25
    by_product = {
        "use_mm_for_euclid_dist_if_necessary": is_large,
        "use_mm_for_euclid_dist": True,
        "donot_use_mm_for_euclid_dist": False,
    }
    if compute_mode not in by_product:
        raise ValueError(f"cdist's compute_mode is one of {', '.join(by_product)}.")
    if p != 2 or not by_product[compute_mode]:
        return norm(x1.unsqueeze(-2) - x2.unsqueeze(-3), p, -1)
    # In float64, because the three terms nearly cancel for rows that are close.
    a, b = (require_floating("cdist", x).double() for x in (x1, x2))
    squares = (a * a).sum(-1, True) + (b * b).sum(-1, True).mT - 2 * a @ b.mT
    return safe_power(squares.clamp(min=0), 0.5).to(x1.dtype)


def renorm(input: Tensor, p: float, dim: int, maxnorm: float) -> Tensor:
    """Scale down to `maxnorm` each slice along `dim` whose p-norm exceeds it."""
    if input.ndim < 2 or p <= 0 or maxnorm < 0:
        raise RuntimeError("renorm needs at least 2 dimensions, p > 0 and maxnorm ≥ 0.")
    others = [d for d in range(input.ndim) if d != wrap_dim("renorm", dim, input.ndim)]
    norms = norm(input, p, others, keepdim=True)
    return (input * engine.where(norms > maxnorm, maxnorm / (norms + 1e-7), 1)).contiguous()
