"""The probe of a small dense network: each neuron over a plane, or its numbers for one sample."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from engine import Tensor
from playground.errors import UserError
from playground.model.document import NodePath
from playground.model.editing.neurons import DenseLayer, dense_layers
from playground.model.planning.plan import Plan
from playground.model.planning.planned import ParameterSpec
from playground.probes import inputs, tensor_images
from playground.probes.base import Probe, ProbeContext, parameter_tensors
from playground.probes.plane import AxisPair, InputGrid, PlaneArea, has_plane
from playground.training import prediction
from playground.training.records import Phase
from playground.training.tracing import Trace
from playground.training.weights import GRADIENT, WEIGHT, to_numpy

MAX_NEURONS = 32


@dataclass(frozen=True)
class Quantity:
    """Numbers and the loss's gradients for them. Either is None until the step has got there."""

    values: np.ndarray | None = None
    gradients: np.ndarray | None = None


@dataclass(frozen=True)
class NeuronLayer:
    """One column of neurons: the inputs, or a Linear with the activations and norms after it."""

    names: tuple[str, ...]
    paths: tuple[NodePath, ...]
    """Its nodes. The maps show the last one's output."""
    activation: str
    """The kind of its activation, or empty if it has none."""
    total: int
    """How many neurons it has. Only the first `MAX_NEURONS` are shown."""
    labels: tuple[str, ...]
    maps: np.ndarray
    """Each neuron's output over the plane: neurons × rows × columns. One sample has one cell."""
    weight: ParameterSpec | None = None
    bias: ParameterSpec | None = None
    weights: Quantity = Quantity()
    """Neurons × previous neurons. Like the three below, it has gradients only for one sample."""
    biases: Quantity = Quantity()
    sums: Quantity = Quantity()
    outputs: Quantity = Quantity()
    connections: np.ndarray | None = None
    """Neurons × previous neurons: the requested tensor of `weight`, if that exists yet."""
    limit: float = 0.0
    """The largest finite magnitude in the whole of that tensor."""

    @property
    def name(self) -> str:
        return " → ".join(self.names)

    @property
    def id(self) -> int:
        """The id of its first node, by which edits know a hidden layer."""
        return self.paths[0][0]

    @cached_property
    def peaks(self) -> np.ndarray:
        """The largest finite magnitude in each map."""
        return np.asarray(np.where(np.isfinite(self.maps), np.abs(self.maps), 0).max((1, 2)))


@dataclass(frozen=True)
class SampleLoss:
    """The loss of the one sample, and what the network should have put out."""

    path: NodePath
    value: float | None
    targets: np.ndarray
    has_other_gradients: bool
    """Whether the weights hold gradients that are not just this loss's, at these weights."""


@dataclass(frozen=True)
class NeuronDiagram:
    """The neurons of a dense network and their connections. It has an `area` or a `loss`."""

    layers: tuple[NeuronLayer, ...]
    part: str
    area: PlaneArea | None = None
    loss: SampleLoss | None = None
    classes: tuple[str, ...] = ()
    probabilities: np.ndarray | None = None
    """If there are `classes`, each one's probability over the plane: classes × rows × columns."""

    @property
    def limit(self) -> float:
        return max(layer.limit for layer in self.layers)


def has_one_sample(plan: Plan) -> bool:
    """Whether every step is on the same row of numbers, so that a neuron has a single value."""
    has_turns = len(plan.document.objectives) > 1
    return plan.data.train_size == 1 and bool(inputs.features(plan)) and not has_turns


def drawn_layers(plan: Plan) -> list[DenseLayer]:
    """List the columns of neurons, or raise a `UserError` that says why there are none."""
    if plan.program and not (has_plane(plan) or has_one_sample(plan)):
        raise UserError(
            "Neurons are drawn for points in a plane, for tables with two columns of numbers, "
            "and for one example."
        )
    return dense_layers(plan)


@dataclass(frozen=True)
class NeuronsProbe(Probe[NeuronDiagram]):
    """Computes each neuron's output on a grid, or for the one sample that there is."""

    axes: AxisPair = None
    part: str = WEIGHT
    """The tensor that the connections show, such as the weight or its gradient."""
    resolution: int = 32

    def compute(self, context: ProbeContext) -> NeuronDiagram:
        layers = drawn_layers(context.plan)
        if has_one_sample(context.plan):
            return _for_one_sample(context, layers)
        plan, runtime, parts = context.plan, context.trainer.runtime, []
        grid = InputGrid(context, self.axes, self.resolution)
        shape = -1, self.resolution, self.resolution
        for batch in context.batches(grid.batch):
            outputs = runtime.node_outputs(batch, graph=runtime.head.graph)
            *hidden, last = (outputs[layer.nodes[-1].path, 0] for layer in layers)
            tensors = [*hidden, last]
            if plan.is_classification:
                scores = runtime.as_prediction(last, runtime.head)
                tensors.append(prediction.to_probabilities(plan, scores))
            parts.append([to_numpy(tensor[:, :MAX_NEURONS]) for tensor in tensors])
        maps = [np.concatenate(batches).T.reshape(shape) for batches in zip(*parts, strict=True)]
        columns = (_column(context, *pair, self.part) for pair in zip(layers, maps, strict=False))
        diagram = NeuronDiagram(tuple(columns), self.part, grid.area)
        if plan.is_classification:
            return replace(diagram, classes=plan.data.classes, probabilities=maps[-1])
        return diagram


