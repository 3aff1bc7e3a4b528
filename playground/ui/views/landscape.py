"""The loss landscape as a contour map, with the optimizer's path and any race across it."""

from collections.abc import Mapping

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen
from PySide6.QtWidgets import QCheckBox

from playground.api.project import Project
from playground.data.readers.predictions import Columns
from playground.experiments.landscape import PlanePath, is_exact
from playground.probes.experiments import LandscapeProbe, LandscapeReport
from playground.text import format_count
from playground.ui.plots import scales
from playground.ui.plots.axes import LINE_HEIGHT, Align, PlotAxes, draw_text, polygon, text_width
from playground.ui.plots.key import KeyContent, ramp
from playground.ui.theme.colours import faded_image, with_alpha
from playground.ui.views.base import ProbeView
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import format_number

_LEVELS, _PIXELS = 16, 640
_FAR = 1e4
"""A path that blows up is drawn no further than so many times the view's size."""


def contour_levels(losses: np.ndarray) -> np.ndarray:
    """Interpolate a grid of losses to an image of levels from 0 to 1, with its top row first."""
    from scipy import ndimage

    low, high = scales.finite_range(losses)
    fractions = np.nan_to_num((losses - low) / (high - low or 1), nan=1)
    # Shades are logarithmic above a small part of the typical height, so that valleys show.
    floor = float(np.median(fractions)) / 30 or 1
    heights = np.log1p(fractions / floor) / np.log1p(1 / floor)
    smooth = ndimage.zoom(heights[::-1], _PIXELS / len(losses), order=2, mode="nearest")
    return np.asarray(np.floor(smooth * _LEVELS).clip(0, _LEVELS - 1) / (_LEVELS - 1))


def _grid_lines(result: LandscapeReport, count: int) -> list[np.ndarray]:
    return [np.linspace(low, high, count) for low, high in result.bounds]


