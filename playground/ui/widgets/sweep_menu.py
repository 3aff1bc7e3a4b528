"""The "Sweep This" entry in the context menu of every setting's field."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, QPoint, Qt, Signal
from PySide6.QtWidgets import QLineEdit, QMenu, QWidget

from playground.app.editor import Editor
from playground.model.named_settings import named_settings
from playground.schema import Record


class SweepRequests(QObject):
    """A child of a window whose settings can be swept. Fields find it through their parents."""

    requested = Signal(str)
    """Carries the setting's dotted name."""

    def __init__(self, editor: Editor, window: QWidget) -> None:
        super().__init__(window)
        self._editor = editor

    def name_of(self, record: Record, setting: str) -> str | None:
        """Name a setting of one of the document's records. A layer must be the selected one."""
        node = self._editor.selected_node
        places = None, node and (self._editor.scope, node.id)
        for name, each in named_settings(self._editor.document).items():
            if each.record is record and each.setting.name == setting and each.part.node in places:
                return name
        return None


def offer_sweep(widget: QWidget, record: Callable[[], Record], setting: str) -> None:
    """Give a widget a context menu for sweeping a setting of the record that it shows."""
    widget.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
    widget.customContextMenuRequested.connect(partial(_show_menu, widget, record, setting))


def _show_menu(widget: QWidget, record: Callable[[], Record], setting: str, at: QPoint) -> None:
    menu = widget.createStandardContextMenu() if isinstance(widget, QLineEdit) else QMenu(widget)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    window = widget
    while parent := window.parentWidget():  # A floating panel is a window of its own.
        window = parent
    requests = window.findChild(SweepRequests)
    if requests and (name := requests.name_of(record(), setting)):
        others = menu.actions()
        sweep = menu.addAction("S&weep This…")
        sweep.triggered.connect(lambda: requests.requested.emit(name))
        if others:
            menu.insertAction(others[0], sweep)
            menu.insertSeparator(others[0])
    if menu.isEmpty():
        menu.deleteLater()
    else:
        menu.popup(widget.mapToGlobal(at))
