"""Base classes for views of the selected parameter, and its heatmap view."""

from typing import TypeVar

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QPainter

from playground.data.readers.predictions import Columns
from playground.probes.parameters import ParameterDetail, ParameterDetailProbe
from playground.probes.tensor_images import TensorImage, TensorSummary
from playground.training.metrics.history import Pin
from playground.training.weights import GRADIENT, UPDATE
from playground.ui.plots import key
from playground.ui.plots.cells import CellGrid, to_columns
from playground.ui.plots.input_preview import fit_rect
from playground.ui.views.base import ProbeView
from playground.ui.widgets.formatting import format_number

R = TypeVar("R")

_PRODUCING_PHASE = {GRADIENT: "Backward", UPDATE: "Update"}


class ParameterView(ProbeView[R]):
    """The base class of views of the selected parameter's weight, gradient or update."""

    def placeholder(self) -> str:
        if self.focus.parameter is None:
            return "The network has no parameters."
        part = self.focus.part
        return (
            super().placeholder()
            or f"There is no {part} until {_PRODUCING_PHASE.get(part, 'Update')}."
        )


class ParameterDetailView(ParameterView[ParameterDetail]):
    """The base class of parameter views that draw the tensor's current values."""

    def make_probe(self) -> ParameterDetailProbe | None:
        return (
            ParameterDetailProbe(self.focus.parameter, (self.focus.part,))
            if self.focus.parameter
            else None
        )

    @property
    def result(self) -> ParameterDetail | None:
        detail = self.watch.value
        return detail if detail and detail.views else None

    def tensor(self, result: ParameterDetail) -> TensorSummary:
        return next(iter(result.views.values()))


class ParameterHeatmapView(ParameterDetailView):
    """Shows the selected parameter as a heatmap, with convolution kernels as tiles."""

    title = "Picture"
    help = "Kernels as tiles, or a matrix as it is. Click to find a number."

    def heading(self) -> str:
        complete = self.result is None or self._picture(self.result).is_complete
        return self.title if complete else "Picture of some rows"

    def _picture(self, result: ParameterDetail) -> TensorImage:
        return self.tensor(result).image

    def cells(self, result: ParameterDetail) -> CellGrid:
        picture = self._picture(result)
        rows, columns = picture.index.shape
        stretched = len(result.spec.shape) == 2 and max(rows, columns) > 8
        area = self.plot_rect if stretched else fit_rect(QSizeF(columns, rows), self.plot_rect)
        return CellGrid(picture, QRectF(area), self.devicePixelRatioF())

    def key_content(self, result: ParameterDetail) -> key.KeyContent:
        picture = self._picture(result)
        return key.signed_ramp(picture.limit, self.theme, picture.values)

    def paint(self, painter: QPainter, result: ParameterDetail) -> None:
        cells, selected = self.cells(result), self.focus.element
        cells.draw(painter, self.theme)
        cells.draw_values(painter, self.theme)
        if selected and selected.is_in(result.spec):
            cells.mark(
                painter, int(np.ravel_multi_index(selected.index, result.spec.shape)), self.theme
            )

    def _weight_at(self, result: ParameterDetail, point: QPointF) -> tuple[Pin, float] | None:
        if (element := self.cells(result).element_at(point, result.spec.shape)) is None:
            return None
        return Pin(result.spec.key, element[0]), element[1]

    def describe(self, result: ParameterDetail, point: QPointF) -> str | None:
        if (weight := self._weight_at(result, point)) is None:
            return None
        part, value = next(iter(result.views)), format_number(weight[1], 5, signed=True)
        return f"{result.spec.name}{list(weight[0].index)}: {part} {value}"

    def click(self, result: ParameterDetail, point: QPointF, *, double: bool) -> None:
        if weight := self._weight_at(result, point):
            self.focus.select_weight(weight[0], self.focus.part, pin=double)

    def csv_columns(self, result: ParameterDetail) -> Columns:
        part = next(iter(result.views))
        return to_columns({part: self._picture(result)}, result.spec.shape)
