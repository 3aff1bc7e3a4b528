"""What an explanation is made of. Its arithmetic is in float64, and apart from the engine's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.explain.subjects import Activation, Subject
from playground.probes.inputs import Portrait
from playground.probes.pictures import Picture

_ALL_SHOWN, _LARGEST_SHOWN = 12, 8


@dataclass(frozen=True)
class Factor:
    label: str
    value: float
    link: Subject | None = None


@dataclass(frozen=True)
class Term:
    """`pattern` has a numbered place for each factor: "({0} − {1})²"."""

    pattern: str
    factors: tuple[Factor, ...]
    value: float
    about: str = ""


def product(*factors: Factor, about: str = "") -> Term:
    pattern = " × ".join(f"{{{at}}}" for at in range(len(factors)))
    return Term(pattern, factors, prod(each.value for each in factors), about)


@dataclass(frozen=True)
class Working:
    """One line of arithmetic: a sum, of which the smallest terms may be given as one."""

    name: str
    caption: str
    """In words. The arithmetic is in the terms."""
    terms: tuple[Term, ...]
    others: int = 0
    remainder: float = 0.0

    @property
    def total(self) -> float:
        return sum(term.value for term in self.terms) + self.remainder

    @property
    def factor(self) -> Factor:
        return Factor(self.name, self.total)


def line(name: str, caption: str, *terms: Term) -> Working:
    return Working(name, caption, terms)


def largest(values: NDArray[Any]) -> list[int]:
    """The places of those to show, by falling magnitude. NaN comes first."""
    order = np.argsort(-np.nan_to_num(np.abs(values), nan=np.inf), kind="stable")
    return order[: _LARGEST_SHOWN if len(values) > _ALL_SHOWN else None].tolist()  # type: ignore[no-any-return]


def summed(
    name: str, caption: str, values: NDArray[Any], term: Callable[[int], Term], *extra: Term
) -> Working:
    """`term` spells out one of the values, and is asked only for the largest."""
    shown = largest(values)
    rest = np.delete(values, shown)
    return Working(name, caption, (*map(term, shown), *extra), len(rest), float(rest.sum()))


@dataclass(frozen=True)
class Field:
    """The part of an input that an output was made from."""

    title: str
    picture: Picture
    lit: NDArray[Any]
    """Flat positions within the picture's tensor."""
    whole: Activation
    """With the index of that tensor, which a cell's own completes."""


@dataclass(frozen=True)
class Share:
    """One sample's part in a gradient."""

    label: str
    value: float
    portrait: Portrait
    link: Subject


@dataclass(frozen=True)
class Account:
    """Workings build on each other. The last gives the number, unless `answer` names one."""

    workings: Sequence[Working] = ()
    note: str = ""
    answer: str | None = None
    sensitivities: Sequence[Term] = ()
    """For a layer without arithmetic of its own here: slopes and inputs, which make no sum."""
    field: Field | None = None
    shares: Sequence[Share] = ()
    formula: str = ""
    """The layer's, of which the workings are one instance."""

    @property
    def total(self) -> float | None:
        found = [each.total for each in self.workings if self.answer in (None, each.name)]
        return found[-1] if found else None


@dataclass(frozen=True)
class Explanation:
    subject: Subject
    """With its moment."""
    title: str
    value: float | None
    """The engine's."""
    when: str
    account: Account
    related: Sequence[tuple[str, Subject]]
    unit: int | None = None
    """For an activation that can be silenced, its feature or channel."""
