"""Scatter plots of samples: the decision boundary, a PCA projection, and the regression fit."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from PySide6.QtCore import QLineF, QPointF
from PySide6.QtGui import QColor, QPainter

from playground.data.readers.predictions import Columns
from playground.probes.layer_statistics import PointCloud, ProjectionProbe
from playground.probes.plane import BoundaryProbe, DecisionRegions
from playground.probes.results import RegressionFitProbe
from playground.text import format_count
from playground.ui.plots import dots, scales
from playground.ui.plots.axes import PlotAxes
from playground.ui.plots.cells import grid_cell_at
from playground.ui.plots.key import KeyContent, ramp
from playground.ui.theme import colours
from playground.ui.theme.schemes import ColourScheme
from playground.ui.views.base import ProbeView
from playground.ui.views.controls import AxisPicker, ValueComboBox
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import NO_VALUE, format_amount, format_number
from playground.ui.widgets.labels import Label
from playground.ui.widgets.visibility import RefreshWhenVisible

R = TypeVar("R")
_Pairs = Mapping[str, np.ndarray]
"""For each target's name, an array with a row of (actual, predicted) per test sample."""
_SPECK, _LARGE_POINT = 1.3, 4.5


def _buries_training_points(is_test: np.ndarray) -> bool:
    """Whether there are so many more test points that the few training points need to stand out."""
    return bool(is_test.sum() > 4 * (~is_test).sum())


class _ScatterView(ProbeView[R]):
    """The base class of scatter plots. Clicking a test point follows that sample."""

    def axes(self, result: R) -> PlotAxes:
        raise NotImplementedError

    def points(self, result: R) -> tuple[np.ndarray, np.ndarray]:
        """Return each point's coordinates, and its index in the test set (or −1)."""
        raise NotImplementedError

    def point_at(self, result: R, point: QPointF) -> int | None:
        return self.axes(result).nearest(self.points(result)[0], point)

    def click(self, result: R, point: QPointF, *, double: bool) -> None:
        index, samples = self.point_at(result, point), self.points(result)[1]
        if index is not None and samples[index] >= 0:
            self.focus.follow_sample(int(samples[index]))

    def draw_points(self, painter: QPainter, result: R, fills: np.ndarray, *, rings: bool) -> None:
        axes, (positions, samples) = self.axes(result), self.points(result)
        radius = min(dots.radius_for(len(positions)), max(2.0, axes.area.height() / 110))
        is_test = (samples >= 0) & rings
        if _buries_training_points(is_test):
            dots.draw(painter, axes, positions[is_test], fills[is_test], _SPECK, is_test[is_test])
            dots.draw(painter, axes, positions[~is_test], fills[~is_test], _LARGE_POINT)
        else:
            dots.draw(painter, axes, positions, fills, radius, is_test)
        if self.focus.query is None:
            for position in positions[samples == self.focus.sample]:
                axes.ring(painter, position, self.theme.text)


def target_key(classes: tuple[str, ...], values: np.ndarray, theme: ColourScheme) -> KeyContent:
    """Return the colour key for points that are coloured by their targets."""
    if classes:
        return dict(zip(classes, colours.class_colours(theme, len(classes)), strict=True))
    return regression_key(values, theme)


def regression_key(values: np.ndarray, theme: ColourScheme) -> KeyContent:
    """Return the colour key for continuous targets."""
    span = scales.finite_range(values)
    low, high = (format_amount(x) if abs(x) >= 100 else format_number(x, 2) for x in span)
    if low == high:
        low, high = scales.format_bounds(*span, 2)
    return ramp(low, high, colours.regression_ramp(theme), values)


def format_target(classes: tuple[str, ...], value: float) -> str:
    return classes[int(value)] if classes and np.isfinite(value) else format_amount(value)


