"""Draws one input sample as an image, a line, a heatmap or text."""

import numpy as np
from PySide6.QtCore import QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from playground.probes.inputs import InputPreview
from playground.probes.tensor_images import TensorImage
from playground.ui.plots import scales
from playground.ui.plots.axes import Align, draw_line, draw_text
from playground.ui.theme.colours import rgb_image, signed_image
from playground.ui.theme.schemes import Theme


def fit_rect(size: QSizeF, bounds: QRectF) -> QRectF:
    """Return the largest rectangle with the aspect ratio of `size`, centred in `bounds`."""
    rect = QRectF(bounds.topLeft(), size.scaled(bounds.size(), Qt.AspectRatioMode.KeepAspectRatio))
    rect.moveCenter(bounds.center())
    return rect


def show_newlines(text: str) -> str:
    """Replace line breaks with a visible symbol, so that text fits on one line."""
    return text.replace("\n", "↵")


def draw_input(painter: QPainter, bounds: QRectF, preview: InputPreview, theme: Theme) -> None:
    """Draw a sample's image, series or sequence if it has one, and otherwise its text."""
    if preview.image is not None:
        image = rgb_image(preview.image)
        painter.drawImage(fit_rect(QSizeF(image.size()), bounds), image)
    elif preview.series is not None:
        low, high = scales.finite_range(preview.series)
        heights = (preview.series - low) / (high - low or 1) * (bounds.height() - 2)
        x = np.linspace(bounds.left(), bounds.right(), len(heights))
        draw_line(painter, x, bounds.bottom() - 1 - heights, QPen(QColor(theme.text), 1))
    elif preview.sequence is not None:
        tensor = TensorImage.from_matrix(preview.sequence.T, scales.max_abs(preview.sequence))
        painter.drawImage(bounds, signed_image(tensor, theme))
    else:
        draw_text(painter, bounds, show_newlines(preview.text), theme.text, Align.AlignLeft)
