"""Which of a node's settings have any effect where it stands. A form leaves the others out."""

from collections.abc import Iterator

from playground.layers import Layer, Loss, Pad, Split, Upsample
from playground.layers.custom import FormulaLayer
from playground.layers.loss_base import TARGET_PORT
from playground.model.document import Graph, Node


def unused_settings(graph: Graph, node: Node) -> Iterator[str]:
    """Yield the names of the settings that the node's wires or its other settings make idle."""
    layer, wired = node.layer, graph.wired_inputs(node.id)
    if isinstance(layer, Loss):
        if TARGET_PORT in wired or TARGET_PORT not in layer.inputs:
            yield "target"
        if layer.coefficient == 1 and sum(isinstance(x.layer, Loss) for x in graph.nodes) == 1:
            yield "coefficient"
    if isinstance(layer, FormulaLayer) and not layer.scalars:
        yield "frozen"
    if layer.has_attention_maps and wired.keys().isdisjoint(layer.keyword_inputs):
        yield "padding_idx"
    if isinstance(layer, Split) and layer.sizes:
        yield "chunks"
    if isinstance(layer, Pad) and layer.mode != "zeros":
        yield "value"
    if isinstance(layer, Upsample) and layer.size:
        yield "scale_factor"
    if isinstance(layer, Upsample) and layer.mode == "nearest":
        yield "align_corners"


def untouched_rare_settings(layer: Layer) -> set[str]:
    """The names of the settings that a form shows only when it is asked for more."""
    return {x.name for x in layer.settings() if x.is_rare and getattr(layer, x.name) == x.default}
