import numpy as np
import pytest
from PySide6.QtCore import QPointF, QRectF

from playground.model.planning.planner import make_plan
from playground.probes.tensor_images import TensorImage
from playground.training.records import Curve
from playground.ui.plots.chart import Chart
from playground.ui.plots.heatmap import HeatmapWidget
from playground.ui.plots.network_outline import layer_bars
from playground.ui.plots.steps import StepAxis
from playground.ui.theme.colours import layer_colours, signed_image
from playground.ui.theme.schemes import DARK, Theme
from playground.ui.widgets.formatting import format_compact, format_number
from tests.playground.ui.panels import residual_network

NAN, INF = float("nan"), float("inf")


def curve(values):
    values = np.array(values, float)
    return Curve(np.arange(len(values), dtype=float), values, values, values)


@pytest.fixture
def make_chart(themed, qtbot):
    def make(curves, *, log):
        chart = Chart("Title", "", layer_colours, StepAxis(), Theme(), log=log)
        qtbot.addWidget(chart)
        chart.resize(300, 200)
        chart.show()
        chart.show_curves(curves)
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
def test_non_finite_values_leave_gaps_and_the_rest_stay_in_view(make_chart, log, values, drawn):
    chart = make_chart({"a": curve(values)}, log=log)
    np.testing.assert_allclose(chart.lines["a"].mean.getData()[1], drawn)
    low, high = chart.plot.viewRange()[1]
    assert all(low < height < high for height in drawn if not np.isnan(height))


def test_a_legend_of_many_long_names_is_a_band_that_names_the_hovered_curve(make_chart, qtbot):
    names = [f"encoder.{n}.attention.out_proj" for n in range(30)]
    chart = make_chart({name: curve([1]) for name in names}, log=True)
    legend = chart.legend
    assert len(set(legend.colours.values())) == 30
    assert all(
        QRectF(legend.rect()).contains(rect.center()) for rect in legend.entry_rects().values()
    )
    chart.show()
    qtbot.waitExposed(chart)
    qtbot.mouseMove(legend, legend.entry_rects()[names[25]].center().toPoint())
    assert names[25] in legend.toolTip()
    assert [name for name, line in chart.lines.items() if line.mean.opacity() == 1] == [names[25]]


def test_a_chart_of_hundreds_of_layers_draws_an_evenly_spaced_subset(make_chart):
    chart = make_chart({f"fc{n}": curve([1]) for n in range(311)}, log=True)
    assert list(chart.lines) == [f"fc{n}" for n in range(0, 311, 10)]
    assert chart.legend.summary == "32 of 311"


def test_a_legend_spells_out_a_few_short_names(make_chart):
    assert not make_chart({"fc1": curve([1]), "fc2": curve([1])}, log=True).legend.is_compact


def test_positive_is_orange_negative_is_blue_and_nan_stands_out():
    values, index = np.array([[2, -2, 0, NAN, 0]], np.float32), np.array([[0, 1, 2, 3, -1]])
    image = signed_image(TensorImage(values, index, 2.0, True), DARK)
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
    heatmap = HeatmapWidget("", Theme())
    qtbot.addWidget(heatmap)
    heatmap.show_tensor(TensorImage(values, index, 2.0, True), stretch=True)
    heatmap.resize(60, 100)
    image = heatmap.grab().toImage()
    [(y, x)] = [(y, x) for y, x in np.ndindex(100, 60) if image.pixelColor(x, y).name() == colour]
    heatmap.pointer = QPointF(x, y)
    assert heatmap.hovered_cell() == cell


def test_the_inspector_says_when_cells_share_a_pixel(user):
    caption = user.window.inspector.detail.readout
    for layer, text in (("fc1", "largest of several"), ("conv1", "Point at a picture")):
        user.click(user.card(layer))
        user.settle()
        user.wait_until(lambda text=text: text in caption.text())


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.5, "0.500"), (123.4, "123"), (-0.00123, "-1.23e-3"), (4e7, "4.00e7"), (NAN, "nan")],
)
def test_numbers_have_three_significant_digits(value, text):
    assert format_number(value) == text


@pytest.mark.parametrize(
    ("count", "text"), [(840, "840"), (48_000, "48.0k"), (999_999, "1.00M"), (1_254_000, "1.25M")]
)
def test_large_counts_are_shortened(count, text):
    assert format_compact(count) == text


def test_a_network_outline_expands_repeats_and_keeps_skip_connections():
    bars = layer_bars(make_plan(residual_network(repeat=2)))
    # Input and a convolution, twice the block's seven layers, then Flatten, Linear and the loss.
    assert [bar.values for bar in bars] == [784, *[2 * 7 * 7] * 16, 10, 1]
    merges = {index: bar.sources for index, bar in enumerate(bars) if len(bar.sources) > 1}
    assert merges == {7: (6, 1), 14: (13, 8)}
