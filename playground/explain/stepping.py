"""What there is to see at the node where a walk stands."""

from dataclasses import dataclass

from engine import Tensor
from engine.autograd.graph import Leaf, Node
from playground import layers as L
from playground.explain.formulas import backward_formula, forward_formula
from playground.explain.subjects import ActivationSubject, ParameterSubject, Subject
from playground.explain.updates import update_formula
from playground.layers import format_shape
from playground.model.planning.plan import ParameterSpec, PlannedNode
from playground.probes import tensor_images
from playground.probes.base import Probe, ProbeContext
from playground.probes.tensor_images import TensorImage
from playground.training.metrics.history import Pin
from playground.training.records import Phase
from playground.training.replay.recorded_step import NodeStop, StepCursor
from playground.training.tracing import Trace
from playground.training.weights import GRADIENT, UPDATE, WEIGHT

_MOST_PARAMETERS = 24
_BY_HAND = "the parameters' gradients also hold whatever earlier backward passes left"


@dataclass(frozen=True)
class TensorPreview:
    title: str
    shape: str
    picture: TensorImage
    subject: Subject
    """Its index is that of the picture's tensor, which a cell's own completes."""


@dataclass(frozen=True)
class NodeDetails:
    stop: NodeStop
    progress: tuple[int, int]
    """Its number from 1, and how many stops there are."""
    title: str
    formula: str
    """Its formula, with a line for each equation."""
    inputs: tuple[TensorPreview, ...]
    outputs: tuple[TensorPreview, ...]
    branch_gradients: tuple[TensorPreview, ...]
    """At a fork, the gradients that were summed to the first of `given`."""
    op_classes: tuple[type, ...]
    """The engine's classes that do the work."""


@dataclass(frozen=True)
class CurrentNodeProbe(Probe[NodeDetails]):
    sample: int = 0
    """A row of the batch, counted round."""

    def compute(self, scene: ProbeContext) -> NodeDetails | None:
        return _Describer(scene.cursor, self.sample).describe() if scene.cursor else None


