"""Helpers for the tests of the panels."""

from PySide6.QtWidgets import QApplication

from playground import layers as L
from playground.model.document import Document
from playground.model.presets.builtin_blocks import RESIDUAL
from playground.training.replay.breakpoints import StepBreakpoint
from playground.ui.panels.health import FindingCard
from playground.ui.panels.problems import ProblemCard
from playground.ui.widgets import menus
from tests.playground.documents import chain, classifier


def network(*layers, **parts):
    return Document(chain(L.Input(), *layers), **parts)


def residual_network(repeat=1):
    """A classifier with one node, block1, that uses a residual block called Mine."""
    layers = L.Conv2d(out_channels=2, stride=4), L.Block("Mine", repeat)
    return classifier(*layers, blocks={"Mine": RESIDUAL.body})


def start(user, document):
    user.window.run.new(document)
    QApplication.processEvents()


def rest(user):
    """Wait until the worker has finished its requests and any task."""
    user.settle()
    user.wait_until(lambda: user.window.run.is_up_to_date and not user.snapshot.task)
    user.settle()


def train_to(user, step):
    """Train to exactly this step. `User.train` goes on until the window has seen its goal."""
    user.window.focus.toggle_breakpoint(StepBreakpoint(step))
    user.press("F5")
    user.wait_until(lambda: user.snapshot.step == step and not user.window.run.is_running)
    user.window.focus.toggle_breakpoint(StepBreakpoint(step))
    rest(user)


def select(user, name):
    editor = user.window.editor
    editor.reveal((*editor.path, next(node.id for node in editor.graph.nodes if node.name == name)))
    QApplication.processEvents()


def command(user, query):
    """Run a command through the command search."""
    user.press("Ctrl+K")
    user.type(query)
    user.press("Return")
    QApplication.processEvents()
    user.return_to_window()


def pick_from_popup(user, title):
    menu = QApplication.activePopupWidget()
    action = next(command.action for command in menus.list_commands(menu) if command.title == title)
    menu.setActiveAction(action)
    user.press("Return")
    user.return_to_window()


def cards(card_list):
    """The problem or finding cards that a list shows."""
    children = (
        child for child in card_list.children() if isinstance(child, ProblemCard | FindingCard)
    )
    return [card for card in children if not card.isHidden()]


def cells(table):
    model = table.model()
    columns = range(model.columnCount())
    return [
        [model.index(row, column).data() for column in columns] for row in range(model.rowCount())
    ]


def click_cell(user, table, row):
    index = table.model().index(row, 0)
    table.scrollTo(index)
    user.click(table.viewport().mapToGlobal(table.visualRect(index).center()))
