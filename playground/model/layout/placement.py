"""Placing cards on the canvas: the tidy grid, and making room after an edit."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import product
from typing import NamedTuple
from weakref import WeakValueDictionary

from playground.model import edits
from playground.model.document import CanvasNote, Document, Graph, Node
from playground.model.layout import grid
from playground.model.layout.grid import COLUMNS, PITCH_X, PITCH_Y, Point
from playground.model.layout.ports import HEIGHT, WIDTH, card_height

NOTE_WIDTH = PITCH_X + WIDTH
SNAP_X, SNAP_Y = PITCH_X / 4, PITCH_Y / 4

_MARGIN = 16.0
_KNOWN_TIDY: WeakValueDictionary[int, Graph] = WeakValueDictionary()
"""Graphs that have been found tidy, by identity, so that an edit lays out only the new graph."""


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
        (left, top, right, bottom), (columns, rows) = region, _grid_cells(region)
        cells: Iterable[tuple[int, int]] = self._cells
        if len(columns) * len(rows) < len(self._cells):
            cells = product(columns, rows)
        return {
            box
            for cell in cells
            for box in self._cells.get(cell, ())
            if box[1] < bottom and top < box[3] and box[0] < right and left < box[2]
        }


def _grid_cells(box: BoundingBox) -> tuple[range, range]:
    return (
        range(int(box.left // PITCH_X), int(box.right // PITCH_X) + 1),
        range(int(box.top // PITCH_Y), int(box.bottom // PITCH_Y) + 1),
    )


def bounding_box(item: Node | CanvasNote) -> BoundingBox:
    """The box around a card. A note's height depends on its font, so it is overestimated."""
    if isinstance(item, Node):
        return BoundingBox(item.x, item.y, item.x + WIDTH, item.y + card_height(item.layer))
    lines = sum(len(line) // 38 + 1 for line in item.text.split("\n"))
    return BoundingBox(item.x, item.y, item.x + NOTE_WIDTH, item.y + 20 * lines + 20)


def snap_to_grid(x: float, y: float) -> Point:
    """Round a position to a finer grid that includes the tidy one."""
    return round(x / SNAP_X) * SNAP_X, round(y / SNAP_Y) * SNAP_Y


def tidy(graph: Graph, origin: Point = (0.0, 0.0)) -> Graph:
    """Lay out the longest chain in rows that wrap like text, with its branches beneath it."""
    graph = graph.with_positions(grid.positions(graph, origin))
    graph = _move_notes_aside(graph) if graph.notes else graph
    _KNOWN_TIDY[id(graph)] = graph
    return graph


def _move_notes_aside(graph: Graph) -> Graph:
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
    if id(graph) not in _KNOWN_TIDY:
        cells = grid.positions(graph, origin)
        if any(cells[node.id] != (node.x, node.y) for node in graph.nodes):
            return None
        _KNOWN_TIDY[id(graph)] = graph
    return origin


def top_left(items: Sequence[Node | CanvasNote]) -> Point:
    """The smallest x and y among these items, or (0, 0) if there are none."""
    return min((i.x for i in items), default=0.0), min((i.y for i in items), default=0.0)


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


def _push_down(graph: Graph, id: int) -> Graph:
    """Move cards down, as little as is needed to clear a card that has grown."""
    pushing, positions = [bounding_box(graph.by_id[id])], {}
    for item in sorted(graph.items, key=lambda item: item.y):
        box = bounding_box(item)
        if item.id != id and item.y > pushing[0].top:
            while hit := next((x for x in pushing if x.intersects(box)), None):
                box = box.translated(0, hit.bottom + PITCH_Y - HEIGHT - box.top)
            if box.top != item.y:
                positions[item.id] = box.left, box.top
                pushing.append(box)
    return edits.move(graph, positions)


def fit_card_heights(before: Document, after: Document) -> Document:
    """Lay out again the graphs in which an edit has changed a card's height, through its ports."""
    for scope in (None, *(name for name in after.blocks if name in before.blocks)):
        old, graph = before.graph_of(scope), after.graph_of(scope)
        pairs = ((old.by_id.get(node.id), node) for node in (() if graph is old else graph.nodes))
        changed = [
            node.id
            for was, node in pairs
            if was
            and was.layer is not node.layer
            and card_height(was.layer) != card_height(node.layer)
        ]
        if changed:
            origin = tidy_origin(old)
            graph = tidy(graph, origin) if origin else reduce(_push_down, changed, graph)
            after = after.with_graph(scope, graph)
    return after


def _resolve_overlaps(before: Graph, graph: Graph) -> Graph:
    """Move each new node that covers another past its predecessor, and push others aside."""
    boxes = {node.id: bounding_box(node) for node in graph.nodes if node.id in before.by_id}
    for node in (graph.by_id[id] for id in graph.topological_order() if id not in before.by_id):
        box = bounding_box(node)
        if any(map(box.intersects, boxes.values())):
            if sources := graph.predecessors(node.id):
                source = boxes[sources[0]]
                box = box.translated(source.left + PITCH_X - box.left, source.top - box.top)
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
