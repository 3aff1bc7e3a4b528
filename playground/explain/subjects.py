"""The numbers that a user can ask to have explained.

A subject's `position` is where the number's step begins in the run's log. If it is None, the
subject is the number as the window shows it.
"""

from dataclasses import dataclass, replace

from playground.model.document import NodePath
from playground.probes.base import SampleChoice
from playground.training.metrics.history import Pin
from playground.training.replay.log import LogPosition
from playground.training.weights import WEIGHT


@dataclass(frozen=True)
class ActivationSubject:
    """One element of a node's output, or its gradient. The index starts with the batch row."""

    path: NodePath
    index: tuple[int, ...]
    gradient: bool = False
    port: int | None = None
    """If given, the element is of this input, and its gradient is what goes back through it."""
    sample: SampleChoice | None = None
    """A sample that is run alone in evaluation mode, in place of the step's batch."""
    position: LogPosition | None = None
    output: int = 0
    """Which of the node's outputs the element is of."""
    objective: int | None = None
    """The turn of the step. None is the one that is shown, or else the first that runs the node."""


@dataclass(frozen=True)
class ParameterSubject:
    """One weight at the start of a step, or its gradient, update or optimizer state in the step."""

    element: Pin
    part: str = WEIGHT
    position: LogPosition | None = None
    objective: int = 0
    """For the weight itself: the turn of the step at whose start it is taken."""


Subject = ActivationSubject | ParameterSubject


@dataclass(frozen=True)
class Highlight:
    """The way from the loss to one weight, which the canvas and the neurons light up."""

    element: Pin
    nodes: frozenset[NodePath]
    """Every node on the way, from the weight's own to the loss. A wire between two is on it."""
    units: frozenset[tuple[NodePath, int]] = frozenset()
    """The outputs that it passes through, and the weight's input, by flat index in a sample."""


def element_of(tensor: Subject, index: tuple[int, ...]) -> Subject:
    """The subject at an index of a tensor. The loss has no index, and stands for its target too."""
    if isinstance(tensor, ParameterSubject):
        return replace(tensor, element=replace(tensor.element, index=index))
    return replace(tensor, index=tensor.index + index) if tensor.index else tensor