class LandscapeView(ProbeView[LandscapeReport]):
    """Shows the loss over a plane, the run's path on it, and the step that the timeline is at."""

    title = "Loss landscape"

    def __init__(self, context: ViewContext) -> None:
        self.race = QCheckBox("Race optimizers")
        self.race.setToolTip(
            "Train five optimizers from the same start, at the same learning rate."
        )
        self.race.setChecked(True)
        self._ready: LandscapeReport | None = None
        self._image: tuple[bytes, object, QImage] | None = None
        super().__init__(context, self.race.toggled)
        self.add_beside_title(self.race)
        context.editor.loaded.connect(self._forget)

    def _forget(self) -> None:
        self._ready = None

    def make_probe(self) -> LandscapeProbe:
        has_two = is_exact(self.context.plan)
        self.race.setVisible(has_two)
        return LandscapeProbe(has_two and self.race.isChecked())

    @property
    def result(self) -> LandscapeReport | None:
        """The latest report that has a surface, which stands in while the next is mapped."""
        report = self.watch.value
        if report is None or report.problem or report.losses is not None:
            self._ready = report if report and not report.problem else None
        return self._ready

    def placeholder(self) -> str:
        if (report := self.watch.value) and report.problem:
            return report.problem
        waiting = "Pause to map the landscape." if self.context.run.is_training else "Mapping…"
        stopped = report is not None and self.context.run.snapshot.task is None
        return super().placeholder() or ("Mapping was cancelled." if stopped else waiting)

    def help_text(self) -> str:
        if (result := self.result) is None:
            return "The training loss around the run's weights."
        loss = f"The loss on {format_count(result.samples, 'training sample')}"
        if result.axes:
            return (
                f"{loss}, for every value of the two weights. Double-click to start from a point."
            )
        if result.explained is None:
            return f"{loss}, along two random directions. Train, and the plane follows the path."
        return (
            f"{loss}, on a plane through the last weights. It has {result.explained:.0%} of the "
            "path's variation, so the path is a shadow, and its own loss is in the plots."
        )

    def key_content(self, result: LandscapeReport) -> KeyContent:
        assert result.losses is not None
        ends = scales.format_bounds(*scales.finite_range(result.losses))
        return ramp(*ends, (self.theme.zero, self.theme.wire), result.losses)

    def _axes(self, result: LandscapeReport) -> PlotAxes:
        x_scale, y_scale = (scales.exact(low, high, 5) for low, high in result.bounds.tolist())
        first, second = result.axes or ("direction 1", "direction 2")
        legend = text_width(self.surface, *result.racers) + 24 if result.racers else 0
        return PlotAxes.within(
            self.plot_rect.adjusted(0, 0, -legend, 0), x_scale, y_scale, (first, second)
        )

    def _surface_image(self, losses: np.ndarray) -> QImage:
        key = losses.tobytes(), self.theme.scheme
        if self._image is None or self._image[:2] != key:
            levels = contour_levels(losses)
            is_edge = (np.diff(levels, axis=0, append=levels[-1:]) != 0) | (
                np.diff(levels, axis=1, append=levels[:, -1:]) != 0
            )
            colour = np.full(levels.shape, QColor(self.theme.wire).rgba(), np.uint32)
            self._image = *key, faded_image(colour, 0.75 * levels + 0.25 * is_edge, self.theme)
        return self._image[2]

    def _colours(self, result: LandscapeReport) -> Mapping[str, str]:
        return dict(zip(result.racers, self.theme.series, strict=False))

    def paint(self, painter: QPainter, result: LandscapeReport) -> None:
        assert result.losses is not None
        axes, theme = self._axes(result), self.theme
        axes.draw(painter, theme)
        painter.setRenderHints(
            QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
        )
        painter.drawImage(axes.area, self._surface_image(result.losses))
        legend = {"This run": theme.text} | dict(self._colours(result)) if result.racers else {}
        for row, (name, colour) in enumerate(legend.items()):
            box = self.plot_rect.adjusted(axes.area.right() + 10, 6 + row * (LINE_HEIGHT + 3), 0, 0)
            box.setHeight(LINE_HEIGHT)
            draw_text(painter, box, name, colour, Align.AlignLeft)
        painter.setClipRect(axes.area)
        for name, colour in self._colours(result).items():
            path = result.racers[name]
            point = path.points[
                np.searchsorted(path.steps, result.step).clip(max=len(path.steps) - 1)
            ]
            self._paint_path(painter, axes, path, result.step, point, colour)
        self._paint_path(painter, axes, result.path, result.step, result.point, theme.text)

    def _paint_path(
        self, painter: QPainter, axes: PlotAxes, path: PlanePath, step: int,
        point: np.ndarray | None, colour: str,
    ) -> None:  # fmt: skip
        """Draw a path: strongly up to a step, with a dot there, and faintly after it."""
        points = path.points[: np.isfinite(path.points).all(1).sum()]
        x, y = (np.clip(z, -_FAR, _FAR) for z in (axes.x(points[:, 0]), axes.y(points[:, 1])))
        done = int(np.searchsorted(path.steps, step, "right"))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for part, alpha in ((slice(max(0, done - 1), None), 0.45), (slice(done), 1)):
            painter.setPen(QPen(with_alpha(colour, alpha), 1))
            painter.drawPolyline(polygon(x[part], y[part]))
        axes.ring(painter, path.points[0], colour, 3)
        if point is not None:
            painter.setBrush(QColor(colour))
            axes.ring(painter, point, self.theme.zero, 5)

    def describe(self, result: LandscapeReport, point: QPointF) -> str | None:
        assert result.losses is not None
        if not (axes := self._axes(result)).area.contains(point):
            return None
        last = len(result.losses) - 1
        column, row = np.rint(axes.fractions(np.array([axes.value_at(point)]))[0] * last).astype(
            int
        )
        x, y = _grid_lines(result, last + 1)
        place = (
            f"{name} = {format_number(value)}"
            for name, value in zip(axes.names, (x[column], y[row]), strict=True)
        )
        return f"At {', '.join(place)} the loss is {format_number(result.losses[row, column], 4)}."

    def click(self, result: LandscapeReport, point: QPointF, *, double: bool) -> None:
        axes = self._axes(result)
        if double and axes.area.contains(point):
            for pin, value in zip(result.axes.values(), axes.value_at(point), strict=False):
                self.context.run.change(Project.set_weight, pin, float(f"{value:.3g}"))

    def csv_columns(self, result: LandscapeReport) -> Columns:
        assert result.losses is not None
        x, y = np.meshgrid(*_grid_lines(result, len(result.losses)))
        names = *self._axes(result).names, "loss"
        return {
            name: z.ravel().tolist() for name, z in zip(names, (x, y, result.losses), strict=True)
        }
