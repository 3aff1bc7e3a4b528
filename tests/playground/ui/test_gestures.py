import re
from xml.etree import ElementTree

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QImage
from PySide6.QtWidgets import QApplication

from playground import layers as L
from playground.app.editor import Editor
from playground.model.layout import placement
from playground.model.layout.ports import WIDTH
from playground.probes.snapshot import Snapshot
from playground.project import examples, open_project
from playground.ui.canvas.diagram import save_diagram
from playground.ui.theme.schemes import LIGHT, Theme
from tests.playground.graphs import flow
from tests.playground.interop.scripts import generate
from tests.playground.ui.user import centre

SHIFT, RIGHT = Qt.KeyboardModifier.ShiftModifier, Qt.MouseButton.RightButton


def colour_at(user, position):
    viewport = user.window.canvas.viewport()
    return viewport.grab().toImage().pixelColor(viewport.mapFromGlobal(position))


def undoes_in_one_step(user):
    user.press("Ctrl+Z")
    return not user.window.editor.history.can_undo


def test_a_layer_dropped_on_a_wire_is_spliced_in_and_the_wire_shows_it_first(user):
    normal_width = user.wire_into("fc3").pen().width()
    with user.dragging(user.palette_entry(L.Dropout), user.on_wire_into("fc3")):
        assert user.wire_into("fc3").pen().width() > normal_width
        assert user.callout() == "Insert between relu4 and fc3"
    assert flow(user.graph).endswith("relu4 drop1 fc3 loss")
    assert placement.tidy_origin(user.graph) == (0, 0)
    assert user.callout() == ""
    assert undoes_in_one_step(user)


def test_click_drag_and_key_give_the_same_document_and_script(user):
    def by_click():
        user.click(user.card("relu4"))
        user.double_click(user.palette_entry(L.Dropout))

    def by_key():
        user.click(user.card("relu4"))
        user.enter("A", "dropout")

    results, editor = [], user.window.editor
    on_wire, on_port = user.on_wire_into("fc3"), user.port("relu4", "output")
    drops = (lambda p=position: user.drop_layer(L.Dropout, p) for position in (on_wire, on_port))
    for add_dropout in (by_click, by_key, *drops):
        add_dropout()
        results.append((editor.document, generate(editor.plan)))
        assert undoes_in_one_step(user)
    assert "self.drop1(" in results[0][1]
    assert results == results[:1] * 4


def test_an_unwired_node_can_be_dragged_onto_a_wire(user):
    user.drop_layer(L.Tanh, user.grid(14))
    user.drag(user.card("tanh1"), user.on_wire_into("pool1"))
    assert flow(user.graph).startswith("input conv1 relu1 tanh1 pool1")
    assert user.card("tanh1") == user.grid(3)


def test_a_wire_dropped_on_nothing_asks_for_a_layer_that_can_follow(user):
    user.drag(user.port("fc3", "output"), user.grid(14))
    assert "Input" not in [option.text for option in user.window.canvas.prompts.picker.options]
    user.type("softmax")
    user.press("Return")
    assert (user.feeders("softmax1"), user.feeders("loss")) == (["fc3"], ["fc3"])
    assert (user.port("softmax1", "input") - user.grid(14)).manhattanLength() <= 2
    assert undoes_in_one_step(user)


def test_compatible_ports_are_highlighted_and_the_others_say_why(user):
    good = QColor(user.window.theme.good)
    with user.dragging(user.port("pool2", "output"), user.port("conv1", "input")):
        assert "would make a loop" in user.callout()
        names = ("relu1", "fc2", "relu3", "loss")
        highlighted = [name for name in names if colour_at(user, user.port(name, "input")) == good]
        assert highlighted == ["relu3"]
        user.hover(user.card("fc2"))
        assert "fc2 needs a flat input" in user.callout()
        user.press("Esc")
    assert colour_at(user, user.port("relu3", "input")) != good
    assert not user.window.editor.history.can_undo


def test_escape_cancels_a_move_and_no_command_runs_during_it(user):
    start = user.card("fc3")
    with user.dragging(start, start + QPoint(50, 50)):
        user.press("Del", "Esc")
    assert user.card("fc3") == start
    assert not user.window.editor.history.can_undo


