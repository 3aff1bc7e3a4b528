"""Finding a network's head: the last layer with weights, which gives an output for each class."""

from collections.abc import Generator
from dataclasses import replace
from typing import NamedTuple

from playground import layers as L
from playground.data.source import TARGET_FIELD
from playground.layers.loss_base import TARGET_PORT
from playground.model.document import Document, Graph, Node
from playground.model.planning.plan import Plan
from playground.model.planning.planned import PlannedGraph, PlannedNode, ValueRef

_SIZE_SETTINGS = "out_features", "out_channels"


class HeadLayers(NamedTuple):
    """The layer that decides how many outputs a loss gets, and any normalizations after it."""

    head: PlannedNode
    norms: tuple[PlannedNode, ...]
    outputs: int


def target_losses(graph: Graph) -> list[Node]:
    """List the losses that compare an output with the data's target."""

    def has_target(node: Node) -> bool:
        if (wired := graph.wired_inputs(node.id).get(TARGET_PORT)) is None:
            return node.layer.values().get("target") == "labels"
        return any(
            graph.by_id[x].layer == L.Input(TARGET_FIELD) for x in graph.upstream(wired.node)
        )

    losses = (node for node in graph.nodes if isinstance(node.layer, L.Loss))
    return [
        node
        for node in losses
        if TARGET_PORT in node.layer.inputs
        and node.input_port in graph.sources
        and has_target(node)
    ]


def find_head(plan: Plan, loss: Node) -> HeadLayers | None:
    """Find the head that feeds a loss, through blocks, activations, pooling and reshaping.

    A network that ends in features has none. Nor does one whose last layer is repeated or tied,
    unless that is a language model's embedding.
    """
    document, norms = plan.document, list[PlannedNode]()
    source = document.graph.sources[loss.input_port]
    if (last := plan.nodes.get((source.node,))) is None:
        return None
    ref = source.node, last.layer.outputs.index(source.name)
    known = PlannedGraph(tuple(x for x in plan.nodes.values() if len(x.path) == 1), ())
    for node, is_shared in _upstream(document, known, ref, False, document.graph):
        if node.layer.is_normalization:
            norms.append(node)
        elif node.parameter_shapes:
            outputs = node.output.features
            is_dense = isinstance(node.layer, L.Linear)
            is_head = isinstance(node.layer, L.Embedding) or (
                bool(_size_setting(node.layer)) and not is_shared and (is_dense or not norms)
            )
            is_head &= outputs == last.outputs[ref[1]].features
            return HeadLayers(node, tuple(norms), outputs) if is_head else None
    return None


def with_outputs(layer: L.Layer, count: int) -> L.Layer:
    """Give a Linear or a convolution another number of outputs. Any other layer stays as it is."""
    name = _size_setting(layer)
    return replace(layer, **{name: count}) if name else layer


def _size_setting(layer: L.Layer) -> str | None:
    return next((name for name in _SIZE_SETTINGS if name in layer.values()), None)


def _upstream(
    document: Document, graph: PlannedGraph, ref: ValueRef, is_shared: bool, scope: Graph
) -> Generator[tuple[PlannedNode, bool], None, str | None]:
    """Follow a value back, into blocks and out, for as long as each layer has one input.

    Yields each layer, and whether it is repeated or tied. Returns the name of the graph's input, if
    that is reached.
    """
    while not isinstance(ref, str):
        node = graph.by_id[ref[0]]
        shares = is_shared or len(scope.tie_group(node.node.id)) > 1
        if isinstance(node.layer, L.Block):
            body, inner = node.bodies[-1], document.blocks[node.layer.definition]
            shares |= node.layer.repeat > 1
            port = yield from _upstream(document, body, body.results[ref[1]], shares, inner)
            if port is None or node.layer.repeat > 1:
                return None
            ref = node.sources[node.ports.index(port)]
        else:
            yield node, shares
            if len(node.sources) != 1:
                return None
            ref = node.sources[0]
    return ref
