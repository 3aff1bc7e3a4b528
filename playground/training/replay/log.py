"""Everything that was done to a run, apart from its plain steps. See Note [Replay]."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import engine
from playground.model.document import Document
from playground.training.devices import CPU
from playground.training.metrics.history import Pin
from playground.training.records import Phase
from playground.training.state import Arrays, RunState

MAX_RUNS = 100


class LogPosition(NamedTuple):
    """A point in a run: so many updates made, and so many events applied."""

    step: int
    events: int


START = LogPosition(0, 0)


@dataclass(frozen=True)
class Checkpoint:
    position: LogPosition
    state: RunState
    permanent: bool = False
    """Whether it is kept whatever the budget: a saved run may have to begin with it."""

    @cached_property
    def size(self) -> int:
        return self.state.size


@dataclass(frozen=True)
class WeightEdit:
    """A weight that was set by hand."""

    element: Pin
    value: float


@dataclass(frozen=True, eq=False)
class LoadedWeights:
    """A whole `state_dict`, from elsewhere."""

    weights: Arrays


Action = Document | Phase | WeightEdit | LoadedWeights
"""A document is an edit that bears on training, and a phase one that was run by hand."""


@dataclass(frozen=True)
class LogEvent:
    step: int
    action: Action
    note: str = field(default="", compare=False)
    """What it was, in words."""


@cache
def arithmetic_id(device: str) -> str:
    """Names all that decides how numbers are rounded. On a GPU, no two runs need round alike."""
    from threadpoolctl import threadpool_info

    kernels = [x.get("architecture", "") for x in threadpool_info() if x["user_api"] == "blas"]
    parts = version("network-playground"), np.__version__, *kernels[:1]
    return " ".join(parts) if device == CPU else ""


@dataclass(frozen=True)
class RunLog:
    document: Document
    """The one that the run began with."""
    events: tuple[LogEvent, ...] = ()
    threads: int = field(default_factory=engine.get_num_threads)
    arithmetic: str = ""
    """That of all its steps, or empty if they differ."""

    def document_at(self, events: int) -> Document:
        at = self._last_edit(events)
        return self.document if at is None else self.events[at].action  # type: ignore[return-value]

    def with_document(self, events: int, document: Document) -> "RunLog":
        """With another in place of `document_at`, which must train the same."""
        if (at := self._last_edit(events)) is None:
            return replace(self, document=document)
        event = replace(self.events[at], action=document)
        return replace(self, events=(*self.events[:at], event, *self.events[at + 1 :]))

    def _last_edit(self, events: int) -> int | None:
        edits = (
            at for at in reversed(range(events)) if isinstance(self.events[at].action, Document)
        )
        return next(edits, None)

    def documents(self) -> list[Document]:
        return [self.document, *(x.action for x in self.events if isinstance(x.action, Document))]

    def map_documents(self, change: Callable[[Document], Document]) -> "RunLog":
        """With each of its documents changed, in a way that has no bearing on training."""
        events = (
            replace(x, action=change(x.action)) if isinstance(x.action, Document) else x
            for x in self.events
        )
        return replace(self, document=change(self.document), events=tuple(events))

    def after_update(self, step: int) -> LogPosition:
        """Just after the update that reached a step."""
        return LogPosition(step, bisect_left(self.events, step, key=lambda event: event.step))

    def before_update(self, step: int) -> LogPosition:
        """Just before the update, or the whole step, that reached `step`."""
        count = self.after_update(step).events
        by_hand = count > 0 and self.events[count - 1] == LogEvent(step - 1, Phase.UPDATE)
        return LogPosition(step - 1, count - by_hand)

    def next_action(self, moment: LogPosition) -> Action | None:
        """What was done next, unless that was a plain step."""
        later = self.events[moment.events : moment.events + 1]
        return later[0].action if later and later[0].step <= moment.step else None


@dataclass(frozen=True)
class SavedRun:
    """A run at rest. Without a log, it cannot go back beyond its state."""

    document: Document
    state: RunState = field(default_factory=RunState)
    log: RunLog | None = None
    name: str = "Run 1"
    number: int = 1
    """It tells the runs of a project apart, and gives their order."""
    origin: RunState | None = None
    """The state with which its log begins, unless that follows from the seed."""
    hidden: bool = False
    """Whether the plots leave it out while another run is open."""
    ended: bool = False
    """Whether Reset or a new split ended it, and nobody has named, shown or opened it since."""
    seconds: float = 0.0
    """How long its steps took. Infinite if that is unknown."""
    pins: Mapping[Pin, tuple[NDArray[Any], ...]] = field(default_factory=dict)
    """Each pinned weight's value, gradient and update, as tables of a history."""
    checkpoints: tuple[Checkpoint, ...] = ()
    """The permanent ones."""
    trained_keys: NDArray[Any] = field(default_factory=lambda: np.empty(0, np.uint64))
    """Of the samples of earlier data that it has been trained on. See `exposure.py`."""

    def without_first_events(self, events: int) -> "SavedRun":
        """With a log that leaves out at least its first so many events, and all before them."""
        start = next((x for x in self.checkpoints if x.position.events >= events), None)
        if self.log is None or start is None:
            return replace(self, log=None, origin=None, checkpoints=())
        first = start.position.events
        log = replace(
            self.log, document=self.log.document_at(first), events=self.log.events[first:]
        )
        later = tuple(
            replace(x, position=LogPosition(x.position.step, x.position.events - first))
            for x in self.checkpoints
            if x.position.events > first
        )
        return replace(self, log=log, origin=start.state, checkpoints=later)