class BoundaryView(_ScatterView[DecisionRegions]):
    """Shows the network's prediction over a plane of two inputs, under the data points."""

    title = "Decision boundary"
    help = "The prediction at each point, under the data. Hollow or faint points are test samples."

    def __init__(self, context: ViewContext) -> None:
        super().__init__(context)
        self.add_controls(AxisPicker(context))

    def heading(self) -> str:
        return self.title if self.context.plan.is_classification else "Predicted surface"

    def make_probe(self) -> BoundaryProbe:
        return BoundaryProbe(self.focus.axes)

    def axes(self, result: DecisionRegions) -> PlotAxes:
        area = result.area
        x_scale, y_scale = scales.exact(*area.x_range, 4), scales.exact(*area.y_range, 4)
        return PlotAxes.within(self.plot_rect, x_scale, y_scale, area.names, square=True)

    def points(self, result: DecisionRegions) -> tuple[np.ndarray, np.ndarray]:
        return result.points, result.samples

    def key_content(self, result: DecisionRegions) -> KeyContent:
        return target_key(result.classes, result.targets, self.theme)

    def paint(self, painter: QPainter, result: DecisionRegions) -> None:
        axes, count = self.axes(result), len(result.classes)
        span = scales.finite_range(result.targets)
        axes.draw(painter, self.theme)
        self.paint_surface(painter, axes, result)
        fills = colours.target_colours(result.targets, count, span, self.theme)
        self.draw_points(painter, result, fills, rings=True)

    def paint_surface(self, painter: QPainter, axes: PlotAxes, result: DecisionRegions) -> None:
        """Draw the predictions, which lie under the points."""
        count, span = len(result.classes), scales.finite_range(result.targets)
        strength: Any = 0.5
        if result.confidence is not None:  # Blank at chance level, strongest at probability 1.
            strength = 0.45 * (result.confidence * count - 1) / max(1, count - 1)
        fills = colours.target_colours(result.values, count, span, self.theme)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(axes.area, colours.faded_image(fills, strength, self.theme))

    def describe(self, result: DecisionRegions, point: QPointF) -> str | None:
        if (cell := grid_cell_at(self.axes(result).area, result.values.shape, point)) is None:
            return None
        x, y = (format_amount(grid[cell]) for grid in _cell_centres(result))
        text = f"At {result.area.names[0]} {x}, {result.area.names[1]} {y}: "
        text += format_target(result.classes, result.values[cell])
        text += "" if result.confidence is None else f" ({result.confidence[cell]:.1%})"
        if (index := self.point_at(result, point)) is not None:
            sample = result.samples[index]
            subject = f"Test sample {sample}" if sample >= 0 else "This point"
            text += f". {subject} is {format_target(result.classes, result.targets[index])}"
        return f"{text}."

    def csv_columns(self, result: DecisionRegions) -> Columns:
        area, (x, y), values = result.area, _cell_centres(result), result.values.ravel().tolist()
        columns: dict[str, list[Any]] = {
            f"{area.names[0]} (x axis)": x.ravel().tolist(),
            f"{area.names[1]} (y axis)": y.ravel().tolist(),
            "prediction": values,
        }
        if result.confidence is not None:
            columns["prediction"] = [format_target(result.classes, value) for value in values]
            columns["probability"] = result.confidence.ravel().tolist()
        return columns


def _cell_centres(regions: DecisionRegions) -> Sequence[np.ndarray]:
    """Return the x and the y of the centre of each grid cell. Row 0 is at the top."""
    (left, right), (bottom, top) = regions.area.x_range, regions.area.y_range
    fractions = (np.arange(len(regions.values)) + 0.5) / len(regions.values)
    return np.meshgrid(left + fractions * (right - left), top + fractions * (bottom - top))


