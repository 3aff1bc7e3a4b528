"""A parameter as a table of exact values, which zooms out into a heatmap."""

from functools import partial
from math import ceil

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPen, QWheelEvent
from PySide6.QtWidgets import QGridLayout, QScrollBar

from playground.data.readers.predictions import Columns
from playground.explain.subjects import ParameterSubject
from playground.model.planning.planned import ParameterSpec
from playground.probes.parameters import NumberBlock, NumberBlockProbe, matrix_shape
from playground.probes.tensor_images import TensorImage
from playground.training.metrics.history import Pin
from playground.ui.plots import key
from playground.ui.plots.axes import LINE_HEIGHT, Align, draw_text
from playground.ui.theme.colours import signed_image
from playground.ui.views.parameter import ParameterView
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import format_exact, format_number
from playground.ui.widgets.labels import make_button

_ZOOMS = ((4, 4, 0), (8, 8, 0), (16, 16, 0), (48, 18, 2), (68, 20, 4), (106, 22, 9))
"""(cell width, cell height, digits) per zoom level. Nine digits identify any float32."""
_MARGIN = 44
_Key = Qt.Key
_MOVES = {
    _Key.Key_Up: (-1, 0),
    _Key.Key_Down: (1, 0),
    _Key.Key_Left: (0, -1),
    _Key.Key_Right: (0, 1),
}


