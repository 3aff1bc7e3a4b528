"""Adding and deleting layers with their wiring. Clicks, drops and keys all come through here."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from playground.errors import UserError
from playground.layers import Input, Layer, Loss, Output, ValueType
from playground.model import blocks, edits, fragments
from playground.model.document import Document, Graph, Node, Port, Scope, Wire
from playground.model.fragments import Fragment
from playground.model.layout import placement
from playground.model.layout.placement import Point


@dataclass(frozen=True)
class InsertionPoint:
    """A place in a graph: the port that would feed a new layer, and those that it would feed."""

    source: Port | None = None
    targets: tuple[Port, ...] = ()

    @classmethod
    def on(cls, wire: Wire) -> "InsertionPoint":
        return cls(wire.source, (wire.target,))

    @classmethod
    def before(cls, graph: Graph, target: Port) -> "InsertionPoint":
        return cls(graph.sources.get(target), (target,))

    @classmethod
    def after(cls, graph: Graph, node: Node) -> "InsertionPoint":
        """The point between a node and all that it feeds. For a loss, the point before it."""
        if not node.layer.outputs:
            return cls.before(graph, node.input_port)
        return cls(node.output_port, graph.targets_of(node.id))

    def accepts(self, layer: Layer) -> bool:
        """Whether a layer has the ports that it would need here."""
        return bool((layer.inputs or not self.source) and (layer.outputs or not self.targets))


def insert(
    document: Document,
    scope: Scope,
    fragment: Fragment,
    point: InsertionPoint,
    at: Point | None = None,
) -> Document:
    """Add a fragment of one node, wired in at `point`. It becomes the graph's last node.

    `at` is its position on the canvas, if the user chose one.
    """
    layer = fragment.graph.nodes[0].layer
    if not point.accepts(layer):
        raise UserError(f"{layer.kind} belongs at an end, and cannot go in the middle of a wire.")
    if scope is not None and isinstance(layer, Loss):
        raise UserError("A loss belongs outside every block. Close this block first.")
    old = document.graph_of(scope)
    added, (id,) = fragments.paste(
        document, scope, fragment, *(at or _position_near(old, point, fragment))
    )
    added = blocks.edit(added, scope, lambda graph: _connect(graph, graph.by_id[id], point))
    if at is not None and not (point.source and point.targets):
        # Where the user has chosen a place away from any wire, the layer stays there.
        arranged = placement.make_room(document, added.with_graph(scope, old))
        return arranged.with_graph(scope, added.graph_of(scope))
    return placement.make_room(document, added)


def _connect(graph: Graph, node: Node, point: InsertionPoint) -> Graph:
    if point.source:
        graph = edits.connect(graph, point.source, node.input_port)
    for target in point.targets:
        graph = edits.connect(graph, node.output_port, target)
    return graph


def _position_near(graph: Graph, point: InsertionPoint, fragment: Fragment) -> Point:
    if point.source is None and not point.targets:
        return placement.find_free_position(graph, fragment.graph, placement.top_left(graph.nodes))
    node = graph.by_id[(point.source or point.targets[0]).node]
    wanted = node.x + (placement.PITCH_X if point.source else -placement.PITCH_X), node.y
    is_on_wire = point.source and point.targets
    return wanted if is_on_wire else placement.find_free_position(graph, fragment.graph, wanted)


def append(
    document: Document, scope: Scope, fragment: Fragment, point: InsertionPoint | None = None
) -> tuple[Document, int]:
    """Add a layer at `point`, or at the end of the chain. Returns the document and the node's id.

    An Input goes first and a loss last, wherever `point` is. A loss replaces any other.
    """
    graph, layer = document.graph_of(scope), fragment.graph.nodes[0].layer
    if isinstance(layer, Input):
        point = _start_of_chain(graph)
    elif isinstance(layer, Loss) and (old := graph.find(Loss)):
        loss = _replacement_loss(old.layer, layer)
        return blocks.edit(document, scope, lambda g: edits.set_layer(g, old.id, loss)), old.id
    elif point is None or not point.accepts(layer):
        point = end_of_chain(graph) if layer.outputs else InsertionPoint(_loose_end(graph))
    return insert(document, scope, fragment, point), graph.next_id


def _replacement_loss(old: Layer, new: Loss) -> Loss:
    """Keep an autoencoder's target in its new loss, unless that loss is only for classes."""
    if isinstance(old, Loss) and old.reconstructs and ValueType.PROBABILITIES in new.target_types:
        return replace(new, target=old.target)
    return new


