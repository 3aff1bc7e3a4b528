"""Conditions on which training pauses."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from math import sqrt

import engine
from playground.model.document import NodePath
from playground.training.metrics import statistics
from playground.training.network import OutputRecorder
from playground.training.replay.recorded_step import NodeStop, list_stops
from playground.training.replay.session import Session
from playground.training.trainer import Trainer


@dataclass(frozen=True)
class StepBreakpoint:
    step: int


@dataclass(frozen=True)
class FindingBreakpoint:
    """Any that is new."""


class WatchedQuantity(Enum):
    LOSS = "loss"
    GRADIENT = "gradient norm"
    ACTIVATION = "largest activation"


@dataclass(frozen=True)
class ThresholdBreakpoint:
    """It trips on crossing, and not again until the quantity has crossed back. NaN is above all."""

    quantity: WatchedQuantity
    above: bool
    value: float
    path: NodePath | None = None
    """A layer or a block, or None for the whole network."""

    def measure(self, trainer: Trainer, recorder: OutputRecorder) -> float | None:
        """In the step that has just been taken. An activation counts by its magnitude."""
        within = self.path or ()
        if self.quantity is WatchedQuantity.LOSS:
            trainer.monitor.flush()
            return trainer.monitor.loss
        if self.quantity is WatchedQuantity.GRADIENT:
            slots = (
                x for spec, x in trainer.runtime.slots.items() if spec.path[: len(within)] == within
            )
            sums = [
                statistics.sum_of_squares(x.parameter.grad)
                for x in slots
                if x.parameter.grad is not None
            ]
            return sqrt(engine.stack(sums).sum().item()) if sums else None
        outputs = [x for path, x in recorder.outputs.items() if self.path in (None, path)]
        sizes = [x.detach().abs().max() for x in outputs if x.is_floating_point()]
        return float(engine.stack(sizes).max().item()) if sizes else None


Breakpoint = StepBreakpoint | NodeStop | FindingBreakpoint | ThresholdBreakpoint


class BreakpointSet:
    """Takes a session's steps. A breakpoint costs nothing unless it is set."""

    def __init__(self) -> None:
        self._points: tuple[Breakpoint, ...] = ()
        self._beyond: set[ThresholdBreakpoint] = set()

    @property
    def points(self) -> tuple[Breakpoint, ...]:
        return self._points

    def set(self, points: Iterable[Breakpoint]) -> None:
        self._points = tuple(points)
        self._beyond.intersection_update(self._points)

    def rearm(self) -> None:
        """For another run, or another moment."""
        self._beyond.clear()

    def step(self, session: Session) -> str | None:
        """Take one, or as much of one as leads to a node with a breakpoint. Says why to pause."""
        if not self._points:
            session.step()
            return None
        if reason := self._stop_within(session):
            return reason
        known = {(each.diagnosis, each.path) for each in session.trainer.monitor.findings}
        thresholds = [each for each in self._points if isinstance(each, ThresholdBreakpoint)]
        recorder, watching = (
            OutputRecorder(),
            any(x.quantity is WatchedQuantity.ACTIVATION for x in thresholds),
        )
        session.step(recorder if watching else None)
        trainer, step = session.trainer, session.position.step
        reasons = [self._crossing(each, trainer, recorder) for each in thresholds]
        if FindingBreakpoint() in self._points:
            new = (
                each
                for each in trainer.monitor.findings
                if (each.diagnosis, each.path) not in known
            )
            reasons += (f"{each.title}. {each.evidence}" for each in new)
        if any(reasons) or StepBreakpoint(step) in self._points:
            return " ".join([f"Paused at step {step:,}.", *filter(None, reasons)])
        return None

    def _stop_within(self, session: Session) -> str | None:
        if not (wanted := [each for each in self._points if isinstance(each, NodeStop)]):
            return None
        plan, passed = session.trainer.plan, session.cursor.index + 1 if session.cursor else 0
        for stop in list_stops(plan)[passed:]:
            # One on a block stops at the first of its layers that is met.
            if any(x.phase is stop.phase and stop.path[: len(x.path)] == x.path for x in wanted):
                session.stop_at(stop)
                return (
                    f"Paused at {plan.qualified_name(stop.path)}, in the {stop.phase.value} phase."
                )
        return None

    def _crossing(
        self, point: ThresholdBreakpoint, trainer: Trainer, recorder: OutputRecorder
    ) -> str | None:
        value = point.measure(trainer, recorder)
        beyond = value is not None and (
            not value <= point.value if point.above else value < point.value
        )
        crossed = beyond and point not in self._beyond
        (self._beyond.add if beyond else self._beyond.discard)(point)
        if not crossed:
            return None
        whose = f" of {trainer.plan.qualified_name(point.path)}" if point.path else ""
        side = "above" if point.above else "below"
        return (
            f"The {point.quantity.value}{whose} was {value:.4g}, which is {side} {point.value:g}."
        )
