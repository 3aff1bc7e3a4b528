"""Input widgets made from a `Record`'s own description of its settings."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QKeySequence, QWheelEvent
from PySide6.QtWidgets import QApplication, QCheckBox, QComboBox, QLineEdit, QPlainTextEdit, QWidget

from playground.errors import UserError
from playground.schema import Record, Setting, Value, format_value
from playground.text import elide
from playground.ui.widgets.formatting import setting_tooltip
from playground.ui.widgets.labels import Label, with_accessible_name
from playground.ui.widgets.sweep_menu import offer_sweep

_PREVIEW_LENGTH = 200


class TextField(QLineEdit):
    """A line edit that emits `entered` on Enter or on losing focus, never key by key.

    On the way to "1e-3" a learning rate is 1, and on the way to "120" a layer has one neuron;
    either would wreck a run in progress. This also makes each entry one undo step.
    """

    entered = Signal(str)

    def __init__(self, name: str = "", placeholder: str = "") -> None:
        super().__init__(placeholderText=placeholder)
        self.setAccessibleName(name)
        self._shown_text = ""
        self.editingFinished.connect(self.finish)

    def show_text(self, text: str) -> None:
        self._shown_text = text
        self.setText(text)
        self.setCursorPosition(0)

    def finish(self) -> None:
        """Commit the typed text, if it differs from the text that was shown."""
        if (typed := self.text()) != self._shown_text:
            # If the entry is accepted, its owner shows the new value; otherwise the old one stays.
            self.show_text(self._shown_text)
            self.entered.emit(typed)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            keys = QKeySequence.StandardKey
            if self.text() == self._shown_text and any(map(event.matches, (keys.Undo, keys.Redo))):
                return False  # There is no typing to undo, so the keys belong to the document.
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.show_text(self._shown_text)
        super().keyPressEvent(event)


class TextArea(QPlainTextEdit):
    """A multi-line text edit that emits `entered` when it loses focus."""

    entered = Signal(str)

    def __init__(self) -> None:
        super().__init__(tabChangesFocus=True)
        self._shown_text = ""

    def show_text(self, text: str) -> None:
        if text != self.toPlainText():
            self.setPlainText(text)
        self._shown_text = self.toPlainText()

    def finish(self) -> None:
        if (typed := self.toPlainText()) != self._shown_text:
            self._shown_text = typed
            self.entered.emit(typed)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.finish()


class ComboBox(QComboBox):
    """A combo box that ignores the wheel, so that scrolling a panel changes nothing in it."""

    def __init__(self, name: str = "") -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


def finish_typing() -> None:
    """Commit half-typed text. Buttons and shortcuts take no focus, so it would be missed."""
    focus = QApplication.focusWidget()
    field = focus.lineEdit() if isinstance(focus, QComboBox) else focus
    if isinstance(field, TextField | TextArea):
        field.finish()


class RecordForm(QObject):
    """One widget for each setting of a kind of record. Its owner lays them out."""

    edited = Signal(object)
    """Carries the record with one setting changed."""
    refused = Signal(str)

    def __init__(self, record: Record, parent: QObject, only: Collection[str] = ()) -> None:
        super().__init__(parent)
        self.widgets: dict[Setting, QWidget] = {}
        self._setters: dict[str, Callable[[Value], None]] = {}
        for setting in record.settings():
            if not only or setting.name in only:
                widget, self._setters[setting.name] = self._make_widget(setting)
                widget.setAccessibleName(setting.label)
                widget.setToolTip(setting_tooltip(setting))
                self.offer_sweep(widget, setting)
                self.widgets[setting] = widget
        self.show(record)

    def offer_sweep(self, widget: QWidget, setting: Setting) -> None:
        offer_sweep(widget, lambda: self.record, setting.name)

    def show(self, record: Record) -> None:
        self.record = record
        for name, set_value in self._setters.items():
            set_value(getattr(record, name))

    def _make_widget(self, setting: Setting) -> tuple[QWidget, Callable[[Value], None]]:
        """The widget for a setting, and a function that shows a value in it."""
        if setting.type is bool:
            box = QCheckBox(setting.label)
            box.clicked.connect(lambda checked: self._enter(setting, checked))
            return box, lambda value: box.setChecked(bool(value))
        if setting.choices:
            combo = ComboBox()
            combo.addItems(setting.choices)
            combo.textActivated.connect(lambda text: self._enter(setting, text))
            return combo, lambda value: combo.setCurrentText(str(value))
        field = TextField(placeholder=setting.automatic or "")
        field.entered.connect(lambda text: self._enter(setting, setting.parse(text)))
        return field, partial(_show_value, field)

    def _enter(self, setting: Setting, value: Value) -> None:
        changes: dict[str, Any] = {setting.name: value}
        try:
            record = replace(self.record, **changes)
        except UserError as error:
            self.refused.emit(str(error))
        else:
            self.edited.emit(record)


def search_field(prompt: str) -> QLineEdit:
    """A line edit with `prompt` as both its placeholder and its accessible name."""
    return with_accessible_name(QLineEdit(placeholderText=prompt), prompt)


def setting_label(setting: Setting) -> Label:
    """The caption for a setting's field, with the same tooltip as the field."""
    label = Label(setting.label, "caption")
    label.setToolTip(setting_tooltip(setting))
    return label


def _show_value(field: TextField, value: Value) -> None:
    """Text that a field cannot hold is shown in part. Editing that would lose the rest."""
    text = "" if value is None else format_value(value)
    field.setReadOnly(len(text) > field.maxLength())
    field.show_text(elide(text, _PREVIEW_LENGTH) if field.isReadOnly() else text)