class _Describer:
    def __init__(self, walk: StepCursor, sample: int) -> None:
        self._walk, self._record, self._plan = walk, walk.recorded, walk.recorded.plan
        self._trace, self._step = walk.recorded.trace, self._plan.nodes[walk.stop.path]
        self._row = sample % len(self._trace.x)
        self._specs = [x for x in self._plan.parameters if x.path == walk.stop.path][
            :_MOST_PARAMETERS
        ]

    def describe(self) -> NodeDetails:
        walk, step, parts = self._walk, self._step, []
        inputs = [self._input(port) for port in range(len(step.sources))]
        inputs += [self._target()] * isinstance(step.layer, L.Loss)
        weights, code = self._parameters(WEIGHT), _ops(self._trace, step)
        if walk.stop.phase is Phase.FORWARD:
            rule, given, made = forward_formula(step), inputs + weights, [self._output()]
        elif walk.stop.phase is Phase.BACKWARD:
            rule, above, parts = self._backward_rule(), self._incoming(), self._fork()
            given, made = above + inputs + weights, self._outgoing() + self._parameters(GRADIENT)
        else:
            optimizer = self._plan.document.optimizer
            rule = update_formula(self._plan, self._record.position.step)
            given = weights + self._parameters(GRADIENT)
            made = [x for part in (*optimizer.buffers, UPDATE) for x in self._parameters(part)]
            made += self._new_parameters()
            code = [type(self._record.before_update.runtime.optimizer)]
        title = f"{self._plan.qualified_name(step.path)} · {step.layer.caption()}"
        place, rule = (walk.index + 1, len(walk.stops)), rule.replace("; ", "\n")
        return NodeDetails(walk.stop, place, title, rule, *map(tuple, (given, made, parts, code)))  # type: ignore[arg-type]

    def _backward_rule(self) -> str:
        rule = backward_formula(self._step, l1=self._plan.document.training.l1)
        return f"{rule}; {_BY_HAND}" if self._record.is_manual and self._specs else rule

    def _shown(self, title: str, values: Tensor, subject: ActivationSubject) -> TensorPreview:
        row = values.detach()[self._row] if values.ndim else values.detach()
        picture = (
            tensor_images.thumbnail(row.float())
            if row.ndim
            else tensor_images.scalar_image(row.float())
        )
        return TensorPreview(title, format_shape(tuple(values.shape)), picture, subject)

    def _subject(
        self, path: tuple[int, ...], *, gradient: bool = False, port: int | None = None
    ) -> ActivationSubject:
        index = (self._row,) if port is not None or self._trace.output(path).ndim else ()
        return ActivationSubject(path, index, gradient, port, position=self._record.position)

    def _port(self, port: int) -> str:
        return "x" if len(self._step.sources) == 1 else self._step.layer.inputs[port]

    def _input(self, port: int) -> TensorPreview:
        source = self._trace.producer(values := self._trace.sources[self._step.path, port])
        return self._shown(
            f"{self._port(port)}, from {self._plan.qualified_name(source)}",
            values,
            self._subject(source),
        )

    def _target(self) -> TensorPreview:
        return self._shown("target", self._trace.target, self._subject(self._step.path))

    def _output(self) -> TensorPreview:
        path, title = self._step.path, "L" if isinstance(self._step.layer, L.Loss) else "y"
        return self._shown(title, self._trace.output(path), self._subject(path))

    def _incoming(self) -> list[TensorPreview]:
        path = self._step.path
        values = self._trace.gradients.outputs.get(path)
        return (
            []
            if values is None
            else [self._shown("∂L/∂y", values, self._subject(path, gradient=True))]
        )

    def _wire(self, title: str, path: tuple[int, ...], port: int) -> list[TensorPreview]:
        values, subject = (
            self._trace.gradients.wires.get((path, port)),
            self._subject(path, gradient=True, port=port),
        )
        return [] if values is None else [self._shown(title, values, subject)]

    def _outgoing(self) -> list[TensorPreview]:
        ports = range(len(self._step.sources))
        return [
            x
            for port in ports
            for x in self._wire(f"∂L/∂{self._port(port)}", self._step.path, port)
        ]

    def _fork(self) -> list[TensorPreview]:
        trace = self._trace
        waiting, takers = trace.consumers(trace.output(self._step.path)), []
        while waiting:  # A wire into a block may fork just inside it.
            inlet = waiting.pop(0)
            entered = self._plan.nodes[inlet[0]].bodies
            waiting += trace.consumers(trace.wires[inlet]) if entered else []
            takers += [] if entered else [inlet]
        parts = [
            x
            for path, port in takers
            for x in self._wire(f"from {self._plan.qualified_name(path)}", path, port)
        ]
        return parts if len(parts) > 1 else []

    def _parameters(self, part: str) -> list[TensorPreview]:
        trainer = (
            self._record.before_update if part in (WEIGHT, GRADIENT) else self._record.after_update
        )

        def shown(spec: ParameterSpec, values: Tensor) -> TensorPreview:
            title = {WEIGHT: "{}", GRADIENT: "∂L/∂{}"}.get(part, f"{{}} {part}").format(spec.member)
            subject = ParameterSubject(Pin(spec.key, ()), part, self._record.position)
            return TensorPreview(
                title, format_shape(spec.shape), tensor_images.parameter_image(values), subject
            )

        found = ((spec, trainer.runtime.slots[spec].tensors().get(part)) for spec in self._specs)
        return [shown(spec, values) for spec, values in found if values is not None]

    def _new_parameters(self) -> list[TensorPreview]:
        """Each leads to its update, whose arithmetic ends in it."""
        slots, moment = self._record.after_update.runtime.slots, self._record.position
        return [
            TensorPreview(
                f"new {spec.member}",
                format_shape(spec.shape),
                tensor_images.parameter_image(slots[spec].tensors()[WEIGHT]),
                ParameterSubject(Pin(spec.key, ()), UPDATE, moment),
            )
            for spec in self._specs
        ]


def _ops(trace: Trace, step: PlannedNode) -> list[type]:
    """The kinds of node that autograd recorded between a layer's inputs and its output."""
    done: set[Node | None] = {None, *(each.grad_fn for each in trace.inputs(step))}
    found, waiting = [], [trace.output(step.path).grad_fn] * bool(step.sources)
    while waiting:
        if (node := waiting.pop()) not in done and not isinstance(node, Leaf):
            assert node is not None
            done.add(node)
            found.append(node)
            waiting += node.edges
    return list(dict.fromkeys(type(node) for node in sorted(found, key=lambda node: -node.rank)))
