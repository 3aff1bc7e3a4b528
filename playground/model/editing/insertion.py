"""Adding layers already wired. A click, a drop and a key each name a `Spot`, and share the rest."""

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
    """A place in a graph's flow: what would feed a new layer, and what that would feed."""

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
        """Between a node and all that it feeds. Nothing follows a loss, so that means before it."""
        if not node.layer.outputs:
            return cls.before(graph, _input_port(node))
        return cls(
            _output_port(node), tuple(w.target for w in graph.wires if w.source.node == node.id)
        )

    def accepts(self, layer: Layer) -> bool:
        return bool((layer.inputs or not self.source) and (layer.outputs or not self.targets))


def _input_port(node: Node) -> Port:
    return Port(node.id, node.layer.inputs[0])


def _output_port(node: Node) -> Port:
    return Port(node.id, node.layer.outputs[0])


def insert(
    document: Document,
    scope: Scope,
    fragment: Fragment,
    spot: InsertionPoint,
    at: Point | None = None,
) -> Document:
    """Add a fragment of one node, wired into a spot. It is the graph's last node."""
    layer = fragment.graph.nodes[0].layer
    if not spot.accepts(layer):
        raise UserError(f"{layer.kind} belongs at an end, and cannot go in the middle of a wire.")
    if scope is not None and isinstance(layer, Loss):
        raise UserError("A loss belongs outside every block. Close this block first.")
    old = document.graph_of(scope)
    added, (id,) = fragments.paste(
        document, scope, fragment, *(at or _position_near(old, spot, fragment))
    )
    added = blocks.edit(added, scope, lambda graph: _join(graph, graph.by_id[id], spot))
    if at is not None and not (spot.source and spot.targets):
        # Where the user has chosen a place away from any wire, the layer stays there.
        arranged = placement.make_room(document, added.with_graph(scope, old))
        return arranged.with_graph(scope, added.graph_of(scope))
    return placement.make_room(document, added)


def _join(graph: Graph, node: Node, spot: InsertionPoint) -> Graph:
    if spot.source:
        graph = edits.connect(graph, spot.source, _input_port(node))
    for target in spot.targets:
        graph = edits.connect(graph, _output_port(node), target)
    return graph


def _position_near(graph: Graph, spot: InsertionPoint, fragment: Fragment) -> Point:
    if spot.source is None and not spot.targets:
        return placement.find_free_position(graph, fragment.graph, placement.top_left(graph.nodes))
    node = graph.by_id[(spot.source or spot.targets[0]).node]
    wanted = node.x + (placement.PITCH_X if spot.source else -placement.PITCH_X), node.y
    between = spot.source and spot.targets
    return wanted if between else placement.find_free_position(graph, fragment.graph, wanted)


def append(
    document: Document, scope: Scope, fragment: Fragment, spot: InsertionPoint | None = None
) -> tuple[Document, int]:
    """Add a layer at `spot`, or at the chain's end. Returns its id too.

    An Input goes first and a loss last, wherever `spot` is. A loss takes the place of another.
    """
    graph, layer = document.graph_of(scope), fragment.graph.nodes[0].layer
    if isinstance(layer, Input):
        spot = _start_of_chain(graph)
    elif isinstance(layer, Loss) and (old := _first(graph, Loss)):
        heir = _replacement_loss(old.layer, layer)
        return blocks.edit(document, scope, lambda g: edits.set_layer(g, old.id, heir)), old.id
    elif spot is None or not spot.accepts(layer):
        spot = end_of_chain(graph) if layer.outputs else InsertionPoint(_loose_end(graph))
    return insert(document, scope, fragment, spot), graph.next_id


def _replacement_loss(old: Layer, new: Loss) -> Loss:
    """An autoencoder stays one, unless its new loss is only for classes."""
    if isinstance(old, Loss) and old.reconstructs and ValueType.PROBABILITIES in new.target_types:
        return replace(new, target=old.target)
    return new


