"""The editor of a table's columns."""

from functools import partial

from PySide6.QtCore import QModelIndex, Qt, Signal
from PySide6.QtWidgets import QApplication, QMenu, QWidget

from playground.data import TableSource
from playground.data.opening import DataPreview
from playground.data.readers.fields import KINDS, ROLES, TARGET
from playground.data.tables import edits
from playground.data.tables.profile import ColumnProfile
from playground.text import format_count
from playground.ui.panels.data.column_table import ColumnAttribute, ColumnTable, profile_note
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import tooltip
from playground.ui.widgets.forms import ComboBox, TextField
from playground.ui.widgets.labels import ElidedLabel, Label, ignore_width_hint, separator
from playground.ui.widgets.layouts import add_items, hbox, vbox

_CHOICES = {ColumnAttribute.ROLE: ROLES, ColumnAttribute.KIND: KINDS}


class ColumnsEditor(QWidget):
    """A list of a table's columns, with controls for the role and kind of those selected."""

    edited = Signal(object)
    """Emitted with the changed `TableSource`."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._source = TableSource()
        self._profiles: tuple[ColumnProfile, ...] = ()
        self._missing_shown: object = None
        self.table = ColumnTable(theme)
        self.target = ComboBox("Predict")
        """The target's combo box. The parent places it beside the table's other settings."""
        self.target.setSizeAdjustPolicy(
            ComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        ignore_width_hint(self.target)
        self._selected, self._note = ElidedLabel(role="title"), Label(role="caption", wrap=True)
        self._choices = {attribute: ComboBox() for attribute in _CHOICES}
        self._missing = TextField(placeholder="-999; none")
        self._missing.setToolTip(tooltip("Values that mean missing, with semicolons between."))
        self._controls = *self._choices.values(), self._missing
        self._lay_out(theme)
        for attribute, choice in self._choices.items():
            choice.addItems(_CHOICES[attribute])
            choice.textActivated.connect(partial(self._choose, attribute))
        self._missing.entered.connect(self._set_missing)
        self.target.activated.connect(self._set_target)
        self.table.clicked.connect(self._show_choice_menu)
        self.table.selectionModel().selectionChanged.connect(self._show_selection)

    def _lay_out(self, theme: Theme) -> None:
        strip = hbox((self._selected, 1))
        for name, control in zip(("Role", "Kind", "Also missing"), self._controls, strict=True):
            control.setAccessibleName(name)
            control.setFixedWidth(14 * self.fontMetrics().horizontalAdvance("0"))
            strip.addSpacing(theme.gap)
            add_items(strip, Label(name, "caption"), control)
        items = (self.table, 1), separator(), strip, self._note
        vbox(*items, parent=self, margins=(theme.margin, 0, 0, 0), spacing=theme.gap)

    def show_table(self, source: TableSource, preview: DataPreview) -> None:
        names = [field.name for field in source.fields]
        if names != [field.name for field in self._source.fields]:
            self.target.clear()
            self.target.addItems(names)
        self._source, self._profiles = source, preview.profiles
        self.table.show_table(source, preview)
        targets = [i for i, field in enumerate(source.fields) if field.role == TARGET]
        self.target.setPlaceholderText(", ".join(names[i] for i in targets[:20]) or "Choose")
        self.target.setCurrentIndex(targets[0] if len(targets) == 1 else -1)
        if not self.table.selected_rows():
            self.table.selectRow(0)
        self._show_selection()

    def _show_selection(self) -> None:
        rows = self.table.selected_rows()
        fields = [self._source.fields[i] for i in rows]
        is_single = len(rows) == 1
        self._selected.setText(fields[0].name if is_single else format_count(len(rows), "column"))
        remark = profile_note(self._profiles[rows[0]]) if is_single else ""
        self._note.setText(remark or "Select several columns to change them together.")
        roles, kinds = {field.role for field in fields}, {field.kind for field in fields}
        for choice, values in zip(self._choices.values(), (roles, kinds), strict=True):
            choice.setCurrentIndex(choice.findText(min(values)) if len(values) == 1 else -1)
        missing = {field.missing for field in fields}
        # A job that finishes must not overwrite text that is being typed.
        if self._missing_shown != (rows, missing):
            self._missing_shown = rows, missing
            self._missing.show_text("; ".join(min(missing)) if len(missing) == 1 else "")
        for control in self._controls:
            control.setEnabled(bool(rows))

    def _show_choice_menu(self, index: QModelIndex) -> None:
        attribute = ColumnAttribute(index.column())
        if attribute not in _CHOICES or QApplication.keyboardModifiers():
            return
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for text in _CHOICES[attribute]:
            action = menu.addAction(text, partial(self._choose, attribute, text))
            if text == index.data():
                menu.setActiveAction(action)
        menu.popup(self.table.viewport().mapToGlobal(self.table.visualRect(index).bottomLeft()))

    def _choose(self, attribute: ColumnAttribute, text: str) -> None:
        rows = self.table.selected_rows()
        if attribute == ColumnAttribute.ROLE:
            self.edited.emit(edits.with_role(self._source, self._profiles, rows, text))
        else:
            self.edited.emit(edits.with_kind(self._source, rows, text))

    def _set_missing(self, text: str) -> None:
        self.edited.emit(edits.with_missing(self._source, self.table.selected_rows(), text))

    def _set_target(self, row: int) -> None:
        self.table.selectRow(row)
        self.edited.emit(edits.with_target(self._source, self._profiles, [row]))
