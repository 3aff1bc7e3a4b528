"""A run at rest, as plain host arrays: what a project file keeps beside the document."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Position:
    """`step` counts updates; `offset` counts the samples already used in the current `epoch`."""

    step: int = 0
    epoch: int = 0
    offset: int = 0


@dataclass(frozen=True)
class RunState:
    """The first three tables are keyed by `ParameterSpec.key`, such as "2.weight".

    A parameter without an entry in `weights` starts from its seed.
    """

    position: Position = Position()
    weights: Arrays = field(default_factory=dict)
    gradients: Arrays = field(default_factory=dict)
    updates: Arrays = field(default_factory=dict)
    """What the last update added to each weight."""
    optimizer: Arrays = field(default_factory=dict)
    """Keyed by parameter and slot: "2.weight/momentum_buffer"."""
    buffers: Arrays = field(default_factory=dict)
    """What layers keep besides parameters: "3.running_mean"."""
    history: Arrays = field(default_factory=dict)
    """One float64 table of shape (rows, 5) for each series; see `history.Series`."""
