import re
from functools import partial

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest

from playground import layers as L
from playground.data import RandomImage
from playground.ui.canvas.popups import PickerOption
from playground.ui.panels.data.preview_dialog import PreviewDialog
from tests.playground.ui.user import centre


def test_a_layer_lands_under_the_pointer(user):
    user.drop_layer(L.Tanh, user.grid(14))
    assert (user.card("tanh1") - user.grid(14)).manhattanLength() <= 2


def test_a_layer_dropped_outside_the_canvas_is_not_added(user):
    before, items = user.graph, len(user.window.canvas.graph.items())
    user.drop_layer(L.Tanh, centre(user.window.plots))
    assert user.graph == before
    assert len(user.window.canvas.graph.items()) == items


def test_search_narrows_the_palette_and_enter_adds_the_first_match(user):
    user.press("Ctrl+F")
    user.type("maxpool")
    found = ["MaxPool2d", "MaxPool1d", "AdaptiveMaxPool2d", "AdaptiveMaxPool1d"]
    assert list(user.window.layer_palette.entries) == found
    user.press("Return")
    assert user.graph.nodes[-1].layer == L.MaxPool2d()
    assert (user.feeders("pool3"), user.feeders("loss")) == (["fc3"], ["pool3"])
    assert (user.card("pool3") - user.grid(13)).manhattanLength() <= 2


def test_letter_shortcuts_work_from_a_check_box_but_not_from_a_combo_box(user):
    user.click(user.card("conv1"))
    user.field("Bias").setFocus()
    user.press("Space")
    user.enter("A", "batch norm")
    assert user.feeders("bn1") == ["conv1"]
    assert not next(node for node in user.graph.nodes if node.name == "conv1").layer.bias
    user.field("Optimizer").setFocus()
    user.press("A")
    assert not user.window.canvas.prompts.picker.isVisible()


def test_a_deleted_wire_can_be_drawn_again_from_its_input_end(user):
    before = set(user.graph.wires)
    user.click(user.on_canvas(user.wire_into("relu2").path().pointAtPercent(0.4)))
    user.press("Del")
    assert len(before - set(user.graph.wires)) == 1
    user.drag(user.port("relu2", "input"), user.card("conv2"))
    assert set(user.graph.wires) == before


@pytest.mark.parametrize(
    ("start", "end", "reason"),
    [
        (("fc2", "output"), ("conv2", "input"), "would make a loop"),
        (("relu1", "output"), ("relu1", "input"), "would make a loop"),
        (("conv1", "output"), ("fc1", "output"), "from an output"),
    ],
)
def test_a_refused_wire_says_why_and_changes_nothing(user, start, end, reason):
    before, items = user.graph, len(user.window.canvas.graph.items())
    user.drag(user.port(*start), user.port(*end))
    assert reason in user.toast()
    assert user.graph == before
    assert len(user.window.canvas.graph.items()) == items
    assert not user.window.editor.history.can_undo


def test_a_wire_that_skips_a_layer_goes_around_it(user):
    user.wire("conv1", "pool1")
    path, skipped = user.wire_into("pool1").path(), user.item("relu1").scene_rect()
    assert not any(skipped.contains(path.pointAtPercent(n / 100)) for n in range(101))


def test_dragging_several_nodes_is_one_undo_step_and_wires_follow(user):
    before, start = user.graph, user.card("fc3")
    user.click(user.card("loss"))
    user.click(start, Qt.KeyboardModifier.ControlModifier)
    user.drag(start, start + QPoint(90, 20))
    assert {node.name for node in set(user.graph.nodes) - set(before.nodes)} == {"fc3", "loss"}
    assert (user.card("fc3") - start - QPoint(90, 20)).manhattanLength() <= 2
    end = user.wire_into("fc3").path().currentPosition()
    assert user.on_canvas(end) == user.port("fc3", "input")
    user.press("Ctrl+Z")
    assert user.graph == before
    assert user.card("fc3") == start


def test_consecutive_typing_is_one_undo_step_even_with_the_field_focused(user):
    user.click(user.card("fc1"))
    user.fill("Output features", 256)
    assert "256" in user.wire_labels()
    user.press("Ctrl+Z")
    assert user.field("Output features").text() == "120"
    assert not user.window.editor.history.can_undo


def test_typing_goes_to_its_own_layer_when_another_is_clicked(user):
    user.click(user.card("fc1"))
    user.fill("Output features", 50, enter=False)
    user.click(user.card("fc2"))
    assert [user.item(name).summary.layer.out_features for name in ("fc1", "fc2")] == [50, 84]


@pytest.mark.parametrize(
    ("label", "text"), [("Kernel size", "0"), ("Batch size", "2.5"), ("Learning rate", "nan")]
)
def test_an_illegal_value_is_explained_and_reverted(user, label, text):
    user.click(user.card("conv1"))
    document, shown = user.window.editor.document, user.field(label).text()
    user.fill(label, text)
    assert user.toast().startswith(f"{label} must be")
    assert (user.window.editor.document, user.field(label).text()) == (document, shown)


