"""The Neurons page as an editor and as a blackboard."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from playground import layers as L
from playground.explain.subjects import ActivationSubject, Highlight, ParameterSubject
from playground.project import examples
from playground.training.metrics.history import Pin
from playground.ui.views.neurons.numbers import format_short
from playground.ui.views.neurons.targets import Target
from tests.playground.documents import chain
from tests.playground.probes.test_neuron_numbers import BY_HAND
from tests.playground.ui.panels import start
from tests.playground.ui.test_views import global_position


def open_neurons(launch, document="circle"):
    user = launch(document if isinstance(document, str) else "circle")
    user.settle()
    if not isinstance(document, str):
        start(user, document)
    page = user.window.central.neurons
    user.window.central.show_page(page)
    user.settle()
    user.wait_until(lambda: page.neurons.result)
    return user, page.neurons


def point_at(user, view, target):
    user.hover(global_position(view, QPointF(1, 1)))  # Qt drops a move that goes nowhere.
    user.hover(global_position(view, view.scene().centre(target)))


def shape(user, view):
    user.settle()
    return [(layer.total, layer.activation) for layer in view.result.layers[1:-1]]


def colour_at(view, point):
    return view.surface.grab().toImage().pixelColor(point.toPoint()).name()


def test_buttons_edit_the_network_while_it_trains_and_each_is_one_undo_step(launch):
    user, view = open_neurons(launch, "circle")
    shapes = [shape(user, view)]
    user.press("F5")
    for edit in (
        lambda: user.click(view.headers[0].more),
        lambda: user.click(view.network.more),
        lambda: user.click(view.headers[1].fewer),
        lambda: user.choose("Activation", "R"),
        lambda: view.commands.set_activation([view.result.layers[1].paths[0][0]], "None"),
        lambda: user.click(view.network.fewer),
    ):
        edit()
        shapes.append(shape(user, view))
    first = shapes[0][0][0] + 1
    assert shapes[1:] == [
        [(first, "Tanh")],
        [(first, "Tanh"), (first, "Tanh")],
        [(first, "Tanh"), (first - 1, "Tanh")],
        [(first, "ReLU"), (first - 1, "ReLU")],
        [(first, ""), (first - 1, "ReLU")],
        [(first, "")],
    ]
    assert user.window.run.is_running
    for earlier in reversed(shapes[:-1]):
        user.press("Ctrl+Z")
        assert shape(user, view) == earlier


@pytest.mark.parametrize("way", ["key", "cross"])
def test_the_neuron_that_is_pointed_at_is_removed_and_the_others_are_unchanged(launch, way):
    user, view = open_neurons(launch)
    user.window.editor.select_all()  # The key must not reach what is selected on the canvas.
    user.train(5)
    _, hidden, output = view.result.layers
    point_at(user, view, Target(1, 1))
    if way == "key":
        user.press("Del")
    else:
        user.click(global_position(view, view.cross(view.scene()).center()))
    user.settle()
    np.testing.assert_equal(view.result.layers[1].connections, np.delete(hidden.connections, 1, 0))
    np.testing.assert_equal(view.result.layers[2].connections, np.delete(output.connections, 1, 1))
    user.press("Ctrl+Z")
    user.settle()
    np.testing.assert_equal(view.result.layers[1].connections, hidden.connections)
    np.testing.assert_equal(view.result.layers[2].connections, output.connections)
    user.press("Ctrl+Y")
    user.settle()
    np.testing.assert_equal(view.result.layers[2].connections, np.delete(output.connections, 1, 1))


def test_weights_and_biases_are_typed_by_keyboard_alone_and_bad_text_changes_nothing(launch):
    user, view = open_neurons(launch, BY_HAND)
    view.setFocus()
    user.press("Down", "Down")
    user.type("-1.5")
    user.press("Return", "Left", "Down")
    user.enter("Return", "0.25")
    user.type("9")
    user.press("Esc")
    user.enter("Return", "inf")
    assert user.toast() == "fc1.weight[1, 1] must be a finite number, not 'inf'."
    user.settle()
    hidden = view.result.layers[1]
    assert hidden.biases.values.tolist() == [0, -1.5]
    assert hidden.weights.values.tolist() == [[1, 2], [-1, 0.25]]
    assert hidden.sums.values.tolist() == [8, -2.75]
    for key, expected in (("Ctrl+Z", -2), ("Ctrl+Z", -0.5), ("Ctrl+Y", -2)):
        user.press(key)
        user.settle()
        assert view.result.layers[1].sums.values[1] == expected


def test_a_wide_layer_has_readable_maps_and_pointing_enlarges_one_and_lights_its_links(launch):
    layers = L.Linear(32), L.ReLU(), L.Linear(32), L.ReLU(), L.Linear(2), L.CrossEntropyLoss()
    document = replace(examples.load("circle"), graph=chain(L.Input(), *layers))
    user, view = open_neurons(launch, document)
    boxes = [box for column in view.scene().columns for box in column.boxes]
    assert min(box.width() for box in boxes) >= 24
    assert not any(first.intersects(second) for first, second in combinations(boxes, 2))
    boundary = user.window.central.neurons.boundary
    before = boundary.surface.grab().toImage()
    point_at(user, view, Target(1, 7))
    assert boundary.name.text() == "relu1, neuron 7"
    assert boundary.surface.grab().toImage() != before
    lit = view.emphasis(view.scene()).links
    assert np.argwhere(lit[1]).tolist() == [[7, 0], [7, 1]]
    assert np.argwhere(lit[2]).tolist() == [[neuron, 7] for neuron in range(32)]


def test_each_output_is_drawn_in_the_colour_of_its_class(launch):
    # The first output wins on the left, and the second on the right.
    graph = chain(L.Input(), L.Linear(2, initial_weights="-50, 0; 50, 0"), L.CrossEntropyLoss())
    user, view = open_neurons(launch, replace(examples.load("circle"), graph=graph))
    theme, (blue, orange) = user.window.theme, view.scene().columns[1].boxes
    aside = QPointF(blue.width() / 3, 0)
    assert colour_at(view, blue.center() - aside) == QColor(theme.negative).name()
    assert colour_at(view, orange.center() + aside) == QColor(theme.positive).name()
    assert colour_at(view, blue.center() + aside) == QColor(theme.zero).name()


@pytest.mark.parametrize("width", [700, 1000])
def test_the_blackboards_numbers_do_not_overlap_and_each_explains_itself(launch, width):
    user, view = open_neurons(launch, BY_HAND)
    view.setFixedSize(width - 24, 380)
    user.press("F8")
    user.settle()
    numbers = view.scene().numbers
    assert len(numbers) == 2 + 2 * (6 + 3 + 3 + 2) + 2
    boxes = [number.box.adjusted(0.1, 0.1, -0.1, -0.1) for number in numbers]
    assert all(map(QRectF(view.surface.rect()).contains, boxes))
    assert not any(first.intersects(second) for first, second in combinations(boxes, 2))
    asked = []
    user.window.focus.explanation_requested.connect(asked.append)
    for value in (48, 42):
        number = next(x for x in view.scene().numbers if x.value == value)
        user.click(global_position(view, number.box.center()))
        user.settle()
    assert asked == [
        ParameterSubject(Pin("4.weight", (0, 0)), "gradient"),
        ActivationSubject((3,), (0, 1), gradient=True),
    ]
    user.hover(global_position(view, QPointF(1, 1)))
    user.press("F8")
    user.settle()
    assert view.caption.text().startswith("Gradients have added up")
    assert view.caption.property("role") == "warning"


def test_a_highlight_lights_the_path_from_its_weight_and_fades_the_rest(launch):
    user, view = open_neurons(launch, BY_HAND)
    scene = view.scene()
    on, off = (scene.box(Target(1, i)).bottomRight() - QPointF(9, 9) for i in (1, 0))
    before = colour_at(view, on), colour_at(view, off)
    units = frozenset({((2,), 1), ((3,), 1), ((4,), 0)})
    user.window.focus.set(highlight=Highlight(Pin("2.weight", (1, 0)), frozenset(), units))
    lit = view.emphasis(scene)
    assert [np.argwhere(x).tolist() for x in lit.links[1:]] == [[[1, 0]], [[0, 1]]]
    assert colour_at(view, on) == before[0]
    assert colour_at(view, off) != before[1]
    user.window.focus.set(highlight=Highlight(Pin("2.weight", (5, 0)), frozenset(), units))
    assert view.emphasis(scene) is None


def test_numbers_are_written_as_on_a_blackboard():
    values = 2.0, -0.25, 0.123456, 12.34567, 1.2e-5, -0.0, 123456.0
    assert [*map(format_short, values)] == [
        "2",
        "−0.25",
        "0.1235",
        "12.346",
        "1.2e−5",
        "0",
        "1.2e5",
    ]
    assert [format_short(x, 2) for x in (-0.004, 0.05, -1.234)] == ["0", "0.05", "−1.23"]
