"""One-click repairs. A layer says what fix it needs, and this module turns that into an edit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, prod

from playground import layers as L
from playground.errors import UserError
from playground.layers.fixes import (
    InsertLayers,
    MatchBranches,
    MatchOutputShape,
    RemoveProducer,
    ReplaceLayer,
)
from playground.layers.loss_base import needs_only_reshape
from playground.model import edits
from playground.model.document import Document, Graph, Node, Port, Scope, Wire
from playground.model.planning.planned import PlannedNode

KnownNodes = Mapping[int, PlannedNode]
"""The nodes of a graph whose shapes are known, by id."""


@dataclass(frozen=True)
class Repair:
    """An edit of one graph: settings to change, then layers to insert, then a node to take out."""

    label: str
    settings: tuple[tuple[int, L.Layer], ...] = ()
    layers: tuple[L.Layer, ...] = ()
    wire: Wire | None = None
    """The wire that `layers` are inserted into. Without one, they go at the graph's loose end."""
    removed: int | None = None
    scope: Scope = None

    def apply(self, document: Document) -> Document:
        """Make the edit. New nodes lie on top of their predecessor, until the layout moves them."""
        graph = document.graph_of(self.scope).with_layers(dict(self.settings))
        wire = self.wire
        for layer in self.layers:
            if wire is None:
                graph = _add_at_end(graph, layer)
                continue
            before = graph.by_id[wire.source.node]
            graph = edits.splice(edits.add(graph, layer, before.x, before.y), graph.next_id, wire)
            wire = Wire(graph.nodes[-1].output_port, wire.target)
        if self.removed is not None:
            graph = edits.remove_and_reconnect(graph, [self.removed])
        return document.with_graph(self.scope, graph)


def _add_at_end(graph: Graph, layer: L.Layer) -> Graph:
    """Add an Input before the graph's only loose start, or any other layer after its only end."""
    loose = graph.loose_ends() if layer.inputs else graph.loose_starts()
    if len(loose) != 1:
        return edits.add(graph, layer)
    graph = edits.add(graph, layer, loose[0].x, loose[0].y)
    first, second = (loose[0], graph.nodes[-1]) if layer.inputs else (graph.nodes[-1], loose[0])
    return edits.connect(graph, first.output_port, second.input_port)


def resolve(fix: L.ShapeFix | None, graph: Graph, node: Node, nodes: KnownNodes) -> Repair | None:
    """Turn the fix that a node's layer asks for into a repair, if one is possible."""
    try:
        match fix:
            case ReplaceLayer(layer, label):
                return Repair(label, ((node.id, layer),))
            case InsertLayers(layers, port):
                return _insertion(graph, node, port, layers)
            case MatchOutputShape(shape):
                return _match_output_shape(graph, node, shape, nodes)
            case MatchBranches(ports):
                return _match_branches(graph, node, ports, nodes)
            case RemoveProducer(replacement):
                return _remove_producer(graph, node, replacement)
    except UserError:
        pass  # The repair would need a setting beyond its limits.
    return None


def _input_spec(graph: Graph, node: Node, port: int, nodes: KnownNodes) -> L.TensorSpec:
    source = graph.wired_inputs(node.id)[node.layer.inputs[port]]
    return nodes[source.node].outputs[nodes[source.node].layer.outputs.index(source.name)]


def _insertion(graph: Graph, node: Node, port: int, layers: Sequence[L.Layer]) -> Repair:
    target = Port(node.id, node.layer.inputs[port])
    if target not in graph.sources:
        raise UserError("A loss's implicit target has no wire to insert into.")
    label = "Insert " + " and ".join(layer.caption() for layer in layers)
    return Repair(label, layers=tuple(layers), wire=Wire(graph.sources[target], target))


def _remove_producer(graph: Graph, node: Node, replacement: L.Layer | None) -> Repair | None:
    """Remove or replace the layer that gave a node's input its type, such as a Softmax."""
    if (producer := _find_upstream(graph, node, lambda layer: layer.output_type is None)) is None:
        return None
    if replacement:
        return Repair(f"Make {producer.name} a {replacement.kind}", ((producer.id, replacement),))
    return Repair(f"Remove {producer.name}", removed=producer.id)


def _find_upstream(graph: Graph, node: Node, can_skip: Callable[[L.Layer], bool]) -> Node | None:
    """Find the nearest earlier layer that cannot be skipped. An Input or a block gives None."""
    while sources := graph.predecessors(node.id):
        node = graph.by_id[sources[0]]
        if not can_skip(node.layer):
            return None if isinstance(node.layer, L.Input | L.Block) else node
    return None


def _match_output_shape(graph: Graph, loss: Node, shape: L.Shape, nodes: KnownNodes) -> Repair:
    """Give the loss this shape: reshape the values, resize the output layer, or add one."""
    x = _input_spec(graph, loss, 0, nodes)
    if needs_only_reshape(x, shape):
        return _insertion(graph, loss, 0, [_reshape_layer(shape)])
    last = _find_upstream(graph, loss, _can_follow_output_layer)
    if last and isinstance(last.layer, L.Linear):
        last_input = _input_spec(graph, last, 0, nodes)
        if repair := _refit_linear(graph, last, last_input, loss, shape):
            return repair
    if len(shape) == len(x.shape) == 3 and x.shape[1:] == shape[1:]:
        if last and isinstance(last.layer, L.Conv2d | L.ConvTranspose2d):
            resized = replace(last.layer, out_channels=shape[0])
            label = f"Set {last.name} to {shape[0]} {'channel' if shape[0] == 1 else 'channels'}"
            return Repair(label, ((last.id, resized),))
        return _insertion(graph, loss, 0, [L.Conv2d(shape[0], 1)])
    return _insertion(graph, loss, 0, _linear_adapter(x, shape))


