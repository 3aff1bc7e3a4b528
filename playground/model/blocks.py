"""Blocks: graphs that are used as one layer. Grouping, ungrouping, and the limits on nesting."""

from collections.abc import Callable, Collection
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from playground.errors import UserError
from playground.layers import Block, Input, Loss, Output
from playground.model import edits
from playground.model.document import Document, Graph, Node, NodePath, Port, Scope, Wire
from playground.model.fragments import place

MAX_NESTING = 16
MAX_NODES = 10_000
"""The limit on a network's nodes, counting a block's once for each use and each repeat."""


def edit(document: Document, scope: Scope, change: Callable[[Graph], Graph]) -> Document:
    """Change the main graph or a block's. Every use of that block changes with it."""
    return check_nesting(document.with_graph(scope, change(document.graph_of(scope))))


def check_nesting(document: Document) -> Document:
    """Return the document, or raise `UserError` if its blocks form a cycle or exceed the limits.

    Blocks multiply, so a few nodes can stand for more than could ever be planned.
    """
    graphs: dict[Scope, Graph] = {None: document.graph}
    graphs.update(document.blocks.items())
    uses = {
        name: [use for use in graph.block_layers.values() if use.definition in document.blocks]
        for name, graph in graphs.items()
    }
    order = TopologicalSorter[Scope](
        {name: [use.definition for use in layers] for name, layers in uses.items()}
    )
    try:
        innermost_first = list(order.static_order())
    except CycleError as cycle:
        raise UserError(f"The block {cycle.args[1][0]!r} cannot contain itself.") from None
    sizes: dict[Scope, int] = {}
    depths: dict[Scope, int] = {}
    for name in innermost_first:
        sizes[name] = len(graphs[name].nodes) + sum(
            use.repeat * sizes[use.definition] for use in uses[name]
        )
        depths[name] = max((depths[use.definition] + 1 for use in uses[name]), default=0)
        if depths[name] > MAX_NESTING:
            raise UserError(f"Blocks cannot be nested more than {MAX_NESTING} deep.")
        if sizes[name] > MAX_NODES:
            raise UserError(
                f"A network cannot have more than {MAX_NODES:,} nodes, repeats included."
            )
    return document


def resolve_path(document: Document, path: NodePath) -> tuple[NodePath, Scope]:
    """Follow a path for as long as it leads into blocks. Returns that prefix, and its scope."""
    scope, repeat = None, 0
    for depth, id in enumerate(path):
        if 0 < -id < repeat:
            repeat = 0
            continue
        layer = document.graph_of(scope).block_layers.get(id)
        if layer is None or layer.definition not in document.blocks:
            return path[:depth], scope
        scope, repeat = layer.definition, layer.repeat
    return path, scope


def split_path(path: NodePath) -> tuple[NodePath, int]:
    """Split a node's path into the path of the enclosing block and the node's id."""
    last = max(index for index, id in enumerate(path) if id > 0)
    return path[:last], path[last]


def group(document: Document, scope: Scope, ids: Collection[int], name: str) -> Document:
    """Move nodes into a new block, and put one use of it, the graph's last node, in their place.

    They keep their ids and positions. The block's Input and Output lie on its first and last node.
    """
    graph, name = document.graph_of(scope), _check_new_name(document, name)
    ends = Input | Output | Loss
    inside = {n.id: n for n in graph.nodes if n.id in ids and not isinstance(n.layer, ends)}
    entering = [w for w in graph.wires if w.target.node in inside and w.source.node not in inside]
    leaving = [w for w in graph.wires if w.source.node in inside and w.target.node not in inside]
    internal = [w for w in graph.wires if w.source.node in inside and w.target.node in inside]
    body = Graph(tuple(inside.values()), tuple(internal), graph.next_id)
    targets, last = _find_boundary(graph, body, entering, leaving)
    first = inside[targets[0].node]

    body = edits.add(edits.add(body, Input(), first.x, first.y), Output(), last.x, last.y)
    start, end = body.nodes[-2:]
    wires = [Wire(start.output_port, target) for target in targets]
    wires.append(Wire(last.output_port, end.input_port))
    body = replace(body, wires=(*body.wires, *wires))

    outer = edits.add(edits.remove(graph, inside), Block(name), first.x, first.y)
    for wire in entering[:1]:
        outer = edits.connect(outer, wire.source, outer.nodes[-1].input_port)
    for wire in leaving:
        outer = edits.connect(outer, outer.nodes[-1].output_port, wire.target)
    return check_nesting(document.with_graph(name, body).with_graph(scope, outer))


