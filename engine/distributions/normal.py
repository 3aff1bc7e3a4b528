"""The normal distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence

import engine
from engine._tensor import Tensor
from engine.distributions.location_scale import LocationScale

__all__ = ["Normal"]


class Normal(LocationScale):
    """The normal, or Gaussian, distribution.

        p(x) = exp(−(x − loc)² / (2 · scale²)) / (scale · √(2π))

    Args:
        loc: The mean.
        scale: The standard deviation, above 0.
        validate_args: Whether to check the parameters and the values. See `Distribution`.
    """

    @property
    def stddev(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        return self.scale**2

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        return engine.normal(self.loc.expand(shape), self.scale.expand(shape))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = self.loc.new_empty(self._extended_shape(sample_shape)).normal_()
        return self.loc + noise * self.scale

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        exponent = -((value - self.loc) ** 2) / (2 * self.scale**2)
        return exponent - self.scale.log() - math.log(2 * math.pi) / 2

    def cdf(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return (1 + ((value - self.loc) / (self.scale * math.sqrt(2))).erf()) / 2

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * math.sqrt(2) * engine.erfinv(2 * value - 1)

    def entropy(self) -> Tensor:
        return self.scale.log() + math.log(2 * math.pi * math.e) / 2
