import csv
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QImage, QWheelEvent
from PySide6.QtWidgets import QApplication

from playground import layers as L
from playground.data import Plane, opening
from playground.model.document import Document
from playground.model.optimizers import SGD
from playground.probes.curves import CurvesProbe
from playground.probes.layer_statistics import GradientFlowProbe
from playground.probes.sample import ThumbnailsProbe
from playground.project import examples, open_project, save_project
from playground.training.metrics.history import Pin
from playground.training.replay.log import SavedRun
from playground.ui.panels.parameter_table import GRADIENT, NAME
from playground.ui.views.base import ProbeView
from tests.playground.documents import chain, network
from tests.playground.pytorch_reference import trained
from tests.playground.ui.panels import cards, cells, rest, select, start, train_to
from tests.playground.ui.test_docks import clipped
from tests.playground.ui.user import centre


def open_page(user, page):
    user.press(f"Alt+{list(user.window.central.pages).index(page) + 1}")
    user.settle()
    return user.window.central.pages[page]


def global_position(view, point):
    return view.surface.mapToGlobal(point.toPoint())


def visit_all_views(user, layers=()):
    """Show each view in turn: paint it, hover over it, and list its data. Return the results."""
    window, results = user.window, {}

    def visit():
        user.settle()
        for view in filter(ProbeView.isVisible, window.findChildren(ProbeView)):
            user.wait_until(lambda view=view: view.watch.probe in (None, *user.snapshot.results))
            view.grab()
            if view.result is not None:
                size = view.surface.size()
                for x, y in np.ndindex(7, 7):
                    view.describe(view.result, QPointF(x * size.width() / 6, y * size.height() / 6))
                assert len({len(column) for column in view.csv_columns(view.result).values()}) <= 1
                assert view.key.content
                results[view.title] = view.result
            assert view.result is not None or view.placeholder()

    for page in window.central.pages:
        open_page(user, page)
        visit()
    for layer in layers:
        open_page(user, "Network")
        select(user, layer)
        for tab in (1, 2, 0):
            window.inspector.tabs.setCurrentIndex(tab)
            visit()
    return results


COMMON_VIEWS = {
    *("Gradients by depth", "Activations by depth", "Dead and saturated", "Saliency"),
    *("Heatmap", "Exact values", "Histogram", "Over time", "Worst mistakes", "Projection"),
}


@pytest.mark.parametrize(
    ("example", "layer", "task_views"),
    [
        (
            "penguins",
            "fc1",
            {"Neurons", "Decision boundary", "Confusion matrix", "Classes", "Activations"},
        ),
        (
            "ripples",
            "fc1",
            {"Neurons", "Decision boundary", "Predicted vs. actual", "Activations"},
        ),
        ("resnet-fashion", "block1", {"Confusion matrix", "Classes", "Activations"}),
        ("autoencoder", "conv1", {"Predicted sequences", "Activations"}),
        ("lstm-adding", "lstm1", {"Predicted vs. actual", "State over time"}),
        (
            "transformer-reverse",
            "encoder1",
            {"Confusion matrix", "Predicted sequences", "Attention", "Activations"},
        ),
    ],
)
def test_each_task_gets_the_views_that_suit_it(launch, example, layer, task_views):
    user = launch(example)
    user.train(2)
    # The landscape is mapped in the background, so it may not be there yet.
    assert set(visit_all_views(user, [layer])) - {"Loss landscape"} == COMMON_VIEWS | task_views


def test_no_page_is_clipped_in_a_small_window(launch):
    user = launch("vanishing-gradients")
    user.window.resize(1280, 720)
    user.train(30)
    user.press("Ctrl+Shift+H")
    for page in user.window.central.pages:
        open_page(user, page)
        assert clipped(user.window) == []
    assert user.window.size().toTuple() == (1280, 720)


def test_a_run_with_every_view_open_ends_bit_for_bit_where_a_headless_one_does(launch, tmp_path):
    layers = L.Linear(8), L.BatchNorm1d(), L.ReLU(), L.Dropout(), L.Linear(2)
    document = replace(
        examples.load("spiral"), graph=chain(L.Input(), *layers, L.CrossEntropyLoss())
    )
    user = launch("circle")
    start(user, document)
    user.window.focus.toggle_pin(Pin("2.weight", (0, 0)))
    user.window.central.speed.select(100)
    user.press("F4", "F5")
    visit_all_views(user, ["relu1"])
    user.train(1)
    user.save_as(tmp_path / "watched.playground")
    watched = open_project(str(tmp_path / "watched.playground")).state
    np.testing.assert_equal(vars(watched), vars(trained(document, watched.position.step).state()))


