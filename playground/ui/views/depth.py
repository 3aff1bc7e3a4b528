"""Views that compare all layers side by side, from input to output."""

from collections.abc import Sequence
from math import ceil, floor, log10

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainter

from playground.data.readers.predictions import Columns
from playground.probes import layer_statistics
from playground.probes.layer_statistics import Distribution, LayerProfile, LayerProfiles
from playground.training.metrics.statistics import QUANTILES
from playground.ui.plots import scales
from playground.ui.plots.axes import LINE_HEIGHT, PlotAxes, draw_text, text_width
from playground.ui.plots.cells import grid_cell_at
from playground.ui.plots.key import KeyContent
from playground.ui.plots.scales import AxisScale
from playground.ui.views.base import ProbeView
from playground.ui.views.distributions import band_colours, band_key, describe_quantiles
from playground.ui.widgets.formatting import format_number

_MAX_BAR_WIDTH = 26.0


class _DepthView(ProbeView[LayerProfiles]):
    """A chart with one bar per layer. Clicking a bar selects its layer."""

    def make_probe(self) -> layer_statistics.LayerProfilesProbe:
        return layer_statistics.LayerProfilesProbe()

    def layers(self, result: LayerProfiles) -> Sequence[LayerProfile]:
        return result.layers

    def y_scale(self, result: LayerProfiles) -> AxisScale:
        raise NotImplementedError

    def axes(self, result: LayerProfiles) -> PlotAxes:
        x_scale = AxisScale(-0.5, max(1, len(self.layers(result))) - 0.5, ())
        bounds = self.plot_rect.adjusted(0, 0, 0, -LINE_HEIGHT + 3)
        return PlotAxes.within(bounds, x_scale, self.y_scale(result))

    def paint_frame(self, painter: QPainter, result: LayerProfiles) -> tuple[PlotAxes, float]:
        """Draw the axes and layer names, and return the axes and the width of a bar.

        Names alternate between two lines, and some are skipped if they do not all fit.
        """
        axes, layers, theme = self.axes(result), self.layers(result), self.theme
        area, spacing = axes.area, axes.area.width() / max(1, len(layers))
        widest = min(text_width(painter, *(layer.name for layer in layers)), 90) + 6
        stride = ceil(widest / spacing / 2)
        for index, layer in enumerate(layers):
            if layer.path == self.context.selected_layer:
                highlight = QRectF(axes.x(index - 0.5), area.top(), spacing, area.height())
                painter.fillRect(highlight, QColor(theme.selection))
            if index % stride == 0:
                line = index // stride % 2 if widest > spacing else 0
                top = area.bottom() + 1 + line * (LINE_HEIGHT - 3)
                box = QRectF(axes.x(index) - widest / 2, top, widest, LINE_HEIGHT)
                box.moveRight(min(box.right(), self.plot_rect.right()))
                draw_text(painter, box, layer.name, theme.muted)
        axes.draw(painter, theme)
        return axes, max(1.0, min(_MAX_BAR_WIDTH, 0.7 * spacing))

    def layer_at(self, result: LayerProfiles, point: QPointF) -> LayerProfile | None:
        layers = self.layers(result)
        cell = grid_cell_at(self.axes(result).area, (1, len(layers)), point)
        return layers[cell[1]] if cell else None

    def click(self, result: LayerProfiles, point: QPointF, *, double: bool) -> None:
        if layer := self.layer_at(result, point):
            self.context.editor.reveal(layer.path)


