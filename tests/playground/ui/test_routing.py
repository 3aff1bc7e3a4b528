"""Wires avoid cards, tested on the shapes that are drawn, including rounded corners."""

from itertools import combinations, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playground import layers as L
from playground.app.editor import Editor
from playground.model import edits
from playground.model.document import Document, Port
from playground.model.layout import placement
from playground.model.presets.builtin_blocks import BUILTIN_BLOCKS
from playground.project import examples
from playground.ui.canvas.scene import GraphScene
from playground.ui.theme.schemes import Theme
from tests.playground.documents import chain
from tests.playground.graphs import overlaps, with_skips

pytestmark = pytest.mark.usefixtures("themed")


def scene_of(document):
    editor = Editor()
    editor.load(document)
    return GraphScene(editor, Theme(), None, cached=False)


def crossings(scene):
    # A wire begins and ends on an edge, so that much of a card does not count.
    cards = {
        item.summary.name: item.scene_rect().adjusted(1, -1, -1, 1) for item in scene.nodes.values()
    }
    return [
        (wire, name)
        for wire, item in scene.wires.items()
        for name, card in cards.items()
        if item.touches(card)
    ]


def crossings_at_any_depth(scene):
    problems, editor = crossings(scene) + overlaps(scene.editor.graph), scene.editor
    for node in editor.graph.nodes:
        if isinstance(node.layer, L.Block):
            editor.open_block(node.id)
            problems += crossings_at_any_depth(scene)
            editor.close_block()
    return problems


@pytest.mark.parametrize("name", examples.names())
def test_no_wire_runs_through_a_node_in_an_example_or_its_blocks(name):
    assert crossings_at_any_depth(scene_of(examples.load(name))) == []


@pytest.mark.parametrize("block", BUILTIN_BLOCKS, ids=lambda block: block.name)
def test_no_wire_runs_through_a_node_in_a_ready_made_block(block):
    scene = scene_of(Document())
    scene.editor.append(block.fragment)
    assert crossings_at_any_depth(scene) == []


def test_the_long_skips_of_a_u_net_each_have_a_track_of_their_own():
    scene = scene_of(Document(placement.tidy(with_skips(15, {11: 4, 12: 3, 13: 2, 15: 1}))))
    assert crossings(scene) == []
    segments = [
        (wire.source, a[1], *sorted((a[0], b[0])))
        for wire, item in scene.wires.items()
        for a, b in pairwise(item.route)
        if a[1] == b[1]
    ]
    for (one, y, left, right), (other, y2, left2, right2) in combinations(segments, 2):
        assert one == other or y != y2 or right <= left2 or right2 <= left


def test_a_wire_passes_under_a_card_that_has_grown_rather_than_round_the_next_row():
    layers = L.Input(), L.Conv2d(), L.ReLU(), L.ReLU(), L.Linear(), L.CrossEntropyLoss()
    scene = scene_of(Document(placement.tidy(chain(*layers))))
    scene.set_zoom(0.7)
    assert scene.nodes[5].box.bottom > 150
    assert crossings(scene) == []
    assert (
        max(y for item in scene.wires.values() for _, y in item.route) < scene.nodes[6].box.bottom
    )


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.integers(0, 12), min_size=1, max_size=2), max_size=24))
def test_no_wire_runs_through_a_node_in_any_tidy_graph(inputs):
    graph = chain(L.Input())
    for id, distances in enumerate(inputs, 2):
        layer = L.Add() if len(distances) == 2 else L.Identity()
        graph = edits.add(graph, layer)
        for port, distance in zip(layer.inputs, distances, strict=True):
            graph = edits.connect(graph, Port(max(1, id - 1 - distance), "output"), Port(id, port))
    # Inside a block that nothing feeds, no card has a problem to grow for.
    scene = scene_of(Document(chain(L.Block("any")), {"any": placement.tidy(graph)}))
    scene.editor.open_block(1)
    assert len(scene.nodes) == len(graph.nodes)
    assert crossings_at_any_depth(scene) == []


@pytest.mark.parametrize("name", examples.names())
@pytest.mark.parametrize("zoom", [1.0, 0.6])
def test_no_note_of_an_example_lies_over_a_card_or_a_wire(name, zoom):
    scene = scene_of(examples.load(name))
    scene.set_zoom(zoom)
    for note in (item.scene_rect() for item in scene.notes.values()):
        assert not any(note.intersects(item.scene_rect()) for item in scene.nodes.values())
        assert not any(item.touches(note) for item in scene.wires.values())


@pytest.mark.parametrize("name", examples.names())
def test_no_wire_runs_through_a_node_once_an_example_is_tidied(name):
    assert crossings_at_any_depth(scene_of(placement.tidy_document(examples.load(name)))) == []


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.integers(0, 12), max_size=8), max_size=16), st.integers(0, 4))
def test_no_wire_runs_through_a_tall_card_or_a_target_in_a_tidy_graph(inputs, losses):
    graph = chain(L.Input())
    for id, distances in enumerate(inputs, 2):
        layer = L.Formula("+".join("abcdefgh"[: len(distances)])) if distances else L.Noise()
        graph = edits.add(graph, layer)
        for port, distance in zip(layer.inputs, distances, strict=True):
            graph = edits.connect(graph, Port(max(1, id - 1 - distance), "output"), Port(id, port))
    for source in graph.nodes[::-1][:losses]:
        graph = edits.add(edits.add(graph, L.Constant()), L.MSELoss())
        constant, loss = graph.nodes[-2:]
        graph = edits.connect(graph, source.output_port, loss.input_port)
        graph = edits.connect(graph, constant.output_port, Port(loss.id, "target"))
    scene = scene_of(Document(chain(L.Block("any")), {"any": placement.tidy(graph)}))
    scene.editor.open_block(1)
    assert crossings(scene) == []
    for one, other in combinations(scene.nodes.values(), 2):
        assert not one.box.intersects(other.box)
