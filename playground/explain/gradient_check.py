"""Checks a gradient against a finite difference of the loss, in float64."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from engine import Tensor
from playground.explain.elementwise import evaluate
from playground.explain.subjects import ActivationSubject, ParameterSubject, Subject
from playground.explain.traced_pass import TracedPass, to_float64
from playground.layers import Activation
from playground.model.document import NodePath
from playground.model.planning.planned import PlannedNode
from playground.model.planning.program import weighted_sum
from playground.training.network import OutputRecorder

EPSILON = 1e-6
"""The step of the finite difference."""
_MIN_JUMP = 0.01
"""An activation whose derivative changes by more than this within the step has a kink there."""


class CheckVerdict(Enum):
    """The outcome of a gradient check, in the words that the window shows."""

    AGREES = "The two agree."
    DIFFERS = "The two differ by more than float32's rounding explains."
    KINK = "The check is unfair: the loss has a kink here"


@dataclass(frozen=True)
class GradientCheck:
    """A gradient from backpropagation, beside the finite differences of the loss."""

    subject: Subject
    gradient: float
    """The engine's gradient, for this pass alone."""
    left: float
    """The backward difference: the loss's slope from one step below the value."""
    right: float
    """The forward difference: the loss's slope to one step above the value."""
    verdict: CheckVerdict
    kink_layer: str = ""
    """The name of an activation whose derivative jumps within the step."""

    @property
    def finite_difference(self) -> float:
        return (self.left + self.right) / 2


class _Perturber(OutputRecorder):
    """Adds an offset to one activation as the network runs, and keeps each activation's input.

    A Detach gives what it gave in the first pass, which is kept in `detached`: to the backward
    pass, its output is a constant.
    """

    def __init__(self, subject: Subject, offset: float, detached: dict[NodePath, Tensor]) -> None:
        super().__init__()
        self._subject, self._offset, self._detached = subject, offset, detached
        self.activation_inputs: dict[NodePath, Tensor] = {}

    def _perturb(self, path: NodePath, port: int | None, values: Tensor, output: int = 0) -> Tensor:
        subject, place = self._subject, (path, port, output)
        if (
            isinstance(subject, ActivationSubject)
            and (subject.path, subject.port, subject.output) == place
        ):
            values = values.clone()
            values[subject.index] += self._offset
        return values

    def on_inputs(self, node: PlannedNode, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        inputs = [self._perturb(node.path, port, input) for port, input in enumerate(inputs)]
        if isinstance(node.layer, Activation):
            self.activation_inputs[node.path] = inputs[0]
        return inputs

    def on_output(self, node: PlannedNode, index: int, output: Tensor) -> Tensor:
        if not node.layer.passes_gradient:
            output = self._detached.setdefault(node.path, output)
        return self._perturb(node.path, None, output, index)


def compare_with_finite_difference(
    traced: TracedPass, subject: Subject, gradient: float, scale: float
) -> GradientCheck:
    """Check a gradient. `scale`, the largest gradient in its tensor, sets the rounding allowed."""
    trainer, trace = traced.trainer.copy(), traced.trace
    runtime, batch = trainer.runtime, {name: to_float64(x) for name, x in trace.batch.items()}
    turn, detached = trace.objective.index if trace.objective else 0, dict[NodePath, Tensor]()
    runtime.net.double()

    def loss_at(offset: float) -> tuple[float, dict[NodePath, Tensor]]:
        if traced.sample is None:
            trainer.batch(turn)  # This seeds the step's own dropout.
        if isinstance(subject, ParameterSubject):
            spec, index = next(filter(subject.element.is_in, runtime.slots)), subject.element.index
            runtime.slots[spec].parameter.data[index] = traced.weight(spec, index).value + offset
        perturber = _Perturber(subject, offset, detached)
        with runtime.inspecting(trace.mode):
            loss = weighted_sum(trace.losses, runtime.run(trace.graph, batch, trace.key, perturber))
            if isinstance(subject, ParameterSubject):
                loss = runtime.updaters[turn].with_penalty(loss)
        return loss.item(), perturber.activation_inputs

    (here, _), (below, inputs_below), (above, inputs_above) = map(loss_at, (0, -EPSILON, EPSILON))
    left, right = (here - below) / EPSILON, (above - here) / EPSILON
    noise, bend = 1e-8 * max(1, abs(here)), right - left
    # A smooth loss bends too, but then a step ten times as large bends it ten times as much.
    far_bend = (loss_at(10 * EPSILON)[0] + loss_at(-10 * EPSILON)[0] - 2 * here) / (10 * EPSILON)
    if abs(bend) > noise + 1e-4 * max(abs(left), abs(right)) and not 9 < far_bend / bend < 11:
        kink_layer = _find_kink(traced, inputs_below, inputs_above)
        return GradientCheck(subject, gradient, left, right, CheckVerdict.KINK, kink_layer)
    is_close = abs((left + right) / 2 - gradient) <= noise + 1e-3 * abs(gradient) + 1e-4 * scale
    verdict = CheckVerdict.AGREES if is_close else CheckVerdict.DIFFERS
    return GradientCheck(subject, gradient, left, right, verdict)


def _find_kink(
    traced: TracedPass, below: dict[NodePath, Tensor], above: dict[NodePath, Tensor]
) -> str:
    """The name of the first activation whose derivative jumps between two sets of inputs."""
    for path in below:
        node = traced.plan.nodes[path]
        left, right = (evaluate(traced, node, inputs[path])[1] for inputs in (below, above))
        if (left - right).abs().max().item() > _MIN_JUMP:
            return traced.plan.qualified_name(path)
    return ""
