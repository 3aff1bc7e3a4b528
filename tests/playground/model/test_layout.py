import pytest

from playground import layers as L
from playground.model import edits
from playground.model.document import Document, Port
from playground.model.layout import navigation, placement
from playground.model.planning.planner import make_plan
from playground.project import examples
from tests.playground.documents import chain, wire
from tests.playground.graphs import overlaps, places, with_skips


def cells(graph):
    return [(node.x / 196, node.y / 178) for node in graph.nodes]


def test_a_chain_wraps_like_text_and_a_skip_does_not_disturb_it():
    rows = [(0, 0), (1, 0), (2, 0), (3, 0), (4, 0), (0, 1), (1, 1)]
    assert cells(placement.tidy(with_skips(7, {}))) == rows
    assert cells(placement.tidy(with_skips(7, {6: 2}))) == rows


def test_the_shorter_branch_lies_beneath_and_the_next_row_makes_way():
    graph = wire(edits.add(with_skips(6, {4: 1}), L.Tanh()), 1, 7)
    graph = edits.connect(graph, Port(7, "output"), Port(4, "second"))
    assert cells(placement.tidy(graph)) == [(0, 0), (1, 0), (2, 0), (3, 0), (4, 0), (0, 2), (1, 1)]


def test_loose_nodes_follow_the_network_even_if_they_were_added_first():
    graph = wire(edits.add(edits.add(chain(L.Tanh()), L.Input()), L.ReLU()), 2, 3)
    assert cells(placement.tidy(graph)) == [(2, 0), (0, 0), (1, 0)]


def test_a_large_graph_is_about_as_wide_as_it_is_high():
    across, down = map(max, zip(*cells(placement.tidy(with_skips(500, {}))), strict=True))
    assert 1 < across / down < 1.5


def test_tidying_moves_only_the_notes_that_are_in_the_way():
    graph = edits.add_note(edits.add_note(with_skips(7, {}), "over", 10, 10), "clear", 0, -200)
    assert [(note.x, note.y) for note in placement.tidy(graph).notes] == [(10, 366), (0, -200)]


def repaired(document):
    (problem,) = make_plan(document).problems
    return placement.make_room(document, problem.repair.apply(document)).graph


def test_a_tidy_graph_is_still_tidy_after_a_repair_and_keeps_its_corner():
    graph = chain(L.Input(), L.Conv2d(), L.ReLU(), L.ReLU(), L.Linear(10), L.CrossEntropyLoss())
    after = places(repaired(Document(placement.tidy(graph, (30.0, 7.0)))))
    assert [after[name] for name in ("input", "flatten", "fc1")] == [(30, 7), (814, 7), (30, 185)]


def test_in_a_graph_arranged_by_hand_only_what_is_in_the_way_moves():
    graph = chain(L.Input(), L.Conv2d(), L.Linear(10), L.CrossEntropyLoss())
    graph = edits.move(graph, {4: (600, 400)})
    after = repaired(Document(graph))
    moved = {name for name, xy in places(graph).items() if places(after)[name] != xy}
    assert (moved, overlaps(after)) == ({"fc1"}, [])


def test_the_arrow_keys_reach_everything_and_stop_at_the_ends():
    graph = edits.add_note(placement.tidy(with_skips(7, {})), "note", 900, 900)
    forwards = [navigation.next_in_order(graph, {id}, 1) for id in range(9)]
    assert forwards == [1, 2, 3, 4, 5, 6, 7, 8, 8]
    assert navigation.next_in_order(graph, {3, 4}, -1) == 2
    assert [
        navigation.nearest_vertically(graph, {2}, 1),
        navigation.nearest_vertically(graph, {2}, -1),
    ] == [7, 2]


def test_a_gans_critics_line_up_and_its_targets_lie_between_the_rows():
    graph = placement.tidy(examples.load("gan").graph)
    at = dict(zip((node.name for node in graph.nodes), cells(graph), strict=True))
    assert {at[name][0] for name in ("critic", "critic2", "critic3")} == {3}
    assert {at[name][0] for name in ("real", "fake", "fool")} == {5}
    assert (at["zero"], overlaps(graph)) == ((4, at["fake"][1] + 0.5), [])


def test_a_second_input_lies_just_before_the_layer_that_it_joins():
    graph = placement.tidy(examples.load("seq2seq-sort").graph)
    assert cells(graph)[:3] == [(1, 1), (2, 1), (3, 1)]
    assert cells(graph)[-1] == (6, 0)


@pytest.mark.parametrize("x", [0, 30])
def test_a_card_that_gains_ports_pushes_the_one_below_it_down(x):
    graph = placement.tidy(chain(L.Input(), L.Formula(), *[L.ReLU()] * 5))
    before = Document(edits.move(graph, {7: (196 + x, 178)}))
    grown = Document(edits.set_layer(before.graph, 2, L.Formula("+".join("xbcdefgh"))))
    nodes = placement.fit_card_heights(before, grown).graph.by_id
    assert (placement.bounding_box(nodes[2]).bottom, nodes[7].y) == (198, 250)
