"""The table of named parameters."""

from collections.abc import Sequence
from math import inf, isnan, prod
from operator import attrgetter
from typing import Any

import numpy as np
from PySide6.QtCore import QModelIndex, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QResizeEvent
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem

from playground.layers import format_shape
from playground.model.document import NodePath
from playground.model.layout.labels import split_evenly
from playground.model.planning.planned import ParameterSpec
from playground.probes.parameters import ParameterRow
from playground.ui.plots.axes import Align, draw_text, polygon
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import format_number, format_scientific
from playground.ui.widgets.table import ROW_HEIGHT, ColumnSpec, ModelIndex, RowTable

NAME, SHAPE, GRADIENT, TREND, UPDATE = range(5)
_MAX_ROWS, _MIN_ROWS = 10, 3
_TREND_WIDTH, _SECOND_LINE = 38, 14


class ParameterTable(RowTable[ParameterSpec]):
    """Each parameter's name, shape, gradient norm and update ratio.

    A click on a heading sorts, a second reverses, and a third restores execution order. Rows are
    sorted by their values at the click, so that they hold still while training.
    """

    key_changed = Signal()

    def __init__(self, theme: Theme) -> None:
        super().__init__("Parameters", self._columns(), theme)
        self.key: str | None = None
        """The `ParameterSpec.key` of the selected row."""
        self.rows: dict[str, int] = {}
        """The row of each key."""
        self.values: dict[str, ParameterRow] = {}
        self.wrapped: set[str] = set()
        """The names that take two lines."""
        self._all_specs: tuple[ParameterSpec, ...] = ()
        self._filter = ""
        # Neighbours in a deep network share all but the ends of their names.
        self.setTextElideMode(Qt.TextElideMode.ElideLeft)
        for column in (NAME, TREND):
            self.setItemDelegateForColumn(column, _CellDelegate(self, theme))
        self.setColumnWidth(GRADIENT, self.width_for(GRADIENT, "0.00e-00"))
        self.setColumnWidth(TREND, _TREND_WIDTH)
        self.setColumnWidth(UPDATE, self.width_for(UPDATE, "0.0e-00"))
        self.setMinimumHeight((1 + _MIN_ROWS) * ROW_HEIGHT)
        header = self.horizontalHeader()
        header.setSectionsClickable(True)
        header.setSortIndicatorClearable(True)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.sortIndicatorChanged.connect(self._rebuild_rows)
        self._fit_columns()
        self.selectionModel().currentRowChanged.connect(self._on_current_changed)

    def sizeHint(self) -> QSize:
        return self.minimumSize()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_columns()

    def show_specs(self, specs: tuple[ParameterSpec, ...]) -> None:
        if specs != self._all_specs:
            self._all_specs = specs
            self._rebuild_rows()

    def filter(self, text: str) -> None:
        self._filter = text.strip().casefold()
        self._rebuild_rows()

    def show_values(self, rows: Sequence[ParameterRow]) -> None:
        self.values = {row.spec.key: row for row in rows}
        self.viewport().update()

    def values_at(self, row: int) -> ParameterRow | None:
        return self.values.get(self.row_model.rows[row].key)

    def shape_beside_name(self, row: int) -> str:
        """The shape to draw after a row's name, if the Shape column is hidden and there is room."""
        spec = self.row_model.rows[row]
        fits = self.width_for(NAME, f"{spec.name} {_format_shape(spec)}") <= self.columnWidth(NAME)
        return _format_shape(spec) if fits and self.isColumnHidden(SHAPE) else ""

    def select_within(self, path: NodePath) -> None:
        """Select a node's first parameter, unless one of its parameters is already selected."""
        keys = [spec.key for spec in self._all_specs if spec.path[: len(path)] == path]
        if keys and self.key not in keys:
            self.select_key(keys[0])

    def select_key(self, key: str | None) -> None:
        """Select a parameter by its key. It stays selected even if the filter hides its row."""
        self.setCurrentIndex(self.row_model.index(self.rows.get(key or "", -1), NAME))
        self._set_key(key)

    def _rebuild_rows(self) -> None:
        header = self.horizontalHeader()
        specs = [spec for spec in self._all_specs if self._filter in spec.name.casefold()]
        if (column := header.sortIndicatorSection()) >= 0:
            descending = header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
            specs.sort(key=lambda spec: self._sort_key(spec, column), reverse=descending)
        self.rows = {spec.key: row for row, spec in enumerate(specs)}
        self.row_model.replace(specs)
        self.row_model.mark_sorted(column, header.sortIndicatorOrder())
        self._fit_columns()
        keys = [spec.key for spec in self._all_specs]
        self.select_key(self.key if self.key in keys else next(iter(keys), None))

    def _sort_key(self, spec: ParameterSpec, column: int) -> Any:
        if column in (NAME, SHAPE):
            return spec.name if column == NAME else prod(spec.shape)
        row = self.values.get(spec.key)
        value = (row.gradient_norm if column == GRADIENT else row.update_ratio) if row else None
        return -inf if value is None else inf if isnan(value) else value

    def _columns(self) -> list[ColumnSpec[ParameterSpec]]:
        def gradient(spec: ParameterSpec) -> str:
            row = self.values.get(spec.key)
            return "frozen" if spec.frozen else format_number(row.gradient_norm if row else None)

        def update(spec: ParameterSpec) -> str:
            row = self.values.get(spec.key)
            return format_scientific(row.update_ratio if row and not spec.frozen else None)

        frozen = attrgetter("frozen")
        ratio = "The norm of its last update, over the norm of the weight before it."
        return [
            ColumnSpec("Parameter", "As in named_parameters().", lambda p: p.name, muted=frozen),
            ColumnSpec("Shape", "The size of each axis.", _format_shape, muted=lambda _: True),
            ColumnSpec("|Grad|", "The Euclidean norm of its gradient.", gradient, True, frozen),
            ColumnSpec("Trend", "Recent Δw / w, on its own log scale.", lambda _: "", True),
            ColumnSpec("Δw / w", ratio, update, True, frozen),
        ]

    def _fit_columns(self) -> None:
        specs = self.row_model.rows
        shapes = self.width_for(SHAPE, *map(format_shape, {spec.shape for spec in specs}))
        names = self.width_for(NAME, max((spec.name for spec in specs), key=len, default=""))
        available = self.viewport().width() - sum(map(self.columnWidth, (GRADIENT, TREND, UPDATE)))
        # Rows with elided names cannot be told apart, so the Shape column is hidden first.
        self.setColumnHidden(SHAPE, names + shapes > available)
        self.setColumnWidth(SHAPE, shapes)
        self._wrap_names(available)
        visible_rows = min(max(len(self._all_specs), _MIN_ROWS), _MAX_ROWS)
        second_lines = min(len(self.wrapped), visible_rows) * _SECOND_LINE
        self.setMaximumHeight((1 + visible_rows) * ROW_HEIGHT + second_lines)

    def _wrap_names(self, width: int) -> None:
        """Give a second line to each name that is too long for one."""
        names = [spec.name for spec in self.row_model.rows]
        self.wrapped = {name for name in names if self.width_for(NAME, name) > width}
        for row, name in enumerate(names):
            self.setRowHeight(row, ROW_HEIGHT + _SECOND_LINE * (name in self.wrapped))

    def _on_current_changed(self, index: QModelIndex) -> None:
        if index.isValid():
            self._set_key(self.row_model.rows[index.row()].key)

    def _set_key(self, key: str | None) -> None:
        if key != self.key:
            self.key = key
            self.key_changed.emit()


