"""One live plot of several curves over steps."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from playground.training.views import Curve
from playground.ui.labels import Label
from playground.ui.plots import scales
from playground.ui.plots.legend import Legend
from playground.ui.plots.scales import Scale
from playground.ui.theme import Theme

_FEW_POINTS = 12
_LEAST_STEPS = 10
_SPREAD_ALPHA = 70
_DIMMED = 0.15
_MOST_LINES = 32

Colouring = Callable[[Theme, int], Sequence[str]]
"""Gives the colours for so many curves."""


class Line:
    """A curve's mean, over a faint trace of how far the steps behind each point spread."""

    def __init__(self, colour: str) -> None:
        faint = QColor(colour)
        faint.setAlpha(_SPREAD_ALPHA)
        self.spread = pg.PlotCurveItem(pen=pg.mkPen(faint), connect="finite")
        self.spread.setZValue(-0.1)
        # Pens stay one pixel wide: antialiasing anything wider costs more than twice as much.
        self.mean = pg.PlotCurveItem(pen=pg.mkPen(colour), connect="finite", antialias=True)
        self.dots = pg.ScatterPlotItem(size=4, pen=None, brush=colour)
        self.items = (self.spread, self.mean, self.dots)

    def show(self, steps: NDArray[Any], mean: NDArray[Any]) -> None:
        self.mean.setData(steps, mean)
        # The first steps, taken by hand, would be too short a line to see.
        drawn = np.isfinite(mean)
        few = 0 < np.count_nonzero(drawn) <= _FEW_POINTS
        self.dots.setVisible(bool(few))
        if few:
            self.dots.setData(steps[drawn], mean[drawn])


class Chart(QWidget):
    """Values that a scale has no place for (NaN, infinity, or zero on a log scale) leave a gap."""

    def __init__(
        self, title: str, explanation: str, colours: Colouring, theme: Theme, *, log: bool
    ) -> None:
        super().__init__()
        self.lines: dict[str, Line] = {}
        self.legend = Legend(theme)
        self.plot = _plot_widget(theme)
        self.legend.setAccessibleName(f"{title} legend")
        self.plot.setAccessibleName(title)
        self._colours, self._theme, self._log = colours, theme, log
        self._shown: tuple[Mapping[str, Curve], int] = ({}, 0)
        self._names: list[str] = []
        self._scales: dict[str, Scale] = {}

        name = Label(title, "title")
        name.setToolTip(explanation)
        heading = QHBoxLayout()
        heading.addWidget(name)
        heading.addWidget(self.legend, 1)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(2)
        column.addLayout(heading)
        column.addWidget(self.plot, 1)
        self.legend.pointer_moved.connect(self._single_out)
        theme.changed.connect(self._recolour)
        self._recolour()

    def show_curves(self, curves: Mapping[str, Curve], step: int) -> None:
        self._shown = curves, step
        if list(curves) != self._names:
            self._replace_lines(list(curves))
        heights = [np.empty(0)]
        for name, line in self.lines.items():
            curve = curves[name]
            heights.append(self._heights(curve.mean))
            line.show(curve.steps, heights[-1])
            if not self._log:
                heights.append(self._heights(np.column_stack((curve.low, curve.high)).ravel()))
                line.spread.setData(curve.steps.repeat(2), heights[-1])
        self._set_scale("bottom", scales.linear(max(step, _LEAST_STEPS), 5))
        self._set_scale("left", self._vertical_scale(np.concatenate(heights)))

    def _recolour(self) -> None:
        self.plot.setBackground(self._theme.panel)
        for side in ("left", "bottom"):
            self.plot.getAxis(side).setTickPen(self._theme.border)
            self.plot.getAxis(side).setTextPen(self._theme.muted)
        self._replace_lines(self._names)
        self.show_curves(*self._shown)

    def _single_out(self) -> None:
        pointed = self.legend.pointed()
        for name, line in self.lines.items():
            for item in line.items:
                item.setOpacity(1 if pointed in (None, name) else _DIMMED)

    def _heights(self, values: NDArray[Any]) -> NDArray[Any]:
        with np.errstate(divide="ignore", invalid="ignore"):
            heights = np.log10(values) if self._log else values
        return np.where(np.isfinite(heights), heights, np.nan)

    def _vertical_scale(self, heights: NDArray[Any]) -> Scale:
        heights = heights[np.isfinite(heights)]
        if not self._log:
            return scales.linear(float(heights.max(initial=0)), 5)
        least, greatest = (heights.min(), heights.max()) if heights.size else (-3, 0)
        return scales.logarithmic(least, greatest, 4)

    def _set_scale(self, side: str, scale: Scale) -> None:
        if scale != self._scales.get(side):
            self._scales[side] = scale
            self.plot.getAxis(side).setTicks([list(scale.ticks)])
            set_range = self.plot.setXRange if side == "bottom" else self.plot.setYRange
            set_range(scale.low, scale.high, padding=0.05)

    def _replace_lines(self, names: list[str]) -> None:
        """Of more than the eye or the frame rate can take, some are drawn, evenly spaced."""
        self.plot.clear()
        self._names = names
        places = np.linspace(0, len(names) - 1, min(len(names), _MOST_LINES)).round()
        drawn = [names[int(place)] for place in places]
        colours = dict(zip(drawn, self._colours(self._theme, len(drawn)), strict=False))
        self.lines = {name: Line(colour) for name, colour in colours.items()}
        for line in self.lines.values():
            for item in line.items:
                self.plot.addItem(item, ignoreBounds=True)
        self.legend.show_names(colours, len(names))


def _plot_widget(theme: Theme) -> Any:
    plot = pg.PlotWidget(enableMenu=False)
    plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    plot.setMouseEnabled(x=False, y=False)
    plot.disableAutoRange()
    plot.hideButtons()
    for side in ("left", "bottom"):
        axis = plot.getAxis(side)
        axis.setPen(QColor(Qt.GlobalColor.transparent))
        axis.setStyle(tickFont=theme.font(theme.small), tickLength=0)
    # The labels at the ends of the scale reach past the axis, and would be left out of a low plot.
    plot.getAxis("left").setStyle(hideOverlappingLabels=False)
    plot.getPlotItem().layout.setContentsMargins(1, 4, 1, 1)
    plot.getAxis("left").setGrid(160)
    plot.getAxis("left").setWidth(42)
    plot.getAxis("left").setZValue(-1000)
    return plot
