"""Breakpoints: conditions on which training pauses."""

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
    """Pauses when the run reaches a step."""

    step: int


@dataclass(frozen=True)
class FindingBreakpoint:
    """Pauses when the health check has a new finding."""


class WatchedQuantity(Enum):
    """What a `ThresholdBreakpoint` measures. Project files store the values."""

    LOSS = "loss"
    GRADIENT = "gradient norm"
    ACTIVATION = "largest activation"


@dataclass(frozen=True)
class ThresholdBreakpoint:
    """Pauses when a quantity crosses a value, and not again until it has crossed back.

    NaN counts as above every value.
    """

    quantity: WatchedQuantity
    above: bool
    value: float
    path: NodePath | None = None
    """The layer or block to measure, or None for the whole network."""

    def measure(self, trainer: Trainer, recorder: OutputRecorder) -> float | None:
        """Measure the quantity in the step just taken. An activation counts by its magnitude."""
        prefix = self.path or ()
        if self.quantity is WatchedQuantity.LOSS:
            trainer.monitor.flush()
            return trainer.monitor.loss
        if self.quantity is WatchedQuantity.GRADIENT:
            slots = trainer.runtime.slots.items()
            grads = [x.parameter.grad for spec, x in slots if spec.path[: len(prefix)] == prefix]
            sums = [statistics.sum_of_squares(grad) for grad in grads if grad is not None]
            return sqrt(engine.stack(sums).sum().item()) if sums else None
        outputs = [x for (path, _), x in recorder.outputs.items() if self.path in (None, path)]
        peaks = [x.detach().abs().max() for x in outputs if x.is_floating_point() and x.ndim]
        return float(engine.stack(peaks).max().item()) if peaks else None


Breakpoint = StepBreakpoint | NodeStop | FindingBreakpoint | ThresholdBreakpoint


class BreakpointSet:
    """Takes a session's steps, checking the breakpoints. With none set, it costs nothing."""

    def __init__(self) -> None:
        self.points: tuple[Breakpoint, ...] = ()
        self._crossed: set[ThresholdBreakpoint] = set()
        """The thresholds that have been crossed, and not crossed back."""

    def set(self, points: Iterable[Breakpoint]) -> None:
        self.points = tuple(points)
        self._crossed.intersection_update(self.points)

    def rearm(self) -> None:
        """Forget which thresholds were crossed, on moving to another run or another step."""
        self._crossed.clear()

    def step(self, session: Session) -> str | None:
        """Take a step, or run it up to a node with a breakpoint. Return any reason to pause."""
        if not self.points:
            session.step()
            return None
        if reason := self._pause_at_node(session):
            return reason
        known = {(x.diagnosis, x.path) for x in session.trainer.monitor.findings}
        thresholds = [point for point in self.points if isinstance(point, ThresholdBreakpoint)]
        needs_outputs = any(x.quantity is WatchedQuantity.ACTIVATION for x in thresholds)
        recorder = OutputRecorder()
        session.step(recorder if needs_outputs else None)
        trainer, step = session.trainer, session.position.step
        reasons = [self._check_threshold(point, trainer, recorder) for point in thresholds]
        if FindingBreakpoint() in self.points:
            new = (x for x in trainer.monitor.findings if (x.diagnosis, x.path) not in known)
            reasons += (f"{finding.title}. {finding.evidence}" for finding in new)
        if any(reasons) or StepBreakpoint(step) in self.points:
            return " ".join([f"Paused at step {step:,}.", *filter(None, reasons)])
        return None

    def _pause_at_node(self, session: Session) -> str | None:
        if not (stops := [point for point in self.points if isinstance(point, NodeStop)]):
            return None
        plan, passed = session.trainer.plan, session.cursor.index + 1 if session.cursor else 0
        for stop in list_stops(plan)[passed:]:
            # A breakpoint on a block stops at the first of its layers that is reached.
            if any(x.phase is stop.phase and stop.path[: len(x.path)] == x.path for x in stops):
                session.stop_at(stop)
                name = plan.qualified_name(stop.path)
                return f"Paused at {name}, in the {stop.phase.value} phase."
        return None

    def _check_threshold(
        self, point: ThresholdBreakpoint, trainer: Trainer, recorder: OutputRecorder
    ) -> str | None:
        value = point.measure(trainer, recorder)
        if value is None or (value <= point.value if point.above else not value < point.value):
            self._crossed.discard(point)
            return None
        if point in self._crossed:
            return None
        self._crossed.add(point)
        of_layer = f" of {trainer.plan.qualified_name(point.path)}" if point.path else ""
        comparison = f"{'above' if point.above else 'below'} {point.value:g}"
        return f"The {point.quantity.value}{of_layer} was {value:.4g}, which is {comparison}."
