"""A list of a table's columns, one in each row. Only the visible rows are computed."""

from enum import IntEnum

from PySide6.QtCore import (
    QAbstractTableModel,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    QRect,
    QRectF,
    Qt,
)
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem

from playground.data import TableSource
from playground.data.opening import DataPreview
from playground.data.readers.fields import TARGET, UNUSED, TableField
from playground.data.tables.profile import ColumnProfile
from playground.ui.theme.schemes import Theme
from playground.ui.theme.style import icon
from playground.ui.widgets import table
from playground.ui.widgets.formatting import NO_VALUE, tooltip

_ROOT = QModelIndex()
_Role = Qt.ItemDataRole
_Index = QModelIndex | QPersistentModelIndex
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


_HEADINGS = ("Column", "Role", "Kind", "Missing", "Distribution", "First values", "Note")
_WIDTHS = (150, 76, 86, 58, 104)
"""The widths of the first columns. The others share the remaining space."""
_ACCENTED = (ColumnAttribute.NAME, ColumnAttribute.ROLE, ColumnAttribute.HISTOGRAM)


def profile_note(profile: ColumnProfile) -> str:
    return " ".join(filter(None, (profile.unused_reason, profile.remark)))


class ColumnTableModel(QAbstractTableModel):
    """The Qt model of a table's fields and their profiles."""

    def __init__(self, theme: Theme, parent: QObject) -> None:
        super().__init__(parent)
        self._theme = theme
        self.fields: tuple[TableField, ...] = ()
        self.profiles: tuple[ColumnProfile, ...] = ()
        self._head: tuple[tuple[str, ...], ...] = ()

    def show_table(self, source: TableSource, preview: DataPreview) -> None:
        """Show a table. With the same column count, the view keeps its scroll and selection."""
        if resized := len(source.fields) != len(self.fields):
            self.beginResetModel()
        self.fields, self.profiles, self._head = source.fields, preview.profiles, preview.head
        if resized:
            self.endResetModel()
        else:
            last = self.index(len(self.fields) - 1, ColumnAttribute.NOTE)
            self.dataChanged.emit(self.index(0, 0), last)

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.fields)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return len(ColumnAttribute)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> object:
        if orientation == Qt.Orientation.Horizontal and role == _Role.DisplayRole:
            return _HEADINGS[section]
        return None

    def data(self, index: _Index, role: int = 0) -> object:
        row, attribute = index.row(), ColumnAttribute(index.column())
        match role:
            case _Role.DisplayRole if attribute != ColumnAttribute.HISTOGRAM:
                return self._text(row, attribute)
            case _Role.AccessibleTextRole:
                return self._text(row, attribute)
            case _Role.ToolTipRole:
                return tooltip(self._text(row, attribute))
            case _Role.ForegroundRole:
                return QColor(self.colour(row, attribute))
        return None

    def colour(self, row: int, attribute: ColumnAttribute) -> str:
        role, theme = self.fields[row].role, self._theme
        if role == TARGET and attribute in _ACCENTED:
            return theme.accent
        if attribute == ColumnAttribute.HISTOGRAM:
            return theme.disabled if role == UNUSED else theme.muted
        if attribute == ColumnAttribute.NOTE and self.profiles[row].remark:
            return theme.warning
        return theme.muted if role == UNUSED or attribute >= ColumnAttribute.VALUES else theme.text

    def _text(self, row: int, attribute: ColumnAttribute) -> str:
        field, profile = self.fields[row], self.profiles[row]
        match attribute:
            case ColumnAttribute.NAME:
                return field.name
            case ColumnAttribute.ROLE:
                return field.role
            case ColumnAttribute.KIND:
                return field.kind
            case ColumnAttribute.MISSING:
                return f"{profile.missing:,}" if profile.missing else NO_VALUE
            case ColumnAttribute.HISTOGRAM:
                return "\n".join(f"{label}: {count:,}" for label, count in profile.histogram)
            case ColumnAttribute.VALUES:
                return " · ".join(" ".join(cells[row].split()) or NO_VALUE for cells in self._head)
            case ColumnAttribute.NOTE:
                return profile_note(profile)


class _CellDelegate(QStyledItemDelegate):
    """Draws the histograms, and a chevron in the cells that can be changed."""

    def __init__(self, rows: ColumnTableModel, theme: Theme) -> None:
        super().__init__(rows)
        self._rows, self._theme = rows, theme

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        super().paint(painter, option, index)
        cell: QRect = option.rect
        if index.column() in (ColumnAttribute.ROLE, ColumnAttribute.KIND):
            rect = QRect(cell.right() - 2 * _CHEVRON, cell.top(), _CHEVRON, cell.height())
            icon("chevron", self._theme).paint(painter, rect)
        elif index.column() == ColumnAttribute.HISTOGRAM:
            self._paint_bars(painter, QRectF(cell).adjusted(3, 5, -9, -5), index.row())

    def _paint_bars(self, painter: QPainter, area: QRectF, row: int) -> None:
        counts = [count for _, count in self._rows.profiles[row].histogram]
        colour = QColor(self._rows.colour(row, ColumnAttribute.HISTOGRAM))
        pitch = min(_MAX_BAR_WIDTH, int(area.width() / max(1, len(counts))))
        for i, count in enumerate(counts):
            height = max(1, area.height() * count / max(counts)) if count else 0
            bar = QRectF(area.left() + i * pitch, area.bottom() - height, pitch - 1, height)
            painter.fillRect(bar, colour)


class ColumnTable(table.RowTable):
    """The view of a `ColumnTableModel`."""

    def __init__(self, theme: Theme) -> None:
        super().__init__("Columns", theme)
        self.rows = ColumnTableModel(theme, self)
        self.setModel(self.rows)
        self.setItemDelegate(_CellDelegate(self.rows, theme))
        self.setSelectionMode(self.SelectionMode.ExtendedSelection)
        self.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.verticalHeader().setDefaultSectionSize(_ROW_HEIGHT)
        header = self.horizontalHeader()
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        for attribute in ColumnAttribute:
            if attribute < len(_WIDTHS):
                header.resizeSection(attribute, _WIDTHS[attribute])
            else:
                header.setSectionResizeMode(attribute, QHeaderView.ResizeMode.Stretch)

    def selected_rows(self) -> list[int]:
        """Return the selected rows. Qt's `selectedRows` would query the model for every cell."""
        spans = self.selectionModel().selection()
        ranges = (spans.at(i) for i in range(spans.count()))
        return sorted({row for span in ranges for row in range(span.top(), span.bottom() + 1)})
