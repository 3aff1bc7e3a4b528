"""A parameter as a table of exact numbers, which can be zoomed out into a picture."""

from math import ceil

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPen, QWheelEvent
from PySide6.QtWidgets import QGridLayout, QScrollBar

from playground.data.readers.predictions import Columns
from playground.model.planning.plan import ParameterSpec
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
"""A cell's width and height, and how many digits it shows. Nine tell any two float32s apart."""
_MARGIN = 44
_Key = Qt.Key
_MOVES = {
    _Key.Key_Up: (-1, 0),
    _Key.Key_Down: (1, 0),
    _Key.Key_Left: (0, -1),
    _Key.Key_Right: (0, 1),
}


class ValueTableView(ParameterView[NumberBlock]):
    title = "Numbers"
    help = "A row for each output. Ctrl and the wheel zoom; a double click or Enter pins a weight."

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
        for text, name, way in (("−", "Zoom out", -1), ("+", "Zoom in", 1)):
            made = make_button(text, name, lambda way=way: self.zoom_by(way))  # type: ignore[misc]
            made.setAccessibleName(name)
            made.setFixedWidth(18)
            self.add_beside_title(made)
        self.surface.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.moved.connect(self.watch.update_probe)
        self.moved.connect(self.refresh)

    @property
    def _spec(self) -> ParameterSpec | None:
        return next(
            (x for x in self.context.plan.parameters if x.key == self.focus.parameter), None
        )

    @property
    def _area(self) -> QRectF:
        return self.plot_rect.adjusted(_MARGIN, LINE_HEIGHT, -10, -10)

    def make_probe(self) -> NumberBlockProbe | None:
        if (spec := self._spec) is None:
            self.row_bar.hide()
            self.column_bar.hide()
            return None
        (width, height, _), area, chosen = _ZOOMS[self.zoom], self._area, self.focus.element
        fresh = chosen and chosen != self._revealed and chosen.is_in(spec)
        cell = _cell(chosen, spec) if chosen and fresh else (None, None)
        self._revealed, spans = chosen, []
        rooms = area.height() / height, area.width() / width
        for bar, size, room, at in zip(
            (self.row_bar, self.column_bar), matrix_shape(spec.shape), rooms, cell, strict=True
        ):
            whole = max(1, int(room))
            bar.blockSignals(True)
            bar.setRange(0, max(0, size - whole))
            bar.setPageStep(whole)
            bar.setVisible(size > whole)
            if at is not None and not bar.value() <= at < bar.value() + whole:
                bar.setValue(at - whole // 2)
            bar.blockSignals(False)
            spans.append(range(bar.value(), bar.value() + max(1, ceil(room))))
        return NumberBlockProbe(spec.key, self.focus.part, *spans)

    def key_content(self, answer: NumberBlock) -> key.KeyContent:
        return key.signed_ramp(answer.limit, self.theme, answer.values)

    def cell_rect(self, answer: NumberBlock, row: int, column: int) -> QRectF:
        (width, height, _), area = _ZOOMS[self.zoom], self._area
        across, down = column - answer.columns.start, row - answer.rows.start
        return QRectF(area.left() + across * width, area.top() + down * height, width, height)

    def paint(self, painter: QPainter, answer: NumberBlock) -> None:
        if not answer.values.size:
            return
        theme, digits, values = self.theme, _ZOOMS[self.zoom][2], answer.values
        self._paint_headings(painter, answer)
        painter.setClipRect(self._area)
        first = self.cell_rect(answer, answer.rows[0], answer.columns[0])
        whole = first | self.cell_rect(answer, answer.rows[-1], answer.columns[-1])
        picture = TensorImage.from_matrix(values, answer.limit)
        painter.setOpacity(0.45 if digits else 1)
        painter.drawImage(whole, signed_image(picture, theme))
        painter.setOpacity(1)
        for (down, across), value in np.ndenumerate(values) if digits else ():
            box = first.translated(across * first.width() - 4, down * first.height())
            text = format_exact(value) if digits == 9 else format_number(float(value), digits)
            # Cut short by the edge, 3.007e-3 would read as 3.007.
            if box.right() <= self._area.right():
                draw_text(painter, box, text, theme.text, Align.AlignRight)
        for pins, colour in ((self.focus.pins, theme.good), ([self.focus.element], theme.text)):
            painter.setPen(QPen(QColor(colour), 2))
            for pin in pins:
                if pin and pin.is_in(answer.spec):
                    box = self.cell_rect(answer, *_cell(pin, answer.spec))
                    painter.drawRect(box.adjusted(1, 1, -1, -1))

    def _paint_headings(self, painter: QPainter, answer: NumberBlock) -> None:
        (width, height, _), area, muted = _ZOOMS[self.zoom], self._area, self.theme.muted
        for row in answer.rows[:: ceil(LINE_HEIGHT / height)]:
            if (middle := self.cell_rect(answer, row, 0).center().y()) < area.bottom() - 5:
                draw_text(
                    painter,
                    QRectF(0, middle - 7, _MARGIN - 4, 14),
                    str(row),
                    muted,
                    Align.AlignRight,
                )
        for column in answer.columns[:: ceil(48 / width)]:
            label = ",".join(map(str, _pin(answer.spec, 0, column).index[1:]))
            if (middle := self.cell_rect(answer, 0, column).center().x()) < area.right() - 14:
                draw_text(painter, QRectF(middle - 34, 0, 68, LINE_HEIGHT), label, muted)

    def _weight_at(self, answer: NumberBlock, point: QPointF) -> tuple[Pin, np.float32] | None:
        (width, height, _), place = _ZOOMS[self.zoom], point - self._area.topLeft()
        down, across = int(place.y() // height), int(place.x() // width)
        if not (0 <= down < len(answer.rows) and 0 <= across < len(answer.columns)):
            return None
        pin = _pin(answer.spec, answer.rows[down], answer.columns[across])
        return pin, answer.values[down, across]

    def describe(self, answer: NumberBlock, point: QPointF) -> str | None:
        if (found := self._weight_at(answer, point)) is None:
            return None
        return (
            f"{answer.spec.name}{list(found[0].index)}: {self.focus.part} {format_exact(found[1])}"
        )

    def click(self, answer: NumberBlock, point: QPointF, *, double: bool) -> None:
        if found := self._weight_at(answer, point):
            self.focus.select_weight(found[0], self.focus.part, pin=double)

    def csv_columns(self, answer: NumberBlock) -> Columns:
        pairs = zip(answer.columns, answer.values.T.tolist(), strict=True)
        return {"row": list(answer.rows), **{f"column {at}": values for at, values in pairs}}

    def zoom_by(self, levels: int) -> None:
        self.zoom, self._revealed = max(0, min(self.zoom + levels, len(_ZOOMS) - 1)), None
        self.moved.emit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        turn = event.angleDelta()
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom_by(int(np.sign(turn.y())))
        else:
            sideways = turn.x() or event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            (self.column_bar if sideways else self.row_bar).event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        spec, chosen, pressed = self._spec, self.focus.element, _Key(event.key())
        entered = pressed in (_Key.Key_Return, _Key.Key_Enter)
        if spec is None or not (entered or pressed in _MOVES):
            event.ignore()
            return
        cell = np.zeros(2, int)
        if chosen and chosen.is_in(spec):
            cell = np.add(_cell(chosen, spec), _MOVES.get(pressed, (0, 0)))
        row, column = cell.clip(0, np.subtract(matrix_shape(spec.shape), 1)).tolist()
        self.focus.select_weight(_pin(spec, row, column), self.focus.part, pin=entered)


def _cell(pin: Pin, spec: ParameterSpec) -> tuple[int, int]:
    return divmod(int(np.ravel_multi_index(pin.index, spec.shape)), matrix_shape(spec.shape)[1])


def _pin(spec: ParameterSpec, row: int, column: int) -> Pin:
    flat = row * matrix_shape(spec.shape)[1] + column
    return Pin(spec.key, tuple(map(int, np.unravel_index(flat, spec.shape))))
