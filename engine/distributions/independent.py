"""A batch of distributions, seen as one distribution of tensors."""

from __future__ import annotations

from collections.abc import Sequence

from engine._tensor import Tensor
from engine.distributions import constraints
from engine.distributions.constraints import Constraint
from engine.distributions.distribution import Distribution
from engine.distributions.utils import (
    sum_rightmost,
)

__all__ = ["Independent"]


class Independent(Distribution):
    """Treats the last dimensions of a batch as parts of one event, so `log_prob` sums over them.

    `Independent(Normal(loc, scale), 1)` is a normal distribution of vectors, with no correlations.

    Args:
        base_distribution: The distribution of the parts.
        reinterpreted_batch_ndims: How many dimensions move from `batch_shape` to `event_shape`.
        validate_args: Whether to check the parameters and the values. See `Distribution`.
    """

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        shape = base_distribution.batch_shape
        if not 0 <= reinterpreted_batch_ndims <= len(shape):
            raise ValueError(
                f"Independent cannot take {reinterpreted_batch_ndims} dimensions from a "
                f"batch_shape of {tuple(shape)}."
            )
        self.base_dist, self.reinterpreted_batch_ndims = (
            base_distribution,
            reinterpreted_batch_ndims,
        )
        self.has_rsample = base_distribution.has_rsample
        kept = len(shape) - reinterpreted_batch_ndims
        super().__init__(shape[:kept], shape[kept:] + base_distribution.event_shape, validate_args)

    @property
    def support(self) -> Constraint | None:
        base = self.base_dist.support
        return base and constraints.independent(base, self.reinterpreted_batch_ndims)

    @property
    def mean(self) -> Tensor:
        return self.base_dist.mean

    @property
    def mode(self) -> Tensor:
        return self.base_dist.mode

    @property
    def variance(self) -> Tensor:
        return self.base_dist.variance

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return sum_rightmost(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def entropy(self) -> Tensor:
        return sum_rightmost(self.base_dist.entropy(), self.reinterpreted_batch_ndims)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_dist}, {self.reinterpreted_batch_ndims})"
