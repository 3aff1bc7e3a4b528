"""Blocks: graphs that are used as one layer. Grouping, ungrouping, and the limits on nesting."""

from collections.abc import Callable, Collection
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from playground.errors import UserError
from playground.layers import Block, Generate, Input, Loss, Output
from playground.layers.base import MAX_PORTS, numbered_ports
from playground.layers.identifiers import is_attribute_path
from playground.model import edits, objectives
from playground.model.document import Document, Graph, NodePath, Port, Scope, port_name
from playground.model.fragments import place

MAX_NESTING = 16
MAX_NODES = 10_000
"""The limit on a network's nodes, counting a block's once for each use and each repeat."""


def edit(document: Document, scope: Scope, change: Callable[[Graph], Graph]) -> Document:
    """Change the main graph or a block's. Every use of that block changes with it."""
    return check_nesting(document.with_graph(scope, change(document.graph_of(scope))))


def check_nesting(document: Document) -> Document:
    """Give every use of a block its ports. Raises `UserError` for a cycle, or beyond the limits.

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
    for name in innermost_first:
        if changed := _uses_with_new_ports(document, graphs[name]):
            document = document.with_graph(name, graphs[name].with_layers(changed))
    return document


def _uses_with_new_ports(document: Document, graph: Graph) -> dict[int, Block]:
    changed = {}
    for id, use in graph.block_layers.items():
        body = document.blocks.get(use.definition)
        if body and (use.inputs, use.outputs) != (ports := body.block_ports):
            if max(map(len, ports)) > MAX_PORTS:
                raise UserError(f"A block has at most {MAX_PORTS} inputs, and as many outputs.")
            if both := set(ports[0]) & set(ports[1]):
                raise UserError(f"An input and an output of a block cannot both be {min(both)}.")
            changed[id] = use.with_ports(*ports)
    return changed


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


def block_names(document: Document, path: NodePath) -> list[str]:
    """The name of each block on the way to an open one. A later repeat has its own number."""
    names, graph = [], document.graph
    for id, following in zip(path, (*path[1:], 0), strict=False):
        if id > 0:
            node = graph.by_id[id]
            assert isinstance(node.layer, Block)
            names.append(
                node.layer.copy_name(node.name, -following) if following < 0 else node.name
            )
            graph = document.blocks[node.layer.definition]
    return names


def split_path(path: NodePath) -> tuple[NodePath, int]:
    """Split a node's path into the path of the enclosing block and the node's id."""
    last = max(index for index, id in enumerate(path) if id > 0)
    return path[:last], path[last]


def group(document: Document, scope: Scope, ids: Collection[int], name: str) -> Document:
    """Move nodes into a new block, and put one use of it, the graph's last node, in their place.

    They keep their ids and positions. The block gets an Input for each value that enters, and an
    Output for each that leaves, which lie on the nodes that they are wired to.
    """
    graph, name = document.graph_of(scope), _check_new_name(document, name)
    ends = Input | Output | Loss | Generate
    inside = {n.id for n in graph.nodes if n.id in ids and not isinstance(n.layer, ends)}
    _check_groupable(graph, inside)
    body = edits.remove(graph, {item.id for item in graph.items} - inside)
    inputs, outputs = _find_boundary(graph, body)
    first = body.by_id[next(iter(inputs.values()))[0].node] if inputs else body.nodes[0]
    layer = Block(name).with_ports(
        numbered_ports("input", len(inputs)), numbered_ports("output", len(outputs))
    )
    use, outer = graph.next_id, edits.add(edits.remove(graph, inside), layer, first.x, first.y)
    for index, (source, targets) in enumerate(inputs.items()):
        port, node = layer.inputs[index], body.by_id[targets[0].node]
        body = edits.add(body, Input(port if index else None), node.x, node.y)
        for target in targets:
            body = edits.connect(body, body.nodes[-1].output_port, target)
        outer = edits.connect(outer, source, Port(use, port)) if source else outer
    for index, (source, targets) in enumerate(outputs.items()):
        port, node = layer.outputs[index], body.by_id[source.node]
        body = edits.add(body, Output(port if index else None), node.x, node.y)
        body = edits.connect(body, source, body.nodes[-1].input_port)
        for target in targets:
            outer = edits.connect(outer, Port(use, port), target)
    grouped = document.with_graph(name, body).with_graph(scope, outer)
    return check_nesting(objectives.hand_over(grouped, inside, [use]) if scope is None else grouped)


def _check_groupable(graph: Graph, ids: set[int]) -> None:
    if not ids:
        raise UserError("Select the layers to group. Input, Output and losses stay outside.")
    for id in ids:
        if other := next((x for x in graph.tie_group(id) if x.id not in ids), None):
            name = graph.by_id[id].name
            raise UserError(f"{name} is tied to {other.name}. Select both, or untie them.")
    feeding = graph.upstream(*ids) - ids
    if between := [x for id in ids for x in graph.successors(id) if x in feeding]:
        name = graph.by_id[min(between)].name
        raise UserError(f"{name} lies between the selected layers. Select it too.")


def _find_boundary(
    graph: Graph, body: Graph
) -> tuple[dict[Port | None, list[Port]], dict[Port, list[Port]]]:
    """The wires that enter a part of a graph, and those that leave it, as targets by source."""
    inputs: dict[Port | None, list[Port]] = {}
    outputs: dict[Port, list[Port]] = {}
    for id in graph.topological_order():
        for name, source in graph.wired_inputs(id).items():
            if id in body.by_id and source.node not in body.by_id:
                inputs.setdefault(source, []).append(Port(id, name))
            elif source.node in body.by_id and id not in body.by_id:
                outputs.setdefault(source, []).append(Port(id, name))
    if not inputs and (starts := body.loose_starts()):
        inputs[None] = [node.input_port for node in starts]
    outputs = outputs or {node.output_port: [] for node in body.loose_ends()}
    if max(len(inputs), len(outputs)) > MAX_PORTS:
        raise UserError(f"A block has at most {MAX_PORTS} inputs, and as many outputs.")
    return inputs, outputs


def ungroup(document: Document, scope: Scope, id: int) -> Document:
    """Replace one use of a block with a copy of its layers, which become the graph's last nodes."""
    graph = document.graph_of(scope)
    node = graph.by_id[id]
    if not isinstance(node.layer, Block) or node.layer.definition not in document.blocks:
        raise UserError(f"{node.name} is not a block.")
    if node.layer.repeat > 1:
        raise UserError(f"{node.name} is repeated. Set Repeat to 1 before ungrouping it.")
    if other := next((x for x in graph.tie_group(id) if x is not node), None):
        raise UserError(f"{node.name} is tied to {other.name}. Untie it before ungrouping it.")
    body = document.blocks[node.layer.definition]
    ends = {n.id: n.layer for n in body.nodes if isinstance(n.layer, Input | Output)}
    layers = _with_full_names(edits.remove(body, ends), node.name)
    outer, ids = place(edits.remove(graph, [id]), layers, node.x, node.y)

    def outer_port(port: Port) -> Port:
        """A port of a layer's copy, or the use's own port that an Input or Output stands for."""
        end = ends.get(port.node)
        return Port(id, port_name(end)) if end else Port(ids[port.node], port.name)

    for wire in body.wires:
        start, end = outer_port(wire.source), outer_port(wire.target)
        if source := graph.sources.get(start) if start.node == id else start:
            for target in graph.targets_of(end) if end.node == id else [end]:
                outer = edits.connect(outer, source, target)
    document = document.with_graph(scope, outer)
    return check_nesting(
        objectives.hand_over(document, [id], ids.values()) if scope is None else document
    )


def _with_full_names(layers: Graph, block: str) -> Graph:
    """Where names are paths, put a block's before its layers', so that parameters keep theirs."""
    names = block, *layers.names
    if all(name.isidentifier() or not is_attribute_path(name) for name in names):
        return layers
    nodes = tuple(replace(node, name=f"{block}.{node.name}") for node in layers.nodes)
    fits = all(len(node.name) <= edits.MAX_NAME_LENGTH for node in nodes)
    return replace(layers, nodes=nodes) if fits else layers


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
