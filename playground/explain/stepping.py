"""The tensors and the formula at the node where the user has stopped, while stepping through."""

from dataclasses import dataclass

from engine import Tensor
from engine.autograd.graph import AutogradNode, Leaf
from playground.explain.formulas import backward_formula, forward_formula
from playground.explain.subjects import ActivationSubject, ParameterSubject, Subject
from playground.explain.updates import update_formula
from playground.layers import Loss, format_shape
from playground.model.planning.planned import OutputPort, PlannedNode
from playground.probes.base import Probe, ProbeContext
from playground.probes.tensor_images import TensorImage, parameter_image, thumbnail
from playground.training.metrics.history import Pin
from playground.training.records import Phase
from playground.training.replay.recorded_step import NodeStop, StepCursor
from playground.training.tracing import Trace
from playground.training.weights import GRADIENT, UPDATE, WEIGHT

_MAX_PARAMETERS = 24
_NEW_WEIGHT = "new weight"
"""A weight after its update. It links to the update, whose arithmetic ends in it."""
_TIED_NOTE = "the parameters are tied, so their gradients are the sums over all their uses"
_ACCUMULATION_NOTE = "the parameters' gradients also hold whatever earlier backward passes left"


@dataclass(frozen=True)
class TensorPreview:
    """A small image of one tensor, whose cells can be explained."""

    title: str
    shape: str
    image: TensorImage
    subject: Subject
    """The tensor that is shown. `element_of` gives the subject of one of its cells."""


@dataclass(frozen=True)
class NodeDetails:
    """What goes into a node and what comes out of it, in one phase of a training step."""

    stop: NodeStop
    progress: tuple[int, int]
    """The number of this stop, counted from 1, and the number of stops in the step."""
    title: str
    formula: str
    """The node's formula for this phase, with a line for each equation."""
    inputs: tuple[TensorPreview, ...]
    outputs: tuple[TensorPreview, ...]
    branch_gradients: tuple[TensorPreview, ...]
    """Where the node's output forks, the gradients whose sum is the first of `inputs`."""
    op_classes: tuple[type, ...]
    """The engine's classes that do the work."""


@dataclass(frozen=True)
class CurrentNodeProbe(Probe[NodeDetails]):
    """Asks for the details of the node at the session's cursor."""

    sample: int = 0
    """The row of the batch to show. It wraps round at the batch's size."""

    def compute(self, context: ProbeContext) -> NodeDetails | None:
        return _DetailsBuilder(context.cursor, self.sample).build() if context.cursor else None


