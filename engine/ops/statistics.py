"""Variance, standard deviation and norms."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import engine
from engine import dtypes
from engine.autograd.op import with_settings
from engine.backend import Array, ArrayModule
from engine.ops.reduction import Reduction, require_floating
from engine.shapes import Dims, numpy_keywords, wrap_dims

if TYPE_CHECKING:
    from engine import Tensor


@with_settings
class Var(Reduction):
    """The variance over `dims`, with the divisor count − correction."""

    correction: float = 1
    keeps_inputs = True

    def reduce(self, xp: ArrayModule, x: Array) -> Array:
        self.degrees_of_freedom = max(0, self.count - self.correction)
        deviation = x - x.sum(self.dims, "float64", keepdims=True) / self.count
        total = (deviation * deviation).sum(self.dims, keepdims=self.keepdim)
        return (total / self.degrees_of_freedom).astype(x.dtype)

    def backward(self, grad: Tensor) -> Tensor:
        x = self.input()
        return self.restore_dims(grad * 2 / self.degrees_of_freedom) * (
            x - x.mean(self.dims, keepdim=True)
        )


@numpy_keywords
def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """Return the variance, Σ (x − mean)² / (count − correction).

    Args:
        dim: The dimension or dimensions to reduce. By default, all of them.
        keepdim: Whether the reduced dimensions stay, with size 1.
        correction: By default 1, for the sample variance. 0 gives the population's.
        unbiased: An older way to set the correction: True is 1, and False is 0.
    """
    if isinstance(dim, bool):  # PyTorch also reads var(x, False).
        dim, unbiased = None, dim
    if correction is None:
        correction = 0 if unbiased is False else 1
    elif unbiased is not None:
        raise TypeError("var takes `correction` or `unbiased`, not both.")
    return Var(wrap_dims("var", dim, input.ndim), keepdim, correction)(
        require_floating("var", input)
    )


@numpy_keywords
def std(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """Return the standard deviation, √(Σ (x − mean)² / (count − correction)).

    Args:
        dim: The dimension or dimensions to reduce. By default, all of them.
        keepdim: Whether the reduced dimensions stay, with size 1.
        correction: By default 1, for the sample variance. 0 gives the population's.
        unbiased: An older way to set the correction: True is 1, and False is 0.
    """
    variance = var(require_floating("std", input), dim, unbiased, keepdim, correction=correction)
    return _power(variance, 0.5)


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
            nonzero elements.
        dtype: If given, the input is cast to it first.
    """
    x, p = require_floating("norm", input.to(dtype=dtype)), 2 if p in (None, "fro") else p
    if not isinstance(p, int | float):
        raise RuntimeError(f"norm needs p to be a number or 'fro' but got {p!r}.")
    if p == 2:
        return _power((x * x).sum(dim, keepdim), 0.5)
    if math.isinf(p) and x.numel():
        return (x.abs().amax if p > 0 else x.abs().amin)(dim, keepdim)
    if p == 0:
        return x.sign().abs().masked_fill(x.isnan(), 1).sum(dim, keepdim)
    total = _power(x.abs(), p).sum(dim, keepdim)
    return total if math.isinf(p) else _power(total, 1 / p)


def _power(x: Tensor, exponent: float) -> Tensor:
    """xᵉ for x ≥ 0, with a gradient of zero at zero, where a root's would be infinite."""
    zero = x == 0
    return engine.where(zero, 0 if exponent > 0 else math.inf, engine.where(zero, 1, x) ** exponent)