@pytest.mark.parametrize("value", [0, 1e8, 3e38, 1e-44, np.nan, np.inf])
def test_extreme_and_non_finite_weights_are_drawn_correctly(launch, tmp_path, value):
    document = examples.load("circle")
    state = trained(document, 2).state()
    state = replace(state, weights={k: np.full_like(x, value) for k, x in state.weights.items()})
    save_project(tmp_path / "odd.playground", SavedRun(document, state))
    results = visit_all_views(launch(str(tmp_path / "odd.playground")), ["tanh1"])
    histogram = results["Histogram"].views["weight"].histogram
    np.testing.assert_equal(results["Exact values"].values, np.float32(value))
    finite = np.isfinite(value)
    assert (histogram.counts.sum(), histogram.non_finite) == ((8, 0) if finite else (0, 8))
    assert histogram.limit == (np.float32(value) if finite else 0)
    if np.isnan(value):
        assert results["Confusion matrix"].nan_count == 150
        assert np.isnan(results["Decision boundary"].values).all()


def test_a_network_of_one_weight_and_one_of_ten_million(user):
    graph = chain(L.Input(), L.Linear(1, bias=False), L.Linear(1, bias=False), L.MSELoss())
    start(user, Document(graph, data=Plane("ripples"), optimizer=SGD(0.01)))
    select(user, "fc2")
    user.train(1)
    assert visit_all_views(user, ["fc2"])["Exact values"].values.shape == (1, 1)
    graph = chain(L.Input(), L.Linear(3200), L.Linear(3200), L.Linear(2), L.CrossEntropyLoss())
    start(user, Document(graph, data=Plane(size=40)))
    select(user, "fc2")
    user.press("F8")
    results = visit_all_views(user)
    assert results["Histogram"].views["weight"].histogram.counts.sum() == 3200**2
    assert user.window.central.weights.heatmap.heading() == "Heatmap of some rows"
    assert [layer.total for layer in results["Neurons"].layers] == [2, 3200, 3200, 2]


def test_a_thousand_classes(user, tmp_path):
    x = np.random.default_rng(0).normal(size=(5000, 2)).astype(np.float32)
    np.savez(tmp_path / "many.npz", x=x, y=np.arange(5000) % 1000)
    data = opening.open_data(opening.OpenDataRequest(tmp_path / "many.npz")).source.fit()
    start(user, Document(chain(L.Input(), L.Linear(1000), L.CrossEntropyLoss()), data=data))
    matrix = visit_all_views(user, ["fc1"])["Confusion matrix"]
    assert (len(matrix.classes), matrix.counts.sum()) == (1000, data.describe().test_size)
    open_page(user, "Network")
    user.wait_until(lambda: user.item("fc1").thumbnail.content)
    bars, sample = user.item("fc1").thumbnail.content, user.snapshot.result_of(ThumbnailsProbe)
    assert len(bars.classes) == 10 and sample.label in bars.classes
    assert bars.values[:9] == tuple(sorted(sample.result, reverse=True)[:9])


def test_numbered_cards_are_headed_with_their_block_and_their_repeats(user):
    blocks = {"unit": network(input=L.Input(), **{"0": L.Linear(2)}, output=L.Output())}
    stack = {"h1": L.Block("unit", repeat=3, numbered=True)}
    graph = network(input=L.Input(), **stack, loss=L.CrossEntropyLoss())
    start(user, replace(examples.load("xor"), graph=graph, blocks=blocks))
    assert user.item("h1").summary.title == "h1–3"
    user.window.editor.open_path((2, -2))
    assert user.item("0").summary.title == "h3.0"


def test_wires_thin_out_as_the_gradient_vanishes_and_the_layer_is_marked(launch):
    user = launch("vanishing-gradients")
    user.train(30)
    widths = [user.wire_into(f"sigmoid{n}").pen().widthF() for n in (1, 3, 5)]
    assert widths[0] < widths[1] < widths[2]
    assert widths[2] > 3 * widths[0]
    marked = {
        x.summary.name: x.finding for x in user.window.canvas.graph.nodes.values() if x.finding
    }
    assert marked == {"fc1": "Vanishing gradients"}
    user.click(user.window.status.health)
    (card,) = cards(user.window.health.list)
    user.click(card.reveal)
    assert user.selected() == {"fc1"}
    user.press("Ctrl+3")
    assert cards(user.window.inspector.findings)[0].evidence.text() == card.evidence.text()


def test_the_canvas_follows_the_picked_sample_or_its_gradients(user):
    user.press("Ctrl+.", "Ctrl+.", "F4")
    user.settle()
    sample = user.snapshot.result_of(ThumbnailsProbe)
    assert (sample.index, sample.gradients) == (2, True)
    assert "Gradients for test sample 2" in user.window.central.caption.label.text()
    user.press("Ctrl+,", "Ctrl+,", "Ctrl+,")
    assert user.window.focus.sample == 999


