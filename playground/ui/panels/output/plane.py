"""The scatter plot of a 2-D data set, on which the mouse paints and erases points."""

from dataclasses import dataclass
from math import ceil, floor, hypot

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent

from playground.data.builtin.plane import EXTENT, PaintedPoint, Plane
from playground.errors import UserError
from playground.ui.plots import dots
from playground.ui.plots.hover import HoverWidget
from playground.ui.theme import colours
from playground.ui.theme.schemes import Theme

_PLOT_SIZE, _MARGIN = 300, 18
"""The side of the plot and the room for its tick labels, in pixels."""
_AREA = QRectF(_MARGIN, 0, _PLOT_SIZE, _PLOT_SIZE)
_ERASER_RADIUS, _SPACING = 14, 10
"""The eraser's radius and the distance between the points of a stroke, in pixels."""
_LEFT, _RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton


@dataclass
class _Stroke:
    button: Qt.MouseButton
    value: float | None
    last: QPointF


class PlanePlot(HoverWidget):
    """An editable plot of a `Plane`. A stroke edits a copy, and emits it when the stroke ends."""

    stroke_finished = Signal(object)
    refused = Signal(str)

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.plane = Plane()
        self.brush: float | None = None
        """The class or the height to paint, or None to erase."""
        self._theme = theme
        self._extent = EXTENT
        self._stroke: _Stroke | None = None
        self._picture: QImage | None = None
        self.setAccessibleName("Plot of the points")
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setFixedSize(_PLOT_SIZE + 2 * _MARGIN, _PLOT_SIZE + _MARGIN)
        theme.changed.connect(self._redraw)

    def show_plane(self, plane: Plane) -> None:
        """Show a plane, and abandon any stroke in progress, which began on another."""
        self._stroke = None
        if plane is not self.plane:
            self.plane = plane
            self._redraw()
        furthest = max((max(abs(point.x), abs(point.y)) for point in plane.painted), default=0)
        # The extent follows the noise and not the points, so that erasing never changes the scale.
        self._extent = ceil(4 * max(EXTENT + 3 * plane.noise, furthest)) / 4

    def position_of(self, x: float, y: float) -> QPointF:
        return _AREA.center() + QPointF(x, -y) * self._scale

    @property
    def _scale(self) -> float:
        return _PLOT_SIZE / 2 / self._extent

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._stroke is None and event.button() in (_LEFT, _RIGHT):
            value = self.brush if event.button() == _LEFT else None
            self._stroke = _Stroke(event.button(), value, event.position())
            self._apply_stroke(self._stroke)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        while stroke := self._stroke:
            offset = event.position() - stroke.last
            if (length := hypot(offset.x(), offset.y())) < _SPACING:
                break
            stroke.last += offset * (_SPACING / length)
            self._apply_stroke(stroke)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._stroke and event.button() == self._stroke.button:
            self._finish_stroke()

    def _finish_stroke(self) -> None:
        self._stroke = None
        self.update()
        self.stroke_finished.emit(self.plane)

    def _apply_stroke(self, stroke: _Stroke) -> None:
        if not _AREA.contains(stroke.last):
            return
        point = (stroke.last - _AREA.center()) / self._scale
        x, y = round(point.x(), 3), round(-point.y(), 3)
        try:
            if stroke.value is None:
                self.plane = self.plane.erase(x, y, _ERASER_RADIUS / self._scale)
            else:
                self.plane = self.plane.paint(PaintedPoint(x, y, stroke.value))
        except UserError as error:
            self._finish_stroke()
            self.refused.emit(str(error))
        self._redraw()

    def _redraw(self) -> None:
        self._picture = None
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, ratio = self._theme, self.devicePixelRatioF()
        if self._picture is None or self._picture.devicePixelRatio() != ratio:
            self._picture = self._make_picture(ratio)
        with QPainter(self) as painter:
            painter.fillRect(_AREA, QColor(theme.field))
            self._draw_axes(painter)
            painter.drawImage(_AREA.topLeft(), self._picture)
            is_erasing = (self._stroke.value if self._stroke else self.brush) is None
            if is_erasing and self.pointer is not None:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(QColor(theme.text))
                painter.drawEllipse(self.pointer, _ERASER_RADIUS, _ERASER_RADIUS)

    def _make_picture(self, ratio: float) -> QImage:
        """Render the points. Painted ones are on top at full size, so that they stand out."""
        plane, points = self.plane, self.plane.points()
        painted = points.ids >= plane.size

        def layer(mask: np.ndarray, radius: float) -> QImage:
            values, is_test = points.values[mask], points.is_test[mask]
            fills = colours.target_colours(values, len(plane.classes), (-1, 1), self._theme)
            fractions = (points.coordinates[mask] / self._extent + 1) / 2
            return dots.render(fractions, fills, is_test, radius, _AREA.size(), ratio)

        picture = layer(~painted, dots.radius_for(plane.size))
        with QPainter(picture) as painter:
            painter.drawImage(0, 0, layer(painted, dots.MAX_RADIUS))
        return picture

    def _draw_axes(self, painter: QPainter) -> None:
        theme, centred = self._theme, Qt.AlignmentFlag.AlignCenter
        painter.setFont(theme.font(theme.small))
        stride = ceil(self._extent / 4)
        furthest = stride * floor((self._extent - 0.5 * stride) / stride)
        for tick in range(-furthest, furthest + 1, stride):
            x, y = self.position_of(tick, 0).x(), self.position_of(0, tick).y()
            painter.setPen(QColor(theme.border if tick else theme.disabled))
            painter.drawLine(QPointF(x, _AREA.top()), QPointF(x, _AREA.bottom() - 1))
            painter.drawLine(QPointF(_AREA.left(), y), QPointF(_AREA.right() - 1, y))
            painter.setPen(QColor(theme.muted))
            for left, top in ((x - _MARGIN / 2, _AREA.bottom()), (0, y - _MARGIN / 2)):
                painter.drawText(QRectF(left, top, _MARGIN, _MARGIN), centred, str(tick))
        painter.setPen(QColor(theme.text))
        x_title = QRectF(_PLOT_SIZE + _MARGIN / 2, _PLOT_SIZE, _MARGIN, _MARGIN)
        painter.drawText(x_title, centred, "x")
        painter.drawText(QRectF(0, 0, _MARGIN, _MARGIN / 1.5), centred, "y")
        painter.setPen(QColor(theme.border))
        painter.drawRect(_AREA.adjusted(0.5, 0.5, -0.5, -0.5))
