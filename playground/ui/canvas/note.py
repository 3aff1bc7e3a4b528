"""A note on the canvas."""

from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QStyleOptionGraphicsItem, QWidget

from playground.model.layout import NOTE_WIDTH
from playground.ui.canvas.card import Card, ZOrder
from playground.ui.canvas.lettering import Lettering, paragraph

_PADDING = 10.0


class NoteItem(Card):
    def __init__(self, id: int, lettering: Lettering) -> None:
        super().__init__(id, lettering)
        self.text: str | None = None

    def describe(self, text: str, lettering: Lettering) -> None:
        if text == self.text and lettering is self.lettering:
            return
        self.text, self.lettering = text, lettering
        self._font = self.theme.scalable_font(self.theme.body + min(lettering.growth, 2))
        self._words = paragraph(text, self._font, NOTE_WIDTH - 2 * _PADDING)
        self._resize(NOTE_WIDTH, self._words.size().height() + 2 * _PADDING, ZOrder.NOTE)
        self.setRect(self.card.adjusted(-2, -2, 2, 2))

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        theme = self.theme
        edge, wash = QColor(theme.warning), QColor(theme.warning)
        edge.setAlphaF(0.35)
        wash.setAlphaF(0.1)
        painter.setPen(QPen(QColor(theme.accent), 2) if self.selected else QPen(edge, 1))
        painter.setBrush(wash)
        painter.drawRoundedRect(self.card, theme.radius, theme.radius)
        painter.setFont(self._font)
        painter.setPen(QColor(theme.text))
        painter.drawStaticText(QPointF(_PADDING, _PADDING), self._words)
