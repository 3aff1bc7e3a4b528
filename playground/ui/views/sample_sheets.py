"""Grids of generated samples: from noise, along denoising paths, or over the latent plane."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Signal
from PySide6.QtGui import QPainter

from playground.data.readers.predictions import Columns
from playground.probes.base import Probe
from playground.probes.generated import SampleSheet, SampleSheetProbe, sampler_of
from playground.probes.inputs import InputPreview
from playground.probes.latent import GRID_EXTENT, LatentGridProbe, grid_points
from playground.text import format_count
from playground.ui.plots.axes import LINE_HEIGHT, draw_text
from playground.ui.plots.cells import Cell, grid_cell_at, grid_cell_rect
from playground.ui.plots.input_preview import draw_input
from playground.ui.plots.key import KeyContent
from playground.ui.views.base import ProbeView
from playground.ui.widgets.formatting import format_number

_MAX_ROWS, _MAX_COLUMNS, _TEXT_WIDTH = 8, 11, 100


class SampleSheetView(ProbeView[SampleSheet]):
    """Shows a grid of generated samples, or for a denoising sampler one path in each row."""

    title = "Samples"
    help = "Each is made from the same noise at every step, so only learning changes it."
    tile_size = 38
    """The side of a sample in pixels, unless there is room for more than the largest grid."""

    @property
    def _denoises(self) -> bool:
        sampler = sampler_of(self.context.plan)
        return bool(sampler and sampler.diffusion)

    def heading(self) -> str:
        return "Denoising" if self._denoises else self.title

    def help_text(self) -> str:
        paths = "Each row goes from noise to a sample. Numbers are the levels of noise left."
        return paths if self._denoises else self.help

    def grid_shape(self) -> tuple[int, int]:
        """The rows and columns that fit."""
        is_flat, area = len(self.context.plan.data.input_shape) == 1, self.plot_rect
        width, height = (_TEXT_WIDTH, LINE_HEIGHT) if is_flat else (self.tile_size,) * 2
        rows = int(area.height() - (LINE_HEIGHT if self._denoises else 0)) // height
        return min(max(1, rows), _MAX_ROWS), min(max(2, int(area.width()) // width), _MAX_COLUMNS)

    def make_probe(self) -> Probe[SampleSheet]:
        return SampleSheetProbe(*self.grid_shape())

    def area(self, result: SampleSheet) -> QRectF:
        """The rectangle that the samples tile. Images keep their proportions."""
        area = self.plot_rect.adjusted(0, LINE_HEIGHT if result.levels else 0, 0, 0)
        if (image := result.rows[0][0].image) is not None:
            size = QSizeF(*np.multiply(image.shape[:2], _shape(result))[::-1].tolist())
            size *= min(area.width() / size.width(), area.height() / size.height())
            area = QRectF(QPointF(area.center().x() - size.width() / 2, area.top()), size)
        return area

    def key_content(self, result: SampleSheet) -> KeyContent:
        if result.non_finite:
            return f"{format_count(result.non_finite, 'sample')} not finite"
        rows, columns = _shape(result)
        return format_count(rows if result.levels else rows * columns, "sample")

    def paint(self, painter: QPainter, result: SampleSheet) -> None:
        area, shape = self.area(result), _shape(result)
        for row, column in np.ndindex(shape):
            box = grid_cell_rect(area, shape, (row, column)).adjusted(0.5, 0.5, -0.5, -0.5)
            draw_input(painter, box, result.rows[row][column], self.theme)
        for column, level in enumerate(result.levels):
            box = grid_cell_rect(area, shape, (0, column))
            draw_text(
                painter,
                QRectF(box.left(), 0, box.width(), LINE_HEIGHT),
                str(level),
                self.theme.muted,
            )

    def cell_at(self, result: SampleSheet, point: QPointF) -> Cell | None:
        return grid_cell_at(self.area(result), _shape(result), point)

    def cell_name(self, result: SampleSheet, cell: Cell) -> str:
        row, column = cell
        if result.levels:
            return f"Sample {row} at noise level {result.levels[column]}"
        return f"Sample {row * len(result.rows[0]) + column}"

    def describe(self, result: SampleSheet, point: QPointF) -> str | None:
        if (cell := self.cell_at(result, point)) is None:
            return None
        name, text = self.cell_name(result, cell), result.rows[cell[0]][cell[1]].text
        return f"{name}: {text}." if text else f"{name}."

    def csv_columns(self, result: SampleSheet) -> Columns:
        cells = [(row, column) for row, column in np.ndindex(_shape(result))]
        return {
            "sample": [self.cell_name(result, cell) for cell in cells],
            "values": [_as_text(result.rows[row][column]) for row, column in cells],
        }


def _shape(sheet: SampleSheet) -> tuple[int, int]:
    return len(sheet.rows), len(sheet.rows[0])


def _as_text(preview: InputPreview) -> str:
    values = preview.sequence if preview.image is None else preview.image
    return preview.text if values is None else " ".join(map(str, values.ravel()))


class LatentGridView(SampleSheetView):
    """Shows the samples that are decoded from evenly spaced points of the latent plane."""

    title = "Decoded grid"
    help = (
        f"The plane from −{GRID_EXTENT:g} to {GRID_EXTENT:g}, decoded. Click a sample to go there."
    )
    tile_size = 28

    point_chosen = Signal(float, float)

    def make_probe(self) -> LatentGridProbe:
        axes = self.focus.latent_axes_in(self.context.plan)
        return LatentGridProbe(axes, *self.grid_shape(), self.focus.sample)

    def cell_name(self, result: SampleSheet, cell: Cell) -> str:
        x, y = map(format_number, grid_points(*_shape(result))[cell].round(9).tolist())
        return f"Decoded from ({x}, {y})"

    def click(self, result: SampleSheet, point: QPointF, *, double: bool) -> None:
        if cell := self.cell_at(result, point):
            self.point_chosen.emit(*grid_points(*_shape(result))[cell].tolist())