def test_a_name_is_shown_as_typed_and_never_as_markup(user):
    user.click(user.card("fc1"))
    user.fill("Name", "<b>wide</b>")
    assert "&lt;b&gt;wide" in user.item("<b>wide</b>").toolTip()
    user.click(user.card("fc2"))
    user.fill("Name", "<b>wide</b>")
    assert "already called <b>wide</b>" in user.toast()
    assert user.window.toast.textFormat() == Qt.TextFormat.PlainText
    assert user.field("Name").text() == "fc2"


def test_a_problem_is_written_in_full_on_its_node_and_in_the_status_bar(user):
    name = "w" * 80
    user.click(user.card("fc1"))
    user.fill("Name", name)
    user.wire("pool2", name)
    message = f"{name} needs a flat input but gets 16×5×5 from pool2. Insert Flatten."
    item = user.item(name)
    assert item.message.text() == message
    assert item.message.size().width() <= item.card_rect.width()
    assert item.message.size().height() + 40 < item.card_rect.height()
    assert message in user.window.status.problems.text()
    user.press("F5")
    assert message in user.toast()
    assert not user.window.run.is_running


def test_every_view_follows_fifty_rounds_of_delete_undo_and_redo(user):
    window = user.window

    def views():
        names = sorted(item.summary.name for item in window.canvas.graph.nodes.values())
        count = re.search(r"[\d,]+ parameters", window.status.progress.text())[0]
        items = len(window.canvas.graph.items())
        return names, user.wire_labels(), items, count, window.code.text.toPlainText()

    user.press("Ctrl+4")
    before_delete = views()
    user.click(user.card("conv2"))
    user.press("Del")
    after_delete = views()
    assert all(after != before for before, after in zip(before_delete, after_delete, strict=True))
    for _ in range(50):
        user.press("Ctrl+Z")
        assert views() == before_delete
        user.press("Ctrl+Shift+Z")
        assert views() == after_delete


def test_the_canvas_pans_zooms_about_the_pointer_and_fits_again(user):
    start, far = user.card("conv1"), user.card("fc3")
    user.drag(user.grid(14), user.grid(14) + QPoint(-40, 25), Qt.MouseButton.MiddleButton)
    assert user.card("conv1") == start + QPoint(-40, 25)

    pointer = user.card("conv1")
    local = QPointF(user.window.mapFromGlobal(pointer))
    QTest.wheelEvent(user.window.windowHandle(), local, QPoint(0, 240))
    assert (user.card("conv1") - pointer).manhattanLength() <= 3
    assert (user.card("fc3") - pointer).x() > 1.2 * (far - start).x()

    user.press("Ctrl+0")
    assert (user.card("conv1"), user.card("fc3")) == (start, far)


def test_a_layer_added_after_a_deletion_takes_its_place(user):
    user.click(user.card("relu1"))
    user.press("Del")
    assert user.selected() == {"conv1"}
    user.enter("A", "tanh")
    assert user.feeders("tanh1") == ["conv1"]
    assert user.feeders("pool1") == ["tanh1"]


def test_a_card_that_grows_with_a_problem_keeps_its_repair_in_view(user):
    canvas = user.window.canvas
    user.window.resize(1600, 760)
    user.press("Ctrl+0")
    user.click(user.card("fc3"))
    user.fill("Output features", 7)
    assert user.item("loss").summary.button
    assert canvas.visible_rect().contains(user.item("loss").scene_rect())


def test_fitting_allows_for_fonts_that_grow_as_the_view_zooms_out(user):
    canvas = user.window.canvas
    user.window.resize(1600, 760)
    user.click(user.card("loss"))
    user.enter("A", "linear 7")
    user.press("Ctrl+Shift+A", "Ctrl+0")
    assert canvas.graph.fonts.extra_pixels
    assert canvas.visible_rect().contains(user.item("loss").scene_rect())


def test_the_search_offers_the_1d_or_2d_layer_that_fits_unless_one_is_named(user):
    for after, typed, kind in (
        ("conv1", "bn", L.BatchNorm2d),
        ("fc1", "bn", L.BatchNorm1d),
        ("fc2", "batchnorm2d", L.BatchNorm2d),
    ):
        user.click(user.card(after))
        user.enter("A", typed)
        assert type(user.window.editor.selected_node.layer) is kind


def test_other_data_changes_the_shapes_and_shows_its_credit(user):
    user.choose("Data", "O")
    dialog = user.dialog(PreviewDialog)
    user.click_button("This one, unchanged", within=dialog)
    user.click(dialog.use)
    assert "1×32×32" in user.wire_labels()
    assert RandomImage().describe().credit in user.window.inspector.project.data.text()
    assert "Use MSELoss" in user.item("loss").message.text()


def test_a_picker_never_previews_the_options_that_it_offered_before(user):
    picker, previewed = user.window.canvas.prompts.picker, []

    def offer(*names):
        options = [
            PickerOption(x, "", "#000000", list, partial(previewed.append, x)) for x in names
        ]
        picker.begin("Title", "", lambda query: options)

    offer("gone", "also gone")
    picker.cancel()
    previewed.clear()
    offer("new")
    assert set(previewed) == {"new"}
