"""A run's state as NumPy arrays: what a project file keeps beside the document."""

from dataclasses import dataclass, field, replace

import numpy as np

from playground.training.records import Phase

Arrays = dict[str, np.ndarray]
TABLES = ("weights", "gradients", "updates", "optimizer", "buffers", "history", "spreads")
"""The fields of `RunState` that hold arrays. A project file has a member named after each."""


@dataclass(frozen=True)
class Position:
    """How far a run has come: `step` updates, `epoch` whole epochs, and `offset` samples more."""

    step: int = 0
    epoch: int = 0
    offset: int = 0


@dataclass(frozen=True)
class RunState:
    """Everything that is needed to continue a run, apart from its document.

    The first three tables are keyed by `ParameterSpec.key`, such as "2.weight". A parameter without
    an entry in `weights` is initialized from the seed. Arrays that an edit has displaced have a
    prefix, which counts from the oldest: "0@2.weight".
    """

    position: Position = Position()
    weights: Arrays = field(default_factory=dict)
    gradients: Arrays = field(default_factory=dict)
    updates: Arrays = field(default_factory=dict)
    """What the last update added to each weight."""
    optimizer: Arrays = field(default_factory=dict)
    """The optimizer's state, keyed by parameter and buffer: "2.weight/momentum_buffer"."""
    buffers: Arrays = field(default_factory=dict)
    """The layers' buffers: "3.running_mean"."""
    history: Arrays = field(default_factory=dict)
    """One float64 table of shape (rows, 5) for each series; see `history.Series`."""
    spreads: Arrays = field(default_factory=dict)
    """Quantiles over steps, keyed as "2.weight/gradient"; see `history.QuantileSeries`."""
    phase: Phase | None = None
    """The last phase that ran."""
    loss: float | None = None
    """The loss of the last forward pass."""
    forwarded: bool = False
    """Whether a forward pass is waiting for its backward pass."""

    @property
    def size(self) -> int:
        """The size of all the arrays, in bytes."""
        return sum(array.nbytes for table in TABLES for array in getattr(self, table).values())

    def without_history(self) -> "RunState":
        return replace(self, history={}, spreads={})
