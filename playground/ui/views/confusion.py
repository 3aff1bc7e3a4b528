"""The confusion matrix view."""

from math import ceil

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Signal
from PySide6.QtGui import QColor, QPainter, QPen

from playground.data.readers.predictions import Columns
from playground.probes.results import ConfusionMatrix, ConfusionProbe
from playground.text import format_count
from playground.ui.plots.axes import LINE_HEIGHT, Align, draw_text, text_width
from playground.ui.plots.cells import grid_cell_at, grid_cell_rect
from playground.ui.plots.input_preview import show_newlines
from playground.ui.plots.key import KeyContent, ramp
from playground.ui.theme.colours import faded_image
from playground.ui.views.base import ProbeView
from playground.ui.widgets.context import ViewContext

_MAX_NAMES_WIDTH, _MAX_CELL_SIZE = 96, 120
_SHARED_CELL_SIZE = 3
"""The pixels of a cell that stands for several classes. One pixel alone could not be seen."""


class ConfusionView(ProbeView[ConfusionMatrix]):
    """Draws the confusion matrix. Clicking a cell selects it, to list its samples."""

    title = "Confusion matrix"
    help = "Rows are true classes and columns are predictions. Click a cell for its samples."

    cell_selected = Signal()

    def __init__(self, context: ViewContext) -> None:
        super().__init__(context)
        self.cell: tuple[int, int] | None = None
        """The selected (true class, predicted class), if any."""
        context.editor.loaded.connect(lambda: self._select(None))

    def make_probe(self) -> ConfusionProbe:
        return ConfusionProbe()

    def help_text(self) -> str:
        head = self.context.plan.head
        pixels = "Counts of pixels: rows are true classes, columns predictions. Click for samples."
        return pixels if head and head.has_masks else self.help

    def samples_used(self, result: ConfusionMatrix) -> int:
        return result.samples

    def key_content(self, result: ConfusionMatrix) -> KeyContent:
        if result.nan_count:
            return f"{format_count(result.nan_count, 'prediction')} not finite"
        max_count = f"{result.counts.max(initial=0):,}"
        return ramp("0", max_count, (self.theme.zero, self.theme.good))

    def area(self, result: ConfusionMatrix) -> QRectF:
        bounds = self.plot_rect.adjusted(self._names_width(result), 0, 0, -LINE_HEIGHT)
        width = min(bounds.width(), len(result.classes) * _MAX_CELL_SIZE, 1.7 * bounds.height())
        height = min(bounds.height(), width)
        return QRectF(bounds.left() + (bounds.width() - width) / 2, 0, width, height)

    def _names_width(self, result: ConfusionMatrix) -> int:
        return min(_MAX_NAMES_WIDTH, text_width(self.surface, f"00  {result.longest_name}") + 8)

    def _entry_grid(self, result: ConfusionMatrix) -> np.ndarray:
        """Return the index of the matrix entry to draw in each grid cell, or −1 for none.

        Where several entries fall in one cell, the one with the largest count is drawn.
        """
        count, height = len(result.classes), int(self.area(result).height())
        size = count if count <= height else max(1, height // _SHARED_CELL_SIZE)
        order, grid = np.argsort(result.counts, kind="stable"), np.full((size, size), -1)
        grid[result.actual[order] * size // count, result.predicted[order] * size // count] = order
        return grid

    def paint(self, painter: QPainter, result: ConfusionMatrix) -> None:
        theme, area, grid = self.theme, self.area(result), self._entry_grid(result)
        counts = np.append(result.counts, 0)[grid]
        is_correct = np.append(result.actual == result.predicted, False)[grid]
        colours = np.where(is_correct, QColor(theme.good).rgba(), QColor(theme.error).rgba())
        strength = np.where(counts > 0, 0.15 + 0.85 * np.sqrt(counts / max(1, counts.max())), 0)
        painter.drawImage(area, faded_image(colours, strength, theme))
        count = len(result.classes)
        if area.width() / count >= 20 and area.height() / count >= 11:
            for cell in map(tuple, np.argwhere(counts).tolist()):
                colour = theme.panel if strength[cell] > 0.6 else theme.text
                box = grid_cell_rect(area, (count, count), cell).adjusted(-9, 0, 9, 0)
                draw_text(painter, box, str(counts[cell]), colour)
        self._paint_names(painter, result)
        if self.cell and max(self.cell) < count:
            painter.setPen(QPen(QColor(theme.text), 2))
            painter.drawRect(self.cell_rect(result, self.cell))

    def _paint_names(self, painter: QPainter, result: ConfusionMatrix) -> None:
        area, count, width = self.area(result), len(result.classes), self._names_width(result)
        names_fit = text_width(painter, result.longest_name) + 4 < area.width() / count
        show_indices = result.has_names and not names_fit
        alignment = Align.AlignLeft if show_indices else Align.AlignRight
        for index in range(0, count, ceil(11 * count / area.height())):
            name, y = result.classes[index], self.cell_rect(result, (index, 0)).center().y()
            box = QRectF(area.left() - width, y - 7, width - 6, 14)
            label = show_newlines(f"{index}  {name}" if show_indices else name)
            draw_text(painter, box, label, self.theme.muted, alignment)
        spacing = 4 + len(str(count - 1)) * (7 if count <= 100 else 12)
        for index in range(0, count, ceil(spacing * count / area.width())):
            x = self.cell_rect(result, (0, index)).center().x()
            label = show_newlines(result.classes[index]) if names_fit else str(index)
            box = QRectF(x - 40, area.bottom(), 80, LINE_HEIGHT)
            draw_text(painter, box, label, self.theme.muted)

    def cell_rect(self, result: ConfusionMatrix, cell: tuple[int, ...]) -> QRectF:
        return grid_cell_rect(self.area(result), (len(result.classes),) * 2, cell)

    def _cell_at(self, result: ConfusionMatrix, point: QPointF) -> tuple[int, int, int] | None:
        """Return the true class, the predicted class and the count at a point."""
        area, grid, count = self.area(result), self._entry_grid(result), len(result.classes)
        pixel, cell = (grid_cell_at(area, shape, point) for shape in (grid.shape, (count, count)))
        if pixel is None or cell is None:
            return None
        if (index := grid[pixel]) < 0:
            return *cell, 0
        return int(result.actual[index]), int(result.predicted[index]), int(result.counts[index])

    def describe(self, result: ConfusionMatrix, point: QPointF) -> str | None:
        if (cell := self._cell_at(result, point)) is None:
            return None
        target, predicted, count = cell
        total = result.counts[result.actual == target].sum()
        names = result.classes[target], result.classes[predicted]
        return f"{count:,} of {total:,} in class {names[0]!r} were predicted as {names[1]!r}."

    def click(self, result: ConfusionMatrix, point: QPointF, *, double: bool) -> None:
        cell = self._cell_at(result, point)
        self._select(cell[:2] if cell and cell[:2] != self.cell else None)

    def _select(self, cell: tuple[int, int] | None) -> None:
        self.cell = cell
        self.cell_selected.emit()
        self.surface.update()

    def csv_columns(self, result: ConfusionMatrix) -> Columns:
        return {
            "true": [result.classes[index] for index in result.actual],
            "predicted": [result.classes[index] for index in result.predicted],
            "count": result.counts.tolist(),
        }
