"""The log of everything that was done to a run, apart from plain steps. See Note [Replay]."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

import engine
from engine.kernels import sets
from playground.model.document import Document
from playground.training.devices import CPU
from playground.training.metrics.history import Pin
from playground.training.pretrained import follow_edits
from playground.training.records import Phase
from playground.training.state import Arrays, RunState

MAX_RUNS = 100


class LogPosition(NamedTuple):
    """A point in a run: the number of updates made, and the number of logged events applied."""

    step: int
    events: int


START = LogPosition(0, 0)


@dataclass(frozen=True)
class Checkpoint:
    """A run's state at one position, from which replay can start."""

    position: LogPosition
    state: RunState
    permanent: bool = False
    """Whether it is kept whatever the budget, because a saved run may have to begin with it."""

    @cached_property
    def size(self) -> int:
        return self.state.size


@dataclass(frozen=True)
class WeightEdit:
    """One weight that the user has set to a value."""

    element: Pin
    value: float


@dataclass(frozen=True)
class NeuronMove:
    """A neuron that has moved from one index to another, in the Linear with the id `node`."""

    node: int
    source: int
    target: int


@dataclass(frozen=True, eq=False)
class LoadedWeights:
    """A `state_dict`, or the part of it that fits, that was loaded from a file."""

    weights: Arrays


UserWeights = WeightEdit | NeuronMove | LoadedWeights
Action = Document | Phase | UserWeights
"""What a log can hold. A document is an edit that affects training; a phase was run by hand."""


@dataclass(frozen=True)
class LogEvent:
    """An action, and the step at which it happened."""

    step: int
    action: Action
    note: str = field(default="", compare=False)
    """A description of the action, for the timeline."""


def arithmetic_id(device: str, kernels: str) -> str:
    """Identify all that determines rounding. On a GPU this is empty, as no two runs need agree."""
    return _cpu_arithmetic(sets.usable(kernels)) if device == CPU else ""


@cache
def _cpu_arithmetic(kernels: str) -> str:
    from threadpoolctl import threadpool_info

    blas = [x.get("architecture", "") for x in threadpool_info() if x["user_api"] == "blas"]
    parts = [version("network-playground"), np.__version__, *blas[:1], kernels]
    if kernels == sets.NUMBA:  # Its code is made for the processor's widest vectors.
        features = np.show_config("dicts")["SIMD Extensions"].get("found", [])
        parts += version("numba"), *features[-1:]
    return " ".join(parts)


@dataclass(frozen=True)
class RunLog:
    """The document that a run began with, and the events since."""

    document: Document
    events: tuple[LogEvent, ...] = ()
    threads: int = field(default_factory=engine.get_num_threads)
    arithmetic: str = ""
    """The `arithmetic_id` of all the run's steps, or empty if they differ."""
    kernels: str = field(default_factory=engine.get_kernel_set)
    """The kernel set that the run uses, wherever it can be had."""

    def document_at(self, events: int) -> Document:
        """Return the document that was in use after the first `events` events."""
        index = self._last_edit(events)
        return self.document if index is None else self.events[index].action  # type: ignore[return-value]

    def with_document(self, events: int, document: Document) -> "RunLog":
        """Replace `document_at(events)` by a document that trains the same."""
        if (index := self._last_edit(events)) is None:
            return replace(self, document=document)
        event = replace(self.events[index], action=document)
        return replace(self, events=(*self.events[:index], event, *self.events[index + 1 :]))

    def _last_edit(self, events: int) -> int | None:
        edits = (i for i in reversed(range(events)) if isinstance(self.events[i].action, Document))
        return next(edits, None)

    def documents(self, events: int | None = None) -> list[Document]:
        """List the documents in turn: all, or those up to the first `events` events."""
        actions = (event.action for event in self.events[:events])
        return [self.document, *(x for x in actions if isinstance(x, Document))]

    def map_documents(self, change: Callable[[Document], Document]) -> "RunLog":
        """Apply a change to every document. The change must not affect training."""
        events = (
            replace(x, action=change(x.action)) if isinstance(x.action, Document) else x
            for x in self.events
        )
        return replace(self, document=change(self.document), events=tuple(events))

    def after_update(self, step: int) -> LogPosition:
        """Return the position just after the update that reached `step`."""
        return LogPosition(step, bisect_left(self.events, step, key=lambda event: event.step))

    def before_update(self, step: int) -> LogPosition:
        """Return the position just before the update, or the whole step, that reached `step`."""
        count = self.after_update(step).events
        is_manual = count > 0 and self.events[count - 1] == LogEvent(step - 1, Phase.UPDATE)
        return LogPosition(step - 1, count - 1 if is_manual else count)

    def next_action(self, position: LogPosition) -> Action | None:
        """Return what was done next after a position, or None if that was a plain step."""
        later = self.events[position.events : position.events + 1]
        return later[0].action if later and later[0].step <= position.step else None


