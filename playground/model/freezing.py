"""Freezing and unfreezing many layers at once."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from playground.layers import TrainableLayer
from playground.model.document import Document, Graph, NodePath
from playground.model.planning.plan import Plan
from playground.model.uses import change_uses, use_path


def frozen_within(plan: Plan, paths: Collection[NodePath]) -> set[bool]:
    """Whether each layer with parameters, at or inside these nodes, is frozen."""
    nodes = [plan.nodes[path] for path in paths if path in plan.nodes]
    inside = [x for node in nodes for body in node.bodies for x in body.walk()]
    return {not node.learns for node in (*nodes, *inside) if node.parameter_shapes}


def set_frozen(document: Document, paths: Collection[NodePath], frozen: bool) -> Document:
    """Freeze or unfreeze the layers at or inside these nodes, and in no other use of a block."""
    uses = {_owner_path(document, use_path(path)) for path in paths}
    return _set_each(document, lambda path: None if uses.isdisjoint(_prefixes(path)) else frozen)


def freeze_all_but(document: Document, paths: Collection[NodePath]) -> Document:
    """Unfreeze the layers at these paths, and freeze every other."""
    uses = {_owner_path(document, use_path(path)) for path in paths}
    return _set_each(document, lambda path: path not in uses)


def _prefixes(path: NodePath) -> Iterator[NodePath]:
    return (path[:depth] for depth in range(len(path) + 1))


def _owner_path(document: Document, path: NodePath) -> NodePath:
    """Replace each tied node on a path by the owner of its weights."""
    graph, owners = document.graph, []
    for id in path:
        owners.append(graph.tie_group(id)[0].id)
        if use := graph.block_layers.get(id):
            graph = document.blocks.get(use.definition, graph)
    return tuple(owners)


def _set_each(document: Document, is_frozen: Callable[[NodePath], bool | None]) -> Document:
    """Give each layer the state that a function chooses for its path. None changes nothing."""

    def change(path: NodePath, graph: Graph) -> Graph:
        layers = {
            node.id: replace(node.layer, frozen=frozen)
            for node in graph.nodes
            if isinstance(node.layer, TrainableLayer) and graph.tie_group(node.id)[0] is node
            if (frozen := is_frozen((*path, node.id))) is not None
        }
        return graph.with_layers(layers)

    return change_uses(document, change)