def _find_boundary(
    graph: Graph, body: Graph, entering: list[Wire], leaving: list[Wire]
) -> tuple[list[Port], Node]:
    """The ports that a block's Input would feed, and the node that would feed its Output."""
    if not body.nodes:
        raise UserError("Select the layers to group. Input, Output and losses stay outside.")
    sources = {wire.source.node for wire in entering}
    results = {wire.source.node for wire in leaving} or {node.id for node in body.loose_ends()}
    for ids, phrase in ((sources, "input, but these layers are fed by"), (results, "output, not")):
        if len(ids) > 1:
            names = " and ".join(sorted(graph.by_id[id].name for id in ids)[:3])
            raise UserError(f"A block has one {phrase} {names}. Select more layers, or fewer.")
    targets = [wire.target for wire in entering] or [n.input_port for n in body.loose_starts()]
    return targets, body.by_id[results.pop()]


def ungroup(document: Document, scope: Scope, id: int) -> Document:
    """Replace one use of a block with a copy of its layers, which become the graph's last nodes."""
    graph = document.graph_of(scope)
    node = graph.by_id[id]
    if not isinstance(node.layer, Block) or node.layer.definition not in document.blocks:
        raise UserError(f"{node.name} is not a block.")
    if node.layer.repeat > 1:
        raise UserError(f"{node.name} is repeated. Set Repeat to 1 before ungrouping it.")
    body = document.blocks[node.layer.definition]
    layers = edits.remove(body, [n.id for n in body.nodes if isinstance(n.layer, Input | Output)])
    outer, ids = place(edits.remove(graph, [id]), layers, node.x, node.y)

    def outer_port(port: Port) -> Port | None:
        """The port that replaces one in the block, or None for those of its Input and Output."""
        return Port(ids[port.node], port.name) if port.node in ids else None

    for wire in body.wires:
        if source := outer_port(wire.source) or graph.sources.get(node.input_port):
            inner_target = outer_port(wire.target)
            for target in [inner_target] if inner_target else graph.targets_of(id):
                outer = edits.connect(outer, source, target)
    return check_nesting(document.with_graph(scope, outer))


def rename(document: Document, old: str, new: str) -> Document:
    """Rename a block's definition, and update every use of it."""
    if edits.validate_name(new, "block") == old:
        return document
    new = _check_new_name(document, new)
    blocks = {
        new if name == old else name: body.with_blocks_renamed({old: new})
        for name, body in document.blocks.items()
    }
    return replace(document, graph=document.graph.with_blocks_renamed({old: new}), blocks=blocks)


def remove_unused(document: Document, name: str) -> Document:
    """Remove a block's definition. Raises `UserError` if any node uses it."""
    for graph in (document.graph, *document.blocks.values()):
        if any(use.definition == name for use in graph.block_layers.values()):
            raise UserError(f"The block {name} is in use. Delete its nodes first.")
    return replace(
        document, blocks={key: body for key, body in document.blocks.items() if key != name}
    )


def _check_new_name(document: Document, name: str) -> str:
    if (name := edits.validate_name(name, "block")) in document.blocks:
        raise UserError(f"Another block is already called {name}. Choose a different name.")
    return name
