import re
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QUrl
from PySide6.QtWidgets import QInputDialog, QLabel

from playground.explain.gradient_check import CheckVerdict
from playground.model import edits
from playground.probes.parameters import ParameterDetailProbe
from playground.probes.runs import RunSummariesProbe
from playground.project import examples, open_project
from playground.training.records import Curve
from playground.training.replay.breakpoints import WatchedQuantity
from playground.ui.panels.debugger.source import SourceDialog
from playground.ui.plots.comparisons import ComparisonCurve
from playground.ui.widgets.formatting import format_plain
from tests.playground.pytorch_reference import image_values, trained
from tests.playground.ui.panels import cards, command, rest, select, start, train_to
from tests.playground.ui.test_docks import clipped
from tests.playground.ui.test_views import global_position


def press(user, *keys):
    user.press(*keys)
    rest(user)


def on_timeline(user, step):
    slider = user.window.central.timeline.slider
    return slider.mapToGlobal(QPoint(round(slider.x_of(step)), slider.height() // 2))


def explained(user, title):
    """Wait for the explanation with this title, and return it."""
    panel = user.window.explain
    user.wait_until(lambda: panel.explanation and panel.explanation.title == title)
    return panel.explanation


def follow(user, text):
    """Click the link with this text in the explanation."""
    panel = user.window.explain
    cursor = panel.text.document().find(text)
    cursor.setPosition(cursor.selectionStart() + 1)
    user.click(
        panel.text.viewport().mapToGlobal(panel.text.cursorRect(cursor).center() + QPoint(2, 0))
    )


def test_stepping_through_nodes_and_following_the_chain_rule_by_clicking(launch):
    user = launch("backprop-by-hand")
    press(user, *["F10"] * 10, "Ctrl+F10")
    assert (user.item("fc1").phase, user.selected()) == ("← Backward", {"fc1"})
    view = user.window.step.tensors
    tiles = {tensor.title: cells for _, tensor, _, cells in view.tiles(view.result)}
    assert image_values(tiles["∂L/∂weight"].tensor).tolist() == [[2, 4], [0, 0]]
    user.click(global_position(view, tiles["∂L/∂weight"].cell_rect((0, 1)).center()))
    assert explained(user, "fc1.weight[0, 1] gradient").value == 4
    user.click(user.window.explain.check)
    user.wait_until(lambda: user.window.explain.gradient_check)
    assert user.window.explain.gradient_check.verdict is CheckVerdict.AGREES
    for title in ("∂L/∂fc1[0]", "∂L/∂relu1[0]", "∂L/∂fc2[0]"):
        follow(user, title)
        assert explained(user, title).value == 2
    user.click(user.window.explain.back)
    explained(user, "∂L/∂relu1[0]")
    user.click(user.window.step.source)
    assert "class Linear" in user.window.findChild(SourceDialog).text.toPlainText()
    user.window.findChild(SourceDialog).close()
    user.return_to_window()
    press(user, "F10", "F10", "F10")
    assert (user.snapshot.step, user.snapshot.location.stop, user.item("fc2").phase) == (
        1,
        None,
        "",
    )


def test_stepping_opens_blocks_and_shows_the_sum_at_a_fork(launch):
    user = launch("resnet-fashion")
    user.fill("Batch size", 2)
    press(user, *["F10"] * 5)
    assert (user.window.editor.scope, user.selected()) == ("Residual", {"conv1"})
    press(user, *["F10"] * 56)
    details = user.window.step.tensors.result
    assert (user.window.editor.scope, details.title) == (None, "relu1 · ReLU")
    total = sum(branch.image.values for branch in details.branch_gradients)
    np.testing.assert_allclose(total, details.inputs[0].image.values, atol=1e-9)
    assert len(details.branch_gradients) == 2


def test_a_number_on_a_selected_card_is_explained_and_its_neuron_can_be_silenced(launch):
    user = launch("backprop-by-hand")
    rest(user)
    left = user.card("relu1") + QPoint(-25, 15)
    user.click(left)
    assert not user.window.explain.isVisible()
    user.click(left)
    assert explained(user, "relu1[0]").value == 2
    user.click(user.window.explain.silence)
    assert user.feeders("fc2") == ["silence1"]
    rest(user)
    assert user.snapshot.scores.loss == 1  # The prediction has gone from 2 to 0.
    assert user.item("fc2").thumbnail.content.image.values == 0
    user.click(user.window.explain.silence)
    assert user.feeders("fc2") == ["relu1"]


def test_a_weight_is_typed_without_stopping_and_the_timeline_marks_it(launch):
    user = launch("circle")
    user.fill("Learning rate", 0)
    user.press("F5")
    user.wait_until(lambda: user.snapshot.step > 5)
    heatmap = user.window.inspector.detail.weight_column.map
    user.click(heatmap.mapToGlobal(heatmap.cells.cell_rect((2, 1)).center().toPoint()))
    explained(user, "fc1.weight[2, 1]")
    user.fill("Set the weight", "seven")
    assert "must be a finite number" in user.toast()
    user.fill("Set the weight", "-7")
    user.wait_until(
        lambda: (
            user.snapshot.result_of(ParameterDetailProbe).views["weight"].image.values[2, 1] == -7
        )
    )
    assert user.window.run.is_running
    assert [note for _, note in user.window.central.timeline.slider.marks] == [
        "fc1.weight[2, 1] set to -7"
    ]


def test_dragging_the_timeline_shows_the_weights_and_the_graph_of_that_step(launch):
    user = launch("circle")
    train_to(user, 40)
    select(user, "fc1")
    user.fill("Output features", 7)
    train_to(user, 80)
    user.drag(on_timeline(user, 80), on_timeline(user, 23))
    rest(user)
    assert (user.snapshot.step, user.graph.by_id[2].layer.out_features) == (23, 4)
    assert user.window.status.progress.text().startswith("Rewound")
    expected = trained(examples.load("circle"), 23)
    shown = image_values(user.snapshot.result_of(ParameterDetailProbe).views["weight"].image)
    np.testing.assert_equal(shown, expected.runtime.weights()["fc1.weight"])
    assert user.snapshot.scores == expected.evaluator.evaluate()
    press(user, "Alt+End")
    assert (user.snapshot.step, user.graph.by_id[2].layer.out_features) == (80, 7)
    assert user.snapshot.location.run_count == 1


def test_dead_relu_is_rewound_fixed_compared_saved_and_reopened(launch, tmp_path):
    user = launch("dead-relu")
    train_to(user, 100)
    assert user.item("relu2").finding == "Dead ReLUs"
    user.press("Alt+Home")
    user.fill("Learning rate", 0.01)
    train_to(user, 300)
    assert "Run 1" in user.window.plots.loss.key.runs.colours
    assert user.window.plots.loss.lines["Run 1, train"].mean.getData()[0][-1] == 100
    press(user, "Ctrl+Shift+R")
    old, new = user.snapshot.result_of(RunSummariesProbe)
    assert (old.scores.accuracy < 0.8, new.scores.accuracy > 0.95) == (True, True)
    runs = user.window.runs.cards
    assert runs[1].difference.text() == (
        "From Run 1 to Run 2: learning rate 1 → 0.01.\nThey differ from the start."
    )
    user.click(runs[2].rename)
    user.dialog(QInputDialog).setTextValue("<b>gentle</b>")
    user.dialog(QInputDialog).accept()
    user.return_to_window()
    user.save_as(tmp_path / "two.playground")
    assert [run.name for run in open_project(str(tmp_path / "two.playground")).runs] == [
        "<b>gentle</b>",
        "Run 1",
    ]

    user = launch(str(tmp_path / "two.playground"))
    user.wait_until(lambda: user.snapshot.step == 300)
    press(user, "Ctrl+Shift+R")
    user.click(user.window.runs.cards[1].open)
    rest(user)
    assert (user.snapshot.step, user.field("Learning rate").text()) == (100, "1")
    user.click(user.window.runs.cards[1].delete)
    user.answer("Yes")
    rest(user)
    assert (user.snapshot.step, user.snapshot.location.run_count) == (300, 1)


def test_a_fix_is_tried_and_adopted_as_an_edit_that_can_be_undone(launch):
    user = launch("vanishing-gradients")
    train_to(user, 30)
    before, fixes = user.window.editor.document, user.window.fixes
    user.click(user.window.status.health)
    user.click(cards(user.window.health.list)[0].fix)
    user.wait_until(lambda: any("(best)" in title.text() for title, _, _ in fixes.rows))
    assert next(iter(fixes.chart.lines)) == "No change"
    user.click(next(adopt for title, _, adopt in fixes.rows if "(best)" in title.text()))
    rest(user)
    assert user.snapshot.scores.accuracy >= 0.95
    assert (user.snapshot.location.run_count, user.snapshot.findings) == (2, ())
    assert user.window.editor.document != before
    user.press("Ctrl+Z")
    assert user.window.editor.document == before


def test_a_range_test_shows_progress_and_can_be_cancelled_or_applied(launch):
    user = launch("resnet-fashion")
    command(user, "test learning rates")
    user.wait_until(lambda: user.snapshot.task and user.snapshot.task.fraction)
    assert user.window.status.progress.text().startswith("Testing learning rates")
    user.click(user.window.status.cancel)
    rest(user)
    assert not user.window.fixes.range.isVisible()
    start(user, examples.load("penguins"))
    command(user, "test learning rates")
    user.wait_until(user.window.fixes.use_lr.isVisible)
    user.click(user.window.fixes.use_lr)
    assert user.window.editor.document.optimizer.lr == user.window.fixes.range.result.suggestion


def test_breakpoints_are_set_in_their_panel_or_on_a_layer(launch):
    user = launch("circle")
    panel = user.window.breakpoints
    user.press("Ctrl+Shift+B")
    user.fill("Value", 0)
    assert ("first step" in user.toast(), panel.list.count()) == (True, 0)
    panel.kind.select(WatchedQuantity.LOSS)
    panel.direction.select(False)
    user.fill("Value", "low")
    assert "needs a number" in user.toast()
    user.fill("Value", 0.3)
    user.press("F5")
    user.wait_until(lambda: "below 0.3" in user.toast())
    rest(user)
    losses = (
        trained(examples.load("circle"), user.snapshot.step)
        .monitor.history["loss/train"]
        .table[:, 3]
    )
    assert losses[-1] < 0.3 <= losses[:-1].min()
    user.click(panel.remove)
    select(user, "fc2")
    user.press("Ctrl+B", "F5")
    user.wait_until(lambda: user.item("fc2").phase == "Forward →")
    assert user.item("fc2").has_breakpoint
    user.window.canvas.setFocus()
    user.press("Del")
    assert panel.list.count() == 0


def test_a_name_is_not_read_as_html_in_an_explanation(launch):
    document = examples.load("backprop-by-hand")
    user = launch("circle")
    start(user, replace(document, graph=edits.rename(document.graph, 1, "<i>{0}</i>")))
    rest(user)
    for _ in range(2):
        user.click(user.card("fc1") + QPoint(-25, 15))
    explained(user, "fc1[0]")
    assert "<i>{0}</i>[1]" in user.window.explain.text.toPlainText()
    user.window.explain.text.anchorClicked.emit(QUrl(next(iter(user.window.explain.links))))
    explained(user, "∂L/∂fc1[0]")


@pytest.mark.parametrize("keys", ["Ctrl+Shift+X", "Ctrl+Shift+R", "Ctrl+Shift+F", "Ctrl+Shift+B"])
def test_no_panel_is_clipped_in_a_small_window(launch, keys):
    user = launch("resnet-fashion")
    user.window.resize(1280, 720)
    press(user, "F10", "F10", keys)
    assert clipped(user.window) == []
    assert user.window.size().toTuple() == (1280, 720)


def test_every_press_counts_however_quickly_the_timeline_is_stepped(launch):
    user = launch("circle")
    train_to(user, 40)
    press(user, *["Alt+Left"] * 8, "Alt+Right")
    assert user.snapshot.step == 33


def test_undo_and_redo_follow_the_timeline(launch):
    user = launch("circle")
    first = user.field("Learning rate").text()
    for step, lr in ((10, 0.02), (20, 0.04)):
        train_to(user, step)
        user.fill("Learning rate", lr)
    train_to(user, 30)
    user.window.canvas.setFocus()
    press(user, "Alt+Home")
    press(user, "Ctrl+Z")
    assert (user.field("Learning rate").text(), user.snapshot.location.run_count) == (first, 1)
    press(user, "Alt+End")
    press(user, "Ctrl+Z")
    assert (user.field("Learning rate").text(), user.snapshot.step) == ("0.02", 30)
    press(user, "Alt+Home")
    press(user, "Ctrl+Shift+Z")
    assert (user.field("Learning rate").text(), user.snapshot.location.run_count) == ("0.02", 2)


def test_the_heatmaps_of_a_step_fill_the_panel(launch):
    user = launch("lenet-fashion")
    press(user, "F10", "F10")
    view = user.window.step.tensors
    tiles = view.tiles(view.result)
    assert tiles[0][3].area.height() >= 4 * 28
    assert tiles[-1][2].bottom() <= view.plot_rect.height()


def test_stepping_shows_one_step_number_throughout(launch):
    user = launch("backprop-by-hand")
    for presses in (1, 6, 3):
        press(user, *["F10"] * presses)
        labels = user.window.status.progress, *user.window.step.findChildren(QLabel)
        assert re.findall(r"step\s(\d+)", " ".join(x.text() for x in labels)) == ["1", "1"]


def test_an_update_shows_the_new_weights(launch):
    user = launch("backprop-by-hand")
    press(user, *["F10"] * 10)
    view = user.window.step.tensors
    cells = next(
        cells for _, tile, _, cells in view.tiles(view.result) if tile.title == "new weight"
    )
    np.testing.assert_allclose(image_values(cells.tensor), [[0.96, 0.42], [-1, 0.25]], rtol=1e-3)
    user.click(global_position(view, cells.cell_rect((0, 1)).center()))
    last = explained(user, "fc1.weight[0, 1] update").derivation.equations[-1]
    assert last.total == pytest.approx(0.42)


def test_a_sensitivity_labels_its_derivative(launch):
    user = launch("lstm-adding")
    press(user, "F10", "F10")
    view, panel = user.window.step.tensors, user.window.explain
    user.click(global_position(view, view.tiles(view.result)[-1][3].cell_rect((0, 0)).center()))
    user.wait_until(lambda: panel.explanation)
    largest = panel.explanation.derivation.sensitivities[0]
    assert f"∂y/∂x = {format_plain(largest.value)}" in " ".join(panel.text.toPlainText().split())


def test_the_undrawn_range_of_another_run_does_not_widen_a_plot(launch):
    chart, ones = launch("circle").window.plots.loss, np.ones(5)
    curve = Curve(steps=np.arange(5), low=ones, mean=ones, high=60 * ones)
    chart.show_comparisons([ComparisonCurve(curve, "old", "test", "red")])
    assert 1 <= chart.plot.viewRange()[1][1] < 2
