"""Samples as points: over the decision boundary, as a layer sees them, and against the truth."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QPointF
from PySide6.QtGui import QColor, QPainter, QPen

from playground.data.readers.answers import Columns
from playground.probes.depth import Cloud, Projection
from playground.probes.plane import Boundary, Regions
from playground.probes.results import Fit
from playground.ui import colours
from playground.ui.context import Context
from playground.ui.plots import dots, scales
from playground.ui.plots.axes import Axes
from playground.ui.plots.key import Meaning, ramp
from playground.ui.text import amount, counted, number
from playground.ui.theme import Scheme
from playground.ui.views.choices import AxisPicker, ValueChoice
from playground.ui.views.view import View

R = TypeVar("R")


class _Points(View[R]):
    """A click on a test point follows that sample."""

    def axes(self, answer: R) -> Axes:
        raise NotImplementedError

    def points(self, answer: R) -> tuple[NDArray[Any], NDArray[Any]]:
        """Where each is, and its place in the test set or −1."""
        raise NotImplementedError

    def pointed(self, answer: R, point: QPointF) -> int | None:
        return self.axes(answer).nearest(self.points(answer)[0], point)

    def click(self, answer: R, point: QPointF, *, double: bool) -> None:
        at, samples = self.pointed(answer, point), self.points(answer)[1]
        if at is not None and samples[at] >= 0:
            self.focus.follow(int(samples[at]))

    def draw_points(
        self, painter: QPainter, answer: R, fills: NDArray[Any], *, rings: bool
    ) -> None:
        axes, (places, samples) = self.axes(answer), self.points(answer)
        shares = np.column_stack([axes.across.share(places[:, 0]), axes.up.share(places[:, 1])])
        radius, size = dots.radius_for(len(places)), axes.area.size()
        radius = min(radius, max(2.0, size.height() / 110))
        tested, ratio = (samples >= 0) & rings, self.devicePixelRatioF()
        painter.drawImage(
            axes.area.topLeft(), dots.picture(shares, fills, tested, radius, size, ratio)
        )
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(self.theme.text), 1.5))
        if self.focus.query is None:
            for x, y in places[(samples == self.focus.sample) & np.isfinite(places).all(1)]:
                painter.drawEllipse(QPointF(axes.x(x), axes.y(y)), 6, 6)

    def colouring(self, classes: tuple[str, ...], values: NDArray[Any]) -> Meaning:
        if classes:
            return dict(zip(classes, colours.class_colours(self.theme, len(classes)), strict=True))
        return height_key(values, self.theme)


def height_key(values: NDArray[Any], theme: Scheme) -> Meaning:
    span = scales.extent(values)
    low, high = (amount(x) if abs(x) >= 100 else number(x, 2) for x in span)
    if low == high:
        low, high = scales.ends(*span, 2)
    return ramp(low, high, colours.heights(theme), values)


def _named(classes: tuple[str, ...], value: float) -> str:
    return classes[int(value)] if classes and np.isfinite(value) else amount(value)


class BoundaryView(_Points[Regions]):
    title = "Decision boundary"
    help = "The network's answer everywhere, under the data. Rings are test points: click one."

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.controls.addWidget(AxisPicker(context))

    def heading(self) -> str:
        return self.title if self.context.plan.classifies else "Predicted surface"

    def ask(self) -> Boundary:
        return Boundary(self.focus.axes)

    def axes(self, answer: Regions) -> Axes:
        area = answer.area
        across, up = (scales.exact(*each, 4) for each in (area.across, area.up))
        return Axes.within(self.room, across, up, area.names, square=True)

    def points(self, answer: Regions) -> tuple[NDArray[Any], NDArray[Any]]:
        return answer.places, answer.samples

    def scale(self, answer: Regions) -> Meaning:
        return self.colouring(answer.classes, answer.truths)

    def paint(self, painter: QPainter, answer: Regions) -> None:
        axes, count, span = self.axes(answer), len(answer.classes), scales.extent(answer.truths)
        axes.draw(painter, self.theme)
        strength: Any = 0.5
        if answer.certainty is not None:  # From a guess, which is blank, to certainty.
            strength = 0.45 * (answer.certainty * count - 1) / max(1, count - 1)
        fills = colours.fills(answer.values, count, span, self.theme)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(axes.area, colours.tinted_image(fills, strength, self.theme))
        fills = colours.fills(answer.truths, count, span, self.theme)
        self.draw_points(painter, answer, fills, rings=True)

    def describe(self, answer: Regions, point: QPointF) -> str | None:
        if (shares := self.axes(answer).shares_at(point)) is None:
            return None
        side, area = len(answer.values), answer.area
        cell = side - 1 - int(shares[1] * side), int(shares[0] * side)
        place = (_centres(*area.across, side)[cell[1]], _centres(*area.up[::-1], side)[cell[0]])
        where = ", ".join(f"{x} {amount(y)}" for x, y in zip(area.names, place, strict=True))
        words = f"At {where}: {_named(answer.classes, answer.values[cell])}"
        words += "" if answer.certainty is None else f" ({answer.certainty[cell]:.1%})"
        if (at := self.pointed(answer, point)) is not None:
            who = f"Test sample {answer.samples[at]}" if answer.samples[at] >= 0 else "This point"
            words += f". {who} is {_named(answer.classes, answer.truths[at])}"
        return f"{words}."

    def numbers(self, answer: Regions) -> Columns:
        area, side, values = answer.area, len(answer.values), answer.values.ravel().tolist()
        x, y = np.meshgrid(_centres(*area.across, side), _centres(*area.up[::-1], side))
        columns: dict[str, list[Any]] = {
            f"{area.names[0]} (across)": x.ravel().tolist(),
            f"{area.names[1]} (up)": y.ravel().tolist(),
            "prediction": values,
        }
        if answer.certainty is not None:
            columns["prediction"] = [_named(answer.classes, each) for each in values]
            columns["probability"] = answer.certainty.ravel().tolist()
        return columns


def _centres(start: float, end: float, count: int) -> NDArray[Any]:
    return start + (np.arange(count) + 0.5) / count * (end - start)


class ProjectionView(_Points[Cloud]):
    title = "Projection"
    help = "Test samples as this layer sees them, along the two directions where they differ most."

    def __init__(self, context: Context) -> None:
        super().__init__(context, context.editor.selection_changed)

    def heading(self) -> str:
        return self.context.about_watched_layer(self.title)

    def ask(self) -> Projection | None:
        path = self.context.watched_layer
        return Projection(path) if path else None

    def axes(self, answer: Cloud) -> Axes:
        across, up = (scales.between(*scales.extent(each), 4) for each in answer.places.T)
        first, second = (f"{each:.0%} of the variance" for each in answer.explained)
        return Axes.within(self.room, across, up, (first, second))

    def points(self, answer: Cloud) -> tuple[NDArray[Any], NDArray[Any]]:
        return answer.places, answer.samples

    def scale(self, answer: Cloud) -> Meaning:
        if answer.non_finite:
            return f"{counted(answer.non_finite, 'point')} not finite"
        return self.colouring(answer.classes, answer.values)

    def paint(self, painter: QPainter, answer: Cloud) -> None:
        self.axes(answer).draw(painter, self.theme)
        span = scales.extent(answer.values)
        fills = colours.fills(answer.values, len(answer.classes), span, self.theme)
        self.draw_points(painter, answer, fills, rings=False)

    def describe(self, answer: Cloud, point: QPointF) -> str | None:
        if (at := self.pointed(answer, point)) is None:
            return None
        return f"Test sample {answer.samples[at]}: {_named(answer.classes, answer.values[at])}."

    def numbers(self, answer: Cloud) -> Columns:
        first, second = answer.places.T.tolist()
        values = answer.values.tolist()
        targets = [answer.classes[each] for each in values] if answer.classes else values
        samples = answer.samples.tolist()
        return {"sample": samples, "first": first, "second": second, "target": targets}


class FitView(_Points[Mapping[str, NDArray[Any]]]):
    title = "Predicted against actual"
    help = "A perfect network would put every test sample on the diagonal. Click one to follow it."

    def __init__(self, context: Context) -> None:
        self.target = ValueChoice("Target")
        super().__init__(context, self.target.activated)
        self.controls.addWidget(self.target)
        self.controls.addStretch()

    def ask(self) -> Fit:
        return Fit()

    def refresh(self) -> None:
        self.target.offer({name: name for name in self.answer or ()})
        self.target.setVisible(self.target.count() > 1)
        super().refresh()

    def points(self, answer: Mapping[str, NDArray[Any]]) -> tuple[NDArray[Any], NDArray[Any]]:
        pairs = answer.get(self.target.value, next(iter(answer.values())))
        return pairs, np.arange(len(pairs))

    def axes(self, answer: Mapping[str, NDArray[Any]]) -> Axes:
        both = scales.between(*scales.extent(self.points(answer)[0]), 4)
        return Axes.within(self.room, both, both, ("actual", "predicted"), square=True)

    def scale(self, answer: Mapping[str, NDArray[Any]]) -> Meaning:
        pairs = self.points(answer)[0]
        if broken := int((~np.isfinite(pairs[:, 1])).sum()):
            return f"{counted(broken, 'prediction')} not finite"
        return counted(len(pairs), "sample")

    def paint(self, painter: QPainter, answer: Mapping[str, NDArray[Any]]) -> None:
        axes, count = self.axes(answer), len(self.points(answer)[0])
        axes.draw(painter, self.theme)
        painter.setPen(QColor(self.theme.wire))
        painter.drawLine(QLineF(axes.area.bottomLeft(), axes.area.topRight()))
        fills = np.full(count, QColor(self.theme.accent).rgba(), np.uint32)
        self.draw_points(painter, answer, fills, rings=False)

    def describe(self, answer: Mapping[str, NDArray[Any]], point: QPointF) -> str | None:
        if (at := self.pointed(answer, point)) is None:
            return None
        actual, predicted = map(amount, self.points(answer)[0][at])
        return f"Test sample {at} is {actual}, and was predicted as {predicted}."

    def numbers(self, answer: Mapping[str, NDArray[Any]]) -> Columns:
        return {
            f"{name} ({kind})": column.tolist()
            for name, pairs in answer.items()
            for kind, column in zip(("actual", "predicted"), pairs.T, strict=True)
        }
