"""The mask that the network predicts for the user's drawing or image."""

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from playground.probes.inputs import InputPreview
from playground.ui.panels.output.blackboard import BOARD_SIZE
from playground.ui.plots.axes import draw_placeholder
from playground.ui.plots.masks import draw_mask
from playground.ui.theme.schemes import Theme


class DrawnMask(QWidget):
    """Draws the result of a `PredictedMaskProbe`."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.result: tuple[InputPreview, np.ndarray] | None = None
        self.classes: tuple[str, ...] = ()
        self._theme = theme
        self.setAccessibleName("Predicted mask")
        self.setFixedHeight(BOARD_SIZE)

    def show_mask(self, result: tuple[InputPreview, np.ndarray] | None) -> None:
        self.result = result
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self.result is None:
                draw_placeholder(painter, QRectF(self.rect()), "Its predicted mask", self._theme)
            else:
                draw_mask(painter, QRectF(self.rect()), *self.result, self.classes, self._theme)