def test_a_cell_of_the_confusion_matrix_opens_its_samples_and_one_is_followed(user):
    page = open_page(user, "Results")
    matrix = page.confusion.result
    fullest = matrix.counts.argmax()
    cell = matrix.actual[fullest], matrix.predicted[fullest]
    user.click(global_position(page.confusion, page.confusion.cell_rect(matrix, cell).center()))
    user.settle()
    mistakes = page.mistakes.result
    assert mistakes.total == matrix.counts[fullest]
    assert {x.actual + x.predicted for x in mistakes.samples} == {
        tuple(matrix.classes[x] for x in cell)
    }
    user.click(global_position(page.mistakes, page.mistakes.sample_rects()[1].center()))
    assert user.window.central.sample.value() == mistakes.samples[1].index


def test_the_selected_cell_is_ignored_while_the_network_is_unfinished(launch):
    user = launch("circle")
    page = open_page(user, "Results")
    user.click(
        global_position(
            page.confusion, page.confusion.cell_rect(page.confusion.result, (0, 1)).center()
        )
    )
    assert page.mistakes.heading() == "blue predicted as orange"
    user.window.editor.reveal((user.item("loss").id,))
    user.window.editor.delete_selection()
    assert page.mistakes.heading() == "Worst mistakes"


def test_the_table_sorts_and_filters_and_keeps_its_selection(user):
    user.train(3)
    table, header = user.window.inspector.table, user.window.inspector.table.horizontalHeader()
    execution_order = [row[NAME] for row in cells(table)]
    heading = header.mapToGlobal(QPoint(header.sectionViewportPosition(GRADIENT) + 20, 8))
    for backwards in (False, True):
        user.click(heading)
        norms = [float(row[GRADIENT]) for row in cells(table)]
        assert norms == sorted(norms, reverse=backwards)
    user.click(heading)
    assert [row[NAME] for row in cells(table)] == execution_order
    user.fill("Filter parameters", "FC2")
    assert [row[NAME] for row in cells(table)] == ["fc2.weight", "fc2.bias"]
    assert user.window.inspector.detail.name.text() == "conv1.weight"


def test_plots_share_a_crosshair_and_a_zoom_and_a_curve_can_be_hidden(launch):
    user = launch("spiral")
    train_to(user, 900)  # Beyond 4,096 steps, the history averages the early ones.
    plots = user.window.plots
    user.hover(centre(plots.loss.plot))
    charts = plots.loss, plots.gradients, plots.updates
    assert {chart.crosshair.value() for chart in charts} == {plots.axis.hovered_step}
    curve = user.snapshot.result_of(CurvesProbe).gradient_norm["fc1"]
    nearest = curve.mean[np.abs(curve.steps - plots.axis.hovered_step).argmin()]
    assert float(plots.gradients.readout.text().split()[1]) == pytest.approx(nearest, 1e-3)
    middle, none = QPointF(plots.loss.plot.rect().center()), Qt.KeyboardModifier.NoModifier
    wheel_event = QWheelEvent(
        middle,
        middle,
        QPoint(),
        QPoint(0, 1080),
        Qt.MouseButton.NoButton,
        none,
        Qt.ScrollPhase.NoScrollPhase,
        False,
    )
    QApplication.sendEvent(plots.loss.plot.viewport(), wheel_event)
    rest(user)
    assert len({tuple(chart.plot.viewRange()[0]) for chart in charts}) == 1
    assert set(np.diff(user.snapshot.result_of(CurvesProbe).train_loss.steps)) == {1}
    user.click(plots.show_all_button)
    assert plots.axis.span is None
    legend = plots.loss.legend
    user.click(legend.mapToGlobal(legend.entry_rects()["train"].center().toPoint()))
    assert [bool(len(x.mean.getData()[0])) for x in plots.loss.lines.values()] == [False, True]


def test_a_view_is_saved_as_an_image_and_as_csv(launch, tmp_path):
    user = launch("penguins")
    view = open_page(user, "Results").confusion
    view.save.save_csv()
    user.give_path(tmp_path / "matrix")
    with (tmp_path / "matrix.csv").open() as file:
        assert sum(int(row["count"]) for row in csv.DictReader(file)) == view.result.samples
    view.save.save_image()
    user.give_path(tmp_path / "matrix")
    assert QImage(str(tmp_path / "matrix.png")).size() == view.size()


def test_only_the_visible_page_sends_probes(user):
    open_page(user, "Layers")
    probe_names = {type(probe).__name__ for probe in user.window.run.probes}
    assert probe_names == {
        "LayerProfilesProbe",
        "CurvesProbe",
        "RunOverlaysProbe",
        "EventsProbe",
        "ParameterRowsProbe",
        "ParameterDetailProbe",
    }
    assert user.snapshot.result_of(GradientFlowProbe) is None
