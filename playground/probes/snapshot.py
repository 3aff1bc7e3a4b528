"""One moment of a run as the window gets it, and the pace at which probes are answered."""

import traceback
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, NamedTuple, TypeVar

from playground.debugging.record import Stop
from playground.debugging.session import Session
from playground.errors import UserError
from playground.probes.base import Probe, Scene
from playground.training import devices
from playground.training.health import Finding
from playground.training.log import START, Moment
from playground.training.views import Phase, Scores

R = TypeVar("R")

_SHARE = 0.08
"""Of a training run's time, the most that goes to probes."""


class Seen(NamedTuple):
    """A probe's answer, and the step that it is of."""

    value: Any
    step: int


class Task(NamedTuple):
    title: str
    share: float


@dataclass(frozen=True)
class Place:
    """Where in which run."""

    run: int = 1
    moment: Moment = START
    span: tuple[int, int] = (0, 0)
    """The first step that it can go back to, and its last."""
    rewound: bool = False
    exact: bool = True
    stop: Stop | None = None
    runs: int = 0
    """How many the project has."""
    newest: int = 0
    """The highest number among them."""
    best: int | None = None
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
    place: Place = Place()
    task: Task | None = None
    seen: Mapping[Probe[Any], Seen] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        session: Session,
        problem: str | None,
        task: Task | None,
        seen: Mapping[Probe[Any], Seen],
    ) -> "Snapshot":
        trainer, run, stop = session.shown, session.run, session.walk.stop if session.walk else None
        position, span = trainer.position, (run.start.step, run.end.step)
        place = Place(
            run.number, session.moment, span, session.rewound, run.exact, stop,
            len(session.runs), session.runs[-1].number, run.trainer.history.best_step,
        )  # fmt: skip
        return cls(
            position.step, position.epoch + position.offset / trainer.plan.data.train_size,
            trainer.phase, trainer.loss, trainer.scores, trainer.device,
            session.trainer.findings if session.rewound else run.findings, problem,
            place, task, seen,
        )  # fmt: skip

    def answer(self, kind: type[Probe[R]]) -> R | None:
        """That of any probe of this kind."""
        return next((x.value for probe, x in self.seen.items() if isinstance(probe, kind)), None)


def take(probe: Probe[R], scene: Scene) -> R | None:
    """A run whose data has moved, or that has filled its device, still shows what it can."""
    scene.trainer.settle()
    if scene.plan.program is not None or not probe.runs_network:
        with suppress(MemoryError, UserError), devices.memory_errors():
            return probe.take(scene)
    return None


class Pacer:
    """Answers a probe again only when the run has moved; and while it trains, only so often.

    Each probe has its own part of the time, so a dear one cannot slow a cheap one or the run.
    """

    def __init__(self) -> None:
        self.faults: list[str] = []
        """Tracebacks, from the last `answers`."""
        self._taken: dict[Probe[Any], tuple[object, float, float]] = {}
        """Each probe's last answer: its stamp, when it was finished, and how long it took."""

    def _take(self, probe: Probe[R], scene: Scene) -> R | None:
        """One view's fault must not blank the others."""
        try:
            return take(probe, scene)
        except Exception:
            self.faults.append(traceback.format_exc())
            return None

    def forget(self) -> None:
        self._taken.clear()

    def answers(
        self, scene: Scene, probes: Collection[Probe[Any]], *, sparingly: bool
    ) -> dict[Probe[Any], Seen]:
        """Only those that are new."""
        step, fresh = scene.trainer.position.step, {}
        taken = {probe: self._taken[probe] for probe in probes if probe in self._taken}
        self.faults = []
        claims = sum(probe.claim for probe in probes)
        for probe in probes:
            then, finished, cost = taken.get(probe, (..., 0.0, 0.0))
            started = perf_counter()
            early = started < finished + cost * claims / probe.claim / _SHARE
            if then != (stamp := probe.stamp(scene)) and not (sparingly and early):
                fresh[probe] = Seen(self._take(probe, scene), step)
                taken[probe] = stamp, perf_counter(), perf_counter() - started
        self._taken = taken
        return fresh
