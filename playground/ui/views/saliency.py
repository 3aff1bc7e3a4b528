"""Which parts of an input the answer hangs on."""

from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QColor, QPainter

from playground.data.readers.predictions import Columns
from playground.probes.sample import SaliencyMap, SaliencyProbe
from playground.probes.tensor_images import TensorImage
from playground.ui.plots import input_preview, scales
from playground.ui.plots.axes import LINE_HEIGHT, Align, draw_text
from playground.ui.plots.key import KeyContent, ramp
from playground.ui.theme.colours import signed_image
from playground.ui.views.base import ProbeView
from playground.ui.widgets.formatting import format_number

_ROW_HEIGHT, _LABEL_WIDTH = 18, 130


class SaliencyView(ProbeView[SaliencyMap]):
    title = "Saliency"
    help = "How much a small change in each part of the followed sample would move the answer."

    def make_probe(self) -> SaliencyProbe:
        return SaliencyProbe(self.focus.pick)

    def key_content(self, answer: SaliencyMap) -> KeyContent:
        most = scales.finite_range(answer.magnitudes)[1]
        if most and answer.magnitudes.ndim == 1:
            return f"longest bar {format_number(most, 2)}"
        return ramp(
            "0", format_number(most, 2), (self.theme.zero, self.theme.positive), answer.magnitudes
        )

    def _image_rects(self, answer: SaliencyMap) -> tuple[QRectF, QRectF]:
        """Where an image is, and where its saliency."""
        room, (height, width) = (
            self.plot_rect.adjusted(0, 0, 0, -LINE_HEIGHT),
            answer.magnitudes.shape,
        )
        half = QRectF(0, 0, room.width() / 2 - 3, room.height())
        first = input_preview.fit_rect(QSizeF(width, height), half)
        first.moveRight(half.right())
        return first, first.translated(first.width() + 6, 0)

    def _bar_rects(self, answer: SaliencyMap) -> dict[int, QRectF]:
        """The full extent of each. Columns lie in rows, strongest first; steps stand in order."""
        room, count = self.plot_rect.adjusted(0, 0, 0, -LINE_HEIGHT), len(answer.magnitudes)
        if answer.is_sequence:
            width = room.width() / count
            return {
                at: QRectF(at * width, 0, width, room.height() - LINE_HEIGHT) for at in range(count)
            }
        order = np.argsort(-answer.magnitudes, kind="stable")[
            : int(room.height() // _ROW_HEIGHT)
        ].tolist()
        return {
            at: QRectF(0, row * _ROW_HEIGHT, room.width(), _ROW_HEIGHT)
            for row, at in enumerate(order)
        }

    def paint(self, painter: QPainter, answer: SaliencyMap) -> None:
        theme, strengths = self.theme, answer.magnitudes
        most = scales.finite_range(strengths)[1]
        foot = QRectF(0, self.plot_rect.bottom() - LINE_HEIGHT, self.plot_rect.width(), LINE_HEIGHT)
        draw_text(
            painter,
            foot,
            input_preview.show_newlines(f"The gradient of {answer.output_name}"),
            theme.muted,
        )
        if strengths.ndim == 1:
            self._paint_bars(painter, answer, strengths / (most or 1))
            return
        original, heat = self._image_rects(answer)
        input_preview.draw_input(painter, original, answer.preview, theme)
        picture = TensorImage.from_matrix(strengths, most)
        painter.drawImage(heat, signed_image(picture, theme))

    def _paint_bars(self, painter: QPainter, answer: SaliencyMap, shares: NDArray[Any]) -> None:
        theme, bars = self.theme, self._bar_rects(answer)
        widest = max(painter.fontMetrics().horizontalAdvance(self._label(answer, x)) for x in bars)
        # Steps that are only numbered can skip some numbers, but a text needs all of its tokens.
        stride = 1 if answer.labels else ceil((widest + 8) * len(bars) / self.plot_rect.width())
        for at, box in bars.items():
            finite, label = np.isfinite(shares[at]), self._label(answer, at)
            share = float(shares[at]) if finite else 1.0
            if answer.is_sequence:
                bar = box.adjusted(0, min(1 - share, 0.995) * box.height(), -0.2 * box.width(), 0)
                under = QRectF(
                    box.left() - 0.1 * box.width(), box.bottom(), box.width(), LINE_HEIGHT
                )
                spread = (stride - 1) * box.width() / 2
                under.adjust(-spread, 0, spread, 0)
                fits = painter.fontMetrics().horizontalAdvance(label) <= under.width()
                if fits and at % stride == 0:
                    draw_text(painter, under, label, theme.text)
            else:
                name = QRectF(0, box.top(), _LABEL_WIDTH - 6, _ROW_HEIGHT)
                draw_text(painter, name, label, theme.text, Align.AlignRight)
                bar = QRectF(
                    _LABEL_WIDTH,
                    box.top() + 4,
                    max(1, share * (box.width() - _LABEL_WIDTH)),
                    _ROW_HEIGHT - 8,
                )
            painter.fillRect(bar, QColor(theme.positive if finite else theme.non_finite))

    def _label(self, answer: SaliencyMap, at: int) -> str:
        return (
            input_preview.show_newlines(answer.labels[at]) if at < len(answer.labels) else str(at)
        )

    def describe(self, answer: SaliencyMap, point: QPointF) -> str | None:
        if answer.magnitudes.ndim == 1:
            at = next(
                (at for at, box in self._bar_rects(answer).items() if box.contains(point)), None
            )
            if at is None:
                return None
            return f"{self._label(answer, at)}: {format_number(answer.magnitudes[at], 4)}"
        for box in self._image_rects(answer):
            down = (point.y() - box.top()) / box.height()
            across = (point.x() - box.left()) / box.width()
            if 0 <= down < 1 and 0 <= across < 1:
                row, column = (np.multiply((down, across), answer.magnitudes.shape)).astype(int)
                return f"Row {row}, column {column}: {format_number(answer.magnitudes.item(row, column), 4)}"
        return None

    def csv_columns(self, answer: SaliencyMap) -> Columns:
        strengths = answer.magnitudes
        if strengths.ndim == 1:
            names = [self._label(answer, at) for at in range(len(strengths))]
            return {"input": names, "saliency": strengths.tolist()}
        rows, columns = np.indices(strengths.shape).reshape(2, -1).tolist()
        return {"row": rows, "column": columns, "saliency": strengths.ravel().tolist()}
