"""The quick guide with its list of shortcuts, and the About box."""

from collections import defaultdict
from html import escape
from importlib.metadata import version
from itertools import groupby

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QMainWindow, QTextBrowser, QWidget

from playground.data import BUILT_IN
from playground.ui.theme.schemes import Theme
from playground.ui.widgets import dialogs, menus
from playground.ui.widgets.dialogs import DisposableDialog
from playground.ui.widgets.labels import with_accessible_name
from playground.ui.widgets.layouts import hbox

APP_NAME = "Network Playground"

_SIZE = QSize(880, 620)
_GUIDE = {
    "Build": "Double-click a layer in the palette to add it after the selected one, or drag it to "
    "the canvas; dropped on a wire, it is spliced in. Drag from port to port to wire two layers, "
    "or from a port to empty canvas to search for the next.",
    "By keyboard": "On the canvas, the arrows go from layer to layer. A adds a layer after the "
    "selected one, B starts a branch from it, W wires an input, U uses it again with the same "
    "weights, and R repairs it.",
    "Look around": "Drag the background to select. To pan, drag with the right or middle button, "
    "or with Space held. The wheel zooms, as do + and −. With Ctrl, those scale the whole window.",
    "Repair": "A problem shows on its layer and in the status bar. Click it there for the whole "
    "list. Where the fix is obvious, one button applies it.",
    "Blocks": "Group layers into a block to name them, repeat them and use them again. "
    "Double-click a block to open it, and keep it in the palette for other projects.",
    "Your data": "Drop a table, a text or a folder of images on the window, or paste cells from a "
    "spreadsheet with the Data menu. Check the preview, and you get a network that fits.",
    "Train": "Train runs until you pause it. Zero grad, Forward, Backward and Update run the four "
    "phases of one step by hand. The Training panel has every setting.",
    "Read": "Orange is positive, blue is negative, and magenta is not a finite number. Wires widen "
    "with their gradient. The tabs above the canvas show neurons, layers, weights and results. "
    "Point at anything for exact values, and double-click a weight to plot it.",
    "Debug": "Step node runs a training step one node at a time. Click any number to see how it "
    "was computed. Drag the timeline to go back; a change made there starts a run to compare.",
    "Arrange": "Drag a panel by its dots to move it, stack it on another or float it.",
}


class QuickGuide(DisposableDialog):
    """A one-page guide beside the shortcuts, which are read from the menus to stay up to date."""

    def __init__(self, window: QMainWindow, theme: Theme) -> None:
        super().__init__(window, "Getting Around", _SIZE)
        advice = (f"<p><b>{topic}</b><br>{escape(text)}</p>" for topic, text in _GUIDE.items())
        self.advice = _page("Guide", "".join(advice), theme)
        self.shortcuts = _page("Shortcuts", _shortcut_table(window), theme)
        hbox((self.advice, 5), (self.shortcuts, 4), parent=self, spacing=1)


def _page(name: str, html: str, theme: Theme) -> QTextBrowser:
    page = with_accessible_name(QTextBrowser(), name)
    page.document().setDocumentMargin(2 * theme.margin)
    page.setHtml(html)
    return page


def _shortcut_table(window: QMainWindow) -> str:
    rows: list[str] = []
    with_keys = (command for command in menus.list_commands(window.menuBar()) if command.shortcut)
    for menu, commands in groupby(with_keys, lambda command: command.menu.partition(" / ")[0]):
        rows.append(f'<tr><th align="left">{"<br>" if rows else ""}{escape(menu)}</th></tr>')
        for command in commands:
            title, keys = escape(command.title), escape(command.shortcut)
            rows.append(f'<tr><td>{title}</td><td align="right">{keys}</td></tr>')
    return f'<table width="100%" cellspacing="3">{"".join(rows)}</table>'


def show_credits(parent: QWidget) -> None:
    """Show the app's version, and the credit for each built-in data set."""
    titles: dict[str, list[str]] = defaultdict(list)
    for data in (source.describe() for source in BUILT_IN.values()):
        titles[data.credit].append(data.title)
    credits = "\n\n".join(f"{', '.join(names)}: {credit}" for credit, names in titles.items())
    dialogs.show_message(parent, f"{APP_NAME} {version('network-playground')}", credits)
