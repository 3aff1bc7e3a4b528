"""What the view of the classes can draw: a table, the ROC and precision–recall curves, and
calibration. Each is made anew for a result, and holds no state.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from playground.data.readers.predictions import Columns
from playground.probes.class_scores import ClassReport
from playground.text import format_count
from playground.training.metrics.thresholds import Calibration, ThresholdCounts
from playground.ui.plots import scales
from playground.ui.plots.axes import LINE_HEIGHT, Align, PlotAxes, draw_text, polygon
from playground.ui.plots.input_preview import show_newlines
from playground.ui.plots.masks import mask_key
from playground.ui.theme.colours import class_colours, with_alpha
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import NO_VALUE

_UNIT = scales.exact(0, 1, 1)
_MIN_ROW_HEIGHT, _MAX_ROW_HEIGHT, _MAX_COLUMN_WIDTH = 13, 22, 90
_READOUT_WIDTH = 138


@dataclass(frozen=True)
class ClassChart(ABC):
    """One way to draw a `ClassReport` in a rectangle."""

    title: ClassVar[str]
    help: ClassVar[str]

    report: ClassReport
    bounds: QRectF
    threshold: float

    def colours(self, theme: Theme) -> Sequence[str]:
        """The colour that each class has in every view."""
        names = self.report.scores.names
        if self.report.positive is None:
            return list(mask_key(tuple(names), theme).values())
        return class_colours(theme, len(names))

    def positive_colour(self, theme: Theme) -> str:
        return self.colours(theme)[self.report.positive or 0]

    @abstractmethod
    def paint(self, painter: QPainter, theme: Theme) -> None: ...

    @abstractmethod
    def describe(self, point: QPointF) -> str | None: ...

    @abstractmethod
    def csv_columns(self) -> Columns: ...

    @abstractmethod
    def summary(self) -> str:
        """The text beside the view's title."""


class ClassTable(ClassChart):
    """Each class's precision, recall and F1. If not all fit, those with the lowest F1."""

    title = "Each class"
    help = (
        "Precision: how much of what is called this class is so. Recall: how much of it is found."
    )

    @cached_property
    def _columns(self) -> dict[str, list[float | None]]:
        scores = self.report.scores
        return {"precision": scores.precision, "recall": scores.recall, "F1": scores.f1}

    @cached_property
    def shown(self) -> list[int]:
        f1, room = self._columns["F1"], int(self.bounds.height() / _MIN_ROW_HEIGHT) - 1
        worst_first = sorted(range(len(f1)), key=lambda i: (f1[i] is None, f1[i] or 0))
        return list(range(len(f1))) if len(f1) <= room else worst_first[:room]

    def row_rect(self, line: int) -> QRectF:
        """The rectangle of a line of the table. Line 0 is the heading."""
        height = min(_MAX_ROW_HEIGHT, self.bounds.height() / (len(self.shown) + 1))
        return QRectF(0, line * height, min(self.bounds.width(), 6 * _MAX_COLUMN_WIDTH), height)

    def _cells(self, line: int) -> list[QRectF]:
        row = self.row_rect(line)
        width = row.width() / 6
        lefts = (row.right() - (4 - column) * width for column in range(4))
        first = QRectF(0, row.top(), 2 * width - 4, row.height())
        return [first, *(QRectF(left + 2, row.top(), width - 2, row.height()) for left in lefts)]

    def summary(self) -> str:
        count, shown = len(self.report.scores.names), len(self.shown)
        if shown < count:
            return f"worst {shown} of {count:,}"
        return f"mean recall {self.report.scores.balanced_accuracy:.1%}"

    def paint(self, painter: QPainter, theme: Theme) -> None:
        scores, colours = self.report.scores, self.colours(theme)
        unit = "pixels" if self.report.positive is None else "samples"
        for cell, name in zip(self._cells(0)[1:], (*self._columns, unit), strict=True):
            draw_text(painter, cell.adjusted(-6, 0, -3, 0), name, theme.muted, Align.AlignRight)
        for line, index in enumerate(self.shown, 1):
            first, *cells, last = (x.adjusted(0, 0, -3, 0) for x in self._cells(line))
            draw_text(
                painter, first, show_newlines(scores.names[index]), theme.text, Align.AlignLeft
            )
            for cell, column in zip(cells, self._columns.values(), strict=True):
                value, track = column[index], cell.adjusted(0, 1, 3, -1)
                track.setWidth(track.width() * (value or 0))
                painter.fillRect(track, with_alpha(colours[index], 0.3))
                text = NO_VALUE if value is None else f"{value:.3f}"
                draw_text(painter, cell, text, theme.text, Align.AlignRight)
            draw_text(painter, last, f"{scores.actual[index]:,.0f}", theme.muted, Align.AlignRight)

    def describe(self, point: QPointF) -> str | None:
        scores = self.report.scores
        for line, i in enumerate(self.shown, 1):
            if self.row_rect(line).contains(point):
                return (
                    f"{scores.right[i]:,.0f} of {scores.actual[i]:,.0f} in class "
                    f"{scores.names[i]!r} were found. It was predicted "
                    f"{format_count(round(scores.predicted[i]), 'time')}."
                )
        return None

    def csv_columns(self) -> Columns:
        columns = {name: ["" if x is None else x for x in xs] for name, xs in self._columns.items()}
        scores = self.report.scores
        return {"class": list(scores.names), **columns, "count": list(scores.actual)}


