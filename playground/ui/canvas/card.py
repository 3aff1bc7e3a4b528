"""What nodes and notes have in common, and the order in which things cover each other."""

from enum import IntEnum

from PySide6.QtCore import QRectF
from PySide6.QtWidgets import QGraphicsRectItem

from playground.model.layout import Box, Point
from playground.ui.canvas.lettering import Lettering


class ZOrder(IntEnum):
    NOTE = -2
    WIRE = -1
    NODE = 0
    LABEL = 1
    ALARMED = 2
    """A card that has grown to hold a message must not hide under another."""
    SELECTED = 3
    GHOST = 4
    GESTURE = 5


class Card(QGraphicsRectItem):
    """Only paints. Selecting and moving are the gestures' business, so Qt's own are left off."""

    def __init__(self, id: int, lettering: Lettering) -> None:
        super().__init__()
        self.id, self.lettering, self.theme = id, lettering, lettering.theme
        self.card = QRectF()
        self.box = Box(0, 0, 0, 0)
        """`card` in the scene, for code that knows no Qt."""
        self.selected = False
        self._depth = ZOrder.NODE

    def move_to(self, corner: Point) -> None:
        if corner != self.box[:2]:
            self.setPos(*corner)
            self._measure(*corner)

    def show_selected(self, selected: bool) -> None:
        self.selected = selected
        self.setZValue(ZOrder.SELECTED if selected else self._depth)
        self.update()

    def scene_card(self) -> QRectF:
        return self.card.translated(self.pos())

    def _resize(self, width: float, height: float, depth: ZOrder) -> None:
        self.card, self._depth = QRectF(0, 0, width, height), depth
        self._measure(*self.box[:2])
        self.show_selected(self.selected)

    def _measure(self, x: float, y: float) -> None:
        self.box = Box(x, y, x + self.card.width(), y + self.card.height())
