"""Drawing one input."""

from PySide6.QtCore import QRectF, QSizeF, Qt
from PySide6.QtGui import QPainter

from playground.probes.inputs import Portrait
from playground.probes.pictures import Picture
from playground.ui.colours import colour_image, signed_image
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
        image = colour_image(portrait.image)
        painter.drawImage(fitted(QSizeF(image.size()), room), image)
    elif portrait.sequence is not None:
        values = portrait.sequence.T
        painter.drawImage(room, signed_image(Picture.of(values, scales.largest(values)), theme))
    else:
        write(painter, room, visible(portrait.text), theme.text, Align.AlignLeft)
