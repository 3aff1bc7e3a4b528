"""The command search: type a few letters of anything that is in a menu."""

from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtGui import QColor, QKeyEvent
from PySide6.QtWidgets import (
    QFrame,
    QHeaderView,
    QMainWindow,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
)

from playground.ui.plots.axes import Align
from playground.ui.theme.schemes import Theme
from playground.ui.widgets import menus
from playground.ui.widgets.forms import search_field
from playground.ui.widgets.labels import Label
from playground.ui.widgets.layouts import add_items

_WIDTH, _HEIGHT, _TOP_OFFSET = 560, 380, 80
_TITLE, _MENU, _KEYS = range(3)
_NAVIGATION_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


class CommandSearch(QFrame):
    """A popup that filters the menu commands as you type, and runs the selected one."""

    def __init__(self, window: QMainWindow, theme: Theme) -> None:
        super().__init__(window, Qt.WindowType.Popup)
        self._window, self._theme = window, theme
        self.matches: list[menus.MenuCommand] = []
        self.setProperty("role", "popup")
        self.query = search_field("Search commands")
        self.list = QTreeWidget(columnCount=3)
        self.list.setHeaderHidden(True)
        self.list.setRootIsDecorated(False)
        self.list.setAccessibleName("Commands")
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        header = self.list.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(_TITLE, QHeaderView.ResizeMode.Stretch)
        self._no_matches = Label("No command matches.", "muted")
        add_items(QVBoxLayout(self), self.query, self._no_matches, self.list).setSpacing(theme.gap)
        self.query.textChanged.connect(self._fill)
        self.list.itemClicked.connect(self._run)

    def open(self) -> None:
        self.query.clear()
        self._fill()
        self.resize(_WIDTH, _HEIGHT)
        left = (self._window.width() - _WIDTH) // 2
        self.move(self._window.mapToGlobal(QPoint(left, _TOP_OFFSET)))
        self.show()
        self.query.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Handle the keys that the search field ignores."""
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            for item in self.list.selectedItems():
                self._run(item)
        elif event.key() in _NAVIGATION_KEYS:
            self.list.keyPressEvent(event)
            event.accept()
        else:
            super().keyPressEvent(event)

    def _fill(self) -> None:
        commands = list(menus.list_commands(self._window.menuBar()))
        self.matches = menus.search_commands(commands, self.query.text())
        self.list.clear()
        for command in self.matches:
            item = QTreeWidgetItem(self.list, [command.title, command.menu, command.shortcut])
            item.setTextAlignment(_KEYS, Align.AlignRight | Align.AlignVCenter)
            item.setDisabled(not command.action.isEnabled())
            if not item.isDisabled():
                for column in (_MENU, _KEYS):
                    item.setForeground(column, QColor(self._theme.muted))
        if (first := self.list.topLevelItem(0)) and not first.isDisabled():
            self.list.setCurrentItem(first)
        self._no_matches.setVisible(not self.matches)

    def _run(self, item: QTreeWidgetItem) -> None:
        action = self.matches[self.list.indexOfTopLevelItem(item)].action
        if action.isEnabled():
            self.close()
            # Deferred, so that the command finds the focus where it was before the search.
            QTimer.singleShot(0, action, action.trigger)
