"""The base of the distributions that shift and stretch one standard shape."""

from __future__ import annotations

from collections.abc import Mapping

from engine._tensor import Tensor
from engine.distributions import constraints
from engine.distributions.constraints import Constraint
from engine.distributions.distribution import Distribution
from engine.distributions.utils import (
    broadcast_all,
)


class LocationScale(Distribution):
    """The distribution of loc + scale · z, where z has a standard one that peaks at its mean, 0."""

    arg_constraints: Mapping[str, Constraint] = {
        "loc": constraints.real,
        "scale": constraints.positive,
    }
    support = constraints.real
    has_rsample = True

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc
