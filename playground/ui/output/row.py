"""Try a network for a table or a plane on a row that is typed."""

from contextlib import suppress
from datetime import date, timedelta

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCompleter, QGridLayout, QHBoxLayout, QLineEdit, QSizePolicy, QWidget

from playground.data.readers.fields import CATEGORY, DATE, INPUT, NUMBER, Field
from playground.data.source import Source
from playground.data.tables.source import Table
from playground.model.plan import Plan
from playground.training.views import TypedRow
from playground.ui.forms import Choice
from playground.ui.labels import ElidedLabel, Label, button
from playground.ui.output.trial import Trial
from playground.ui.text import amount, tooltip
from playground.ui.theme import Theme

_PAGE, _ACROSS = 8, 2


class RowTrial(Trial):
    """Only one page of inputs has widgets, so a thousand cost no more than eight."""

    def __init__(self, theme: Theme) -> None:
        super().__init__("Try a row", theme)
        self._theme = theme
        self._fields: list[Field] = []
        self._cells: dict[str, str] = {}
        self._first = 0
        self._sheet = QWidget()
        self._clear = button("Clear", "Empty every cell.", self.clear)
        self.search = QLineEdit(placeholderText="Find a column")
        self.search.setAccessibleName("Find a column")
        self.search.textChanged.connect(lambda: self._show_page(0))
        self.place = Label(role="caption")
        self._back = button("Previous", "Earlier columns.", lambda: self._turn(-_PAGE))
        self._on = button("Next", "Later columns.", lambda: self._turn(_PAGE))
        self._pager = QWidget()
        paging = QHBoxLayout(self._pager)
        paging.setContentsMargins(0, 0, 0, 0)
        for widget in (self.search, self.place, self._back, self._on):
            paging.addWidget(widget)
        self.add_beside_title(self._clear)
        help = "The answer follows as you type. An empty number counts as the grey one."
        for part in (self._pager, self._sheet, Label(help, "caption", wrap=True), self.bars):
            self.column.addWidget(part)
        self.column.addWidget(self.notes)

    def follow(self, plan: Plan) -> None:
        """What is typed stays for the columns that do."""
        if (fields := input_fields(plan.document.data)) != self._fields:
            self._fields = fields
            self._cells = {x.name: self._cells[x.name] for x in fields if x.name in self._cells}
            self._pager.setVisible(len(fields) > _PAGE)
            self.search.clear()
            self._show_page(0)
            self._ask_about_cells()

    def clear(self) -> None:
        self._cells.clear()
        self._show_page(self._first)
        self._ask_about_cells()

    def _turn(self, by: int) -> None:
        self._show_page(self._first + by)

    def _show_page(self, first: int) -> None:
        sought = self.search.text().strip().casefold()
        found = [each for each in self._fields if sought in each.name.casefold()]
        page, self._first = found[first : first + _PAGE], first
        last = first + len(page)
        self.place.setText(f"{first + 1:,}–{last:,} of {len(found):,}" if page else "none")
        self._back.setEnabled(first > 0)
        self._on.setEnabled(last < len(found))
        old, self._sheet = self._sheet, QWidget()
        self.column.replaceWidget(old, self._sheet)
        old.hide()
        old.deleteLater()
        self._lay_out(page)
        self._sheet.show()

    def _lay_out(self, page: list[Field]) -> None:
        grid = QGridLayout(self._sheet)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setHorizontalSpacing(self._theme.gap)
        grid.setVerticalSpacing(3)
        for column in range(_ACROSS):
            grid.setColumnStretch(column, 1)
        before: QWidget = self._on
        for at, field in enumerate(page):
            row, column = divmod(at, _ACROSS)
            label, cell = ElidedLabel(field.name, "caption"), self._make_cell(field)
            label.setToolTip(tooltip(field.name))
            grid.addWidget(label, 2 * row, column)
            grid.addWidget(cell, 2 * row + 1, column)
            QWidget.setTabOrder(before, cell)
            before = cell

    def _make_cell(self, field: Field) -> QWidget:
        line = QLineEdit()
        cell = _offering(field.levels, line) if field.kind == CATEGORY else line
        cell.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        for widget in (cell, line):
            widget.setAccessibleName(field.name)
        line.setPlaceholderText(placeholder(field))
        line.setText(self._cells.get(field.name, ""))
        line.textChanged.connect(lambda text: self._enter(field.name, text))
        return cell

    def _enter(self, name: str, text: str) -> None:
        self._cells[name] = text
        self._ask_about_cells()

    def _ask_about_cells(self) -> None:
        cells = tuple((name, text) for name, text in self._cells.items() if text.strip())
        self.ask(TypedRow(cells) if cells else None)


def input_fields(source: Source) -> list[Field]:
    if isinstance(source, Table):
        return source.playing(INPUT)
    return [Field(name, NUMBER) for name in source.input_names()]


def placeholder(field: Field) -> str:
    """What an empty cell stands for, written as it could be typed."""
    if field.kind == CATEGORY:
        return "missing"
    if field.kind == DATE:
        with suppress(OverflowError):
            return (date(1970, 1, 1) + timedelta(round(field.mean))).isoformat()
    return amount(field.mean).replace(",", "")


def _offering(levels: tuple[str, ...], line: QLineEdit) -> Choice:
    """Suggests the known values, and never changes what is typed into one of them."""
    choice = Choice()
    choice.setLineEdit(line)
    choice.setInsertPolicy(Choice.InsertPolicy.NoInsert)
    choice.addItems([level for level in levels if level])
    choice.setCurrentIndex(-1)
    if completer := choice.completer():
        completer.setCompletionMode(QCompleter.CompletionMode.PopupCompletion)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        if popup := completer.popup():
            popup.setAccessibleName("Known values")
    # The box has the frame and the padding already.
    line.setStyleSheet("border: none; padding: 0; background: transparent;")
    return choice
