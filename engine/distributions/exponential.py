"""The exponential distribution."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import engine
from engine._tensor import Tensor
from engine.distributions import constraints
from engine.distributions.constraints import Constraint
from engine.distributions.distribution import Distribution
from engine.distributions.utils import (
    broadcast_all,
)

__all__ = ["Exponential"]


class Exponential(Distribution):
    """The waiting time for an event that is equally likely at any moment: p(x) = λ · exp(−λx).

    Args:
        rate: λ, the mean number of events in a unit of time, above 0.
        validate_args: Whether to check the parameters and the values. See `Distribution`.
    """

    arg_constraints: Mapping[str, Constraint] = {"rate": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True

    def __init__(self, rate: Tensor | float, validate_args: bool | None = None) -> None:
        (self.rate,) = broadcast_all(rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.rate.reciprocal()

    @property
    def mode(self) -> Tensor:
        return engine.zeros_like(self.rate)

    @property
    def variance(self) -> Tensor:
        return self.rate**-2

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.rate.new_empty(self._extended_shape(sample_shape)).exponential_() / self.rate

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return self.rate.log() - self.rate * value

    def cdf(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return -(-self.rate * value).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return -(-value).log1p() / self.rate

    def entropy(self) -> Tensor:
        return 1 - self.rate.log()
