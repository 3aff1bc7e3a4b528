"""Moving layers into and out of blocks, so that they keep their sizes and do not overlap.

`path` is the use of a block in which that happens, or () for the main graph.
"""

from collections.abc import Collection

from playground.layers import Input
from playground.model import blocks
from playground.model.document import Document, NodePath, Scope
from playground.model.layout import placement
from playground.model.planning.plan import Plan


def group(plan: Plan, path: NodePath, ids: Collection[int], name: str) -> Document:
    """Move nodes into a new block called `name`."""
    document, scope = plan.document, blocks.resolve_path(plan.document, path)[1]
    graph = document.graph_of(scope)
    sources = (graph.by_id[x] for id in ids for x in graph.predecessors(id) if x not in ids)
    old, new = plan.width_of(path, graph.find(Input)), plan.width_of(path, next(sources, None))
    fixed = _keep_sizes(document, scope, ids, old, new)
    return placement.make_room(document, blocks.group(fixed, scope, ids, name))


def ungroup(plan: Plan, path: NodePath, id: int) -> Document:
    """Replace one use of a block with its layers."""
    document, scope = plan.document, blocks.resolve_path(plan.document, path)[1]
    graph = document.graph_of(scope)
    source = next((graph.by_id[x] for x in graph.predecessors(id)), None)
    old, new = plan.width_of(path, source), plan.width_of(path, graph.find(Input))
    ungrouped = blocks.ungroup(document, scope, id)
    new_ids = range(graph.next_id, ungrouped.graph_of(scope).next_id)
    return placement.make_room(document, _keep_sizes(ungrouped, scope, new_ids, old, new))


def _keep_sizes(
    document: Document, scope: Scope, ids: Collection[int], old: int | None, new: int | None
) -> Document:
    """Keep the sizes of layers that move from a graph of input width `old` to one of `new`.

    A size that follows the graph's input is replaced with the number that it stood for.
    """
    if old is None or old == new:
        return document
    graph = document.graph_of(scope)
    fixed = {n.id: n.layer.with_default_size(old) for n in graph.nodes if n.id in ids}
    return document.with_graph(scope, graph.with_layers(fixed))
