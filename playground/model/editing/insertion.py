"""Adding and deleting layers with their wiring. Clicks, drops and keys all come through here."""

from collections.abc import Collection
from dataclasses import dataclass

from playground.errors import UserError
from playground.layers import Constant, Generate, Input, Layer, Loss, Output
from playground.layers.base import MAX_PORTS, numbered_ports
from playground.layers.loss_base import TARGET_PORT
from playground.model import blocks, edits, fragments
from playground.model.document import Document, Graph, Node, Port, Scope, Wire
from playground.model.editing import replacement
from playground.model.fragments import Fragment
from playground.model.layout import placement
from playground.model.layout.grid import PITCH_X, Point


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
        return cls.after_port(graph, node.output_port)

    @classmethod
    def after_port(cls, graph: Graph, source: Port) -> "InsertionPoint":
        return cls(source, graph.targets_of(source))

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
    if scope is not None and isinstance(layer, Loss | Generate):
        what = "A loss" if isinstance(layer, Loss) else layer.kind
        raise UserError(f"{what} belongs outside every block. Close this block first.")
    old = document.graph_of(scope)
    if layer in (Input(), Output()):
        fragment = Fragment.from_layer(_with_free_name(document, scope, layer))
    added, (id,) = fragments.paste(
        document, scope, fragment, *(at or _position_near(old, point, fragment))
    )
    added = blocks.edit(added, scope, lambda graph: _connect(graph, graph.by_id[id], point))
    if at is not None and not (point.source and point.targets):
        # Where the user has chosen a place away from any wire, the layer stays there.
        arranged = placement.make_room(document, added.with_graph(scope, old))
        return arranged.with_graph(scope, added.graph_of(scope))
    return placement.make_room(document, added)


def _with_free_name(document: Document, scope: Scope, layer: Layer) -> Layer:
    """An Input of the first field that none takes, or in a block, an end with a new port's name."""
    ends = [x.layer for x in document.graph_of(scope).nodes if type(x.layer) is type(layer)]
    stem = "input" if isinstance(layer, Input) else "output"
    names = document.data.describe().fields if scope is None else numbered_ports(stem, MAX_PORTS)
    first, *others = names
    taken = {next(iter(end.values().values())) or first for end in ends}
    name = next((x for x in others if x not in taken), None) if first in taken else None
    return Input(name) if isinstance(layer, Input) else Output(name)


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
    wanted = node.x + (PITCH_X if point.source else -PITCH_X), node.y
    is_on_wire = point.source and point.targets
    return wanted if is_on_wire else placement.find_free_position(graph, fragment.graph, wanted)


def append(
    document: Document,
    scope: Scope,
    fragment: Fragment,
    point: InsertionPoint | None = None,
    selected: Node | None = None,
) -> tuple[Document, int]:
    """Add a layer at `point`, or at the end of the chain. Returns the document and the node's id.

    A layer without inputs feeds a free port of the `selected` node, and never replaces a wire. A
    loss replaces the one that `point` leads to, or else the only one. After a loose end, it is
    added to the others.
    """
    graph, layer = document.graph_of(scope), fragment.graph.nodes[0].layer
    if not layer.inputs:
        point = InsertionPoint(None, _ports_to_feed(graph, layer, selected)[:1])
    elif isinstance(layer, Loss) and (old := _replaced_loss(graph, layer, point)):
        return replacement.replace_node(document, scope, old.id, fragment), old.id
    elif not layer.outputs:
        has_end = graph.find(Loss, Output) is not None
        point = point or (end_of_chain(graph) if isinstance(layer, Generate) else None)
        source = point.source if point and (has_end or not point.targets) else None
        point = InsertionPoint(source or _loose_end(graph))
    elif point is None or not point.accepts(layer):
        point = end_of_chain(graph)
    return insert(document, scope, fragment, point), graph.next_id


def missing_inputs(graph: Graph, node: Node) -> tuple[Port, ...]:
    """The node's required input ports that have no wire."""
    wired = graph.wired_inputs(node.id)
    return tuple(Port(node.id, name) for name in node.layer.required_inputs if name not in wired)


def free_target(graph: Graph, node: Node) -> tuple[Port, ...]:
    """A loss's target port, if it has one with no wire."""
    is_free = TARGET_PORT in node.layer.inputs and TARGET_PORT not in graph.wired_inputs(node.id)
    return (Port(node.id, TARGET_PORT),) if is_free and isinstance(node.layer, Loss) else ()


def _ports_to_feed(graph: Graph, layer: Layer, selected: Node | None) -> tuple[Port, ...]:
    """The free ports that a new layer without inputs might be meant for, the likeliest first."""
    missing = missing_inputs(graph, selected) if selected else ()
    target = free_target(graph, selected) if selected else ()
    if isinstance(layer, Input):
        starts = (node.input_port for node in graph.loose_starts())
        return (*starts, *missing) if graph.find(Input) is None else (*missing, *starts, *target)
    return target + missing if isinstance(layer, Constant) else missing


def _replaced_loss(graph: Graph, new: Loss, point: InsertionPoint | None) -> Node | None:
    losses = [node for node in graph.nodes if isinstance(node.layer, Loss)]
    if point and point.source and not point.targets:
        return None
    targeted = [node for node in losses if point and node.input_port in point.targets]
    # A loss with no target, such as a KL divergence, is a further term and not a substitute.
    is_substitute = len(losses) == 1 and TARGET_PORT in new.inputs
    return next(iter(targeted or (losses if is_substitute else ())), None)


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


def wire_in(
    document: Document, scope: Scope, id: int, point: InsertionPoint, at: Point
) -> Document:
    """Wire an unwired node in where it has been dragged: into a wire, or beside a free port."""
    graph = document.graph_of(scope)
    node, rest = graph.by_id[id], edits.remove(graph, [id])
    if not (point.source and point.targets):
        at = _position_near(rest, point, Fragment.from_layer(node.layer))
    moved = blocks.edit(document, scope, lambda g: _connect(edits.move(g, {id: at}), node, point))
    return placement.make_room(document.with_graph(scope, rest), moved)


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


def use_again(document: Document, scope: Scope, ids: Collection[int]) -> Document:
    """Copy nodes, unwired from the rest, and tie each copy that has weights to its original."""
    graph, fragment = document.graph_of(scope), fragments.copy(document, scope, ids)
    if not any(edits.can_tie(node.layer) for node in fragment.graph.nodes):
        raise UserError("Select a layer that has weights, or a block, to use it again.")
    added = paste(document, scope, fragment, placement.top_left(fragment.graph.items))
    tied = added.graph_of(scope)
    for copy, original in enumerate(fragment.graph.nodes, graph.next_id):
        if edits.can_tie(original.layer):
            tied = edits.tie(tied, copy, original.id)
    return placement.make_room(document, added.with_graph(scope, tied))


def delete(
    document: Document, scope: Scope, ids: Collection[int], wires: Collection[Wire] = ()
) -> Document:
    """Delete items. The gap in the wiring is closed, and in a tidy graph the gap in the row too."""
    after = blocks.edit(
        document, scope, lambda graph: edits.remove_and_reconnect(graph, ids, wires)
    )
    lost_nodes = document.graph_of(scope).by_id.keys() & ids
    return placement.make_room(document, after) if lost_nodes else after
