"""Comparing a `state_dict` with a network: what fits, and what does not."""

from dataclasses import dataclass

import numpy as np

from playground.errors import UserError
from playground.layers import format_shape
from playground.model.planning.plan import Plan
from playground.training.state import Arrays

_MAX_LISTED = 20


@dataclass(frozen=True)
class WeightsMatch:
    """The names in a `state_dict` that fit a network, and a phrase on each that does not."""

    fitting: tuple[str, ...]
    missing: tuple[str, ...] = ()
    unexpected: tuple[str, ...] = ()
    unfit: tuple[str, ...] = ()
    """Those that have another shape, or values that cannot be used."""

    @property
    def problems(self) -> tuple[str, ...]:
        return *self.unfit, *self.missing, *self.unexpected

    def describe_problems(self, limit: int = _MAX_LISTED) -> list[str]:
        """List the problems. Beyond `limit` of them, each kind is cut to its share."""
        kinds = [x for x in (self.unfit, self.missing, self.unexpected) if x]
        if len(self.problems) <= limit:
            return list(self.problems)
        listed = [problem for kind in kinds for problem in kind[: limit // len(kinds)]]
        return [*listed, f"and {len(self.problems) - len(listed):,} more"]

    def error(self) -> UserError:
        listed = "; ".join(self.describe_problems())
        return UserError(f"The weights do not fit, so none was loaded: {listed}.")


def match_weights(plan: Plan, weights: Arrays) -> WeightsMatch:
    """Compare a `state_dict` with a plan's names and shapes, and check that it is finite.

    It may lack the plan's extra entries, and may have a tied tensor under just one of its names.
    """
    expected = {name: format_shape(shape) for name, shape in plan.state_shapes.items()}
    aliases = {x.name: x.alias_of for x in plan.extra_state if x.alias_of and x.name in weights}
    present = {*weights, *aliases.values(), *(entry.name for entry in plan.extra_state)}
    missing = [f"{name} ({expected[name]}) is missing" for name in expected if name not in present]
    fitting, unexpected, unfit = [], [], []
    for name, array in weights.items():
        shape = format_shape(array.shape)
        if name not in expected:
            unexpected.append(f"{name:.80} ({shape}) is not in the network")
        elif shape != expected[name]:
            unfit.append(f"{name} is {shape}, not {expected[name]}")
        elif name not in plan.fixed_tensors and not np.isfinite(array).all():
            unfit.append(f"{name} is not finite")
        elif (source := aliases.get(name)) in weights and not np.array_equal(
            array, weights[source], True
        ):
            unfit.append(f"{name} differs from {source}, but the network has one tensor for both")
        else:
            fitting.append(name)
    return WeightsMatch(*map(tuple, (fitting, missing, unexpected, unfit)))
