"""Editing a chain of Linear layers neuron by neuron, and layer by layer."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from playground.data.source import INPUT_FIELD
from playground.errors import UserError
from playground.layers import Layer, Linear, Silence, Tanh
from playground.layers.activation import Activation
from playground.model.document import Document, Node
from playground.model.editing import insertion
from playground.model.editing.insertion import InsertionPoint
from playground.model.editing.replacement import replace_layers
from playground.model.fragments import Fragment
from playground.model.planning.plan import Plan
from playground.model.planning.planned import PlannedNode
from playground.model.planning.planner import make_plan
from playground.schema import format_value, parse_matrix

MAX_DENSE_LAYERS = 12
_FIRST_WIDTH = 4
"""The number of neurons in the first hidden layer that a network gets."""


@dataclass(frozen=True)
class DenseLayer:
    """One column of neurons: the inputs, or a Linear with the activations and norms after it."""

    nodes: tuple[PlannedNode, ...]

    @property
    def first(self) -> Node:
        return self.nodes[0].node

    @property
    def width(self) -> int:
        return self.nodes[-1].output.features

    @property
    def activations(self) -> list[Node]:
        return [x.node for x in self.nodes if isinstance(x.layer, Activation)]

    @property
    def activation(self) -> Layer | None:
        return next((node.layer for node in self.activations), None)


def dense_layers(plan: Plan) -> list[DenseLayer]:
    """Divide a network into its inputs and one layer per Linear, or raise `UserError`."""
    if plan.program is None:
        raise UserError("The network is not finished.")
    if plan.head is None or plan.head.graph.fields != (INPUT_FIELD,):
        raise UserError("Neurons are drawn for a network that predicts from its input alone.")
    nodes = plan.head.graph.nodes
    groups = [[nodes[0]]]
    for before, planned in pairwise(nodes):
        layer = planned.layer
        is_chained = planned.sources == ((before.node.id, 0),)
        if not (is_chained and (layer.keeps_units or isinstance(layer, Linear))):
            raise UserError(
                "Neurons are drawn for a chain of Linear layers and activations. "
                f"{planned.node.name} does not fit."
            )
        if isinstance(layer, Linear):
            groups.append([])
        groups[-1].append(planned)
    if not 1 < len(groups) <= MAX_DENSE_LAYERS + 1:
        raise UserError(f"Neurons are drawn for 1 to {MAX_DENSE_LAYERS} Linear layers.")
    return [DenseLayer(tuple(group)) for group in groups]


def hidden_layer(plan: Plan, id: int) -> tuple[DenseLayer, DenseLayer]:
    """Find the hidden layer whose Linear has this id, and the layer after it."""
    for layer, following in pairwise(dense_layers(plan)[1:]):
        if layer.first.id == id:
            return layer, following
    raise UserError("The network no longer has that hidden layer.")


def add_neuron(plan: Plan, id: int) -> Document:
    """Add a neuron at the end of a hidden layer."""
    layer, following = hidden_layer(plan, id)

    def with_one_more(weights: np.ndarray, axis: int) -> np.ndarray:
        # Unlike weights keep the new neuron from being another's twin.
        shape = np.take(weights, [0], axis).shape
        tenths = np.random.default_rng([id, layer.width, axis]).integers(1, 10, shape)
        return np.concatenate([weights, tenths / 10], axis)

    return _checked(_resized(plan.document, layer, following, 1, with_one_more))


def remove_neuron(plan: Plan, id: int, index: int) -> Document:
    """Remove one neuron of a hidden layer.

    A narrower layer keeps its leading neurons' weights, so a run must first move this one to the
    end: see `live_edits.move_neuron`.
    """
    layer, following = hidden_layer(plan, id)
    if layer.width == 1:
        raise UserError(f"That is the only neuron of {layer.first.name}. Remove the layer instead.")
    if not 0 <= index < layer.width:
        raise UserError(f"{layer.first.name} no longer has that neuron.")
    document = _resized(plan.document, layer, following, -1, lambda x, i: np.delete(x, index, i))
    for planned in layer.nodes:
        if isinstance(planned.layer, Silence):
            units = [x - (x > index) for x in planned.layer.unit_indices if x != index]
            if units:
                silence = Silence(", ".join(map(str, units)))
                document = _with_layers(document, {planned.node.id: silence})
            else:
                document = insertion.delete(document, None, [planned.node.id])
    return _checked(document)


def _resized(
    document: Document, layer: DenseLayer, following: DenseLayer, change: int,
    resize: Callable[[np.ndarray, int], np.ndarray],
) -> Document:  # fmt: skip
    """Change a layer's width. `resize` does so to typed initial weights, along an axis."""
    layers: dict[int, Layer] = {}
    for axis, node in enumerate((layer.first, following.first)):
        if len(document.graph.tie_group(node.id)) > 1:
            raise UserError(f"{node.name} shares its weights with another layer. Untie it first.")
        values = node.layer.values() | ({} if axis else {"out_features": layer.width + change})
        if isinstance(typed := values["initial_weights"], str):
            rows = resize(np.array(parse_matrix(typed)), axis).tolist()
            values["initial_weights"] = "; ".join(", ".join(map(format_value, x)) for x in rows)
        layers[node.id] = Linear.from_values(values)
    return _with_layers(document, layers)


