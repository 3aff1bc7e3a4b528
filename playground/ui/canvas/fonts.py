"""The canvas's fonts, which grow as the view shrinks so that cards stay readable."""

from dataclasses import dataclass
from functools import cached_property

from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QStaticText, QTextOption

from playground.ui.theme.schemes import Theme

_EXTRA_PIXELS = ((0.92, 0), (0.82, 1), (0.74, 2), (0.3, 3))
"""From each scale upwards, the pixels added to every font. Below the last there is no text."""


@dataclass(frozen=True)
class CanvasFonts:
    theme: Theme
    extra_pixels: int = 0
    is_legible: bool = True

    @classmethod
    def for_zoom(cls, theme: Theme, scale: float) -> "CanvasFonts":
        for least, growth in _EXTRA_PIXELS:
            if scale >= least:
                return cls(theme, growth)
        return cls(theme, is_legible=False)

    @cached_property
    def name(self) -> QFont:
        return self.theme.scalable_font(self.theme.body + self.extra_pixels, bold=True)

    @cached_property
    def small(self) -> QFont:
        return self.theme.scalable_font(self.theme.small + self.extra_pixels)

    @cached_property
    def message(self) -> QFont:
        """Grows less, because its card would have to grow with it."""
        return self.theme.scalable_font(self.theme.small + min(self.extra_pixels, 2))

    @cached_property
    def figure(self) -> QFont:
        return self.theme.scalable_font(self.theme.figure, bold=True)


def wrap_text(text: str, font: QFont, width: float, *, centred: bool = False) -> QStaticText:
    """Plain text, wrapped and measured."""
    result = QStaticText(text.replace("\n", "\N{LINE SEPARATOR}"))
    result.setTextFormat(Qt.TextFormat.PlainText)
    result.setTextWidth(width)
    option = QTextOption(Qt.AlignmentFlag.AlignHCenter if centred else Qt.AlignmentFlag.AlignLeft)
    option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    result.setTextOption(option)
    result.prepare(font=font)
    return result
