"""Placing cards on the canvas: the tidy grid, and making room after an edit."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, count, product
from math import ceil, sqrt
from typing import NamedTuple

from playground.layers import Input
from playground.model import edits
from playground.model.document import CanvasNote, Document, Graph, Node

WIDTH, HEIGHT = 144.0, 126.0
PITCH_X, PITCH_Y = 196.0, 178.0
"""The spacing of cards in the tidy grid. Wires run in the gutters that this leaves."""
COLUMNS = 5
"""The columns in a small graph's grid. A large graph has more, to keep a screen's proportions."""
NOTE_WIDTH = PITCH_X + WIDTH
SNAP_X, SNAP_Y = PITCH_X / 4, PITCH_Y / 4

Point = tuple[float, float]

_MARGIN = 16.0


class BoundingBox(NamedTuple):
    """An axis-aligned rectangle on the canvas."""

    left: float
    top: float
    right: float
    bottom: float

    def intersects(self, other: "BoundingBox") -> bool:
        return (
            self.left < other.right
            and other.left < self.right
            and self.top < other.bottom
            and other.top < self.bottom
        )

    def translated(self, dx: float, dy: float) -> "BoundingBox":
        return BoundingBox(self.left + dx, self.top + dy, self.right + dx, self.bottom + dy)


class BoxIndex:
    """A spatial hash that finds the boxes in a region without testing all the others."""

    def __init__(self, boxes: Iterable[BoundingBox] = ()) -> None:
        self._cells: dict[tuple[int, int], list[BoundingBox]] = defaultdict(list)
        for box in boxes:
            self.add(box)

    def add(self, box: BoundingBox) -> None:
        for cell in product(*_grid_cells(box)):
            self._cells[cell].append(box)

    def intersecting(self, region: BoundingBox) -> set[BoundingBox]:
        columns, rows = _grid_cells(region)
        cells: Iterable[tuple[int, int]] = self._cells
        if len(columns) * len(rows) < len(self._cells):
            cells = product(columns, rows)
        return {
            box for cell in cells for box in self._cells.get(cell, ()) if box.intersects(region)
        }


def _grid_cells(box: BoundingBox) -> tuple[range, range]:
    return (
        range(int(box.left // PITCH_X), int(box.right // PITCH_X) + 1),
        range(int(box.top // PITCH_Y), int(box.bottom // PITCH_Y) + 1),
    )


def bounding_box(item: Node | CanvasNote) -> BoundingBox:
    """The box around a card. A note's height depends on its font, so it is overestimated."""
    if isinstance(item, Node):
        return BoundingBox(item.x, item.y, item.x + WIDTH, item.y + HEIGHT)
    lines = sum(len(line) // 38 + 1 for line in item.text.split("\n"))
    return BoundingBox(item.x, item.y, item.x + NOTE_WIDTH, item.y + 20 * lines + 20)


def snap_to_grid(x: float, y: float) -> Point:
    """Round a position to a finer grid that includes the tidy one."""
    return round(x / SNAP_X) * SNAP_X, round(y / SNAP_Y) * SNAP_Y


def tidy(graph: Graph, origin: Point = (0.0, 0.0)) -> Graph:
    """Lay out the longest chain in rows that wrap like text, with its branches beneath it."""
    graph = edits.move(graph, _grid(graph, origin))
    if not graph.notes:
        return graph
    taken, positions = BoxIndex(map(bounding_box, graph.nodes)), {}
    for note in graph.notes:
        box = _first_free([bounding_box(note)], taken)[0]
        positions[note.id] = box.left, box.top
        taken.add(box)
    return edits.move(graph, positions)


def tidy_document(document: Document) -> Document:
    """Tidy the main graph and every block."""
    blocks = {name: tidy(graph) for name, graph in document.blocks.items()}
    return replace(document, graph=tidy(document.graph), blocks=blocks)


def tidy_origin(graph: Graph) -> Point | None:
    """The origin of the graph's grid, or None unless its nodes lie just where `tidy` puts them."""
    origin = top_left(graph.nodes)
    grid = _grid(graph, origin)
    return origin if all(grid[node.id] == (node.x, node.y) for node in graph.nodes) else None


def top_left(items: Sequence[Node | CanvasNote]) -> Point:
    """The smallest x and y among these items, or (0, 0) if there are none."""
    return min((i.x for i in items), default=0.0), min((i.y for i in items), default=0.0)


def _grid(graph: Graph, origin: Point) -> dict[int, Point]:
    ranks = _ranks(graph)
    lanes = _lanes(graph, ranks)
    columns = max(COLUMNS, ceil(sqrt(1.25 * (max(ranks.values(), default=0) + 1))))
    heights: dict[int, int] = defaultdict(int)
    for id, rank in ranks.items():
        heights[rank // columns] = max(heights[rank // columns], lanes[id] + 1)
    tops = [0, *accumulate(heights[row] for row in range(len(heights)))]
    left, top = origin
    return {
        id: (left + rank % columns * PITCH_X, top + (tops[rank // columns] + lanes[id]) * PITCH_Y)
        for id, rank in ranks.items()
    }


def _ranks(graph: Graph) -> dict[int, int]:
    """Each node's index along the wrapped line. Connected components follow each other."""
    ranks: dict[int, int] = {}
    start = 0
    for component in _connected_components(graph):
        for id in component:
            ranks[id] = max([ranks[source] + 1 for source in graph.predecessors(id)], default=start)
        # A node without inputs lies just before the first that it feeds.
        for id in component:
            if not graph.predecessors(id) and (successors := graph.successors(id)):
                ranks[id] = min(ranks[successor] for successor in successors) - 1
        start = max(ranks[id] for id in component) + 1
    return ranks


def _connected_components(graph: Graph) -> Iterator[list[int]]:
    """The graph's components, each in topological order. The one with the Input is first."""
    order = {id: index for index, id in enumerate(graph.topological_order())}
    visited: set[int] = set()
    for node in sorted(graph.nodes, key=lambda node: not isinstance(node.layer, Input)):
        if node.id not in visited:
            visited |= (component := graph.component(node.id))
            yield sorted(component, key=order.__getitem__)


def _lanes(graph: Graph, ranks: dict[int, int]) -> dict[int, int]:
    """Give each chain the highest lane that is free all along it, from the deepest node back."""
    lanes: dict[int, int] = {}
    taken: set[tuple[int, int]] = set()
    for last in sorted(ranks, key=lambda id: (-ranks[id], id)):
        if last in lanes:
            continue
        chain = [last]
        while sources := [id for id in graph.predecessors(chain[-1]) if id not in lanes]:
            chain.append(max(sources, key=ranks.__getitem__))
        span = range(ranks[chain[-1]], ranks[last] + 1)
        lane = next(n for n in count() if not any((rank, n) in taken for rank in span))
        taken.update((rank, lane) for rank in span)
        lanes.update(dict.fromkeys(chain, lane))
    return lanes


def make_room(before: Document, after: Document) -> Document:
    """Lay out an edited document. A tidy graph stays tidy; in any other, few nodes move."""
    for scope in (None, *after.blocks):
        graph = after.graph_of(scope)
        if scope is not None and scope not in before.blocks:
            after = after.with_graph(scope, tidy(graph) if _is_unarranged(graph) else graph)
        elif graph is not (old := before.graph_of(scope)):
            origin = tidy_origin(old)
            after = after.with_graph(
                scope, tidy(graph, origin) if origin else _resolve_overlaps(old, graph)
            )
    return after


def _is_unarranged(graph: Graph) -> bool:
    positions = {(node.x, node.y) for node in graph.nodes}
    one_long_row = len(positions) > COLUMNS and len({y for _, y in positions}) == 1
    return one_long_row or len(positions) < len(graph.nodes)


def _resolve_overlaps(before: Graph, graph: Graph) -> Graph:
    """Move each new node that covers another past its predecessor, and push others aside."""
    boxes = {node.id: bounding_box(node) for node in graph.nodes if node.id in before.by_id}
    for node in (graph.by_id[id] for id in graph.topological_order() if id not in before.by_id):
        box = bounding_box(node)
        if any(map(box.intersects, boxes.values())):
            if sources := graph.predecessors(node.id):
                box = boxes[sources[0]].translated(PITCH_X, 0)
            elif not node.layer.inputs:
                box = box.translated(-PITCH_X, 0)
            _push_right(box, boxes)
        boxes[node.id] = box
    return edits.move(graph, {id: (box.left, box.top) for id, box in boxes.items()})


def _push_right(new: BoundingBox, boxes: dict[int, BoundingBox]) -> None:
    pushing = [new]
    for id in sorted(boxes, key=boxes.__getitem__):
        box = boxes[id]
        while hit := next((other for other in pushing if other.intersects(box)), None):
            box = box.translated(hit.left + PITCH_X - box.left, 0)
        if box != boxes[id]:
            boxes[id] = box
            pushing.append(box)


def find_free_position(graph: Graph, part: Graph, wanted: Point) -> Point:
    """Find the first position, from `wanted` downwards, where `part` would cover nothing."""
    left, top = top_left(part.items)
    boxes = [
        bounding_box(item).translated(wanted[0] - left, wanted[1] - top) for item in part.items
    ]
    boxes = _first_free(boxes, BoxIndex(map(bounding_box, graph.items)))
    return wanted[0], min((box.top for box in boxes), default=wanted[1])


def _first_free(boxes: list[BoundingBox], taken: BoxIndex) -> list[BoundingBox]:
    while any(taken.intersecting(box._replace(top=box.top - _MARGIN)) for box in boxes):
        boxes = [box.translated(0, PITCH_Y) for box in boxes]
    return boxes