def test_a_rubber_band_selects_and_with_shift_adds(user):
    user.drag(user.grid(14), user.card("fc3"))
    assert user.selected() == {"fc3", "loss"}
    user.drag(user.grid(14), user.card("relu3"), modifier=SHIFT)
    assert user.selected() == {"fc3", "loss", "relu3"}
    user.click(user.grid(14))
    assert user.selected() == set()


def test_snapping_puts_a_card_back_on_the_grid(user):
    user.press("Ctrl+Shift+L")
    user.drag(user.card("loss"), user.grid(14) + QPoint(9, -8))
    assert user.item("loss").box[:2] == (784, 356)


def test_cut_leaves_no_wire_behind_and_one_undo_restores_the_graph(user):
    before = user.graph
    user.click(user.card("relu1"))
    user.press("Ctrl+X")
    assert user.feeders("pool1") == ["conv1"]
    assert len(user.window.canvas.graph.wires) == len(user.graph.wires) == len(before.wires) - 1
    user.press("Ctrl+Z")
    assert user.graph == before


def test_a_block_is_pasted_into_another_window(launch):
    first = launch("resnet-fashion")
    first.click(first.card("block1"))
    first.press("Ctrl+C")
    second = launch()
    second.press("Ctrl+V")
    assert second.selected() == {"block1"}
    assert second.window.editor.document.blocks == first.window.editor.document.blocks
    assert (
        len(second.window.canvas.graph.selection_in(second.item("block1").scene_rect()).nodes) == 1
    )


@pytest.mark.parametrize("text", ["", "[1, 2]", '{"format": "network-playground"}'])
def test_pasting_anything_else_is_explained(user, text):
    QApplication.clipboard().setText(text)
    user.press("Ctrl+V")
    assert "holds no layers" in user.toast()


def test_two_wires_between_the_same_nodes_keep_their_ports(user, tmp_path):
    user.click(user.card("relu4"))
    user.double_click(user.palette_entry(L.Concat))
    user.wire("relu4", "concat1", "second")
    routes = [item.route for w, item in user.window.canvas.graph.wires.items()]
    assert len(set(routes)) == len(routes)
    user.press("Ctrl+Z")
    concat = user.item("concat1").id
    assert [w.target.name for w in user.graph.wires if w.target.node == concat] == ["first"]
    user.press("Ctrl+Shift+Z")
    user.wire("relu3", "concat1", "first")
    user.save_as(tmp_path / "two.playground")
    document = open_project(str(tmp_path / "two.playground")).document
    assert [document.graph.by_id[id].name for id in document.graph.predecessors(concat)] == [
        "relu3",
        "relu4",
    ]
    script = generate(user.window.editor.plan)
    first, second = (
        re.search(rf"(\w+) = self\.{name}\(", script)[1] for name in ("relu3", "relu4")
    )
    assert first != second
    assert f"cat([{first}, {second}]" in script


def test_a_name_is_changed_in_place_and_escape_keeps_the_old_one(user):
    user.double_click(user.card("fc1"))
    user.type("hidden")
    user.press("Return", "F2")
    user.type("never")
    user.press("Esc")
    assert user.feeders("relu3") == ["hidden"]
    assert user.window.canvas.hasFocus()
    assert undoes_in_one_step(user)


def test_a_note_is_written_as_plain_text_saved_while_open_and_removed_by_emptying(user, tmp_path):
    user.press("N")
    user.type("<b>a")
    user.press("Shift+Return")
    user.type("b")
    user.save_as(tmp_path / "noted.playground")
    (note,) = open_project(str(tmp_path / "noted.playground")).document.graph.notes
    assert note.text == "<b>a\nb"
    user.double_click(user.on_canvas(user.window.canvas.graph.notes[note.id].scene_rect().center()))
    user.press("Ctrl+A", "Del", "Return")
    assert user.graph.notes == ()


def test_the_button_on_a_card_repairs_it_and_makes_room(user):
    before = flow(user.graph)
    user.click(user.card("flatten"))
    user.press("Del")
    item = user.item("fc1")
    assert item.summary.button == "Insert Flatten"
    user.click(user.on_canvas(item.pos() + item.button.center()))
    assert (flow(user.graph), placement.tidy_origin(user.graph)) == (before, (0, 0))
    user.press("Ctrl+Z")
    assert "flatten" not in user.graph.names


