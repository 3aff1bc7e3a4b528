"""The distribution of one parameter's values: as a histogram, and over the run."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from playground.data.readers.predictions import Columns
from playground.probes.parameters import ParameterDetail, QuantileBands, QuantileBandsProbe
from playground.probes.tensor_images import Histogram
from playground.training.metrics.statistics import QUANTILES
from playground.ui.plots import scales
from playground.ui.plots.axes import PlotAxes, polygon
from playground.ui.plots.histogram import bar_colours, describe_bin
from playground.ui.plots.key import ColourRamp, KeyContent
from playground.ui.theme.colours import blend
from playground.ui.theme.schemes import ColourScheme
from playground.ui.views.parameter import ParameterDetailView, ParameterView
from playground.ui.widgets.formatting import format_count, format_number

BAND_LABELS = ("all", "87%", "68%", "38%")
"""The fraction of values between each symmetric pair of quantiles, outermost first."""


def band_colour(band: int, theme: ColourScheme) -> str:
    return blend(theme.panel, theme.accent, (0.25, 0.42, 0.65, 0.95)[band])


def band_key(theme: ColourScheme) -> KeyContent:
    return ColourRamp(
        BAND_LABELS[0],
        f"mid {BAND_LABELS[-1]}",
        tuple(band_colour(index, theme) for index in range(len(BAND_LABELS))),
    )


class HistogramView(ParameterDetailView):
    """Shows a histogram of the selected parameter."""

    title = "Histogram"
    help = "How many of its values lie in each range."

    def _histogram(self, result: ParameterDetail) -> Histogram:
        return self.tensor(result).histogram

    def _axes(self, histogram: Histogram) -> PlotAxes:
        limit = histogram.limit or 1
        y_scale = scales.from_zero(max(3, int(histogram.counts.max())), 3)
        return PlotAxes.within(self.plot_rect, scales.exact(-limit, limit, 5), y_scale)

    def key_content(self, result: ParameterDetail) -> KeyContent:
        histogram = self._histogram(result)
        non_finite = f", {histogram.non_finite:,} not finite" * bool(histogram.non_finite)
        return (
            format_count(int(histogram.counts.sum()) + histogram.non_finite, "value") + non_finite
        )

    def paint(self, painter: QPainter, result: ParameterDetail) -> None:
        histogram = self._histogram(result)
        axes, counts = self._axes(histogram), histogram.counts.tolist()
        area, spacing = axes.area, axes.area.width() / len(counts)
        axes.draw(painter, self.theme)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for index, (count, colour) in enumerate(
            zip(counts, bar_colours(counts, self.theme), strict=True)
        ):
            # One outlier among thousands still gets a pixel.
            top = min(axes.y(count), area.bottom() - min(count, 1))
            bar = QRectF(
                area.left() + (index + 0.1) * spacing, top, 0.8 * spacing, area.bottom() - top
            )
            painter.fillRect(bar, QColor(colour))

    def describe(self, result: ParameterDetail, point: QPointF) -> str | None:
        histogram = self._histogram(result)
        fractions = self._axes(histogram).fractions_at(point)
        return (
            describe_bin(histogram, int(fractions[0] * len(histogram.counts)))
            if fractions
            else None
        )

    def csv_columns(self, result: ParameterDetail) -> Columns:
        histogram = self._histogram(result)
        edges = histogram.edges.tolist()
        return {"from": edges[:-1], "to": edges[1:], "count": histogram.counts.tolist()}


class OverTimeView(ParameterView[QuantileBands]):
    """Shows the quantiles of the selected parameter as bands over the training steps."""

    title = "Over time"
    help = "How its values were spread as the run went on. The line is the median."

    def make_probe(self) -> QuantileBandsProbe | None:
        return (
            QuantileBandsProbe(self.focus.parameter, self.focus.part)
            if self.focus.parameter
            else None
        )

    def placeholder(self) -> str:
        return "Nothing has been recorded yet." if self.focus.parameter else super().placeholder()

    def _axes(self, result: QuantileBands) -> PlotAxes:
        x_scale = scales.from_zero(max(10, result.steps[-1]), 4)
        return PlotAxes.within(
            self.plot_rect, x_scale, scales.padded(*scales.finite_range(result.quantiles), 4)
        )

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
        for band in range(len(BAND_LABELS)):
            painter.setBrush(QColor(band_colour(band, self.theme)))
            painter.drawPolygon(
                polygon(np.append(x, x[::-1]), np.append(y[:, band], y[::-1, -1 - band]))
            )
        painter.setPen(QColor(self.theme.text))
        painter.drawPolyline(polygon(x, y[:, len(BAND_LABELS)]))

    def describe(self, result: QuantileBands, point: QPointF) -> str | None:
        axes = self._axes(result)
        if axes.fractions_at(point) is None:
            return None
        index = np.abs(axes.x(result.steps) - point.x()).argmin()
        low, median, high = result.quantiles[index, :: len(BAND_LABELS)]
        span = scales.format_range(low, high)
        return f"At step {result.steps[index]:,.0f}: {span}, median {format_number(median)}."

    def csv_columns(self, result: QuantileBands) -> Columns:
        columns = zip(QUANTILES, result.quantiles.T.tolist(), strict=True)
        return {"step": result.steps.tolist(), **{f"quantile {x:g}": y for x, y in columns}}
