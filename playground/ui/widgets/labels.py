"""Labels and buttons. No label reads its text as HTML: much of it comes from users and files."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QLabel, QPushButton, QSizePolicy, QWidget

_W = TypeVar("_W", bound=QWidget)


class Label(QLabel):
    """A plain-text label. `role` picks one of the style sheet's variants."""

    def __init__(self, text: str = "", role: str = "", *, wrap: bool = False) -> None:
        super().__init__(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
        self.setProperty("role", role)
        if wrap:
            # Otherwise one very long word would widen the whole panel.
            self.setMinimumWidth(1)

    def set_text_or_hide(self, text: str) -> None:
        """Set the text, and hide the label if that is empty."""
        self.setText(text)
        self.setVisible(bool(text))

    def set_role(self, role: str) -> None:
        if role != self.property("role"):
            self.setProperty("role", role)
            self.style().polish(self)


class ElidedLabel(Label):
    """A one-line label that takes the width it is given, and elides text that does not fit.

    It stores and paints its own text, because `QLabel` would lay the whole window out again on each
    change.
    """

    elide_mode = Qt.TextElideMode.ElideRight

    def __init__(self, text: str = "", role: str = "") -> None:
        super().__init__(" ", role)
        self._text = ""
        self.setText(text)
        ignore_width_hint(self)

    def text(self) -> str:
        return self._text

    def setText(self, text: str) -> None:
        if text != self._text:
            self._text = text
            self.setAccessibleDescription(text)
            self.update()

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), self.elide_mode, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), text)


class LiveLabel(ElidedLabel):
    """A label for text that changes every frame. It is as wide as its text, which seldom varies."""

    def __init__(self, role: str = "") -> None:
        super().__init__(role=role)
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)

    def setText(self, text: str) -> None:
        super().setText(text)
        self.ensurePolished()
        self.setFixedWidth(self.fontMetrics().horizontalAdvance(text) + 1)


class LinkLabel(ElidedLabel):
    """A clickable label. Whatever it does must be in a menu too, for the keyboard."""

    clicked = Signal()

    def __init__(self, text: str = "", role: str = "") -> None:
        super().__init__(text, role)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit()


def separator() -> QWidget:
    """A horizontal line between two parts of a panel."""
    line = QFrame()
    line.setProperty("role", "rule")
    line.setFixedHeight(1)
    return line


def with_accessible_name(widget: _W, name: str) -> _W:
    """Give a widget the name that screen readers announce, and return the widget."""
    widget.setAccessibleName(name)
    return widget


def ignore_width_hint(widget: QWidget) -> None:
    """Make a one-line widget take the width that its layout gives it, whatever it holds."""
    widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)


def make_button(
    text: str, tip: str, on_click: Callable[[], object], role: str = "link"
) -> QPushButton:
    """A button with a tooltip. `role` picks one of the style sheet's variants."""
    button = QPushButton(text)
    button.setProperty("role", role)
    button.setToolTip(tip)
    button.clicked.connect(lambda: on_click())
    return button
