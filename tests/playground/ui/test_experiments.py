"""Sweeps and the loss landscape, in the window."""

import re

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtWidgets import QApplication

from playground.experiments.trials import Status
from playground.ui.panels.sweep.dialog import SweepDialog
from playground.ui.views.landscape import contour_levels
from tests.playground.ui.panels import command, pick_from_popup, select
from tests.playground.ui.test_debugger import rest


def sweep_this(user, label):
    field = user.field(label)
    event = QContextMenuEvent(
        QContextMenuEvent.Reason.Mouse, QPoint(5, 5), field.mapToGlobal(QPoint())
    )
    QApplication.sendEvent(field, event)
    pick_from_popup(user, "Sweep This…")
    return user.dialog(SweepDialog)


def start(user, dialog, seeds, steps):
    seeds_field, steps_field, _ = dialog.fields.values()
    seeds_field.setText(str(seeds))
    steps_field.setText(str(steps))
    user.click(dialog.start)
    user.return_to_window()
    return user.window.central.sweep


def tabs(user):
    bar = user.window.central.tabs
    return [bar.tabText(i) for i in range(bar.count()) if bar.isTabVisible(i)]


def column(table, index):
    return [table.topLevelItem(row).text(index) for row in range(table.topLevelItemCount())]


def test_sweep_this_names_the_setting_of_any_form(launch):
    user = launch("spiral")
    assert tabs(user)[-1] == "Results"
    select(user, "fc2")
    names = {"Learning rate": "optimizer.lr", "Optimizer": "optimizer", "Bias": "fc2.bias"}
    for label, name in (*names.items(), ("Noise", "data.noise")):
        if label == "Noise":
            user.press("Ctrl+9")
        dialog = sweep_this(user, label)
        assert (dialog.names[0].currentText(), dialog.start.isEnabled()) == (name, True)
        dialog.values[0].setText("plenty")
        assert ("not 'plenty'" in dialog.summary.text(), dialog.start.isEnabled()) == (True, False)
        dialog.reject()
        user.return_to_window()


def test_a_sweep_is_sorted_opened_and_saved(launch, tmp_path):
    user = launch("spiral")
    dialog = sweep_this(user, "Learning rate")
    dialog.values[0].setText("0.0001, 0.03")
    dialog.names[1].setCurrentText("fc1.out_features")
    dialog.values[1].setText("16, 2")
    page = start(user, dialog, 2, 200)
    user.wait_until(lambda: page.verdict.text().startswith("Best: lr=0.03, out_features=16,"))
    assert (len(page.chart.lines), column(page.choices, 0)[0]) == (4, "0.03")
    assert not page.choices.horizontalScrollBar().isVisible()
    assert user.window.files.is_modified
    header = page.choices.header()
    user.click(header.mapToGlobal(QPoint(header.sectionPosition(1) + 12, 8)))
    assert column(page.choices, 1) == ["2", "2", "16", "16"]
    page.shown.select("Grid")
    user.click(page.grid.mapToGlobal(page.grid.cells()[1].center().toPoint()))
    user.click(page.open)
    rest(user)
    document, report = user.window.editor.document, page.watch.value
    assert (document.optimizer.lr, document.graph.nodes[1].layer.out_features) == (0.0001, 2)
    assert user.snapshot.scores.loss == report.results[report.summaries[1].trial].test_loss
    user.save_as(path := tmp_path / "a.playground")
    user.window.files.load("xor")
    rest(user)
    assert (tabs(user)[-1], page.isVisible()) == ("Results", False)
    user.window.files.load(str(path))
    rest(user)
    user.press("Alt+7")
    user.wait_until(lambda: page.watch.value is not report and page.watch.value)
    assert page.watch.value.results == report.results
    assert not user.window.files.is_modified


def test_a_sweep_draws_as_it_goes_and_resumes_after_a_stop(launch):
    user = launch("xor")
    command(user, "run sweep")
    page = start(user, user.dialog(SweepDialog), 1, 10**7)

    def steps():
        return [x.step for x in page.watch.value.results] if page.watch.value else [0]

    user.wait_until(lambda: min(steps()) > 0)
    assert all(len(line.mean.xData) > 1 for line in page.chart.lines.values())
    user.click(page.stop)
    user.wait_until(page.resume.isVisible)
    stopped = steps()
    user.click(page.resume)
    user.wait_until(lambda: steps() != stopped)
    assert all(np.greater_equal(steps(), stopped))
    assert {x.status for x in page.watch.value.results} == {Status.UNFINISHED}


def test_two_weights_open_on_their_landscape_and_a_double_click_moves_them(launch):
    user = launch("loss-landscape")
    (view,) = user.window.central.landscape.views
    user.wait_until(lambda: view.isVisible() and view.result)
    rest(user)
    assert len(view.result.racers) == 5
    axes = view._axes(view.result)
    point = QPointF(axes.x(-1), axes.y(-2))
    *place, loss = map(
        float, re.findall(r"(?:=|is) (-?[\d.]*\d)", view.describe(view.result, point))
    )
    user.double_click(view.surface.mapToGlobal(point.toPoint()))
    user.wait_until(lambda: view.result.path.points[0, 1] < 0)
    assert view.result.point == pytest.approx([-1, -2], abs=0.1)
    assert loss == pytest.approx((place[1] * np.tanh(place[0]) - 1) ** 2, abs=0.03)
    user.click(view.race)
    user.wait_until(lambda: not view.result.racers)


def test_contours_put_the_lowest_point_where_it_is_and_what_is_not_finite_on_top():
    x, y = np.meshgrid(np.linspace(0, 1, 9), np.linspace(0, 1, 9))
    losses = (x - 0.25) ** 2 + (y - 0.75) ** 2
    losses[0, -1] = np.nan
    levels = contour_levels(losses)
    centre = np.argwhere(levels == 0).mean(0) / len(levels)
    assert (centre, levels[-1, -1]) == (pytest.approx([0.25, 0.25], abs=0.02), 1)


def test_sharpness_is_plotted_once_it_is_turned_on(launch):
    user = launch("loss-landscape")
    chart = user.window.plots.sharpness
    assert not chart.isVisible()
    user.press("Ctrl+5")
    user.field("Plot sharpness").click()
    user.train(20)
    user.wait_until(lambda: chart.isVisible() and chart.lines)
    curves = user.window.plots._watch.value.sharpness
    assert list(chart.lines) == ["measured", "limit"]
    assert curves["limit"].mean == pytest.approx(2 / 0.03)
    assert curves["measured"].steps[:3].tolist() == [0, 10, 20]
