"""A gradient against a finite difference of the loss, in float64."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import engine
from engine import Tensor
from playground.explain.subjects import ActivationSubject, ParameterSubject, Subject
from playground.explain.traced_pass import TracedPass
from playground.layers import Family
from playground.model.planning.plan import PlannedNode
from playground.training.network import OutputRecorder

EPSILON = 1e-6


class CheckVerdict(Enum):
    AGREES = "The two agree."
    DIFFERS = "The two differ by more than float32's rounding explains."
    KINK = "The check is unfair: the loss has a kink here"


@dataclass(frozen=True)
class GradientCheck:
    subject: Subject
    gradient: float
    """The engine's, for this pass alone."""
    left: float
    right: float
    """The slopes from a nudge down and a nudge up."""
    verdict: CheckVerdict
    kink_layer: str = ""
    """An activation that switches within the nudge."""

    @property
    def finite_difference(self) -> float:
        return (self.left + self.right) / 2


class _Nudger(OutputRecorder):
    def __init__(self, subject: Subject, by: float) -> None:
        super().__init__()
        self._subject, self._by = subject, by

    def _nudged(self, step: PlannedNode, port: int | None, values: Tensor) -> Tensor:
        subject = self._subject
        if isinstance(subject, ActivationSubject) and (subject.path, subject.port) == (
            step.path,
            port,
        ):
            values = values.clone()
            values[subject.index] += self._by
        return values

    def on_inputs(self, step: PlannedNode, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        return [self._nudged(step, port, each) for port, each in enumerate(inputs)]

    def on_output(self, step: PlannedNode, output: Tensor) -> Tensor:
        return super().on_output(step, self._nudged(step, None, output))


def check(seen: TracedPass, subject: Subject, gradient: float, typical: float) -> GradientCheck:
    """`typical` is the size of the gradients around it, which sets how much rounding to allow."""
    trainer, trace = seen.trainer.copy(), seen.trace
    ready = trainer.runtime
    ready.net.double()
    x, target = (
        each.double() if each.is_floating_point() else each
        for each in (trace.x.detach(), trace.target.detach())
    )

    def nudged(by: float) -> tuple[float, OutputRecorder]:
        if seen.pick is None:
            trainer.batch()  # For the step's own dropout.
        if isinstance(subject, ParameterSubject):
            spec = next(each for each in ready.slots if subject.element.is_in(each))
            index = subject.element.index
            ready.slots[spec].parameter.data[index] = seen.weight(spec, index).value + by
        with ready.inspecting(trace.mode) as net:
            (result,) = (nudger := _Nudger(subject, by)).on_inputs(
                ready.program.loss, [net(x, nudger)]
            )
            loss = ready.loss(result, target)
            return (
                ready.objective(loss) if isinstance(subject, ParameterSubject) else loss
            ).item(), nudger

    (below, down), (here, _), (above, up) = map(nudged, (-EPSILON, 0, EPSILON))
    left, right = (here - below) / EPSILON, (above - here) / EPSILON
    noise = 1e-8 * max(1, abs(here))
    # A smooth loss bends too, but then a nudge ten times as large bends it ten times as much.
    far = (nudged(10 * EPSILON)[0] + nudged(-10 * EPSILON)[0] - 2 * here) / (10 * EPSILON)
    bend = abs(right - left)
    if bend > noise + 1e-4 * max(abs(left), abs(right)) and not 9 < far / (right - left) < 11:
        switched = (
            path
            for path, each in up.outputs.items()
            if seen.plan.nodes[path].layer.family is Family.ACTIVATION
            and not engine.equal(each > 0, down.outputs[path] > 0)
        )
        return GradientCheck(
            subject,
            gradient,
            left,
            right,
            CheckVerdict.KINK,
            next(map(seen.plan.qualified_name, switched), ""),
        )
    close = abs((left + right) / 2 - gradient) <= noise + 1e-3 * abs(gradient) + 1e-4 * typical
    return GradientCheck(
        subject, gradient, left, right, CheckVerdict.AGREES if close else CheckVerdict.DIFFERS
    )
