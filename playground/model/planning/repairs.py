"""One-click cures. A layer says what fix it needs, and here that becomes an edit of its graph."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod

from playground import layers as L
from playground.errors import UserError
from playground.layers.fixes import (
    InsertLayers,
    MatchBranches,
    MatchOutputShape,
    RemoveProducer,
    ReplaceLayer,
)
from playground.layers.loss import needs_only_reshape
from playground.model import edits
from playground.model.document import Document, Graph, Node, Port, Scope, Wire

OutputSpecs = Mapping[int, L.TensorSpec]
"""What each node of a graph gives, where that is known."""


@dataclass(frozen=True)
class Repair:
    """An edit of one graph: settings to change, then layers to insert, then a node to take out."""

    label: str
    settings: tuple[tuple[int, L.Layer], ...] = ()
    layers: tuple[L.Layer, ...] = ()
    wire: Wire | None = None
    """Where the layers go. Without it, they are added at the graph's loose end."""
    removed: int | None = None
    scope: Scope = None

    def apply(self, document: Document) -> Document:
        """New nodes lie on the node that they follow, for the layout to part them."""
        graph, wire = document.graph_of(self.scope), self.wire
        for id, layer in self.settings:
            graph = edits.set_layer(graph, id, layer)
        for layer in self.layers:
            if wire is None:
                graph = _add_at_end(graph, layer)
                continue
            before = graph.by_id[wire.source.node]
            graph = edits.splice(edits.add(graph, layer, before.x, before.y), graph.next_id, wire)
            wire = Wire(Port(graph.nodes[-1].id, "output"), wire.target)
        if self.removed is not None:
            graph = edits.remove_and_reconnect(graph, [self.removed])
        return document.with_graph(self.scope, graph)


def _add_at_end(graph: Graph, layer: L.Layer) -> Graph:
    """Add an Input before the only node that lacks one, or anything else after the only last."""
    feeding = {wire.source.node for wire in graph.wires}
    if layer.inputs:
        loose = [n for n in graph.nodes if n.layer.outputs and n.id not in feeding]
    else:
        loose = [n for n in graph.nodes if n.layer.inputs and not graph.predecessors(n.id)]
    if len(loose) != 1:
        return edits.add(graph, layer)
    graph = edits.add(graph, layer, loose[0].x, loose[0].y)
    first, second = (loose[0], graph.nodes[-1]) if layer.inputs else (graph.nodes[-1], loose[0])
    return edits.connect(graph, Port(first.id, "output"), Port(second.id, second.layer.inputs[0]))


def resolve(
    fix: L.ShapeFix | None, graph: Graph, node: Node, signals: OutputSpecs
) -> Repair | None:
    try:
        match fix:
            case ReplaceLayer(layer, label):
                return Repair(label, ((node.id, layer),))
            case InsertLayers(layers, port):
                return _insertion(graph, node, port, layers)
            case MatchOutputShape(shape):
                return _end_with(graph, node, shape, signals)
            case MatchBranches():
                return _pad_branch(graph, node, signals) or _project_skip(graph, node, signals)
            case RemoveProducer(heir) if maker := _find_upstream(
                graph, node, lambda x: x.output_type is None
            ):
                if heir:
                    return Repair(f"Make {maker.name} a {heir.kind}", ((maker.id, heir),))
                return Repair(f"Remove {maker.name}", removed=maker.id)
    except UserError:
        pass  # The cure would need a setting beyond its limits.
    return None


def _insertion(graph: Graph, node: Node, port: int, layers: Sequence[L.Layer]) -> Repair:
    target = Port(node.id, node.layer.inputs[port])
    label = "Insert " + " and ".join(layer.caption() for layer in layers)
    return Repair(label, layers=tuple(layers), wire=Wire(graph.sources[target], target))


def _find_upstream(graph: Graph, node: Node, passable: Callable[[L.Layer], bool]) -> Node | None:
    """The nearest layer before a node that cannot be passed over, unless that is a graph's edge."""
    while (feeders := graph.predecessors(node.id)) and passable(
        (node := graph.by_id[feeders[0]]).layer
    ):
        pass
    return None if isinstance(node.layer, L.Input | L.Block) or passable(node.layer) else node


def _end_with(graph: Graph, loss: Node, shape: L.Shape, signals: OutputSpecs) -> Repair:
    """Rearrange values that are all there, or resize the output layer, or else add one."""
    x = signals[graph.predecessors(loss.id)[0]]
    if needs_only_reshape(x, shape):
        return _insertion(graph, loss, 0, [_reshape_layer(shape)])
    last = _find_upstream(graph, loss, _can_follow_output_layer)
    if last and isinstance(last.layer, L.Linear):
        given = signals[graph.predecessors(last.id)[0]]
        if repair := _refit_linear(graph, last, given, loss, shape):
            return repair
    if len(shape) == len(x.shape) == 3 and x.shape[1:] == shape[1:]:
        if last and isinstance(last.layer, L.Conv2d | L.ConvTranspose2d):
            resized = replace(last.layer, out_channels=shape[0])
            return Repair(
                f"Set {last.name} to {shape[0]} channel{'s' * (shape[0] > 1)}",
                ((last.id, resized),),
            )
        return _insertion(graph, loss, 0, [L.Conv2d(shape[0], 1)])
    return _insertion(graph, loss, 0, _linear_adapter(x, shape))


