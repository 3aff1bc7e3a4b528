"""Replacing a layer, dropping on ports, and which keys the canvas takes."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication

from playground import layers as L
from playground.model import edits
from playground.model.document import Document, Graph
from tests.playground.ui.panels import start


def test_a_layer_is_replaced_from_the_keyboard_in_one_undo_step(user):
    user.click(user.card("relu1"))
    user.enter("C", "tanh")
    assert (user.feeders("tanh1"), user.feeders("pool1")) == (["conv1"], ["tanh1"])
    assert user.selected() == {"tanh1"}
    user.press("Ctrl+Z")
    assert user.feeders("pool1") == ["relu1"]


def test_plain_plus_and_minus_zoom_the_canvas(user):
    canvas = user.window.canvas
    user.click(user.card("relu1"))
    start = canvas.zoom_factor
    user.press("-")
    zoomed_out = canvas.zoom_factor
    user.press("=")
    zoomed_in = canvas.zoom_factor
    user.press("+")
    assert zoomed_out < start and zoomed_out < zoomed_in < canvas.zoom_factor


def test_a_layer_dropped_on_a_card_replaces_it_unless_that_is_an_end(user):
    with user.dragging(user.palette_entry(L.Tanh), user.card("relu1")):
        assert user.callout() == "Replace relu1"
    assert (user.feeders("tanh1"), user.feeders("pool1")) == (["conv1"], ["tanh1"])
    user.drop_layer(L.Sigmoid, user.card("input"))
    assert (user.feeders("sigmoid1"), user.feeders("conv1")) == (["input"], ["sigmoid1"])


def loose(user, *layers):
    graph = Graph()
    for index, layer in enumerate(layers):
        graph = edits.add(graph, layer, 450 * index, 200 * index)
    start(user, Document(graph))


@pytest.mark.parametrize("offset", [-5, 0, 12])
def test_a_layer_dropped_on_a_free_port_is_wired_to_it(user, offset):
    loose(user, L.Linear(4), L.Tanh())
    user.drop_layer(L.ReLU, user.port("fc1", "output") + QPoint(offset, 0))
    assert user.feeders("relu1") == ["fc1"]
    assert not user.item("relu1").box.intersects(user.item("fc1").box)
    user.press("Ctrl+0")
    user.drop_layer(L.Input, user.port("fc1", "input") - QPoint(offset, 0))
    assert user.feeders("fc1") == ["input"]


def test_a_loose_card_dragged_onto_a_free_port_is_wired_to_it(user):
    loose(user, L.Input(), L.Tanh())
    with user.dragging(user.card("tanh1"), user.port("input", "output")):
        assert user.callout() == "Wire from input"
    assert user.feeders("tanh1") == ["input"]
    assert not user.item("tanh1").box.intersects(user.item("input").box)


def press_in_menu(user, *keys):
    for key in keys:
        if not QApplication.activePopupWidget():
            user.return_to_window()
        user.press(key)


@pytest.mark.parametrize("keys", [["Right"], ["Esc", "Right", "Left", "Left"], ["Del"], ["-"]])
def test_no_canvas_shortcut_fires_while_a_menu_has_the_keys(user, keys):
    user.click(user.card("relu1"))
    before = user.graph, user.window.canvas.zoom_factor
    user.press("Alt+E")
    assert QApplication.activePopupWidget()
    press_in_menu(user, *keys)
    assert (user.selected(), (user.graph, user.window.canvas.zoom_factor)) == ({"relu1"}, before)
    press_in_menu(user, "Esc", "Esc")


def test_no_canvas_shortcut_fires_in_the_context_menu(user):
    before = user.graph
    user.drag(user.card("relu1"), user.card("relu1"), Qt.MouseButton.RightButton)
    assert QApplication.activePopupWidget()
    press_in_menu(user, "Ctrl+D", "Esc")
    assert user.graph == before