def test_a_block_is_created_opened_edited_and_closed(user):
    canvas, editor = user.window.canvas, user.window.editor
    user.click(user.card("conv1"))
    user.press("Shift+Right", "Shift+Right")
    user.enter("Ctrl+G", "R&D")
    user.double_click(user.card("block1"))
    assert (editor.scope, flow(user.graph)) == ("R&D", "input conv1 relu1 pool1 output")
    user.wait_until(lambda: user.item("relu1").thumbnail.content)
    user.enter("A", "tanh")
    user.click(user.field("Back to Network"))
    assert (user.selected(), canvas.breadcrumb.isVisible()) == ({"block1"}, False)
    user.press("Ctrl+Z")
    assert editor.scope == "R&D", "Undo shows the graph that it changes."
    user.press("Esc", "Ctrl+Shift+G")
    assert flow(user.graph) == flow(examples.load("lenet-fashion").graph)


def test_a_residual_network_is_built_from_the_keyboard_alone(user):
    user.press("Ctrl+N")
    for line in ("input", "conv2d 8", "relu", "conv2d 16 3 stride=2 pad=1", "batchnorm2d", "add"):
        user.enter("A", line)
    user.type("relu1")
    user.press("Return", "R")
    for line in ("linear 10", "crossentropy"):
        user.enter("A", line)
    user.press("R")
    assert user.window.editor.plan.problems == ()
    assert (user.feeders("add1"), user.feeders("conv3")) == (["bn1", "conv3"], ["relu1"])
    assert user.feeders("fc1") == ["flatten"]
    assert placement.tidy_origin(user.graph) == (0, 0)


def test_the_right_button_pans_or_opens_a_menu_of_applicable_commands(user):
    start = user.card("fc1")
    user.drag(start, start + QPoint(30, 10), RIGHT)
    assert (user.card("fc1"), QApplication.activePopupWidget()) == (start + QPoint(30, 10), None)
    user.drag(user.card("fc1"), user.card("fc1"), RIGHT)
    menu = QApplication.activePopupWidget()
    actions = {action.text().replace("&", ""): action for action in menu.actions()}
    assert "Open Block" not in actions
    user.click_in(menu, menu.actionGeometry(actions["Delete"]).center())
    assert user.feeders("relu3") == ["flatten"]


def test_the_context_menu_opens_again_and_leaves_the_edit_commands_working(user):
    for name in ("fc1", "conv1", "fc1"):
        user.drag(user.card(name), user.card(name), RIGHT)
        menu = QApplication.activePopupWidget()
        assert [action.text() for action in menu.actions()].count("&Delete") == 1
        menu.close()
        user.return_to_window()
    user.press("Del")
    assert user.feeders("relu3") == ["flatten"]


def test_the_minimap_appears_when_the_graph_is_out_of_view_and_a_click_pans_back(user):
    canvas = user.window.canvas
    assert not canvas.minimap.isVisible()
    canvas.pan_to(QPointF(5000, 0))
    user.click(centre(canvas.minimap))
    assert canvas.visible_rect().contains(user.item("flatten").scene_rect())
    user.press("Ctrl+0")
    assert not canvas.minimap.isVisible()
    user.press("Ctrl+Shift+M")
    assert canvas.minimap.isVisible()


def test_cards_follow_the_theme(user):
    corner = user.on_canvas(user.item("fc1").pos() + QPointF(138, 110))
    assert colour_at(user, corner) != QColor(LIGHT.card)
    user.window.theme.set_scheme(LIGHT)
    assert colour_at(user, corner) == QColor(LIGHT.card)


def test_the_diagram_is_saved_as_svg_or_png(user, tmp_path):
    for name in ("net.svg", "net.png"):
        user.press("Ctrl+Shift+D")
        user.give_path(tmp_path / name)
    texts = {element.text for element in ElementTree.parse(tmp_path / "net.svg").iter()}
    assert user.graph.names | {"16×5×5"} <= texts
    assert QImage(str(tmp_path / "net.png")).width() > 2 * 5 * WIDTH


def test_any_document_is_drawn_without_a_window(themed, tmp_path):
    theme, editor = Theme(), Editor()
    editor.load(examples.load("resnet-fashion"))
    save_diagram(tmp_path / "net.png", editor, Snapshot(), theme)
    image = QImage(str(tmp_path / "net.png")).scaled(300, 200)
    colours = [image.pixelColor(x, y).name() for x in range(300) for y in range(0, 200, 5)]
    assert 0.2 < colours.count(theme.card) / len(colours) < 0.6
