"""The table of named parameters."""

from collections.abc import Sequence
from math import inf, isnan, prod
from typing import Any

import numpy as np
from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QResizeEvent
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem

from playground.layers import format_shape
from playground.model.document import NodePath
from playground.model.planning.plan import ParameterSpec
from playground.probes.parameters import ParameterRow
from playground.ui.plots.axes import Align, draw_text, polygon
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import format_number, format_scientific
from playground.ui.widgets.table import ROW_HEIGHT, ColumnSpec, RowModel, RowTable

NAME, SHAPE, GRADIENT, TREND, UPDATE = range(5)
_MAX_ROWS, _MIN_ROWS = 10, 3
_TREND_WIDTH = 38


class ParameterTable(RowTable):
    """A click on a heading sorts, another reverses, and a third goes back to running order.

    Rows are sorted by the values at the click, so that they hold still while training.
    """

    key_changed = Signal()

    def __init__(self, theme: Theme) -> None:
        super().__init__("Parameters", theme)
        self.key: str | None = None
        """The `ParameterSpec.key` of the chosen row."""
        self.rows: dict[str, int] = {}
        """Where each key is."""
        self.values: dict[str, ParameterRow] = {}
        self._all_specs: tuple[ParameterSpec, ...] = ()
        self._filter = ""
        self._model = RowModel(self._columns(), theme, self)
        self.show_model(self._model)
        self.setItemDelegateForColumn(NAME, _NameAndShape(self, theme))
        self.setItemDelegateForColumn(TREND, _Sparkline(self, theme))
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
        self.selectionModel().currentRowChanged.connect(self._on_current)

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
        return self.values.get(self._model.rows[row].key)

    def shape_beside_name(self, row: int) -> str:
        """Without a column for shapes, a row keeps its own if its name leaves room."""
        spec = self._model.rows[row]
        fits = self.width_for(NAME, f"{spec.name} {_shape(spec)}") <= self.columnWidth(NAME)
        return _shape(spec) if fits and self.isColumnHidden(SHAPE) else ""

    def select_within(self, path: NodePath) -> None:
        """Move to this node's first parameter, unless one of its own is chosen already."""
        own = [spec.key for spec in self._all_specs if spec.path[: len(path)] == path]
        if own and self.key not in own:
            self.select_key(own[0])

    def select_key(self, key: str | None) -> None:
        """It stays chosen though the filter hides it."""
        self.setCurrentIndex(self._model.index(self.rows.get(key or "", -1), NAME))
        self._set_key(key)

    def _rebuild_rows(self) -> None:
        header = self.horizontalHeader()
        specs = [spec for spec in self._all_specs if self._filter in spec.name.casefold()]
        if (column := header.sortIndicatorSection()) >= 0:
            backwards = header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
            specs.sort(key=lambda spec: self._sort_key(spec, column), reverse=backwards)
        self.rows = {spec.key: row for row, spec in enumerate(specs)}
        self._model.replace(specs)
        self._model.mark_sorted(column, header.sortIndicatorOrder())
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
        def frozen(spec: ParameterSpec) -> bool:
            return spec.frozen

        def gradient(spec: ParameterSpec) -> str:
            row = self.values.get(spec.key)
            return "frozen" if spec.frozen else format_number(row.gradient_norm if row else None)

        def update(spec: ParameterSpec) -> str:
            row = self.values.get(spec.key)
            return format_scientific(row.update_ratio if row and not spec.frozen else None)

        ratio = "The norm of its last update, over the norm of the weight before it."
        return [
            ColumnSpec(
                "Parameter", "As in named_parameters().", lambda spec: spec.name, muted=frozen
            ),
            ColumnSpec("Shape", "The size of each of its axes.", _shape, muted=lambda spec: True),
            ColumnSpec("|Grad|", "The Euclidean norm of its gradient.", gradient, True, frozen),
            ColumnSpec("Trend", "Δw / w lately, on a log scale of its own.", lambda spec: "", True),
            ColumnSpec("Δw / w", ratio, update, True, frozen),
        ]

    def _fit_columns(self) -> None:
        specs = self._model.rows
        shapes = self.width_for(SHAPE, *map(format_shape, {spec.shape for spec in specs}))
        names = self.width_for(NAME, max((spec.name for spec in specs), key=len, default=""))
        room = self.viewport().width() - sum(map(self.columnWidth, (GRADIENT, TREND, UPDATE)))
        # Rows whose names are cut cannot be told apart, so the column of shapes gives way.
        self.setColumnHidden(SHAPE, names + shapes > room)
        self.setColumnWidth(SHAPE, shapes)
        self.setMaximumHeight(
            (1 + min(max(len(self._all_specs), _MIN_ROWS), _MAX_ROWS)) * ROW_HEIGHT
        )

    def _on_current(self, index: QModelIndex) -> None:
        if index.isValid():
            self._set_key(self._model.rows[index.row()].key)

    def _set_key(self, key: str | None) -> None:
        if key != self.key:
            self.key = key
            self.key_changed.emit()


class _CellDelegate(QStyledItemDelegate):
    def __init__(self, table: ParameterTable, theme: Theme) -> None:
        super().__init__(table)
        self._table, self._theme = table, theme


class _NameAndShape(_CellDelegate):
    def paint(
        self,
        painter: QPainter,
        option: QStyleOptionViewItem,
        index: QModelIndex | QPersistentModelIndex,
    ) -> None:
        super().paint(painter, option, index)
        shape = self._table.shape_beside_name(index.row())
        draw_text(painter, QRectF(option.rect), shape, self._theme.muted, Align.AlignRight)


class _Sparkline(_CellDelegate):
    def paint(
        self,
        painter: QPainter,
        option: QStyleOptionViewItem,
        index: QModelIndex | QPersistentModelIndex,
    ) -> None:
        super().paint(painter, option, index)
        row = self._table.values_at(index.row())
        if (
            row
            and len(heights := np.log10(row.trend[np.isfinite(row.trend) & (row.trend > 0)])) > 1
        ):
            box = QRectF(option.rect).adjusted(4, 5, -1, -5)
            # At least a factor of two, or noise would look like a trend.
            shares = (heights - (heights.max() + heights.min()) / 2) / max(0.3, np.ptp(heights))
            x = np.linspace(box.left(), box.right(), len(heights))
            painter.save()
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(self._theme.muted))
            painter.drawPolyline(polygon(x, box.center().y() - shares * box.height()))
            painter.restore()


def _shape(spec: ParameterSpec) -> str:
    return format_shape(spec.shape)
