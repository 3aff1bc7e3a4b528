"""The Laplace distribution."""

from __future__ import annotations

from collections.abc import Sequence

import engine
from engine._tensor import Tensor
from engine.distributions.location_scale import LocationScale

__all__ = ["Laplace"]


class Laplace(LocationScale):
    """The Laplace distribution: p(x) = exp(−|x − loc| / scale) / (2 · scale).

    Args:
        loc: The mean.
        scale: The mean distance from `loc`, above 0.
        validate_args: Whether to check the parameters and the values. See `Distribution`.
    """

    @property
    def variance(self) -> Tensor:
        return 2 * self.scale**2

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = self.loc.new_empty(self._extended_shape(sample_shape))
        return self._from_uniform(noise.uniform_(engine.finfo(noise.dtype).eps - 1, 1))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return -(2 * self.scale).log() - (value - self.loc).abs() / self.scale

    def cdf(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        z = (value - self.loc) / self.scale
        return (1 - z.sign() * (-z.abs()).expm1()) / 2

    def icdf(self, value: Tensor) -> Tensor:
        return self._from_uniform(2 * value - 1)

    def entropy(self) -> Tensor:
        return 1 + (2 * self.scale).log()

    def _from_uniform(self, value: Tensor) -> Tensor:
        """The quantile function, stretched to take values from −1 to 1."""
        return self.loc - self.scale * value.sign() * (-value.abs()).log1p()
