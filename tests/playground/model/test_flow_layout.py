"""The order in which a pulse lights a graph, and where a small network's numbers stand."""

from itertools import combinations

import pytest

from playground import layers as L
from playground.model import edits
from playground.model.document import Port
from playground.model.layout.number_columns import NumberedPort, place_columns
from playground.model.layout.placement import BoundingBox
from playground.model.layout.timetable import Timetable
from tests.playground.model.test_replacement import row

SKIP = edits.connect(
    row(L.Input(), L.Linear(2), L.Tanh(), L.Add()), Port(1, "output"), Port(4, "second")
)


@pytest.mark.parametrize(("is_backward", "order"), [(False, [1, 2, 3, 4]), (True, [4, 3, 2, 1])])
def test_a_pulse_waits_where_branches_meet_and_arrives_on_both_at_once(is_backward, order):
    timetable = Timetable.through(SKIP, SKIP.by_id, SKIP.wires, is_backward=is_backward)
    assert [timetable.cards[id] for id in order] == [0, 1, 2, 3]
    assert 0.4 < timetable.progress(SKIP.wires[-1], 1.7) < 0.6
    assert [timetable.brightness(id, 2) > 0 for id in order] == [False, True, True, False]
    assert {timetable.progress(wire, 3) for wire in SKIP.wires} == {1}
    assert not any(timetable.brightness(id, timetable.end) for id in order)


def columns(corners, count, is_below):
    cards = [BoundingBox(x, y, x + 144, y + 126) for x, y in corners]
    ports = {
        Port(id, "output"): NumberedPort((card.right, card.top + 63), card, count)
        for id, card in enumerate(cards)
    }
    placed = list(place_columns(ports, cards, is_below=is_below).values())
    assert not any(a.intersects(b) for a, b in combinations(cards + [x.box for x in placed], 2))
    assert all((x.box.top > x.wire[1]) == is_below for x in placed)
    return [x.is_large for x in placed]


@pytest.mark.parametrize("is_below", [False, True])
def test_numbers_are_large_where_there_is_room_and_never_cover_a_card(is_below):
    assert columns([(0, 0), (196, 0)], 4, is_below) == [True, True]
    assert columns([(0, 0), (196, 0), (0, 178)], 4, is_below) == [False] * 3
    assert columns([(0, 0), (160, 0)], 2, is_below) == [False]
