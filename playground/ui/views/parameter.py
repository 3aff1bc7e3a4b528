"""Views of the chosen part of the chosen parameter, and the picture of it."""

from typing import TypeVar

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QPainter

from playground.data.readers.answers import Columns
from playground.probes.parameters import Detail, ParameterDetail
from playground.probes.pictures import Picture, TensorView
from playground.training.history import Pin
from playground.training.weights import GRADIENT, UPDATE
from playground.ui.plots import key
from playground.ui.plots.cells import Cells, listed
from playground.ui.text import number
from playground.ui.views.portraits import fitted
from playground.ui.views.view import View

R = TypeVar("R")

_AWAITED = {GRADIENT: "Backward", UPDATE: "Update"}


class OfParameter(View[R]):
    def absence(self) -> str:
        if self.focus.parameter is None:
            return "The network has no parameters."
        part = self.focus.part
        return super().absence() or f"There is no {part} until {_AWAITED.get(part, 'Update')}."


class OfPart(OfParameter[ParameterDetail]):
    def ask(self) -> Detail | None:
        return Detail(self.focus.parameter, (self.focus.part,)) if self.focus.parameter else None

    @property
    def answer(self) -> ParameterDetail | None:
        detail = self.watch.value
        return detail if detail and detail.views else None

    def tensor(self, answer: ParameterDetail) -> TensorView:
        return next(iter(answer.views.values()))


class PictureView(OfPart):
    title = "Picture"
    help = "Kernels as tiles, or a matrix as it is. Click to find a number."

    def heading(self) -> str:
        complete = self.answer is None or self._picture(self.answer).complete
        return self.title if complete else "Picture of some rows"

    def _picture(self, answer: ParameterDetail) -> Picture:
        return self.tensor(answer).picture

    def cells(self, answer: ParameterDetail) -> Cells:
        picture = self._picture(answer)
        rows, columns = picture.index.shape
        stretched = len(answer.spec.shape) == 2 and max(rows, columns) > 8
        area = self.room if stretched else fitted(QSizeF(columns, rows), self.room)
        return Cells(picture, QRectF(area), self.devicePixelRatioF())

    def scale(self, answer: ParameterDetail) -> key.Meaning:
        picture = self._picture(answer)
        return key.signed(picture.limit, self.theme, picture.values)

    def paint(self, painter: QPainter, answer: ParameterDetail) -> None:
        cells, chosen = self.cells(answer), self.focus.element
        cells.draw(painter, self.theme)
        cells.write_values(painter, self.theme)
        if chosen and chosen.lies_in(answer.spec):
            cells.mark(
                painter, int(np.ravel_multi_index(chosen.index, answer.spec.shape)), self.theme
            )

    def _pointed(self, answer: ParameterDetail, point: QPointF) -> tuple[Pin, float] | None:
        if (found := self.cells(answer).element_at(point, answer.spec.shape)) is None:
            return None
        return Pin(answer.spec.key, found[0]), found[1]

    def describe(self, answer: ParameterDetail, point: QPointF) -> str | None:
        if (found := self._pointed(answer, point)) is None:
            return None
        part, value = next(iter(answer.views)), number(found[1], 5, signed=True)
        return f"{answer.spec.name}{list(found[0].index)}: {part} {value}"

    def click(self, answer: ParameterDetail, point: QPointF, *, double: bool) -> None:
        if found := self._pointed(answer, point):
            self.focus.choose(found[0], self.focus.part, pin=double)

    def numbers(self, answer: ParameterDetail) -> Columns:
        part = next(iter(answer.views))
        return listed({part: self._picture(answer)}, answer.spec.shape)
