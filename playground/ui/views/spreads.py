"""How the values of one parameter are distributed: now, and over the run."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from playground.data.readers.answers import Columns
from playground.probes.parameters import Bands, OverTime, ParameterDetail
from playground.probes.pictures import Histogram
from playground.training.statistics import SHARES
from playground.ui.colours import mixed
from playground.ui.plots import scales
from playground.ui.plots.axes import Axes, polygon
from playground.ui.plots.histogram import bar_colours, describe_bin
from playground.ui.plots.key import Meaning, Ramp
from playground.ui.text import counted, number
from playground.ui.theme import Scheme
from playground.ui.views.parameter import OfParameter, OfPart

BANDS = ("all", "87%", "68%", "38%")
"""What lies between each pair of `SHARES`, from the outermost."""


def band_tint(band: int, theme: Scheme) -> str:
    return mixed(theme.panel, theme.accent, (0.25, 0.42, 0.65, 0.95)[band])


def band_key(theme: Scheme) -> Meaning:
    return Ramp(
        BANDS[0], f"mid {BANDS[-1]}", tuple(band_tint(at, theme) for at in range(len(BANDS)))
    )


class HistogramView(OfPart):
    title = "Histogram"
    help = "How many of its values lie in each range."

    def _histogram(self, answer: ParameterDetail) -> Histogram:
        return self.tensor(answer).histogram

    def _axes(self, histogram: Histogram) -> Axes:
        limit = histogram.limit or 1
        up = scales.linear(max(3, int(histogram.counts.max())), 3)
        return Axes.within(self.room, scales.exact(-limit, limit, 5), up)

    def scale(self, answer: ParameterDetail) -> Meaning:
        histogram = self._histogram(answer)
        broken = f", {histogram.non_finite:,} not finite" * bool(histogram.non_finite)
        return counted(int(histogram.counts.sum()) + histogram.non_finite, "value") + broken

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
        shares = self._axes(histogram).shares_at(point)
        return describe_bin(histogram, int(shares[0] * len(histogram.counts))) if shares else None

    def numbers(self, answer: ParameterDetail) -> Columns:
        histogram = self._histogram(answer)
        edges = histogram.edges.tolist()
        return {"from": edges[:-1], "to": edges[1:], "count": histogram.counts.tolist()}


class OverTimeView(OfParameter[Bands]):
    title = "Over time"
    help = "How its values were spread as the run went on. The line is the median."

    def ask(self) -> OverTime | None:
        return OverTime(self.focus.parameter, self.focus.part) if self.focus.parameter else None

    def absence(self) -> str:
        return "Nothing has been recorded yet." if self.focus.parameter else super().absence()

    def _axes(self, answer: Bands) -> Axes:
        across = scales.linear(max(10, answer.steps[-1]), 4)
        return Axes.within(self.room, across, scales.between(*scales.extent(answer.quantiles), 4))

    def scale(self, answer: Bands) -> Meaning:
        if broken := int((~np.isfinite(answer.quantiles).all(1)).sum()):
            return f"not finite at {counted(broken, 'step')}"
        return band_key(self.theme)

    def paint(self, painter: QPainter, answer: Bands) -> None:
        axes, finite = self._axes(answer), np.isfinite(answer.quantiles).all(1)
        axes.draw(painter, self.theme)
        x, y = axes.x(answer.steps[finite]), axes.y(answer.quantiles[finite])
        if len(x) == 1:
            x, y = np.add(x, (-3, 3)), y.repeat(2, 0)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        for band in range(len(BANDS)):
            painter.setBrush(QColor(band_tint(band, self.theme)))
            painter.drawPolygon(
                polygon(np.append(x, x[::-1]), np.append(y[:, band], y[::-1, -1 - band]))
            )
        painter.setPen(QColor(self.theme.text))
        painter.drawPolyline(polygon(x, y[:, len(BANDS)]))

    def describe(self, answer: Bands, point: QPointF) -> str | None:
        axes = self._axes(answer)
        if axes.shares_at(point) is None:
            return None
        at = np.abs(axes.x(answer.steps) - point.x()).argmin()
        low, median, high = answer.quantiles[at, :: len(BANDS)]
        span = scales.span(low, high)
        return f"At step {answer.steps[at]:,.0f}: {span}, median {number(median)}."

    def numbers(self, answer: Bands) -> Columns:
        columns = zip(SHARES, answer.quantiles.T.tolist(), strict=True)
        return {"step": answer.steps.tolist(), **{f"quantile {x:g}": y for x, y in columns}}
