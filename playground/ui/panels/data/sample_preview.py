"""A row of the data's images as the network gets them, or the first lines of its text."""

import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from playground.data import Source
from playground.data.preview import SamplePreview, preview_samples
from playground.ui.panels.data.notes import AutoHideLabel
from playground.ui.plots.masks import mask_colours
from playground.ui.theme.colours import rgb_image
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.layouts import vbox

_SIZE, _GAP, _CAPTION_HEIGHT = 64, 6, 18


class ImageStrip(QWidget):
    """As many images as fit in a row, each above its class name or beside its mask."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme, self._preview = theme, SamplePreview()
        self.setAccessibleName("Some of the training images")
        self.setFixedHeight(_SIZE + _CAPTION_HEIGHT)

    def show_images(self, preview: SamplePreview) -> None:
        self._preview = preview
        self.setVisible(bool(preview.images or preview.masked))
        self.update()

    @property
    def shown(self) -> list[tuple[str, QImage]]:
        """Each picture with its caption. Masks have the class colours of the present theme."""
        shown = [(image.label, _to_qimage(image.pixels)) for image in self._preview.images]
        for pixels, mask in self._preview.masked:
            names = mask_colours(int(mask.max()) + 1, self._theme)
            colours = np.array([QColor(name).toTuple() for name in names], np.uint8)[:, :3]
            shown += ("image", _to_qimage(pixels)), ("mask", rgb_image(colours[mask]))
        return shown

    def paintEvent(self, event: QPaintEvent) -> None:
        pitch = _SIZE + _GAP
        count = (self.width() + _GAP) // pitch
        count -= count % 2 if self._preview.masked else 0
        with QPainter(self) as painter:
            painter.setFont(self._theme.font(self._theme.small))
            painter.setPen(QColor(self._theme.muted))
            for i, (label, image) in enumerate(self.shown[:count]):
                rect = QRect(i * pitch, 0, _SIZE, _SIZE)
                rect.setSize(image.size().scaled(rect.size(), Qt.AspectRatioMode.KeepAspectRatio))
                painter.drawImage(rect, image)
                name = painter.fontMetrics().elidedText(label, Qt.TextElideMode.ElideMiddle, _SIZE)
                below = QRect(i * pitch, _SIZE, _SIZE, _CAPTION_HEIGHT)
                painter.drawText(below, Qt.AlignmentFlag.AlignCenter, name)


class SamplePreviewWidget(QWidget):
    """Shows a source's `SamplePreview`, and is hidden if that is empty."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.images, self.text = ImageStrip(theme), AutoHideLabel("muted")
        vbox(self.images, self.text, parent=self, margins=(0, theme.gap, 0, 0))
        self.hide()

    def show_source(self, source: Source | None) -> None:
        preview = preview_samples(source) if source else SamplePreview()
        self.images.show_images(preview)
        self.text.set_text_or_hide(preview.text)
        self.setVisible(bool(preview.images or preview.masked or preview.text))


def _to_qimage(pixels: np.ndarray) -> QImage:
    _, height, width = pixels.shape
    return rgb_image(np.broadcast_to(pixels, (3, height, width)).transpose(1, 2, 0))