class _DetailsBuilder:
    """Gathers the `NodeDetails` at a cursor, for one row of the batch."""

    def __init__(self, cursor: StepCursor, sample: int) -> None:
        self._cursor, self._step, self._path = cursor, cursor.recorded, cursor.stop.path
        self._plan, self._trace = self._step.plan, self._step.trace
        self._node, self._row = self._plan.nodes[self._path], sample % self._trace.size
        specs = self._plan.parameters_of(self._node)
        self._specs = specs[:_MAX_PARAMETERS]

    def build(self) -> NodeDetails:
        cursor, node, plan, branches = self._cursor, self._node, self._plan, []
        objective = self._step.objective
        weights, op_classes = self._parameters(WEIGHT), _op_classes(self._trace, node)
        if cursor.stop.phase is Phase.FORWARD:
            formula, inputs = forward_formula(node), self._inputs() + weights
            outputs = [
                self._preview(name, self._trace.outputs[x], x) for name, x in self._outputs()
            ]
        elif cursor.stop.phase is Phase.BACKWARD:
            formula = backward_formula(node, l1=plan.document.training.l1)
            if self._step.is_manual and self._specs:
                formula += f"; {_ACCUMULATION_NOTE}"
            if self._specs and len(plan.uses_of(self._specs[0])) > 1:
                formula += f"; {_TIED_NOTE}"
            ports = () if isinstance(node.layer, Loss) else self._outputs()
            upstream = [x for name, port in ports for x in self._gradient(f"∂L/∂{name}", port)]
            inputs = upstream + self._inputs() + weights
            is_trained = node.weights_path in objective.trains
            outputs = self._input_gradients() + (self._parameters(GRADIENT) if is_trained else [])
            branches = self._branches()
        else:
            formula = update_formula(plan, self._step.position.step, objective.optimizer)
            inputs, parts = weights + self._parameters(GRADIENT), objective.optimizer.buffers
            outputs = [preview for part in (*parts, UPDATE) for preview in self._parameters(part)]
            outputs += self._parameters(_NEW_WEIGHT)
            op_classes = (
                type(self._step.before_update.runtime.updaters[objective.index].optimizer),
            )
        title = f"{plan.qualified_name(self._path)} · {node.caption}"
        title += f" · turn of {objective.name}" if objective.name else ""
        return NodeDetails(
            cursor.stop, (cursor.index + 1, len(cursor.stops)), title, formula.replace("; ", "\n"),
            tuple(inputs), tuple(outputs), tuple(branches), op_classes,
        )  # fmt: skip

    def _preview(
        self, title: str, values: Tensor, output: OutputPort, gradient: bool = False,
        port: int | None = None,
    ) -> TensorPreview:  # fmt: skip
        """A preview of the chosen row of `values`, whose cells link to an output."""
        row = (values.detach()[self._row] if values.ndim else values.detach()).float()
        index = (self._row,) if port is not None or self._trace.outputs[output].ndim else ()
        subject = ActivationSubject(
            output[0], index, gradient, port, None, self._step.position, output[1],
            self._step.objective.index,
        )  # fmt: skip
        return TensorPreview(title, format_shape(values.shape), thumbnail(row), subject)

    def _port_names(self) -> tuple[str, ...]:
        node = self._node
        is_lone = len(node.ports) == 1 or isinstance(node.layer, Loss)
        return ("x", *node.ports[1:]) if is_lone and node.ports[:1] == ("input",) else node.ports

    def _outputs(self) -> list[tuple[str, OutputPort]]:
        node = self._node
        first = "L" if isinstance(node.layer, Loss) else "y"
        names = first, *node.layer.outputs[1 : node.output_count]
        return [(name, (self._path, index)) for index, name in enumerate(names)]

    def _inputs(self) -> list[TensorPreview]:
        previews = []
        for port, name in enumerate(self._port_names()):
            values, is_wired = self._trace.sources[self._path, port], port < len(self._node.wired)
            if is_wired and (source := self._trace.producer(values)):
                title = f"{name}, from {self._plan.output_name(source)}"
                previews.append(self._preview(title, values, source))
            else:
                previews.append(self._preview(name, values, (self._path, 0)))
        return previews

    def _gradient(
        self, title: str, output: OutputPort, port: int | None = None
    ) -> list[TensorPreview]:
        """The gradient of an output, or of an input of its node, in a list that may be empty."""
        values = self._trace.gradients.at(output[0], port, output[1])
        return [] if values is None else [self._preview(title, values, output, True, port)]

    def _input_gradients(self) -> list[TensorPreview]:
        ports, output = enumerate(self._port_names()), (self._path, 0)
        return [x for port, name in ports for x in self._gradient(f"∂L/∂{name}", output, port)]

    def _branches(self) -> list[TensorPreview]:
        """The gradient from each consumer of the node's first output, if there are several."""
        trace, previews = self._trace, []
        pending = trace.consumers(trace.outputs[self._path, 0])
        while pending:
            path, port = pending.pop(0)
            if self._plan.nodes[path].bodies:  # A wire into a block may fork just inside it.
                pending += trace.consumers(trace.wires[path, port])
            else:
                title = f"from {self._plan.qualified_name(path)}"
                previews += self._gradient(title, (path, 0), port)
        return previews if len(previews) > 1 else []

    def _parameters(self, part: str) -> list[TensorPreview]:
        """The weight, gradient, update, optimizer state or new weight of each parameter."""
        step, previews = self._step, []
        trainer = step.before_update if part in (WEIGHT, GRADIENT) else step.after_update
        title = {WEIGHT: "{}", GRADIENT: "∂L/∂{}", _NEW_WEIGHT: "new {}"}.get(part, f"{{}} {part}")
        shown, linked = (WEIGHT, UPDATE) if part == _NEW_WEIGHT else (part, part)
        for spec in self._specs:
            if (values := trainer.runtime.slots[spec].tensors().get(shown)) is not None:
                subject = ParameterSubject(
                    Pin(spec.key, ()), linked, step.position, step.objective.index
                )
                shape, image = format_shape(spec.shape), parameter_image(values)
                previews.append(TensorPreview(title.format(spec.member), shape, image, subject))
        return previews


def _op_classes(trace: Trace, node: PlannedNode) -> tuple[type, ...]:
    """The classes of the ops that autograd recorded between a layer's inputs and its output."""
    visited: set[AutogradNode | None] = {input.grad_fn for input in trace.inputs(node)}
    ops, pending = [], [trace.outputs[node.path, 0].grad_fn] if node.ports else []
    while pending:
        if (op := pending.pop()) is not None and op not in visited and not isinstance(op, Leaf):
            visited.add(op)
            ops.append(op)
            pending += op.edges
    return tuple(dict.fromkeys(type(op) for op in sorted(ops, key=lambda op: -op.rank)))
