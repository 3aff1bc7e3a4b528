"""Views of the chosen part of the chosen parameter, and the picture of it."""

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
    def placeholder(self) -> str:
        if self.focus.parameter is None:
            return "The network has no parameters."
        part = self.focus.part
        return (
            super().placeholder()
            or f"There is no {part} until {_PRODUCING_PHASE.get(part, 'Update')}."
        )


class ParameterDetailView(ParameterView[ParameterDetail]):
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

    def tensor(self, answer: ParameterDetail) -> TensorSummary:
        return next(iter(answer.views.values()))


class ParameterHeatmapView(ParameterDetailView):
    title = "Picture"
    help = "Kernels as tiles, or a matrix as it is. Click to find a number."

    def heading(self) -> str:
        complete = self.result is None or self._picture(self.result).is_complete
        return self.title if complete else "Picture of some rows"

    def _picture(self, answer: ParameterDetail) -> TensorImage:
        return self.tensor(answer).image

    def cells(self, answer: ParameterDetail) -> CellGrid:
        picture = self._picture(answer)
        rows, columns = picture.index.shape
        stretched = len(answer.spec.shape) == 2 and max(rows, columns) > 8
        area = self.plot_rect if stretched else fit_rect(QSizeF(columns, rows), self.plot_rect)
        return CellGrid(picture, QRectF(area), self.devicePixelRatioF())

    def key_content(self, answer: ParameterDetail) -> key.KeyContent:
        picture = self._picture(answer)
        return key.signed_ramp(picture.limit, self.theme, picture.values)

    def paint(self, painter: QPainter, answer: ParameterDetail) -> None:
        cells, chosen = self.cells(answer), self.focus.element
        cells.draw(painter, self.theme)
        cells.draw_values(painter, self.theme)
        if chosen and chosen.is_in(answer.spec):
            cells.mark(
                painter, int(np.ravel_multi_index(chosen.index, answer.spec.shape)), self.theme
            )

    def _weight_at(self, answer: ParameterDetail, point: QPointF) -> tuple[Pin, float] | None:
        if (found := self.cells(answer).element_at(point, answer.spec.shape)) is None:
            return None
        return Pin(answer.spec.key, found[0]), found[1]

    def describe(self, answer: ParameterDetail, point: QPointF) -> str | None:
        if (found := self._weight_at(answer, point)) is None:
            return None
        part, value = next(iter(answer.views)), format_number(found[1], 5, signed=True)
        return f"{answer.spec.name}{list(found[0].index)}: {part} {value}"

    def click(self, answer: ParameterDetail, point: QPointF, *, double: bool) -> None:
        if found := self._weight_at(answer, point):
            self.focus.select_weight(found[0], self.focus.part, pin=double)

    def csv_columns(self, answer: ParameterDetail) -> Columns:
        part = next(iter(answer.views))
        return to_columns({part: self._picture(answer)}, answer.spec.shape)
