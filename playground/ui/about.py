"""What the Help menu says."""

from importlib.metadata import version

from PySide6.QtWidgets import QWidget

from playground.data import SOURCES
from playground.ui import dialogs

NAME = "Network Playground"

_GUIDE = """\
Build: drag layers from the palette, then drag from one port to another to wire them. \
Click a layer to edit it, or a layer or wire and Delete to remove it. Ctrl+click selects several.

Look around: drag the background to pan and turn the wheel to zoom. Ctrl+0 shows everything.

Train: F5 starts and pauses. F6 to F9 run the four phases of one step by hand: \
zero grad, forward, backward, update.

Read: orange is positive, blue is negative, and magenta is not a finite number. \
The bar on a layer compares its gradient with the largest layer's. \
Choose a parameter in the table and point at its pictures for exact values."""


def show_guide(parent: QWidget) -> None:
    dialogs.tell(parent, "Getting around", _GUIDE)


def show_credits(parent: QWidget) -> None:
    data = [source().describe() for source in SOURCES.values()]
    credits = "\n\n".join(f"{each.title}: {each.credit}" for each in data)
    dialogs.tell(parent, f"{NAME} {version('network-playground')}", credits)
