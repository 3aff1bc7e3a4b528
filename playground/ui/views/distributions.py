"""The distribution of one parameter's values: as a histogram, and over the run."""

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPainter

from playground.data.readers.predictions import Columns
from playground.probes.parameters import ParameterDetail, QuantileBands, QuantileBandsProbe
from playground.probes.tensor_images import Histogram
from playground.text import format_count
from playground.training.metrics.statistics import QUANTILES
from playground.ui.plots import scales
from playground.ui.plots.axes import PlotAxes, draw_bars, polygon
from playground.ui.plots.cells import grid_cell_at
from playground.ui.plots.histogram import bar_colours, describe_bin
from playground.ui.plots.key import ColourRamp, KeyContent
from playground.ui.theme.colours import blend
from playground.ui.theme.schemes import ColourScheme
from playground.ui.views.parameter import ParameterDetailView, ParameterView
from playground.ui.widgets.formatting import format_number


def band_colours(theme: ColourScheme) -> tuple[str, ...]:
    """Return the colour of each quantile band, from the outermost to the innermost."""
    return tuple(blend(theme.panel, theme.accent, mix) for mix in (0.25, 0.42, 0.65, 0.95))


def band_key(theme: ColourScheme) -> KeyContent:
    return ColourRamp("all", "middle 38%", band_colours(theme))


def describe_quantiles(quantiles: np.ndarray) -> str:
    """Describe the range and the median of values, given their `QUANTILES`."""
    low, median, high = quantiles[:: len(quantiles) // 2]
    return f"{scales.format_range(low, high)}, median {format_number(median)}"


class HistogramView(ParameterDetailView):
    """Shows a histogram of the selected parameter."""

    title = "Histogram"
    help = "The number of values in each range."

    def _axes(self, histogram: Histogram) -> PlotAxes:
        limit = histogram.limit or 1
        y_scale = scales.from_zero(max(3, int(histogram.counts.max())), 3)
        return PlotAxes.within(self.plot_rect, scales.exact(-limit, limit, 5), y_scale)

    def key_content(self, result: ParameterDetail) -> KeyContent:
        histogram = self.tensor(result).histogram
        total = format_count(int(histogram.counts.sum()) + histogram.non_finite, "value")
        return f"{total}, {histogram.non_finite:,} not finite" if histogram.non_finite else total

    def paint(self, painter: QPainter, result: ParameterDetail) -> None:
        histogram = self.tensor(result).histogram
        axes, counts = self._axes(histogram), histogram.counts.tolist()
        axes.draw(painter, self.theme)
        heights = axes.y_scale.fraction(counts).tolist()
        draw_bars(painter, axes.area, heights, bar_colours(counts, self.theme))

    def describe(self, result: ParameterDetail, point: QPointF) -> str | None:
        histogram = self.tensor(result).histogram
        cell = grid_cell_at(self._axes(histogram).area, (1, len(histogram.counts)), point)
        return describe_bin(histogram, cell[1]) if cell else None

    def csv_columns(self, result: ParameterDetail) -> Columns:
        histogram = self.tensor(result).histogram
        edges = histogram.edges.tolist()
        return {"from": edges[:-1], "to": edges[1:], "count": histogram.counts.tolist()}


class OverTimeView(ParameterView[QuantileBands]):
    """Shows the quantiles of the selected parameter as bands over the training steps."""

    title = "Over time"
    help = "The distribution of the values during training. The line is the median."

    def make_probe(self) -> QuantileBandsProbe | None:
        focus = self.focus
        return QuantileBandsProbe(focus.parameter, focus.part) if focus.parameter else None

    def placeholder(self) -> str:
        return "Nothing has been recorded yet." if self.focus.parameter else super().placeholder()

    def _axes(self, result: QuantileBands) -> PlotAxes:
        x_scale = scales.from_zero(max(10, result.steps[-1]), 4)
        return PlotAxes.within(self.plot_rect, x_scale, scales.covering(result.quantiles))

    def key_content(self, result: QuantileBands) -> KeyContent:
        if non_finite := int((~np.isfinite(result.quantiles).all(1)).sum()):
            return f"not finite at {format_count(non_finite, 'step')}"
        return band_key(self.theme)

    def paint(self, painter: QPainter, result: QuantileBands) -> None:
        axes, finite = self._axes(result), np.isfinite(result.quantiles).all(1)
        axes.draw(painter, self.theme)
        x, y = axes.x(result.steps[finite]), axes.y(result.quantiles[finite])
        if len(x) == 1:
            x, y = np.add(x, (-3, 3)), y.repeat(2, 0)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        for band, colour in enumerate(band_colours(self.theme)):
            painter.setBrush(QColor(colour))
            outline = np.append(x, x[::-1]), np.append(y[:, band], y[::-1, -1 - band])
            painter.drawPolygon(polygon(*outline))
        painter.setPen(QColor(self.theme.text))
        painter.drawPolyline(polygon(x, y[:, len(QUANTILES) // 2]))

    def describe(self, result: QuantileBands, point: QPointF) -> str | None:
        axes = self._axes(result)
        if not axes.area.contains(point):
            return None
        index = np.abs(axes.x(result.steps) - point.x()).argmin()
        return f"At step {result.steps[index]:,.0f}: {describe_quantiles(result.quantiles[index])}."

    def csv_columns(self, result: QuantileBands) -> Columns:
        columns = zip(QUANTILES, result.quantiles.T.tolist(), strict=True)
        return {"step": result.steps.tolist(), **{f"quantile {x:g}": y for x, y in columns}}
