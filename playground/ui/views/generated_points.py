"""Generated points beside real ones: over a discriminator's field, or along denoising paths."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QSlider

from playground.data.readers.predictions import Columns
from playground.probes.generated import GeneratedPoints, GeneratedPointsProbe
from playground.probes.latent import DecodedSample
from playground.ui.plots import dots, scales
from playground.ui.plots.axes import LINE_HEIGHT, PlotAxes, draw_text, polygon, text_width
from playground.ui.plots.cells import grid_cell_at
from playground.ui.plots.key import KeyContent
from playground.ui.theme import colours
from playground.ui.views.base import ProbeView
from playground.ui.views.controls import AxisPicker
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import format_number
from playground.ui.widgets.labels import Label, with_accessible_name

_TRAILS, _RADIUS = 5, 1.8
_FIELD_STRENGTH, _MIN_PROBABILITY_RANGE = 0.45, 0.25


class GeneratedPointsView(ProbeView[GeneratedPoints]):
    """Shows generated points over the data, on the field of any discriminator."""

    title = "Generated points"
    help = "Samples from the same noise at every step, among the training data."

    def __init__(self, context: ViewContext) -> None:
        super().__init__(context)
        self._marked: DecodedSample | None = None
        self.add_controls(AxisPicker(context))

    def make_probe(self) -> GeneratedPointsProbe:
        return GeneratedPointsProbe(self.focus.axes)

    def mark(self, sample: DecodedSample | None) -> None:
        """Ring the sample that the latent plane has decoded."""
        self._marked = sample
        self.surface.update()

    def help_text(self) -> str:
        if self.result is None or self.result.field is None:
            return self.help
        return "Behind the points, the discriminator says real (orange) or generated (blue)."

    def stage(self, result: GeneratedPoints) -> int:
        """The index of the stage that is drawn."""
        return len(result.stages) - 1

    def axes(self, result: GeneratedPoints) -> PlotAxes:
        area = result.area
        x_scale, y_scale = scales.exact(*area.x_range, 4), scales.exact(*area.y_range, 4)
        return PlotAxes.within(self.plot_rect, x_scale, y_scale, area.names, square=True)

    def key_content(self, result: GeneratedPoints) -> KeyContent:
        return {"real": self.theme.positive, "generated": self.theme.negative}

    def paint(self, painter: QPainter, result: GeneratedPoints) -> None:
        axes, theme, points = self.axes(result), self.theme, result.stages[self.stage(result)]
        axes.draw(painter, theme)
        if result.field is not None:
            self._paint_field(painter, axes, result.field, result.is_probability)
        for layer, colour in ((result.real, theme.positive), (points, theme.negative)):
            dots.draw(painter, axes, layer, np.full(len(layer), QColor(colour).rgba()), _RADIUS)
        fractions = axes.fractions(points)
        if missing := len(points) - int(((fractions >= 0) & (fractions <= 1)).all(1).sum()):
            where = "outside the plot" if np.isfinite(points).all() else "outside or not finite"
            text = f"{missing} of {len(points)} {where}"
            box = QRectF(axes.area.topLeft(), QSizeF(text_width(painter, text) + 8, LINE_HEIGHT))
            painter.fillRect(box, QColor(theme.panel))
            draw_text(painter, box, text, theme.text)
        if self._marked and (values := self._marked.values) is not None:
            axes.ring(painter, values.take(result.area.axes, mode="clip"), theme.text)

    def _paint_field(
        self, painter: QPainter, axes: PlotAxes, field: np.ndarray, is_probability: bool
    ) -> None:
        """Draw the field, blank at a probability of ½ or midway between the extreme scores."""
        signed = field - (0.5 if is_probability else sum(scales.finite_range(field)) / 2)
        limit = max(scales.max_abs(signed), _MIN_PROBABILITY_RANGE if is_probability else 0) or 1
        is_real = np.where(np.isfinite(signed), signed > 0, np.nan)
        fills = colours.target_colours(is_real, 2, (0, 1), self.theme)
        image = colours.faded_image(fills, _FIELD_STRENGTH * abs(signed) / limit, self.theme)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(axes.area, image)

    def describe(self, result: GeneratedPoints, point: QPointF) -> str | None:
        axes, points = self.axes(result), result.stages[self.stage(result)]
        if result.field is not None and (
            cell := grid_cell_at(axes.area, result.field.shape, point)
        ):
            value = float(result.field[cell])
            if result.is_probability:
                return (
                    f"The discriminator takes a point here to be real with probability {value:.1%}."
                )
            return f"The discriminator's score here is {format_number(value)}. Higher is more real."
        if (index := axes.nearest(points, point)) is None:
            return None
        pairs = zip(result.area.names, points[index].tolist(), strict=True)
        return f"Sample {index}: {', '.join(f'{name} {format_number(x)}' for name, x in pairs)}."

    def csv_columns(self, result: GeneratedPoints) -> Columns:
        points = result.stages[self.stage(result)]
        x, y = np.concatenate([result.real, points]).T.tolist()
        first, second = result.area.names
        kinds = ["real"] * len(result.real) + ["generated"] * len(points)
        return {"kind": kinds, f"{first} (x axis)": x, f"{second} (y axis)": y}


class DenoisingPathView(GeneratedPointsView):
    """Shows generated points at any level of noise, with the trails of a few of them."""

    title = "Denoising"
    help = "Slide from pure noise to the finished samples. Lines follow a few of them."

    def __init__(self, context: ViewContext) -> None:
        self.slider = with_accessible_name(QSlider(Qt.Orientation.Horizontal), "Noise level")
        self.level = Label(role="caption")
        super().__init__(context)
        self.slider.setInvertedAppearance(True)  # Its value counts the stages that are left.
        self.slider.setInvertedControls(True)
        self.level.setFixedWidth(text_width(self.surface, "noise level 1,000") + 4)
        self.add_row((self.slider, 1), self.level)
        self.slider.valueChanged.connect(self.refresh)
        context.editor.loaded.connect(lambda: self.slider.setValue(0))

    def stage(self, result: GeneratedPoints) -> int:
        return max(0, len(result.stages) - 1 - self.slider.value())

    def refresh(self) -> None:
        self.slider.setEnabled(self.result is not None)
        if result := self.result:
            self.slider.setMaximum(len(result.stages) - 1)
            self.level.setText(f"noise level {result.levels[self.stage(result)]:,}")
        super().refresh()

    def paint(self, painter: QPainter, result: GeneratedPoints) -> None:
        super().paint(painter, result)
        axes, theme = self.axes(result), self.theme
        painter.setClipRect(axes.area)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for trail in result.stages[: self.stage(result) + 1, :_TRAILS].swapaxes(0, 1):
            if np.isfinite(trail).all():
                x, y = (np.clip(v, -1e4, 1e4) for v in (axes.x(trail[:, 0]), axes.y(trail[:, 1])))
                painter.setPen(QPen(colours.with_alpha(theme.text, 0.3), 1))
                painter.drawPolyline(polygon(x, y))
                axes.ring(painter, trail[-1], theme.text, 3)
