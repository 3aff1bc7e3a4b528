"""The distributions' base class: shapes, validation, and what a subclass may define."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Self

from engine._tensor import Tensor
from engine.autograd.mode import no_grad
from engine.distributions.constraints import Constraint
from engine.distributions.utils import (
    lazy_property,
)
from engine.shapes import Size

__all__ = ["Distribution"]


class Distribution:
    """The base class of probability distributions. One object holds a whole batch of them.

    Args:
        batch_shape: The shape of the batch, whose members are independent.
        event_shape: The shape of one draw from one member: () for a number.
        validate_args: Whether bad parameters, and impossible values in `log_prob`, raise. By
            default they do. On a GPU, each check waits for its result.

    Shape:
        A sample: (*sample_shape, *batch_shape, *event_shape). Its `log_prob` lacks the last part.
    """

    has_rsample = False
    """Whether `rsample` is defined."""
    has_enumerate_support = False
    """Whether `enumerate_support` is defined."""
    _validate_args = True

    def __init__(
        self,
        batch_shape: Sequence[int] = (),
        event_shape: Sequence[int] = (),
        validate_args: bool | None = None,
    ) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        for name, constraint in self.arg_constraints.items() if self._validate_args else ():
            is_lazy = isinstance(getattr(type(self), name, None), lazy_property)
            if name in vars(self) or not is_lazy:
                self._check(name, getattr(self, name), constraint)

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Set whether distributions validate, unless they are told otherwise."""
        if value not in (True, False):
            raise ValueError(f"set_default_validate_args needs True or False, not {value!r}.")
        Distribution._validate_args = value

    @property
    def batch_shape(self) -> Size:
        """The shape of the batch of distributions."""
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        """The shape of one draw from one distribution."""
        return self._event_shape

    @property
    def arg_constraints(self) -> Mapping[str, Constraint]:
        """The names of the parameters, and the values that each may take."""
        return {}

    @property
    def support(self) -> Constraint | None:
        """The values that a sample may take, or None if the distribution does not say."""
        return None

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        raise self._lacks("mean")

    @property
    def mode(self) -> Tensor:
        """The most likely value."""
        raise self._lacks("mode")

    @property
    def variance(self) -> Tensor:
        """The expected squared distance of each element from its mean."""
        raise self._lacks("variance")

    @property
    def stddev(self) -> Tensor:
        """The standard deviation: the square root of the variance."""
        return self.variance.sqrt()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draw from each distribution, once or `sample_shape` times. No gradient flows back."""
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Like `sample`, but as a function of the parameters and noise, so that gradients flow."""
        raise self._lacks("rsample")

    def log_prob(self, value: Tensor) -> Tensor:
        """Return the logarithm of the probability, or of the density, at `value`."""
        raise self._lacks("log_prob")

    def cdf(self, value: Tensor) -> Tensor:
        """Return the probability that a sample is at most `value`."""
        raise self._lacks("cdf")

    def icdf(self, value: Tensor) -> Tensor:
        """Return the quantile: the point at which `cdf` reaches `value`."""
        raise self._lacks("icdf")

    def entropy(self) -> Tensor:
        """Return each distribution's entropy, the expected −`log_prob`, in nats."""
        raise self._lacks("entropy")

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Return every possible value along dimension 0, repeated for the batch if `expand`."""
        raise self._lacks("enumerate_support")

    def perplexity(self) -> Tensor:
        """Return exp(entropy)."""
        return self.entropy().exp()

    def expand(self, batch_shape: Sequence[int]) -> Self:
        """Return the same distributions, broadcast to a larger batch. No memory is copied."""
        if not type(self).__init__.__module__.startswith("engine.distributions."):
            raise self._lacks("expand")  # There is no telling which of its attributes have a batch.
        expanded, batch_dims = copy.copy(self), len(self.batch_shape)
        expanded._batch_shape = Size(batch_shape)
        for name, value in vars(self).items():
            if isinstance(value, Distribution) or name in self.arg_constraints:
                shape = value.batch_shape if isinstance(value, Distribution) else value.shape
                vars(expanded)[name] = value.expand((*batch_shape, *shape[batch_dims:]))
        return expanded

    def _extended_shape(self, sample_shape: Sequence[int] = ()) -> Size:
        if isinstance(sample_shape, int):
            raise TypeError(f"A sample's shape must be a tuple, such as ({sample_shape},).")
        return Size((*sample_shape, *self.batch_shape, *self.event_shape))

    def _along_batch(self, values: Tensor, expand: bool) -> Tensor:
        """Give a list of values the batch's dimensions, for `enumerate_support`."""
        values = values.view(len(values), *[1] * len(self.batch_shape), *self.event_shape)
        return values.expand(self._extended_shape([len(values)])) if expand else values

    def _validate_sample(self, value: Tensor) -> None:
        if not self._validate_args:
            return
        name, shape = type(self).__name__, self._extended_shape()
        if not isinstance(value, Tensor):
            raise ValueError(f"{name} needs a tensor as its value, not {type(value).__name__}.")
        sizes = zip(reversed(value.shape), reversed(shape), strict=False)
        broadcasts = all(1 in pair or pair[0] == pair[1] for pair in sizes)
        if not broadcasts or value.shape[value.ndim - len(self.event_shape) :] != self.event_shape:
            raise ValueError(
                f"{name} has batch_shape {tuple(self.batch_shape)} and event_shape "
                f"{tuple(self.event_shape)}, which a value of shape {tuple(value.shape)} does not "
                "fit."
            )
        if (support := self.support) is not None:
            self._check("values", value, support)

    def _check(self, name: str, value: Tensor, constraint: Constraint) -> None:
        if not constraint.check(value).all():
            raise ValueError(
                f"The {name} of {type(self).__name__} must be {constraint.description}, but it got "
                f"invalid values:\n{value}"
            )

    def _lacks(self, name: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} does not define {name}.")

    def __repr__(self) -> str:
        given = {name: vars(self)[name] for name in self.arg_constraints if name in vars(self)}
        parts = (f"{name}: {x if x.numel() == 1 else x.shape}" for name, x in given.items())
        return f"{type(self).__name__}({', '.join(parts)})"
