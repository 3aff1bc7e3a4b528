"""Draws a mask of classes over its image."""

import numpy as np
from PySide6.QtCore import QRectF, QSizeF
from PySide6.QtGui import QColor, QPainter

from playground.probes.inputs import InputPreview
from playground.ui.plots.input_preview import draw_input, fit_rect
from playground.ui.theme import colours
from playground.ui.theme.schemes import Theme

_OPACITY = 0.6


def mask_colours(count: int, theme: Theme) -> list[str]:
    """Return each class's colour. The first is grey, as it is usually the background."""
    others = (x for x in colours.class_colours(theme, count + 1) if x != theme.neutral)
    return [theme.neutral, *others][:count]


def mask_key(classes: tuple[str, ...], theme: Theme) -> dict[str, str]:
    return dict(zip(classes, mask_colours(len(classes), theme), strict=False))


def draw_mask(
    painter: QPainter, bounds: QRectF, preview: InputPreview, mask: np.ndarray,
    classes: tuple[str, ...], theme: Theme,
) -> None:  # fmt: skip
    """Draw an input, tinted with the class of each pixel."""
    box = fit_rect(QSizeF(*mask.shape[::-1]), bounds)
    if preview.image is not None:
        draw_input(painter, box, preview, theme)
    palette = np.array([QColor(x).rgba() for x in mask_key(classes, theme).values()], np.uint32)
    painter.setOpacity(_OPACITY)
    painter.drawImage(box, colours.faded_image(palette.take(mask, mode="clip"), 1.0, theme))
    painter.setOpacity(1)
