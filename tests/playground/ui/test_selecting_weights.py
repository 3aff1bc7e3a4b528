"""Selecting and pinning a weight, which opens panels and so resizes the view that was clicked."""

import numpy as np
import pytest
from PySide6.QtCore import QPointF
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from playground.probes.curves import PinnedProbe
from playground.training.metrics.history import Pin
from playground.training.trainer import Trainer
from tests.playground.ui.panels import select
from tests.playground.ui.test_views import global_position, open_page
from tests.playground.ui.user import LEFT, PATIENCE_MS, PLAIN


def resize(user, view, height):
    before = view.surface.height()
    view.surface.setFixedHeight(height)
    user.settle()
    assert view.surface.height() == height != before


def test_a_connection_is_read_while_it_trains_and_a_double_click_plots_it(launch):
    user = launch("circle")
    view = open_page(user, "Neurons").neurons
    start, end = view.scene().routes[1][3, 1]
    position = QPointF(*(0.3 * start + 0.7 * end))
    user.hover(global_position(view, position))
    readings = [view.caption.text()]
    user.train(3)
    readings.append(view.caption.text())
    assert readings[0] != readings[1]
    assert readings[1].startswith("fc1.weight[3, 1]")
    assert float(readings[1].splitlines()[0].split()[-1]) == pytest.approx(
        view.result.layers[1].connections[3, 1], 1e-4
    )
    user.double_click(global_position(view, position))
    user.train(3)
    (curves,) = user.snapshot.result_of(PinnedProbe).values()
    assert curves.name == "fc1.weight[3, 1]"
    assert all(list(chart.lines) == [curves.name] for chart in user.window.pinned.charts)


def test_the_value_table_is_navigated_zoomed_and_pinned_by_keyboard(user):
    select(user, "fc1")
    view = open_page(user, "Weights").table
    user.click(global_position(view, view.cell_rect(view.result, 2, 1).center()))
    user.press(*["Down"] * 30, "Right", "Return")
    user.settle()
    assert user.window.focus.pins == (Pin(view.result.spec.key, (32, 2)),)
    assert 32 in view.result.rows
    expected = Trainer(user.window.editor.document).runtime.weights()["fc1.weight"]
    block = view.result
    np.testing.assert_equal(block.values, expected[np.ix_(block.rows, block.columns)])
    view.zoom_by(-4)
    user.settle()
    assert view.result.values.size > 20 * block.values.size


def test_the_selected_cell_stays_in_view_as_the_table_shrinks_unless_it_was_scrolled_away(user):
    select(user, "fc1")
    view = open_page(user, "Weights").table
    resize(user, view, 400)
    user.window.focus.set(element=Pin(view.result.spec.key, (15, 1)))
    user.settle()
    assert view.result.rows[:16] == range(16)
    resize(user, view, 150)
    assert 15 in view.result.rows[:-1]
    view.row_bar.setValue(60)
    resize(user, view, 200)
    assert view.result.rows.start == 60


@pytest.mark.parametrize("name", ["heatmap", "table", "neurons"])
def test_a_double_click_pins_what_its_first_click_selected_though_the_view_has_moved(launch, name):
    user = launch("circle")
    select(user, "fc1")
    view = getattr(open_page(user, "Neurons" if name == "neurons" else "Weights"), name)
    if name == "neurons":
        start, end = view.scene().routes[1][3, 1]
        point = QPointF(*(0.3 * start + 0.7 * end))
    elif name == "table":
        point = view.cell_rect(view.result, 3, 1).center()
    else:
        point = view.plot_rect.center() + QPointF(5, 60)
    user.click(global_position(view, point))
    selected = user.window.focus.element
    assert selected is not None
    resize(user, view, view.surface.height() + 150)
    # Given a widget, and not its window, this sends the second click alone.
    QTest.mouseDClick(view.surface, LEFT, PLAIN, point.toPoint())
    assert user.window.focus.pins == (selected,)


def test_explain_grows_only_once_a_double_click_can_no_longer_follow(launch):
    user = launch("xor", staged=True)
    user.window.resize(1366, 768)
    view, explain = open_page(user, "Neurons").neurons, user.window.explain
    assert explain.grow_timer.interval() == QApplication.doubleClickInterval()
    explain.grow_timer.setInterval(10 * PATIENCE_MS)
    start, end = view.scene().routes[1][4, 1]
    before = view.surface.size()
    user.click(global_position(view, QPointF(*(start + end) / 2)))
    user.wait_until(lambda: explain.chain and user.window.run.is_settled)
    assert view.surface.size() == before
    explain.grow_timer.start(0)
    user.wait_until(lambda: view.surface.height() < before.height())
