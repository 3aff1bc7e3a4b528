"""Axes and text helpers for plots that are drawn directly with `QPainter`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPolygonF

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


def polygon(x: NDArray[Any], y: NDArray[Any]) -> QPolygonF:
    return QPolygonF([QPointF(*point) for point in zip(x.tolist(), y.tolist(), strict=True)])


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
        area = bounds.adjusted(
            _TICK_LABEL_WIDTH + LINE_HEIGHT * bool(names[1]),
            6,
            -10,
            -LINE_HEIGHT * (1 + bool(names[0])),
        )
        if square and (spare := area.width() - area.height()) > 0:
            area.adjust(spare // 2, 0, -(spare - spare // 2), 0)
        elif square:
            area.setHeight(area.width())
        return cls(area, x_scale, y_scale, names)

    def x(self, value: Any) -> Any:
        return self.area.left() + self.x_scale.fraction(value) * self.area.width()

    def y(self, value: Any) -> Any:
        return self.area.bottom() - self.y_scale.fraction(value) * self.area.height()

    def fractions_at(self, point: QPointF) -> tuple[float, float] | None:
        """Return a point's position along each axis, in [0, 1), or None outside the plot."""
        area = self.area
        x = (point.x() - area.left()) / max(1, area.width())
        y = (area.bottom() - point.y()) / max(1, area.height())
        return (x, y) if 0 <= x < 1 and 0 <= y < 1 else None

    def nearest(self, positions: NDArray[Any], point: QPointF, radius: float = 7) -> int | None:
        """Return the row of `positions` drawn nearest to a point, if within `radius` pixels."""
        distances = np.hypot(
            self.x(positions[:, 0]) - point.x(), self.y(positions[:, 1]) - point.y()
        )
        near = np.flatnonzero(distances <= radius)
        return int(near[distances[near].argmin()]) if len(near) else None

    def draw(self, painter: QPainter, theme: Theme) -> None:
        area, muted = self.area, theme.muted
        for value, label in self.y_scale.ticks:
            y = round(self.y(value))
            painter.setPen(QColor(theme.border if value else theme.disabled))
            painter.drawLine(QLineF(area.left(), y, area.right(), y))
            box = QRectF(
                area.left() - _TICK_LABEL_WIDTH - 8,
                y - LINE_HEIGHT / 2,
                _TICK_LABEL_WIDTH + 4,
                LINE_HEIGHT,
            )
            draw_text(painter, box, label, muted, Align.AlignRight)
        for value, label in self.x_scale.ticks:
            draw_text(
                painter,
                QRectF(self.x(value) - 40, area.bottom() + 1, 80, LINE_HEIGHT),
                label,
                muted,
            )
        label_rect = QRectF(area.left(), area.bottom() + LINE_HEIGHT, area.width(), LINE_HEIGHT)
        draw_text(painter, label_rect, self.names[0], muted)
        painter.save()
        painter.translate(area.left() - _TICK_LABEL_WIDTH - LINE_HEIGHT, area.bottom())
        painter.rotate(-90)
        draw_text(painter, QRectF(0, 0, area.height(), LINE_HEIGHT), self.names[1], muted)
        painter.restore()
