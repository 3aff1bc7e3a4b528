"""The canvas's fonts, which grow as the view zooms out so that cards stay readable."""

from dataclasses import dataclass
from functools import cached_property

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QStaticText, QTextOption

from playground.model.layout.labels import split_evenly
from playground.ui.plots.axes import Align
from playground.ui.theme.schemes import Theme

_EXTRA_PIXELS = ((0.92, 0), (0.82, 1), (0.74, 2), (0.3, 3))
"""(minimum zoom, pixels added to each font size). Below the last zoom, no text is drawn."""


@dataclass(frozen=True)
class CanvasFonts:
    """The fonts for one zoom range. If `is_legible` is false, items leave their text out."""

    theme: Theme
    extra_pixels: int = 0
    is_legible: bool = True

    @classmethod
    def for_zoom(cls, theme: Theme, zoom: float) -> "CanvasFonts":
        for min_zoom, extra_pixels in _EXTRA_PIXELS:
            if zoom >= min_zoom:
                return cls(theme, extra_pixels)
        return cls(theme, is_legible=False)

    @cached_property
    def name(self) -> QFont:
        return self.theme.scalable_font(self.theme.body + self.extra_pixels, bold=True)

    @cached_property
    def small(self) -> QFont:
        return self.theme.scalable_font(self.theme.small + self.extra_pixels)

    @cached_property
    def message(self) -> QFont:
        """The font of error messages. It grows less, because the card has to grow with it."""
        return self.theme.scalable_font(self.theme.small + min(self.extra_pixels, 2))

    @cached_property
    def port(self) -> QFont:
        return self.theme.scalable_font(self.theme.small - 1 + self.extra_pixels)

    @cached_property
    def figure(self) -> QFont:
        return self.theme.scalable_font(self.theme.figure, bold=True)


def wrap_text(text: str, font: QFont, width: float, *, centred: bool = False) -> QStaticText:
    """Lay out plain text, wrapped to `width`, so that it can be measured and drawn."""
    result = QStaticText(text.replace("\n", "\N{LINE SEPARATOR}"))
    result.setTextFormat(Qt.TextFormat.PlainText)
    result.setTextWidth(width)
    option = QTextOption(Qt.AlignmentFlag.AlignHCenter if centred else Qt.AlignmentFlag.AlignLeft)
    option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    result.setTextOption(option)
    result.prepare(font=font)
    return result


def shrink_to_fit(font: QFont, text: str, width: float, minimum: int | None = None) -> QFont:
    """A font in which a line fits, down to `minimum` pixels, or else to 3 fewer than it has."""
    overflow = QFontMetricsF(font).horizontalAdvance(text) / width
    if overflow > 1:
        font, size = QFont(font), font.pixelSize()
        font.setPixelSize(max(int(size / overflow), minimum or size - 3, 10))
    return font


def split_to_fit(text: str, font: QFont, width: float) -> tuple[str, ...]:
    """A caption as one line or, if even a smaller font would cut it short, as two."""
    if QFontMetricsF(shrink_to_fit(font, text, width)).horizontalAdvance(text) <= width + 1:
        return (text,)
    return split_evenly(text, " · ") if " · " in text else split_evenly(text, " ")


def draw_fitted_text(
    painter: QPainter,
    line: QRectF,
    text: str,
    font: QFont,
    colour: str,
    centred: bool = False,
    elide: Qt.TextElideMode = Qt.TextElideMode.ElideRight,
) -> None:
    """Draw one line of text. If it is too wide, shrink the font a little and then elide it."""
    font = shrink_to_fit(font, text, line.width())
    painter.setFont(font)
    painter.setPen(QColor(colour))
    text = QFontMetricsF(font).elidedText(text, elide, line.width() + 1)
    alignment = Align.AlignHCenter if centred else Align.AlignLeft
    painter.drawText(line, alignment | Align.AlignVCenter | Qt.TextFlag.TextDontClip, text)
