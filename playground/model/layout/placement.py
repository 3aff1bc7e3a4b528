"""Where cards go: the tidy grid, and making room after an edit."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from math import ceil, sqrt
from typing import NamedTuple

from playground.layers import Input
from playground.model import edits
from playground.model.document import CanvasNote, Document, Graph, Node

WIDTH, HEIGHT = 144.0, 126.0
PITCH_X, PITCH_Y = 196.0, 178.0
"""From one card to the next in the tidy grid. Wires run in the gutters that this leaves."""
COLUMNS = 5
"""Where the rows of a small graph wrap. A large one has more, to keep a screen's proportions."""
NOTE_WIDTH = PITCH_X + WIDTH
SNAP_X, SNAP_Y = PITCH_X / 4, PITCH_Y / 4

Point = tuple[float, float]

_MARGIN = 16.0


class BoundingBox(NamedTuple):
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
    """Finds the boxes in a region without looking at the others."""

    def __init__(self, boxes: Iterable[BoundingBox] = ()) -> None:
        self._cells: dict[tuple[int, int], list[BoundingBox]] = defaultdict(list)
        for box in boxes:
            self.add(box)

    def add(self, box: BoundingBox) -> None:
        columns, rows = _grid_cells(box)
        for column in columns:
            for row in rows:
                self._cells[column, row].append(box)

    def intersecting(self, region: BoundingBox) -> set[BoundingBox]:
        columns, rows = _grid_cells(region)
        cells: Iterable[tuple[int, int]] = self._cells
        if len(columns) * len(rows) < len(self._cells):
            cells = [(column, row) for column in columns for row in rows]
        return {
            box for cell in cells for box in self._cells.get(cell, ()) if box.intersects(region)
        }


