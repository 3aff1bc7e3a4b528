"""The saliency view: which parts of an input the prediction is most sensitive to."""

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
    """Shows the input gradient's magnitude, as a heatmap for images and otherwise as bars."""

    title = "Saliency"
    help = "How much a small change in each part of the followed sample would move the answer."

    def make_probe(self) -> SaliencyProbe:
        return SaliencyProbe(self.focus.pick)

    def key_content(self, result: SaliencyMap) -> KeyContent:
        maximum = scales.finite_range(result.magnitudes)[1]
        if maximum and result.magnitudes.ndim == 1:
            return f"longest bar {format_number(maximum, 2)}"
        return ramp(
            "0",
            format_number(maximum, 2),
            (self.theme.zero, self.theme.positive),
            result.magnitudes,
        )

    def _image_rects(self, result: SaliencyMap) -> tuple[QRectF, QRectF]:
        """Return the rectangles of the input image and of its saliency map."""
        area, (height, width) = (
            self.plot_rect.adjusted(0, 0, 0, -LINE_HEIGHT),
            result.magnitudes.shape,
        )
        half = QRectF(0, 0, area.width() / 2 - 3, area.height())
        first = input_preview.fit_rect(QSizeF(width, height), half)
        first.moveRight(half.right())
        return first, first.translated(first.width() + 6, 0)

    def _bar_rects(self, result: SaliencyMap) -> dict[int, QRectF]:
        """Return each bar's full rectangle, by input index.

        Table columns get horizontal bars, largest first. Time steps get vertical bars, in order.
        """
        area, count = self.plot_rect.adjusted(0, 0, 0, -LINE_HEIGHT), len(result.magnitudes)
        if result.is_sequence:
            width = area.width() / count
            return {
                index: QRectF(index * width, 0, width, area.height() - LINE_HEIGHT)
                for index in range(count)
            }
        order = np.argsort(-result.magnitudes, kind="stable")[
            : int(area.height() // _ROW_HEIGHT)
        ].tolist()
        return {
            index: QRectF(0, row * _ROW_HEIGHT, area.width(), _ROW_HEIGHT)
            for row, index in enumerate(order)
        }

    def paint(self, painter: QPainter, result: SaliencyMap) -> None:
        theme, strengths = self.theme, result.magnitudes
        maximum = scales.finite_range(strengths)[1]
        footer = QRectF(
            0, self.plot_rect.bottom() - LINE_HEIGHT, self.plot_rect.width(), LINE_HEIGHT
        )
        draw_text(
            painter,
            footer,
            input_preview.show_newlines(f"The gradient of {result.output_name}"),
            theme.muted,
        )
        if strengths.ndim == 1:
            self._paint_bars(painter, result, strengths / (maximum or 1))
            return
        image_rect, heatmap_rect = self._image_rects(result)
        input_preview.draw_input(painter, image_rect, result.preview, theme)
        picture = TensorImage.from_matrix(strengths, maximum)
        painter.drawImage(heatmap_rect, signed_image(picture, theme))

    def _paint_bars(self, painter: QPainter, result: SaliencyMap, fractions: NDArray[Any]) -> None:
        theme, bars = self.theme, self._bar_rects(result)
        widest = max(
            painter.fontMetrics().horizontalAdvance(self._label(result, index)) for index in bars
        )
        # Steps that are only numbered can skip some numbers, but a text needs all of its tokens.
        stride = 1 if result.labels else ceil((widest + 8) * len(bars) / self.plot_rect.width())
        for index, box in bars.items():
            finite, label = np.isfinite(fractions[index]), self._label(result, index)
            fraction = float(fractions[index]) if finite else 1.0
            if result.is_sequence:
                bar = box.adjusted(
                    0, min(1 - fraction, 0.995) * box.height(), -0.2 * box.width(), 0
                )
                label_rect = QRectF(
                    box.left() - 0.1 * box.width(), box.bottom(), box.width(), LINE_HEIGHT
                )
                extra = (stride - 1) * box.width() / 2
                label_rect.adjust(-extra, 0, extra, 0)
                fits = painter.fontMetrics().horizontalAdvance(label) <= label_rect.width()
                if fits and index % stride == 0:
                    draw_text(painter, label_rect, label, theme.text)
            else:
                name = QRectF(0, box.top(), _LABEL_WIDTH - 6, _ROW_HEIGHT)
                draw_text(painter, name, label, theme.text, Align.AlignRight)
                bar = QRectF(
                    _LABEL_WIDTH,
                    box.top() + 4,
                    max(1, fraction * (box.width() - _LABEL_WIDTH)),
                    _ROW_HEIGHT - 8,
                )
            painter.fillRect(bar, QColor(theme.positive if finite else theme.non_finite))

    def _label(self, result: SaliencyMap, index: int) -> str:
        return (
            input_preview.show_newlines(result.labels[index])
            if index < len(result.labels)
            else str(index)
        )

    def describe(self, result: SaliencyMap, point: QPointF) -> str | None:
        if result.magnitudes.ndim == 1:
            index = next(
                (index for index, box in self._bar_rects(result).items() if box.contains(point)),
                None,
            )
            if index is None:
                return None
            return f"{self._label(result, index)}: {format_number(result.magnitudes[index], 4)}"
        for box in self._image_rects(result):
            y = (point.y() - box.top()) / box.height()
            x = (point.x() - box.left()) / box.width()
            if 0 <= y < 1 and 0 <= x < 1:
                row, column = (np.multiply((y, x), result.magnitudes.shape)).astype(int)
                return f"Row {row}, column {column}: {format_number(result.magnitudes.item(row, column), 4)}"
        return None

    def csv_columns(self, result: SaliencyMap) -> Columns:
        strengths = result.magnitudes
        if strengths.ndim == 1:
            names = [self._label(result, index) for index in range(len(strengths))]
            return {"input": names, "saliency": strengths.tolist()}
        rows, columns = np.indices(strengths.shape).reshape(2, -1).tolist()
        return {"row": rows, "column": columns, "saliency": strengths.ravel().tolist()}
