"""Pieces of a network that travel: on the clipboard, and from the palette."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from playground.layers import Block, Layer
from playground.model import edits
from playground.model.document import CanvasNote, Document, Graph, Node, Port, Scope, Wire


@dataclass(frozen=True)
class Fragment:
    """Some nodes, wires and notes, and the definitions of the blocks among them."""

    graph: Graph
    blocks: Mapping[str, Graph] = field(default_factory=dict)

    @classmethod
    def from_layer(cls, layer: Layer, blocks: Mapping[str, Graph] | None = None) -> "Fragment":
        """One new node."""
        graph = edits.add(Graph(), layer)
        return cls(graph, _required_blocks(graph, blocks or {}))


def copy(document: Document, scope: Scope, ids: Collection[int]) -> Fragment:
    graph = document.graph_of(scope)
    others = {*graph.by_id, *(note.id for note in graph.notes)}.difference(ids)
    part = edits.remove(graph, others)
    return Fragment(part, _required_blocks(part, document.blocks))


def _required_blocks(graph: Graph, blocks: Mapping[str, Graph]) -> dict[str, Graph]:
    """The blocks that a graph uses, at any depth, innermost first."""
    found: dict[str, Graph] = {}

    def visit(graph: Graph) -> None:
        for node in graph.nodes:
            name = node.layer.definition if isinstance(node.layer, Block) else None
            if name is not None and name in blocks and name not in found:
                visit(blocks[name])
                found[name] = blocks[name]

    visit(graph)
    return found


def paste(
    document: Document, scope: Scope, fragment: Fragment, x: float, y: float
) -> tuple[Document, list[int]]:
    """Add a fragment with its top left corner here. Returns the new ids too, nodes first.

    A block that the document has already is shared. One that differs under the same name is
    renamed. The caller passes the result through `blocks.checked`.
    """
    blocks, names = dict(document.blocks), dict[str, str]()
    for name, body in _required_blocks(fragment.graph, fragment.blocks).items():
        body = body.with_blocks_renamed(names)
        rivals = {key for key, other in blocks.items() if _structure(other) != _structure(body)}
        names[name] = edits.unique_name(name, rivals, " ")
        blocks.setdefault(names[name], body)
    graph, ids = place(document.graph_of(scope), fragment.graph.with_blocks_renamed(names), x, y)
    return replace(document, blocks=blocks).with_graph(scope, graph), list(ids.values())


def _structure(graph: Graph) -> object:
    return {(node.id, node.name, node.layer) for node in graph.nodes}, set(graph.wires)


def place(graph: Graph, part: Graph, x: float, y: float) -> tuple[Graph, dict[int, int]]:
    """Add a copy of `part`, under free ids and names. Returns the new id for each old one."""
    things: list[Node | CanvasNote] = [*part.nodes, *part.notes]
    ids = {each.id: id for id, each in enumerate(things, graph.next_id)}
    dx = x - min((each.x for each in things), default=0)
    dy = y - min((each.y for each in things), default=0)
    taken, nodes = set(graph.names), []
    for node in part.nodes:
        taken.add(name := edits.unique_name(node.name, taken))
        nodes.append(Node(ids[node.id], name, node.layer, node.x + dx, node.y + dy))
    notes = (CanvasNote(ids[note.id], note.text, note.x + dx, note.y + dy) for note in part.notes)
    wires = (
        Wire(*(Port(ids[port.node], port.name) for port in (wire.source, wire.target)))
        for wire in part.wires
    )
    merged = (*graph.nodes, *nodes), (*graph.wires, *wires), graph.next_id + len(ids)
    return Graph(*merged, (*graph.notes, *notes)), ids
