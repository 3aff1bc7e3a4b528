"""The colour key beside a view's title."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape

import numpy as np
from PySide6.QtCore import QRectF, QSize
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from playground.ui.plots.axes import LINE_HEIGHT, Align, draw_text, text_width
from playground.ui.theme.schemes import ColourScheme, Theme
from playground.ui.widgets.formatting import format_number

_RAMP_WIDTH, _SWATCH_SIZE, _GAP = 44, 8, 4
_MAX_NAMES = 24


@dataclass(frozen=True)
class ColourRamp:
    """A colour gradient, with the labels of its two ends."""

    low: str
    high: str
    colours: tuple[str, ...]


KeyContent = ColourRamp | Mapping[str, str] | str
"""What a key shows: a ramp, a colour for each name, or plain text."""


def sign_ramp(theme: ColourScheme) -> KeyContent:
    """Return a ramp from − to +, for heatmaps that each have their own scale."""
    return ColourRamp("−", "+", (theme.negative, theme.zero, theme.positive))


def ramp(low: str, high: str, colours: tuple[str, ...], *values: np.ndarray) -> KeyContent:
    """Return a ramp. If its ends are equal, return text that describes `values` instead."""
    if low != high:
        return ColourRamp(low, high, colours)
    finite = [np.isfinite(array) for array in values]
    if all(array.all() for array in finite):
        return f"all {low}"
    return f"{low} or not finite" if any(array.any() for array in finite) else "not finite"


def signed_ramp(limit: float, theme: ColourScheme, *values: np.ndarray) -> KeyContent:
    """Return the ramp of a heatmap that runs from −limit to +limit."""
    low, high = (format_number(end, 2, signed=True) for end in (-limit, limit))
    return ramp(low, high, (theme.negative, theme.zero, theme.positive), *values)


def positive_ramp(limit: float, theme: ColourScheme, *values: np.ndarray) -> KeyContent:
    """Return the ramp of a heatmap that runs from 0 to `limit`."""
    return ramp("0", format_number(limit, 2), (theme.zero, theme.positive), *values)


class ColourKey(QWidget):
    """Shows what a view's colours mean, right-aligned on one line."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.content: KeyContent = ""
        self._theme = theme
        self.setFont(theme.font(theme.small))

    def sizeHint(self) -> QSize:
        return QSize(0, LINE_HEIGHT)

    def set_content(self, content: KeyContent) -> None:
        if content != self.content:
            self.content = content
            entries = list(content.items())[:_MAX_NAMES] if isinstance(content, Mapping) else []
            row = '<div><font color="{}">■</font> {}</div>'
            self.setToolTip("".join(row.format(colour, escape(name)) for name, colour in entries))
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            match self.content:
                case str(text):
                    self._draw_text_before(painter, self.width(), text)
                case ColourRamp() as ramp:
                    self._paint_ramp(painter, ramp)
                case colours:
                    self._paint_names(painter, colours)

    def _paint_ramp(self, painter: QPainter, ramp: ColourRamp) -> None:
        """Draw a ramp. If space is short the gradient shrinks, since it needs both its labels."""
        right = self._draw_text_before(painter, self.width(), ramp.high)
        spare = right - _GAP - text_width(self, ramp.low) - 1
        left = right - max(_SWATCH_SIZE, min(_RAMP_WIDTH, spare))
        fill = QLinearGradient(left, 0, right, 0)
        for index, colour in enumerate(ramp.colours):
            fill.setColorAt(index / (len(ramp.colours) - 1), QColor(colour))
        painter.fillRect(self._swatch(left, right - left), fill)
        self._draw_text_before(painter, left - _GAP, ramp.low)

    def _paint_names(self, painter: QPainter, colours: Mapping[str, str]) -> None:
        """Draw a swatch per name, leaving the names out if they do not fit."""
        right, entries = float(self.width()), list(colours.items())[:_MAX_NAMES]
        widths = (text_width(self, name) for name, _ in entries)
        names_fit = sum(widths) + len(colours) * (_SWATCH_SIZE + 3 * _GAP) <= right
        if not names_fit:
            right = self._draw_text_before(painter, right, f"{len(colours):,} classes")
        for name, colour in reversed(entries):
            right = self._draw_text_before(painter, right, name) if names_fit else right
            painter.fillRect(self._swatch(right - _SWATCH_SIZE, _SWATCH_SIZE), QColor(colour))
            right -= _SWATCH_SIZE + (2 * _GAP if names_fit else 0)

    def _swatch(self, left: float, width: float) -> QRectF:
        return QRectF(left, (self.height() - _SWATCH_SIZE) // 2, width, _SWATCH_SIZE)

    def _draw_text_before(self, painter: QPainter, right: float, text: str) -> float:
        """Draw text that ends at `right`, and return where the next item to its left may end."""
        box = QRectF(0, 0, right, self.height())
        draw_text(painter, box, text, self._theme.muted, Align.AlignRight)
        return right - text_width(self, text) - _GAP
