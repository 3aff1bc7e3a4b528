"""One moment of a run as the window gets it, and the pace at which probes are answered."""

import traceback
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, NamedTuple, TypeVar

from playground.errors import UserError
from playground.probes.base import Probe, ProbeContext
from playground.training import devices
from playground.training.diagnostics.health import Finding
from playground.training.records import Phase, Scores
from playground.training.replay.log import START, LogPosition
from playground.training.replay.recorded_step import NodeStop
from playground.training.replay.session import Session

R = TypeVar("R")

_SHARE = 0.08
"""Of a training run's time, the most that goes to probes."""


class ProbeResult(NamedTuple):
    """A probe's answer, and the step that it is of."""

    value: Any
    step: int


class TaskProgress(NamedTuple):
    title: str
    fraction: float


@dataclass(frozen=True)
class RunLocation:
    """Where in which run."""

    run: int = 1
    position: LogPosition = START
    span: tuple[int, int] = (0, 0)
    """The first step that it can go back to, and its last."""
    is_rewound: bool = False
    is_exact: bool = True
    stop: NodeStop | None = None
    run_count: int = 0
    """How many the project has."""
    newest_run: int = 0
    """The highest number among them."""
    best_step: int | None = None
    """The step with the least validation loss."""


@dataclass(frozen=True)
class Snapshot:
    step: int = 0
    epoch: float = 0.0
    phase: Phase | None = None
    """The last one that ran."""
    loss: float | None = None
    """Of the last forward pass."""
    scores: Scores | None = None
    """The latest, which may be some steps old while training."""
    device: str = devices.CPU
    findings: tuple[Finding, ...] = ()
    data_problem: str | None = None
    """Why the data cannot be loaded."""
    location: RunLocation = RunLocation()
    task: TaskProgress | None = None
    results: Mapping[Probe[Any], ProbeResult] = field(default_factory=dict)

    @classmethod
    def from_session(
        cls,
        session: Session,
        problem: str | None,
        task: TaskProgress | None,
        seen: Mapping[Probe[Any], ProbeResult],
    ) -> "Snapshot":
        trainer, run, stop = (
            session.shown_trainer,
            session.run,
            session.cursor.stop if session.cursor else None,
        )
        position, span = trainer.position, (run.start.step, run.end.step)
        place = RunLocation(
            run.number, session.position, span, session.is_rewound, run.is_exact, stop,
            len(session.runs), session.runs[-1].number, run.trainer.monitor.history.best_step,
        )  # fmt: skip
        return cls(
            position.step, position.epoch + position.offset / trainer.plan.data.train_size,
            trainer.phase, trainer.monitor.loss, trainer.evaluator.scores, trainer.device,
            session.trainer.monitor.findings if session.is_rewound else run.findings, problem,
            place, task, seen,
        )  # fmt: skip

    def result_of(self, kind: type[Probe[R]]) -> R | None:
        """That of any probe of this kind."""
        return next((x.value for probe, x in self.results.items() if isinstance(probe, kind)), None)


def run_probe(probe: Probe[R], scene: ProbeContext) -> R | None:
    """A run whose data has moved, or that has filled its device, still shows what it can."""
    scene.trainer.monitor.flush()
    if scene.plan.program is not None or not probe.runs_network:
        with suppress(MemoryError, UserError), devices.as_memory_error():
            return probe.compute(scene)
    return None


class ProbeScheduler:
    """Answers a probe again only when the run has moved; and while it trains, only so often.

    Each probe has its own part of the time, so a dear one cannot slow a cheap one or the run.
    """

    def __init__(self) -> None:
        self.errors: list[str] = []
        """Tracebacks, from the last `answers`."""
        self._taken: dict[Probe[Any], tuple[object, float, float]] = {}
        """Each probe's last answer: its stamp, when it was finished, and how long it took."""

    def _take(self, probe: Probe[R], scene: ProbeContext) -> R | None:
        """One view's fault must not blank the others."""
        try:
            return run_probe(probe, scene)
        except Exception:
            self.errors.append(traceback.format_exc())
            return None

    def clear(self) -> None:
        self._taken.clear()

    def poll(
        self, scene: ProbeContext, probes: Collection[Probe[Any]], *, throttle: bool
    ) -> dict[Probe[Any], ProbeResult]:
        """Only those that are new."""
        step, fresh = scene.trainer.position.step, {}
        taken = {probe: self._taken[probe] for probe in probes if probe in self._taken}
        self.errors = []
        claims = sum(probe.time_weight for probe in probes)
        for probe in probes:
            then, finished, cost = taken.get(probe, (..., 0.0, 0.0))
            started = perf_counter()
            early = started < finished + cost * claims / probe.time_weight / _SHARE
            if then != (stamp := probe.cache_key(scene)) and not (throttle and early):
                fresh[probe] = ProbeResult(self._take(probe, scene), step)
                taken[probe] = stamp, perf_counter(), perf_counter() - started
        self._taken = taken
        return fresh
