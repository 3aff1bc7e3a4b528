"""Axes and drawing helpers for plots that are painted directly with `QPainter`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF
from PySide6.QtWidgets import QWidget

from playground.ui.plots.scales import AxisScale
from playground.ui.theme.schemes import Theme

LINE_HEIGHT = 15
"""The height of a line of small text."""
_TICK_LABEL_WIDTH = 42
Align = Qt.AlignmentFlag


def draw_text(
    painter: QPainter, box: QRectF, text: str, colour: str, alignment: Align = Align.AlignHCenter
) -> None:
    """Draw one line of text, elided if it is wider than `box`."""
    painter.setPen(QColor(colour))
    text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(box.width()))
    painter.drawText(box, alignment | Align.AlignVCenter | Qt.TextFlag.TextDontClip, text)


def text_width(source: QPainter | QWidget, *texts: str) -> int:
    """Return the width of the widest text, in the font of a painter or widget."""
    return max(map(source.fontMetrics().horizontalAdvance, texts), default=0)


def draw_placeholder(painter: QPainter, box: QRectF, text: str, theme: Theme) -> None:
    """Fill an empty plot with a message that says why it is empty."""
    painter.fillRect(box, QColor(theme.zero))
    painter.setPen(QColor(theme.muted))
    painter.setFont(theme.font(theme.small))
    centred = Align.AlignCenter | Qt.TextFlag.TextWordWrap
    painter.drawText(box.adjusted(12, 0, -12, 0), centred, text)


def draw_rounded_rect(
    painter: QPainter,
    box: QRectF,
    radius: float,
    fill: QColor | str,
    border: QColor | str | None = None,
    width: float = 1,
) -> None:
    """Fill a rounded rectangle, and outline it `width` pixels wide if `border` is given."""
    painter.setPen(Qt.PenStyle.NoPen if border is None else QPen(QColor(border), width))
    painter.setBrush(QColor(fill))
    painter.drawRoundedRect(box, radius, radius)


def draw_bars(painter: QPainter, box: QRectF, heights: Sequence[float], colours: list[str]) -> None:
    """Draw vertical bars side by side. `heights` are fractions of the height of `box`."""
    spacing = box.width() / len(heights)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for index, (fraction, colour) in enumerate(zip(heights, colours, strict=True)):
        # One outlier among thousands still gets a pixel.
        height = max(1, fraction * box.height()) if fraction else 0
        left = box.left() + (index + 0.1) * spacing
        painter.fillRect(QRectF(left, box.bottom() - height, 0.8 * spacing, height), QColor(colour))


def polygon(x: np.ndarray, y: np.ndarray) -> QPolygonF:
    return QPolygonF(list(map(QPointF, x.tolist(), y.tolist())))


def draw_line(painter: QPainter, x: np.ndarray, y: np.ndarray, pen: QPen) -> None:
    """Join points in order of x, skipping any that is not finite. A lone point is a dot.

    Where many share a column of pixels, only their extremes are drawn.
    """
    x, y = (values[np.isfinite(y)] for values in (x, y))
    starts = np.flatnonzero(np.diff(np.floor(x), prepend=-np.inf))
    is_dense = len(x) > 2 * len(starts)
    if is_dense:
        extremes = np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)
        x, y = x[starts].repeat(2), np.column_stack(extremes).ravel()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(pen.color(), 1) if is_dense else pen)  # A wide pen is slow on a zigzag.
    if len(x) == 1:
        painter.drawEllipse(QPointF(x[0], y[0]), 1.5, 1.5)
    painter.drawPolyline(polygon(x, y))


@dataclass(frozen=True)
class PlotAxes:
    """An x and a y scale on a rectangle. `x` and `y` map data values to pixels."""

    area: QRectF
    x_scale: AxisScale
    y_scale: AxisScale
    names: tuple[str, str] = ("", "")

    @classmethod
    def within(
        cls,
        bounds: QRectF,
        x_scale: AxisScale,
        y_scale: AxisScale,
        names: tuple[str, str] = ("", ""),
        *,
        square: bool = False,
    ) -> Self:
        """Create axes inside `bounds`, leaving margins for the labels."""
        left = _TICK_LABEL_WIDTH + (LINE_HEIGHT if names[1] else 0)
        area = bounds.adjusted(left, 6, -10, -LINE_HEIGHT * (2 if names[0] else 1))
        if square and (spare := area.width() - area.height()) > 0:
            area.adjust(spare // 2, 0, -(spare - spare // 2), 0)
        elif square:
            area.setHeight(area.width())
        return cls(area, x_scale, y_scale, names)

    def x(self, value: Any) -> Any:
        return self.area.left() + self.x_scale.fraction(value) * self.area.width()

    def y(self, value: Any) -> Any:
        return self.area.bottom() - self.y_scale.fraction(value) * self.area.height()

    def fractions(self, positions: np.ndarray) -> np.ndarray:
        """Map rows of (x, y) to fractions of the area's width and height, with y upwards."""
        x, y = positions.T
        return np.column_stack([self.x_scale.fraction(x), self.y_scale.fraction(y)])

    def value_at(self, point: QPointF) -> tuple[float, float]:
        """Map a pixel to data values."""
        area = self.area
        x, y = (point.x() - area.left()) / area.width(), (area.bottom() - point.y()) / area.height()
        return self.x_scale.value(x), self.y_scale.value(y)

    def ring(self, painter: QPainter, position: Any, colour: str, radius: float = 6) -> None:
        """Draw a ring round an (x, y) of data values, if that is finite."""
        if np.isfinite(position).all():
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(colour), 1.5))
            painter.drawEllipse(QPointF(self.x(position[0]), self.y(position[1])), radius, radius)

    def nearest(self, positions: np.ndarray, point: QPointF, radius: float = 7) -> int | None:
        """Return the row of `positions` drawn nearest to a point, if within `radius` pixels."""
        x, y = positions.T
        distances = np.hypot(self.x(x) - point.x(), self.y(y) - point.y())
        near = np.flatnonzero(distances <= radius)
        return int(near[distances[near].argmin()]) if len(near) else None

    def draw(self, painter: QPainter, theme: Theme) -> None:
        area, muted, width = self.area, theme.muted, _TICK_LABEL_WIDTH
        for value, label in self.y_scale.ticks:
            y = round(self.y(value))
            painter.setPen(QColor(theme.border if value else theme.disabled))
            painter.drawLine(QLineF(area.left(), y, area.right(), y))
            box = QRectF(area.left() - width - 8, y - LINE_HEIGHT / 2, width + 4, LINE_HEIGHT)
            draw_text(painter, box, label, muted, Align.AlignRight)
        for value, label in self.x_scale.ticks:
            box = QRectF(self.x(value) - 40, area.bottom() + 1, 80, LINE_HEIGHT)
            draw_text(painter, box, label, muted)
        label_rect = QRectF(area.left(), area.bottom() + LINE_HEIGHT, area.width(), LINE_HEIGHT)
        draw_text(painter, label_rect, self.names[0], muted)
        painter.save()
        painter.translate(area.left() - width - LINE_HEIGHT, area.bottom())
        painter.rotate(-90)
        draw_text(painter, QRectF(0, 0, area.height(), LINE_HEIGHT), self.names[1], muted)
        painter.restore()
