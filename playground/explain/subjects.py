"""The numbers that can be asked about.

A `moment` is where the number's step begins. Left out, it is that of the number as it is shown.
"""

from dataclasses import dataclass, replace

from playground.model.document import NodePath
from playground.probes.base import SampleChoice
from playground.training.metrics.history import Pin
from playground.training.replay.log import LogPosition
from playground.training.weights import WEIGHT


@dataclass(frozen=True)
class ActivationSubject:
    """One element of a node's output. Its index starts with its sample's row in the batch."""

    path: NodePath
    index: tuple[int, ...]
    gradient: bool = False
    port: int | None = None
    """If given, it is of this input: its value, or the gradient that goes back through it."""
    sample: SampleChoice | None = None
    """A sample that is run alone, as in testing, in place of the step's batch."""
    position: LogPosition | None = None


@dataclass(frozen=True)
class ParameterSubject:
    """The weight that a step begins with; or the gradient, update or optimizer state it makes."""

    element: Pin
    part: str = WEIGHT
    position: LogPosition | None = None


Subject = ActivationSubject | ParameterSubject


def element_of(whole: Subject, index: tuple[int, ...]) -> Subject:
    """The number at an index of a tensor. The loss stands for its target too, and has no index."""
    if isinstance(whole, ParameterSubject):
        return replace(whole, element=replace(whole.element, index=index))
    return replace(whole, index=whole.index + index) if whole.index else whole
