"""A gradient against a finite difference of the loss, in float64."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import engine
from engine import Tensor
from playground.explain.passes import Pass
from playground.explain.subjects import Activation, Subject, Weight
from playground.model.layers import Family
from playground.model.plan import Step
from playground.training.network import Recorder

NUDGE = 1e-6


class Verdict(Enum):
    AGREES = "The two agree."
    DIFFERS = "The two differ by more than float32's rounding explains."
    KINK = "The check is unfair: the loss has a kink here"


@dataclass(frozen=True)
class Check:
    subject: Subject
    gradient: float
    """The engine's, for this pass alone."""
    left: float
    right: float
    """The slopes from a nudge down and a nudge up."""
    verdict: Verdict
    culprit: str = ""
    """An activation that switches within the nudge."""

    @property
    def slope(self) -> float:
        return (self.left + self.right) / 2


class _Nudger(Recorder):
    def __init__(self, subject: Subject, by: float) -> None:
        super().__init__()
        self._subject, self._by = subject, by

    def _nudged(self, step: Step, port: int | None, values: Tensor) -> Tensor:
        subject = self._subject
        if isinstance(subject, Activation) and (subject.path, subject.port) == (step.path, port):
            values = values.clone()
            values[subject.index] += self._by
        return values

    def entering(self, step: Step, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        return [self._nudged(step, port, each) for port, each in enumerate(inputs)]

    def leaving(self, step: Step, output: Tensor) -> Tensor:
        return super().leaving(step, self._nudged(step, None, output))


def check(seen: Pass, subject: Subject, gradient: float, typical: float) -> Check:
    """`typical` is the size of the gradients around it, which sets how much rounding to allow."""
    trainer, trace = seen.trainer.copy(), seen.trace
    ready = trainer.ready
    ready.net.double()
    x, target = (
        each.double() if each.is_floating_point() else each
        for each in (trace.x.detach(), trace.target.detach())
    )

    def nudged(by: float) -> tuple[float, Recorder]:
        if seen.pick is None:
            trainer.batch()  # For the step's own dropout.
        if isinstance(subject, Weight):
            spec = next(each for each in ready.slots if subject.element.lies_in(each))
            index = subject.element.index
            ready.slots[spec].parameter.data[index] = seen.weight(spec, index).value + by
        with ready.looking(trace.mode) as net:
            (result,) = (nudger := _Nudger(subject, by)).entering(
                ready.program.loss, [net(x, nudger)]
            )
            loss = ready.loss(result, target)
            return (ready.objective(loss) if isinstance(subject, Weight) else loss).item(), nudger

    (below, down), (here, _), (above, up) = map(nudged, (-NUDGE, 0, NUDGE))
    left, right = (here - below) / NUDGE, (above - here) / NUDGE
    noise = 1e-8 * max(1, abs(here))
    # A smooth loss bends too, but then a nudge ten times as large bends it ten times as much.
    far = (nudged(10 * NUDGE)[0] + nudged(-10 * NUDGE)[0] - 2 * here) / (10 * NUDGE)
    bend = abs(right - left)
    if bend > noise + 1e-4 * max(abs(left), abs(right)) and not 9 < far / (right - left) < 11:
        switched = (
            path
            for path, each in up.outputs.items()
            if seen.plan.steps[path].layer.family is Family.ACTIVATION
            and not engine.equal(each > 0, down.outputs[path] > 0)
        )
        return Check(
            subject, gradient, left, right, Verdict.KINK, next(map(seen.plan.name, switched), "")
        )
    close = abs((left + right) / 2 - gradient) <= noise + 1e-3 * abs(gradient) + 1e-4 * typical
    return Check(subject, gradient, left, right, Verdict.AGREES if close else Verdict.DIFFERS)
