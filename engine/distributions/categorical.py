"""The categorical distribution."""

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
from engine.shapes import Size

__all__ = ["Categorical"]


class Categorical(Distribution):
    """A choice among K categories, as an index from 0 to K − 1. Give either `probs` or `logits`.

    Args:
        probs: Weights of at least 0, along the last dimension. They are scaled to sum to 1.
        logits: The logarithms of such weights.
        validate_args: Whether to check the parameters and the values. See `Distribution`.
    """

    arg_constraints: Mapping[str, Constraint] = {
        "probs": constraints.simplex,
        "logits": constraints.real_vector,
    }
    has_enumerate_support = True

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        (given,) = broadcast_all(given_one(self, probs=probs, logits=logits))
        if given.ndim == 0:
            raise ValueError("Categorical needs a dimension of categories, but got one number.")
        if probs is None:
            self.logits = given - given.logsumexp(-1, keepdim=True)
        else:
            self.probs = given / given.sum(-1, keepdim=True)
        self._num_events = given.shape[-1]
        super().__init__(given.shape[:-1], validate_args=validate_args)

    @lazy_property
    def probs(self) -> Tensor:
        """The probability of each category."""
        return self.logits.softmax(-1)

    @lazy_property
    def logits(self) -> Tensor:
        """The logarithm of each category's probability."""
        return clamp_probs(self.probs).log()

    @property
    def support(self) -> Constraint:
        return constraints.integer_interval(0, self._num_events - 1)

    @property
    def param_shape(self) -> Size:
        """The shape of `probs` and of `logits`."""
        return Size((*self.batch_shape, self._num_events))

    @property
    def mean(self) -> Tensor:
        return self.probs.new_full(self.batch_shape, math.nan)  # Categories are not quantities.

    @property
    def mode(self) -> Tensor:
        return self.probs.argmax(-1)

    @property
    def variance(self) -> Tensor:
        return self.mean

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shape, rows = self._extended_shape(sample_shape), self.probs.reshape(-1, self._num_events)
        draws = engine.multinomial(rows, math.prod(sample_shape), replacement=True)
        return draws.transpose(0, 1).reshape(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        indices, logits = broadcast_all(value.long().unsqueeze(-1), self.logits)
        return logits.gather(-1, indices[..., :1]).squeeze(-1)

    def entropy(self) -> Tensor:
        # An impossible category adds 0, and not 0 · −∞.
        finite_logits = self.logits.clamp(min=engine.finfo(self.logits.dtype).min)
        return -(self.probs * finite_logits).sum(-1)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._along_batch(engine.arange(self._num_events, device=self.probs.device), expand)
