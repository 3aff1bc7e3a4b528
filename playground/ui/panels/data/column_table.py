"""A list of a table's columns, one in each row. Only the visible rows are computed."""

from enum import IntEnum
from typing import NamedTuple

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem

from playground.data import TableSource
from playground.data.opening import DataPreview
from playground.data.readers.fields import TARGET, UNUSED, TableField
from playground.data.tables.profile import ColumnProfile
from playground.ui.theme.schemes import Theme
from playground.ui.theme.style import icon
from playground.ui.widgets.formatting import NO_VALUE, tooltip
from playground.ui.widgets.table import ColumnSpec, ModelIndex, RowModel, RowTable

_Role = Qt.ItemDataRole
_ROW_HEIGHT, _CHEVRON, _MAX_BAR_WIDTH = 28, 10, 12


class ColumnAttribute(IntEnum):
    """What each column of the list shows about a data column."""

    NAME = 0
    ROLE = 1
    KIND = 2
    MISSING = 3
    HISTOGRAM = 4
    VALUES = 5
    NOTE = 6


_WIDTHS = (150, 76, 86, 58, 104)
"""The widths of the first columns. The others share the remaining space."""
_ACCENTED = (ColumnAttribute.NAME, ColumnAttribute.ROLE, ColumnAttribute.HISTOGRAM)


def profile_note(profile: ColumnProfile) -> str:
    return " ".join(filter(None, (profile.unused_reason, profile.remark)))


class _Row(NamedTuple):
    field: TableField
    profile: ColumnProfile
    first_values: list[str]

    def format_missing(self) -> str:
        return f"{self.profile.missing:,}" if self.profile.missing else NO_VALUE

    def format_histogram(self) -> str:
        return "\n".join(f"{label}: {count:,}" for label, count in self.profile.histogram)

    def format_values(self) -> str:
        return " · ".join(" ".join(value.split()) or NO_VALUE for value in self.first_values)


_COLUMNS: list[ColumnSpec[_Row]] = [
    ColumnSpec("Column", "", lambda row: row.field.name),
    ColumnSpec("Role", "", lambda row: row.field.role),
    ColumnSpec("Kind", "", lambda row: row.field.kind),
    ColumnSpec("Missing", "", _Row.format_missing),
    ColumnSpec("Distribution", "", _Row.format_histogram),
    ColumnSpec("First values", "", _Row.format_values),
    ColumnSpec("Note", "", lambda row: profile_note(row.profile)),
]


class ColumnTableModel(RowModel[_Row]):
    """The Qt model of a table's fields and their profiles. Each cell has its own tooltip."""

    def data(self, index: ModelIndex, role: int = 0) -> object:
        row, column = self.rows[index.row()], index.column()
        match role:
            case _Role.DisplayRole if column != ColumnAttribute.HISTOGRAM:
                return _COLUMNS[column].text(row)
            case _Role.AccessibleTextRole:
                return _COLUMNS[column].text(row)
            case _Role.ToolTipRole:
                return tooltip(_COLUMNS[column].text(row))
            case _Role.ForegroundRole:
                return QColor(_colour(row, column, self._theme))
        return None


def _colour(row: _Row, column: int, theme: Theme) -> str:
    role = row.field.role
    if role == TARGET and column in _ACCENTED:
        return theme.accent
    if column == ColumnAttribute.HISTOGRAM:
        return theme.disabled if role == UNUSED else theme.muted
    if column == ColumnAttribute.NOTE and row.profile.remark:
        return theme.warning
    return theme.muted if role == UNUSED or column >= ColumnAttribute.VALUES else theme.text


class _CellDelegate(QStyledItemDelegate):
    """Draws the histograms, and a chevron in the cells that can be changed."""

    def __init__(self, model: RowModel[_Row], theme: Theme) -> None:
        super().__init__(model)
        self._model, self._theme = model, theme

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        super().paint(painter, option, index)
        cell: QRect = option.rect
        if index.column() in (ColumnAttribute.ROLE, ColumnAttribute.KIND):
            rect = QRect(cell.right() - 2 * _CHEVRON, cell.top(), _CHEVRON, cell.height())
            icon("chevron", self._theme).paint(painter, rect)
        elif index.column() == ColumnAttribute.HISTOGRAM:
            area = QRectF(cell).adjusted(3, 5, -9, -5)
            self._paint_bars(painter, area, self._model.rows[index.row()])

    def _paint_bars(self, painter: QPainter, area: QRectF, row: _Row) -> None:
        counts = [count for _, count in row.profile.histogram]
        colour = QColor(_colour(row, ColumnAttribute.HISTOGRAM, self._theme))
        pitch = min(_MAX_BAR_WIDTH, int(area.width() / max(1, len(counts))))
        for i, count in enumerate(counts):
            height = max(1, area.height() * count / max(counts)) if count else 0
            bar = QRectF(area.left() + i * pitch, area.bottom() - height, pitch - 1, height)
            painter.fillRect(bar, colour)


class ColumnTable(RowTable[_Row]):
    """The view of a `ColumnTableModel`."""

    model_class = ColumnTableModel

    def __init__(self, theme: Theme) -> None:
        super().__init__("Columns", _COLUMNS, theme)
        self.setItemDelegate(_CellDelegate(self.row_model, theme))
        self.setSelectionMode(self.SelectionMode.ExtendedSelection)
        self.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.verticalHeader().setDefaultSectionSize(_ROW_HEIGHT)
        header = self.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        for column, width in enumerate(_WIDTHS):
            header.setSectionResizeMode(column, QHeaderView.ResizeMode.Interactive)
            header.resizeSection(column, width)

    def show_table(self, source: TableSource, preview: DataPreview) -> None:
        rows = zip(source.fields, preview.profiles, *preview.head, strict=False)
        self.row_model.replace([_Row(field, profile, values) for field, profile, *values in rows])

    def selected_rows(self) -> list[int]:
        """Return the selected rows. Qt's `selectedRows` would query the model for every cell."""
        spans = self.selectionModel().selection()
        ranges = (spans.at(i) for i in range(spans.count()))
        return sorted({row for span in ranges for row in range(span.top(), span.bottom() + 1)})