class ProjectionView(_ScatterView[PointCloud]):
    """Shows a layer's outputs for test samples, along their first two principal components."""

    title = "Projection"
    help = "This layer's outputs for test samples, along their first two principal components."

    def heading(self) -> str:
        return self.context.title_for_inspected_layer(self.title)

    def make_probe(self) -> ProjectionProbe | None:
        path = self.context.inspected_layer
        return ProjectionProbe(path) if path else None

    def axes(self, result: PointCloud) -> PlotAxes:
        x_scale, y_scale = map(scales.covering, result.points.T)
        first, second = (f"{ratio:.0%} of the variance" for ratio in result.explained_variance)
        return PlotAxes.within(self.plot_rect, x_scale, y_scale, (first, second))

    def points(self, result: PointCloud) -> tuple[np.ndarray, np.ndarray]:
        return result.points, result.samples

    def key_content(self, result: PointCloud) -> KeyContent:
        if result.non_finite:
            return f"{format_count(result.non_finite, 'point')} not finite"
        return target_key(result.classes, result.values, self.theme)

    def paint(self, painter: QPainter, result: PointCloud) -> None:
        self.axes(result).draw(painter, self.theme)
        span = scales.finite_range(result.values)
        fills = colours.target_colours(result.values, len(result.classes), span, self.theme)
        self.draw_points(painter, result, fills, rings=False)

    def describe(self, result: PointCloud, point: QPointF) -> str | None:
        if (index := self.point_at(result, point)) is None:
            return None
        target = format_target(result.classes, result.values[index])
        return f"Test sample {result.samples[index]}: {target}."

    def csv_columns(self, result: PointCloud) -> Columns:
        first, second = result.points.T.tolist()
        values = result.values.tolist()
        targets = [result.classes[label] for label in values] if result.classes else values
        samples = result.samples.tolist()
        return {"sample": samples, "PC1": first, "PC2": second, "target": targets}


class RegressionFitView(_ScatterView[_Pairs]):
    """Plots the predicted value of each test sample against its actual value."""

    title = "Predicted vs. actual"
    help = "A perfect network would put every test sample on the diagonal. Click one to follow it."

    def __init__(self, context: ViewContext) -> None:
        self.target = ValueComboBox("Target")
        super().__init__(context, self.target.activated)
        self.scores = Label(role="small")
        self.scores.setToolTip(
            "The mean absolute error, and the fraction of the test targets' variance that the "
            "network explains."
        )
        self.add_controls(self.target, self.scores)
        RefreshWhenVisible(self, self._show_scores, context.run.updated, self.target.activated)

    def make_probe(self) -> RegressionFitProbe:
        return RegressionFitProbe()

    def refresh(self) -> None:
        self.target.set_options(list(self.result or ()))
        self.target.setVisible(self.target.count() > 1)
        super().refresh()

    def _show_scores(self) -> None:
        """Show the run's own scores, since the plot may hold fewer samples than they are of."""
        scores = self.context.run.snapshot.scores
        errors = scores.errors if scores else ()
        error = next((x for x in errors if x.name == self.target.value or len(errors) == 1), None)
        if scores is None or error is None or error.mae is None:
            self.scores.setText("")
            return
        r2 = NO_VALUE if error.r2 is None else f"{error.r2:.3f}"
        text = f"MAE {format_amount(error.mae)} · R² {r2}"
        text += " over all outputs" if len(errors) < self.target.count() else ""
        self.scores.setText(text + (" on a sample" if scores.sample_size else ""))

    def points(self, result: _Pairs) -> tuple[np.ndarray, np.ndarray]:
        pairs = result.get(self.target.value, next(iter(result.values())))
        return pairs, np.arange(len(pairs))

    def axes(self, result: _Pairs) -> PlotAxes:
        scale = scales.covering(self.points(result)[0])
        return PlotAxes.within(self.plot_rect, scale, scale, ("actual", "predicted"), square=True)

    def key_content(self, result: _Pairs) -> KeyContent:
        pairs = self.points(result)[0]
        if non_finite := int((~np.isfinite(pairs[:, 1])).sum()):
            return f"{format_count(non_finite, 'prediction')} not finite"
        return format_count(len(pairs), "sample")

    def paint(self, painter: QPainter, result: _Pairs) -> None:
        axes, count = self.axes(result), len(self.points(result)[0])
        axes.draw(painter, self.theme)
        painter.setPen(QColor(self.theme.wire))
        painter.drawLine(QLineF(axes.area.bottomLeft(), axes.area.topRight()))
        fills = np.full(count, QColor(self.theme.accent).rgba(), np.uint32)
        self.draw_points(painter, result, fills, rings=False)

    def describe(self, result: _Pairs, point: QPointF) -> str | None:
        if (index := self.point_at(result, point)) is None:
            return None
        actual, predicted = map(format_amount, self.points(result)[0][index])
        return f"Test sample {index} is {actual}, and was predicted as {predicted}."

    def csv_columns(self, result: _Pairs) -> Columns:
        return {
            f"{name} ({kind})": column.tolist()
            for name, pairs in result.items()
            for kind, column in zip(("actual", "predicted"), pairs.T, strict=True)
        }
