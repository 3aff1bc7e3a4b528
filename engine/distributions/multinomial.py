"""The multinomial distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence

import engine
from engine._tensor import Tensor
from engine.distributions import constraints
from engine.distributions.constraints import Constraint
from engine.distributions.one_hot_categorical import CategoryCounts
from engine.distributions.utils import (
    clamp_probs,
)

__all__ = ["Multinomial"]


class Multinomial(CategoryCounts):
    """How often each of K categories comes up in n draws. Give either `probs` or `logits`.

        p(x) = n! / (x₁! ⋯ x_K!) · p₁^x₁ ⋯ p_K^x_K

    Args:
        total_count: n. `log_prob` takes it from the sum of its value, which may be smaller.
        probs: Weights of at least 0, along the last dimension. They are scaled to sum to 1.
        logits: The logarithms of such weights.
        validate_args: Whether to check the parameters and the values. See `Distribution`.
    """

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, int):
            raise NotImplementedError("Multinomial needs one int as the whole batch's total_count.")
        self.total_count = total_count
        super().__init__(probs, logits, validate_args)

    @property
    def support(self) -> Constraint:
        return constraints.multinomial(self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.total_count * self.probs * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        counts = self.probs.new_zeros(self._extended_shape(sample_shape))
        draws = self._categorical.sample((self.total_count, *sample_shape)).movedim(0, -1)
        return counts.scatter_add(-1, draws, counts.new_ones(draws.shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        logits = engine.where((value == 0) & self.logits.isinf(), 0, self.logits)
        orderings = _log_factorial(value.sum(-1)) - _log_factorial(value).sum(-1)
        return orderings + (value * logits).sum(-1)

    def entropy(self) -> Tensor:
        # The expected log(xᵢ!) is a sum over the values k of xᵢ, which alone is binomial.
        n, p = self.total_count, clamp_probs(self.probs).unsqueeze(-1)
        k = engine.arange(n + 1, dtype=p.dtype, device=p.device)
        log_choices = math.lgamma(n + 1) - _log_factorial(k) - _log_factorial(n - k)
        binomial = (log_choices + k * p.log() + (n - k) * (-p).log1p()).exp()
        expected = (binomial * _log_factorial(k)).sum((-2, -1))
        return n * self._categorical.entropy() - math.lgamma(n + 1) + expected


def _log_factorial(count: Tensor) -> Tensor:
    return engine.lgamma(count + 1)