def _can_follow_output_layer(layer: L.Layer) -> bool:
    """Whether the layer before this may be the output layer. Before a ReLU, it is a hidden one."""
    probabilities = L.ValueType.PROBABILITIES, L.ValueType.LOG_PROBABILITIES
    rescales = layer.is_normalization or isinstance(layer, L.WindowDenorm)
    return rescales or layer.is_mask or layer.output_type in probabilities


def _refit_linear(
    graph: Graph, last: Node, last_input: L.TensorSpec, loss: Node, shape: L.Shape
) -> Repair | None:
    """Make the last Linear give a shape, since a second one straight after it would add nothing."""
    assert isinstance(last.layer, L.Linear)
    features, insertion = shape[-1], Repair("")
    if len(shape) == 1 < len(last_input.shape):
        insertion = _insertion(graph, last, 0, [_flatten_layer(last_input)])
    elif len(last_input.shape) == 1 < len(shape):
        features, insertion = prod(shape), _insertion(graph, loss, 0, [_reshape_layer(shape)])
    elif last_input.shape[:-1] != shape[:-1]:
        return None
    if last.layer.out_features == features:
        return insertion
    label = f"Set {last.name} to {features} {'output' if features == 1 else 'outputs'}"
    label += insertion.label.replace("Insert", " and insert", 1)
    resized = replace(last.layer, out_features=features)
    return replace(insertion, label=label, settings=((last.id, resized),))


def _reshape_layer(shape: L.Shape) -> L.Layer:
    return L.Reshape(L.format_shape(shape)) if len(shape) > 1 else L.Flatten()


def _flatten_layer(x: L.TensorSpec) -> L.Layer:
    recurrent = x.producer is not None and x.producer.is_recurrent
    return L.LastStep() if recurrent and len(x.shape) == 2 else L.Flatten()


def _linear_adapter(x: L.TensorSpec, shape: L.Shape) -> list[L.Layer]:
    """Layers that turn any input into this shape."""
    if x.shape[:-1] == shape[:-1] and len(shape) < 3:
        return [L.Linear(shape[-1])]
    before = [_flatten_layer(x)] if len(x.shape) > 1 else []
    after = [_reshape_layer(shape)] if len(shape) > 1 else []
    return [*before, L.Linear(prod(shape)), *after]


def _match_branches(
    graph: Graph, merge: Node, ports: tuple[int, int], nodes: KnownNodes
) -> Repair | None:
    """Give two inputs one shape: by resizing a source, by padding, or by projecting a skip."""
    wired = [graph.wired_inputs(merge.id).get(merge.layer.inputs[port]) for port in ports]
    sources = [graph.by_id[port.node] for port in wired if port]
    if len(sources) < 2:  # One is a loss's implicit target.
        return None
    inputs = [_input_spec(graph, merge, port, nodes) for port in ports]
    if any(x.vocab_size for x in inputs):
        return None
    for source, other in zip(sources[::-1], inputs, strict=True):
        # Written numbers fit no other shape.
        if isinstance(source.layer, L.SourceLayer) and type(source.layer) is not L.ConstantTensor:
            shape = L.format_shape(other.shape)
            resized = source.layer.from_values(source.layer.values() | {"shape": shape})
            return Repair(f"Make {source.name} {shape}", ((source.id, resized),))
    first, second = (graph.upstream(source.id) for source in sources)
    branches = first - second, second - first
    if repair := _pad_branch(graph, branches[0] | branches[1], inputs[0].shape, inputs[1].shape):
        return repair
    shorter = 1 if len(branches[1]) <= len(branches[0]) else 0
    return _project_skip(graph, merge, ports[shorter], inputs[shorter], inputs[1 - shorter].shape)


def _pad_branch(graph: Graph, ids: set[int], a: L.Shape, b: L.Shape) -> Repair | None:
    """If convolutions among these nodes have shrunk one branch for lack of padding, pad them."""
    if not len(a) == len(b) > 1 or (a[1:] == b[1:] if len(a) == 3 else a[0] == b[0]):
        return None
    padded = {
        id: layer.with_same_padding()
        for id in sorted(ids)
        if isinstance(layer := graph.by_id[id].layer, L.Conv2d)
        and any(a < b for a, b in zip(layer.window.padding, layer.same_padding, strict=True))
    }
    if not padded:
        return None
    label = "Pad " + " and ".join(graph.by_id[id].name for id in padded)
    return Repair(label, tuple(padded.items()))


def _project_skip(
    graph: Graph, merge: Node, port: int, skip: L.TensorSpec, shape: L.Shape
) -> Repair:
    """Give the shorter branch the shape of the longer."""
    layers = _linear_adapter(skip, shape)
    if len(skip.shape) == len(shape) == 3:
        sizes = list(zip(skip.shape[1:], shape[1:], strict=True))
        stride = ceil(skip.shape[1] / shape[1])
        if all(ceil(have / stride) == want for have, want in sizes):
            layers = [L.Conv2d(shape[0], kernel_size=1, stride=stride)]
        elif shape[1] == shape[2]:
            layers = [L.AdaptiveAvgPool2d(shape[1]), L.Conv2d(shape[0], kernel_size=1)]
    label = f"Project the skip to {L.format_shape(shape)}"
    return replace(_insertion(graph, merge, port, layers), label=label)
