"""Switching single neurons off, by way of a `Silence` layer after theirs."""

from dataclasses import replace

from playground.layers import Silence
from playground.model import blocks, edits
from playground.model.document import Document, Node, NodePath
from playground.model.editing import insertion
from playground.model.editing.insertion import InsertionPoint
from playground.model.fragments import Fragment


def _find_silence_node(document: Document, path: NodePath) -> Node | None:
    """The node itself if it is a Silence, or one that takes all of its output."""
    around, id = blocks.split_path(path)
    graph = document.graph_of(blocks.resolve_path(document, around)[1])
    fed = [graph.by_id[wire.target.node] for wire in graph.wires if wire.source.node == id]
    nodes = graph.by_id[id], *(fed if len(fed) == 1 else ())
    return next((node for node in nodes if isinstance(node.layer, Silence)), None)


def silenced_units(document: Document, path: NodePath) -> set[int]:
    node = _find_silence_node(document, path)
    return set(node.layer.unit_indices) if node and isinstance(node.layer, Silence) else set()


def toggle(document: Document, path: NodePath, unit: int) -> Document:
    """Silence one feature or channel of a node's output, or let it speak again."""
    (around, id), node = blocks.split_path(path), _find_silence_node(document, path)
    scope = blocks.resolve_path(document, around)[1]
    units = ", ".join(map(str, sorted(silenced_units(document, path) ^ {unit})))
    if node is None:
        graph = document.graph_of(scope)
        spot = InsertionPoint.after(graph, graph.by_id[id])
        return insertion.insert(document, scope, Fragment.from_layer(Silence(units)), spot)
    if not units:
        return insertion.delete(document, scope, [node.id])
    layer = replace(node.layer, units=units)  # type: ignore[call-arg]
    return blocks.edit(document, scope, lambda graph: edits.set_layer(graph, node.id, layer))