def _start_of_chain(graph: Graph) -> InsertionPoint:
    if existing := graph.find(Input):
        raise UserError(f"There is an Input already: {existing.name}.")
    return InsertionPoint(None, tuple(node.input_port for node in graph.loose_starts()[:1]))


def end_of_chain(graph: Graph) -> InsertionPoint:
    """The point before the loss or the Output or, without one, after the longest chain."""
    last = graph.find(Loss, Output)
    if last is None:
        return InsertionPoint(_loose_end(graph))
    return InsertionPoint(
        graph.sources.get(last.input_port) or _loose_end(graph), (last.input_port,)
    )


def _loose_end(graph: Graph) -> Port | None:
    """The unwired output port at the end of the longest chain, if there is one."""
    depths: dict[int, int] = {}
    for id in graph.topological_order():
        depths[id] = 1 + max((depths[source] for source in graph.predecessors(id)), default=0)
    deepest = max(graph.loose_ends(), key=lambda node: depths[node.id], default=None)
    return deepest.output_port if deepest else None


def splice(document: Document, scope: Scope, id: int, wire: Wire, at: Point) -> Document:
    """Insert an unwired node into the wire that it has been dragged onto."""
    without = document.with_graph(scope, edits.remove(document.graph_of(scope), [id]))
    moved = blocks.edit(document, scope, lambda g: edits.splice(edits.move(g, {id: at}), id, wire))
    return placement.make_room(without, moved)


def paste(document: Document, scope: Scope, fragment: Fragment, wanted: Point) -> Document:
    """Add a fragment unwired, at the first place from `wanted` down where it covers nothing."""
    position = placement.find_free_position(document.graph_of(scope), fragment.graph, wanted)
    return blocks.check_nesting(fragments.paste(document, scope, fragment, *position)[0])


def duplicate(document: Document, scope: Scope, ids: Collection[int]) -> Document:
    """Duplicate nodes: after themselves if they have one input and one output, otherwise below."""
    graph, fragment = document.graph_of(scope), fragments.copy(document, scope, ids)
    part = fragment.graph
    entering = [w for w in graph.wires if w.target.node in ids and w.source.node not in ids]
    ends = part.by_id.keys() - {wire.source.node for wire in part.wires}
    corner = placement.top_left(part.items)
    last = part.by_id[ends.pop()] if len(ends) == 1 else None
    if last is None or not last.layer.outputs or len({wire.source for wire in entering}) != 1:
        return paste(document, scope, fragment, corner)
    added, new = fragments.paste(document, scope, fragment, *corner)
    copies, point = dict(zip(part.by_id, new, strict=False)), InsertionPoint.after(graph, last)

    def wire_up(graph: Graph) -> Graph:
        for wire in entering:
            target = Port(copies[wire.target.node], wire.target.name)
            graph = edits.connect(graph, last.output_port, target)
        return _connect(graph, graph.by_id[copies[last.id]], InsertionPoint(None, point.targets))

    return placement.make_room(document, blocks.edit(added, scope, wire_up))


def delete(
    document: Document, scope: Scope, ids: Collection[int], wires: Collection[Wire] = ()
) -> Document:
    """Delete items. The gap in the wiring is closed, and in a tidy graph the gap in the row too."""
    after = blocks.edit(
        document, scope, lambda graph: edits.remove_and_reconnect(graph, ids, wires)
    )
    lost_nodes = document.graph_of(scope).by_id.keys() & ids
    return placement.make_room(document, after) if lost_nodes else after
