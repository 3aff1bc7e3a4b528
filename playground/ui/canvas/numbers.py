"""The numbers that stand on a small network's wires."""

from collections.abc import Collection, Mapping, Sequence
from math import isclose

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QGraphicsRectItem, QGraphicsScene

from playground.app.editor import Editor
from playground.app.focus import Focus
from playground.explain.subjects import ActivationSubject, Highlight
from playground.model.document import Port
from playground.model.layout.number_columns import ColumnPlace, NumberedPort, place_columns
from playground.model.layout.placement import BoundingBox
from playground.model.planning.planned import OutputPort
from playground.probes.flow import WireNumbers, numbered_outputs
from playground.probes.snapshot import Snapshot
from playground.training.records import Phase
from playground.ui.canvas.card import FADED, ZOrder
from playground.ui.canvas.fonts import shrink_to_fit
from playground.ui.canvas.node import NodeItem
from playground.ui.plots.axes import draw_rounded_rect
from playground.ui.theme.colours import phase_colour, with_alpha
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import format_number, tooltip

_LARGE_FONT, _SMALL_FONT = 20, 14


def format_wire_number(value: float) -> str:
    """Three significant digits, without the zeros that end an exact number such as 2 or −0.5."""
    text = format_number(value)
    is_exact = value != 0 and "e" not in text and isclose(float(text), value, rel_tol=1e-6)
    return f"{float(text):g}" if is_exact else text


def shows_gradients(snapshot: Snapshot, focus: Focus | None = None) -> bool:
    """Whether gradients stand under the wires: from Backward to Update, or on request."""
    if snapshot.location.stop or snapshot.phase is Phase.BACKWARD:
        return True
    # After an update, Explain's chain rule is the last step's, whose numbers are not on the wires.
    return bool(focus and (focus.gradients or (focus.highlight and not snapshot.step)))


class NumberColumn(QGraphicsRectItem):
    """One output's values, or its gradients, one to a row, with a line to their wire."""

    def __init__(
        self, port: OutputPort, column: ColumnPlace, theme: Theme, *, is_gradient: bool
    ) -> None:
        super().__init__()
        self.port, self.column, self.is_gradient, self._theme = port, column, is_gradient, theme
        left, top, right, bottom = column.box
        self.area = QRectF(left, top, right - left, bottom - top)
        self.texts: tuple[str, ...] = ()
        self.emphasised: Collection[int] | None = None
        """The rows that a chain rule passes through, or None if none is shown."""
        self.setPen(Qt.PenStyle.NoPen)
        self.setRect(self.area.united(QRectF(*column.wire, 1, 1)).adjusted(-1, -1, 1, 1))
        self.setZValue(ZOrder.NUMBERS)

    def show_numbers(self, numbers: tuple[float, ...], emphasised: Collection[int] | None) -> None:
        texts = tuple(map(format_wire_number, numbers))
        if (texts, emphasised) != (self.texts, self.emphasised):
            self.texts, self.emphasised = texts, emphasised
            self.update()

    def row_rect(self, row: int) -> QRectF:
        area, height = self.area, self.area.height() / len(self.texts)
        return QRectF(area.left(), area.top() + row * height, area.width(), height)

    def row_at(self, point: QPointF) -> int | None:
        return next((i for i in range(len(self.texts)) if self.row_rect(i).contains(point)), None)

    def paint(self, painter: QPainter, *args: object, **kwargs: object) -> None:
        if not self.texts:
            return
        theme, is_large = self._theme, self.column.is_large
        tint = phase_colour(theme, Phase.BACKWARD if self.is_gradient else Phase.FORWARD)
        if is_large:
            edge = self.area.top() if self.is_gradient else self.area.bottom()
            painter.setOpacity(1 if self.emphasised is None or self.emphasised else FADED)
            painter.setPen(QPen(QColor(tint), 1.2))
            painter.drawLine(QPointF(*self.column.wire), QPointF(self.column.wire[0], edge))
            draw_rounded_rect(painter, self.area, theme.radius, theme.card, tint, 1.2)
        else:  # A wire that turns here must not strike the numbers through.
            painter.fillRect(self.area, with_alpha(theme.canvas, 0.85))
        font = theme.scalable_font(_LARGE_FONT if is_large else _SMALL_FONT, bold=is_large)
        font = shrink_to_fit(font, max(self.texts, key=len), self.area.width() - 4 * is_large, 10)
        painter.setFont(font)
        for row, text in enumerate(self.texts):
            is_emphasised, rect = row in (self.emphasised or ()), self.row_rect(row)
            painter.setOpacity(1 if self.emphasised is None or is_emphasised else FADED)
            colour = tint if self.is_gradient else theme.text
            if is_emphasised:
                draw_rounded_rect(painter, rect.adjusted(0, 0.5, 0, -0.5), theme.radius, tint)
                colour = theme.on_accent
            painter.setPen(QColor(colour))
            painter.drawText(rect, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip, text)


