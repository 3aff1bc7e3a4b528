"""Routing wires between ports, clear of cards and of other wires.

In a tidy graph every gutter is free from end to end, so a clear route always exists.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from playground.model.layout.grid import PITCH_Y, Point
from playground.model.layout.placement import BoundingBox, BoxIndex
from playground.model.layout.ports import HEIGHT, WIDTH

_CLEARANCE = 4.0
_GUTTER = PITCH_Y - HEIGHT
_STUB_LENGTHS = (18.0, 24.0, 12.0, 28.0, 34.0, 7.0, 40.0, 45.0)
"""How far from its port a wire may turn, best first."""
_FORWARD_DEPTHS = (14.0, 21.0, 7.0, 28.0, 44.0)
_BACKWARD_DEPTHS = (35.0, 42.0, 28.0, 21.0, 14.0, 7.0)
"""How far into the gutter under a row a wire may run: rightwards, and back leftwards."""


class WireEnd(NamedTuple):
    """A port's position, and the card that it is on."""

    x: float
    y: float
    card: BoundingBox


Route = tuple[Point, ...]
"""A wire's points: two for an S-shaped curve, or more for straight lines with round corners."""
_Segment = tuple[float, float, WireEnd]
"""Where a wire starts and ends along a track, and the port that it comes from."""


class WireRouter:
    """Routes wires one by one, and remembers their tracks. Only wires from one port share one."""

    def __init__(self, *cards: BoxIndex) -> None:
        self._cards = cards
        self._tracks: dict[tuple[str, float], list[_Segment]] = defaultdict(list)

    def route(self, start: WireEnd, end: WireEnd) -> Route:
        """Find the route that crosses the fewest cards, and reserve its tracks."""
        direct = start[:2], end[:2]
        neighbours = end.x - start.x < WIDTH and start.card.top == end.card.top
        if start.x <= end.x and (neighbours or not self._count_crossings(direct)):
            return direct
        crossings: dict[Route, int] = {}
        for lanes in _lanes(start, end):
            route = self._route_via(start, end, lanes)
            crossings[route] = self._count_crossings(route)
            if not crossings[route]:
                break
        best = min(crossings, key=crossings.__getitem__)
        for (x1, y1), (x2, y2) in pairwise(best):
            key, span = (("x", x1), (y1, y2)) if x1 == x2 else (("y", y1), (x1, x2))
            self._tracks[key].append((min(span), max(span), start))
        return best

    def _route_via(self, start: WireEnd, end: WireEnd, lanes: Sequence[float]) -> Route:
        """Route out to the gutter by the source, along one of these lanes, and in to the target."""
        y = self._free_track("y", lanes, (start.x, end.x), start)
        out = self._free_track("x", [start.x + stub for stub in _STUB_LENGTHS], (start.y, y), start)
        back = self._free_track("x", [end.x - stub for stub in _STUB_LENGTHS], (y, end.y), start)
        leaving = [(out, start.y), (out, y)] if y != start.y else []
        arriving = [(back, y), (back, end.y)] if y != end.y else []
        return (start.x, start.y), *leaving, *arriving, (end.x, end.y)

    def _free_track(
        self, axis: str, choices: Sequence[float], span: Point, owner: WireEnd
    ) -> float:
        """The first of `choices` that no other port's wire uses over `span`, or else the first."""
        low, high = min(span) - _CLEARANCE, max(span) + _CLEARANCE
        for choice in choices:
            users = self._tracks.get((axis, choice), ())
            if not any(a < high and low < b and other != owner for a, b, other in users):
                return choice
        return choices[0]

    def _count_crossings(self, route: Route) -> int:
        total = 0
        for (x1, y1), (x2, y2) in pairwise(route):
            region = BoundingBox(
                min(x1, x2), min(y1, y2) - _CLEARANCE, max(x1, x2), max(y1, y2) + _CLEARANCE
            )
            for index in self._cards:
                total += len(index.intersecting(region))
        return total


def _lanes(start: WireEnd, end: WireEnd) -> Iterator[Sequence[float]]:
    """Yield the heights at which a wire might run horizontally, a gutter at a time, best first.

    Skip connections pass under a row, since labels are above the wires and second inputs below the
    first.
    """
    forwards = start.x + 2 * _STUB_LENGTHS[1] < end.x
    if forwards and start.card.top != end.card.top:
        yield [start.y]
        yield [end.y]
    depths = _FORWARD_DEPTHS if forwards else _BACKWARD_DEPTHS
    source, target = start.card, end.card
    if source.bottom < target.top:
        yield [target.top - _GUTTER + depth for depth in depths]
        # A card that has grown to show a message leaves only this much of the gutter.
        yield [target.top - 2 * _CLEARANCE, target.top - _CLEARANCE]
    top, bottom = min(source.top, target.top), max(source.bottom, target.bottom)
    for edge in (target.bottom, source.bottom, top - _GUTTER, bottom + _GUTTER, bottom + PITCH_Y):
        yield [edge + depth for depth in depths]
    # A column of targets blocks the gutters, but leaves a gap level with each row's first ports.
    yield from (
        [card.top + HEIGHT / 2 + dy for dy in (0, 7, -7, 14, -14)] for card in (source, target)
    )
