"""Negative log-likelihoods of a target under a predicted Poisson or normal distribution."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import engine
from engine import shapes
from engine.ops.layers.distances import at_least
from engine.ops.layers.losses import apply_reduction, resolve_reduction
from engine.ops.selection import where

if TYPE_CHECKING:
    from engine import Tensor


def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The negative log-likelihood of counts under a Poisson rate: rate − target · log rate.

    `nn.PoissonNLLLoss` describes the arguments.
    """
    losses = input.exp() - target * input if log_input else input - target * (input + eps).log()
    if full:
        n = where(target > 1, target, 1)
        losses = losses + where(target > 1, n * n.log() - n + 0.5 * (2 * math.pi * n).log(), 0)
    return apply_reduction(losses, resolve_reduction(size_average, reduce, reduction))


def gaussian_nll_loss(
    input: Tensor,
    target: Tensor,
    var: Tensor | float,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """The negative log-likelihood under a normal distribution: ½ (log var + error² / var).

    `nn.GaussianNLLLoss` describes the arguments. On a GPU, a negative variance gives NaN.
    """
    variance = var if isinstance(var, engine.Tensor) else engine.full_like(input, var)
    if variance.shape == input.shape[:-1] != input.shape:
        variance = variance.unsqueeze(-1)
    if variance.ndim != input.ndim or not shapes.broadcasts_to(variance.shape, input.shape):
        raise ValueError(
            f"gaussian_nll_loss needs a variance for each prediction, {tuple(input.shape)}, or one "
            f"shared along a dimension, but got {tuple(variance.shape)}."
        )
    # A GPU is not made to wait for this check.
    if not getattr(var, "is_cuda", False) and engine.as_tensor(var < 0).any():
        raise ValueError("gaussian_nll_loss got a negative variance. Predict it with softplus.")
    variance = where(variance < 0, math.nan, at_least(variance, eps))
    losses = 0.5 * (variance.log() + (input - target) ** 2 / variance)
    return apply_reduction(losses + 0.5 * math.log(2 * math.pi) if full else losses, reduction)
