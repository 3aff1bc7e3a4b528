"""The pulses, the numbers on the wires and the chain rule's light on the canvas."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest

from playground.api.project import Project
from playground.explain.subjects import Highlight
from playground.probes.flow import WireNumbersProbe
from playground.training.metrics.history import Pin
from playground.training.records import Phase
from playground.ui.canvas import flow
from playground.ui.canvas.numbers import format_wire_number
from playground.ui.theme.colours import class_colours

# By hand: fc1 = [2, −0.5], relu1 = [2, 0], fc2 = 1 × 2 + 2 × 0, and the loss is (2 − 1)².
VALUES = {"input": ("1", "2"), "fc1": ("2", "-0.5"), "relu1": ("2", "0"), "fc2": ("2",)}
GRADIENTS = {"input": ("2", "1"), "fc1": ("2", "0"), "relu1": ("2", "4"), "fc2": ("2",)}


@pytest.fixture
def user(launch):
    user = launch("backprop-by-hand")
    user.settle()
    user.wait_until(lambda: user.snapshot.result_of(WireNumbersProbe))
    return user


@pytest.fixture
def held(monkeypatch):
    """Stops the clock, so that a pulse moves only when a test moves it."""
    monkeypatch.setattr(flow, "monotonic", lambda: 0.0)


def run(user, *keys):
    """Press keys, and skip to the end of each pulse."""
    for key in keys:
        user.press(key)
        user.settle()
        user.window.canvas.flow.show_at(1)


def columns(user, gradients):
    items = user.window.canvas.graph.numbers.columns.items()
    return {
        user.graph.by_id[port.node].name: item
        for (port, is_gradient), item in items
        if is_gradient == gradients and item.isVisible() and item.texts
    }


def numbers(user, gradients=False):
    return {name: item.texts for name, item in columns(user, gradients).items()}


def tags(user):
    return {x.summary.name: x.phase for x in user.window.canvas.graph.nodes.values() if x.phase}


def lit_wires(user):
    name = lambda port: user.graph.by_id[port.node].name  # noqa: E731
    wires = user.window.canvas.graph.wires.items()
    return {(name(w.source), name(w.target)): item.phase for w, item in wires if item.phase}


def lit_in_turn(user, key):
    user.press(key)
    user.settle()
    canvas, order = user.window.canvas, {}
    assert canvas.flow.is_playing
    for frame in range(41):
        canvas.flow.show_at(frame / 40)
        for card in canvas.flow.glow.cards:
            order[canvas.graph.card_at(card.rect.center()).summary.name] = None
    assert not (canvas.flow.is_playing or canvas.flow.glow.cards)
    return list(order)


def test_each_phase_travels_and_leaves_its_marks(user, held):
    names = ["input", "fc1", "relu1", "fc2", "loss"]
    assert lit_in_turn(user, "F7") == names
    assert lit_in_turn(user, "F7") == names
    assert (numbers(user), numbers(user, gradients=True), tags(user)) == (VALUES, {}, {})
    assert lit_in_turn(user, "F8") == names[::-1]
    assert list(lit_wires(user).values()) == [Phase.BACKWARD] * 4
    assert numbers(user, gradients=True) == GRADIENTS
    assert tags(user) == {"fc1": "has gradients", "fc2": "has gradients"}
    assert lit_in_turn(user, "F9") == ["fc1", "fc2"]
    assert tags(user) == {"fc1": "weights moved", "fc2": "weights moved"}
    assert (numbers(user, gradients=True), lit_wires(user)) == ({}, {})
    user.train(3)
    assert tags(user) == {}


def test_a_frozen_layer_is_not_marked_as_moved(user):
    node = user.graph.by_id[user.item("fc1").id]
    user.window.editor.configure(node.id, replace(node.layer, frozen=True))
    run(user, "F8", "F9")
    assert tags(user) == {"fc2": "weights moved"}


def test_inside_a_block_the_gradient_comes_in_by_the_output(user):
    editor = user.window.editor
    editor.group({user.item("fc1").id, user.item("relu1").id}, "Hidden")
    editor.open_block(editor.selected_node.id)
    run(user, "F8")
    assert lit_wires(user).keys() == {("input", "fc1"), ("fc1", "relu1"), ("relu1", "output")}
    run(user, *["F10"] * 8)
    assert tags(user) == {"relu1": "← Backward"}
    reached = {name: GRADIENTS[name] for name in ("relu1", "fc1")}
    user.wait_until(lambda: numbers(user, gradients=True) == reached)


def test_a_gans_backward_marks_only_the_first_turn_and_its_update_both(launch):
    user = launch("gan")
    run(user, "F8")
    first = tags(user).keys()
    run(user, "F9")
    assert first and first < tags(user).keys()
    assert "generator" in tags(user).keys() - first


def test_stepping_shows_only_what_the_cursor_has_reached(user):
    run(user, "F10", "F10")
    assert numbers(user) == {name: VALUES[name] for name in ("input", "fc1")}
    assert lit_wires(user) == {("input", "fc1"): Phase.FORWARD}
    run(user, "F10", "F10", "F10")
    assert (numbers(user), numbers(user, gradients=True)) == (VALUES, {})
    run(user, "F10", "F10")
    assert numbers(user, gradients=True) == {name: GRADIENTS[name] for name in ("fc2", "relu1")}
    assert lit_wires(user) == {("relu1", "fc2"): Phase.BACKWARD}


@pytest.mark.parametrize("keys", [["F8", "F9", "F8"], ["F8", "F9", *["F10"] * 9]])
def test_a_click_on_any_number_explains_that_same_number(user, keys):
    run(user, *keys)
    canvas, subjects, answers, shown = user.window.canvas, [], [], []
    user.window.focus.explanation_requested.connect(subjects.append)
    for item in (*columns(user, False).values(), *columns(user, True).values()):
        for row, text in enumerate(item.texts):
            canvas.fit()
            user.click(user.on_canvas(item.row_rect(row).center()))
            user.window.run.request(Project.explain, subjects.pop(), on_result=answers.append)
            shown.append(float(text))
            user.settle()
    assert len(shown) == 14
    assert [answer.value for answer in answers] == pytest.approx(shown, rel=5e-3)


def test_only_exact_numbers_lose_their_zeros():
    values = [0.8, 2, 0.80004, -0.0, -0.00312, 1234.5, float("nan")]
    texts = [format_wire_number(float(np.float32(x))) for x in values]
    assert texts == ["0.8", "2", "0.800", "0", "-3.12e-3", "1.23e3", "nan"]


def test_a_large_network_has_shapes_on_its_wires_and_no_numbers(launch):
    user = launch("spiral")
    run(user, "F8")
    assert not user.window.canvas.graph.numbers.columns
    assert user.wire_into("fc1").label.isVisible()


def test_the_chain_rule_is_lit_and_the_rest_fades(user):
    paths = {name: (user.item(name).id,) for name in ("fc2", "loss")}
    element = Pin(f"{paths['fc2'][0]}.weight", (0, 0))
    lit = Highlight(element, frozenset(paths.values()), frozenset({(paths["fc2"], 0)}))
    user.window.focus.set(highlight=lit)
    assert [user.item(x).opacity() < 1 for x in ("relu1", "fc2", "loss")] == [True, False, False]
    assert lit_wires(user) == {("fc2", "loss"): Phase.BACKWARD}
    assert [columns(user, True)[name].emphasised for name in ("fc2", "relu1")] == [{0}, set()]
    user.window.focus.set(highlight=None)
    assert (user.item("relu1").opacity(), user.wire_into("fc1").opacity()) == (1, 1)
    assert (lit_wires(user), columns(user, False)["fc2"].emphasised) == ({}, None)


def test_the_canvas_is_not_painted_again_once_a_pulse_has_ended(user):
    class Paints(QObject):
        count = 0

        def eventFilter(self, watched, event):
            self.count += event.type() == QEvent.Type.Paint
            return False

    user.press("F8")
    user.settle()
    user.wait_until(lambda: not user.window.canvas.flow.is_playing)
    QTest.qWait(100)
    user.window.canvas.viewport().installEventFilter(paints := Paints())
    QTest.qWait(200)
    assert paints.count == 0


def test_training_plays_only_steps_that_are_far_enough_apart(user, monkeypatch):
    player, controller = user.window.canvas.flow, user.window.run
    with monkeypatch.context() as patch:
        patch.setattr(type(controller), "is_training", True)
        played = []
        for step, time in ((1, 0.0), (2, 0.1), (30, 1.1), (31, 2.1)):
            patch.setattr(flow, "monotonic", lambda time=time: time)
            patch.setattr(controller, "snapshot", replace(controller.snapshot, step=step))
            player.follow_run()
            played.append(player.is_playing)
    assert played == [False, False, False, True]


def test_class_bars_have_their_classes_colours(launch):
    user = launch("spiral")
    canvas, name = user.window.canvas, user.feeders("loss")[0]
    user.wait_until(lambda: user.item(name).thumbnail.content)
    area = canvas.mapFromScene(user.item(name).thumbnail.sceneBoundingRect()).boundingRect()
    image = canvas.viewport().grab(area).toImage()
    for index, colour in enumerate(class_colours(user.window.theme, 2)):
        x = image.width() * (1 + 2 * index) // 4
        assert QColor(colour) in [image.pixelColor(x, y) for y in range(image.height())]
