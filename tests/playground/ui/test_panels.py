import math

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QWidget

from playground import layers as L
from playground.data import AddingTask
from playground.model.optimizers import OPTIMIZERS, AdamW
from playground.model.presets.starter import make_starter
from playground.model.schedules import SCHEDULES
from playground.ui.panels import code, costs, training
from playground.ui.panels.parameter_table import GRADIENT, NAME
from playground.ui.panels.problems import ProblemList
from playground.ui.widgets.forms import TextField
from playground.ui.widgets.labels import Label
from tests.playground.ui.panels import (
    cards,
    cells,
    click_cell,
    network,
    residual_network,
    select,
    start,
)
from tests.playground.ui.user import centre


def names_in(panel):
    return {widget.accessibleName() for widget in panel.findChildren(QWidget) if widget.isVisible()}


def test_the_inspector_gives_shapes_and_costs_and_calls_a_target_a_target(user):
    layer = user.window.inspector.layer
    select(user, "conv2")
    assert layer.shapes.text() == "Conv2d · 6×14×14 → 16×10×10"
    # 16·6·5·5 weights, each used at 10·10 places, and 16 biases.
    assert layer.cost.text().startswith("2,416 parameters · 240k multiply-adds")
    select(user, "loss")
    assert layer.shapes.text() == "CrossEntropyLoss · 10, target id → scalar"


def test_combo_boxes_check_boxes_and_automatic_values_reach_the_layer(user):
    select(user, "conv1")
    user.fill("Padding", "same")
    user.choose("Initialization", "ortho")
    user.field("Frozen").setFocus()
    user.press("Space")
    layer = user.window.editor.selected_node.layer
    assert (layer.padding, layer.init, layer.frozen) == (None, "orthogonal", True)
    shown = [row[GRADIENT] for row in cells(user.window.inspector.table)]
    assert shown[:3] == ["frozen", "frozen", "–"]


def test_the_wheel_over_a_combo_box_changes_nothing(user):
    select(user, "conv1")
    before, window = user.window.editor.document, user.window
    place = QPointF(window.mapFromGlobal(centre(user.field("Initialization"))))
    QTest.wheelEvent(window.windowHandle(), place, QPoint(0, -120))
    assert window.editor.document == before


def test_help_is_one_click_away_and_stays_open(user):
    layer = user.window.inspector.layer
    select(user, "conv1")
    assert not layer.help.isVisible()
    user.click(layer.help_button)
    select(user, "fc1")
    assert layer.help.isVisible()
    assert layer.help.details["Formula"].text() == L.Linear.help().formula


def test_a_settings_pytorch_name_is_in_the_help_and_the_tooltips_of_its_label_and_field(user):
    select(user, "conv1")
    layer = user.window.inspector.layer
    assert "kernel_size" in layer.help.details["Settings"].text().split(", ")
    for parent, name in ((layer.fields, "kernel_size"), (user.window.toolbar, "lr")):
        widgets = parent.findChildren(QWidget)
        named = {type(widget) for widget in widgets if f"<code>{name}</code>" in widget.toolTip()}
        assert named == {Label, TextField}


def test_a_block_is_renamed_repeated_and_opened_from_the_inspector(user):
    start(user, residual_network())
    editor, inspector = user.window.editor, user.window.inspector
    select(user, "block1")
    assert "Block" not in names_in(inspector)
    user.fill("Block name", "Stage")
    user.fill("Repeat", 50)
    assert editor.selected_node.layer == L.Block("Stage", 50)
    assert list(editor.document.blocks) == ["Stage"]
    assert len(inspector.table.rows) == 2 + 50 * 6 + 2

    user.click(inspector.layer.block.open)
    select(user, "conv2")
    assert inspector.table.currentIndex().data() == "block1.0.conv2.weight"
    user.settle()
    assert inspector.detail.name.text() == "block1.0.conv2.weight"
    click_cell(user, inspector.table, 301)
    user.settle()
    assert inspector.detail.name.text() == "block1.49.bn2.bias"


def test_the_selected_parameter_stays_selected_when_rows_above_it_are_removed(user):
    table = user.window.inspector.table
    select(user, "conv1")
    click_cell(user, table, 9)
    user.field("Bias").setFocus()
    user.press("Space")
    assert cells(table)[8][NAME] == table.currentIndex().data() == "fc3.bias"


def test_costs_list_each_layer_and_a_click_goes_to_it_inside_its_block(user):
    start(user, residual_network())
    user.press("Ctrl+6")
    panel = user.window.costs
    rows = cells(panel.table)
    # Conv 1·2·9 + 2; in the block two convs of 2·2·9 and two norms of 4; Linear 2·7·7·10 + 10.
    assert [row[:2] for row in rows[:3]] == [["conv1", "20"], ["block1", "80"], ["   conv1", "36"]]
    assert panel.totals[0].text() == "1,090"
    click_cell(user, panel.table, 3)
    assert (user.window.editor.scope, user.window.editor.selected_node.name) == ("Mine", "bn1")


