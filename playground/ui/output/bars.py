"""A list of named figures, each written over a bar."""

from collections.abc import Sequence
from math import isfinite
from typing import NamedTuple

from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QToolTip, QWidget

from playground.ui.text import tooltip
from playground.ui.theme import Theme

PITCH = 21
_GAP, _CORNER = 2, 3
_STRONG_ALPHA, _FAINT_ALPHA = 120, 70


class Bar(NamedTuple):
    name: str
    figure: str
    share: float = 0.0
    """How much of the width it fills."""
    strong: bool = False


class Bars(QWidget):
    """A long name gives way to its figure, and is told in full on pointing."""

    def __init__(self, name: str, theme: Theme) -> None:
        super().__init__()
        self.bars: Sequence[Bar] = ()
        self._theme = theme
        self.setAccessibleName(name)
        self.setFixedHeight(0)

    def show_bars(self, bars: Sequence[Bar]) -> None:
        if bars != self.bars:
            self.bars = bars
            self.setAccessibleDescription(", ".join(f"{bar.name} {bar.figure}" for bar in bars))
            self.setFixedHeight(max(0, PITCH * len(bars) - _GAP))
            self.update()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (row := event.pos().y() // PITCH) < len(self.bars):
            bar = self.bars[row]
            QToolTip.showText(event.globalPos(), tooltip(f"{bar.name}: {bar.figure}"), self)
            return True
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for row, bar in enumerate(self.bars):
                track = QRectF(0, row * PITCH, self.width(), PITCH - _GAP)
                if track.intersects(event.rect()):
                    self._fill(painter, track, bar)
                    self._write(painter, track, bar)

    def _fill(self, painter: QPainter, track: QRectF, bar: Bar) -> None:
        theme = self._theme
        colour = QColor(theme.accent if bar.strong else theme.wire)
        colour.setAlpha(_STRONG_ALPHA if bar.strong else _FAINT_ALPHA)
        share = min(bar.share, 1) if isfinite(bar.share) else 0
        painter.setPen(Qt.PenStyle.NoPen)
        for brush, width in ((QColor(theme.canvas), 1), (colour, share)):
            painter.setBrush(brush)
            part = QRectF(0, track.top(), width * track.width(), track.height())
            painter.drawRoundedRect(part, _CORNER, _CORNER)

    def _write(self, painter: QPainter, track: QRectF, bar: Bar) -> None:
        theme, middle = self._theme, Qt.AlignmentFlag.AlignVCenter
        inside = track.adjusted(theme.gap, 0, -theme.gap, 0)
        painter.setFont(theme.font(theme.compact, bold=bar.strong))
        painter.setPen(QColor(theme.text))
        metrics = painter.fontMetrics()
        room = int(inside.width()) - metrics.horizontalAdvance(bar.figure) - theme.gap
        name = metrics.elidedText(" ".join(bar.name.split()), Qt.TextElideMode.ElideMiddle, room)
        painter.drawText(inside, middle | Qt.AlignmentFlag.AlignLeft, name)
        painter.drawText(inside, middle | Qt.AlignmentFlag.AlignRight, bar.figure)
