"""The table of named parameters."""

from collections.abc import Sequence

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from playground.model.layers import format_shape
from playground.model.plan import ParameterSpec
from playground.training.views import ParameterRow
from playground.ui.text import NOTHING, number, scientific, tooltip
from playground.ui.theme import Theme

NAME, SHAPE, GRADIENT, UPDATE = range(4)
_HEADINGS = {
    "Parameter": "Its name, as in named_parameters().",
    "Shape": "The size of each of its axes.",
    "‖Gradient‖": "The Euclidean norm of its gradient.",
    "Update/weight": "The norm of its last update, over the norm of the weight before it.",
}
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_ROW, _PADDING = 21, 8
_FULL_ROWS, _LEAST_ROWS = 10, 3


class ParameterTable(QTreeWidget):
    chosen = Signal()

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.key: str | None = None
        """The `ParameterSpec.key` of the chosen row."""
        self.rows: dict[str, QTreeWidgetItem] = {}
        self._specs: tuple[ParameterSpec, ...] = ()
        self._theme = theme
        self.setAccessibleName("Parameters")
        self.setFont(theme.font(theme.small + 1))
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHeaderLabels(list(_HEADINGS))
        for column, explanation in enumerate(_HEADINGS.values()):
            self.headerItem().setToolTip(column, explanation)
        header = self.header()
        header.setStretchLastSection(False)
        header.setSectionsMovable(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        header.setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        for column in (GRADIENT, UPDATE):
            self.headerItem().setTextAlignment(column, _RIGHT)
        self._size_columns()
        self.currentItemChanged.connect(self._on_current)

    def sizeHint(self) -> QSize:
        return QSize(0, self.header().sizeHint().height() + _FULL_ROWS * _ROW)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.header().sizeHint().height() + _LEAST_ROWS * _ROW)

    def show_specs(self, specs: tuple[ParameterSpec, ...]) -> None:
        if specs == self._specs:
            return
        self._specs, key = specs, self.key
        self.clear()
        self.rows = {spec.key: self._add_row(spec) for spec in specs}
        self._size_columns()
        if specs:
            self.setCurrentItem(self.rows[key if key in self.rows else specs[0].key])

    def show_values(self, rows: Sequence[ParameterRow]) -> None:
        values = {row.spec.key: (row.gradient_norm, row.update_ratio) for row in rows}
        for key, item in self.rows.items():
            gradient, update = values.get(key, (None, None))
            item.setText(GRADIENT, number(gradient))
            item.setText(UPDATE, scientific(update))

    def choose_node(self, node: int) -> None:
        """Move to this node's first parameter, unless one of its own is chosen already."""
        keys = [spec.key for spec in self._specs if spec.path[0] == node]
        if keys and self.key not in keys:
            self.setCurrentItem(self.rows[keys[0]])

    def _size_columns(self) -> None:
        """Once for each plan, not for each frame's numbers. Names get all the room that is left."""
        width = self.fontMetrics().horizontalAdvance
        shapes = ["Shape", *(format_shape(spec.shape) for spec in self._specs)]
        self.setColumnWidth(SHAPE, max(map(width, shapes)) + _PADDING)
        for column in (GRADIENT, UPDATE):
            self.setColumnWidth(column, width(self.headerItem().text(column)) + _PADDING // 2)

    def _add_row(self, spec: ParameterSpec) -> QTreeWidgetItem:
        item = QTreeWidgetItem(self, [spec.name, format_shape(spec.shape), NOTHING, NOTHING])
        item.setData(NAME, Qt.ItemDataRole.UserRole, spec.key)
        item.setToolTip(NAME, tooltip(spec.name))
        item.setSizeHint(NAME, QSize(0, _ROW))
        item.setForeground(SHAPE, QColor(self._theme.muted))
        for column in (GRADIENT, UPDATE):
            item.setTextAlignment(column, _RIGHT)
        return item

    def _on_current(self, item: QTreeWidgetItem | None) -> None:
        self.key = item.data(NAME, Qt.ItemDataRole.UserRole) if item else None
        self.chosen.emit()
