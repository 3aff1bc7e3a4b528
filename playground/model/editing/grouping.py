"""Moving layers into and out of blocks, so that they keep their sizes and do not overlap.

`path` is the use of a block in which that happens, or () for the main graph.
"""

from collections.abc import Collection

from playground.layers import Input
from playground.model import blocks
from playground.model.document import Document, Node, NodePath, Scope
from playground.model.layout import placement
from playground.model.planning.plan import Plan


def group(plan: Plan, path: NodePath, ids: Collection[int], name: str) -> Document:
    """Move nodes into a new block called `name`."""
    document, scope = plan.document, blocks.resolve_path(plan.document, path)[1]
    graph = document.graph_of(scope)
    sources = (graph.by_id[x] for id in ids for x in graph.predecessors(id) if x not in ids)
    old, new = _width(plan, path, graph.find(Input)), _width(plan, path, next(sources, None))
    fixed = _keep_sizes(document, scope, ids, old, new)
    return placement.make_room(document, blocks.group(fixed, scope, ids, name))


def ungroup(plan: Plan, path: NodePath, id: int) -> Document:
    """Replace one use of a block with its layers."""
    document, scope = plan.document, blocks.resolve_path(plan.document, path)[1]
    graph = document.graph_of(scope)
    source = next((graph.by_id[x] for x in graph.predecessors(id)), None)
    old, new = _width(plan, path, source), _width(plan, path, graph.find(Input))
    ungrouped = blocks.ungroup(document, scope, id)
    new_ids = range(graph.next_id, ungrouped.graph_of(scope).next_id)
    return placement.make_room(document, _keep_sizes(ungrouped, scope, new_ids, old, new))


def _width(plan: Plan, path: NodePath, node: Node | None) -> int | None:
    planned = plan.nodes.get((*path, node.id)) if node else None
    return planned.output.features if planned else None


def _keep_sizes(
    document: Document, scope: Scope, ids: Collection[int], old: int | None, new: int | None
) -> Document:
    """Fix the sizes of layers that move from a graph of input width `old` to one of `new`."""
    if old is None or old == new:
        return document
    return document.with_graph(scope, blocks.with_fixed_sizes(document.graph_of(scope), ids, old))
