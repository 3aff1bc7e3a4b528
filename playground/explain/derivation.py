"""The records that make up an explanation. Its arithmetic is done in float64."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from playground.explain.subjects import ActivationSubject, Subject
from playground.layers.formulas import substitute
from playground.probes.inputs import InputPreview
from playground.probes.tensor_images import TensorImage

_MAX_SHOWN_IN_FULL = 12
_LARGEST_SHOWN = 8
"""A sum that is too long to show in full shows this many of its largest terms."""


@dataclass(frozen=True)
class Factor:
    """A named number in an explanation, which may link to an explanation of its own."""

    label: str
    value: float
    link: Subject | None = None
    rule: str = ""
    """For a local derivative, what it is in symbols: "fc2.weight[0, 1]"."""


@dataclass(frozen=True)
class Term:
    """One term of a sum. `pattern` has a numbered field for each factor, as in "({0} − {1})²"."""

    pattern: str
    factors: tuple[Factor, ...]
    value: float
    note: str = ""

    @property
    def with_labels(self) -> str:
        return self.pattern.format(*(factor.label for factor in self.factors))


def product(*factors: Factor, note: str = "") -> Term:
    pattern = " × ".join(f"{{{index}}}" for index in range(len(factors)))
    return Term(pattern, factors, prod(factor.value for factor in factors), note)


def formula_term(formula: str, symbols: dict[str, Factor], value: float, note: str = "") -> Term:
    """The term that a layer's formula gives when factors take the place of its symbols."""
    fields = {symbol: f"{{{index}}}" for index, symbol in enumerate(symbols)}
    return Term(substitute(formula, fields).replace("·", "×"), (*symbols.values(),), value, note)


@dataclass(frozen=True)
class Equation:
    """One line of arithmetic: a sum, whose smallest terms may be given as one remainder."""

    name: str
    caption: str
    """A description in words. The arithmetic is in the terms."""
    terms: tuple[Term, ...]
    omitted: int = 0
    """How many terms make up the remainder."""
    remainder: float = 0.0

    @property
    def total(self) -> float:
        return sum(term.value for term in self.terms) + self.remainder

    @property
    def factor(self) -> Factor:
        """The result, for use in a later equation."""
        return Factor(self.name, self.total)


def equation(name: str, caption: str, *terms: Term) -> Equation:
    return Equation(name, caption, terms)


def magnitude_order(values: np.ndarray) -> np.ndarray:
    """The indices of values by falling magnitude. NaN comes first."""
    return np.argsort(-np.nan_to_num(np.abs(values), nan=np.inf), kind="stable")


def largest_indices(values: np.ndarray) -> list[int]:
    """The indices of the values to show, in `magnitude_order`."""
    order = magnitude_order(values)
    return list(map(int, order[: _LARGEST_SHOWN if len(values) > _MAX_SHOWN_IN_FULL else None]))


def sum_equation(
    name: str, caption: str, values: np.ndarray, term: Callable[[int], Term], *extra: Term
) -> Equation:
    """The sum of `values` and `extra`. `term` writes out a value, and is called for the largest."""
    shown = largest_indices(values)
    rest = np.delete(values, shown)
    return Equation(name, caption, (*map(term, shown), *extra), len(rest), float(rest.sum()))


@dataclass(frozen=True)
class ReceptiveField:
    """The part of an input that one output was computed from."""

    title: str
    image: TensorImage
    highlighted: np.ndarray
    """Flat indices into the tensor that the image shows."""
    subject: ActivationSubject
    """The tensor that the image shows. Append a cell's index to get that cell's subject."""


@dataclass(frozen=True)
class SampleContribution:
    """One sample's part of a parameter's gradient."""

    label: str
    value: float
    thumbnail: InputPreview
    link: Subject


@dataclass(frozen=True)
class Derivation:
    """How a number came about, as equations that build on each other."""

    equations: Sequence[Equation] = ()
    note: str = ""
    result_name: str | None = None
    """The name of the equation that gives the number, if that is not the last."""
    sensitivities: Sequence[Term] = ()
    """For a layer with no equations: inputs, each with the output's derivative. They are no sum."""
    receptive_field: ReceptiveField | None = None
    contributions: Sequence[SampleContribution] = ()
    formula: str = ""
    """The layer's general formula, of which the equations are one instance."""

    @property
    def total(self) -> float | None:
        totals = [line.total for line in self.equations if self.result_name in (None, line.name)]
        return totals[-1] if totals else None


@dataclass(frozen=True)
class Explanation:
    """One number of a run, with its derivation and links to related numbers."""

    subject: Subject
    """The number that is explained, with its position in the run filled in."""
    title: str
    value: float | None
    """The value that the engine computed."""
    when: str
    derivation: Derivation
    related: Sequence[tuple[str, Subject]]
    unit: int | None = None
    """The feature or channel of an activation that can be silenced."""
