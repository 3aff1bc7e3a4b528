"""Temporary input widgets on the canvas: an inline text editor and a searchable list."""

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
    QWidget,
)

from playground.errors import UserError
from playground.ui.theme.colours import swatch_pixmap
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.labels import Label
from playground.ui.widgets.layouts import vbox

_ENTER_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
_NAVIGATION_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)
_MODIFIER_KEYS = (Qt.Key.Key_Control, Qt.Key.Key_Shift, Qt.Key.Key_Alt, Qt.Key.Key_Meta)
_EDITING_KEYS = (*_MODIFIER_KEYS, *_NAVIGATION_KEYS, *_ENTER_KEYS)
_PICKER_SIZE = QSize(290, 270)
_ROW_HEIGHT = 22


def _frame_style(selector: str, theme: Theme) -> str:
    border = f"border: 1px solid {theme.accent}; border-radius: {theme.radius}px"
    return f"{selector} {{ background: {theme.panel}; {border}; padding: 0; }}"


class InlineEditor(QPlainTextEdit):
    """Edits a name or note in place. Enter or losing focus commits the text; Esc cancels."""

    closed = Signal()

    def __init__(self, parent: QWidget, theme: Theme) -> None:
        super().__init__(parent)
        self._theme = theme
        self._accept: Callable[[str], object] | None = None
        self._is_multiline = False
        self.setTabChangesFocus(True)
        self.document().setDocumentMargin(5)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.hide()

    def begin(
        self, name: str, text: str, size: QSize, accept: Callable[[str], object], *, multiline: bool
    ) -> None:
        """Start editing `text`. With `multiline`, Shift+Enter inserts a line break."""
        self.commit()
        self._accept, self._is_multiline = accept, multiline
        modes, policy = QPlainTextEdit.LineWrapMode, Qt.ScrollBarPolicy
        self.setLineWrapMode(modes.WidgetWidth if multiline else modes.NoWrap)
        scroll_bar = policy.ScrollBarAsNeeded if multiline else policy.ScrollBarAlwaysOff
        self.setVerticalScrollBarPolicy(scroll_bar)
        self.setStyleSheet(_frame_style("QPlainTextEdit", self._theme))
        self.setAccessibleName(name)
        self.setPlaceholderText(f"{name}. Shift+Enter starts a new line." if multiline else name)
        self.setPlainText(text)
        self.resize(size.width(), max(size.height(), self.fontMetrics().height() + 14))
        if multiline:
            self.moveCursor(QTextCursor.MoveOperation.End)
        else:
            self.selectAll()

    def commit(self) -> None:
        accept = self._accept
        self.cancel()
        if accept:
            accept(self.toPlainText())

    def cancel(self) -> None:
        if self._accept:
            self._accept = None
            if self.hasFocus():
                self.closed.emit()
            self.hide()

    def event(self, event: QEvent) -> bool:
        handled = super().event(event)
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            has_control = event.modifiers() & Qt.KeyboardModifier.ControlModifier
            if event.key() == Qt.Key.Key_Escape:
                event.accept()
            elif not event.isAccepted() and event.key() not in _EDITING_KEYS and has_control:
                self.commit()  # A shortcut such as Save must see what has been typed.
        return handled

    def keyPressEvent(self, event: QKeyEvent) -> None:
        shifted = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        if event.key() == Qt.Key.Key_Escape:
            self.cancel()
        elif event.key() not in _ENTER_KEYS:
            super().keyPressEvent(event)
        elif self._is_multiline and shifted:
            self.insertPlainText("\n")
        else:
            self.commit()
        event.accept()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self.commit()


class PickerOption(NamedTuple):
    """One row of a `SearchPicker`. `preview` runs when it is highlighted, `choose` when picked."""

    text: str
    description: str
    colour: str
    choose: Callable[[], object]
    preview: Callable[[], object] | None = None


FindOptions = Callable[[str], Sequence[PickerOption]]
"""A function from the search text to the options that match it."""


class SearchPicker(QFrame):
    """A search field above a list of matching options."""

    closed = Signal()
    preview_ended = Signal()
    """The option that was highlighted no longer is."""

    def __init__(self, parent: QWidget, theme: Theme) -> None:
        super().__init__(parent)
        self._theme = theme
        self._find: FindOptions | None = None
        self.options: Sequence[PickerOption] = ()
        self.title, self.description = Label(role="caption"), Label(role="caption", wrap=True)
        self.query, self.list = QLineEdit(), QListWidget()
        self.query.setAccessibleName("Search")
        self.list.setAccessibleName("Matches")
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setIconSize(QSize(10, 10))
        self.list.setUniformItemSizes(True)
        self.description.setAlignment(Qt.AlignmentFlag.AlignTop)
        widgets = self.title, self.query, self.list, self.description
        vbox(*widgets, parent=self, margins=(8, 6, 8, 6), spacing=4)
        self.setObjectName("picker")
        self.setFocusProxy(self.query)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.hide()
        self.query.installEventFilter(self)
        self.query.textEdited.connect(self._fill)
        self.list.currentRowChanged.connect(self._describe)
        self.list.itemClicked.connect(self._choose)

    def begin(self, title: str, placeholder: str, find: FindOptions) -> None:
        """Start a search. If `find` raises `UserError`, its message replaces the matches."""
        self._find = find
        self.setStyleSheet(_frame_style("#picker", self._theme))
        self.setAccessibleName(title)
        self.setFixedSize(_PICKER_SIZE.boundedTo(self.parentWidget().size() - QSize(8, 8)))  # type: ignore[union-attr]
        elided = Qt.TextElideMode.ElideMiddle
        self.title.setText(self.fontMetrics().elidedText(title, elided, self.width()))
        self.query.setPlaceholderText(placeholder)
        self.query.clear()
        self._fill("")

    def cancel(self) -> None:
        if self._find:
            self._find = None
            self.closed.emit()
            self.hide()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QFocusEvent) and event.lostFocus():
            if event.reason() != Qt.FocusReason.PopupFocusReason:
                self.cancel()
        elif isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            if event.key() in _NAVIGATION_KEYS:
                QApplication.sendEvent(self.list, event)
            elif event.key() in _ENTER_KEYS:
                self._choose()
            elif event.key() == Qt.Key.Key_Escape:
                self.cancel()
            else:
                return False
            event.accept()
            return True
        return False

    def _fill(self, query: str) -> None:
        assert self._find
        self.options = ()  # Clearing moves the current row, which would preview an old option.
        self.list.clear()
        try:
            self.options, message = self._find(query), "Nothing matches."
        except UserError as error:
            message = str(error)
        icons = {colour: _icon(colour) for colour in {option.colour for option in self.options}}
        for option in self.options:
            item = QListWidgetItem(icons[option.colour], option.text, self.list)
            item.setSizeHint(QSize(0, _ROW_HEIGHT))
        self.description.setText(message)
        self.list.setCurrentRow(0)

    def _describe(self, row: int) -> None:
        self.preview_ended.emit()
        if 0 <= row < len(self.options):
            option = self.options[row]
            self.description.setText(option.description)
            if option.preview:
                option.preview()

    def _choose(self) -> None:
        if self.options:
            option = self.options[self.list.currentRow()]
            self.cancel()
            option.choose()


def _icon(colour: str) -> QIcon:
    icon = QIcon()
    for mode in (QIcon.Mode.Normal, QIcon.Mode.Selected):
        icon.addPixmap(swatch_pixmap(colour, 10, 3), mode)
    return icon
