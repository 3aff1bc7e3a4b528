"""Variance, covariance, and means that skip missing values."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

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
    return safe_power(variance, 0.5)


def safe_power(x: Tensor, exponent: float) -> Tensor:
    """xᵉ for x ≥ 0, with a gradient of zero at zero, where a root's would be infinite."""
    zero = x == 0
    return engine.where(zero, 0 if exponent > 0 else math.inf, engine.where(zero, 1, x) ** exponent)


def _with_mean(
    spread: Tensor, input: Tensor, dim: Any = None, *args: Any, **kwargs: Any
) -> tuple[Tensor, Tensor]:
    return spread, input.mean(None if isinstance(dim, bool) else dim).reshape(spread.shape)


@numpy_keywords
def var_mean(input: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    """Return the variance and the mean. The arguments are those of `var`."""
    return _with_mean(var(input, *args, **kwargs), input, *args, **kwargs)


@numpy_keywords
def std_mean(input: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    """Return the standard deviation and the mean. The arguments are those of `std`."""
    return _with_mean(std(input, *args, **kwargs), input, *args, **kwargs)


@numpy_keywords
def nansum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """Return the `sum` of the elements that are not NaN."""
    return input.masked_fill(input.isnan(), 0).sum(dim, keepdim, dtype=dtype)


@numpy_keywords
def nanmean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """Return the `mean` of the elements that are not NaN."""
    total = nansum(require_floating("nanmean", input), dim, keepdim, dtype=dtype)
    return total / (~input.isnan()).sum(dim, keepdim)


def cov(
    input: Tensor,
    *,
    correction: int = 1,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
) -> Tensor:
    """Return the covariance of each row with each other. A column is one observation.

    Args:
        correction: Subtracted from the number of observations, as in `var`.
        fweights, aweights: How often each observation occurred, and how much it matters.
    """
    if input.ndim > 2:
        raise RuntimeError(f"cov needs at most 2 dimensions but got {tuple(input.shape)}.")
    x: Tensor = engine.atleast_2d(input) * 1.0
    frequency, importance = (
        engine.ones(x.shape[1], dtype=dtypes.int64, device=x.device) if given is None else given
        for given in (fweights, aweights)
    )
    if not frequency.numel() == importance.numel() == x.shape[1]:
        raise RuntimeError(f"cov needs a weight for each of its {x.shape[1]} observations.")
    weights = frequency * importance
    total = weights.sum()
    centred = x - (x * weights).sum(1, keepdim=True) / total
    effective = 1 if aweights is None else (weights * importance).sum() / total
    degrees_of_freedom = total - correction * effective
    products: Tensor = (centred * weights) @ centred.T
    return (products / degrees_of_freedom.clamp(min=0)).squeeze().to(x.dtype)


def corrcoef(input: Tensor) -> Tensor:
    """Return the correlation of each row with each other, from −1 to 1."""
    covariance = cov(input)
    if not covariance.ndim:
        return covariance / covariance
    deviation = covariance.diagonal().sqrt()
    return (covariance / deviation[:, None] / deviation).clamp(-1, 1)
