"""Changes to a graph, as pure functions. A refused edit raises `UserError` and changes nothing."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import count

from playground.errors import UserError
from playground.model.document import Graph, Node, Port, Wire
from playground.model.layers import Flatten, Input, Layer, Loss

MAX_NAME_LENGTH = 80


def add(graph: Graph, layer: Layer, x: float = 0.0, y: float = 0.0) -> Graph:
    """Add a node with a free name. It is the last of the new graph's nodes."""
    taken = {node.name for node in graph.nodes}
    usually_alone = isinstance(layer, Input | Loss | Flatten)
    names = (layer.stem if n == 1 and usually_alone else f"{layer.stem}{n}" for n in count(1))
    node = Node(graph.next_id, next(name for name in names if name not in taken), layer, x, y)
    return replace(graph, nodes=(*graph.nodes, node), next_id=graph.next_id + 1)


def remove(graph: Graph, nodes: Collection[int] = (), wires: Collection[Wire] = ()) -> Graph:
    """Remove wires, and nodes together with the wires that touch them."""
    return replace(
        graph,
        nodes=tuple(node for node in graph.nodes if node.id not in nodes),
        wires=tuple(
            wire
            for wire in graph.wires
            if wire not in wires and wire.source.node not in nodes and wire.target.node not in nodes
        ),
    )


def refusal(graph: Graph, source: Port, target: Port) -> str | None:
    """Why these ports cannot be wired, if they cannot. Shapes that do not fit are no refusal."""
    start, end = graph.by_id[source.node], graph.by_id[target.node]
    if source.name not in start.layer.outputs or target.name not in end.layer.inputs:
        return "A wire runs from an output (on a node's right) to an input (on a node's left)."
    if end.id in graph.upstream(start.id):
        return f"A wire from {start.name} to {end.name} would make a loop."
    return None


def connect(graph: Graph, source: Port, target: Port) -> Graph:
    """Wire an output to an input, in place of any wire that the input had."""
    if reason := refusal(graph, source, target):
        raise UserError(reason)
    if graph.sources.get(target) == source:
        return graph
    others = (wire for wire in graph.wires if wire.target != target)
    return replace(graph, wires=(*others, Wire(source, target)))


def move(graph: Graph, positions: Mapping[int, tuple[float, float]]) -> Graph:
    moved = (replace(graph.by_id[id], x=x, y=y) for id, (x, y) in positions.items())
    return _with_nodes(graph, *moved)


def configure(graph: Graph, node: int, layer: Layer) -> Graph:
    """Give a node the same kind of layer with other settings."""
    return _with_nodes(graph, replace(graph.by_id[node], layer=layer))


def rename(graph: Graph, node: int, name: str) -> Graph:
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise UserError(f"A layer's name needs 1 to {MAX_NAME_LENGTH} characters.")
    if any(other.name == name and other.id != node for other in graph.nodes):
        raise UserError(f"Another layer is already called {name}. Choose a different name.")
    return _with_nodes(graph, replace(graph.by_id[node], name=name))


def _with_nodes(graph: Graph, *nodes: Node) -> Graph:
    changed = {node.id: node for node in nodes}
    return replace(graph, nodes=tuple(changed.get(node.id, node) for node in graph.nodes))
