"""Probes of a project's runs: what was done to each, and how they differ."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile

from playground.errors import UserError
from playground.model.differences import describe_differences
from playground.model.document import Document
from playground.probes.base import Probe, ProbeContext
from playground.probes.curves import CurveSet, curve_set
from playground.training.records import Scores
from playground.training.replay.log import LogEvent
from playground.training.replay.run import Run

MAX_OVERLAYS = 5


class EventsProbe(Probe[tuple[tuple[int, str], ...]]):
    """Fetches the step and the description of each event of the open run."""

    runs_network, time_weight = False, 0.01

    def cache_key(self, context: ProbeContext) -> object:
        return ()

    def compute(self, context: ProbeContext) -> tuple[tuple[int, str], ...]:
        events = context.session.run.log.events if context.session else ()
        return tuple((event.step, event.note) for event in events)


@dataclass(frozen=True)
class RunSummary:
    """One row of the list of runs."""

    number: int
    name: str
    steps: int
    scores: Scores | None
    difference: str
    """How this run and the open one differ, from the older to the newer. Empty for the open run."""
    hidden: bool


class RunSummariesProbe(Probe[tuple[RunSummary, ...]]):
    """Summarizes every run of the project."""

    runs_network = False

    def compute(self, context: ProbeContext) -> tuple[RunSummary, ...] | None:
        if (session := context.session) is None:
            return None

        def summary(run: Run) -> RunSummary:
            evaluator, difference = run.trainer.evaluator, ""
            if run is not session.run:
                difference = _describe_difference(
                    *sorted((run, session.run), key=lambda x: x.number)
                )
                with suppress(UserError):  # Its graph may be unfinished, or its images missing.
                    evaluator.estimate()
            steps = run.end.step
            return RunSummary(run.number, run.name, steps, evaluator.scores, difference, run.hidden)

        return tuple(map(summary, session.runs))


def _describe_difference(earlier: Run, later: Run) -> str:
    """Describe what changed from one run to a later one, where they part, and what each did."""
    logs = earlier.log, later.log
    settings = describe_differences(earlier.trainer.plan.document, later.trainer.plan.document)
    heading = f"From {earlier.name} to {later.name}:"
    if len(settings) > 1:
        lines = [heading, *(f"• {change}" for change in settings)]
    else:
        lines = [f"{heading} {next(iter(settings), 'same settings')}."]
    if earlier.start != later.start:  # A file has left out the early part of a log.
        return "\n".join(lines)
    if initial := describe_differences(earlier.log.document, later.log.document):
        undone = ", ".join(change for change in initial if change not in settings)
        shared, details = 0, f" (at first: {undone})" if undone else ""
        lines.append(f"They differ from the start{details}.")
    else:
        pairs = zip(earlier.log.events, later.log.events, strict=False)
        shared = len(list(takewhile(lambda pair: _is_same_event(*pair), pairs)))
        first_steps = [event.step for log in logs for event in log.events[shared : shared + 1]]
        step = min(earlier.end.step, later.end.step, *first_steps)
        lines.append(f"They {'part after' if first_steps else 'are the same up to'} step {step:,}.")
    since = [(run, event) for run in (earlier, later) for event in run.log.events[shared:]]
    # A single edit of the later run is already described by the settings.
    if [(run, type(event.action)) for run, event in since] != [(later, Document)]:
        lines += (f"{run.name} at step {event.step:,}: {event.note}." for run, event in since)
    return "\n".join(lines)


def _is_same_event(first: LogEvent, second: LogEvent) -> bool:
    if isinstance(first.action, Document) and isinstance(second.action, Document):
        return first.step == second.step and not describe_differences(first.action, second.action)
    return first == second


@dataclass(frozen=True)
class RunOverlay:
    """Another run's curves, to draw over the open run's."""

    number: int
    name: str
    steps: int
    curves: CurveSet


@dataclass(frozen=True)
class RunOverlaysProbe(Probe[tuple[RunOverlay, ...]]):
    """Fetches the curves of the latest other runs, and of all of the open one if it is rewound."""

    runs_network, time_weight = False, 0.01

    points: int
    span: tuple[float, float] | None = None

    def cache_key(self, context: ProbeContext) -> object:
        return context.session and context.session.is_rewound

    def compute(self, context: ProbeContext) -> tuple[RunOverlay, ...] | None:
        if (session := context.session) is None:
            return None
        others = [x for x in session.runs if x is not session.run and not x.hidden]
        shown = others[-MAX_OVERLAYS:] + ([session.run] if session.is_rewound else [])
        return tuple(
            RunOverlay(
                x.number,
                x.name,
                x.end.step,
                curve_set(ProbeContext(x.trainer), self.points, self.span),
            )
            for x in shown
        )
