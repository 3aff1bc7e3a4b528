"""Draws a heatmap in a rectangle, and maps points back to its cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import ceil, floor

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QImage, QPainter

from playground.data.readers.predictions import Columns
from playground.layers import Shape
from playground.probes.tensor_images import TensorImage
from playground.ui.plots.axes import draw_text
from playground.ui.theme.colours import signed_image
from playground.ui.theme.schemes import ColourScheme
from playground.ui.widgets.formatting import format_plain

Cell = tuple[int, int]
"""A cell's (row, column)."""

Element = tuple[tuple[int, ...], float]
"""The index of a tensor element, and its value."""

_MIN_MARK_SIZE = 6.0


def grid_cell_at(box: QRectF, shape: Sequence[int], point: QPointF) -> Cell | None:
    """Return the (row, column) at a point, in a grid of `shape` that fills `box`."""
    row = floor((point.y() - box.top()) / max(1, box.height()) * shape[0])
    column = floor((point.x() - box.left()) / max(1, box.width()) * shape[1])
    return (row, column) if 0 <= row < shape[0] and 0 <= column < shape[1] else None


def grid_cell_rect(box: QRectF, shape: Sequence[int], cell: Sequence[int]) -> QRectF:
    """Return the rectangle of the cell (row, column), in a grid of `shape` that fills `box`."""
    width, height = box.width() / shape[1], box.height() / shape[0]
    return QRectF(box.left() + cell[1] * width, box.top() + cell[0] * height, width, height)


@dataclass(frozen=True)
class CellGrid:
    """A heatmap placed on a rectangle."""

    tensor: TensorImage
    area: QRectF
    pixel_ratio: float
    """Device pixels per logical pixel."""

    @cached_property
    def downsampled(self) -> np.ndarray | None:
        """The flat index of the cell that each pixel shows, or None if every cell has a pixel."""
        pixels = (self.area.size() * self.pixel_ratio).toSize()
        height, width = max(1, pixels.height()), max(1, pixels.width())
        rows, columns = self.tensor.index.shape
        fits = rows <= height and columns <= width
        return None if fits else _argmax_pool(self.tensor, height, width)

    def image(self, theme: ColourScheme) -> QImage:
        tensor, sources = self.tensor, self.downsampled
        if sources is not None:
            values, index = tensor.values.take(sources), tensor.index.take(sources)
            tensor = replace(tensor, values=values, index=index)
        return signed_image(tensor, theme)

    def draw(self, painter: QPainter, theme: ColourScheme) -> None:
        painter.drawImage(self.area, self.image(theme))

    def draw_values(self, painter: QPainter, theme: ColourScheme) -> None:
        """Write each cell's value in it, if the cells are large enough."""
        size = self.cell_rect((0, 0)).size()
        digits = 4 if size.width() >= 70 else 2
        if size.width() >= 44 and size.height() >= 14:
            for row, column in np.argwhere(self.tensor.index >= 0).tolist():
                value = float(self.tensor.values[row, column])
                colour = theme.panel if abs(value) > 0.6 * self.tensor.limit else theme.text
                text = format_plain(value, digits)
                draw_text(painter, self.cell_rect((row, column)), text, colour)

    def cell_at(self, point: QPointF) -> Cell | None:
        """Return the cell at a point. A gap between tiles counts as the cell before it."""
        index, sources = self.tensor.index, self.downsampled
        shape = (index if sources is None else sources).shape
        if (cell := grid_cell_at(self.area, shape, point + QPointF(0.5, 0.5))) is None:
            return None
        row, column = cell if sources is None else divmod(int(sources[cell]), index.shape[1])
        near = product((row, max(row - 1, 0)), (column, max(column - 1, 0)))
        return next((cell for cell in near if index[cell] >= 0), None)

    def element_at(self, point: QPointF, shape: Shape) -> Element | None:
        """Return the index, in a tensor of `shape`, and the value of the element at a point."""
        if (cell := self.cell_at(point)) is None:
            return None
        index = np.unravel_index(self.tensor.index[cell], shape)
        return tuple(map(int, index)), float(self.tensor.values[cell])

    def cell_rect(self, cell: Cell) -> QRectF:
        return grid_cell_rect(self.area, self.tensor.index.shape, cell)

    def outline(self, painter: QPainter, cell: Cell, theme: ColourScheme) -> None:
        box = self.cell_rect(cell)
        mark = QRectF(0, 0, max(box.width(), _MIN_MARK_SIZE), max(box.height(), _MIN_MARK_SIZE))
        mark.moveCenter(box.center())
        painter.setPen(QColor(theme.text))
        painter.drawRect(mark.adjusted(-1, -1, 0, 0))

    def mark(self, painter: QPainter, flat: int, theme: ColourScheme) -> None:
        """Outline the tensor element with this flat index, if it is shown."""
        for row, column in np.argwhere(self.tensor.index == flat).tolist():
            self.outline(painter, (row, column), theme)


def to_columns(tensors: Mapping[str, TensorImage], shape: Shape) -> Columns:
    """Return CSV columns with a row per element shown: its index, and its value in each heatmap."""
    index = next(iter(tensors.values())).index.ravel()
    order = np.argsort(index)[np.count_nonzero(index < 0) :]
    indices = np.unravel_index(index[order], shape) if shape else ()
    return {
        **{f"axis {axis}": item.tolist() for axis, item in enumerate(indices)},
        **{name: item.values.ravel()[order].tolist() for name, item in tensors.items()},
    }


def _argmax_pool(tensor: TensorImage, height: int, width: int) -> np.ndarray:
    """Return, per pixel, the flat index of its cell of largest magnitude. NaN counts as largest.

    Plain scaling would skip cells, and a mean would let signs cancel; either can hide a spike.
    """
    rows, columns = tensor.index.shape
    row_groups, column_groups = _groups(rows, height), _groups(columns, width)
    cells = row_groups[:, None, :, None] * columns + column_groups[None, :, None, :]
    cells = cells.reshape(len(row_groups), len(column_groups), -1)
    magnitudes = np.where(tensor.index < 0, -1, np.abs(tensor.values)).take(cells)
    return np.take_along_axis(cells, magnitudes.argmax(axis=2, keepdims=True), axis=2)[..., 0]


def _groups(size: int, max_count: int) -> np.ndarray:
    """Split `range(size)` evenly into at most `max_count` rows. Short rows repeat their last."""
    count = min(size, max_count)
    edges = np.arange(count + 1)[:, None] * size // count
    return np.asarray(np.minimum(edges[:-1] + np.arange(ceil(size / count)), edges[1:] - 1))