class ActivationsByDepthView(_DepthView):
    """Shows the quantiles of each layer's activations."""

    title = "Activations by depth"
    help = "The distribution of each layer's outputs over a batch. Click a layer to inspect it."

    def distribution(self, layer: LayerProfile) -> Distribution:
        return layer.activations

    def _quantiles(self, result: LayerProfiles) -> np.ndarray:
        return np.array([self.distribution(layer).quantiles for layer in self.layers(result)])

    def heights(self, result: LayerProfiles) -> np.ndarray:
        return self._quantiles(result)

    def y_scale(self, result: LayerProfiles) -> AxisScale:
        return scales.covering(np.append(self.heights(result), 0))

    def key_content(self, result: LayerProfiles) -> KeyContent:
        if len(result.layers) < result.total:
            return f"{len(result.layers)} of {result.total:,} layers"
        return band_key(self.theme)

    def paint(self, painter: QPainter, result: LayerProfiles) -> None:
        axes, width = self.paint_frame(painter, result)
        area, theme = axes.area, self.theme
        for index, quantiles in enumerate(self.heights(result)):
            left, ys = axes.x(index) - width / 2, axes.y(quantiles)
            if not np.isfinite(quantiles).all():
                bar = QRectF(left, area.top(), width, area.height())
                painter.fillRect(bar, QColor(theme.non_finite))
                continue
            for band, colour in enumerate(band_colours(theme)):
                inset, top = 0.4 * width if band == 0 and width > 5 else 0, ys[-1 - band]
                bar = QRectF(left + inset, top, width - 2 * inset, ys[band] - top)
                painter.fillRect(bar, QColor(colour))
            painter.fillRect(QRectF(left, ys[len(ys) // 2] - 0.5, width, 1.5), QColor(theme.text))

    def describe(self, result: LayerProfiles, point: QPointF) -> str | None:
        if (layer := self.layer_at(result, point)) is None:
            return None
        distribution = self.distribution(layer)
        summary = describe_quantiles(distribution.quantiles)
        return f"{layer.name}: {summary}, RMS {format_number(distribution.rms)}."

    def csv_columns(self, result: LayerProfiles) -> Columns:
        columns = zip(QUANTILES, self._quantiles(result).T.tolist(), strict=True)
        return {
            "layer": [layer.name for layer in self.layers(result)],
            "root mean square": [self.distribution(layer).rms for layer in self.layers(result)],
            **{f"quantile {level:g}": column for level, column in columns},
        }


class GradientsByDepthView(ActivationsByDepthView):
    """Shows the quantiles of each layer's output gradient, on a symmetric log scale."""

    title = "Gradients by depth"
    help = "The gradient at each layer's output, on a symmetric log scale. It flows leftwards."

    def layers(self, result: LayerProfiles) -> Sequence[LayerProfile]:
        return [layer for layer in result.layers if layer.gradients]

    def distribution(self, layer: LayerProfile) -> Distribution:
        assert layer.gradients is not None
        return layer.gradients

    @property
    def result(self) -> LayerProfiles | None:
        profiles = self.watch.value
        return profiles if profiles and self.layers(profiles) else None

    def _linear_exponent(self, result: LayerProfiles) -> int:
        """Return the power of ten where the scale turns linear, just below the smallest RMS."""
        sizes = np.array([self.distribution(layer).rms for layer in self.layers(result)])
        return floor(log10(scales.finite_range(sizes[sizes > 0])[0] or 1)) - 1

    def heights(self, result: LayerProfiles) -> np.ndarray:
        return scales.symlog(self._quantiles(result), self._linear_exponent(result))

    def y_scale(self, result: LayerProfiles) -> AxisScale:
        largest = scales.max_abs(self._quantiles(result))
        return scales.symmetric_logarithmic(largest, self._linear_exponent(result))


class DeadUnitsView(_DepthView):
    """Shows the fraction of dead or saturated units in each activation layer."""

    title = "Dead and saturated"
    help = "Dead ReLUs output 0 for a whole batch. Saturated units have a derivative near 0."

    def layers(self, result: LayerProfiles) -> Sequence[LayerProfile]:
        return [layer for layer in result.layers if (layer.dead, layer.saturated) != (None, None)]

    def y_scale(self, result: LayerProfiles) -> AxisScale:
        return AxisScale(0, 1, ((0, "0"), (0.5, "50%"), (1, "100%")))

    def key_content(self, result: LayerProfiles) -> KeyContent:
        return {"dead": self.theme.error, "saturated": self.theme.warning}

    def paint(self, painter: QPainter, result: LayerProfiles) -> None:
        if not self.layers(result):
            message = "No layer has units that can die or saturate."
            draw_text(painter, self.plot_rect, message, self.theme.muted)
            return
        axes, width = self.paint_frame(painter, result)
        for index, layer in enumerate(self.layers(result)):
            top = min(axes.y(layer.dead or layer.saturated or 0), axes.area.bottom() - 1)
            bar = QRectF(axes.x(index) - width / 2, top, width, axes.area.bottom() - top)
            colour = self.theme.warning if layer.dead is None else self.theme.error
            painter.fillRect(bar, QColor(colour))

    def describe(self, result: LayerProfiles, point: QPointF) -> str | None:
        if (layer := self.layer_at(result, point)) is None:
            return None
        if layer.dead is None:
            return f"{layer.name}: {layer.saturated:.1%} of its values are saturated."
        return f"{layer.name}: {layer.dead:.1%} of its units are dead for {result.samples} samples."

    def csv_columns(self, result: LayerProfiles) -> Columns:
        layers = self.layers(result)
        return {
            "layer": [layer.name for layer in layers],
            "dead": [layer.dead for layer in layers],
            "saturated": [layer.saturated for layer in layers],
        }