class ValueTableView(ParameterView[NumberBlock]):
    """A scrollable table of the selected parameter. Only the visible cells are fetched."""

    title = "Exact values"
    help = "A row for each output. Ctrl+scroll zooms; a double click or Enter pins a weight."

    moved = Signal()

    def __init__(self, context: ViewContext) -> None:
        self.zoom = 4
        self.row_bar, self.column_bar = QScrollBar(), QScrollBar(Qt.Orientation.Horizontal)
        self._revealed: Pin | None = None
        super().__init__(context)
        for widget, name in ((self.row_bar, "Rows"), (self.column_bar, "Columns")):
            widget.setAccessibleName(name)
            widget.setCursor(Qt.CursorShape.ArrowCursor)
            widget.valueChanged.connect(self.moved)
        grid = QGridLayout(self.surface)
        grid.setContentsMargins(_MARGIN, LINE_HEIGHT, 0, 0)
        grid.setSpacing(0)
        grid.addWidget(self.row_bar, 0, 1)
        grid.addWidget(self.column_bar, 1, 0)
        grid.setRowStretch(0, 1)
        grid.setColumnStretch(0, 1)
        for text, name, levels in (("−", "Zoom out", -1), ("+", "Zoom in", 1)):
            zoom_button = make_button(text, name, partial(self.zoom_by, levels))
            zoom_button.setAccessibleName(name)
            zoom_button.setFixedWidth(18)
            self.add_beside_title(zoom_button)
        self.surface.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.moved.connect(self.watch.update_probe)
        self.moved.connect(self.refresh)

    @property
    def _spec(self) -> ParameterSpec | None:
        specs = self.context.plan.parameters
        return next((spec for spec in specs if spec.key == self.focus.parameter), None)

    @property
    def _area(self) -> QRectF:
        return self.plot_rect.adjusted(_MARGIN, LINE_HEIGHT, -10, -10)

    def help_text(self) -> str:
        is_watching = self.context.is_watching
        return "A row for each output. Ctrl+scroll zooms." if is_watching else self.help

    def make_probe(self) -> NumberBlockProbe | None:
        if (spec := self._spec) is None:
            self.row_bar.hide()
            self.column_bar.hide()
            return None
        (width, height, _), area = _ZOOMS[self.zoom], self._area
        cell = self._cell_to_show(spec) or (None, None)
        self._revealed, spans = self.focus.element, []
        capacities = area.height() / height, area.width() / width
        bars, shape = (self.row_bar, self.column_bar), matrix_shape(spec.shape)
        for bar, size, capacity, index in zip(bars, shape, capacities, cell, strict=True):
            page = max(1, int(capacity))
            bar.blockSignals(True)
            bar.setRange(0, max(0, size - page))
            bar.setPageStep(page)
            bar.setVisible(size > page)
            if index is not None and not _is_on_page(index, bar):
                bar.setValue(index - page // 2)
            bar.blockSignals(False)
            spans.append(range(bar.value(), bar.value() + max(1, ceil(capacity))))
        return NumberBlockProbe(spec.key, self.focus.part, *spans)

    def _cell_to_show(self, spec: ParameterSpec) -> tuple[int, int] | None:
        """The selected cell, unless the user has scrolled away from it since selecting it."""
        if (selected := self.focus.element) is None or not selected.is_in(spec):
            return None
        cell = _cell(selected, spec)
        was_in_view = all(map(_is_on_page, cell, (self.row_bar, self.column_bar)))
        return cell if was_in_view or selected != self._revealed else None

    def key_content(self, result: NumberBlock) -> key.KeyContent:
        return key.signed_ramp(result.limit, self.theme, result.values)

    def cell_rect(self, result: NumberBlock, row: int, column: int) -> QRectF:
        width, height, _ = _ZOOMS[self.zoom]
        x, y = (column - result.columns.start) * width, (row - result.rows.start) * height
        return QRectF(x, y, width, height).translated(self._area.topLeft())

    def paint(self, painter: QPainter, result: NumberBlock) -> None:
        if not result.values.size:
            return
        theme, digits, values = self.theme, _ZOOMS[self.zoom][2], result.values
        self._paint_headings(painter, result)
        painter.setClipRect(self._area)
        first = self.cell_rect(result, result.rows[0], result.columns[0])
        bounds = first | self.cell_rect(result, result.rows[-1], result.columns[-1])
        painter.setOpacity(0.45 if digits else 1)
        tensor = TensorImage.from_matrix(values, result.limit)
        painter.drawImage(bounds, signed_image(tensor, theme))
        painter.setOpacity(1)
        for (row_offset, column_offset), value in np.ndenumerate(values) if digits else ():
            box = first.translated(column_offset * first.width() - 4, row_offset * first.height())
            text = format_exact(value) if digits == 9 else format_number(float(value), digits)
            # Skip a value that the edge would clip: 3.007e-3 would read as 3.007.
            if box.right() <= self._area.right():
                draw_text(painter, box, text, theme.text, Align.AlignRight)
        for pins, colour in ((self.focus.pins, theme.good), ([self.focus.element], theme.text)):
            painter.setPen(QPen(QColor(colour), 2))
            for pin in pins:
                if pin and pin.is_in(result.spec):
                    box = self.cell_rect(result, *_cell(pin, result.spec))
                    painter.drawRect(box.adjusted(1, 1, -1, -1))

    def _paint_headings(self, painter: QPainter, result: NumberBlock) -> None:
        (width, height, _), area, muted = _ZOOMS[self.zoom], self._area, self.theme.muted
        for row in result.rows[:: ceil(LINE_HEIGHT / height)]:
            if (middle := self.cell_rect(result, row, 0).center().y()) < area.bottom() - 5:
                box = QRectF(0, middle - 7, _MARGIN - 4, 14)
                draw_text(painter, box, str(row), muted, Align.AlignRight)
        for column in result.columns[:: ceil(48 / width)]:
            label = ",".join(map(str, _pin(result.spec, 0, column).index[1:]))
            if (middle := self.cell_rect(result, 0, column).center().x()) < area.right() - 14:
                draw_text(painter, QRectF(middle - 34, 0, 68, LINE_HEIGHT), label, muted)

    def _entry_at(self, result: NumberBlock, point: QPointF) -> tuple[Pin, np.float32] | None:
        (width, height, _), position = _ZOOMS[self.zoom], point - self._area.topLeft()
        row_offset, column_offset = int(position.y() // height), int(position.x() // width)
        if not (0 <= row_offset < len(result.rows) and 0 <= column_offset < len(result.columns)):
            return None
        pin = _pin(result.spec, result.rows[row_offset], result.columns[column_offset])
        return pin, result.values[row_offset, column_offset]

    def describe(self, result: NumberBlock, point: QPointF) -> str | None:
        if (entry := self._entry_at(result, point)) is None:
            return None
        pin, value = entry
        return f"{result.spec.element_name(pin.index)}: {self.focus.part} {format_exact(value)}"

    def weight_at(self, result: NumberBlock, point: QPointF) -> ParameterSubject | None:
        entry = self._entry_at(result, point)
        return ParameterSubject(entry[0], self.focus.part) if entry else None

    def csv_columns(self, result: NumberBlock) -> Columns:
        pairs = zip(result.columns, result.values.T.tolist(), strict=True)
        return {"row": list(result.rows), **{f"column {index}": values for index, values in pairs}}

    def zoom_by(self, levels: int) -> None:
        self.zoom, self._revealed = max(0, min(self.zoom + levels, len(_ZOOMS) - 1)), None
        self.moved.emit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        delta = event.angleDelta()
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom_by(int(np.sign(delta.y())))
        else:
            sideways = delta.x() or event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            (self.column_bar if sideways else self.row_bar).event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        spec, selected, pressed = self._spec, self.focus.element, _Key(event.key())
        is_enter = pressed in (_Key.Key_Return, _Key.Key_Enter)
        if spec is None or not (is_enter or pressed in _MOVES):
            event.ignore()
            return
        cell = np.zeros(2, int)
        if selected and selected.is_in(spec):
            cell = np.add(_cell(selected, spec), _MOVES.get(pressed, (0, 0)))
        row, column = cell.clip(0, np.subtract(matrix_shape(spec.shape), 1)).tolist()
        self.focus.select_weight(_pin(spec, row, column), self.focus.part, pin=is_enter)


def _is_on_page(index: int, bar: QScrollBar) -> bool:
    return bar.value() <= index < bar.value() + bar.pageStep()


def _cell(pin: Pin, spec: ParameterSpec) -> tuple[int, int]:
    """Return the table's (row, column) for a pinned weight."""
    return divmod(int(np.ravel_multi_index(pin.index, spec.shape)), matrix_shape(spec.shape)[1])


def _pin(spec: ParameterSpec, row: int, column: int) -> Pin:
    """Return the weight at a row and column of the table."""
    flat = row * matrix_shape(spec.shape)[1] + column
    return Pin(spec.key, tuple(map(int, np.unravel_index(flat, spec.shape))))
