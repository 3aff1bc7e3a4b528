"""A small histogram of a tensor's values, centred on zero."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPaintEvent

from playground.probes.tensor_images import Histogram
from playground.text import format_count
from playground.ui.plots.axes import draw_bars
from playground.ui.plots.cells import grid_cell_at
from playground.ui.plots.hover import HoverWidget
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import format_number


def bar_colours(counts: list[int], theme: Theme) -> list[str]:
    """Return a colour per bin: one for negative bins, one for the zero bin, one for positive."""
    middle = len(counts) // 2
    return [theme.negative] * middle + [theme.muted] + [theme.positive] * middle


def describe_bin(histogram: Histogram, index: int) -> str:
    low, high = (format_number(edge, signed=True) for edge in histogram.edges[index : index + 2])
    return f"{format_count(int(histogram.counts[index]), 'value')} from {low} to {high}"


class HistogramBars(HoverWidget):
    """A histogram without axes, which highlights the bin under the pointer."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self._histogram: Histogram | None = None
        self.setFixedHeight(38)

    def show_histogram(self, histogram: Histogram | None) -> None:
        self._histogram = histogram
        self.update()

    def describe_bin(self) -> str:
        """Return the count and range of the bin under the pointer, or an empty string."""
        if self._histogram is None or (index := self._hovered_bin()) is None:
            return ""
        return describe_bin(self._histogram, index)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._histogram is None:
            return
        counts = self._histogram.counts.tolist()
        tallest, colours = max(*counts, 1), bar_colours(counts, self._theme)
        if (hovered := self._hovered_bin()) is not None:
            colours[hovered] = self._theme.text
        with QPainter(self) as painter:
            draw_bars(painter, QRectF(self.rect()), [count / tallest for count in counts], colours)

    def _hovered_bin(self) -> int | None:
        if self._histogram is None or self.pointer is None:
            return None
        cell = grid_cell_at(QRectF(self.rect()), (1, len(self._histogram.counts)), self.pointer)
        return cell[1] if cell else None
