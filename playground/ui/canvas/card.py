"""What nodes and notes have in common, and the order in which things cover each other."""

from enum import IntEnum

from PySide6.QtCore import QRectF
from PySide6.QtWidgets import QGraphicsRectItem

from playground.model.layout.placement import BoundingBox, Point
from playground.ui.canvas.fonts import CanvasFonts


class ZOrder(IntEnum):
    NOTE = -2
    WIRE = -1
    NODE = 0
    LABEL = 1
    PROBLEM = 2
    """A card that has grown to hold a message must not hide under another."""
    SELECTED = 3
    GHOST = 4
    GESTURE = 5


class CardItem(QGraphicsRectItem):
    """Only paints. Selecting and moving are the gestures' business, so Qt's own are left off."""

    def __init__(self, id: int, lettering: CanvasFonts) -> None:
        super().__init__()
        self.id, self.fonts, self.theme = id, lettering, lettering.theme
        self.card_rect = QRectF()
        self.box = BoundingBox(0, 0, 0, 0)
        """`card` in the scene, for code that knows no Qt."""
        self.selected = False
        self._z_order = ZOrder.NODE

    def move_to(self, corner: Point) -> None:
        if corner != self.box[:2]:
            self.setPos(*corner)
            self._update_box(*corner)

    def set_selected(self, selected: bool) -> None:
        self.selected = selected
        self.setZValue(ZOrder.SELECTED if selected else self._z_order)
        self.update()

    def scene_rect(self) -> QRectF:
        return self.card_rect.translated(self.pos())

    def _resize(self, width: float, height: float, depth: ZOrder) -> None:
        self.card_rect, self._z_order = QRectF(0, 0, width, height), depth
        self._update_box(*self.box[:2])
        self.set_selected(self.selected)

    def _update_box(self, x: float, y: float) -> None:
        self.box = BoundingBox(x, y, x + self.card_rect.width(), y + self.card_rect.height())
