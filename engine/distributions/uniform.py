"""The uniform distribution."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from engine._tensor import Tensor
from engine.distributions import constraints
from engine.distributions.constraints import Constraint
from engine.distributions.distribution import Distribution
from engine.distributions.utils import (
    broadcast_all,
)

__all__ = ["Uniform"]


class Uniform(Distribution):
    """The uniform distribution on [low, high): p(x) = 1 / (high − low).

    Args:
        low, high: The ends of the interval, with `low` below `high`.
        validate_args: Whether to check the parameters and the values. See `Distribution`.
    """

    has_rsample = True

    def __init__(
        self, low: Tensor | float, high: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.low, self.high = broadcast_all(low, high)
        super().__init__(self.low.shape, validate_args=validate_args)

    @property
    def arg_constraints(self) -> Mapping[str, Constraint]:
        below_high = Constraint("below high", lambda low: low < self.high)
        return {"low": below_high, "high": constraints.real}

    @property
    def support(self) -> Constraint:
        return replace(constraints.interval(self.low, self.high), description="from low to high")

    @property
    def mean(self) -> Tensor:
        return (self.low + self.high) / 2

    @property
    def mode(self) -> Tensor:
        return self.high * math.nan

    @property
    def variance(self) -> Tensor:
        return (self.high - self.low) ** 2 / 12

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = self.low.new_empty(self._extended_shape(sample_shape)).uniform_()
        return self.low + noise * (self.high - self.low)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        is_inside = (self.low <= value) & (self.high > value)
        return is_inside.type_as(self.low).log() - (self.high - self.low).log()

    def cdf(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return ((value - self.low) / (self.high - self.low)).clamp(0, 1)

    def icdf(self, value: Tensor) -> Tensor:
        return self.low + value * (self.high - self.low)

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()
