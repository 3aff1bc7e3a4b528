"""The one way a command is put in a menu."""

from collections.abc import Callable

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu

from playground.ui.forms import finish_typing
from playground.ui.text import tooltip


def add(
    menu: QMenu, text: str, command: Callable[[], object], *shortcuts: str, tip: str = ""
) -> QAction:
    def trigger() -> None:
        finish_typing()
        command()

    action = menu.addAction(text)
    action.setShortcuts([QKeySequence(keys) for keys in shortcuts])
    if tip:
        keys = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        action.setToolTip(tooltip(f"{tip} ({keys})" if keys else tip))
    action.triggered.connect(trigger)
    return action
