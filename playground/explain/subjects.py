"""The numbers that can be asked about.

A `moment` is where the number's step begins. Left out, it is that of the number as it is shown.
"""

from dataclasses import dataclass, replace

from playground.model.document import Path
from playground.probes.base import Pick
from playground.training.history import Pin
from playground.training.log import Moment
from playground.training.weights import WEIGHT


@dataclass(frozen=True)
class Activation:
    """One element of a node's output. Its index starts with its sample's row in the batch."""

    path: Path
    index: tuple[int, ...]
    gradient: bool = False
    port: int | None = None
    """If given, it is of this input: its value, or the gradient that goes back through it."""
    pick: Pick | None = None
    """A sample that is run alone, as in testing, in place of the step's batch."""
    moment: Moment | None = None


@dataclass(frozen=True)
class Weight:
    """The weight that a step begins with; or the gradient, update or optimizer state it makes."""

    element: Pin
    part: str = WEIGHT
    moment: Moment | None = None


Subject = Activation | Weight


def element_of(whole: Subject, index: tuple[int, ...]) -> Subject:
    """The number at an index of a tensor. The loss stands for its target too, and has no index."""
    if isinstance(whole, Weight):
        return replace(whole, element=replace(whole.element, index=index))
    return replace(whole, index=whole.index + index) if whole.index else whole
