"""The runs of a project: what was done to each, how they differ, and what is being tried."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile

from playground.debugging.experiments import Outcome, RangeTest, Trials, best
from playground.errors import UserError
from playground.model.differences import differences
from playground.model.document import Document
from playground.probes.base import Probe, Scene
from playground.probes.curves import CurveSet, curve_set
from playground.training.health import Ailment
from playground.training.log import Event
from playground.training.run import Run
from playground.training.trainer import Trainer
from playground.training.views import Scores

MOST_OVERLAID = 5
_TRIAL_POINTS = 100


@dataclass(frozen=True)
class Marks(Probe[tuple[tuple[int, str], ...]]):
    """The step of each event of the current run, and what it was."""

    runs_network, claim = False, 0.01

    def stamp(self, scene: Scene) -> object:
        return ()

    def take(self, scene: Scene) -> tuple[tuple[int, str], ...]:
        events = scene.session.run.log.events if scene.session else ()
        return tuple((event.step, event.note) for event in events)


@dataclass(frozen=True)
class Summary:
    number: int
    name: str
    steps: int
    scores: Scores | None
    difference: str
    """From the current run; empty for that one."""
    hidden: bool


@dataclass(frozen=True)
class Summaries(Probe[tuple[Summary, ...]]):
    runs_network = False

    def take(self, scene: Scene) -> tuple[Summary, ...] | None:
        if (session := scene.session) is None:
            return None

        def estimate(trainer: Trainer) -> Scores | None:
            """One run's missing images must not take the list of runs with them."""
            with suppress(UserError):
                return trainer.estimate()
            return None

        def summary(run: Run) -> Summary:
            trainer, current = run.trainer, run is session.run
            scores = trainer.scores if current or not trainer.plan.program else estimate(trainer)
            words = "" if current else _difference(session.run, run)
            return Summary(run.number, run.name, run.end.step, scores, words, run.hidden)

        return tuple(map(summary, session.runs))


def _difference(ours: Run, theirs: Run) -> str:
    """The settings that differ at their ends, where they part, and all that each did after that."""
    logs = ours.log, theirs.log
    settings = differences(ours.trainer.plan.document, theirs.trainer.plan.document)
    if ours.start != theirs.start:  # A file has left out the early part of a log.
        return ", ".join(settings) or "Same settings"
    if apart := differences(ours.log.document, theirs.log.document):
        shared, parting = 0, "from the start" + f" ({', '.join(apart)})" * (apart != settings)
    else:
        pairs = zip(ours.log.events, theirs.log.events, strict=False)
        shared = len(list(takewhile(lambda pair: _alike(*pair), pairs)))
        firsts = [event.step for log in logs for event in log.events[shared : shared + 1]]
        step = min(ours.end.step, theirs.end.step, *firsts)
        parting = f"after step {step:,}" if firsts else f"the same up to step {step:,}"
    words = [f"{', '.join(settings) or 'Same settings'}; {parting}"]
    later = [(run, run.log.events[shared:]) for run in (theirs, ours)]
    every = [event for _, events in later for event in events]
    # A lone edit is told by the settings already.
    if len(every) > 1 or not all(isinstance(event.action, Document) for event in every):
        words += (
            f"{run.name} at step {x.step:,}: {x.note}" for run, events in later for x in events
        )
    return ". ".join(words)


def _alike(first: Event, second: Event) -> bool:
    if isinstance(first.action, Document) and isinstance(second.action, Document):
        return first.step == second.step and not differences(first.action, second.action)
    return first == second


@dataclass(frozen=True)
class Overlay:
    number: int
    name: str
    steps: int
    curves: CurveSet


@dataclass(frozen=True)
class Overlays(Probe[tuple[Overlay, ...]]):
    """The latest other runs, and the whole of the current one if it is rewound."""

    runs_network, claim = False, 0.01

    points: int
    span: tuple[float, float] | None = None

    def stamp(self, scene: Scene) -> object:
        return scene.session and scene.session.rewound

    def take(self, scene: Scene) -> tuple[Overlay, ...] | None:
        if (session := scene.session) is None:
            return None
        others = [x for x in session.runs if x is not session.run and not x.hidden]
        return tuple(
            Overlay(x.number, x.name, x.end.step, curve_set(x.trainer, self.points, self.span))
            for x in (*others[-MOST_OVERLAID:], *[session.run] * session.rewound)
        )


@dataclass(frozen=True)
class Tried:
    ailment: Ailment
    steps: int
    outcomes: tuple[Outcome, ...]
    best: int | None
    """None until they are finished."""


@dataclass(frozen=True)
class Swept:
    rates: tuple[float, ...]
    losses: tuple[float, ...]
    suggestion: float | None
    finished: bool


@dataclass(frozen=True)
class Experiment(Probe[Tried | Swept]):
    runs_network = False

    def stamp(self, scene: Scene) -> object:
        return scene.experiment and scene.experiment.progress

    def take(self, scene: Scene) -> Tried | Swept | None:
        match scene.experiment:
            case Trials() as trials:
                outcomes = trials.outcomes(_TRIAL_POINTS)
                return Tried(
                    trials.ailment,
                    trials.steps,
                    outcomes,
                    best(outcomes) if trials.finished else None,
                )
            case RangeTest() as test:
                return Swept(tuple(test.rates), tuple(test.losses), test.suggestion, test.finished)
        return None
