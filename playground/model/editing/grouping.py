"""Moving layers into a block and out of one, so that they keep their sizes and have room.

`path` is the use of a block in which that happens, or () for the main graph.
"""

from collections.abc import Collection

from playground.layers import Input
from playground.model import blocks
from playground.model.document import Document, Graph, NodePath, Scope
from playground.model.layout import placement
from playground.model.planning.plan import Plan


def group(plan: Plan, path: NodePath, ids: Collection[int], name: str) -> Document:
    document, scope = plan.document, blocks.resolve_path(plan.document, path)[1]
    graph = document.graph_of(scope)
    feeders = (feeder for id in ids for feeder in graph.predecessors(id) if feeder not in ids)
    old, new = _width(plan, path, _input(graph)), _width(plan, path, next(feeders, None))
    fixed = _keeping_sizes(document, scope, ids, old, new)
    return placement.make_room(document, blocks.group(fixed, scope, ids, name))


def ungroup(plan: Plan, path: NodePath, id: int) -> Document:
    document, scope = plan.document, blocks.resolve_path(plan.document, path)[1]
    graph = document.graph_of(scope)
    feeder = next(iter(graph.predecessors(id)), None)
    old, new = _width(plan, path, feeder), _width(plan, path, _input(graph))
    opened = blocks.ungroup(document, scope, id)
    freed = range(graph.next_id, opened.graph_of(scope).next_id)
    return placement.make_room(document, _keeping_sizes(opened, scope, freed, old, new))


def _input(graph: Graph) -> int | None:
    return next((node.id for node in graph.nodes if isinstance(node.layer, Input)), None)


def _width(plan: Plan, path: NodePath, node: int | None) -> int | None:
    step = None if node is None else plan.nodes.get((*path, node))
    return step.output.features if step else None


def _keeping_sizes(
    document: Document, scope: Scope, ids: Collection[int], old: int | None, new: int | None
) -> Document:
    """Layers that move to a graph with another input would otherwise take its width."""
    if old is None or old == new:
        return document
    return document.with_graph(scope, blocks.with_fixed_sizes(document.graph_of(scope), ids, old))
