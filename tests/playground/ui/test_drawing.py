import numpy as np
import pytest
from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QAbstractButton, QLabel

from playground.training.views import Curve, Picture
from playground.ui.colours import signed_image
from playground.ui.labels import ElidedLabel
from playground.ui.plots.chart import Chart
from playground.ui.plots.heatmap import HeatMap
from playground.ui.text import number
from playground.ui.theme import DARK, Theme

NAN, INF = float("nan"), float("inf")


def curve(values):
    values = np.array(values, float)
    return Curve(np.arange(len(values), dtype=float), values, values, values)


@pytest.fixture
def make_chart(themed, qtbot):
    def make(curves, *, log):
        chart = Chart("Title", "", DARK.series, Theme(), log=log)
        qtbot.addWidget(chart)
        chart.resize(300, 200)
        chart.show_curves(curves, 5)
        chart.grab()
        return chart

    return make


@pytest.mark.parametrize(
    ("log", "values", "drawn"),
    [
        (True, [10, 0, NAN, INF, 1e-3], [1, NAN, NAN, NAN, -3]),
        (True, [0, 0], [NAN, NAN]),
        (True, [1e-40, 1e38], [-40, 38]),
        (True, [1], [0]),
        (False, [2, INF, NAN, 1e38], [2, NAN, NAN, 1e38]),
        (False, [NAN, NAN], [NAN, NAN]),
        (False, [0, 0], [0, 0]),
    ],
)
def test_awkward_values_leave_gaps_and_the_rest_stay_in_view(make_chart, log, values, drawn):
    chart = make_chart({"a": curve(values)}, log=log)
    np.testing.assert_allclose(chart.lines["a"].mean.getData()[1], drawn)
    low, high = chart.plot.viewRange()[1]
    assert all(low < height < high for height in drawn if not np.isnan(height))


def test_a_legend_counts_the_layers_that_it_has_no_room_for(make_chart):
    chart = make_chart({f"layer{n}": curve([1]) for n in range(40)}, log=True)
    *named, (rest, _) = chart.legend.entries()
    assert named
    assert rest == f"+{40 - len(named)}"
    assert "layer39" in chart.legend.toolTip()


def test_positive_is_orange_negative_is_blue_and_nan_stands_out():
    values, index = np.array([[2, -2, 0, NAN, 0]], np.float32), np.array([[0, 1, 2, 3, -1]])
    image = signed_image(Picture(values, index, 2.0, True), DARK)
    colours = [image.pixelColor(x, 0) for x in range(5)]
    expected = [DARK.positive, DARK.negative, DARK.zero, DARK.non_finite]
    assert [colour.name() for colour in colours[:4]] == expected
    assert colours[4].alpha() == 0


@pytest.mark.parametrize("cell", [(0, 0), (1, 201), (2, 202), (3, 203), (249, 399)])
@pytest.mark.parametrize(("value", "colour"), [(-2, DARK.negative), (NAN, DARK.non_finite)])
def test_a_map_with_more_cells_than_pixels_hides_no_spike(themed, qtbot, cell, value, colour):
    values = np.full((250, 400), 0.1, np.float32)
    values[cell] = value
    index = np.arange(values.size).reshape(values.shape)
    heat_map = HeatMap("", Theme())
    qtbot.addWidget(heat_map)
    heat_map.show_picture(Picture(values, index, 2.0, True), stretch=True)
    heat_map.resize(60, 100)
    image = heat_map.grab().toImage()
    [(y, x)] = [(y, x) for y, x in np.ndindex(100, 60) if image.pixelColor(x, y).name() == colour]
    heat_map.pointer = QPointF(x, y)
    assert heat_map.cell() == cell


def test_the_inspector_says_when_cells_share_a_pixel(user):
    caption = user.window.inspector.detail.pointed
    for layer, words in (("fc1", "largest of several"), ("conv1", "Point at a picture")):
        user.click(user.card(layer))
        user.settle()
        user.wait_until(lambda words=words: words in caption.text())


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.5, "0.500"), (123.4, "123"), (-0.00123, "-1.23e-3"), (4e7, "4.00e7"), (NAN, "nan")],
)
def test_numbers_have_three_significant_digits(value, text):
    assert number(value) == text


def test_nothing_is_clipped_in_a_small_window(user):
    window = user.window
    user.click(user.card("conv2"))
    window.resize(1280, 720)
    user.train(1)
    assert window.size().toTuple() == (1280, 720)
    for widget in window.findChildren(QLabel) + window.findChildren(QAbstractButton):
        if widget.isVisible() and not isinstance(widget, ElidedLabel):
            assert widget.width() >= widget.minimumSizeHint().width(), widget.text()
            assert widget.visibleRegion().boundingRect() == widget.rect(), widget.text()
    table = window.inspector.table
    assert table.columnWidth(0) > table.fontMetrics().horizontalAdvance("conv1.weight") + 8
    network = window.canvas.mapFromScene(window.canvas.graph.itemsBoundingRect()).boundingRect()
    assert window.canvas.viewport().rect().contains(network)
