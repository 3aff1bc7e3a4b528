"""The base class of node and note items, and the stacking order of the canvas's items."""

from enum import IntEnum

from PySide6.QtCore import QRectF
from PySide6.QtWidgets import QGraphicsRectItem

from playground.model.layout.grid import Point
from playground.model.layout.placement import BoundingBox
from playground.ui.canvas.fonts import CanvasFonts

FADED = 0.3
"""The opacity of whatever a highlighted chain rule does not pass through."""


class ZOrder(IntEnum):
    """The z-value of each kind of item. Higher values are drawn on top."""

    NOTE = -4
    WIRE = -3
    GLOW = -2
    NUMBERS = -1
    NODE = 0
    LABEL = 1
    PROBLEM = 2
    """A card that has grown to hold an error message must not be hidden under another."""
    SELECTED = 3
    SELECTED_LABEL = 4
    """A long label overlaps the cards at its wire's ends, and must show over a selected one."""
    DROP_PREVIEW = 5
    GESTURE = 6


class CardItem(QGraphicsRectItem):
    """A node or note on the canvas. Gestures select and move it, so Qt's item flags stay off."""

    def __init__(self, id: int, fonts: CanvasFonts) -> None:
        super().__init__()
        self.id, self.fonts, self.theme = id, fonts, fonts.theme
        self.card_rect, self._size = QRectF(), (0.0, 0.0)
        self.box = BoundingBox(0, 0, 0, 0)
        """The card's bounds in scene coordinates, for layout code that does not use Qt."""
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
        return self.card_rect.translated(self.box.left, self.box.top)

    def _resize(self, width: float, height: float, z_order: ZOrder) -> None:
        self.card_rect, self._z_order = QRectF(0, 0, width, height), z_order
        self._size = width, height
        self._update_box(*self.box[:2])
        self.set_selected(self.selected)

    def _update_box(self, x: float, y: float) -> None:
        self.box = BoundingBox(x, y, x + self._size[0], y + self._size[1])
