"""What the Help menu says."""

from collections import defaultdict
from html import escape
from importlib.metadata import version
from itertools import groupby

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QDialog, QHBoxLayout, QMainWindow, QTextBrowser, QWidget

from playground.data import BUILT_IN
from playground.ui.theme.schemes import Theme
from playground.ui.widgets import dialogs, menus

APP_NAME = "Network Playground"

_SIZE = QSize(880, 620)
_GUIDE = {
    "Build": "Double-click a layer in the palette to add it after the selected one, or drag it to "
    "the canvas; dropped on a wire, it is spliced in. Drag from port to port to wire two layers, "
    "or from a port to empty canvas to search for the next.",
    "By keyboard": "On the canvas, the arrows go from layer to layer. A adds a layer after the "
    "selected one, B starts a branch from it, W wires its input and R repairs it.",
    "Look around": "Drag the background to select. To pan, drag with the right or middle button, "
    "or with Space held. The wheel zooms.",
    "Repair": "A problem shows on its layer and in the status bar. Click it there for the whole "
    "list. Where the cure is obvious, one button applies it.",
    "Blocks": "Group layers into a block to name them, repeat them and use them again. "
    "Double-click a block to open it, and keep it in the palette for other projects.",
    "Your data": "Drop a table, a text or a folder of images on the window, or paste cells from a "
    "spreadsheet with the Data menu. Check the preview, and you get a network that fits.",
    "Train": "Train runs until you pause it. Zero grad, Forward, Backward and Update run the four "
    "phases of one step by hand. The Training panel has every setting.",
    "Read": "Orange is positive, blue is negative, and magenta is not a finite number. Wires widen "
    "with their gradient. The tabs above the canvas show neurons, layers, weights and results. "
    "Point at anything for exact values, and double-click a weight to plot it.",
    "Debug": "Step node walks through one training step. Click any number to see the arithmetic "
    "that made it. Drag the timeline to go back; a change made there starts a run to compare.",
    "Arrange": "Drag a panel by its dots to move it, stack it on another or float it.",
}


class QuickGuide(QDialog):
    """The shortcuts are read from the menus, so the list cannot go out of date."""

    def __init__(self, window: QMainWindow, theme: Theme) -> None:
        super().__init__(window)
        self.setWindowTitle("Getting Around")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        advice = (f"<p><b>{topic}</b><br>{escape(text)}</p>" for topic, text in _GUIDE.items())
        self.advice = _page("Guide", "".join(advice), theme)
        self.shortcuts = _page("Shortcuts", _shortcut_table(window), theme)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(1)
        row.addWidget(self.advice, 5)
        row.addWidget(self.shortcuts, 4)
        self.resize(_SIZE.boundedTo(window.screen().availableSize() * 0.92))


def _page(name: str, html: str, theme: Theme) -> QTextBrowser:
    page = QTextBrowser()
    page.setAccessibleName(name)
    page.document().setDocumentMargin(2 * theme.margin)
    page.setHtml(html)
    return page


def _shortcut_table(window: QMainWindow) -> str:
    rows: list[str] = []
    keyed = (command for command in menus.list_commands(window.menuBar()) if command.shortcut)
    for menu, commands in groupby(keyed, lambda command: command.menu.partition(" / ")[0]):
        rows.append(f'<tr><th align="left">{"<br>" * bool(rows)}{escape(menu)}</th></tr>')
        rows += (
            f'<tr><td>{escape(each.title)}</td><td align="right">{escape(each.shortcut)}</td></tr>'
            for each in commands
        )
    return f'<table width="100%" cellspacing="3">{"".join(rows)}</table>'


def show_credits(parent: QWidget) -> None:
    titles: dict[str, list[str]] = defaultdict(list)
    for data in (source.describe() for source in BUILT_IN.values()):
        titles[data.credit].append(data.title)
    credits = "\n\n".join(f"{', '.join(names)}: {credit}" for credit, names in titles.items())
    dialogs.show_message(parent, f"{APP_NAME} {version('network-playground')}", credits)
