"""Widgets that appear on the canvas to take one answer, and then go."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QEvent, QObject, QSize, Qt, Signal
from PySide6.QtGui import QFocusEvent, QIcon, QKeyEvent, QTextCursor
from PySide6.QtWidgets import (
    QApplication,
    QFrame,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QPlainTextEdit,
    QVBoxLayout,
    QWidget,
)

from playground.errors import UserError
from playground.ui.colours import chip
from playground.ui.labels import Label
from playground.ui.theme import Theme

_ENTER = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
_BROWSING = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)
_MODIFIERS = (Qt.Key.Key_Control, Qt.Key.Key_Shift, Qt.Key.Key_Alt, Qt.Key.Key_Meta)
_PICKER = QSize(290, 270)
_ROW = 22


def _framed(selector: str, theme: Theme) -> str:
    edge = f"border: 1px solid {theme.accent}; border-radius: {theme.radius}px"
    return f"{selector} {{ background: {theme.panel}; {edge}; padding: 0; }}"


class InPlace(QPlainTextEdit):
    """Text typed where it will stand. Enter or leaving accepts it, and Esc does not."""

    closed = Signal()

    def __init__(self, parent: QWidget, theme: Theme) -> None:
        super().__init__(parent)
        self._theme = theme
        self._accept: Callable[[str], object] | None = None
        self._lines = False
        self.setTabChangesFocus(True)
        self.document().setDocumentMargin(5)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.hide()

    def begin(
        self, name: str, text: str, size: QSize, accept: Callable[[str], object], *, lines: bool
    ) -> None:
        """With `lines`, Shift+Enter starts a new one."""
        self.finish()
        self._accept, self._lines = accept, lines
        modes, bars = QPlainTextEdit.LineWrapMode, Qt.ScrollBarPolicy
        self.setLineWrapMode(modes.WidgetWidth if lines else modes.NoWrap)
        self.setVerticalScrollBarPolicy(
            bars.ScrollBarAsNeeded if lines else bars.ScrollBarAlwaysOff
        )
        self.setStyleSheet(_framed("QPlainTextEdit", self._theme))
        self.setAccessibleName(name)
        self.setPlaceholderText(f"{name}. Shift+Enter starts a new line." if lines else name)
        self.setPlainText(text)
        self.resize(size.width(), max(size.height(), self.fontMetrics().height() + 14))
        if lines:
            self.moveCursor(QTextCursor.MoveOperation.End)
        else:
            self.selectAll()

    def finish(self) -> None:
        accept = self._accept
        self.abandon()
        if accept:
            accept(self.toPlainText())

    def abandon(self) -> None:
        if self._accept:
            self._accept = None
            if self.hasFocus():
                self.closed.emit()
            self.hide()

    def event(self, event: QEvent) -> bool:
        handled = super().event(event)
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            if event.key() == Qt.Key.Key_Escape:
                event.accept()
            elif not event.isAccepted() and event.key() not in (*_MODIFIERS, *_BROWSING, *_ENTER):
                commands = Qt.KeyboardModifier.ControlModifier
                if event.modifiers() & commands:  # Save, for one, must see what has been typed.
                    self.finish()
        return handled

    def keyPressEvent(self, event: QKeyEvent) -> None:
        shifted = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        if event.key() == Qt.Key.Key_Escape:
            self.abandon()
        elif event.key() not in _ENTER:
            super().keyPressEvent(event)
        elif self._lines and shifted:
            self.insertPlainText("\n")
        else:
            self.finish()
        event.accept()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self.finish()


class Option(NamedTuple):
    text: str
    about: str
    colour: str
    choose: Callable[[], object]
    preview: Callable[[], object] | None = None


class Picker(QFrame):
    """A search field over a list. `find` may raise `UserError` to say what is wrong."""

    closed = Signal()

    def __init__(self, parent: QWidget, theme: Theme) -> None:
        super().__init__(parent)
        self._theme = theme
        self._find: Callable[[str], Sequence[Option]] | None = None
        self.options: Sequence[Option] = ()
        self.title, self.about = Label(role="caption"), Label(role="caption", wrap=True)
        self.query, self.list = QLineEdit(), QListWidget()
        self.query.setAccessibleName("Search")
        self.list.setAccessibleName("Matches")
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setIconSize(QSize(10, 10))
        self.list.setUniformItemSizes(True)
        self.about.setAlignment(Qt.AlignmentFlag.AlignTop)
        column = QVBoxLayout(self)
        column.setContentsMargins(8, 6, 8, 6)
        column.setSpacing(4)
        for widget in (self.title, self.query, self.list, self.about):
            column.addWidget(widget)
        self.setObjectName("picker")
        self.setFocusProxy(self.query)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.hide()
        self.query.installEventFilter(self)
        self.query.textEdited.connect(self._fill)
        self.list.currentRowChanged.connect(self._describe)
        self.list.itemClicked.connect(self._choose)

    def begin(self, title: str, example: str, find: Callable[[str], Sequence[Option]]) -> None:
        self._find = find
        self.setStyleSheet(_framed("#picker", self._theme))
        self.setAccessibleName(title)
        self.setFixedSize(_PICKER.boundedTo(self.parentWidget().size() - QSize(8, 8)))  # type: ignore[union-attr]
        elided = Qt.TextElideMode.ElideMiddle
        self.title.setText(self.fontMetrics().elidedText(title, elided, self.width()))
        self.query.setPlaceholderText(example)
        self.query.clear()
        self._fill("")

    def abandon(self) -> None:
        if self._find:
            self._find = None
            self.closed.emit()
            self.hide()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QFocusEvent) and event.lostFocus():
            if event.reason() != Qt.FocusReason.PopupFocusReason:
                self.abandon()
        elif isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            if event.key() in _BROWSING:
                QApplication.sendEvent(self.list, event)
            elif event.key() in _ENTER:
                self._choose()
            elif event.key() == Qt.Key.Key_Escape:
                self.abandon()
            else:
                return False
            event.accept()
            return True
        return False

    def _fill(self, query: str) -> None:
        assert self._find
        self.list.clear()
        try:
            self.options, complaint = self._find(query), "Nothing matches."
        except UserError as error:
            self.options, complaint = (), str(error)
        icons = {colour: _icon(colour) for colour in {option.colour for option in self.options}}
        for option in self.options:
            QListWidgetItem(icons[option.colour], option.text, self.list).setSizeHint(
                QSize(0, _ROW)
            )
        self.about.setText(complaint)
        self.list.setCurrentRow(0)

    def _describe(self, row: int) -> None:
        if 0 <= row < len(self.options):
            option = self.options[row]
            self.about.setText(option.about)
            if option.preview:
                option.preview()

    def _choose(self) -> None:
        if self.options:
            option = self.options[self.list.currentRow()]
            self.abandon()
            option.choose()


def _icon(colour: str) -> QIcon:
    icon = QIcon()
    for mode in (QIcon.Mode.Normal, QIcon.Mode.Selected):
        icon.addPixmap(chip(colour, 10, 3), mode)
    return icon
