"""The names of a plot's curves, each in its curve's colour."""

import html
from collections.abc import Mapping

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from playground.ui.theme import Theme

_LONGEST_NAME = 90


class Legend(QWidget):
    """One line. Names that do not fit are counted instead, and the tooltip has them all."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.colours: Mapping[str, str] = {}
        self._theme = theme
        self.setFont(theme.font(theme.small))

    def show_names(self, colours: Mapping[str, str]) -> None:
        self.colours = colours
        lines = (f'<div style="color:{c}">{html.escape(name)}</div>' for name, c in colours.items())
        self.setToolTip("".join(lines))
        self.update()

    def entries(self) -> list[tuple[str, str]]:
        """The words that fit, and their colours."""
        elide = self.fontMetrics().elidedText
        shown = [
            (elide(name, Qt.TextElideMode.ElideMiddle, _LONGEST_NAME), colour)
            for name, colour in self.colours.items()
        ]
        rest: list[tuple[str, str]] = []
        while shown and self._width(shown + rest) > self.width():
            shown.pop()
            rest = [(f"+{len(self.colours) - len(shown)}", self._theme.muted)]
        return shown + rest

    def paintEvent(self, event: QPaintEvent) -> None:
        entries = self.entries()
        left = self.width() - self._width(entries)
        with QPainter(self) as painter:
            for text, colour in entries:
                width = self._width([(text, colour)])
                painter.setPen(QColor(colour))
                place = QRect(left, 0, width, self.height())
                painter.drawText(
                    place, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, text
                )
                left += width

    def _width(self, entries: list[tuple[str, str]]) -> int:
        metrics = self.fontMetrics()
        return sum(metrics.horizontalAdvance(text) + self._theme.gap + 1 for text, _ in entries)
