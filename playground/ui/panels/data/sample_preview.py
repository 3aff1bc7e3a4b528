"""A row of the data's images as the network gets them, or the first lines of its text."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QVBoxLayout, QWidget

from playground.data import Source
from playground.data.preview import LabelledImage, SamplePreview, preview_samples
from playground.ui.panels.data.notes import AutoHideLabel
from playground.ui.theme.schemes import Theme

_SIDE, _GAP, _CAPTION = 64, 6, 18


class ImageStrip(QWidget):
    """As many as fit across, each above the name of its class."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.shown: list[tuple[str, QImage]] = []
        self._theme = theme
        self.setAccessibleName("Some of the training images")
        self.setFixedHeight(_SIDE + _CAPTION)

    def show_images(self, pictures: Sequence[LabelledImage]) -> None:
        self.shown = [(each.label, _image(each)) for each in pictures]
        self.setVisible(bool(pictures))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        pitch = _SIDE + _GAP
        with QPainter(self) as painter:
            painter.setFont(self._theme.font(self._theme.small))
            painter.setPen(QColor(self._theme.muted))
            for at, (label, image) in enumerate(self.shown[: (self.width() + _GAP) // pitch]):
                place = QRect(at * pitch, 0, _SIDE, _SIDE)
                place.setSize(image.size().scaled(place.size(), Qt.AspectRatioMode.KeepAspectRatio))
                painter.drawImage(place, image)
                name = painter.fontMetrics().elidedText(label, Qt.TextElideMode.ElideMiddle, _SIDE)
                below = QRect(at * pitch, _SIDE, _SIDE, _CAPTION)
                painter.drawText(below, Qt.AlignmentFlag.AlignCenter, name)


class SamplePreviewWidget(QWidget):
    """Takes no room for data that has nothing of the kind to show."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.images, self.text = ImageStrip(theme), AutoHideLabel("muted")
        column = QVBoxLayout(self)
        column.setContentsMargins(0, theme.gap, 0, 0)
        column.addWidget(self.images)
        column.addWidget(self.text)
        self.hide()

    def show_source(self, source: Source | None) -> None:
        found = preview_samples(source) if source else SamplePreview()
        self.images.show_images(found.images)
        self.text.show_text(found.text)
        self.setVisible(bool(found.images or found.text))


def _image(picture: LabelledImage) -> QImage:
    _, height, width = picture.pixels.shape
    rgb = np.broadcast_to(picture.pixels, (3, height, width)).transpose(1, 2, 0).tobytes()
    # A QImage only borrows the bytes that it is made from.
    return QImage(rgb, width, height, 3 * width, QImage.Format.Format_RGB888).copy()