class NumberLayer:
    """Keeps a column of values and one of gradients for each wired output of a small network.

    Their room is set aside before there is anything to show, so that no phase moves the view.
    """

    def __init__(self, scene: QGraphicsScene, editor: Editor, theme: Theme) -> None:
        self._scene, self._editor, self._theme = scene, editor, theme
        self.columns: dict[tuple[Port, bool], NumberColumn] = {}
        """The columns by their port, and by whether they hold gradients."""
        self.numbers: WireNumbers | None = None
        self._has_gradients = False
        self._highlight: Highlight | None = None

    def lay_out(self, cards: Mapping[int, NodeItem], notes: Sequence[BoundingBox]) -> None:
        editor = self._editor
        self.clear()
        counts = {} if editor.is_read_only else numbered_outputs(editor.plan, editor.path)
        if not counts:
            return
        outputs, ports = {}, {}
        for (path, index), count in counts.items():
            card = cards[path[-1]]
            port = Port(card.id, card.summary.layer.outputs[index])
            outputs[port] = path, index
            ports[port] = NumberedPort(card.wire_end(port)[:2], card.box, count)
        taken = [*(card.box for card in cards.values()), *notes]
        for is_gradient in (False, True):
            for port, column in place_columns(ports, taken, is_below=is_gradient).items():
                item = NumberColumn(outputs[port], column, self._theme, is_gradient=is_gradient)
                name = editor.plan.output_name(outputs[port])
                what = f"∂L/∂{name}" if is_gradient else f"The output of {name}"
                item.setToolTip(tooltip(f"{what}. Click a number to see how it was made."))
                self.columns[port, is_gradient] = item
                taken.append(column.box)
                self._scene.addItem(item)
        self._fill()

    def clear(self) -> None:
        for item in self.columns.values():
            self._scene.removeItem(item)
        self.columns = {}

    def show(
        self, numbers: WireNumbers | None, has_gradients: bool, highlight: Highlight | None
    ) -> None:
        self.numbers, self._has_gradients, self._highlight = numbers, has_gradients, highlight
        self._fill()

    def hold_back(self, ports: Collection[Port], *, gradients: bool) -> None:
        """Hide the values, or the gradients, of the ports that a pulse has yet to reach."""
        for (port, is_gradient), item in self.columns.items():
            item.setVisible(not (is_gradient == gradients and port in ports))

    def subject_at(self, point: QPointF) -> ActivationSubject | None:
        """The number that is drawn at a point of the scene."""
        for item in self.columns.values():
            if self.numbers and item.isVisible() and (row := item.row_at(point)) is not None:
                path, output = item.port
                shape = self._editor.plan.nodes[path].outputs[output].shape
                index = self.numbers.row, *map(int, np.unravel_index(row, shape))
                return ActivationSubject(
                    path, index, item.is_gradient, sample=self.numbers.sample, output=output
                )
        return None

    def _fill(self) -> None:
        numbers, highlight, plan = self.numbers, self._highlight, self._editor.plan
        for item in self.columns.values():
            shown: tuple[float, ...] = ()
            if numbers and (self._has_gradients or not item.is_gradient):
                table = numbers.gradients if item.is_gradient else numbers.values
                shown = table.get(item.port, ())
            path, output = item.port
            planned = plan.nodes.get(path)
            if not planned or len(shown) != np.prod(planned.outputs[output].shape):
                shown = ()  # They date from before an edit.
            units = highlight.units if highlight else ()
            rows = {row for at, row in units if (at, 0) == item.port}
            item.show_numbers(shown, rows if highlight else None)