def _can_follow_output_layer(layer: L.Layer) -> bool:
    """An activation such as ReLU marks the layer before it as a hidden one, whose size is meant."""
    squashes = layer.family is L.Family.ACTIVATION and layer.output_type is not L.ValueType.NUMBERS
    return squashes or layer.family is L.Family.NORM


def _refit_linear(
    graph: Graph, last: Node, given: L.TensorSpec, loss: Node, shape: L.Shape
) -> Repair | None:
    """Make the last Linear give a shape, since a second one straight after it would add nothing."""
    assert isinstance(last.layer, L.Linear)
    outputs, insertion = shape[-1], Repair("")
    if len(shape) == 1 < len(given.shape):
        insertion = _insertion(graph, last, 0, [_flatten_layer(given)])
    elif len(given.shape) == 1 < len(shape):
        outputs, insertion = prod(shape), _insertion(graph, loss, 0, [_reshape_layer(shape)])
    elif given.shape[:-1] != shape[:-1]:
        return None
    if last.layer.out_features == outputs:
        return insertion
    label = f"Set {last.name} to {outputs} output{'s' * (outputs > 1)}"
    label += insertion.label.replace("Insert", " and insert", 1)
    resized = replace(last.layer, out_features=outputs)
    return replace(insertion, label=label, settings=((last.id, resized),))


def _reshape_layer(shape: L.Shape) -> L.Layer:
    return L.Reshape(L.format_shape(shape)) if len(shape) > 1 else L.Flatten()


def _flatten_layer(x: L.TensorSpec) -> L.Layer:
    recurrent = x.producer is not None and x.producer.family is L.Family.RECURRENT
    return L.LastStep() if recurrent and len(x.shape) == 2 else L.Flatten()


def _linear_adapter(x: L.TensorSpec, shape: L.Shape) -> list[L.Layer]:
    """Layers that make any signal this shape."""
    if x.shape[:-1] == shape[:-1] and len(shape) < 3:
        return [L.Linear(shape[-1])]
    before = [_flatten_layer(x)] if len(x.shape) > 1 else []
    after = [_reshape_layer(shape)] if len(shape) > 1 else []
    return [*before, L.Linear(prod(shape)), *after]


def _branches(graph: Graph, merge: Node) -> list[set[int]]:
    """For each of a merge's two inputs, the nodes that lead to it alone."""
    first, second = map(graph.upstream, graph.predecessors(merge.id))
    return [first - second, second - first]


def _pad_branch(graph: Graph, merge: Node, signals: OutputSpecs) -> Repair | None:
    """If convolutions have nibbled at one branch's edges, pad them."""
    a, b = (signals[id].shape for id in graph.predecessors(merge.id))
    if not len(a) == len(b) > 1 or (a[1:] == b[1:] if len(a) == 3 else a[0] == b[0]):
        return None
    nibbling = [
        (node, replace(node.layer, padding=None))
        for node in map(graph.by_id.__getitem__, sorted(set.union(*_branches(graph, merge))))
        if isinstance(node.layer, L.Conv2d)
        and node.layer.effective_padding < (node.layer.effective_kernel_size - 1) // 2
    ]
    if not nibbling:
        return None
    label = "Pad " + " and ".join(node.name for node, _ in nibbling)
    return Repair(label, tuple((node.id, layer) for node, layer in nibbling))


def _project_skip(graph: Graph, merge: Node, signals: OutputSpecs) -> Repair:
    """Give the shorter branch the shape of the longer."""
    first, second = _branches(graph, merge)
    port, inputs = (
        int(len(second) <= len(first)),
        [signals[id] for id in graph.predecessors(merge.id)],
    )
    skip, shape = inputs[port], inputs[1 - port].shape
    layers = _linear_adapter(skip, shape)
    if len(skip.shape) == len(shape) == 3:
        sizes = list(zip(skip.shape[1:], shape[1:], strict=True))
        stride = -(-skip.shape[1] // shape[1])
        if all(-(-have // stride) == want for have, want in sizes):
            layers = [L.Conv2d(shape[0], kernel_size=1, stride=stride)]
        elif shape[1] == shape[2]:
            layers = [L.AdaptiveAvgPool2d(shape[1]), L.Conv2d(shape[0], kernel_size=1)]
    label = f"Project the skip to {L.format_shape(shape)}"
    return replace(_insertion(graph, merge, port, layers), label=label)