class OneClassChart(ClassChart, ABC):
    """A plot, from 0 to 1 on both axes, of one class against the rest."""

    axis_names: ClassVar[tuple[str, str]]

    @cached_property
    def axes(self) -> PlotAxes:
        return PlotAxes.within(self.bounds, _UNIT, _UNIT, self.axis_names)

    def _paint_lines(
        self, painter: QPainter, theme: Theme, points: np.ndarray, reference: tuple[float, float]
    ) -> None:
        """Draw rows of (x, y), over a dashed line from one height at x = 0 to another at x = 1."""
        axes = self.axes
        axes.draw(painter, theme)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(theme.wire), 1, Qt.PenStyle.DashLine))
        painter.drawLine(QLineF(axes.x(0), axes.y(reference[0]), axes.x(1), axes.y(reference[1])))
        pixels = np.column_stack([axes.x(points[:, 0]), axes.y(points[:, 1])])
        has_moved = np.diff(pixels.round(), axis=0, prepend=np.inf).any(1)
        painter.setPen(QPen(QColor(self.positive_colour(theme)), 1.8))
        painter.drawPolyline(polygon(*pixels[has_moved].T))


class ThresholdChart(OneClassChart, ABC):
    """A curve through every threshold, beside the counts at the chosen one."""

    @property
    def counts(self) -> ThresholdCounts:
        assert self.report.counts is not None
        return self.report.counts

    @property
    @abstractmethod
    def points(self) -> np.ndarray:
        """A row of (x, y) for each threshold."""

    @abstractmethod
    def _paint_curve(self, painter: QPainter, theme: Theme) -> None: ...

    @cached_property
    def axes(self) -> PlotAxes:
        bounds = self.bounds.adjusted(0, 0, -_READOUT_WIDTH, 0)
        bounds.setWidth(min(bounds.width(), 2 * bounds.height()))
        return PlotAxes.within(bounds, _UNIT, _UNIT, self.axis_names)

    def threshold_near(self, point: QPointF) -> float:
        """The threshold of the curve's nearest point, apart from the infinite one."""
        index = self.axes.nearest(self.points[1:], point, np.inf) or 0
        return float(self.counts.thresholds[1 + index])

    def readout(self) -> dict[str, str]:
        counts, index = self.counts, self.counts.index_of(self.threshold)
        found, wrong = counts.true_positives[index], counts.false_positives[index]
        return {
            "threshold": f"{self.threshold:.3g}"
            if self.threshold < 0.999
            else f"{self.threshold:.6g}",
            "found": f"{found:,.0f}",
            "missed": f"{counts.positives - found:,.0f}",
            "false alarms": f"{wrong:,.0f}",
            "true negatives": f"{counts.negatives - wrong:,.0f}",
            "precision": f"{counts.precision[index]:.3f}" if index else NO_VALUE,
            "recall": f"{counts.recall[index]:.3f}",
        }

    def paint(self, painter: QPainter, theme: Theme) -> None:
        self._paint_curve(painter, theme)
        self.axes.ring(painter, self.points[self.counts.index_of(self.threshold)], theme.text, 5)
        line = QRectF(self.axes.area.right() + 16, 2, _READOUT_WIDTH - 8, LINE_HEIGHT + 1)
        for name, text in self.readout().items():
            draw_text(painter, line, name, theme.muted, Align.AlignLeft)
            draw_text(painter, line, text, theme.text, Align.AlignRight)
            line.translate(0, line.height())

    def describe(self, point: QPointF) -> str | None:
        if (index := self.axes.nearest(self.points, point)) is None or not index:
            return None
        x, y = (f"{n} {v:.3f}" for n, v in zip(self.axis_names, self.points[index], strict=True))
        return f"At a threshold of {self.counts.thresholds[index]:.4g}: {y}, {x}."

    def csv_columns(self) -> Columns:
        counts = self.counts
        columns = {
            "threshold": counts.thresholds,
            "true positives": counts.true_positives,
            "false positives": counts.false_positives,
            **dict(zip(self.axis_names, self.points.T, strict=True)),
        }
        return {name: values.tolist() for name, values in columns.items()}