def _shown(tensor: Tensor | None) -> np.ndarray | None:
    """The part of a tensor that belongs to the neurons that are shown."""
    return None if tensor is None else to_numpy(tensor[(slice(MAX_NEURONS),) * tensor.ndim])


def _labels(plan: Plan, layer: DenseLayer) -> tuple[str, ...]:
    names: list[str] = []
    if not layer.nodes[0].ports:
        names = [feature.name for feature in inputs.features(plan)]
    elif plan.head and layer.nodes[-1].path == plan.head.port[0]:
        # A lone output of a classifier speaks for the second class.
        names = list(plan.data.classes[-layer.width :]) or [x.name for x in plan.data.target_scales]
    labels = names if len(names) == layer.width else map(str, range(min(layer.width, MAX_NEURONS)))
    return tuple(labels)[:MAX_NEURONS]


def _column(
    context: ProbeContext,
    layer: DenseLayer,
    maps: np.ndarray,
    part: str,
    *,
    gradients: bool = False,
) -> NeuronLayer:
    column = NeuronLayer(
        tuple(x.node.name for x in layer.nodes), tuple(x.path for x in layer.nodes),
        layer.activation.kind if layer.activation else "", layer.width,
        _labels(context.plan, layer), maps,
    )  # fmt: skip
    if not layer.nodes[0].ports:
        return column
    weight, bias, *_ = *context.plan.parameters_of(layer.nodes[0]), None
    assert weight is not None
    tables = [parameter_tensors(context, spec) if spec else {} for spec in (weight, bias)]
    weights, biases = (
        Quantity(_shown(table.get(WEIGHT)), _shown(table.get(GRADIENT)) if gradients else None)
        for table in tables
    )
    tensor = tables[0].get(part)
    return replace(
        column, weight=weight, bias=bias, weights=weights, biases=biases,
        connections=_shown(tensor),
        limit=0.0 if tensor is None else tensor_images.max_magnitude(tensor),
    )  # fmt: skip


def _for_one_sample(context: ProbeContext, layers: list[DenseLayer]) -> NeuronDiagram:
    """Take the numbers of the coming step, as far as its phases or the cursor have gone."""
    cursor, trainer = context.cursor, context.trainer
    trace = cursor.recorded.trace if cursor else trainer.trace_step()

    def has_reached(phase: Phase, path: NodePath) -> bool:
        if cursor:
            is_input = phase is Phase.FORWARD and path == layers[0].nodes[0].path
            return is_input or cursor.has_reached(phase, path)
        return phase is Phase.FORWARD or trainer.phase is Phase.BACKWARD

    def quantity(path: NodePath, consumer: NodePath) -> Quantity:
        """A node's output. Its gradient is known once the node that uses it has sent that back."""
        has_value, has_gradient = (
            has_reached(Phase.FORWARD, path),
            has_reached(Phase.BACKWARD, consumer),
        )
        return Quantity(
            _shown(trace.outputs[path, 0][0]) if has_value else None,
            _shown(trace.gradients.outputs[path, 0][0]) if has_gradient else None,
        )

    head, columns = trainer.runtime.head, []
    paths = [*(x.path for layer in layers for x in layer.nodes), head.loss.path]
    consumers = dict(pairwise(paths))
    for layer in layers:
        first, last = layer.nodes[0].path, layer.nodes[-1].path
        sums, outputs = (quantity(path, consumers[path]) for path in (first, last))
        cells = (
            np.zeros(min(layer.width, MAX_NEURONS)) if outputs.values is None else outputs.values
        )
        gradients = has_reached(Phase.BACKWARD, first)
        column = _column(context, layer, cells[:, None, None], WEIGHT, gradients=gradients)
        columns.append(replace(column, sums=sums, outputs=outputs))
    value = trace.outputs[head.loss.path, 0].item()
    loss = SampleLoss(
        head.loss.path, value if has_reached(Phase.FORWARD, head.loss.path) else None,
        to_numpy(trace.batch[head.field]).ravel()[:MAX_NEURONS],
        any(_has_other_gradients(column, trace) for column in columns),
    )  # fmt: skip
    return NeuronDiagram(tuple(columns), WEIGHT, loss=loss)


def _has_other_gradients(layer: NeuronLayer, trace: Trace) -> bool:
    for spec, held in ((layer.weight, layer.weights), (layer.bias, layer.biases)):
        if spec and held.gradients is not None:
            own = _shown(trace.gradients.parameters.get(spec.key))
            if own is not None and not np.allclose(held.gradients, own, 1e-4, 1e-7, equal_nan=True):
                return True
    return False
