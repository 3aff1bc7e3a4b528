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

from playground.ui.plots.axes import LINE, Align, write
from playground.ui.text import number
from playground.ui.theme import Scheme, Theme

_RAMP, _CHIP, _GAP = 44, 8, 4
_MOST_NAMED = 24


@dataclass(frozen=True)
class Ramp:
    low: str
    high: str
    colours: tuple[str, ...]


Meaning = Ramp | Mapping[str, str] | str
"""A ramp; or a colour for each name; or the scale in words."""


def signs(theme: Scheme) -> Meaning:
    """For pictures that each have a scale of their own."""
    return Ramp("−", "+", (theme.negative, theme.zero, theme.positive))


def ramp(low: str, high: str, colours: tuple[str, ...], *values: NDArray[Any]) -> Meaning:
    """Between equal ends there is no scale, so it says what the `values` are."""
    if low != high:
        return Ramp(low, high, colours)
    finite = [np.isfinite(each) for each in values]
    if all(each.all() for each in finite):
        return f"no value but {low}"
    return f"{low} or not finite" if any(each.any() for each in finite) else "not finite"


def signed(limit: float, theme: Scheme, *values: NDArray[Any]) -> Meaning:
    low, high = (number(each, 2, signed=True) for each in (-limit, limit))
    return ramp(low, high, (theme.negative, theme.zero, theme.positive), *values)


class Key(QWidget):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.meaning: Meaning = ""
        self._theme = theme
        self.setFont(theme.font(theme.small))

    def sizeHint(self) -> QSize:
        return QSize(0, LINE)

    def explain(self, meaning: Meaning) -> None:
        if meaning != self.meaning:
            self.meaning = meaning
            named = list(meaning.items())[:_MOST_NAMED] if isinstance(meaning, Mapping) else []
            lines = (f'<div><font color="{c}">■</font> {escape(name)}</div>' for name, c in named)
            self.setToolTip("".join(lines))
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            match self.meaning:
                case str(words):
                    self._before(painter, self.width(), words)
                case Ramp() as ramp:
                    self._paint_ramp(painter, ramp)
                case colours:
                    self._paint_names(painter, colours)

    def _paint_ramp(self, painter: QPainter, ramp: Ramp) -> None:
        """In little room the colours give way, since they say nothing without both ends."""
        right = self._before(painter, self.width(), ramp.high)
        spare = right - _GAP - self.fontMetrics().horizontalAdvance(ramp.low) - 1
        left = right - max(_CHIP, min(_RAMP, spare))
        fill = QLinearGradient(left, 0, right, 0)
        for at, colour in enumerate(ramp.colours):
            fill.setColorAt(at / (len(ramp.colours) - 1), QColor(colour))
        painter.fillRect(self._swatch(left, right - left), fill)
        self._before(painter, left - _GAP, ramp.low)

    def _paint_names(self, painter: QPainter, colours: Mapping[str, str]) -> None:
        """Where the names do not fit, the colours alone, in order."""
        right, some = float(self.width()), list(colours.items())[:_MOST_NAMED]
        widths = (self.fontMetrics().horizontalAdvance(name) for name, _ in some)
        named = sum(widths) + len(colours) * (_CHIP + 3 * _GAP) <= right
        if not named:
            right = self._before(painter, right, f"{len(colours):,} classes")
        for name, colour in reversed(some):
            right = (self._before(painter, right, name) if named else right) - _CHIP
            painter.fillRect(self._swatch(right, _CHIP), QColor(colour))
            right -= 2 * _GAP * named

    def _swatch(self, left: float, width: float) -> QRectF:
        return QRectF(left, (self.height() - _CHIP) // 2, width, _CHIP)

    def _before(self, painter: QPainter, right: float, text: str) -> float:
        """Write up to `right`, and return where the next thing to the left may end."""
        box = QRectF(0, 0, right, self.height())
        write(painter, box, text, self._theme.muted, Align.AlignRight)
        return right - self.fontMetrics().horizontalAdvance(text) - _GAP
