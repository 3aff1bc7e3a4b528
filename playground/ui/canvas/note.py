"""A note on the canvas."""

from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QStyleOptionGraphicsItem, QWidget

from playground.model.layout.placement import NOTE_WIDTH
from playground.ui.canvas.card import CardItem, ZOrder
from playground.ui.canvas.fonts import CanvasFonts, wrap_text

_PADDING = 10.0


class NoteItem(CardItem):
    """A free-text note, which grows downwards to fit its text."""

    def __init__(self, id: int, fonts: CanvasFonts) -> None:
        super().__init__(id, fonts)
        self.text: str | None = None

    def set_text(self, text: str, fonts: CanvasFonts) -> None:
        if text == self.text and fonts is self.fonts:
            return
        self.text, self.fonts = text, fonts
        self._font = self.theme.scalable_font(self.theme.body + min(fonts.extra_pixels, 2))
        self._wrapped = wrap_text(text, self._font, NOTE_WIDTH - 2 * _PADDING)
        self._resize(NOTE_WIDTH, self._wrapped.size().height() + 2 * _PADDING, ZOrder.NOTE)
        self.setRect(self.card_rect.adjusted(-2, -2, 2, 2))

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        theme = self.theme
        border, fill = QColor(theme.warning), QColor(theme.warning)
        border.setAlphaF(0.35)
        fill.setAlphaF(0.1)
        painter.setPen(QPen(QColor(theme.accent), 2) if self.selected else QPen(border, 1))
        painter.setBrush(fill)
        painter.drawRoundedRect(self.card_rect, theme.radius, theme.radius)
        painter.setFont(self._font)
        painter.setPen(QColor(theme.text))
        painter.drawStaticText(QPointF(_PADDING, _PADDING), self._wrapped)
