"""The editor of a table's columns: the list of them, and the controls for those selected."""

from functools import partial

from PySide6.QtCore import QModelIndex, Qt, Signal
from PySide6.QtWidgets import QApplication, QHBoxLayout, QMenu, QSizePolicy, QVBoxLayout, QWidget

from playground.data import TableSource
from playground.data.opening import DataPreview
from playground.data.readers.fields import KINDS, ROLES, TARGET
from playground.data.tables import edits
from playground.ui.panels.data.column_table import ColumnAttribute, ColumnTable, profile_note
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import format_count, tooltip
from playground.ui.widgets.forms import ComboBox, TextField
from playground.ui.widgets.labels import ElidedLabel, Label, separator

_CHOICES = {ColumnAttribute.ROLE: ROLES, ColumnAttribute.KIND: KINDS}


class ColumnsEditor(QWidget):
    edited = Signal(object)
    """Carries the changed `Table`."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._source = TableSource()
        self._missing_shown: object = None
        self.table = ColumnTable(theme)
        self.target = ComboBox()
        """Its owner lays it out, with the table's other settings."""
        self.target.setAccessibleName("Predict")
        self.target.setSizeAdjustPolicy(
            ComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.target.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._selected, self._note = ElidedLabel(role="title"), Label(role="caption", wrap=True)
        self._choices = {part: ComboBox() for part in _CHOICES}
        self._missing = TextField()
        self._missing.setPlaceholderText("-999; none")
        self._missing.setToolTip(tooltip("Values that mean missing, with semicolons between."))
        self._lay_out(theme)
        for part, choice in self._choices.items():
            choice.addItems(_CHOICES[part])
            choice.textActivated.connect(partial(self._choose, part))
        self._missing.entered.connect(self._set_missing)
        self.target.activated.connect(self._set_target)
        self.table.clicked.connect(self._show_choice_menu)
        self.table.selectionModel().selectionChanged.connect(self._show_selection)

    def _lay_out(self, theme: Theme) -> None:
        strip = QHBoxLayout()
        strip.addWidget(self._selected, 1)
        controls = (*self._choices.values(), self._missing)
        for name, control in zip(("Role", "Kind", "Also missing"), controls, strict=True):
            control.setAccessibleName(name)
            control.setFixedWidth(14 * self.fontMetrics().horizontalAdvance("0"))
            strip.addSpacing(theme.gap)
            strip.addWidget(Label(name, "caption"))
            strip.addWidget(control)
        column = QVBoxLayout(self)
        column.setContentsMargins(theme.margin, 0, 0, 0)
        column.setSpacing(theme.gap)
        column.addWidget(self.table, 1)
        column.addWidget(separator())
        column.addLayout(strip)
        column.addWidget(self._note)

    def show_table(self, source: TableSource, preview: DataPreview) -> None:
        names = [each.name for each in source.fields]
        if names != [each.name for each in self._source.fields]:
            self.target.clear()
            self.target.addItems(names)
        self._source = source
        self.table.rows.show_table(source, preview)
        targets = [at for at, each in enumerate(source.fields) if each.role == TARGET]
        self.target.setPlaceholderText(", ".join(names[at] for at in targets[:20]) or "Choose")
        self.target.setCurrentIndex(targets[0] if len(targets) == 1 else -1)
        if not self.table.selected_rows():
            self.table.selectRow(0)
        self._show_selection()

    def _show_selection(self) -> None:
        places = self.table.selected_rows()
        fields = [self._source.fields[at] for at in places]
        one = len(places) == 1
        self._selected.setText(fields[0].name if one else format_count(len(places), "column"))
        remark = profile_note(self.table.rows.profiles[places[0]]) if one else ""
        self._note.setText(remark or "Select several columns to change them together.")
        shared = {
            ColumnAttribute.ROLE: {x.role for x in fields},
            ColumnAttribute.KIND: {x.kind for x in fields},
        }
        for part, values in shared.items():
            choice = self._choices[part]
            choice.setCurrentIndex(choice.findText(min(values)) if len(values) == 1 else -1)
        missing = {each.missing for each in fields}
        # A job that ends must not wipe what is being typed.
        if self._missing_shown != (places, missing):
            self._missing_shown = places, missing
            self._missing.show_text("; ".join(min(missing)) if len(missing) == 1 else "")
        for control in (*self._choices.values(), self._missing):
            control.setEnabled(bool(places))

    def _show_choice_menu(self, index: QModelIndex) -> None:
        part = ColumnAttribute(index.column())
        if part not in _CHOICES or QApplication.keyboardModifiers():
            return
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for text in _CHOICES[part]:
            action = menu.addAction(text, partial(self._choose, part, text))
            if text == index.data():
                menu.setActiveAction(action)
        menu.popup(self.table.viewport().mapToGlobal(self.table.visualRect(index).bottomLeft()))

    def _choose(self, part: ColumnAttribute, text: str) -> None:
        places, profiles = self.table.selected_rows(), self.table.rows.profiles
        if part == ColumnAttribute.ROLE:
            self.edited.emit(edits.with_role(self._source, profiles, places, text))
        else:
            self.edited.emit(edits.with_kind(self._source, places, text))

    def _set_missing(self, text: str) -> None:
        self.edited.emit(edits.with_missing(self._source, self.table.selected_rows(), text))

    def _set_target(self, at: int) -> None:
        self.table.selectRow(at)
        self.edited.emit(edits.with_target(self._source, self.table.rows.profiles, [at]))
