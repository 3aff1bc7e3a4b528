"""The searchable list of layers that a network is built from."""

from PySide6.QtCore import QPoint, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QIcon, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import (
    QApplication,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QVBoxLayout,
    QWidget,
)

from playground.model.layers import PALETTE, Family, Layer
from playground.ui.colours import chip
from playground.ui.text import help_of, tooltip
from playground.ui.theme import Theme

_KIND = Qt.ItemDataRole.UserRole
_ROW, _HEADING = 22, 20


class LayerList(QListWidget):
    """Drags with plain mouse events. Unlike `QDrag`, they need no nested event loop."""

    dragged = Signal(object, QPoint)
    """A kind of layer, and the pointer's global position."""
    dropped = Signal(object, QPoint)

    def __init__(self) -> None:
        super().__init__()
        self._held: type[Layer] | None = None
        self._start = QPoint()
        self._dragging = False

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        if event.button() == Qt.MouseButton.LeftButton:
            self._start = event.position().toPoint()
            item = self.itemAt(self._start)
            self._held = item.data(_KIND) if item else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._held is None:
            super().mouseMoveEvent(event)
            return
        travelled = (event.position().toPoint() - self._start).manhattanLength()
        if self._dragging or travelled >= QApplication.startDragDistance():
            self._dragging = True
            self.viewport().setCursor(Qt.CursorShape.ClosedHandCursor)
            self.dragged.emit(self._held, event.globalPosition().toPoint())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if self._dragging:
            self.viewport().unsetCursor()
            self.clearSelection()
            self.dropped.emit(self._held, event.globalPosition().toPoint())
        self._held, self._dragging = None, False


class Palette(QWidget):
    chosen = Signal(object)
    """A kind of layer that was picked by Enter or a double click, and so has no place yet."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.query = QLineEdit(placeholderText="Search layers")
        self.query.setAccessibleName("Search layers")
        self.list = LayerList()
        self.list.setAccessibleName("Layers")
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setIconSize(QSize(10, 10))
        self.entries: dict[type[Layer], QListWidgetItem] = {}
        self._headings: dict[Family, QListWidgetItem] = {}
        for family in Family:
            self._headings[family] = self._add_heading(family, theme)
            for kind in PALETTE:
                if kind.family is family:
                    self.entries[kind] = self._add_entry(kind, theme)

        column = QVBoxLayout(self)
        column.setContentsMargins(8, theme.margin, 8, 0)
        column.setSpacing(2)
        column.addWidget(self.query)
        column.addWidget(self.list)
        self.setMinimumWidth(176)
        self.query.textChanged.connect(self._filter)
        self.list.itemDoubleClicked.connect(self._choose)

    def search(self) -> None:
        self.query.setFocus()
        self.query.selectAll()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Receives the keys that the search field and the list have no use for."""
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            for item in self.list.selectedItems():
                self._choose(item)
        elif event.key() == Qt.Key.Key_Escape:
            self.query.clear()
        elif event.key() == Qt.Key.Key_Down:
            self.list.setFocus()
        else:
            super().keyPressEvent(event)

    def _add_heading(self, family: Family, theme: Theme) -> QListWidgetItem:
        item = QListWidgetItem(family.value, self.list)
        font = theme.font(theme.small - 1, bold=True)
        font.setCapitalization(QFont.Capitalization.AllUppercase)
        item.setFont(font)
        item.setForeground(QColor(theme.muted))
        item.setFlags(Qt.ItemFlag.NoItemFlags)
        item.setTextAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignBottom)
        item.setSizeHint(QSize(0, _HEADING))
        return item

    def _add_entry(self, kind: type[Layer], theme: Theme) -> QListWidgetItem:
        icon = QIcon()
        for mode in (QIcon.Mode.Normal, QIcon.Mode.Selected):
            icon.addPixmap(chip(theme.families[kind.family], 10, 3), mode)
        item = QListWidgetItem(icon, kind.__name__, self.list)
        item.setData(_KIND, kind)
        item.setToolTip(tooltip(help_of(kind)))
        item.setSizeHint(QSize(0, _ROW))
        return item

    def _choose(self, item: QListWidgetItem) -> None:
        self.chosen.emit(item.data(_KIND))
        self.query.clear()

    def _filter(self, query: str) -> None:
        words = query.casefold().split()
        found = [
            kind
            for kind in self.entries
            if all(word in f"{kind.__name__} {kind.family.value}".casefold() for word in words)
        ]
        for kind, item in self.entries.items():
            item.setHidden(kind not in found)
        for family, item in self._headings.items():
            item.setHidden(all(kind.family is not family for kind in found))
        self.list.clearSelection()
        if words and found:
            self.list.setCurrentItem(self.entries[found[0]])
