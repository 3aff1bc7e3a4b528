"""Conditions on which training pauses."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from math import sqrt

import engine
from playground.debugging.record import Stop, stops
from playground.debugging.session import Session
from playground.model.document import Path
from playground.training import statistics
from playground.training.network import Recorder
from playground.training.trainer import Trainer


@dataclass(frozen=True)
class AtStep:
    step: int


@dataclass(frozen=True)
class OnFinding:
    """Any that is new."""


class Quantity(Enum):
    LOSS = "loss"
    GRADIENT = "gradient norm"
    ACTIVATION = "largest activation"


@dataclass(frozen=True)
class Threshold:
    """It trips on crossing, and not again until the quantity has crossed back. NaN is above all."""

    quantity: Quantity
    above: bool
    value: float
    path: Path | None = None
    """A layer or a block, or None for the whole network."""

    def measure(self, trainer: Trainer, recorder: Recorder) -> float | None:
        """In the step that has just been taken. An activation counts by its magnitude."""
        within = self.path or ()
        if self.quantity is Quantity.LOSS:
            trainer.settle()
            return trainer.loss
        if self.quantity is Quantity.GRADIENT:
            slots = (
                x for spec, x in trainer.ready.slots.items() if spec.path[: len(within)] == within
            )
            sums = [
                statistics.squares(x.parameter.grad) for x in slots if x.parameter.grad is not None
            ]
            return sqrt(engine.stack(sums).sum().item()) if sums else None
        outputs = [x for path, x in recorder.outputs.items() if self.path in (None, path)]
        sizes = [x.detach().abs().max() for x in outputs if x.is_floating_point()]
        return float(engine.stack(sizes).max().item()) if sizes else None


Breakpoint = AtStep | Stop | OnFinding | Threshold


class Tripwires:
    """Takes a session's steps. A breakpoint costs nothing unless it is set."""

    def __init__(self) -> None:
        self._points: tuple[Breakpoint, ...] = ()
        self._beyond: set[Threshold] = set()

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
        known = {(each.ailment, each.path) for each in session.trainer.findings}
        thresholds = [each for each in self._points if isinstance(each, Threshold)]
        recorder, watching = Recorder(), any(x.quantity is Quantity.ACTIVATION for x in thresholds)
        session.step(recorder if watching else None)
        trainer, step = session.trainer, session.moment.step
        reasons = [self._crossing(each, trainer, recorder) for each in thresholds]
        if OnFinding() in self._points:
            new = (each for each in trainer.findings if (each.ailment, each.path) not in known)
            reasons += (f"{each.title}. {each.evidence}" for each in new)
        if any(reasons) or AtStep(step) in self._points:
            return " ".join([f"Paused at step {step:,}.", *filter(None, reasons)])
        return None

    def _stop_within(self, session: Session) -> str | None:
        if not (wanted := [each for each in self._points if isinstance(each, Stop)]):
            return None
        plan, passed = session.trainer.plan, session.walk.at + 1 if session.walk else 0
        for stop in stops(plan)[passed:]:
            # One on a block stops at the first of its layers that is met.
            if any(x.phase is stop.phase and stop.path[: len(x.path)] == x.path for x in wanted):
                session.stop_at(stop)
                return f"Paused at {plan.name(stop.path)}, in the {stop.phase.value} phase."
        return None

    def _crossing(self, point: Threshold, trainer: Trainer, recorder: Recorder) -> str | None:
        value = point.measure(trainer, recorder)
        beyond = value is not None and (
            not value <= point.value if point.above else value < point.value
        )
        crossed = beyond and point not in self._beyond
        (self._beyond.add if beyond else self._beyond.discard)(point)
        if not crossed:
            return None
        whose = f" of {trainer.plan.name(point.path)}" if point.path else ""
        side = "above" if point.above else "below"
        return (
            f"The {point.quantity.value}{whose} was {value:.4g}, which is {side} {point.value:g}."
        )
