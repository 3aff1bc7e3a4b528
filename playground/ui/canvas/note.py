"""A note on the canvas."""

from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QPainter

from playground.model.layout.placement import NOTE_WIDTH
from playground.ui.canvas.card import CardItem, ZOrder
from playground.ui.canvas.fonts import CanvasFonts, wrap_text
from playground.ui.plots.axes import draw_rounded_rect
from playground.ui.theme.colours import with_alpha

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

    def paint(self, painter: QPainter, *args: object, **kwargs: object) -> None:
        theme, fill = self.theme, with_alpha(self.theme.warning, 0.1)
        border, width = (theme.accent, 2) if self.selected else (with_alpha(theme.warning, 0.35), 1)
        draw_rounded_rect(painter, self.card_rect, theme.radius, fill, border, width)
        painter.setFont(self._font)
        painter.setPen(QColor(theme.text))
        painter.drawStaticText(QPointF(_PADDING, _PADDING), self._wrapped)
