"""The snapshot of a run that the window receives, and the scheduling of its probes."""

import traceback
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, NamedTuple, TypeVar

from playground.errors import UserError
from playground.model.document import NodePath
from playground.probes.base import Probe, ProbeContext, ProbeSource, SourceProbe
from playground.training import devices
from playground.training.diagnostics.health import Finding
from playground.training.records import Phase, Scores
from playground.training.replay.log import START, LogPosition
from playground.training.replay.recorded_step import NodeStop
from playground.training.replay.session import Session

R = TypeVar("R")

_MAX_TIME_FRACTION = 0.08
"""The largest fraction of a training run's time that goes to probes."""


class ProbeResult(NamedTuple):
    """A probe's result, and the step at which it was computed."""

    value: Any
    step: int


class TaskProgress(NamedTuple):
    """The title of a long task, and the fraction of it that is done."""

    title: str
    fraction: float
    can_cancel: bool = True


@dataclass(frozen=True)
class RunLocation:
    """Which run is open, and the position in it that is shown."""

    run: int = 1
    position: LogPosition = START
    span: tuple[int, int] = (0, 0)
    """The first step that the run can rewind to, and its last step."""
    is_rewound: bool = False
    is_exact: bool = True
    stop: NodeStop | None = None
    run_count: int = 0
    """How many runs the project has."""
    best_step: int | None = None
    """The step with the lowest validation loss."""
    is_pretrained: bool = False
    """Whether the run's weights stem from imported or loaded ones."""


@dataclass(frozen=True)
class Snapshot:
    """All that the window knows about the open run at one time."""

    step: int = 0
    epoch: float = 0.0
    phase: Phase | None = None
    """The last phase that ran."""
    loss: float | None = None
    """The loss of the last forward pass."""
    scores: Scores | None = None
    """The latest scores, which may be some steps old while training."""
    device: str = devices.CPU
    findings: tuple[Finding, ...] = ()
    data_problem: str | None = None
    """Why the data cannot be loaded."""
    location: RunLocation = RunLocation()
    task: TaskProgress | None = None
    results: Mapping[Probe[Any], ProbeResult] = field(default_factory=dict)
    losses: Mapping[NodePath, float] = field(default_factory=dict)
    """Each loss of the last forward pass, without its weight."""
    finished_trials: int | None = None
    """How many of the sweep's trials have ended, or None if the project has no sweep."""

    @classmethod
    def from_session(
        cls,
        session: Session,
        problem: str | None,
        task: TaskProgress | None,
        results: Mapping[Probe[Any], ProbeResult],
    ) -> "Snapshot":
        trainer, run = session.shown_trainer, session.run
        stop = session.cursor.stop if session.cursor else None
        position, span = trainer.position, (run.start.step, run.end.step)
        location = RunLocation(
            run.number, session.position, span, session.is_rewound, run.is_exact, stop,
            len(session.runs), run.trainer.monitor.history.best_step, run.is_pretrained,
        )  # fmt: skip
        return cls(
            position.step, position.epoch + position.offset / trainer.plan.data.train_size,
            trainer.phase, trainer.monitor.loss, trainer.evaluator.scores, trainer.device,
            session.trainer.monitor.findings if session.is_rewound else run.findings, problem,
            location, task, results, trainer.context.latest.losses,
        )  # fmt: skip

    def result_of(self, kind: type[Probe[R]]) -> R | None:
        """Return the result of any probe of this class."""
        return next((x.value for probe, x in self.results.items() if isinstance(probe, kind)), None)


def _applies(probe: Probe[Any], context: ProbeSource) -> bool:
    return isinstance(context, ProbeContext) or isinstance(probe, SourceProbe)


def run_probe(probe: Probe[R], context: ProbeSource) -> R | None:
    """Run a probe. Missing data or a full device gives None, so the other views still show."""
    if not isinstance(context, ProbeContext):
        return probe.compute(context) if isinstance(probe, SourceProbe) else None
    context.trainer.monitor.flush()
    if context.plan.program is not None or not probe.runs_network:
        with suppress(MemoryError, UserError), devices.as_memory_error():
            return probe.compute(context)
    return None


class ProbeScheduler:
    """Reruns a probe only when the run has moved, and during training only so often.

    Each probe has its own part of the time, so a costly one cannot slow a cheap one or the run.
    """

    def __init__(self) -> None:
        self.time_fraction = _MAX_TIME_FRACTION
        self.errors: list[str] = []
        """The tracebacks of the probes that failed in the last `poll`."""
        self.postponed = 0
        """How many probes the last `poll` left for the next, because the network is costly."""
        self._last_runs: dict[Probe[Any], tuple[object, float, float]] = {}
        """For each probe's last result: its cache key, when it finished, and how long it took."""

    def _run(self, probe: Probe[R], context: ProbeSource) -> R | None:
        """Run a probe and catch its errors, so that one view's bug does not blank the others."""
        try:
            return run_probe(probe, context)
        except Exception:
            self.errors.append(traceback.format_exc())
            return None

    def clear(self, *, only_scores: bool = False) -> None:
        """Make probes due: all, or after new scores, only those that read the run's records."""
        kept = (probe for probe in self._last_runs if only_scores and probe.runs_network)
        self._last_runs = {probe: self._last_runs[probe] for probe in kept}

    def poll(
        self, context: ProbeSource, probes: Collection[Probe[Any]], *, throttle: bool
    ) -> dict[Probe[Any], ProbeResult]:
        """Run the probes that are due, and return only their new results.

        A costly network runs for one probe in a poll, so that views fill one by one, and an edit
        does not wait for them all.
        """
        results = {}
        last_runs = {probe: self._last_runs[probe] for probe in probes if probe in self._last_runs}
        self.errors, self.postponed, is_spent = [], 0, False
        is_costly = isinstance(context, ProbeContext) and context.plan.is_costly
        total_weight = sum(probe.time_weight for probe in probes if _applies(probe, context)) or 1
        for probe in sorted(probes, key=lambda probe: -probe.time_weight):
            old_key, finished, cost = last_runs.get(probe, (..., 0.0, 0.0))
            started = perf_counter()
            time_fraction = self.time_fraction * probe.time_weight / total_weight
            is_early = started < finished + cost / time_fraction
            is_delayed = isinstance(probe, SourceProbe) and probe.reads_activations
            step = context.activation_step if is_delayed else context.step
            key = probe.cache_key(context) if isinstance(context, ProbeContext) else step
            if old_key == key or (throttle and is_early):
                continue
            if is_spent and probe.runs_network:
                self.postponed += 1
                continue
            results[probe] = ProbeResult(self._run(probe, context), step)
            last_runs[probe] = key, perf_counter(), perf_counter() - started
            is_spent |= is_costly and probe.runs_network and results[probe].value is not None
        self._last_runs = last_runs
        return results
