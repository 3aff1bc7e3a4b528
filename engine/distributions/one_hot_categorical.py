"""The categorical distribution, with vectors as its samples."""

from __future__ import annotations

from collections.abc import Sequence

from engine._tensor import Tensor
from engine.distributions import constraints
from engine.distributions.categorical import Categorical
from engine.distributions.distribution import Distribution
from engine.nn import functional as F
from engine.shapes import Size

__all__ = ["OneHotCategorical"]


class CategoryCounts(Distribution):
    """The base of the distributions whose samples have a count for each category."""

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._categorical = Categorical(probs, logits, validate_args)
        super().__init__(self.param_shape[:-1], self.param_shape[-1:], validate_args)

    @property
    def probs(self) -> Tensor:
        """The probability of each category."""
        return self._categorical.probs

    @property
    def logits(self) -> Tensor:
        """The logarithm of each category's probability."""
        return self._categorical.logits

    @property
    def param_shape(self) -> Size:
        """The shape of `probs` and of `logits`."""
        return self._categorical.param_shape


class OneHotCategorical(CategoryCounts):
    """A choice among K categories, as a vector with a single 1. Give either `probs` or `logits`.

    Args:
        probs: Weights of at least 0, along the last dimension. They are scaled to sum to 1.
        logits: The logarithms of such weights.
        validate_args: Whether to check the parameters and the values. See `Distribution`.
    """

    support = constraints.one_hot
    has_enumerate_support = True

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return self._one_hot(self._categorical.mode)

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._one_hot(self._categorical.sample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return self._categorical.log_prob(value.argmax(-1))

    def entropy(self) -> Tensor:
        return self._categorical.entropy()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._one_hot(self._categorical.enumerate_support(expand))

    def _one_hot(self, indices: Tensor) -> Tensor:
        return F.one_hot(indices, self.event_shape[0]).type_as(self.probs)
