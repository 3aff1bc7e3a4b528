"""A table's columns, one to a row. Only the rows in view are worked out."""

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
_ROW_HEIGHT, _CHEVRON, _WIDEST_BAR = 28, 10, 12


class ColumnAttribute(IntEnum):
    NAME = 0
    ROLE = 1
    KIND = 2
    MISSING = 3
    HISTOGRAM = 4
    VALUES = 5
    NOTE = 6


_HEADINGS = ("Column", "Role", "Kind", "Missing", "Distribution", "First values", "Note")
_WIDTHS = {
    ColumnAttribute.NAME: 150,
    ColumnAttribute.ROLE: 76,
    ColumnAttribute.KIND: 86,
    ColumnAttribute.MISSING: 58,
    ColumnAttribute.HISTOGRAM: 104,
}


def profile_note(profile: ColumnProfile) -> str:
    return " ".join(filter(None, (profile.unused_reason, profile.remark)))


class ColumnTableModel(QAbstractTableModel):
    def __init__(self, theme: Theme, parent: QObject) -> None:
        super().__init__(parent)
        self._theme = theme
        self.fields: tuple[TableField, ...] = ()
        self.profiles: tuple[ColumnProfile, ...] = ()
        self._head: tuple[tuple[str, ...], ...] = ()

    def show_table(self, source: TableSource, preview: DataPreview) -> None:
        """With as many columns as before, the view keeps its place and its selection."""
        if resized := len(source.fields) != len(self.fields):
            self.beginResetModel()
        self.fields, self.profiles, self._head = source.fields, preview.profiles, preview.head
        if resized:
            self.endResetModel()
        else:
            self.dataChanged.emit(
                self.index(0, 0), self.index(len(self.fields) - 1, ColumnAttribute.NOTE)
            )

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.fields)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return len(ColumnAttribute)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> object:
        if orientation == Qt.Orientation.Horizontal and role == _Role.DisplayRole:
            return _HEADINGS[section]
        return None

    def data(self, index: _Index, role: int = 0) -> object:
        at, part = index.row(), ColumnAttribute(index.column())
        match role:
            case _Role.DisplayRole if part != ColumnAttribute.HISTOGRAM:
                return self._text(at, part)
            case _Role.AccessibleTextRole:
                return self._text(at, part)
            case _Role.ToolTipRole:
                return tooltip(self._text(at, part))
            case _Role.ForegroundRole:
                return QColor(self.colour(at, part))
        return None

    def colour(self, at: int, part: ColumnAttribute) -> str:
        role, theme = self.fields[at].role, self._theme
        if role == TARGET and part in (
            ColumnAttribute.NAME,
            ColumnAttribute.ROLE,
            ColumnAttribute.HISTOGRAM,
        ):
            return theme.accent
        if part == ColumnAttribute.HISTOGRAM:
            return theme.disabled if role == UNUSED else theme.muted
        if part == ColumnAttribute.NOTE and self.profiles[at].remark:
            return theme.warning
        return theme.muted if role == UNUSED or part >= ColumnAttribute.VALUES else theme.text

    def _text(self, at: int, part: ColumnAttribute) -> str:
        field, profile = self.fields[at], self.profiles[at]
        match part:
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
                return " · ".join(" ".join(row[at].split()) or NO_VALUE for row in self._head)
            case ColumnAttribute.NOTE:
                return profile_note(profile)


class _CellDelegate(QStyledItemDelegate):
    """Adds the bars of a distribution, and a chevron to the cells that can be changed."""

    def __init__(self, rows: ColumnTableModel, theme: Theme) -> None:
        super().__init__(rows)
        self._rows, self._theme = rows, theme

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        super().paint(painter, option, index)
        cell: QRect = option.rect
        if index.column() in (ColumnAttribute.ROLE, ColumnAttribute.KIND):
            place = QRect(cell.right() - 2 * _CHEVRON, cell.top(), _CHEVRON, cell.height())
            icon("chevron", self._theme).paint(painter, place)
        elif index.column() == ColumnAttribute.HISTOGRAM:
            self._paint_bars(painter, QRectF(cell).adjusted(3, 5, -9, -5), index.row())

    def _paint_bars(self, painter: QPainter, room: QRectF, at: int) -> None:
        counts = [count for _, count in self._rows.profiles[at].histogram]
        colour = QColor(self._rows.colour(at, ColumnAttribute.HISTOGRAM))
        pitch = min(_WIDEST_BAR, int(room.width() / max(1, len(counts))))
        for place, count in enumerate(counts):
            height = max(1, room.height() * count / max(counts)) if count else 0
            bar = QRectF(room.left() + place * pitch, room.bottom() - height, pitch - 1, height)
            painter.fillRect(bar, colour)


class ColumnTable(table.RowTable):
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
        for part in ColumnAttribute:
            if part in _WIDTHS:
                header.resizeSection(part, _WIDTHS[part])
            else:
                header.setSectionResizeMode(part, QHeaderView.ResizeMode.Stretch)

    def selected_rows(self) -> list[int]:
        """The selected rows. `selectedRows` would ask the model about every cell of each."""
        spans = self.selectionModel().selection()
        ranges = (spans.at(at) for at in range(spans.count()))
        return sorted({at for span in ranges for at in range(span.top(), span.bottom() + 1)})