def is_pretrained(pretrained: RunState | None, log: RunLog | None) -> bool:
    """Whether a run's weights stem from imported or loaded ones."""
    loads = (isinstance(event.action, LoadedWeights) for event in (log.events if log else ()))
    return bool(pretrained and pretrained.weights) or any(loads)


@dataclass(frozen=True)
class SavedRun:
    """A run as a project file holds it. Without a log, it cannot rewind beyond its state."""

    document: Document
    state: RunState = field(default_factory=RunState)
    log: RunLog | None = None
    name: str = "Run 1"
    number: int = 1
    """Identifies the run within its project, and gives the runs their order."""
    origin: RunState | None = None
    """The state with which the log begins, or None if `pretrained` and the seed determine that."""
    hidden: bool = False
    """Whether the plots leave this run out while another is open."""
    ended: bool = False
    """Whether Reset or a new split ended it, and it has not been named, shown or opened since."""
    seconds: float = 0.0
    """How long its steps took, or infinity if that is unknown."""
    pins: Mapping[Pin, tuple[np.ndarray, ...]] = field(default_factory=dict)
    """Each pinned weight's value, gradient and update, as `Series` tables."""
    checkpoints: tuple[Checkpoint, ...] = ()
    """The permanent checkpoints."""
    rewind_points: tuple[Checkpoint, ...] = ()
    """Further checkpoints, which only make rewinding quicker. A file keeps a few of them."""
    trained_keys: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    """The hashes of the earlier data's samples that it was trained on; see `TrainedSamples`."""
    pretrained: RunState | None = None
    """The imported or loaded weights of step 0, keyed for the log's first document.

    A `state` that has no weights stands for these.
    """

    @property
    def is_pretrained(self) -> bool:
        return is_pretrained(self.pretrained, self.log)

    @property
    def latest_state(self) -> RunState:
        """`state`, with the pretrained weights if the run still has no others."""
        if self.state.weights or (first := self.pretrained) is None:
            return self.state
        return replace(
            self.state, weights=first.weights, updates=first.updates, buffers=first.buffers
        )

    def without_first_events(self, events: int) -> "SavedRun":
        """Drop at least the first `events` events from the log, and the steps before them."""
        start = next((x for x in self.checkpoints if x.position.events >= events), None)
        if self.log is None or start is None:
            pretrained = follow_edits(self.pretrained, self.log.documents() if self.log else ())
            return replace(
                self, log=None, origin=None, checkpoints=(), rewind_points=(), pretrained=pretrained
            )
        first = start.position.events
        pretrained = follow_edits(self.pretrained, self.log.documents(first))
        log = replace(
            self.log, document=self.log.document_at(first), events=self.log.events[first:]
        )

        def later(checkpoints: tuple[Checkpoint, ...]) -> tuple[Checkpoint, ...]:
            return tuple(
                replace(x, position=LogPosition(x.position.step, x.position.events - first))
                for x in checkpoints
                if x.position > start.position
            )

        return replace(
            self, log=log, origin=start.state, checkpoints=later(self.checkpoints),
            rewind_points=later(self.rewind_points), pretrained=pretrained,
        )  # fmt: skip
