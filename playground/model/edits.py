"""Changes to a graph, as pure functions. A refused edit raises `UserError` and changes nothing."""

import re
from collections.abc import Collection, Container, Mapping
from dataclasses import replace
from itertools import count
from typing import TypeVar

from playground.errors import UserError
from playground.layers import Block, Flatten, Generate, Input, Layer, Loss, Output, TrainableLayer
from playground.model.document import CanvasNote, Graph, Node, Port, Wire

MAX_NAME_LENGTH = 80
MAX_NOTE_LENGTH = 10_000

_Item = TypeVar("_Item", Node, CanvasNote)


def add(graph: Graph, layer: Layer, x: float = 0.0, y: float = 0.0) -> Graph:
    """Add a node with a unique name. It becomes the last of the graph's nodes."""
    node = Node(graph.next_id, unique_name(first_name(layer), graph.names), layer, x, y)
    return replace(graph, nodes=(*graph.nodes, node), next_id=graph.next_id + 1)


def first_name(layer: Layer) -> str:
    """The automatic name of the first layer of its kind in a graph."""
    usually_alone = isinstance(layer, Input | Output | Loss | Flatten | Generate)
    return layer.stem if usually_alone else f"{layer.stem}1"


def unique_name(name: str, taken: Container[str], separator: str = "") -> str:
    """Return `name` if it is not taken, and otherwise with the next free number at its end."""
    stem = re.sub(rf"{separator}\d+$", "", name)[: MAX_NAME_LENGTH - 8]
    candidates = (f"{stem}{separator}{number}" for number in count(2))
    return name if name not in taken else next(x for x in candidates if x not in taken)


def remove(graph: Graph, ids: Collection[int] = (), wires: Collection[Wire] = ()) -> Graph:
    """Remove wires, notes, and nodes together with the wires that touch them."""
    ids, wires = set(ids), set(wires)
    return replace(
        graph,
        nodes=tuple(node for node in graph.nodes if node.id not in ids),
        notes=tuple(note for note in graph.notes if note.id not in ids),
        wires=tuple(
            wire
            for wire in graph.wires
            if wire.source.node not in ids and wire.target.node not in ids and wire not in wires
        ),
    )


def remove_and_reconnect(graph: Graph, ids: Collection[int], wires: Collection[Wire] = ()) -> Graph:
    """Remove items and close each gap: what fed a removed node now feeds what that node fed.

    A wire in `wires` is not bridged, unless it lay between two removed nodes.
    """
    cut = {wire for wire in wires if not (wire.source.node in ids and wire.target.node in ids)}
    graph, ids = remove(graph, wires=cut), set(ids)
    # For each removed node's first output, the nearest output port before it that remains.
    bypass: dict[Port, Port | None] = {}
    for id in [id for id in graph.topological_order() if id in ids]:
        first = next(iter(graph.wired_inputs(id).values()), None)
        if graph.by_id[id].layer.outputs and first:
            source = bypass.get(first) if first.node in ids else first
            bypass[graph.by_id[id].output_port] = source
    bridges = (
        Wire(source, wire.target)
        for wire in graph.wires
        if wire.target.node not in ids and (source := bypass.get(wire.source))
    )
    rest = remove(graph, ids)
    return replace(rest, wires=(*rest.wires, *bridges))


def connect(graph: Graph, source: Port, target: Port) -> Graph:
    """Wire an output to an input, in place of any wire that it had. Shapes need not fit."""
    start, end = graph.by_id[source.node], graph.by_id[target.node]
    if source.name not in start.layer.outputs or target.name not in end.layer.inputs:
        raise UserError(
            "A wire runs from an output (on a node's right) to an input (on a node's left)."
        )
    if end.id in graph.upstream(start.id):
        raise UserError(f"A wire from {start.name} to {end.name} would make a loop.")
    if graph.sources.get(target) == source:
        return graph
    others = (wire for wire in graph.wires if wire.target != target)
    return replace(graph, wires=(*others, Wire(source, target)))


