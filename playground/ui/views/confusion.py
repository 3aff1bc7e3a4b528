"""Which classes are taken for which."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Signal
from PySide6.QtGui import QColor, QPainter, QPen

from playground.data.readers.predictions import Columns
from playground.probes.results import ConfusionMatrix, ConfusionProbe
from playground.ui.plots.axes import LINE_HEIGHT, Align, draw_text
from playground.ui.plots.input_preview import show_newlines
from playground.ui.plots.key import KeyContent, ramp
from playground.ui.theme.colours import faded_image
from playground.ui.views.base import ProbeView
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import format_count

_MAX_NAMES_WIDTH, _MAX_CELL_SIZE = 96, 64


class ConfusionView(ProbeView[ConfusionMatrix]):
    title = "Confusion matrix"
    help = "A row for each true class, and a column for each answer. Click a cell for its samples."
    uses_test_subset = True

    cell_selected = Signal()

    def __init__(self, context: ViewContext) -> None:
        super().__init__(context)
        self.cell: tuple[int, int] | None = None
        """The true class and the answer, whose samples are wanted."""
        context.editor.loaded.connect(lambda: self._select(None))

    def make_probe(self) -> ConfusionProbe:
        return ConfusionProbe()

    def key_content(self, answer: ConfusionMatrix) -> KeyContent:
        if answer.nan_count:
            return f"{format_count(answer.nan_count, 'answer')} not finite"
        most = f"{answer.counts.max(initial=0):,}"
        return ramp("0", most, (self.theme.zero, self.theme.good))

    def area(self, answer: ConfusionMatrix) -> QRectF:
        room, count = (
            self.plot_rect.adjusted(self._names_width(answer), 0, 0, -LINE_HEIGHT),
            len(answer.classes),
        )
        width = min(room.width(), count * _MAX_CELL_SIZE, 1.7 * room.height())
        height = min(room.height(), width)
        return QRectF(room.left() + (room.width() - width) / 2, 0, width, height)

    def _names_width(self, answer: ConfusionMatrix) -> int:
        longest = max(answer.classes, key=len)
        return min(
            _MAX_NAMES_WIDTH, self.surface.fontMetrics().horizontalAdvance(f"00  {longest}") + 8
        )

    def _entry_grid(self, answer: ConfusionMatrix) -> NDArray[Any]:
        """Where each cell is in the tally, or −1. Of cells that share a pixel, the fullest."""
        count = len(answer.classes)
        side = min(count, max(1, int(self.area(answer).height())))
        order, drawn = np.argsort(answer.counts, kind="stable"), np.full((side, side), -1)
        drawn[answer.actual[order] * side // count, answer.predicted[order] * side // count] = order
        return drawn

    def paint(self, painter: QPainter, answer: ConfusionMatrix) -> None:
        theme, area, drawn = self.theme, self.area(answer), self._entry_grid(answer)
        counts = np.append(answer.counts, 0)[drawn]
        right = np.append(answer.actual == answer.predicted, False)[drawn]
        fills = np.where(right, QColor(theme.good).rgba(), QColor(theme.error).rgba())
        strength = np.where(counts > 0, 0.15 + 0.85 * np.sqrt(counts / max(1, counts.max())), 0)
        painter.drawImage(area, faded_image(fills, strength, theme))
        count = len(answer.classes)
        if area.width() / count >= 20 and area.height() / count >= 11:
            for cell in map(tuple, np.argwhere(counts).tolist()):
                colour = theme.panel if strength[cell] > 0.6 else theme.text
                draw_text(
                    painter,
                    self.cell_rect(answer, cell).adjusted(-9, 0, 9, 0),
                    f"{counts[cell]}",
                    colour,
                )
        self._paint_names(painter, answer)
        if self.cell and max(self.cell) < count:
            painter.setPen(QPen(QColor(theme.text), 2))
            painter.drawRect(self.cell_rect(answer, self.cell))

    def _paint_names(self, painter: QPainter, answer: ConfusionMatrix) -> None:
        area, count, width = self.area(answer), len(answer.classes), self._names_width(answer)
        numbered = answer.classes != tuple(map(str, range(count)))
        longest = max(answer.classes, key=len)
        spelled = painter.fontMetrics().horizontalAdvance(longest) + 4 < area.width() / count
        keyed = numbered and not spelled
        side = Align.AlignLeft if keyed else Align.AlignRight
        for at in range(0, count, int(np.ceil(11 * count / area.height()))):
            name = show_newlines(answer.classes[at])
            box = QRectF(
                area.left() - width, self.cell_rect(answer, (at, 0)).center().y() - 7, width, 14
            )
            label = f"{at}  {name}" if keyed else name
            draw_text(painter, box.adjusted(0, 0, -6, 0), label, self.theme.muted, side)
        pitch = 7 * len(str(count - 1)) + 4
        for at in range(0, count, int(np.ceil(pitch * count / area.width()))):
            box = QRectF(
                self.cell_rect(answer, (0, at)).center().x() - 40, area.bottom(), 80, LINE_HEIGHT
            )
            draw_text(
                painter,
                box,
                show_newlines(answer.classes[at]) if spelled else str(at),
                self.theme.muted,
            )

    def cell_rect(self, answer: ConfusionMatrix, cell: tuple[int, ...]) -> QRectF:
        area, count = self.area(answer), len(answer.classes)
        width, height = area.width() / count, area.height() / count
        return QRectF(area.left() + cell[1] * width, area.top() + cell[0] * height, width, height)

    def _cell_at(self, answer: ConfusionMatrix, point: QPointF) -> tuple[int, int, int] | None:
        """The true class, the answer and the count."""
        area, drawn, count = self.area(answer), self._entry_grid(answer), len(answer.classes)
        down, across = point.y() / area.height(), (point.x() - area.left()) / area.width()
        if not (0 <= down < 1 and 0 <= across < 1):
            return None
        if (at := drawn[int(down * len(drawn)), int(across * len(drawn))]) < 0:
            return int(down * count), int(across * count), 0
        return int(answer.actual[at]), int(answer.predicted[at]), int(answer.counts[at])

    def describe(self, answer: ConfusionMatrix, point: QPointF) -> str | None:
        if (found := self._cell_at(answer, point)) is None:
            return None
        truth, choice, count = found
        total = answer.counts[answer.actual == truth].sum()
        return (
            f"{count:,} of {total:,} that are {answer.classes[truth]!r} were taken for "
            f"{answer.classes[choice]!r}."
        )

    def click(self, answer: ConfusionMatrix, point: QPointF, *, double: bool) -> None:
        found = self._cell_at(answer, point)
        self._select(found[:2] if found and found[:2] != self.cell else None)

    def _select(self, cell: tuple[int, int] | None) -> None:
        self.cell = cell
        self.cell_selected.emit()
        self.surface.update()

    def csv_columns(self, answer: ConfusionMatrix) -> Columns:
        return {
            "true": [answer.classes[each] for each in answer.actual],
            "predicted": [answer.classes[each] for each in answer.predicted],
            "count": answer.counts.tolist(),
        }
