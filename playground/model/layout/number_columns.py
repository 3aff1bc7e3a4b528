"""Where the numbers of a small network stand: values above each wire, and gradients below it."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from playground.model.document import Port
from playground.model.layout.grid import PITCH_X, Point
from playground.model.layout.placement import BoundingBox
from playground.model.layout.ports import WIDTH

_GUTTER = PITCH_X - WIDTH
_LARGE_WIDTH, _LARGE_ROW, _SMALL_ROW = 100.0, 23.0, 14.0
_CARD_GAP, _TAG_GAP, _WIRE_GAP = 4.0, 15.0, 6.0


class NumberedPort(NamedTuple):
    """An output port: where it lies, the card that has it, and how many numbers it gives."""

    position: Point
    card: BoundingBox
    rows: int


class ColumnPlace(NamedTuple):
    """The room for a port's numbers, one to a row."""

    box: BoundingBox
    wire: Point
    """The point of the wire that they belong to."""
    is_large: bool


def place_columns(
    ports: Mapping[Port, NumberedPort], obstacles: Sequence[BoundingBox], *, is_below: bool
) -> dict[Port, ColumnPlace]:
    """Find room on one side of the wires, clear of the obstacles and of each other.

    Numbers are large, beyond the cards' edges, if all have room there. Otherwise they are small,
    between the cards, and a port with no room there either has none.
    """
    large = {port: _column(x, is_below, is_large=True) for port, x in ports.items()}
    boxes = [column.box for column in large.values()]
    stems = [_stem(column) for column in large.values()]
    is_blocked = any(box.intersects(other) for box in boxes + stems for other in obstacles)
    if not is_blocked and not any(a.intersects(b) for a, b in combinations(boxes, 2)):
        return large
    taken, small = list(obstacles), {}
    for port, each in ports.items():
        column = _column(each, is_below, is_large=False)
        if not any(map(column.box.intersects, taken)):
            small[port] = column
            taken.append(column.box)
    return small


def _column(port: NumberedPort, is_below: bool, *, is_large: bool) -> ColumnPlace:
    x, y = port.position[0] + _GUTTER / 2, port.position[1]
    if is_large:
        width, height = _LARGE_WIDTH, port.rows * _LARGE_ROW
        top = port.card.bottom + _CARD_GAP if is_below else port.card.top - _TAG_GAP - height
    else:
        width, height = _GUTTER - 2, port.rows * _SMALL_ROW
        top = y + _WIRE_GAP if is_below else y - _WIRE_GAP - height
    return ColumnPlace(
        BoundingBox(x - width / 2, top, x + width / 2, top + height), (x, y), is_large
    )


def _stem(column: ColumnPlace) -> BoundingBox:
    x, y = column.wire
    return BoundingBox(x - 1, min(y, column.box.bottom), x + 1, max(y, column.box.top))
