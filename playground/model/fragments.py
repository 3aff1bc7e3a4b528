"""Fragments: pieces of a network that are copied to the clipboard or added from the palette."""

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
        """Make a fragment of one new node."""
        graph = edits.add(Graph(), layer)
        return cls(graph, _required_blocks(graph, blocks or {}))


def copy(document: Document, scope: Scope, ids: Collection[int]) -> Fragment:
    """Copy some nodes and notes, with the wires between them and the blocks that they use."""
    graph = document.graph_of(scope)
    others = {*graph.by_id, *(note.id for note in graph.notes)}.difference(ids)
    part = edits.remove(graph, others)
    return Fragment(part, _required_blocks(part, document.blocks))


def _required_blocks(graph: Graph, blocks: Mapping[str, Graph]) -> dict[str, Graph]:
    """The blocks that a graph uses, at any depth, innermost first."""
    required: dict[str, Graph] = {}

    def visit(graph: Graph) -> None:
        for node in graph.nodes:
            name = node.layer.definition if isinstance(node.layer, Block) else None
            if name is not None and name in blocks and name not in required:
                visit(blocks[name])
                required[name] = blocks[name]

    visit(graph)
    return required


def paste(
    document: Document, scope: Scope, fragment: Fragment, x: float, y: float
) -> tuple[Document, list[int]]:
    """Add a fragment with its top left corner at (x, y). Returns the new ids too, nodes first.

    A block that the document has already is shared. A different block of the same name is renamed.
    The caller passes the result through `blocks.check_nesting`.
    """
    blocks, names = dict(document.blocks), dict[str, str]()
    for name, body in _required_blocks(fragment.graph, fragment.blocks).items():
        body = body.with_blocks_renamed(names)
        conflicts = {key for key, other in blocks.items() if _structure(other) != _structure(body)}
        names[name] = edits.unique_name(name, conflicts, " ")
        blocks.setdefault(names[name], body)
    graph, ids = place(document.graph_of(scope), fragment.graph.with_blocks_renamed(names), x, y)
    return replace(document, blocks=blocks).with_graph(scope, graph), list(ids.values())


def _structure(graph: Graph) -> object:
    """A value that is equal for graphs that differ only in positions and notes."""
    return {(node.id, node.name, node.layer) for node in graph.nodes}, set(graph.wires)


def place(graph: Graph, part: Graph, x: float, y: float) -> tuple[Graph, dict[int, int]]:
    """Add a copy of `part` at (x, y), with unique ids and names. Returns each old id's new one."""
    items: list[Node | CanvasNote] = [*part.nodes, *part.notes]
    ids = {item.id: id for id, item in enumerate(items, graph.next_id)}
    dx = x - min((item.x for item in items), default=0)
    dy = y - min((item.y for item in items), default=0)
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
