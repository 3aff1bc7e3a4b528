"""Drawing one input."""

from PySide6.QtCore import QRectF, QSizeF, Qt
from PySide6.QtGui import QPainter

from playground.probes.inputs import InputPreview
from playground.probes.tensor_images import TensorImage
from playground.ui.plots import scales
from playground.ui.plots.axes import Align, draw_text
from playground.ui.theme.colours import rgb_image, signed_image
from playground.ui.theme.schemes import Theme


def fit_rect(size: QSizeF, room: QRectF) -> QRectF:
    """The largest rectangle of this shape in the middle of `room`."""
    rectangle = QRectF(room.topLeft(), size.scaled(room.size(), Qt.AspectRatioMode.KeepAspectRatio))
    rectangle.moveCenter(room.center())
    return rectangle


def show_newlines(text: str) -> str:
    return text.replace("\n", "↵")


def draw_input(painter: QPainter, room: QRectF, portrait: InputPreview, theme: Theme) -> None:
    if portrait.image is not None:
        image = rgb_image(portrait.image)
        painter.drawImage(fit_rect(QSizeF(image.size()), room), image)
    elif portrait.sequence is not None:
        values = portrait.sequence.T
        painter.drawImage(
            room, signed_image(TensorImage.from_matrix(values, scales.max_abs(values)), theme)
        )
    else:
        draw_text(painter, room, show_newlines(portrait.text), theme.text, Align.AlignLeft)
