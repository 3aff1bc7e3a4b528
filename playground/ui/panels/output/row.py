"""The input for networks on tables and 2-D points: a typed row."""

from contextlib import suppress
from datetime import date, timedelta

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCompleter, QLineEdit, QWidget

from playground.data.readers.fields import CATEGORY, DATE, INPUT, NUMBER, TableField
from playground.data.source import Source
from playground.data.tables.source import TableSource
from playground.model.planning.plan import Plan
from playground.training.records import TypedRow
from playground.ui.panels.output.sample_input import SampleInput
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import format_amount, tooltip
from playground.ui.widgets.forms import ComboBox, search_field
from playground.ui.widgets.labels import ElidedLabel, Label, ignore_width_hint, make_button
from playground.ui.widgets.layouts import add_items, hbox, make_grid

_PAGE_SIZE, _COLUMNS = 8, 2


class RowInput(SampleInput):
    """A field for each input column, above the prediction for what is typed.

    Only one page of columns has widgets, so a thousand cost no more than eight.
    """

    def __init__(self, theme: Theme) -> None:
        super().__init__("Try a row", theme)
        self._theme = theme
        self._fields: list[TableField] = []
        self._cells: dict[str, str] = {}
        self._first = 0
        self._content = QWidget()
        self.search = search_field("Find a column")
        self.search.textChanged.connect(lambda: self._show_page(0))
        self.page_label = Label(role="caption")
        self._previous = make_button("Previous", "Earlier columns.", lambda: self._turn_page(-1))
        self._next = make_button("Next", "Later columns.", lambda: self._turn_page(1))
        self._pager = QWidget()
        hbox(self.search, self.page_label, self._previous, self._next, parent=self._pager)
        self.add_beside_title(make_button("Clear", "Empty every cell.", self.clear))
        help = "The prediction updates as you type. An empty number counts as the grey one."
        caption = Label(help, "caption", wrap=True)
        add_items(self.column, self._pager, self._content, caption, self.bars, self.notes)

    def show_plan(self, plan: Plan) -> None:
        """Show the data's input columns, keeping what is typed in those that remain."""
        if (fields := input_fields(plan.document.data)) != self._fields:
            self._fields = fields
            names = [field.name for field in fields if field.name in self._cells]
            self._cells = {name: self._cells[name] for name in names}
            self._pager.setVisible(len(fields) > _PAGE_SIZE)
            self.search.clear()
            self._show_page(0)
            self._query_cells()

    def clear(self) -> None:
        self._cells.clear()
        self._show_page(self._first)
        self._query_cells()

    def _turn_page(self, pages: int) -> None:
        self._show_page(self._first + pages * _PAGE_SIZE)

    def _show_page(self, first: int) -> None:
        query = self.search.text().strip().casefold()
        matches = [field for field in self._fields if query in field.name.casefold()]
        page, self._first = matches[first : first + _PAGE_SIZE], first
        last = first + len(page)
        self.page_label.setText(f"{first + 1:,}–{last:,} of {len(matches):,}" if page else "none")
        self._previous.setEnabled(first > 0)
        self._next.setEnabled(last < len(matches))
        old, self._content = self._content, QWidget()
        self.column.replaceWidget(old, self._content)
        old.hide()
        old.deleteLater()
        self._lay_out(page)
        self._content.show()

    def _lay_out(self, page: list[TableField]) -> None:
        gap = self._theme.gap
        grid = make_grid(self._content, column_gap=gap, row_gap=3, stretches=[1] * _COLUMNS)
        previous: QWidget = self._next
        for index, field in enumerate(page):
            row, column = divmod(index, _COLUMNS)
            label, cell = ElidedLabel(field.name, "caption"), self._make_cell(field)
            label.setToolTip(tooltip(field.name))
            grid.addWidget(label, 2 * row, column)
            grid.addWidget(cell, 2 * row + 1, column)
            QWidget.setTabOrder(previous, cell)
            previous = cell

    def _make_cell(self, field: TableField) -> QWidget:
        line = QLineEdit()
        cell = _category_box(field.levels, line) if field.kind == CATEGORY else line
        ignore_width_hint(cell)
        for widget in (cell, line):
            widget.setAccessibleName(field.name)
        line.setPlaceholderText(placeholder(field))
        line.setText(self._cells.get(field.name, ""))
        line.textChanged.connect(lambda text: self._enter(field.name, text))
        return cell

    def _enter(self, name: str, text: str) -> None:
        self._cells[name] = text
        self._query_cells()

    def _query_cells(self) -> None:
        cells = tuple((name, text) for name, text in self._cells.items() if text.strip())
        self.set_query(TypedRow(cells) if cells else None)


def input_fields(source: Source) -> list[TableField]:
    if isinstance(source, TableSource):
        return source.fields_with_role(INPUT)
    return [TableField(name, NUMBER) for name in source.input_names()]


def placeholder(field: TableField) -> str:
    """The value that an empty cell stands for, written as it could be typed."""
    if field.kind == CATEGORY:
        return "missing"
    if field.kind == DATE:
        with suppress(OverflowError):
            return (date(1970, 1, 1) + timedelta(round(field.mean))).isoformat()
    return format_amount(field.mean).replace(",", "")


def _category_box(levels: tuple[str, ...], line: QLineEdit) -> ComboBox:
    """An editable combo box that suggests the known categories, but never autocompletes them."""
    combo = ComboBox()
    combo.setLineEdit(line)
    combo.setInsertPolicy(ComboBox.InsertPolicy.NoInsert)
    combo.addItems([level for level in levels if level])
    combo.setCurrentIndex(-1)
    if completer := combo.completer():
        completer.setCompletionMode(QCompleter.CompletionMode.PopupCompletion)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        if popup := completer.popup():
            popup.setAccessibleName("Known values")
    # The box has the frame and the padding already.
    line.setStyleSheet("border: none; padding: 0; background: transparent;")
    return combo
