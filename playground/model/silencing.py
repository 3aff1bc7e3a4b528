"""Switching single neurons off, by way of a `Silence` layer after theirs."""

from dataclasses import replace

from playground.model import blocks, building, edits
from playground.model.building import Spot
from playground.model.document import Document, Node, Path
from playground.model.fragments import Fragment
from playground.model.layers import Silence


def _silencer(document: Document, path: Path) -> Node | None:
    """The node itself if it is a Silence, or one that takes all of its output."""
    around, id = blocks.split(path)
    graph = document.graph_of(blocks.enter(document, around)[1])
    fed = [graph.by_id[wire.target.node] for wire in graph.wires if wire.source.node == id]
    nodes = graph.by_id[id], *(fed if len(fed) == 1 else ())
    return next((node for node in nodes if isinstance(node.layer, Silence)), None)


def silenced(document: Document, path: Path) -> set[int]:
    node = _silencer(document, path)
    return set(node.layer.chosen) if node and isinstance(node.layer, Silence) else set()


def toggle(document: Document, path: Path, unit: int) -> Document:
    """Silence one feature or channel of a node's output, or let it speak again."""
    (around, id), node = blocks.split(path), _silencer(document, path)
    scope = blocks.enter(document, around)[1]
    units = ", ".join(map(str, sorted(silenced(document, path) ^ {unit})))
    if node is None:
        graph = document.graph_of(scope)
        spot = Spot.after(graph, graph.by_id[id])
        return building.insert(document, scope, Fragment.of(Silence(units)), spot)
    if not units:
        return building.delete(document, scope, [node.id])
    layer = replace(node.layer, units=units)  # type: ignore[call-arg]
    return blocks.edit(document, scope, lambda graph: edits.configure(graph, node.id, layer))
