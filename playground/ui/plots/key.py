"""What a view's colours stand for."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QRectF, QSize
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from playground.ui.plots.axes import LINE_HEIGHT, Align, draw_text
from playground.ui.theme.schemes import ColourScheme, Theme
from playground.ui.widgets.formatting import format_number

_RAMP_WIDTH, _SWATCH_SIZE, _GAP = 44, 8, 4
_MAX_NAMES = 24


@dataclass(frozen=True)
class ColourRamp:
    low: str
    high: str
    colours: tuple[str, ...]


KeyContent = ColourRamp | Mapping[str, str] | str
"""A ramp; or a colour for each name; or the scale in words."""


def sign_ramp(theme: ColourScheme) -> KeyContent:
    """For pictures that each have a scale of their own."""
    return ColourRamp("−", "+", (theme.negative, theme.zero, theme.positive))


def ramp(low: str, high: str, colours: tuple[str, ...], *values: NDArray[Any]) -> KeyContent:
    """Between equal ends there is no scale, so it says what the `values` are."""
    if low != high:
        return ColourRamp(low, high, colours)
    finite = [np.isfinite(each) for each in values]
    if all(each.all() for each in finite):
        return f"no value but {low}"
    return f"{low} or not finite" if any(each.any() for each in finite) else "not finite"


def signed_ramp(limit: float, theme: ColourScheme, *values: NDArray[Any]) -> KeyContent:
    low, high = (format_number(each, 2, signed=True) for each in (-limit, limit))
    return ramp(low, high, (theme.negative, theme.zero, theme.positive), *values)


class ColourKey(QWidget):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.content: KeyContent = ""
        self._theme = theme
        self.setFont(theme.font(theme.small))

    def sizeHint(self) -> QSize:
        return QSize(0, LINE_HEIGHT)

    def set_content(self, meaning: KeyContent) -> None:
        if meaning != self.content:
            self.content = meaning
            named = list(meaning.items())[:_MAX_NAMES] if isinstance(meaning, Mapping) else []
            lines = (f'<div><font color="{c}">■</font> {escape(name)}</div>' for name, c in named)
            self.setToolTip("".join(lines))
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            match self.content:
                case str(words):
                    self._draw_text_before(painter, self.width(), words)
                case ColourRamp() as ramp:
                    self._paint_ramp(painter, ramp)
                case colours:
                    self._paint_names(painter, colours)

    def _paint_ramp(self, painter: QPainter, ramp: ColourRamp) -> None:
        """In little room the colours give way, since they say nothing without both ends."""
        right = self._draw_text_before(painter, self.width(), ramp.high)
        spare = right - _GAP - self.fontMetrics().horizontalAdvance(ramp.low) - 1
        left = right - max(_SWATCH_SIZE, min(_RAMP_WIDTH, spare))
        fill = QLinearGradient(left, 0, right, 0)
        for at, colour in enumerate(ramp.colours):
            fill.setColorAt(at / (len(ramp.colours) - 1), QColor(colour))
        painter.fillRect(self._swatch(left, right - left), fill)
        self._draw_text_before(painter, left - _GAP, ramp.low)

    def _paint_names(self, painter: QPainter, colours: Mapping[str, str]) -> None:
        """Where the names do not fit, the colours alone, in order."""
        right, some = float(self.width()), list(colours.items())[:_MAX_NAMES]
        widths = (self.fontMetrics().horizontalAdvance(name) for name, _ in some)
        named = sum(widths) + len(colours) * (_SWATCH_SIZE + 3 * _GAP) <= right
        if not named:
            right = self._draw_text_before(painter, right, f"{len(colours):,} classes")
        for name, colour in reversed(some):
            right = (
                self._draw_text_before(painter, right, name) if named else right
            ) - _SWATCH_SIZE
            painter.fillRect(self._swatch(right, _SWATCH_SIZE), QColor(colour))
            right -= 2 * _GAP * named

    def _swatch(self, left: float, width: float) -> QRectF:
        return QRectF(left, (self.height() - _SWATCH_SIZE) // 2, width, _SWATCH_SIZE)

    def _draw_text_before(self, painter: QPainter, right: float, text: str) -> float:
        """Write up to `right`, and return where the next thing to the left may end."""
        box = QRectF(0, 0, right, self.height())
        draw_text(painter, box, text, self._theme.muted, Align.AlignRight)
        return right - self.fontMetrics().horizontalAdvance(text) - _GAP
