"""Moving the selection with the arrow keys."""

from collections.abc import Collection

from playground.model.document import Graph


def next_in_order(graph: Graph, ids: Collection[int], step: int) -> int | None:
    """Find the item after the selection in topological order or, with a `step` of −1, before it.

    Notes come last, so that these two directions reach everything.
    """
    order = [*graph.topological_order(), *(note.id for note in graph.notes)][::step]
    selected = [index for index, id in enumerate(order) if id in ids]
    if not selected:
        return order[0] if order else None
    return order[min(selected[-1] + 1, len(order) - 1)]


def nearest_vertically(graph: Graph, ids: Collection[int], step: int) -> int | None:
    """Find the nearest item below the selection or, with a `step` of −1, above it."""
    selected = [item for item in graph.items if item.id in ids]
    if not selected:
        return next_in_order(graph, ids, 1)
    edge = max(selected, key=lambda item: step * item.y)
    beyond = (item for item in graph.items if step * (item.y - edge.y) > abs(item.x - edge.x) / 8)
    nearest = min(beyond, key=lambda i: 2 * abs(i.x - edge.x) + abs(i.y - edge.y), default=edge)
    return nearest.id
