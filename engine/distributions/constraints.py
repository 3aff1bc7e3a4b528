"""The sets of values that parameters and samples may take."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

import engine
from engine._tensor import Tensor

__all__ = [
    "Constraint",
    "boolean",
    "greater_than",
    "independent",
    "integer_interval",
    "interval",
    "less_than",
    "lower_cholesky",
    "multinomial",
    "nonnegative",
    "one_hot",
    "positive",
    "positive_definite",
    "real",
    "real_vector",
    "simplex",
    "unit_interval",
]


@dataclass(frozen=True, repr=False)
class Constraint:
    """A set of values.

    Args:
        description: What its members are, for messages.
        test: Says which elements of a tensor, or which whole members, are allowed.
        event_dim: The number of dimensions, from the right, that make up one member.
        is_discrete: Whether the members are whole numbers.
    """

    description: str
    test: Callable[[Tensor], Tensor]
    event_dim: int = 0
    is_discrete: bool = False

    def check(self, value: Tensor) -> Tensor:
        """Return whether each member of a batch is in the set."""
        allowed = self.test(value.detach())
        while allowed.ndim > max(value.ndim - self.event_dim, 0):
            allowed = allowed.all(-1)
        return allowed

    def __repr__(self) -> str:
        return f"Constraint({self.description})"


def greater_than(lower_bound: Tensor | float) -> Constraint:
    """The numbers above a bound."""
    return Constraint(f"above {_text(lower_bound)}", lambda x: x > lower_bound)


def less_than(upper_bound: Tensor | float) -> Constraint:
    """The numbers below a bound."""
    return Constraint(f"below {_text(upper_bound)}", lambda x: x < upper_bound)


def interval(lower_bound: Tensor | float, upper_bound: Tensor | float) -> Constraint:
    """The numbers between two bounds, which are included."""
    description = f"from {_text(lower_bound)} to {_text(upper_bound)}"
    return Constraint(description, lambda x: (x >= lower_bound) & (x <= upper_bound))


def integer_interval(lower_bound: int, upper_bound: int) -> Constraint:
    """The whole numbers between two bounds, which are included."""
    within = interval(lower_bound, upper_bound)
    return Constraint(
        f"whole numbers {within.description}", lambda x: within.test(x) & (x == x.long()), 0, True
    )


def multinomial(upper_bound: int) -> Constraint:
    """The vectors of counts that sum to at most a bound."""
    description = f"counts that sum to at most {upper_bound}"
    return Constraint(description, lambda x: (x >= 0).all(-1) & (x.sum(-1) <= upper_bound), 1, True)


def independent(base_constraint: Constraint, reinterpreted_batch_ndims: int) -> Constraint:
    """The tensors with some more dimensions, all of whose parts meet a constraint."""
    return replace(base_constraint, event_dim=base_constraint.event_dim + reinterpreted_batch_ndims)


def _text(bound: Tensor | float) -> str:
    # Printing a tensor is slow, and a distribution makes its constraints even when all is well.
    return "its bound" if isinstance(bound, Tensor) else str(bound)


def _is_positive_definite(x: Tensor) -> Tensor:
    smallest = np.linalg.eigvalsh(x.nan_to_num().numpy(force=True))[..., 0]
    is_symmetric = engine.isclose(x, x.mT, atol=1e-6).all(-1).all(-1)
    return is_symmetric & engine.tensor(smallest > 0, device=x.device)


def _is_lower_cholesky(x: Tensor) -> Tensor:
    is_diagonal = engine.eye(x.shape[-1], device=x.device) == 1
    return (x == x.tril()) & ((x > 0) | ~is_diagonal)


real = Constraint("numbers other than NaN", lambda x: x == x)
real_vector = independent(real, 1)
positive = greater_than(0)
nonnegative = Constraint("at least 0", lambda x: x >= 0)
unit_interval = interval(0, 1)
boolean = Constraint("0 or 1", lambda x: (x == 0) | (x == 1), 0, True)
simplex = Constraint(
    "at least 0, with a sum of 1", lambda x: (x >= 0).all(-1) & ((x.sum(-1) - 1).abs() < 1e-4), 1
)
one_hot = Constraint(
    "a single 1 among zeros", lambda x: boolean.test(x).all(-1) & (x.sum(-1) == 1), 1, True
)
positive_definite = Constraint("symmetric and positive definite", _is_positive_definite, 2)
lower_cholesky = Constraint("lower triangular, with a positive diagonal", _is_lower_cholesky, 2)
