"""Drawing one input."""

import numpy as np
from PySide6.QtCore import QRectF, QSizeF, Qt
from PySide6.QtGui import QImage, QPainter

from playground.probes.inputs import Portrait
from playground.probes.pictures import Picture
from playground.ui.colours import signed_image
from playground.ui.plots import scales
from playground.ui.plots.axes import Align, write
from playground.ui.theme import Theme


def fitted(size: QSizeF, room: QRectF) -> QRectF:
    """The largest rectangle of this shape in the middle of `room`."""
    rectangle = QRectF(room.topLeft(), size.scaled(room.size(), Qt.AspectRatioMode.KeepAspectRatio))
    rectangle.moveCenter(room.center())
    return rectangle


def visible(text: str) -> str:
    return text.replace("\n", "↵")


def draw(painter: QPainter, room: QRectF, portrait: Portrait, theme: Theme) -> None:
    if portrait.image is not None:
        height, width, _ = portrait.image.shape
        pixels = portrait.image.tobytes()
        image = QImage(pixels, width, height, 3 * width, QImage.Format.Format_RGB888)
        painter.drawImage(fitted(QSizeF(width, height), room), image)
    elif portrait.sequence is not None:
        values = portrait.sequence.T
        limit = max(map(abs, scales.extent(values)))
        picture = Picture(values, np.zeros(values.shape), limit, complete=True)
        painter.drawImage(room, signed_image(picture, theme))
    else:
        write(painter, room, visible(portrait.text), theme.text, Align.AlignLeft)
