"""The base class of plots that show a value under the mouse pointer."""

from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QWidget


class HoverWidget(QWidget):
    """A widget that tracks the pointer's position.

    It stores the position and not the value there, which changes while the pointer rests.
    """

    pointer_moved = Signal()
    clicked = Signal(bool)
    """Emitted on a left click. The argument is true for the second click of a double click."""
    dragged = Signal()
    """Emitted when the pointer moves with the left button held."""

    def __init__(self) -> None:
        super().__init__()
        self.pointer: QPointF | None = None
        self.setMouseTracking(True)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._set_pointer(event.position())
        if event.buttons() & Qt.MouseButton.LeftButton:
            self.dragged.emit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._set_pointer(event.position())
            self.clicked.emit(event.type() == QEvent.Type.MouseButtonDblClick)

    def leaveEvent(self, event: QEvent) -> None:
        self._set_pointer(None)

    def _set_pointer(self, pointer: QPointF | None) -> None:
        self.pointer = pointer
        self.pointer_moved.emit()
        self.update()
