"""A tensor as a grid of coloured cells."""

from dataclasses import replace
from itertools import product
from math import ceil, floor
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QResizeEvent

from playground.probes.pictures import Picture
from playground.ui.colours import signed_image
from playground.ui.plots.pointing import PointedAt
from playground.ui.theme import Theme

Cell = tuple[int, int]
"""Row and column."""

_LEAST_MARK = 6.0
_STRETCHED = 1.75


class HeatMap(PointedAt):
    def __init__(self, absent: str, theme: Theme) -> None:
        """`absent` is written where there is no picture."""
        super().__init__()
        self._absent, self._theme = absent, theme
        self._picture: Picture | None = None
        self._image = QImage()
        self._drawn: NDArray[Any] | None = None
        """Where cells outnumber pixels: for each pixel, the flat position of the cell it shows."""
        self._stretch = False
        self._marked: Cell | None = None
        self.setMinimumSize(40, 96)
        self.setCursor(Qt.CursorShape.CrossCursor)
        theme.changed.connect(self._render)

    @property
    def condensed(self) -> bool:
        return self._drawn is not None

    @property
    def _shape(self) -> tuple[int, ...]:
        return self._picture.index.shape if self._picture else (1, 1)

    def sizeHint(self) -> QSize:
        """Tall enough for square cells, or for a stretched matrix. In less room they flatten."""
        rows, columns = self._shape
        aspect = rows / columns
        if self._stretch:
            aspect = max(aspect, _STRETCHED)
        return QSize(100, round(self.width() * aspect))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.updateGeometry()
        self._render()
        self.pointer_moved.emit()  # Another cell may be under it now.

    def show_picture(self, picture: Picture | None, *, stretch: bool) -> None:
        hint = self.sizeHint()
        self._picture, self._stretch = picture, stretch
        self._render()
        if self.sizeHint() != hint:
            self.updateGeometry()
        self.update()

    def cell(self) -> Cell | None:
        """The cell under the pointer. A gap between tiles counts as the cell before it."""
        if self._picture is None or self.pointer is None:
            return None
        area, rows, columns = self._area(), self._image.height(), self._image.width()
        row = floor((self.pointer.y() + 0.5 - area.top()) / area.height() * rows)
        column = floor((self.pointer.x() + 0.5 - area.left()) / area.width() * columns)
        if not (0 <= row < rows and 0 <= column < columns):
            return None
        if self._drawn is not None:
            row, column = divmod(int(self._drawn[row, column]), self._shape[1])
        near = product((row, max(row - 1, 0)), (column, max(column - 1, 0)))
        return next((cell for cell in near if self._picture.index[cell] >= 0), None)

    def mark(self, cell: Cell | None) -> None:
        if cell != self._marked:
            self._marked = cell
            self.update()

    def cell_rectangle(self, cell: Cell) -> QRectF:
        area, (rows, columns) = self._area(), self._shape
        width, height = area.width() / columns, area.height() / rows
        return QRectF(area.left() + cell[1] * width, area.top() + cell[0] * height, width, height)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = self._theme
        with QPainter(self) as painter:
            if self._picture is None:
                painter.fillRect(self.rect(), QColor(theme.zero))
                painter.setPen(QColor(theme.muted))
                painter.setFont(theme.font(theme.small))
                centred = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(12, 0, -12, 0), centred, self._absent)
                return
            painter.drawImage(self._area(), self._image)
            if self._marked:
                cell = self.cell_rectangle(self._marked)
                mark = QRectF(0, 0, max(cell.width(), _LEAST_MARK), max(cell.height(), _LEAST_MARK))
                mark.moveCenter(cell.center())
                painter.setPen(QColor(theme.text))
                painter.drawRect(mark.adjusted(-1, -1, 0, 0))

    def _render(self) -> None:
        picture, self._drawn = self._picture, None
        room = (self._area().size() * self.devicePixelRatioF()).toSize()
        height, width = max(1, room.height()), max(1, room.width())
        if picture and (self._shape[0] > height or self._shape[1] > width):
            drawn = self._drawn = _strongest(picture, height, width)
            picture = replace(
                picture, values=picture.values.take(drawn), index=picture.index.take(drawn)
            )
        self._image = signed_image(picture, self._theme) if picture else QImage()

    def _area(self) -> QRectF:
        return QRectF(0, 0, self.width(), min(self.height(), max(1, self.sizeHint().height())))


def _strongest(picture: Picture, height: int, width: int) -> NDArray[Any]:
    """For each pixel, the flat position of its cell of greatest magnitude. NaN is the greatest.

    Plain scaling would skip cells, and a mean would let signs cancel; either can hide a spike.
    """
    rows, columns = picture.index.shape
    down, across = _groups(rows, height), _groups(columns, width)
    cells = down[:, None, :, None] * columns + across[None, :, None, :]
    cells = cells.reshape(len(down), len(across), -1)
    magnitudes = np.where(picture.index < 0, -1, np.abs(picture.values)).take(cells)
    return np.take_along_axis(cells, magnitudes.argmax(axis=2, keepdims=True), axis=2)[..., 0]


def _groups(size: int, most: int) -> NDArray[Any]:
    """0 to size − 1, shared evenly among at most `most` rows. A short row repeats its last."""
    count = min(size, most)
    edges = np.arange(count + 1)[:, None] * size // count
    return np.asarray(np.minimum(edges[:-1] + np.arange(ceil(size / count)), edges[1:] - 1))
