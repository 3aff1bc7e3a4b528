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

from playground.data import Table
from playground.data.opening import Preview
from playground.data.readers.fields import TARGET, UNUSED, Field
from playground.data.tables.profile import Profile
from playground.ui.panels import table
from playground.ui.style import icon
from playground.ui.text import NOTHING, tooltip
from playground.ui.theme import Theme

_ROOT = QModelIndex()
_Role = Qt.ItemDataRole
_Index = QModelIndex | QPersistentModelIndex
_ROW_HEIGHT, _CHEVRON, _WIDEST_BAR = 28, 10, 12


class Part(IntEnum):
    NAME = 0
    ROLE = 1
    KIND = 2
    MISSING = 3
    SPREAD = 4
    VALUES = 5
    NOTE = 6


_HEADINGS = ("Column", "Role", "Kind", "Missing", "Distribution", "First values", "Note")
_WIDTHS = {Part.NAME: 150, Part.ROLE: 76, Part.KIND: 86, Part.MISSING: 58, Part.SPREAD: 104}


def note(profile: Profile) -> str:
    return " ".join(filter(None, (profile.unfit, profile.remark)))


class ColumnRows(QAbstractTableModel):
    def __init__(self, theme: Theme, parent: QObject) -> None:
        super().__init__(parent)
        self._theme = theme
        self.fields: tuple[Field, ...] = ()
        self.profiles: tuple[Profile, ...] = ()
        self._head: tuple[tuple[str, ...], ...] = ()

    def show_table(self, source: Table, preview: Preview) -> None:
        """With as many columns as before, the view keeps its place and its selection."""
        if resized := len(source.fields) != len(self.fields):
            self.beginResetModel()
        self.fields, self.profiles, self._head = source.fields, preview.profiles, preview.head
        if resized:
            self.endResetModel()
        else:
            self.dataChanged.emit(self.index(0, 0), self.index(len(self.fields) - 1, Part.NOTE))

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.fields)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return len(Part)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> object:
        if orientation == Qt.Orientation.Horizontal and role == _Role.DisplayRole:
            return _HEADINGS[section]
        return None

    def data(self, index: _Index, role: int = 0) -> object:
        at, part = index.row(), Part(index.column())
        match role:
            case _Role.DisplayRole if part != Part.SPREAD:
                return self._text(at, part)
            case _Role.AccessibleTextRole:
                return self._text(at, part)
            case _Role.ToolTipRole:
                return tooltip(self._text(at, part))
            case _Role.ForegroundRole:
                return QColor(self.colour(at, part))
        return None

    def colour(self, at: int, part: Part) -> str:
        role, theme = self.fields[at].role, self._theme
        if role == TARGET and part in (Part.NAME, Part.ROLE, Part.SPREAD):
            return theme.accent
        if part == Part.SPREAD:
            return theme.disabled if role == UNUSED else theme.muted
        if part == Part.NOTE and self.profiles[at].remark:
            return theme.warning
        return theme.muted if role == UNUSED or part >= Part.VALUES else theme.text

    def _text(self, at: int, part: Part) -> str:
        field, profile = self.fields[at], self.profiles[at]
        match part:
            case Part.NAME:
                return field.name
            case Part.ROLE:
                return field.role
            case Part.KIND:
                return field.kind
            case Part.MISSING:
                return f"{profile.missing:,}" if profile.missing else NOTHING
            case Part.SPREAD:
                return "\n".join(f"{label}: {count:,}" for label, count in profile.bars)
            case Part.VALUES:
                return " · ".join(" ".join(row[at].split()) or NOTHING for row in self._head)
            case Part.NOTE:
                return note(profile)


class _Cells(QStyledItemDelegate):
    """Adds the bars of a distribution, and a chevron to the cells that can be changed."""

    def __init__(self, rows: ColumnRows, theme: Theme) -> None:
        super().__init__(rows)
        self._rows, self._theme = rows, theme

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        super().paint(painter, option, index)
        cell: QRect = option.rect
        if index.column() in (Part.ROLE, Part.KIND):
            place = QRect(cell.right() - 2 * _CHEVRON, cell.top(), _CHEVRON, cell.height())
            icon("chevron", self._theme).paint(painter, place)
        elif index.column() == Part.SPREAD:
            self._paint_bars(painter, QRectF(cell).adjusted(3, 5, -9, -5), index.row())

    def _paint_bars(self, painter: QPainter, room: QRectF, at: int) -> None:
        counts = [count for _, count in self._rows.profiles[at].bars]
        colour = QColor(self._rows.colour(at, Part.SPREAD))
        pitch = min(_WIDEST_BAR, int(room.width() / max(1, len(counts))))
        for place, count in enumerate(counts):
            height = max(1, room.height() * count / max(counts)) if count else 0
            bar = QRectF(room.left() + place * pitch, room.bottom() - height, pitch - 1, height)
            painter.fillRect(bar, colour)


class ColumnTable(table.Table):
    def __init__(self, theme: Theme) -> None:
        super().__init__("Columns", theme)
        self.rows = ColumnRows(theme, self)
        self.setModel(self.rows)
        self.setItemDelegate(_Cells(self.rows, theme))
        self.setSelectionMode(self.SelectionMode.ExtendedSelection)
        self.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.verticalHeader().setDefaultSectionSize(_ROW_HEIGHT)
        header = self.horizontalHeader()
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        for part in Part:
            if part in _WIDTHS:
                header.resizeSection(part, _WIDTHS[part])
            else:
                header.setSectionResizeMode(part, QHeaderView.ResizeMode.Stretch)

    def places(self) -> list[int]:
        """The selected rows. `selectedRows` would ask the model about every cell of each."""
        spans = self.selectionModel().selection()
        ranges = (spans.at(at) for at in range(spans.count()))
        return sorted({at for span in ranges for at in range(span.top(), span.bottom() + 1)})
