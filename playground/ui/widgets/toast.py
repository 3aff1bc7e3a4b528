"""A message that floats over a widget for a few seconds."""

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtWidgets import QWidget

from playground.ui.theme.schemes import Theme
from playground.ui.widgets.labels import Label

_READING_MS_PER_LETTER = 50
_MIN_MS = 2500


class Toast(Label):
    """A message near the bottom of a widget, shown for longer the longer it is."""

    def __init__(self, parent: QWidget, theme: Theme) -> None:
        super().__init__(role="toast", wrap=True)
        self._parent, self._margin = parent, theme.margin
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self.hide)
        self.setParent(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.hide()
        parent.installEventFilter(self)

    def show_message(self, message: str) -> None:
        self.setText(message)
        self._reposition()
        self.show()
        self.raise_()
        self._timer.start(_MIN_MS + _READING_MS_PER_LETTER * len(message))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._reposition()
        return False

    def _reposition(self) -> None:
        self.setWordWrap(False)
        width = min(self.sizeHint().width(), self._parent.width() - 2 * self._margin)
        self.setWordWrap(True)
        height = self.heightForWidth(width)
        left = (self._parent.width() - width) // 2
        top = self._parent.height() - height - 3 * self._margin  # Clear of a page's caption.
        self.setGeometry(left, top, width, height)
