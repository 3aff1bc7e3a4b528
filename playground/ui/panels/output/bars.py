"""A list of named values, each written over a horizontal bar."""

from collections.abc import Sequence
from math import isfinite
from typing import NamedTuple

from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QToolTip, QWidget

from playground.data.readers.predictions import Columns
from playground.ui.theme.colours import class_colours
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import tooltip

ROW_PITCH = 21
_GAP, _CORNER_RADIUS = 2, 3
_STRONG_ALPHA, _FAINT_ALPHA = 120, 70


class ValueBar(NamedTuple):
    """One row of a `BarList`."""

    name: str
    text: str
    fraction: float = 0.0
    """The fraction of the width that the bar fills."""
    strong: bool = False
    class_index: int | None = None
    """The class whose colour the bar has."""


class BarList(QWidget):
    """Draws `ValueBar`s. A long name is elided to fit its value, and shown whole in a tooltip."""

    def __init__(self, name: str, theme: Theme) -> None:
        super().__init__()
        self.bars: Sequence[ValueBar] = ()
        self._theme = theme
        self.setAccessibleName(name)
        self.setFixedHeight(0)

    def show_bars(self, bars: Sequence[ValueBar]) -> None:
        if bars != self.bars:
            self.bars = bars
            self.setAccessibleDescription(", ".join(f"{bar.name} {bar.text}" for bar in bars))
            self.setFixedHeight(max(0, ROW_PITCH * len(bars) - _GAP))
            self.update()

    def csv_columns(self) -> Columns:
        names, texts = [bar.name for bar in self.bars], [bar.text for bar in self.bars]
        return {"name": names, "value": texts} if names else {}

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (row := event.pos().y() // ROW_PITCH) < len(self.bars):
            bar = self.bars[row]
            QToolTip.showText(event.globalPos(), tooltip(f"{bar.name}: {bar.text}"), self)
            return True
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for row, bar in enumerate(self.bars):
                track = QRectF(0, row * ROW_PITCH, self.width(), ROW_PITCH - _GAP)
                if track.intersects(event.rect()):
                    self._draw_bar(painter, track, bar)
                    self._draw_text(painter, track, bar)

    def _draw_bar(self, painter: QPainter, track: QRectF, bar: ValueBar) -> None:
        theme = self._theme
        colour = QColor(theme.accent if bar.strong else theme.wire)
        if bar.class_index is not None:
            colour = QColor(class_colours(theme, bar.class_index + 1)[-1])
        colour.setAlpha(_STRONG_ALPHA if bar.strong else _FAINT_ALPHA)
        fraction = min(bar.fraction, 1) if isfinite(bar.fraction) else 0
        painter.setPen(Qt.PenStyle.NoPen)
        for brush, width in ((QColor(theme.canvas), 1), (colour, fraction)):
            painter.setBrush(brush)
            part = QRectF(0, track.top(), width * track.width(), track.height())
            painter.drawRoundedRect(part, _CORNER_RADIUS, _CORNER_RADIUS)

    def _draw_text(self, painter: QPainter, track: QRectF, bar: ValueBar) -> None:
        theme, middle = self._theme, Qt.AlignmentFlag.AlignVCenter
        inside = track.adjusted(theme.gap, 0, -theme.gap, 0)
        painter.setFont(theme.font(theme.compact, bold=bar.strong))
        painter.setPen(QColor(theme.text))
        metrics = painter.fontMetrics()
        width = int(inside.width()) - metrics.horizontalAdvance(bar.text) - theme.gap
        name = metrics.elidedText(" ".join(bar.name.split()), Qt.TextElideMode.ElideMiddle, width)
        painter.drawText(inside, middle | Qt.AlignmentFlag.AlignLeft, name)
        painter.drawText(inside, middle | Qt.AlignmentFlag.AlignRight, bar.text)
