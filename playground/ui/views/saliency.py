"""The saliency view: which parts of an input the prediction is most sensitive to."""

from math import ceil

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QColor, QPainter

from playground.data.readers.predictions import Columns
from playground.probes.sample import SaliencyMap, SaliencyProbe
from playground.probes.tensor_images import TensorImage
from playground.ui.plots import scales
from playground.ui.plots.axes import LINE_HEIGHT, Align, draw_text, text_width
from playground.ui.plots.cells import grid_cell_at, grid_cell_rect
from playground.ui.plots.input_preview import draw_input, fit_rect, show_newlines
from playground.ui.plots.key import KeyContent, positive_ramp
from playground.ui.theme.colours import signed_image
from playground.ui.views.base import ProbeView
from playground.ui.widgets.formatting import format_number

_ROW_HEIGHT, _LABEL_WIDTH = 18, 130


def _label(result: SaliencyMap, index: int) -> str:
    return show_newlines(result.labels[index]) if index < len(result.labels) else str(index)


class SaliencyView(ProbeView[SaliencyMap]):
    """Shows the input gradient's magnitude, as a heatmap for images and otherwise as bars."""

    title = "Saliency"
    help = "How much a small change in each input of the followed sample would change the output."

    def make_probe(self) -> SaliencyProbe:
        return SaliencyProbe(self.focus.sample_choice)

    def key_content(self, result: SaliencyMap) -> KeyContent:
        maximum = scales.finite_range(result.magnitudes)[1]
        if maximum and result.magnitudes.ndim == 1:
            return f"longest bar {format_number(maximum, 2)}"
        return positive_ramp(maximum, self.theme, result.magnitudes)

    def _image_rects(self, result: SaliencyMap) -> tuple[QRectF, QRectF]:
        """Return the rectangles of the input image and of its saliency map."""
        height, width = result.magnitudes.shape
        half = QRectF(0, 0, self.plot_rect.width() / 2 - 3, self.plot_rect.height() - LINE_HEIGHT)
        first = fit_rect(QSizeF(width, height), half)
        first.moveRight(half.right())
        return first, first.translated(first.width() + 6, 0)

    def _bar_rects(self, result: SaliencyMap) -> dict[int, QRectF]:
        """Return each bar's full rectangle, by input index.

        Table columns get horizontal bars, largest first. Time steps get vertical bars, in order.
        """
        area, count = self.plot_rect.adjusted(0, 0, 0, -LINE_HEIGHT), len(result.magnitudes)
        if result.is_sequence:
            area.adjust(0, 0, 0, -LINE_HEIGHT)
            return {step: grid_cell_rect(area, (1, count), (0, step)) for step in range(count)}
        order = np.argsort(-result.magnitudes, kind="stable")[: int(area.height() // _ROW_HEIGHT)]
        first = QRectF(0, 0, area.width(), _ROW_HEIGHT)
        return {int(i): first.translated(0, row * _ROW_HEIGHT) for row, i in enumerate(order)}

    def paint(self, painter: QPainter, result: SaliencyMap) -> None:
        theme, magnitudes = self.theme, result.magnitudes
        maximum = scales.finite_range(magnitudes)[1]
        footer = self.plot_rect.adjusted(0, self.plot_rect.height() - LINE_HEIGHT, 0, 0)
        text = show_newlines(f"The gradient of {result.output_name}")
        draw_text(painter, footer, text, theme.muted)
        if magnitudes.ndim == 1:
            self._paint_bars(painter, result, magnitudes / (maximum or 1))
            return
        image_rect, heatmap_rect = self._image_rects(result)
        draw_input(painter, image_rect, result.preview, theme)
        tensor = TensorImage.from_matrix(magnitudes, maximum)
        painter.drawImage(heatmap_rect, signed_image(tensor, theme))

    def _paint_bars(self, painter: QPainter, result: SaliencyMap, fractions: np.ndarray) -> None:
        theme, bars = self.theme, self._bar_rects(result)
        widest = text_width(painter, *(_label(result, index) for index in bars))
        # Numbered steps can skip some labels, but a text needs all of its tokens.
        stride = (
            1 if result.preview.tokens else ceil((widest + 8) * len(bars) / self.plot_rect.width())
        )
        for index, box in bars.items():
            finite, label = np.isfinite(fractions[index]), _label(result, index)
            fraction, width = float(fractions[index]) if finite else 1.0, box.width()
            if result.is_sequence:
                bar = box.adjusted(0, min(1 - fraction, 0.995) * box.height(), -0.2 * width, 0)
                left = bar.center().x() - stride * width / 2
                if index % stride == 0 and text_width(painter, label) <= stride * width:
                    below = QRectF(left, box.bottom(), stride * width, LINE_HEIGHT)
                    draw_text(painter, below, label, theme.text)
            else:
                beside = QRectF(0, box.top(), _LABEL_WIDTH - 6, _ROW_HEIGHT)
                draw_text(painter, beside, label, theme.text, Align.AlignRight)
                length = max(1, fraction * (width - _LABEL_WIDTH))
                bar = QRectF(_LABEL_WIDTH, box.top() + 4, length, _ROW_HEIGHT - 8)
            painter.fillRect(bar, QColor(theme.positive if finite else theme.non_finite))

    def describe(self, result: SaliencyMap, point: QPointF) -> str | None:
        magnitudes = result.magnitudes
        if magnitudes.ndim == 1:
            for index, box in self._bar_rects(result).items():
                if box.contains(point):
                    return f"{_label(result, index)}: {format_number(magnitudes[index], 4)}"
            return None
        for box in self._image_rects(result):
            if cell := grid_cell_at(box, magnitudes.shape, point):
                return f"Row {cell[0]}, column {cell[1]}: {format_number(magnitudes[cell], 4)}"
        return None

    def csv_columns(self, result: SaliencyMap) -> Columns:
        magnitudes = result.magnitudes
        if magnitudes.ndim == 1:
            names = [_label(result, index) for index in range(len(magnitudes))]
            return {"input": names, "saliency": magnitudes.tolist()}
        rows, columns = np.indices(magnitudes.shape).reshape(2, -1).tolist()
        return {"row": rows, "column": columns, "saliency": magnitudes.ravel().tolist()}
