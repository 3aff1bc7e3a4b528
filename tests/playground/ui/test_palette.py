import pytest
from PySide6.QtCore import QPoint

from playground import layers as L
from playground.model.document import Document
from playground.model.editing.palette import Shortlist
from playground.model.presets.builtin_blocks import RESIDUAL
from playground.project import codec
from tests.playground.ui.panels import network, pick_from_popup, residual_network, select, start


def listed(user):
    return [
        title for title, item in user.window.layer_palette.entries.items() if not item.isHidden()
    ]


def choose_from_context_menu(user, title, choice):
    palette = user.window.layer_palette
    position = palette.list.visualItemRect(palette.entries[title]).center()
    palette.list.customContextMenuRequested.emit(QPoint(position))
    pick_from_popup(user, choice)


def test_every_layer_is_listed_with_its_help(user):
    entries = user.window.layer_palette.entries
    assert {kind.__name__ for kind in L.PALETTE} <= entries.keys()
    assert all(word in entries["ReLU"].toolTip() for word in ("Formula", "Shapes", "Use", "max"))


def test_a_family_collapses_by_mouse_and_keyboard_and_that_is_remembered(launch, stored):
    user = launch(preferences=stored())
    palette = user.window.layer_palette
    assert "Linear" in listed(user)
    assert "LSTM" not in listed(user)
    user.click_row(palette.list, palette.headings[Shortlist.COMMON])
    assert "Linear" not in listed(user)
    user.press("Right")
    assert "Linear" in listed(user)
    user.click_row(palette.list, palette.headings[L.Family.RECURRENT])
    assert "LSTM" in listed(launch(preferences=stored()))


def test_what_a_first_network_needs_is_in_sight_on_a_small_screen(user):
    user.window.resize(1366, 740)
    user.settle()
    palette = user.window.layer_palette
    for title in ("Input", "Linear", "Conv2d", "ReLU", "CrossEntropyLoss", "MSELoss"):
        row = palette.list.visualItemRect(palette.entries[title])
        assert not row.isEmpty() and row.bottom() < palette.list.viewport().height(), title


def test_search_finds_layers_in_collapsed_families_and_opens_a_closed_palette(user):
    user.press("Ctrl+1", "Ctrl+F")
    user.type("relu")
    assert listed(user)[:4] == ["ReLU", "ReLU6", "LeakyReLU", "PReLU"]
    user.press("Down", "Return")
    assert user.window.editor.selected_node.layer == L.ReLU6()


def test_a_search_that_finds_nothing_says_so_and_adds_nothing(user):
    before = user.graph
    user.press("Ctrl+F")
    user.type("zzz")
    user.press("Return")
    assert user.window.layer_palette.no_matches.isVisible()
    assert user.graph == before


def test_a_kept_block_outlives_its_project_and_its_window_until_it_is_removed(launch, stored):
    user = launch(preferences=stored())
    start(user, residual_network(repeat=3))
    assert "Mine" in listed(user)
    select(user, "block1")
    user.click(user.window.inspector.layer.block.keep)

    later = launch(preferences=stored())
    fragment = later.window.layer_palette.entries["Mine"].entry.fragment
    assert fragment.blocks == {"Mine": RESIDUAL.body}
    assert fragment.graph.nodes[0].layer == L.Block("Mine")
    choose_from_context_menu(later, "Mine", "Remove from Palette")
    assert "Mine" not in listed(later)
    assert not stored().values_in("blocks")


@pytest.mark.parametrize("text", ["{", codec.encode(Document()).decode()], ids=["cut", "empty"])
def test_a_corrupt_kept_block_is_skipped(launch, stored, text):
    stored().set("blocks/00", text)
    user = launch(preferences=stored())
    assert user.window.editor.library_blocks == []
    start(user, residual_network())
    choose_from_context_menu(user, "Mine", "Keep in Palette")
    assert len(user.window.editor.library_blocks) == 1


def test_only_an_unused_block_can_be_removed_from_the_project(user):
    start(user, residual_network())
    choose_from_context_menu(user, "Mine", "Remove from Project")
    assert "in use" in user.toast()
    start(user, network(blocks={"Mine": RESIDUAL.body}))
    choose_from_context_menu(user, "Mine", "Remove from Project")
    assert "Mine" not in listed(user)
    user.press("Ctrl+Z")
    assert "Mine" in listed(user)


def test_a_rare_layer_is_listed_only_by_a_search(user):
    user.window.layer_palette.set_collapsed(L.Family.NORM, False)
    assert "Dropout" in listed(user)
    assert "DropPath" not in listed(user)
    user.press("Ctrl+F")
    user.type("stochastic depth")
    assert listed(user) == ["DropPath"]