def test_a_problem_is_found_from_the_status_bar_shown_and_repaired_in_one_undo_step(user):
    broken = network(L.Conv2d(), L.Linear(10), L.CrossEntropyLoss())
    start(user, broken)
    window = user.window
    user.click(window.status.problems)
    card = cards(window.problems.list)[0]
    user.click(card.message)
    assert (window.editor.selected_node.id,) == window.editor.plan.problems[0].path
    assert cards(window.inspector.layer.problems)[0].message.text() == card.message.text()
    assert "Flatten" in card.repair.text()
    user.click(card.repair)
    assert window.editor.plan.program
    assert window.problems.all_clear.isVisible()
    user.press("Ctrl+Z")
    assert window.editor.document == broken


def test_the_inspector_repairs_its_own_node(user):
    start(user, network(L.Flatten(), L.Linear(7), L.CrossEntropyLoss()))
    editor = user.window.editor
    editor.reveal(editor.plan.problems[0].path)
    user.settle()
    user.click(cards(user.window.inspector.layer.problems)[0].repair)
    assert editor.plan.parameters[0].shape == (10, 784)


def test_many_problems_are_counted_and_not_all_drawn(user):
    start(user, network(L.Flatten(), *[L.Linear(10)] * 61, L.CrossEntropyLoss()))
    user.press("Ctrl+7")
    listed = user.window.problems.list
    assert len(cards(listed)) == 20
    assert listed.overflow.text() == "And 40 more problems."


@pytest.mark.parametrize(("section", "kinds"), [("optimizer", OPTIMIZERS), ("schedule", SCHEDULES)])
def test_every_optimizer_and_schedule_can_be_chosen_and_has_its_form(user, section, kinds):
    user.press("Ctrl+5")
    panel = getattr(user.window.training, section)
    for index, kind in enumerate(kinds.values()):
        panel.picker.setFocus()
        user.press("Down" if index else "Home")
        assert type(getattr(user.window.editor.document, section)) is kind
        assert names_in(panel) - {"", section.title()} == {
            setting.label for setting in kind.settings()
        }


def test_the_toolbar_and_the_panel_edit_one_optimizer(user):
    user.press("Ctrl+5")
    user.fill("Weight decay", 0.05)
    user.choose("Optimizer", "AdamW")
    assert user.window.editor.document.optimizer == AdamW(weight_decay=0.05)
    fields = [w for w in user.window.findChildren(QWidget) if w.accessibleName() == "Learning rate"]
    assert [field.text() for field in fields if field.isVisible()] == ["0.001", "0.001"]


def test_the_learning_rate_curve_follows_the_schedule(user):
    user.press("Ctrl+5")
    user.choose("Schedule", "Cos")
    user.fill("Total steps", 100)
    steps, lrs = user.window.training.lr_chart.lines["lr"].mean.getData()
    np.testing.assert_array_equal(steps, range(101))
    expected = [0.01 * (1 + math.cos(math.pi * min(step, 99) / 100)) for step in steps]
    np.testing.assert_allclose(lrs, expected)


def test_clipping_and_the_datas_own_settings_reach_the_document(user):
    start(user, make_starter(AddingTask()))
    user.press("Ctrl+9")
    user.fill("Length", 12)
    user.press("Ctrl+5")
    user.fill("Clip norm", 2)
    document = user.window.editor.document
    assert (document.training.clip_norm, document.data) == (2, AddingTask(length=12))
    user.fill("Clip norm", "")
    assert user.window.editor.document.training.clip_norm is None


def test_a_typed_description_is_one_undo_step(user):
    user.press("Ctrl+5")
    editor, before = user.window.editor, user.window.editor.document
    user.fill("Description", "<b>Mine</b>")
    user.type("Two lines.")
    user.press("Ctrl+3")
    assert editor.document.description == "<b>Mine</b>\nTwo lines."
    assert user.window.inspector.project.description.text() == "<b>Mine</b> Two lines."
    editor.undo()
    assert editor.document == before


@pytest.mark.parametrize(
    ("owner", "work", "keys"),
    [
        (code, "code_listing", "Ctrl+4"),
        (training, "class_summary", "Ctrl+5"),
        (costs, "_rows", "Ctrl+6"),
        (ProblemList, "show_problems", "Ctrl+7"),
    ],
)
def test_a_panel_behind_another_does_no_work_until_it_is_shown(
    user, monkeypatch, owner, work, keys
):
    user.press(keys, "Ctrl+2", "Ctrl+3")
    calls, real = [], getattr(owner, work)
    monkeypatch.setattr(owner, work, lambda *args: calls.append(1) or real(*args))
    user.fill("Batch size", 32)
    assert not calls
    user.press(keys)
    assert calls