class RocChart(ThresholdChart):
    """The receiver operating characteristic."""

    title = "ROC curve"
    help = "A lower threshold finds more, for more false alarms. Drag the ring. Dashes are chance."
    axis_names = "false positive rate", "recall"

    @cached_property
    def points(self) -> np.ndarray:
        return np.column_stack([self.counts.false_positive_rate, self.counts.recall])

    def summary(self) -> str:
        return f"AUC {self.counts.auc:.3f}"

    def _paint_curve(self, painter: QPainter, theme: Theme) -> None:
        self._paint_lines(painter, theme, self.points, (0, 1))


class PrecisionRecallChart(ThresholdChart):
    """Precision against recall, drawn as the steps whose area is the average precision."""

    title = "Precision–recall"
    help = "A lower threshold finds more, less precisely. Drag the ring. Dashes are chance."
    axis_names = "recall", "precision"

    @cached_property
    def points(self) -> np.ndarray:
        return np.column_stack([self.counts.recall, self.counts.precision])

    def summary(self) -> str:
        return f"average precision {self.counts.average_precision:.3f}"

    def _paint_curve(self, painter: QPainter, theme: Theme) -> None:
        x, y = np.repeat(self.points, 2, axis=0).T
        chance = self.counts.precision[-1]
        self._paint_lines(painter, theme, np.column_stack([x[:-1], y[1:]]), (chance, chance))


class CalibrationChart(OneClassChart):
    """How often samples are of the class, against the probability that they were given."""

    title = "Calibration"
    help = "Probabilities that can be trusted lie on the dashes. A larger dot has more samples."
    axis_names = "predicted probability", "actual fraction"

    @property
    def _bins(self) -> Calibration:
        assert self.report.calibration is not None
        return self.report.calibration

    @property
    def points(self) -> np.ndarray:
        return np.column_stack([self._bins.mean_probability, self._bins.positive_fraction])

    def summary(self) -> str:
        return format_count(round(self._bins.counts.sum()), "sample")

    def paint(self, painter: QPainter, theme: Theme) -> None:
        self._paint_lines(painter, theme, self.points, (0, 1))
        painter.setBrush(QColor(colour := self.positive_colour(theme)))
        radii = 1.5 + 3.5 * np.sqrt(self._bins.counts / self._bins.counts.max())
        for position, radius in zip(self.points, radii.tolist(), strict=True):
            self.axes.ring(painter, position, colour, radius)

    def describe(self, point: QPointF) -> str | None:
        if (index := self.axes.nearest(self.points, point)) is None:
            return None
        said, true, count = (values[index] for values in self._bins)
        samples = format_count(round(count), "sample")
        return f"Of {samples} given about {said:.0%}, {true:.0%} are of the class."

    def csv_columns(self) -> Columns:
        names = *self.axis_names, "count"
        return {name: values.tolist() for name, values in zip(names, self._bins, strict=True)}
