"""What the tests of the panels share."""

from PySide6.QtWidgets import QApplication

from playground import layers as L
from playground.model.document import Document
from playground.model.presets.builtin_blocks import RESIDUAL
from playground.ui.widgets import menus
from tests.playground.documents import chain, classifier


def network(*layers, **parts):
    return Document(chain(L.Input(), *layers), **parts)


def residual_network(repeat=1):
    """Its block is called Mine, and the one use of that block1."""
    layers = L.Conv2d(out_channels=2, stride=4), L.Block("Mine", repeat)
    return classifier(*layers, blocks={"Mine": RESIDUAL.body})


def start(user, document):
    user.window.run.new(document)
    QApplication.processEvents()


def select(user, name):
    editor = user.window.editor
    editor.reveal((*editor.path, next(n.id for n in editor.graph.nodes if n.name == name)))
    QApplication.processEvents()


def command(user, words):
    """Run a command by way of the search."""
    user.press("Ctrl+K")
    user.type(words)
    user.press("Return")
    QApplication.processEvents()
    user.return_to_window()


def pick_from_popup(user, title):
    menu = QApplication.activePopupWidget()
    action = next(each.action for each in menus.list_commands(menu) if each.title == title)
    menu.setActiveAction(action)
    user.press("Return")
    user.return_to_window()


def cells(table):
    model = table.model()
    columns = range(model.columnCount())
    return [[model.index(row, c).data() for c in columns] for row in range(model.rowCount())]


def click_cell(user, table, row):
    index = table.model().index(row, 0)
    table.scrollTo(index)
    user.click(table.viewport().mapToGlobal(table.visualRect(index).center()))
