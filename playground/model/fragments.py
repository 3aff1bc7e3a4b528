"""Fragments: pieces of a network that are copied to the clipboard or added from the palette."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from playground.layers import Block, Layer
from playground.model import edits
from playground.model.document import CanvasNote, Document, Graph, Node, Port, Scope, Wire
from playground.model.layout.placement import top_left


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
    part = edits.remove(graph, {item.id for item in graph.items}.difference(ids))
    return Fragment(part, _required_blocks(part, document.blocks))


def _required_blocks(graph: Graph, blocks: Mapping[str, Graph]) -> dict[str, Graph]:
    """The blocks that a graph uses, at any depth, innermost first."""
    required: dict[str, Graph] = {}

    def visit(graph: Graph) -> None:
        for use in graph.block_layers.values():
            if (name := use.definition) in blocks and name not in required:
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
    return {(node.id, node.name, node.layer, node.tie) for node in graph.nodes}, set(graph.wires)


def _take_name(node: Node, taken: set[str]) -> str:
    """Add a free name for a node to `taken`, with those of any repeats that count on from it."""
    refused: set[str] = set()
    while True:
        name = edits.unique_name(node.name, taken | refused if refused else taken)
        names = node.layer.member_names(name) if isinstance(node.layer, Block) else (name,)
        if taken.isdisjoint(names):
            taken.update(names)
            return name
        refused.add(name)


def place(graph: Graph, part: Graph, x: float, y: float) -> tuple[Graph, dict[int, int]]:
    """Add a copy of `part` at (x, y), with unique ids and names. Returns each old id's new one.

    The copies have weights of their own, but those that were tied to each other still are.
    """
    ids = {item.id: id for id, item in enumerate(part.items, graph.next_id)}
    left, top = top_left(part.items)
    dx, dy = x - left, y - top
    taken, nodes = set(graph.names), []
    for node in part.nodes:
        name = _take_name(node, taken)
        owner = part.tie_group(node.id)[0]
        tie = None if owner is node else ids[owner.id]
        nodes.append(Node(ids[node.id], name, node.layer, node.x + dx, node.y + dy, tie))
    notes = (CanvasNote(ids[note.id], note.text, note.x + dx, note.y + dy) for note in part.notes)
    wires = (
        Wire(*(Port(ids[port.node], port.name) for port in (wire.source, wire.target)))
        for wire in part.wires
    )
    merged = (*graph.nodes, *nodes), (*graph.wires, *wires), graph.next_id + len(ids)
    return Graph(*merged, (*graph.notes, *notes)), ids
