"""A tensor as a grid of coloured cells."""

from itertools import product
from math import floor

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QResizeEvent

from playground.training.views import Picture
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
        self._stretch = False
        self._marked: Cell | None = None
        self.setMinimumSize(40, 96)
        self.setCursor(Qt.CursorShape.CrossCursor)

    def sizeHint(self) -> QSize:
        """Tall enough for square cells, or for a stretched matrix. In less room they flatten."""
        aspect = self._image.height() / self._image.width() if self._picture else 1.0
        if self._stretch:
            aspect = max(aspect, _STRETCHED)
        return QSize(100, round(self.width() * aspect))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.updateGeometry()

    def show_picture(self, picture: Picture | None, *, stretch: bool) -> None:
        hint = self.sizeHint()
        self._picture, self._stretch = picture, stretch
        self._image = signed_image(picture, self._theme) if picture else QImage()
        if self.sizeHint() != hint:
            self.updateGeometry()
        self.update()

    def cell(self) -> Cell | None:
        """The cell under the pointer. A gap between tiles counts as the cell before it."""
        if self._picture is None or self.pointer is None:
            return None
        area, (rows, columns) = self._area(), self._picture.index.shape
        row = floor((self.pointer.y() + 0.5 - area.top()) / area.height() * rows)
        column = floor((self.pointer.x() + 0.5 - area.left()) / area.width() * columns)
        if not (0 <= row < rows and 0 <= column < columns):
            return None
        near = product((row, max(row - 1, 0)), (column, max(column - 1, 0)))
        return next((cell for cell in near if self._picture.index[cell] >= 0), None)

    def mark(self, cell: Cell | None) -> None:
        if cell != self._marked:
            self._marked = cell
            self.update()

    def cell_rectangle(self, cell: Cell) -> QRectF:
        area = self._area()
        width, height = area.width() / self._image.width(), area.height() / self._image.height()
        return QRectF(area.left() + cell[1] * width, area.top() + cell[0] * height, width, height)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = self._theme
        with QPainter(self) as painter:
            if self._picture is None:
                painter.fillRect(self.rect(), QColor(theme.zero))
                painter.setPen(QColor(theme.disabled))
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

    def _area(self) -> QRectF:
        return QRectF(0, 0, self.width(), min(self.height(), self.sizeHint().height()))
