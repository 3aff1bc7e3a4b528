"""A run at rest, as plain host arrays: what a project file keeps beside the document."""

from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import NDArray

from playground.training.records import Phase

Arrays = dict[str, NDArray[Any]]
PARAMETER_TABLES = ("weights", "gradients", "updates", "optimizer", "buffers")
TABLES = (*PARAMETER_TABLES, "history", "spreads")


@dataclass(frozen=True)
class Position:
    """`step` counts updates; `offset` counts the samples already used in the current `epoch`."""

    step: int = 0
    epoch: int = 0
    offset: int = 0


@dataclass(frozen=True)
class RunState:
    """The first three tables are keyed by `ParameterSpec.key`, such as "2.weight".

    A parameter without an entry in `weights` starts from its seed. Arrays that an edit has
    displaced have a prefix, which counts from the oldest: "0@2.weight".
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
    spreads: Arrays = field(default_factory=dict)
    """Keyed by parameter and part, "2.weight/gradient"; see `history.Spread`."""
    phase: Phase | None = None
    """The last one that ran."""
    loss: float | None = None
    """Of the last forward pass."""
    forwarded: bool = False
    """Whether a forward pass is waiting for its backward pass."""

    @property
    def size(self) -> int:
        """In bytes."""
        return sum(array.nbytes for table in TABLES for array in getattr(self, table).values())

    def without_history(self) -> "RunState":
        return replace(self, history={}, spreads={})
