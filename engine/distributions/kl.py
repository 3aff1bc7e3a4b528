"""The Kullback–Leibler divergence, in closed form, for pairs of distributions."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import product
from typing import Any, TypeVar

from engine._tensor import Tensor
from engine.distributions.bernoulli import Bernoulli
from engine.distributions.categorical import Categorical
from engine.distributions.distribution import Distribution
from engine.distributions.exponential import Exponential
from engine.distributions.independent import Independent
from engine.distributions.laplace import Laplace
from engine.distributions.log_normal import LogNormal
from engine.distributions.multivariate_normal import MultivariateNormal
from engine.distributions.normal import Normal
from engine.distributions.one_hot_categorical import OneHotCategorical
from engine.distributions.uniform import Uniform
from engine.distributions.utils import (
    sum_rightmost,
)
from engine.nn import functional as F

__all__ = ["kl_divergence", "register_kl"]

Rule = TypeVar("Rule", bound=Callable[[Any, Any], Tensor])

_rules: dict[tuple[type, type], Callable[[Any, Any], Tensor]] = {}


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """Return KL(p ‖ q), the mean of log p(x) − log q(x) over x from p, for each member of a batch.

    It raises NotImplementedError unless a formula for the pair has been given to `register_kl`.
    """
    for pair in product(type(p).__mro__, type(q).__mro__):
        if pair in _rules:
            return _rules[pair](p, q)
    raise NotImplementedError(
        f"kl_divergence has no formula for {type(p).__name__} and {type(q).__name__}. Add one with "
        "register_kl, or average p.log_prob(x) - q.log_prob(x) over samples x of p."
    )


def register_kl(type_p: type[Distribution], type_q: type[Distribution]) -> Callable[[Rule], Rule]:
    """A decorator that makes a function of (p, q) the formula of `kl_divergence` for two classes.

    It also serves their subclasses. The formula nearest to p's class wins, and then to q's.
    """
    if not (isinstance(type_p, type) and isinstance(type_q, type)):
        raise TypeError(f"register_kl needs two classes but got {type_p!r} and {type_q!r}.")

    def register(rule: Rule) -> Rule:
        _rules[type_p, type_q] = rule
        return rule

    return register


def _weighted(p: Tensor, q: Tensor, log_ratio: Tensor) -> Tensor:
    """p · log(p / q), which is 0 where p is 0, and otherwise infinite where q is."""
    return (p * log_ratio).masked_fill(q == 0, math.inf).masked_fill(p == 0, 0)


@register_kl(Bernoulli, Bernoulli)
def _bernoulli(p: Bernoulli, q: Bernoulli) -> Tensor:
    ones = _weighted(p.probs, q.probs, F.logsigmoid(p.logits) - F.logsigmoid(q.logits))
    zeros = _weighted(1 - p.probs, 1 - q.probs, F.logsigmoid(-p.logits) - F.logsigmoid(-q.logits))
    return ones + zeros


@register_kl(OneHotCategorical, OneHotCategorical)
@register_kl(Categorical, Categorical)
def _categorical(p: Categorical, q: Categorical) -> Tensor:
    return _weighted(p.probs, q.probs, p.logits - q.logits).sum(-1)


@register_kl(Exponential, Exponential)
def _exponential(p: Exponential, q: Exponential) -> Tensor:
    ratio = q.rate / p.rate
    return ratio - ratio.log() - 1


@register_kl(Laplace, Laplace)
def _laplace(p: Laplace, q: Laplace) -> Tensor:
    ratio, distance = p.scale / q.scale, (p.loc - q.loc).abs()
    return ratio * (-distance / p.scale).exp() + distance / q.scale - ratio.log() - 1


@register_kl(LogNormal, LogNormal)
@register_kl(Normal, Normal)
def _normal(p: Normal, q: Normal) -> Tensor:
    ratio = (p.scale / q.scale) ** 2
    return (ratio + ((p.loc - q.loc) / q.scale) ** 2 - 1 - ratio.log()) / 2


@register_kl(Exponential, Normal)
@register_kl(Laplace, Normal)
@register_kl(Uniform, Normal)
def _any_to_normal(p: Distribution, q: Normal) -> Tensor:
    mean_square = (p.variance + (p.mean - q.loc) ** 2) / q.variance
    return (mean_square + (2 * math.pi * q.variance).log()) / 2 - p.entropy()


@register_kl(Uniform, Uniform)
def _uniform(p: Uniform, q: Uniform) -> Tensor:
    sticks_out = (p.low < q.low) | (p.high > q.high)
    return (q.entropy() - p.entropy()).masked_fill(sticks_out, math.inf)


@register_kl(MultivariateNormal, MultivariateNormal)
def _multivariate_normal(p: MultivariateNormal, q: MultivariateNormal) -> Tensor:
    spread = q._whitened_square(p._lower)
    return spread / 2 - q.log_prob(p.loc) - p.entropy()


@register_kl(Independent, Independent)
def _independent(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError("kl_divergence needs equal reinterpreted_batch_ndims.")
    return sum_rightmost(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)
