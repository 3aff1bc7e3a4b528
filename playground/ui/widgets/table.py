"""A read-only table that computes only the cells in view, however many rows it has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QTableView

from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import tooltip

ROW_HEIGHT = 21
_PADDING = 8
_ROOT = QModelIndex()
_Role = Qt.ItemDataRole
ModelIndex = QModelIndex | QPersistentModelIndex
_Row = TypeVar("_Row")


@dataclass(frozen=True)
class ColumnSpec(Generic[_Row]):
    """A table column: its heading and tooltip, and how to get a row's text."""

    heading: str
    help: str
    text: Callable[[_Row], str]
    numeric: bool = False
    muted: Callable[[_Row], bool] = lambda row: False


class RowModel(QAbstractTableModel, Generic[_Row]):
    """A table model over a sequence of row objects, with a `ColumnSpec` for each column."""

    def __init__(self, columns: Sequence[ColumnSpec[_Row]], theme: Theme, parent: QObject) -> None:
        super().__init__(parent)
        self.columns, self._theme = columns, theme
        self.rows: Sequence[_Row] = ()
        self._arrows: dict[int, str] = {}

    def mark_sorted(self, column: int, order: Qt.SortOrder) -> None:
        self._arrows = {column: "↑" if order == Qt.SortOrder.AscendingOrder else "↓"}
        self.headerDataChanged.emit(Qt.Orientation.Horizontal, 0, len(self.columns) - 1)

    def replace(self, rows: Sequence[_Row]) -> None:
        """Replace the rows. With as many as before, the scroll position and selection stay."""
        if len(rows) == len(self.rows):
            self.rows = rows
            last = self.index(len(rows) - 1, len(self.columns) - 1)
            self.dataChanged.emit(self.index(0, 0), last)
        else:
            self.beginResetModel()
            self.rows = rows
            self.endResetModel()

    def rowCount(self, parent: ModelIndex = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: ModelIndex = _ROOT) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> object:
        if orientation != Qt.Orientation.Horizontal:
            return None
        column = self.columns[section]
        by_role: dict[int, object] = {
            _Role.DisplayRole: column.heading + self._arrows.get(section, ""),
            _Role.ToolTipRole: tooltip(column.help),
            _Role.TextAlignmentRole: _alignment(column.numeric),
        }
        return by_role.get(role)

    def data(self, index: ModelIndex, role: int = 0) -> object:
        row, column = self.rows[index.row()], self.columns[index.column()]
        match role:
            case _Role.DisplayRole:
                return column.text(row)
            case _Role.ToolTipRole:
                texts = (spec.text(row).strip() for spec in self.columns if not spec.numeric)
                return tooltip(" · ".join(texts))
            case _Role.TextAlignmentRole:
                return _alignment(column.numeric)
            case _Role.ForegroundRole if column.muted(row):
                return QColor(self._theme.muted)
        return None


class RowTable(QTableView, Generic[_Row]):
    """A table of selectable rows. The first column holds names, and takes the remaining width."""

    model_class: type[RowModel[_Row]] = RowModel

    def __init__(self, name: str, columns: Sequence[ColumnSpec[_Row]], theme: Theme) -> None:
        super().__init__(showGrid=False, wordWrap=False)
        self.row_model = self.model_class(columns, theme, self)
        self.setModel(self.row_model)
        self.setTabKeyNavigation(False)
        self.setAccessibleName(name)
        self.setFont(theme.font(theme.compact))
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        # Both ends of a dotted name matter: which block, and which parameter.
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(ROW_HEIGHT)
        self.verticalHeader().setDefaultSectionSize(ROW_HEIGHT)
        header = self.horizontalHeader()
        header.setSectionsClickable(False)
        header.setHighlightSections(False)
        header.setFixedHeight(ROW_HEIGHT)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.scrollTo(self.currentIndex())

    def width_for(self, column: int, *texts: str) -> int:
        """The width that a column needs for its heading and for each of `texts`."""
        heading = self.model().headerData(column, Qt.Orientation.Horizontal)
        return max(map(self.fontMetrics().horizontalAdvance, (heading, *texts))) + _PADDING


def _alignment(numeric: bool) -> Qt.AlignmentFlag:
    horizontal = Qt.AlignmentFlag.AlignRight if numeric else Qt.AlignmentFlag.AlignLeft
    return horizontal | Qt.AlignmentFlag.AlignVCenter
