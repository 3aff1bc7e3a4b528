"""The Bernoulli distribution."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import engine
from engine._tensor import Tensor
from engine.distributions import constraints
from engine.distributions.constraints import Constraint
from engine.distributions.distribution import Distribution
from engine.distributions.utils import (
    broadcast_all,
    clamp_probs,
    given_one,
    lazy_property,
)
from engine.nn import functional as F
from engine.shapes import Size

__all__ = ["Bernoulli"]


class Bernoulli(Distribution):
    """A coin toss: 1 with probability p, and otherwise 0. Give either `probs` or `logits`.

    Args:
        probs: p, from 0 to 1.
        logits: The log-odds, log(p / (1 − p)).
        validate_args: Whether to check the parameters and the values. See `Distribution`.
    """

    arg_constraints: Mapping[str, Constraint] = {
        "probs": constraints.unit_interval,
        "logits": constraints.real,
    }
    support = constraints.boolean
    has_enumerate_support = True

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        (given,) = broadcast_all(given_one(self, probs=probs, logits=logits))
        vars(self)["logits" if probs is None else "probs"] = given
        super().__init__(given.shape, validate_args=validate_args)

    @lazy_property
    def probs(self) -> Tensor:
        """The probability of a 1."""
        return self.logits.sigmoid()

    @lazy_property
    def logits(self) -> Tensor:
        """The log-odds of a 1."""
        probs = clamp_probs(self.probs)
        return probs.log() - (-probs).log1p()

    @property
    def param_shape(self) -> Size:
        """The shape of `probs` and of `logits`."""
        return self.batch_shape

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return (self.probs > 0.5).type_as(self.probs).masked_fill(self.probs == 0.5, math.nan)

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return engine.bernoulli(self.probs.detach().expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        logits, value = broadcast_all(self.logits, value)
        return -F.binary_cross_entropy_with_logits(logits, value, reduction="none")

    def entropy(self) -> Tensor:
        return F.binary_cross_entropy_with_logits(self.logits, self.probs, reduction="none")

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._along_batch(self.probs.new_tensor([0, 1]), expand)
