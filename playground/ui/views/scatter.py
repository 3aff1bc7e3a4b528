"""Samples as points: over the decision boundary, as a layer sees them, and against the truth."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QPointF
from PySide6.QtGui import QColor, QPainter, QPen

from playground.data.readers.predictions import Columns
from playground.probes.layer_statistics import PointCloud, ProjectionProbe
from playground.probes.plane import BoundaryProbe, DecisionRegions
from playground.probes.results import RegressionFitProbe
from playground.ui.plots import dots, scales
from playground.ui.plots.axes import PlotAxes
from playground.ui.plots.key import KeyContent, ramp
from playground.ui.theme import colours
from playground.ui.theme.schemes import ColourScheme
from playground.ui.views.base import ProbeView
from playground.ui.views.controls import AxisPicker, ValueComboBox
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import format_amount, format_count, format_number

R = TypeVar("R")


class _ScatterView(ProbeView[R]):
    """A click on a test point follows that sample."""

    def axes(self, answer: R) -> PlotAxes:
        raise NotImplementedError

    def points(self, answer: R) -> tuple[NDArray[Any], NDArray[Any]]:
        """Where each is, and its place in the test set or −1."""
        raise NotImplementedError

    def point_at(self, answer: R, point: QPointF) -> int | None:
        return self.axes(answer).nearest(self.points(answer)[0], point)

    def click(self, answer: R, point: QPointF, *, double: bool) -> None:
        at, samples = self.point_at(answer, point), self.points(answer)[1]
        if at is not None and samples[at] >= 0:
            self.focus.follow_sample(int(samples[at]))

    def draw_points(
        self, painter: QPainter, answer: R, fills: NDArray[Any], *, rings: bool
    ) -> None:
        axes, (places, samples) = self.axes(answer), self.points(answer)
        shares = np.column_stack(
            [axes.x_scale.fraction(places[:, 0]), axes.y_scale.fraction(places[:, 1])]
        )
        radius, size = dots.radius_for(len(places)), axes.area.size()
        radius = min(radius, max(2.0, size.height() / 110))
        tested, ratio = (samples >= 0) & rings, self.devicePixelRatioF()
        painter.drawImage(
            axes.area.topLeft(), dots.render(shares, fills, tested, radius, size, ratio)
        )
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(self.theme.text), 1.5))
        if self.focus.query is None:
            for x, y in places[(samples == self.focus.sample) & np.isfinite(places).all(1)]:
                painter.drawEllipse(QPointF(axes.x(x), axes.y(y)), 6, 6)

    def colour_key(self, classes: tuple[str, ...], values: NDArray[Any]) -> KeyContent:
        if classes:
            return dict(zip(classes, colours.class_colours(self.theme, len(classes)), strict=True))
        return regression_key(values, self.theme)


def regression_key(values: NDArray[Any], theme: ColourScheme) -> KeyContent:
    span = scales.finite_range(values)
    low, high = (format_amount(x) if abs(x) >= 100 else format_number(x, 2) for x in span)
    if low == high:
        low, high = scales.format_bounds(*span, 2)
    return ramp(low, high, colours.regression_ramp(theme), values)


def _format_target(classes: tuple[str, ...], value: float) -> str:
    return classes[int(value)] if classes and np.isfinite(value) else format_amount(value)


class BoundaryView(_ScatterView[DecisionRegions]):
    title = "Decision boundary"
    help = "The network's answer everywhere, under the data. Rings are test points: click one."

    def __init__(self, context: ViewContext) -> None:
        super().__init__(context)
        self.controls.addWidget(AxisPicker(context))

    def heading(self) -> str:
        return self.title if self.context.plan.is_classification else "Predicted surface"

    def make_probe(self) -> BoundaryProbe:
        return BoundaryProbe(self.focus.axes)

    def axes(self, answer: DecisionRegions) -> PlotAxes:
        area = answer.area
        across, up = (scales.exact(*each, 4) for each in (area.x_range, area.y_range))
        return PlotAxes.within(self.plot_rect, across, up, area.names, square=True)

    def points(self, answer: DecisionRegions) -> tuple[NDArray[Any], NDArray[Any]]:
        return answer.points, answer.samples

    def key_content(self, answer: DecisionRegions) -> KeyContent:
        return self.colour_key(answer.classes, answer.targets)

    def paint(self, painter: QPainter, answer: DecisionRegions) -> None:
        axes, count, span = (
            self.axes(answer),
            len(answer.classes),
            scales.finite_range(answer.targets),
        )
        axes.draw(painter, self.theme)
        strength: Any = 0.5
        if answer.confidence is not None:  # From a guess, which is blank, to certainty.
            strength = 0.45 * (answer.confidence * count - 1) / max(1, count - 1)
        fills = colours.target_colours(answer.values, count, span, self.theme)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(axes.area, colours.faded_image(fills, strength, self.theme))
        fills = colours.target_colours(answer.targets, count, span, self.theme)
        self.draw_points(painter, answer, fills, rings=True)

    def describe(self, answer: DecisionRegions, point: QPointF) -> str | None:
        if (shares := self.axes(answer).fractions_at(point)) is None:
            return None
        side, area = len(answer.values), answer.area
        cell = side - 1 - int(shares[1] * side), int(shares[0] * side)
        place = (
            _centres(*area.x_range, side)[cell[1]],
            _centres(*area.y_range[::-1], side)[cell[0]],
        )
        where = ", ".join(f"{x} {format_amount(y)}" for x, y in zip(area.names, place, strict=True))
        words = f"At {where}: {_format_target(answer.classes, answer.values[cell])}"
        words += "" if answer.confidence is None else f" ({answer.confidence[cell]:.1%})"
        if (at := self.point_at(answer, point)) is not None:
            who = f"Test sample {answer.samples[at]}" if answer.samples[at] >= 0 else "This point"
            words += f". {who} is {_format_target(answer.classes, answer.targets[at])}"
        return f"{words}."

    def csv_columns(self, answer: DecisionRegions) -> Columns:
        area, side, values = answer.area, len(answer.values), answer.values.ravel().tolist()
        x, y = np.meshgrid(_centres(*area.x_range, side), _centres(*area.y_range[::-1], side))
        columns: dict[str, list[Any]] = {
            f"{area.names[0]} (across)": x.ravel().tolist(),
            f"{area.names[1]} (up)": y.ravel().tolist(),
            "prediction": values,
        }
        if answer.confidence is not None:
            columns["prediction"] = [_format_target(answer.classes, each) for each in values]
            columns["probability"] = answer.confidence.ravel().tolist()
        return columns


def _centres(start: float, end: float, count: int) -> NDArray[Any]:
    return start + (np.arange(count) + 0.5) / count * (end - start)


class ProjectionView(_ScatterView[PointCloud]):
    title = "Projection"
    help = "Test samples as this layer sees them, along the two directions where they differ most."

    def __init__(self, context: ViewContext) -> None:
        super().__init__(context, context.editor.selection_changed)

    def heading(self) -> str:
        return self.context.title_for_inspected_layer(self.title)

    def make_probe(self) -> ProjectionProbe | None:
        path = self.context.inspected_layer
        return ProjectionProbe(path) if path else None

    def axes(self, answer: PointCloud) -> PlotAxes:
        across, up = (scales.padded(*scales.finite_range(each), 4) for each in answer.points.T)
        first, second = (f"{each:.0%} of the variance" for each in answer.explained_variance)
        return PlotAxes.within(self.plot_rect, across, up, (first, second))

    def points(self, answer: PointCloud) -> tuple[NDArray[Any], NDArray[Any]]:
        return answer.points, answer.samples

    def key_content(self, answer: PointCloud) -> KeyContent:
        if answer.non_finite:
            return f"{format_count(answer.non_finite, 'point')} not finite"
        return self.colour_key(answer.classes, answer.values)

    def paint(self, painter: QPainter, answer: PointCloud) -> None:
        self.axes(answer).draw(painter, self.theme)
        span = scales.finite_range(answer.values)
        fills = colours.target_colours(answer.values, len(answer.classes), span, self.theme)
        self.draw_points(painter, answer, fills, rings=False)

    def describe(self, answer: PointCloud, point: QPointF) -> str | None:
        if (at := self.point_at(answer, point)) is None:
            return None
        return f"Test sample {answer.samples[at]}: {_format_target(answer.classes, answer.values[at])}."

    def csv_columns(self, answer: PointCloud) -> Columns:
        first, second = answer.points.T.tolist()
        values = answer.values.tolist()
        targets = [answer.classes[each] for each in values] if answer.classes else values
        samples = answer.samples.tolist()
        return {"sample": samples, "first": first, "second": second, "target": targets}


class RegressionFitView(_ScatterView[Mapping[str, NDArray[Any]]]):
    title = "Predicted against actual"
    help = "A perfect network would put every test sample on the diagonal. Click one to follow it."

    def __init__(self, context: ViewContext) -> None:
        self.target = ValueComboBox("Target")
        super().__init__(context, self.target.activated)
        self.controls.addWidget(self.target)
        self.controls.addStretch()

    def make_probe(self) -> RegressionFitProbe:
        return RegressionFitProbe()

    def refresh(self) -> None:
        self.target.set_options({name: name for name in self.result or ()})
        self.target.setVisible(self.target.count() > 1)
        super().refresh()

    def points(self, answer: Mapping[str, NDArray[Any]]) -> tuple[NDArray[Any], NDArray[Any]]:
        pairs = answer.get(self.target.value, next(iter(answer.values())))
        return pairs, np.arange(len(pairs))

    def axes(self, answer: Mapping[str, NDArray[Any]]) -> PlotAxes:
        both = scales.padded(*scales.finite_range(self.points(answer)[0]), 4)
        return PlotAxes.within(self.plot_rect, both, both, ("actual", "predicted"), square=True)

    def key_content(self, answer: Mapping[str, NDArray[Any]]) -> KeyContent:
        pairs = self.points(answer)[0]
        if broken := int((~np.isfinite(pairs[:, 1])).sum()):
            return f"{format_count(broken, 'prediction')} not finite"
        return format_count(len(pairs), "sample")

    def paint(self, painter: QPainter, answer: Mapping[str, NDArray[Any]]) -> None:
        axes, count = self.axes(answer), len(self.points(answer)[0])
        axes.draw(painter, self.theme)
        painter.setPen(QColor(self.theme.wire))
        painter.drawLine(QLineF(axes.area.bottomLeft(), axes.area.topRight()))
        fills = np.full(count, QColor(self.theme.accent).rgba(), np.uint32)
        self.draw_points(painter, answer, fills, rings=False)

    def describe(self, answer: Mapping[str, NDArray[Any]], point: QPointF) -> str | None:
        if (at := self.point_at(answer, point)) is None:
            return None
        actual, predicted = map(format_amount, self.points(answer)[0][at])
        return f"Test sample {at} is {actual}, and was predicted as {predicted}."

    def csv_columns(self, answer: Mapping[str, NDArray[Any]]) -> Columns:
        return {
            f"{name} ({kind})": column.tolist()
            for name, pairs in answer.items()
            for kind, column in zip(("actual", "predicted"), pairs.T, strict=True)
        }
