"""Where the arrow keys lead."""

from collections.abc import Collection

from playground.model.document import CanvasNote, Graph, Node


def next_in_order(graph: Graph, ids: Collection[int], step: int) -> int | None:
    """What follows the selection in running order, or with a step of −1 precedes it.

    Notes come last, so that these two directions reach everything.
    """
    order = [*graph.topological_order(), *(note.id for note in graph.notes)][::step]
    chosen = [index for index, id in enumerate(order) if id in ids]
    if not chosen:
        return order[0] if order else None
    return order[min(chosen[-1] + 1, len(order) - 1)]


def nearest_vertically(graph: Graph, ids: Collection[int], step: int) -> int | None:
    """The nearest thing below the selection, or with a step of −1 above it."""
    items: list[Node | CanvasNote] = [*graph.nodes, *graph.notes]
    chosen = [item for item in items if item.id in ids]
    if not chosen:
        return next_in_order(graph, ids, 1)
    edge = max(chosen, key=lambda item: step * item.y)
    beyond = (item for item in items if step * (item.y - edge.y) > abs(item.x - edge.x) / 8)
    nearest = min(beyond, key=lambda i: 2 * abs(i.x - edge.x) + abs(i.y - edge.y), default=edge)
    return nearest.id
