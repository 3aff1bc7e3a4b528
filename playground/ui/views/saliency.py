"""Which parts of an input the answer hangs on."""

from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QColor, QPainter

from playground.data.readers.answers import Columns
from playground.probes.pictures import Picture
from playground.probes.sample import Salience, Saliency
from playground.ui.colours import signed_image
from playground.ui.plots import scales
from playground.ui.plots.axes import LINE, Align, write
from playground.ui.plots.key import Meaning, ramp
from playground.ui.text import number
from playground.ui.views import portraits
from playground.ui.views.view import View

_ROW, _NAMES = 18, 130


class SaliencyView(View[Salience]):
    title = "Saliency"
    help = "How much a small change in each part of the followed sample would move the answer."

    def ask(self) -> Saliency:
        return Saliency(self.focus.pick)

    def scale(self, answer: Salience) -> Meaning:
        most = scales.extent(answer.strengths)[1]
        if most and answer.strengths.ndim == 1:
            return f"longest bar {number(most, 2)}"
        return ramp("0", number(most, 2), (self.theme.zero, self.theme.positive), answer.strengths)

    def _pictures(self, answer: Salience) -> tuple[QRectF, QRectF]:
        """Where an image is, and where its saliency."""
        room, (height, width) = self.room.adjusted(0, 0, 0, -LINE), answer.strengths.shape
        half = QRectF(0, 0, room.width() / 2 - 3, room.height())
        first = portraits.fitted(QSizeF(width, height), half)
        first.moveRight(half.right())
        return first, first.translated(first.width() + 6, 0)

    def _bars(self, answer: Salience) -> dict[int, QRectF]:
        """The full extent of each. Columns lie in rows, strongest first; steps stand in order."""
        room, count = self.room.adjusted(0, 0, 0, -LINE), len(answer.strengths)
        if answer.sequential:
            width = room.width() / count
            return {at: QRectF(at * width, 0, width, room.height() - LINE) for at in range(count)}
        order = np.argsort(-answer.strengths, kind="stable")[: int(room.height() // _ROW)].tolist()
        return {at: QRectF(0, row * _ROW, room.width(), _ROW) for row, at in enumerate(order)}

    def paint(self, painter: QPainter, answer: Salience) -> None:
        theme, strengths = self.theme, answer.strengths
        most = scales.extent(strengths)[1]
        foot = QRectF(0, self.room.bottom() - LINE, self.room.width(), LINE)
        write(painter, foot, portraits.visible(f"The gradient of {answer.of}"), theme.muted)
        if strengths.ndim == 1:
            self._paint_bars(painter, answer, strengths / (most or 1))
            return
        original, heat = self._pictures(answer)
        portraits.draw(painter, original, answer.portrait, theme)
        picture = Picture.of(strengths, most)
        painter.drawImage(heat, signed_image(picture, theme))

    def _paint_bars(self, painter: QPainter, answer: Salience, shares: NDArray[Any]) -> None:
        theme, bars = self.theme, self._bars(answer)
        widest = max(painter.fontMetrics().horizontalAdvance(self._label(answer, x)) for x in bars)
        # Steps that are only numbered can skip some numbers, but a text needs all of its tokens.
        stride = 1 if answer.labels else ceil((widest + 8) * len(bars) / self.room.width())
        for at, box in bars.items():
            finite, label = np.isfinite(shares[at]), self._label(answer, at)
            share = float(shares[at]) if finite else 1.0
            if answer.sequential:
                bar = box.adjusted(0, min(1 - share, 0.995) * box.height(), -0.2 * box.width(), 0)
                under = QRectF(box.left() - 0.1 * box.width(), box.bottom(), box.width(), LINE)
                spread = (stride - 1) * box.width() / 2
                under.adjust(-spread, 0, spread, 0)
                fits = painter.fontMetrics().horizontalAdvance(label) <= under.width()
                if fits and at % stride == 0:
                    write(painter, under, label, theme.text)
            else:
                name = QRectF(0, box.top(), _NAMES - 6, _ROW)
                write(painter, name, label, theme.text, Align.AlignRight)
                bar = QRectF(
                    _NAMES, box.top() + 4, max(1, share * (box.width() - _NAMES)), _ROW - 8
                )
            painter.fillRect(bar, QColor(theme.positive if finite else theme.non_finite))

    def _label(self, answer: Salience, at: int) -> str:
        return portraits.visible(answer.labels[at]) if at < len(answer.labels) else str(at)

    def describe(self, answer: Salience, point: QPointF) -> str | None:
        if answer.strengths.ndim == 1:
            at = next((at for at, box in self._bars(answer).items() if box.contains(point)), None)
            if at is None:
                return None
            return f"{self._label(answer, at)}: {number(answer.strengths[at], 4)}"
        for box in self._pictures(answer):
            down = (point.y() - box.top()) / box.height()
            across = (point.x() - box.left()) / box.width()
            if 0 <= down < 1 and 0 <= across < 1:
                row, column = (np.multiply((down, across), answer.strengths.shape)).astype(int)
                return (
                    f"Row {row}, column {column}: {number(answer.strengths.item(row, column), 4)}"
                )
        return None

    def numbers(self, answer: Salience) -> Columns:
        strengths = answer.strengths
        if strengths.ndim == 1:
            names = [self._label(answer, at) for at in range(len(strengths))]
            return {"input": names, "saliency": strengths.tolist()}
        rows, columns = np.indices(strengths.shape).reshape(2, -1).tolist()
        return {"row": rows, "column": columns, "saliency": strengths.ravel().tolist()}
