import ast
from collections import Counter
from itertools import pairwise
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible, QAction, QKeySequence, QShortcut
from PySide6.QtWidgets import QApplication, QComboBox, QHeaderView, QMenu, QWidget

from playground.project import examples
from playground.ui.help.about import QuickGuide
from playground.ui.help.gallery import ExampleGallery
from playground.ui.widgets import menus
from tests.playground.ui.panels import command, residual_network, select, start

DOCUMENTED = {
    "A": "Add Layer…",
    "B": "Add Branch…",
    "W": "Wire Input…",
    "N": "Add Note…",
    "R": "Repair",
    "Del": "Delete",
    "Return": "Open Block",
    "Esc": "Close Block",
    "Right": "Select Next",
    "Left": "Select Previous",
    "Up": "Select Above",
    "Down": "Select Below",
    "Shift+Right": "Also Select Next",
    "Ctrl+X": "Cut",
    "Ctrl+C": "Copy",
    "Ctrl+V": "Paste",
    "Ctrl+D": "Duplicate",
    "Ctrl+Z": "Undo",
    "Ctrl+G": "Group into Block…",
    "Ctrl+L": "Tidy Layout",
    "Ctrl+J": "Go to Canvas",
    "Ctrl+0": "Fit Network",
    "Ctrl+8": "Output",
    "Ctrl+9": "Data",
    "Alt+1": "Network",
    "Alt+2": "Neurons",
    "Alt+3": "Layers",
    "Alt+4": "Weights",
    "Alt+5": "Results",
    "Alt+Left": "One Step Earlier",
    "Alt+Right": "One Step Later",
    "Ctrl+.": "Next Sample",
    "Ctrl+,": "Previous Sample",
    "Ctrl+[": "Slower",
    "Ctrl+]": "Faster",
    "Ctrl+B": "Break at Layer",
    "Ctrl+E": "Export…",
    "Ctrl+K": "Search Commands…",
    "Ctrl+Shift+O": "Open Data…",
    "Ctrl+Shift+V": "Paste Table",
    "F1": "Getting Around, and Shortcuts",
    "Shift+F1": "Manual",
    "F2": "Rename…",
    "F4": "Show Gradients",
    "F5": "Train",
    "Shift+F5": "Reset",
    "F6": "Zero grad",
    "F7": "Forward",
    "F8": "Backward",
    "F9": "Update",
    "F10": "Step node",
    "Ctrl+F10": "Step Back",
}


def all_commands(user):
    return list(menus.list_commands(user.window.menuBar()))


def test_nothing_calls_qaction_menu_which_deletes_the_menu_in_older_pyside():
    uses = [
        f"{path.name}:{node.lineno}"
        for path in Path(menus.__file__).parents[1].rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "menu"
    ]
    assert uses == []


def test_every_shortcut_is_in_a_menu_and_no_two_are_the_same(user):
    listed = {entry.action for entry in all_commands(user)}
    keyed = {action for action in user.window.findChildren(QAction) if action.shortcuts()}
    assert keyed <= listed
    assert not user.window.findChildren(QShortcut)
    keys = Counter(keys.toString() for action in listed for keys in action.shortcuts())
    assert {"Ctrl+Z", "Ctrl+K", "F5"} <= keys.keys()
    assert [key for key, count in keys.items() if count > 1] == []


def test_the_documented_shortcuts_keep_their_commands(user):
    titles = {
        keys.toString(): entry.title
        for entry in all_commands(user)
        for keys in entry.action.shortcuts()
    }
    assert {keys: titles.get(keys) for keys in DOCUMENTED} == DOCUMENTED


def test_no_two_entries_of_a_menu_share_a_mnemonic(user):
    for menu in (user.window.menuBar(), *user.window.findChildren(QMenu)):
        letters = (QKeySequence.mnemonic(action.text()).toString() for action in menu.actions())
        shared = [key for key, count in Counter(letters).items() if key and count > 1]
        assert shared == [], [action.text() for action in menu.actions()]


def test_the_search_finds_every_command_by_its_title(user):
    search = user.window.search
    user.press("Ctrl+Shift+P")
    for entry in all_commands(user):
        search.query.setText(entry.title)
        assert entry in search.matches
    user.press("Esc")
    assert not search.isVisible()


def test_the_search_runs_the_best_match_or_the_selected_one(user):
    command(user, "forw")
    user.settle()
    assert user.window.status.progress.text().startswith("Paused after forward")
    user.press("Ctrl+K")
    user.type("window ctrl+")
    user.press("Down", "Return")
    user.wait_until(lambda: not user.window.plots.isVisible())


def test_a_disabled_command_is_listed_but_not_run(user):
    user.press("Ctrl+K")
    user.type("keep in")
    user.press("Return")
    assert [entry.title for entry in user.window.search.matches] == ["Keep in Palette"]
    assert user.window.search.isVisible()
    user.press("Esc")


def test_pasting_a_table_from_an_empty_clipboard_says_so(user):
    QApplication.clipboard().clear()
    user.press("Ctrl+Shift+V")
    assert user.toast().startswith("There is no table to paste.")


def test_the_guide_lists_the_real_shortcuts(user):
    user.press("F1")
    lines = user.window.findChild(QuickGuide).shortcuts.toPlainText().splitlines()
    pairs = set(pairwise(lines))
    assert {
        (entry.title, entry.shortcut) for entry in all_commands(user) if entry.shortcut
    } <= pairs
    assert ("Save", "Ctrl+S") in pairs


def test_the_gallery_shows_every_example_and_opens_the_one_clicked(user):
    user.press("Ctrl+Shift+E")
    gallery = user.dialog(ExampleGallery)
    assert list(gallery.cards) == examples.names()
    for card in gallery.cards.values():
        image = card.picture.grab().toImage()
        assert len({image.pixel(x, y) for x in range(0, 250, 3) for y in range(0, 110, 3)}) > 10
        assert card.sentence.text().endswith(".")
        assert card.sentence.height() >= card.sentence.heightForWidth(card.sentence.width())
    name = examples.names()[1]
    user.click(gallery.cards[name].picture)
    assert user.window.editor.document == examples.load(name)
    assert QApplication.activeModalWidget() is None


def test_every_control_has_an_accessible_name(user):
    start(user, residual_network())
    select(user, "block1")
    user.window.canvas.setFocus()
    names = set()
    inside_the_block = "Return", "Right", "Right"
    dialogs = "Ctrl+K", "Esc", "Ctrl+Shift+E", "Esc", "F1"
    for keys in (
        *(f"Ctrl+{n}" for n in (4, 5, 6, 7, 8, 9, 3)),
        "Ctrl+J",
        *inside_the_block,
        *dialogs,
    ):
        user.press(keys)
        if keys == "Esc":
            user.return_to_window()
        for widget in filter(is_control, user.window.findChildren(QWidget)):
            assert spoken_name(widget), (keys, widget)
            names.add(spoken_name(widget))
    assert {"Code", "Seed", "Block name", "Kernel size", "Search commands", "Shortcuts"} <= names


def is_control(widget):
    is_part = widget.focusProxy() or isinstance(widget, QHeaderView)
    return widget.isVisible() and widget.focusPolicy() != Qt.FocusPolicy.NoFocus and not is_part


def spoken_name(widget):
    """The name that a screen reader gives. For a combo box, Qt would give its value instead."""
    if isinstance(widget, QComboBox):
        return widget.accessibleName()
    return QAccessible.queryAccessibleInterface(widget).text(QAccessible.Text.Name)