def _first(graph: Graph, *kinds: type[Layer]) -> Node | None:
    return next((node for node in graph.nodes if isinstance(node.layer, kinds)), None)


def _start_of_chain(graph: Graph) -> InsertionPoint:
    if existing := _first(graph, Input):
        raise UserError(f"There is an Input already: {existing.name}.")
    unfed = [_input_port(node) for node in graph.nodes if not graph.predecessors(node.id)]
    return InsertionPoint(None, tuple(unfed[:1]))


def end_of_chain(graph: Graph) -> InsertionPoint:
    """Before the loss or the Output, or else after the longest chain."""
    last = _first(graph, Loss, Output)
    if last is None:
        return InsertionPoint(_loose_end(graph))
    return InsertionPoint(
        graph.sources.get(_input_port(last)) or _loose_end(graph), (_input_port(last),)
    )


def _loose_end(graph: Graph) -> Port | None:
    """Of the outputs that lead nowhere, the one at the end of the longest chain."""
    depths: dict[int, int] = {}
    for id in graph.topological_order():
        depths[id] = 1 + max((depths[feeder] for feeder in graph.predecessors(id)), default=0)
    feeding = {wire.source.node for wire in graph.wires}
    loose = [node for node in graph.nodes if node.layer.outputs and node.id not in feeding]
    return _output_port(max(loose, key=lambda node: depths[node.id])) if loose else None


def splice(document: Document, scope: Scope, id: int, wire: Wire, at: Point) -> Document:
    """Lead a wire through an unwired node that has been dragged onto it."""
    without = document.with_graph(scope, edits.remove(document.graph_of(scope), [id]))
    moved = blocks.edit(document, scope, lambda g: edits.splice(edits.move(g, {id: at}), id, wire))
    return placement.make_room(without, moved)


def paste(document: Document, scope: Scope, fragment: Fragment, wanted: Point) -> Document:
    """Add a fragment unwired, at the first place from `wanted` down where it covers nothing."""
    place = placement.find_free_position(document.graph_of(scope), fragment.graph, wanted)
    return blocks.check_nesting(fragments.paste(document, scope, fragment, *place)[0])


def duplicate(document: Document, scope: Scope, ids: Collection[int]) -> Document:
    """A stretch with one way in and one way out is repeated after itself; anything else, below."""
    graph, fragment = document.graph_of(scope), fragments.copy(document, scope, ids)
    part = fragment.graph
    entering = [w for w in graph.wires if w.target.node in ids and w.source.node not in ids]
    ends = part.by_id.keys() - {wire.source.node for wire in part.wires}
    corner = placement.top_left((*part.nodes, *part.notes))
    last = part.by_id[ends.pop()] if len(ends) == 1 else None
    if last is None or not last.layer.outputs or len({wire.source for wire in entering}) != 1:
        return paste(document, scope, fragment, corner)
    added, new = fragments.paste(document, scope, fragment, *corner)
    twins, spot = dict(zip(part.by_id, new, strict=False)), InsertionPoint.after(graph, last)

    def follow(graph: Graph) -> Graph:
        for wire in entering:
            twin = Port(twins[wire.target.node], wire.target.name)
            graph = edits.connect(graph, _output_port(last), twin)
        return _join(graph, graph.by_id[twins[last.id]], InsertionPoint(None, spot.targets))

    return placement.make_room(document, blocks.edit(added, scope, follow))


def delete(
    document: Document, scope: Scope, ids: Collection[int], wires: Collection[Wire] = ()
) -> Document:
    """Close the gap in the wiring, and in a tidy graph the gap in the row too."""
    after = blocks.edit(
        document, scope, lambda graph: edits.remove_and_reconnect(graph, ids, wires)
    )
    lost_nodes = document.graph_of(scope).by_id.keys() & ids
    return placement.make_room(document, after) if lost_nodes else after
