"""Base classes for views of the selected parameter, and its heatmap view."""

from typing import TypeVar

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QPainter

from playground.data.readers.predictions import Columns
from playground.explain.subjects import ParameterSubject
from playground.probes.parameters import ParameterDetail, ParameterDetailProbe
from playground.probes.tensor_images import TensorSummary
from playground.training.metrics.history import Pin
from playground.training.weights import GRADIENT
from playground.ui.plots import key
from playground.ui.plots.cells import CellGrid, to_columns
from playground.ui.plots.input_preview import fit_rect
from playground.ui.plots.scales import format_value
from playground.ui.views.base import ProbeView

R = TypeVar("R")


class ParameterView(ProbeView[R]):
    """The base class of views of the selected parameter's weight, gradient or update."""

    def placeholder(self) -> str:
        if self.focus.parameter is None:
            return "The network has no parameters."
        if self.context.is_watching:
            return f"No {self.focus.part} has been seen for this parameter."
        phase = "Backward" if self.focus.part == GRADIENT else "Update"
        return super().placeholder() or f"There is no {self.focus.part} until {phase}."


class ParameterDetailView(ParameterView[ParameterDetail]):
    """The base class of parameter views that draw the tensor's current values."""

    def make_probe(self) -> ParameterDetailProbe | None:
        focus = self.focus
        return ParameterDetailProbe(focus.parameter, (focus.part,)) if focus.parameter else None

    @property
    def result(self) -> ParameterDetail | None:
        detail = self.watch.value
        return detail if detail and detail.views else None

    def tensor(self, result: ParameterDetail) -> TensorSummary:
        return next(iter(result.views.values()))


class ParameterHeatmapView(ParameterDetailView):
    """Shows the selected parameter as a heatmap, with convolution kernels as tiles."""

    title = "Heatmap"
    help = "A matrix as it is, or kernels as tiles. Click a cell to select that weight."

    def heading(self) -> str:
        complete = self.result is None or self.tensor(self.result).image.is_complete
        return self.title if complete else "Heatmap of some rows"

    def cells(self, result: ParameterDetail) -> CellGrid:
        image = self.tensor(result).image
        rows, columns = image.index.shape
        stretched = len(result.spec.shape) == 2 and max(rows, columns) > 8
        area = self.plot_rect if stretched else fit_rect(QSizeF(columns, rows), self.plot_rect)
        return CellGrid(image, QRectF(area), self.devicePixelRatioF())

    def key_content(self, result: ParameterDetail) -> key.KeyContent:
        image = self.tensor(result).image
        return key.signed_ramp(image.limit, self.theme, image.values)

    def paint(self, painter: QPainter, result: ParameterDetail) -> None:
        cells, selected = self.cells(result), self.focus.element
        cells.draw(painter, self.theme)
        cells.draw_values(painter, self.theme)
        if selected and selected.is_in(result.spec):
            flat_index = int(np.ravel_multi_index(selected.index, result.spec.shape))
            cells.mark(painter, flat_index, self.theme)

    def _entry_at(self, result: ParameterDetail, point: QPointF) -> tuple[Pin, float] | None:
        if (element := self.cells(result).element_at(point, result.spec.shape)) is None:
            return None
        return Pin(result.spec.key, element[0]), element[1]

    def describe(self, result: ParameterDetail, point: QPointF) -> str | None:
        if (entry := self._entry_at(result, point)) is None:
            return None
        name = result.spec.element_name(entry[0].index)
        return f"{name}: {next(iter(result.views))} {format_value(entry[1])}"

    def weight_at(self, result: ParameterDetail, point: QPointF) -> ParameterSubject | None:
        entry = self._entry_at(result, point)
        return ParameterSubject(entry[0], self.focus.part) if entry else None

    def csv_columns(self, result: ParameterDetail) -> Columns:
        part = next(iter(result.views))
        return to_columns({part: self.tensor(result).image}, result.spec.shape)