class _CellDelegate(QStyledItemDelegate):
    """Draws a name in two lines or with its shape beside it, or a sparkline in the Trend column."""

    def __init__(self, table: ParameterTable, theme: Theme) -> None:
        super().__init__(table)
        self._table, self._theme = table, theme

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        super().paint(painter, option, index)
        spec = self._table.row_model.rows[index.row()]
        if index.column() == NAME and spec.name in self._table.wrapped:
            self._paint_wrapped(painter, QRectF(option.rect), spec)
        elif index.column() == TREND:
            self._paint_trend(painter, QRectF(option.rect), self._table.values_at(index.row()))
        else:
            shape = self._table.shape_beside_name(index.row())
            draw_text(painter, QRectF(option.rect), shape, self._theme.muted, Align.AlignRight)

    def initStyleOption(self, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        super().initStyleOption(option, index)
        if option.text in self._table.wrapped:
            option.text = ""

    def _paint_wrapped(self, painter: QPainter, cell: QRectF, spec: ParameterSpec) -> None:
        first, *rest = split_evenly(spec.name, ".")
        lines, metrics = [first, *(f"  .{x}" for x in rest)], painter.fontMetrics()
        box = cell.adjusted(3, 2, 0, -cell.height() / 2)
        colour = self._theme.muted if spec.frozen else self._theme.text
        for index, line in enumerate(lines):
            line = metrics.elidedText(line, Qt.TextElideMode.ElideLeft, int(box.width()))
            line_box = box.translated(0, index * box.height())
            draw_text(painter, line_box, line, colour, Align.AlignLeft)

    def _paint_trend(self, painter: QPainter, cell: QRectF, row: ParameterRow | None) -> None:
        trend = row.trend[np.isfinite(row.trend) & (row.trend > 0)] if row else np.empty(0)
        if len(heights := np.log10(trend)) > 1:
            box = cell.adjusted(4, 5, -1, -5)
            # The scale spans at least a factor of two, or noise would look like a trend.
            offsets = (heights - (heights.max() + heights.min()) / 2) / max(0.3, np.ptp(heights))
            x = np.linspace(box.left(), box.right(), len(heights))
            painter.save()
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(self._theme.muted))
            painter.drawPolyline(polygon(x, box.center().y() - offsets * box.height()))
            painter.restore()


def _format_shape(spec: ParameterSpec) -> str:
    return format_shape(spec.shape)
