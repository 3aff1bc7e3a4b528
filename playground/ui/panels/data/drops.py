"""Files dropped anywhere on a window."""

from pathlib import Path

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QWidget

_DRAGGING = (QEvent.Type.DragEnter, QEvent.Type.DragMove, QEvent.Type.Drop)


class FileDropFilter(QObject):
    """Catches file drops on the native window, before any canvas or text field gets them."""

    dropped = Signal(list)
    """Emitted with a list of paths."""

    def watch(self, widget: QWidget) -> None:
        """Catch drops on a widget whenever it is shown as a window, as a floating dock is."""
        widget.setAcceptDrops(True)
        widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show and isinstance(watched, QWidget):
            if watched.isWindow():
                watched.windowHandle().installEventFilter(self)
        elif event.type() in _DRAGGING and isinstance(event, QDropEvent):
            return self._handle_drag(event)
        return False

    def _handle_drag(self, event: QDropEvent) -> bool:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        if paths:
            # If the drop counted as a move, the file manager would delete the original.
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()
            if event.type() == QEvent.Type.Drop:
                # The program that is dragging waits until this event is over.
                QTimer.singleShot(0, self, lambda: self.dropped.emit(paths))
        return bool(paths)