def splice(graph: Graph, node: int, wire: Wire) -> Graph:
    """Insert a node into a wire, using its first input."""
    layer = graph.by_id[node].layer
    if not (layer.inputs and layer.outputs):
        raise UserError(f"{layer.kind} belongs at an end, and cannot go in the middle of a wire.")
    graph = connect(graph, wire.source, Port(node, layer.inputs[0]))
    return connect(graph, Port(node, layer.outputs[0]), wire.target)


def move(graph: Graph, positions: Mapping[int, tuple[float, float]]) -> Graph:
    """Move nodes and notes to new positions, which are given by id."""

    def move_item(item: _Item) -> _Item:
        x, y = positions.get(item.id, current := (item.x, item.y))
        return item if (x, y) == current else replace(item, x=float(x), y=float(y))

    return replace(
        graph, nodes=tuple(map(move_item, graph.nodes)), notes=tuple(map(move_item, graph.notes))
    )


def set_layer(graph: Graph, node: int, layer: Layer) -> Graph:
    """Give a node, and any that are tied to it, other settings or another kind of layer."""
    return graph.with_layers({node: layer})


def can_tie(layer: Layer) -> bool:
    return isinstance(layer, TrainableLayer | Block)


def tie(graph: Graph, node: int, owner: int) -> Graph:
    """Make a node, and any that are tied to it, use the settings and weights of another."""
    own, other = graph.by_id[node], graph.by_id[owner]
    if type(own.layer) is not type(other.layer) or not can_tie(own.layer):
        raise UserError("Only two layers of one kind, which has weights, can be tied.")
    if own.weights_id == other.weights_id:
        return graph
    graph, group = set_layer(graph, node, other.layer), {x.id for x in graph.tie_group(node)}
    nodes = (replace(x, tie=other.weights_id) if x.id in group else x for x in graph.nodes)
    return replace(graph, nodes=tuple(nodes))


def untie(graph: Graph, node: int) -> Graph:
    """Give a node weights of its own, or if it is the owner, do so for those tied to it."""
    owner, *others = graph.tie_group(node)
    freed = {x.id for x in others} if node == owner.id else {node}
    nodes = (replace(x, tie=None) if x.id in freed else x for x in graph.nodes)
    return replace(graph, nodes=tuple(nodes))


def validate_name(name: str, owner: str = "layer") -> str:
    """Return a name with its white space collapsed. Raises `UserError` if empty or too long."""
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        article = "An" if owner[0] in "aeiou" else "A"
        raise UserError(f"{article} {owner}'s name needs 1 to {MAX_NAME_LENGTH} characters.")
    return name


def rename(graph: Graph, node: int, name: str) -> Graph:
    """Give a node a name that no other node in the graph has."""
    name = validate_name(name)
    if name in remove(graph, [node]).names:
        raise UserError(f"Another layer is already called {name}. Choose a different name.")
    nodes = (replace(n, name=name) if n.id == node else n for n in graph.nodes)
    return replace(graph, nodes=tuple(nodes))


def add_note(graph: Graph, text: str, x: float = 0.0, y: float = 0.0) -> Graph:
    """Add a note. It becomes the last of the graph's notes."""
    note = CanvasNote(graph.next_id, _validate_note(text), float(x), float(y))
    return replace(graph, notes=(*graph.notes, note), next_id=graph.next_id + 1)


def set_note_text(graph: Graph, id: int, text: str) -> Graph:
    """Change a note's text. A note that is left blank is removed."""
    if not _validate_note(text).strip():
        return remove(graph, [id])
    notes = (replace(note, text=text) if note.id == id else note for note in graph.notes)
    return replace(graph, notes=tuple(notes))


def _validate_note(text: str) -> str:
    if len(text) > MAX_NOTE_LENGTH:
        raise UserError(f"A note holds at most {MAX_NOTE_LENGTH:,} characters.")
    return text
