"""What an explanation is made of. Its arithmetic is in float64, and apart from the engine's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.explain.subjects import ActivationSubject, Subject
from playground.probes.inputs import InputPreview
from playground.probes.tensor_images import TensorImage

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
    note: str = ""


def product(*factors: Factor, about: str = "") -> Term:
    pattern = " × ".join(f"{{{at}}}" for at in range(len(factors)))
    return Term(pattern, factors, prod(each.value for each in factors), about)


@dataclass(frozen=True)
class Equation:
    """One line of arithmetic: a sum, of which the smallest terms may be given as one."""

    name: str
    caption: str
    """In words. The arithmetic is in the terms."""
    terms: tuple[Term, ...]
    omitted: int = 0
    remainder: float = 0.0

    @property
    def total(self) -> float:
        return sum(term.value for term in self.terms) + self.remainder

    @property
    def factor(self) -> Factor:
        return Factor(self.name, self.total)


def equation(name: str, caption: str, *terms: Term) -> Equation:
    return Equation(name, caption, terms)


def largest_indices(values: NDArray[Any]) -> list[int]:
    """The places of those to show, by falling magnitude. NaN comes first."""
    order = np.argsort(-np.nan_to_num(np.abs(values), nan=np.inf), kind="stable")
    return order[: _LARGEST_SHOWN if len(values) > _ALL_SHOWN else None].tolist()  # type: ignore[no-any-return]


def sum_equation(
    name: str, caption: str, values: NDArray[Any], term: Callable[[int], Term], *extra: Term
) -> Equation:
    """`term` spells out one of the values, and is asked only for the largest."""
    shown = largest_indices(values)
    rest = np.delete(values, shown)
    return Equation(name, caption, (*map(term, shown), *extra), len(rest), float(rest.sum()))


@dataclass(frozen=True)
class ReceptiveField:
    """The part of an input that an output was made from."""

    title: str
    picture: TensorImage
    highlighted: NDArray[Any]
    """Flat positions within the picture's tensor."""
    subject: ActivationSubject
    """With the index of that tensor, which a cell's own completes."""


@dataclass(frozen=True)
class SampleContribution:
    """One sample's part in a gradient."""

    label: str
    value: float
    thumbnail: InputPreview
    link: Subject


@dataclass(frozen=True)
class Derivation:
    """Workings build on each other. The last gives the number, unless `answer` names one."""

    equations: Sequence[Equation] = ()
    note: str = ""
    result_name: str | None = None
    sensitivities: Sequence[Term] = ()
    """For a layer without arithmetic of its own here: slopes and inputs, which make no sum."""
    receptive_field: ReceptiveField | None = None
    contributions: Sequence[SampleContribution] = ()
    formula: str = ""
    """The layer's, of which the workings are one instance."""

    @property
    def total(self) -> float | None:
        found = [each.total for each in self.equations if self.result_name in (None, each.name)]
        return found[-1] if found else None


@dataclass(frozen=True)
class Explanation:
    subject: Subject
    """With its moment."""
    title: str
    value: float | None
    """The engine's."""
    when: str
    derivation: Derivation
    related: Sequence[tuple[str, Subject]]
    unit: int | None = None
    """For an activation that can be silenced, its feature or channel."""
