"""The legend of a chart."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import QLineF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen

from playground.text import format_count
from playground.ui.plots.axes import Align, draw_text, text_width
from playground.ui.plots.hover import HoverWidget
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import tooltip

_BAND_FRACTION, _MIN_BAND_WIDTH, _MAX_SWATCH_WIDTH, _BAND_HEIGHT = 0.45, 24, 10, 8
_SAMPLE_WIDTH = 20

Dashes = Sequence[float]
"""The lengths of a line's strokes and gaps, in turn."""


class Legend(HoverWidget):
    """A line of curve names in their colours, or a compact band of colours if they do not fit.

    Hovering over the band names a curve. A click hides a curve, or shows it again.
    """

    toggled = Signal()

    def __init__(self, theme: Theme, noun: str = "curve") -> None:
        super().__init__()
        self._noun = noun
        self.dashes: Mapping[str, Dashes] = {}
        """The names that follow a sample of their line."""
        self.colours: Mapping[str, str] = {}
        self.summary = ""
        self.hidden: set[str] = set()
        self._theme = theme
        self.clicked.connect(self._toggle)
        self.setFont(theme.font(theme.small))

    def show_names(self, colours: Mapping[str, str], total: int) -> None:
        """List these curves. `total` is their number including any that are not drawn."""
        self.colours, count = colours, len(colours)
        self.summary = (
            format_count(total, self._noun) if count == total else f"{count} of {total:,}"
        )
        self.updateGeometry()
        self.update()

    def sizeHint(self) -> QSize:
        """Ask for no width, so that a long legend turns into a band and widens nothing."""
        return QSize(0, self.fontMetrics().height())

    @property
    def full_width(self) -> int:
        return sum(map(self._width, self.colours))

    @property
    def is_compact(self) -> bool:
        many = len(self.colours) > len(self._theme.series)
        return many or self.full_width > self.width()

    def entry_rects(self) -> dict[str, QRectF]:
        """Return the rectangle of each curve's name or swatch."""
        if self.colours and self.is_compact:
            band = min(self.width() * _BAND_FRACTION, self.width() - self._width(self.summary))
            swatch = min(_MAX_SWATCH_WIDTH, max(band, _MIN_BAND_WIDTH) / len(self.colours))
            widths = [swatch] * len(self.colours)
        else:
            widths = [self._width(name) for name in self.colours]
        left, rects = self.width() - sum(widths), {}
        for name, width in zip(self.colours, widths, strict=True):
            rects[name] = QRectF(left, 0, width, self.height())
            left += width
        return rects

    def hovered_name(self) -> str | None:
        for name, rect in self.entry_rects().items():
            if self.pointer is not None and rect.contains(self.pointer):
                return name
        return None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        hint = f"In order, from first to last. Point at a colour to highlight its {self._noun}."
        self.setToolTip(tooltip(self.hovered_name() or hint) if self.is_compact else "")

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self.colours and self.is_compact:
                self._paint_band(painter)
                return
            for name, rect in self.entry_rects().items():
                font = self.font()
                font.setStrikeOut(name in self.hidden)
                painter.setFont(font)
                draw_text(painter, rect, name, self._colour(name), Align.AlignRight)
                if name in self.dashes:
                    self._paint_sample(painter, name, rect)

    def _paint_sample(self, painter: QPainter, name: str, rect: QRectF) -> None:
        pen = QPen(QColor(self._colour(name)), 1, c=Qt.PenCapStyle.FlatCap)
        pen.setDashPattern(list(self.dashes[name]))
        painter.setPen(pen)
        left, y = rect.left() + self._theme.gap, rect.center().y() + 1
        painter.drawLine(QLineF(left, y, left + _SAMPLE_WIDTH - 3, y))

    def _colour(self, name: str) -> str:
        return self._theme.disabled if name in self.hidden else self.colours[name]

    def _toggle(self) -> None:
        if name := self.hovered_name():
            self.hidden ^= {name}
            self.toggled.emit()

    def _paint_band(self, painter: QPainter) -> None:
        rects, hovered = self.entry_rects(), self.hovered_name()
        for name, rect in rects.items():
            inset = 0 if name == hovered else (self.height() - _BAND_HEIGHT) / 2
            painter.fillRect(rect.adjusted(0, inset, 0, -inset), QColor(self._colour(name)))
        available = round(next(iter(rects.values())).left()) - self._theme.gap
        text = hovered or (self.summary if text_width(self, self.summary) <= available else "")
        text = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, available)
        colour = self._theme.text if hovered else self._theme.muted
        draw_text(painter, QRectF(0, 0, available, self.height()), text, colour, Align.AlignRight)

    def _width(self, name: str) -> int:
        sample = _SAMPLE_WIDTH if name in self.dashes else 0
        return sample + text_width(self, name) + self._theme.gap + 1