def add_layer(plan: Plan) -> Document:
    """Add a hidden layer before the output, with the width and activation of the last one."""
    *earlier, last, output = dense_layers(plan)
    if len(earlier) + 1 == MAX_DENSE_LAYERS:
        raise UserError(f"Neurons are drawn for up to {MAX_DENSE_LAYERS} Linear layers.")
    width, activation = (last.width, last.activation) if earlier else (_FIRST_WIDTH, Tanh())
    document = _with_inputs(plan.document, output, width)
    for layer in filter(None, (Linear(width), activation)):
        point = InsertionPoint.before(document.graph, output.first.input_port)
        document = insertion.insert(document, None, Fragment.from_layer(layer), point)
    return _checked(document)


def remove_layer(plan: Plan, id: int) -> Document:
    """Remove a hidden layer, with its activation and any norms."""
    layer, following = hidden_layer(plan, id)
    document = _with_inputs(plan.document, following, layer.nodes[0].inputs[0].features)
    return _checked(insertion.delete(document, None, [x.node.id for x in layer.nodes]))


def _with_inputs(document: Document, layer: DenseLayer, count: int) -> Document:
    """Drop a layer's typed initial weights if they are not for this number of inputs."""
    linear = layer.first.layer
    assert isinstance(linear, Linear)
    if count == layer.nodes[0].inputs[0].features:
        return document
    return _with_layers(document, {layer.first.id: replace(linear, initial_weights=None)})


def set_activation(plan: Plan, ids: Iterable[int], kind: type[Layer] | None) -> Document:
    """Give hidden layers an activation of this kind, or none."""
    document = plan.document
    for id in ids:
        layer, _ = hidden_layer(plan, id)
        kept = layer.activations[:1] if kind else []
        if removed := [node.id for node in layer.activations if node not in kept]:
            document = insertion.delete(document, None, removed)
        if kind and not kept:
            point = InsertionPoint.after(document.graph, _before_activation(layer.nodes))
            document = insertion.insert(document, None, Fragment.from_layer(kind()), point)
        elif kind and type(kept[0].layer) is not kind:
            document = _with_layers(document, {kept[0].id: kind()})
    return _checked(document)


def _before_activation(nodes: Sequence[PlannedNode]) -> Node:
    """The node that an activation follows: after any norms, and before any dropout."""
    return [x.node for x in nodes if x.parameter_shapes][-1]


def _with_layers(document: Document, layers: dict[int, Layer]) -> Document:
    return document.with_graph(None, replace_layers(document.graph, layers))


def _checked(document: Document) -> Document:
    """Refuse an edit that leaves the network unfinished, since its neurons could not be drawn."""
    for problem in make_plan(document).problems:
        if problem.blocking:
            raise UserError(f"The network would not be finished. {problem.message}")
    return document