def _grid_cells(box: BoundingBox) -> tuple[range, range]:
    return (
        range(int(box.left // PITCH_X), int(box.right // PITCH_X) + 1),
        range(int(box.top // PITCH_Y), int(box.bottom // PITCH_Y) + 1),
    )


def bounding_box(item: Node | CanvasNote) -> BoundingBox:
    """A note's height depends on its font, so here it is a generous guess."""
    if isinstance(item, Node):
        return BoundingBox(item.x, item.y, item.x + WIDTH, item.y + HEIGHT)
    lines = sum(len(line) // 38 + 1 for line in item.text.split("\n"))
    return BoundingBox(item.x, item.y, item.x + NOTE_WIDTH, item.y + 20 * lines + 20)


def snap_to_grid(x: float, y: float) -> Point:
    """The nearest point of a finer grid that includes the tidy one."""
    return round(x / SNAP_X) * SNAP_X, round(y / SNAP_Y) * SNAP_Y


def tidy(graph: Graph, origin: Point = (0.0, 0.0)) -> Graph:
    """The longest chain in rows that wrap like text, with its branches beneath it."""
    graph = edits.move(graph, _grid(graph, origin))
    if not graph.notes:
        return graph
    taken, places = BoxIndex(map(bounding_box, graph.nodes)), {}
    for note in graph.notes:
        box = _first_free([bounding_box(note)], taken)[0]
        places[note.id] = box.left, box.top
        taken.add(box)
    return edits.move(graph, places)


def tidy_document(document: Document) -> Document:
    blocks = {name: tidy(graph) for name, graph in document.blocks.items()}
    return replace(document, graph=tidy(document.graph), blocks=blocks)


def tidy_origin(graph: Graph) -> Point | None:
    """Where the graph's grid begins, if its nodes lie just as `tidy` would put them."""
    origin = top_left(graph.nodes)
    grid = _grid(graph, origin)
    return origin if all(grid[node.id] == (node.x, node.y) for node in graph.nodes) else None


def top_left(items: Iterable[Node | CanvasNote]) -> Point:
    xs, ys = list(zip(*((item.x, item.y) for item in items), strict=True)) or ([0.0], [0.0])
    return min(xs), min(ys)


def _grid(graph: Graph, origin: Point) -> dict[int, Point]:
    ranks = _ranks(graph)
    lanes = _lanes(graph, ranks)
    columns = max(COLUMNS, ceil(sqrt(1.25 * (max(ranks.values(), default=0) + 1))))
    heights: dict[int, int] = defaultdict(int)
    for id, rank in ranks.items():
        heights[rank // columns] = max(heights[rank // columns], lanes[id] + 1)
    tops = [0]
    for band in range(len(heights)):
        tops.append(tops[-1] + heights[band])
    left, top = origin
    return {
        id: (left + rank % columns * PITCH_X, top + (tops[rank // columns] + lanes[id]) * PITCH_Y)
        for id, rank in ranks.items()
    }


def _ranks(graph: Graph) -> dict[int, int]:
    """Each node's place along the wrapped line. Separate pieces follow each other."""
    ranks: dict[int, int] = {}
    start = 0
    for piece in _connected_components(graph):
        for id in piece:
            ranks[id] = max([ranks[feeder] + 1 for feeder in graph.predecessors(id)], default=start)
        start = max(ranks[id] for id in piece) + 1
    return ranks


def _connected_components(graph: Graph) -> Iterable[list[int]]:
    """The parts that no wire joins, each in running order, the one with the Input first."""
    neighbours: dict[int, list[int]] = defaultdict(list)
    for wire in graph.wires:
        neighbours[wire.source.node].append(wire.target.node)
        neighbours[wire.target.node].append(wire.source.node)
    pieces: dict[int, list[int]] = {}
    owners: dict[int, int] = {}
    for node in sorted(graph.nodes, key=lambda node: not isinstance(node.layer, Input)):
        frontier = [] if node.id in owners else [node.id]
        while frontier:
            owners[id := frontier.pop()] = node.id
            frontier += [each for each in neighbours[id] if each not in owners]
        pieces.setdefault(owners[node.id], [])
    for id in graph.topological_order():
        pieces[owners[id]].append(id)
    return pieces.values()


def _lanes(graph: Graph, ranks: dict[int, int]) -> dict[int, int]:
    """From the deepest node back, each chain takes the highest lane that is free all along it."""
    lanes: dict[int, int] = {}
    taken: set[tuple[int, int]] = set()
    for last in sorted(ranks, key=lambda id: (-ranks[id], id)):
        if last in lanes:
            continue
        chain = [last]
        while feeders := [id for id in graph.predecessors(chain[-1]) if id not in lanes]:
            chain.append(max(feeders, key=ranks.__getitem__))
        span = range(ranks[chain[-1]], ranks[last] + 1)
        lane = next(n for n in count() if not any((rank, n) in taken for rank in span))
        taken.update((rank, lane) for rank in span)
        lanes.update(dict.fromkeys(chain, lane))
    return lanes


def make_room(before: Document, after: Document) -> Document:
    """Finish an edit: a graph that was tidy stays tidy, and in any other few nodes move."""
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
    places = {(node.x, node.y) for node in graph.nodes}
    one_long_row = len(places) > COLUMNS and len({y for _, y in places}) == 1
    return one_long_row or len(places) < len(graph.nodes)


def _resolve_overlaps(before: Graph, graph: Graph) -> Graph:
    """A new node that covers another steps past its feeder, and pushes what is there along."""
    boxes = {node.id: bounding_box(node) for node in graph.nodes if node.id in before.by_id}
    for node in (graph.by_id[id] for id in graph.topological_order() if id not in before.by_id):
        box = bounding_box(node)
        if any(map(box.intersects, boxes.values())):
            if feeders := graph.predecessors(node.id):
                box = boxes[feeders[0]].translated(PITCH_X, 0)
            elif not node.layer.inputs:
                box = box.translated(-PITCH_X, 0)
            _push_right(box, boxes)
        boxes[node.id] = box
    return edits.move(graph, {id: (box.left, box.top) for id, box in boxes.items()})


def _push_right(intruder: BoundingBox, boxes: dict[int, BoundingBox]) -> None:
    pushing = [intruder]
    for id in sorted(boxes, key=boxes.__getitem__):
        box = boxes[id]
        while hit := next((each for each in pushing if each.intersects(box)), None):
            box = box.translated(hit.left + PITCH_X - box.left, 0)
        if box != boxes[id]:
            boxes[id] = box
            pushing.append(box)


def find_free_position(graph: Graph, part: Graph, wanted: Point) -> Point:
    """The first place, from `wanted` downwards, where `part` would cover nothing."""
    left, top = top_left(_items(part))
    boxes = [
        bounding_box(item).translated(wanted[0] - left, wanted[1] - top) for item in _items(part)
    ]
    boxes = _first_free(boxes, BoxIndex(map(bounding_box, _items(graph))))
    return wanted[0], min((box.top for box in boxes), default=wanted[1])


def _items(graph: Graph) -> Iterator[Node | CanvasNote]:
    yield from graph.nodes
    yield from graph.notes


def _first_free(boxes: list[BoundingBox], taken: BoxIndex) -> list[BoundingBox]:
    while any(taken.intersecting(box._replace(top=box.top - _MARGIN)) for box in boxes):
        boxes = [box.translated(0, PITCH_Y) for box in boxes]
    return boxes
