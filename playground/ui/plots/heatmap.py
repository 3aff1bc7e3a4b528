"""A widget that shows a tensor as a grid of coloured cells."""

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent, QResizeEvent

from playground.probes.tensor_images import TensorImage
from playground.ui.plots.axes import draw_placeholder
from playground.ui.plots.cells import Cell, CellGrid
from playground.ui.plots.hover import HoverWidget
from playground.ui.theme.schemes import Theme

_STRETCHED_ASPECT = 1.75


class HeatmapWidget(HoverWidget):
    """Shows one heatmap, or `placeholder` text while there is none."""

    def __init__(self, placeholder: str, theme: Theme) -> None:
        super().__init__()
        self._placeholder, self._theme = placeholder, theme
        self._tensor: TensorImage | None = None
        self._image = QImage()
        self.cells: CellGrid | None = None
        self._stretch = False
        self._marked: Cell | None = None
        self.setMinimumSize(40, 80)
        self.setCursor(Qt.CursorShape.CrossCursor)
        theme.changed.connect(self._render)

    @property
    def is_downsampled(self) -> bool:
        return self.cells is not None and self.cells.downsampled is not None

    def sizeHint(self) -> QSize:
        """Ask for the height of square cells, or of a stretched matrix. Less flattens the cells."""
        rows, columns = self._tensor.index.shape if self._tensor else (1, 1)
        aspect = max(rows / columns, _STRETCHED_ASPECT if self._stretch else 0)
        return QSize(100, round(self.width() * aspect))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.updateGeometry()
        self._render()
        self.pointer_moved.emit()  # A different cell may be under the pointer.

    def show_tensor(self, tensor: TensorImage | None, *, stretch: bool) -> None:
        hint = self.sizeHint()
        self._tensor, self._stretch = tensor, stretch
        self._render()
        if self.sizeHint() != hint:
            self.updateGeometry()
        self.update()

    def hovered_cell(self) -> Cell | None:
        """Return the cell under the pointer, if any."""
        return self.cells.cell_at(self.pointer) if self.cells and self.pointer is not None else None

    def mark(self, cell: Cell | None) -> None:
        if cell != self._marked:
            self._marked = cell
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self.cells is None:
                draw_placeholder(painter, QRectF(self.rect()), self._placeholder, self._theme)
                return
            painter.drawImage(self._area(), self._image)
            if self._marked:
                self.cells.outline(painter, self._marked, self._theme)

    def _render(self) -> None:
        tensor = self._tensor
        self.cells = CellGrid(tensor, self._area(), self.devicePixelRatioF()) if tensor else None
        self._image = self.cells.image(self._theme) if self.cells else QImage()

    def _area(self) -> QRectF:
        return QRectF(0, 0, self.width(), min(self.height(), max(1, self.sizeHint().height())))
