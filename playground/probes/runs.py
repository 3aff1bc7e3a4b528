"""The runs of a project: what was done to each, how they differ, and what is being tried."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile

from playground.errors import UserError
from playground.experiments.trials import FixTrials, LRRangeTest, TrialResult, best_trial
from playground.model.differences import describe_differences
from playground.model.document import Document
from playground.probes.base import Probe, ProbeContext
from playground.probes.curves import CurveSet, curve_set
from playground.training.diagnostics.health import Diagnosis
from playground.training.records import Scores
from playground.training.replay.log import LogEvent
from playground.training.replay.run import Run
from playground.training.trainer import Trainer

MAX_OVERLAYS = 5
_TRIAL_POINTS = 100


@dataclass(frozen=True)
class EventsProbe(Probe[tuple[tuple[int, str], ...]]):
    """The step of each event of the current run, and what it was."""

    runs_network, time_weight = False, 0.01

    def cache_key(self, scene: ProbeContext) -> object:
        return ()

    def compute(self, scene: ProbeContext) -> tuple[tuple[int, str], ...]:
        events = scene.session.run.log.events if scene.session else ()
        return tuple((event.step, event.note) for event in events)


@dataclass(frozen=True)
class RunSummary:
    number: int
    name: str
    steps: int
    scores: Scores | None
    difference: str
    """From the current run; empty for that one."""
    hidden: bool


@dataclass(frozen=True)
class RunSummariesProbe(Probe[tuple[RunSummary, ...]]):
    runs_network = False

    def compute(self, scene: ProbeContext) -> tuple[RunSummary, ...] | None:
        if (session := scene.session) is None:
            return None

        def estimate(trainer: Trainer) -> Scores | None:
            """One run's missing images must not take the list of runs with them."""
            with suppress(UserError):
                return trainer.evaluator.estimate()
            return None

        def summary(run: Run) -> RunSummary:
            trainer, current = run.trainer, run is session.run
            scores = (
                trainer.evaluator.scores
                if current or not trainer.plan.program
                else estimate(trainer)
            )
            words = "" if current else _difference(session.run, run)
            return RunSummary(run.number, run.name, run.end.step, scores, words, run.hidden)

        return tuple(map(summary, session.runs))


def _difference(ours: Run, theirs: Run) -> str:
    """The settings that differ at their ends, where they part, and all that each did after that."""
    logs = ours.log, theirs.log
    settings = describe_differences(ours.trainer.plan.document, theirs.trainer.plan.document)
    if ours.start != theirs.start:  # A file has left out the early part of a log.
        return ", ".join(settings) or "Same settings"
    if apart := describe_differences(ours.log.document, theirs.log.document):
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


def _alike(first: LogEvent, second: LogEvent) -> bool:
    if isinstance(first.action, Document) and isinstance(second.action, Document):
        return first.step == second.step and not describe_differences(first.action, second.action)
    return first == second


@dataclass(frozen=True)
class RunOverlay:
    number: int
    name: str
    steps: int
    curves: CurveSet


@dataclass(frozen=True)
class RunOverlaysProbe(Probe[tuple[RunOverlay, ...]]):
    """The latest other runs, and the whole of the current one if it is rewound."""

    runs_network, time_weight = False, 0.01

    points: int
    span: tuple[float, float] | None = None

    def cache_key(self, scene: ProbeContext) -> object:
        return scene.session and scene.session.is_rewound

    def compute(self, scene: ProbeContext) -> tuple[RunOverlay, ...] | None:
        if (session := scene.session) is None:
            return None
        others = [x for x in session.runs if x is not session.run and not x.hidden]
        return tuple(
            RunOverlay(x.number, x.name, x.end.step, curve_set(x.trainer, self.points, self.span))
            for x in (*others[-MAX_OVERLAYS:], *[session.run] * session.is_rewound)
        )


@dataclass(frozen=True)
class TrialsReport:
    diagnosis: Diagnosis
    steps: int
    results: tuple[TrialResult, ...]
    best: int | None
    """None until they are finished."""


@dataclass(frozen=True)
class LRRangeReport:
    lrs: tuple[float, ...]
    losses: tuple[float, ...]
    suggestion: float | None
    finished: bool


@dataclass(frozen=True)
class ExperimentProbe(Probe[TrialsReport | LRRangeReport]):
    runs_network = False

    def cache_key(self, scene: ProbeContext) -> object:
        return scene.experiment and scene.experiment.progress

    def compute(self, scene: ProbeContext) -> TrialsReport | LRRangeReport | None:
        match scene.experiment:
            case FixTrials() as trials:
                outcomes = trials.results(_TRIAL_POINTS)
                return TrialsReport(
                    trials.diagnosis,
                    trials.steps,
                    outcomes,
                    best_trial(outcomes) if trials.finished else None,
                )
            case LRRangeTest() as test:
                return LRRangeReport(
                    tuple(test.lrs), tuple(test.losses), test.suggestion, test.finished
                )
        return None
