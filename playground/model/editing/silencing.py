"""Switching single neurons off, with a `Silence` layer after the layer that they belong to."""

from playground.layers import Silence
from playground.model import blocks, edits
from playground.model.document import Document, Node, NodePath
from playground.model.editing import insertion
from playground.model.editing.insertion import InsertionPoint
from playground.model.fragments import Fragment


def _find_silence_node(document: Document, path: NodePath) -> Node | None:
    """Find the node at `path` if it is a Silence, or else a Silence that is its only successor."""
    block_path, id = blocks.split_path(path)
    graph = document.graph_of(blocks.resolve_path(document, block_path)[1])
    successors = [graph.by_id[x] for x in graph.successors(id)]
    nodes = graph.by_id[id], *(successors if len(successors) == 1 else ())
    return next((node for node in nodes if isinstance(node.layer, Silence)), None)


def silenced_units(document: Document, path: NodePath) -> set[int]:
    """The indices of a node's features or channels that are silenced."""
    node = _find_silence_node(document, path)
    return set(node.layer.unit_indices) if node and isinstance(node.layer, Silence) else set()


def toggle(document: Document, path: NodePath, unit: int) -> Document:
    """Silence one feature or channel of a node's output, or restore it if it is silenced."""
    (block_path, id), node = blocks.split_path(path), _find_silence_node(document, path)
    scope = blocks.resolve_path(document, block_path)[1]
    units = ", ".join(map(str, sorted(silenced_units(document, path) ^ {unit})))
    if node is None:
        graph = document.graph_of(scope)
        point = InsertionPoint.after(graph, graph.by_id[id])
        return insertion.insert(document, scope, Fragment.from_layer(Silence(units)), point)
    if not units:
        return insertion.delete(document, scope, [node.id])
    return blocks.edit(document, scope, lambda g: edits.set_layer(g, node.id, Silence(units)))
