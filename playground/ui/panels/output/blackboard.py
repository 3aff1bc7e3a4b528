"""A surface to draw a sample on."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPainterPath, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from playground.ui.plots.input_preview import fit_rect
from playground.ui.theme.schemes import Theme

BOARD_SIZE = 208
_PEN_WIDTH = 2.5 / 28
"""As a fraction of the shorter side. MNIST's strokes are about 2.5 of its 28 pixels wide."""
_ERASER_WIDTH = 2.2 * _PEN_WIDTH
_LEFT, _RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton


class _Stroke(NamedTuple):
    points: list[QPointF]
    """In the pixel coordinates of the data's images."""
    erases: bool

    def path(self) -> QPainterPath:
        """The stroke as curves between its midpoints, which smooths a quickly drawn line."""
        path = QPainterPath(self.points[0])
        for point, following in zip(self.points, self.points[1:], strict=False):
            path.quadTo(point, (point + following) / 2)
        path.lineTo(self.points[-1] + QPointF(0.01, 0))  # A line of no length leaves no dot.
        return path


class Blackboard(QWidget):
    """A drawing area. It stores strokes, which are sharp on screen and exact at the data's size."""

    drawn = Signal()

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self._size = QSize(1, 1)
        self._strokes: list[_Stroke] = []
        self._button: Qt.MouseButton | None = None
        self._picture = QImage()
        self.setAccessibleName("Blackboard")
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setFixedSize(BOARD_SIZE, BOARD_SIZE)

    def set_image_size(self, height: int, width: int) -> None:
        self._size = QSize(width, height)
        self.clear()

    def clear(self) -> None:
        self.show_picture(QImage())

    def show_picture(self, picture: QImage) -> None:
        """Show an image in place of any drawing, until the next stroke."""
        self._strokes, self._button, self._picture = [], None, picture
        self.update()

    def ink(self) -> bytes | None:
        """The greyscale pixels of the drawing, as `Drawing` takes them, or None if it is blank."""
        image = QImage(self._size, QImage.Format.Format_Grayscale8)
        image.fill(0)
        with QPainter(image) as painter:
            self._draw_strokes(painter, QColor(Qt.GlobalColor.white), QColor(Qt.GlobalColor.black))
        rows = np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), -1)
        ink = rows[:, : image.width()]  # Qt pads each row.
        return ink.tobytes() if ink.any() else None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._button is None and event.button() in (_LEFT, _RIGHT):
            self._button, self._picture = event.button(), QImage()
            self._strokes.append(_Stroke([], erases=event.button() == _RIGHT))
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._button is not None:
            area = self._area(self._size)
            point = (event.position() - area.topLeft()) * self._size.width() / area.width()
            self._strokes[-1].points.append(point)
            self.update()
            self.drawn.emit()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == self._button:
            self._button = None

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, area = self._theme, self._area(self._size)
        with QPainter(self) as painter:
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            painter.setPen(QColor(theme.border))
            painter.setBrush(QColor(theme.field))
            painter.drawRoundedRect(area.adjusted(0.5, 0.5, -0.5, -0.5), theme.radius, theme.radius)
            painter.setClipRect(area.adjusted(2, 2, -2, -2))
            if not self._picture.isNull():
                painter.drawImage(self._area(self._picture.size()), self._picture)
            elif not self._strokes:
                painter.setPen(QColor(theme.muted))
                painter.drawText(area, Qt.AlignmentFlag.AlignCenter, "Draw here,\nor drop an image")
            painter.translate(area.topLeft())
            painter.scale(*[area.width() / self._size.width()] * 2)
            self._draw_strokes(painter, QColor(theme.text), QColor(theme.field))

    def _area(self, size: QSize) -> QRectF:
        """The largest rectangle with the proportions of `size`, centred on the board."""
        return fit_rect(QSizeF(size), QRectF(self.rect()))

    def _draw_strokes(self, painter: QPainter, ink: QColor, paper: QColor) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        side = min(self._size.width(), self._size.height())
        for stroke in self._strokes:
            colour, fraction = (paper, _ERASER_WIDTH) if stroke.erases else (ink, _PEN_WIDTH)
            pen = QPen(colour, max(1, fraction * side))
            pen.setCapStyle(Qt.PenCapStyle.RoundCap)
            pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
            painter.strokePath(stroke.path(), pen)
