"""Every layer side by side, from the input to the output."""

from collections.abc import Sequence
from math import ceil, floor, log10
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainter

from playground.data.readers.predictions import Columns
from playground.probes.layer_statistics import (
    Distribution,
    LayerProfile,
    LayerProfiles,
    LayerProfilesProbe,
)
from playground.training.metrics.statistics import QUANTILES
from playground.ui.plots import scales
from playground.ui.plots.axes import LINE_HEIGHT, PlotAxes, draw_text
from playground.ui.plots.key import KeyContent
from playground.ui.plots.scales import AxisScale
from playground.ui.views.base import ProbeView
from playground.ui.views.distributions import BAND_LABELS, band_colour, band_key
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import format_number

_MAX_BAR_WIDTH = 26.0


class _DepthView(ProbeView[LayerProfiles]):
    """A click selects a layer."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__(context, context.editor.selection_changed)

    def make_probe(self) -> LayerProfilesProbe:
        return LayerProfilesProbe()

    def layers(self, answer: LayerProfiles) -> Sequence[LayerProfile]:
        return answer.layers

    def y_scale(self, answer: LayerProfiles) -> AxisScale:
        raise NotImplementedError

    def axes(self, answer: LayerProfiles) -> PlotAxes:
        across = AxisScale(-0.5, max(1, len(self.layers(answer))) - 0.5, ())
        return PlotAxes.within(
            self.plot_rect.adjusted(0, 0, 0, -LINE_HEIGHT + 3), across, self.y_scale(answer)
        )

    def paint_frame(self, painter: QPainter, answer: LayerProfiles) -> tuple[PlotAxes, float]:
        """Names take two lines in turn, and as many as fit. Also returns the width of a bar."""
        axes, layers, theme = self.axes(answer), self.layers(answer), self.theme
        area, pitch = axes.area, axes.area.width() / max(1, len(layers))
        widest = max((painter.fontMetrics().horizontalAdvance(x.name) for x in layers), default=0)
        widest = min(widest, 90) + 6
        stride = ceil(widest / pitch / 2)
        for at, layer in enumerate(layers):
            if layer.path == self.context.selected_layer:
                lit = QRectF(axes.x(at - 0.5), area.top(), pitch, area.height())
                painter.fillRect(lit, QColor(theme.selection))
            if at % stride == 0:
                drop = (LINE_HEIGHT - 3) * (at // stride % 2) * (widest > pitch)
                box = QRectF(axes.x(at) - widest / 2, area.bottom() + 1 + drop, widest, LINE_HEIGHT)
                box.moveRight(min(box.right(), self.plot_rect.right()))
                draw_text(painter, box, layer.name, theme.muted)
        axes.draw(painter, theme)
        return axes, max(1.0, min(_MAX_BAR_WIDTH, 0.7 * pitch))

    def layer_at(self, answer: LayerProfiles, point: QPointF) -> LayerProfile | None:
        shares, layers = self.axes(answer).fractions_at(point), self.layers(answer)
        return layers[int(shares[0] * len(layers))] if shares and layers else None

    def click(self, answer: LayerProfiles, point: QPointF, *, double: bool) -> None:
        if layer := self.layer_at(answer, point):
            self.context.editor.reveal(layer.path)


class ActivationsByDepthView(_DepthView):
    title = "Activations by depth"
    help = "How each layer's outputs are spread over a batch. Click a layer to inspect it."

    def distribution(self, layer: LayerProfile) -> Distribution:
        return layer.activations

    def _quantiles(self, answer: LayerProfiles) -> NDArray[Any]:
        return np.array([self.distribution(layer).quantiles for layer in answer.layers])

    def heights(self, answer: LayerProfiles) -> NDArray[Any]:
        return self._quantiles(answer)

    def y_scale(self, answer: LayerProfiles) -> AxisScale:
        return scales.padded(*scales.finite_range(np.append(self.heights(answer), 0)), 4)

    def key_content(self, answer: LayerProfiles) -> KeyContent:
        if len(answer.layers) < answer.total:
            return f"{len(answer.layers)} of {answer.total:,} layers"
        return band_key(self.theme)

    def paint(self, painter: QPainter, answer: LayerProfiles) -> None:
        axes, width = self.paint_frame(painter, answer)
        area = axes.area
        for at, row in enumerate(self.heights(answer)):
            left = axes.x(at) - width / 2
            if not np.isfinite(row).all():
                bar = QRectF(left, area.top(), width, area.height())
                painter.fillRect(bar, QColor(self.theme.non_finite))
                continue
            ys = axes.y(row)
            for band in range(len(BAND_LABELS)):
                inset = width * (0.4 if band == 0 else 0) * (width > 5)
                bar = QRectF(
                    left + inset, ys[-1 - band], width - 2 * inset, ys[band] - ys[-1 - band]
                )
                painter.fillRect(bar, QColor(band_colour(band, self.theme)))
            painter.fillRect(
                QRectF(left, ys[len(BAND_LABELS)] - 0.5, width, 1.5), QColor(self.theme.text)
            )

    def describe(self, answer: LayerProfiles, point: QPointF) -> str | None:
        if (layer := self.layer_at(answer, point)) is None:
            return None
        spread = self.distribution(layer)
        low, median, high = spread.quantiles[:: len(BAND_LABELS)]
        span = scales.format_range(low, high)
        return f"{layer.name}: {span}, median {format_number(median)}, RMS {format_number(spread.rms)}."

    def csv_columns(self, answer: LayerProfiles) -> Columns:
        columns = zip(QUANTILES, self._quantiles(answer).T.tolist(), strict=True)
        return {
            "layer": [layer.name for layer in answer.layers],
            "root mean square": [self.distribution(layer).rms for layer in answer.layers],
            **{f"quantile {share:g}": column for share, column in columns},
        }


class GradientsByDepthView(ActivationsByDepthView):
    title = "Gradients by depth"
    help = "The gradient at each layer's output, on a log scale each way. It flows leftwards."

    def distribution(self, layer: LayerProfile) -> Distribution:
        return layer.gradients

    def _linear_exponent(self, answer: LayerProfiles) -> int:
        """The power of ten under which the scale is nearly linear: below the faintest layer."""
        sizes = np.array([layer.gradients.rms for layer in answer.layers])
        return floor(log10(scales.finite_range(sizes[sizes > 0])[0] or 1)) - 1

    def heights(self, answer: LayerProfiles) -> NDArray[Any]:
        return scales.symlog(self._quantiles(answer), self._linear_exponent(answer))

    def y_scale(self, answer: LayerProfiles) -> AxisScale:
        largest = scales.max_abs(self._quantiles(answer))
        return scales.symmetric_logarithmic(largest, self._linear_exponent(answer))


class DeadUnitsView(_DepthView):
    title = "Dead and saturated"
    help = "ReLUs that gave 0 for a whole batch, and Tanh or Sigmoid values on their flat ends."

    def layers(self, answer: LayerProfiles) -> Sequence[LayerProfile]:
        return [x for x in answer.layers if x.dead is not None or x.saturated is not None]

    def y_scale(self, answer: LayerProfiles) -> AxisScale:
        return AxisScale(0, 1, ((0, "0"), (0.5, "50%"), (1, "100%")))

    def key_content(self, answer: LayerProfiles) -> KeyContent:
        return {"dead": self.theme.error, "flat": self.theme.warning}

    def paint(self, painter: QPainter, answer: LayerProfiles) -> None:
        if not self.layers(answer):
            draw_text(
                painter,
                self.plot_rect,
                "There is no ReLU, Tanh or Sigmoid to count.",
                self.theme.muted,
            )
            return
        axes, width = self.paint_frame(painter, answer)
        for at, layer in enumerate(self.layers(answer)):
            top = min(axes.y(layer.dead or layer.saturated or 0), axes.area.bottom() - 1)
            bar = QRectF(axes.x(at) - width / 2, top, width, axes.area.bottom() - top)
            colour = self.theme.warning if layer.dead is None else self.theme.error
            painter.fillRect(bar, QColor(colour))

    def describe(self, answer: LayerProfiles, point: QPointF) -> str | None:
        if (layer := self.layer_at(answer, point)) is None:
            return None
        if layer.dead is None:
            return f"{layer.name}: {layer.saturated:.1%} of its values are saturated."
        return f"{layer.name}: {layer.dead:.1%} of its units are dead for {answer.samples} samples."

    def csv_columns(self, answer: LayerProfiles) -> Columns:
        layers = self.layers(answer)
        return {
            "layer": [layer.name for layer in layers],
            "dead": [layer.dead for layer in layers],
            "saturated": [layer.saturated for layer in layers],
        }
