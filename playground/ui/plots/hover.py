"""The base of pictures that can be read by pointing at them."""

from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QWidget


class HoverWidget(QWidget):
    """Remembers where the pointer is, not what was under it, since that changes while it rests."""

    pointer_moved = Signal()
    clicked = Signal(bool)
    """With the left button. True for the second click of a double click."""

    def __init__(self) -> None:
        super().__init__()
        self.pointer: QPointF | None = None
        self.setMouseTracking(True)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._set_pointer(event.position())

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
