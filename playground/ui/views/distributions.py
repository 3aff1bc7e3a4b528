"""How the values of one parameter are distributed: now, and over the run."""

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
"""What lies between each pair of `SHARES`, from the outermost."""


def band_colour(band: int, theme: ColourScheme) -> str:
    return blend(theme.panel, theme.accent, (0.25, 0.42, 0.65, 0.95)[band])


def band_key(theme: ColourScheme) -> KeyContent:
    return ColourRamp(
        BAND_LABELS[0],
        f"mid {BAND_LABELS[-1]}",
        tuple(band_colour(at, theme) for at in range(len(BAND_LABELS))),
    )


class HistogramView(ParameterDetailView):
    title = "Histogram"
    help = "How many of its values lie in each range."

    def _histogram(self, answer: ParameterDetail) -> Histogram:
        return self.tensor(answer).histogram

    def _axes(self, histogram: Histogram) -> PlotAxes:
        limit = histogram.limit or 1
        up = scales.from_zero(max(3, int(histogram.counts.max())), 3)
        return PlotAxes.within(self.plot_rect, scales.exact(-limit, limit, 5), up)

    def key_content(self, answer: ParameterDetail) -> KeyContent:
        histogram = self._histogram(answer)
        broken = f", {histogram.non_finite:,} not finite" * bool(histogram.non_finite)
        return format_count(int(histogram.counts.sum()) + histogram.non_finite, "value") + broken

    def paint(self, painter: QPainter, answer: ParameterDetail) -> None:
        histogram = self._histogram(answer)
        axes, counts = self._axes(histogram), histogram.counts.tolist()
        area, pitch = axes.area, axes.area.width() / len(counts)
        axes.draw(painter, self.theme)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for at, (count, colour) in enumerate(
            zip(counts, bar_colours(counts, self.theme), strict=True)
        ):
            # One outlier among thousands still gets a pixel.
            top = min(axes.y(count), area.bottom() - min(count, 1))
            bar = QRectF(area.left() + (at + 0.1) * pitch, top, 0.8 * pitch, area.bottom() - top)
            painter.fillRect(bar, QColor(colour))

    def describe(self, answer: ParameterDetail, point: QPointF) -> str | None:
        histogram = self._histogram(answer)
        shares = self._axes(histogram).fractions_at(point)
        return describe_bin(histogram, int(shares[0] * len(histogram.counts))) if shares else None

    def csv_columns(self, answer: ParameterDetail) -> Columns:
        histogram = self._histogram(answer)
        edges = histogram.edges.tolist()
        return {"from": edges[:-1], "to": edges[1:], "count": histogram.counts.tolist()}


class OverTimeView(ParameterView[QuantileBands]):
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

    def _axes(self, answer: QuantileBands) -> PlotAxes:
        across = scales.from_zero(max(10, answer.steps[-1]), 4)
        return PlotAxes.within(
            self.plot_rect, across, scales.padded(*scales.finite_range(answer.quantiles), 4)
        )

    def key_content(self, answer: QuantileBands) -> KeyContent:
        if broken := int((~np.isfinite(answer.quantiles).all(1)).sum()):
            return f"not finite at {format_count(broken, 'step')}"
        return band_key(self.theme)

    def paint(self, painter: QPainter, answer: QuantileBands) -> None:
        axes, finite = self._axes(answer), np.isfinite(answer.quantiles).all(1)
        axes.draw(painter, self.theme)
        x, y = axes.x(answer.steps[finite]), axes.y(answer.quantiles[finite])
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

    def describe(self, answer: QuantileBands, point: QPointF) -> str | None:
        axes = self._axes(answer)
        if axes.fractions_at(point) is None:
            return None
        at = np.abs(axes.x(answer.steps) - point.x()).argmin()
        low, median, high = answer.quantiles[at, :: len(BAND_LABELS)]
        span = scales.format_range(low, high)
        return f"At step {answer.steps[at]:,.0f}: {span}, median {format_number(median)}."

    def csv_columns(self, answer: QuantileBands) -> Columns:
        columns = zip(QUANTILES, answer.quantiles.T.tolist(), strict=True)
        return {"step": answer.steps.tolist(), **{f"quantile {x:g}": y for x, y in columns}}
