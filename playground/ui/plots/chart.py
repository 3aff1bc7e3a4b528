"""A live line chart of several curves over training steps."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QObject, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QToolButton, QWidget

from playground.data.readers.predictions import Columns
from playground.probes.curves import MAX_LAYERS, evenly_spaced, moving_average
from playground.training.records import Curve
from playground.ui.plots import scales
from playground.ui.plots.axes import LINE_HEIGHT, text_width
from playground.ui.plots.comparisons import ComparisonCurve, ComparisonKey
from playground.ui.plots.legend import Dashes, Legend
from playground.ui.plots.scales import AxisScale
from playground.ui.plots.steps import StepAxis
from playground.ui.theme.colours import with_alpha
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import format_number
from playground.ui.widgets.labels import Label
from playground.ui.widgets.layouts import hbox, vbox
from playground.ui.widgets.saving import SaveButton

_FEW_POINTS = 12
_RAW_ALPHA, _BAND_ALPHA = 0.275, 0.2
_DIMMED_OPACITY = 0.15
_MAX_READOUT_LINES = 6
_MIN_POINTS_TO_CLIP, _HEADROOM = 100, 4
_BAND_DECADES = 0.5
_ZOOM_PER_NOTCH = 1.4

ColourPicker = Callable[[Theme, int], Sequence[str]]
"""A function from the theme and a number of curves to their colours."""


class CurveLine:
    """The pyqtgraph items of one curve: a smoothed line over a faint trace of its raw values."""

    def __init__(self, colour: str, dashes: Dashes | None = None) -> None:
        self.raw = pg.PlotCurveItem(pen=pg.mkPen(with_alpha(colour, _RAW_ALPHA)), connect="finite")
        self.raw.setZValue(-0.1)
        # Pens stay one pixel wide: antialiasing anything wider costs more than twice as much.
        pen = pg.mkPen(colour, dash=dashes)
        self.mean = pg.PlotCurveItem(pen=pen, connect="finite", antialias=True)
        self.dots = pg.ScatterPlotItem(size=4, pen=None, brush=colour)
        self.items = (self.mean,) if dashes else (self.raw, self.mean, self.dots)

    def set_data(self, steps: np.ndarray, mean: np.ndarray, extremes: np.ndarray) -> None:
        """Update the line. `extremes` alternates the minimum and maximum behind each point."""
        self.mean.setData(steps, mean)
        self.raw.setData(steps.repeat(2), extremes)
        # After only a few steps the line is too short to see, so the points are marked too.
        finite = np.isfinite(mean)
        few = 0 < np.count_nonzero(finite) <= _FEW_POINTS
        self.dots.setVisible(bool(few))
        if few:
            self.dots.setData(steps[finite], mean[finite])


class CurveBand(CurveLine):
    """A line within a filled band, from the lowest to the highest value at each step."""

    def __init__(self, colour: str) -> None:
        super().__init__(colour)
        self.raw.setPen(None)
        self.raw.setBrush(with_alpha(colour, _BAND_ALPHA))
        self.raw.setFillLevel("enclosed")

    def set_data(self, steps: np.ndarray, mean: np.ndarray, extremes: np.ndarray) -> None:
        super().set_data(steps, mean, extremes)
        low, high = extremes.reshape(-1, 2).T
        known = np.flatnonzero(np.isfinite(low + high))
        there_and_back = np.append(steps[known], steps[known[::-1]])
        self.raw.setData(there_and_back, np.append(low[known], high[known[::-1]]))


class Chart(QWidget):
    """A titled plot with a legend. NaN, infinity, and zero on a log scale leave a gap."""

    def __init__(
        self,
        title: str,
        help: str,
        colours: ColourPicker,
        axis: StepAxis,
        theme: Theme,
        *,
        log: bool = False,
        bands: bool = False,
        from_zero: bool = True,
    ) -> None:
        """With `from_zero`, a linear scale reaches down to zero once the curves come near it."""
        super().__init__()
        self._from_zero = from_zero
        self._make_line = CurveBand if bands else CurveLine
        self._highlighted: str | None = None
        self.help, self.lines = help, dict[str, CurveLine]()
        self.legend, self.plot = Legend(theme), _plot_widget(theme)
        self.key = ComparisonKey(title, theme)
        self.log = QToolButton()
        self.log.setCheckable(True)
        self.log.setChecked(log)
        self.save = SaveButton(lambda: self, lambda: title, self.csv_columns)
        self.crosshair, self.readout = pg.InfiniteLine(), Label(role="readout")
        self._colours, self._axis, self._theme = colours, axis, theme
        self._curves: Mapping[str, Curve] = {}
        self._comparisons: Mapping[str, ComparisonCurve] = {}
        self._total = 0
        self._scales: dict[str, AxisScale] = {}
        self._drag_fraction: float | None = None
        self._lay_out(title)
        self.save.animating.connect(self._hide_later_steps)
        self.plot.viewport().installEventFilter(self)
        for legend in (self.legend, self.key):
            legend.pointer_moved.connect(self._highlight_hovered)
        for signal in (self.log.toggled, self.legend.toggled, self.key.toggled, axis.changed):
            signal.connect(self._draw)
        axis.pointer_moved.connect(self._update_readout)
        theme.changed.connect(self._recolour)
        self._recolour()

    def _lay_out(self, title: str) -> None:
        self.legend.setAccessibleName(f"{title} legend")
        self.plot.setAccessibleName(title)
        self.log.setAccessibleName(f"{title} on a log scale")
        self.log.setText("log")
        self.log.setProperty("role", "quiet")
        self.log.setToolTip("Use a logarithmic scale.")
        self.readout.setParent(self.plot)
        self.readout.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        name = Label(title, "title")
        name.setToolTip(self.help)
        heading = hbox(name, (self.legend, 1), self.log, self.save, spacing=2)
        vbox(heading, self.key, (self.plot, 1), parent=self, spacing=2)

    def show_curves(self, curves: Mapping[str, Curve], total: int = 0) -> None:
        """Show these curves. `total` is their number including any that were left out."""
        previous = list(self._curves), self._total
        self._curves, self._total = curves, max(total, len(curves))
        if previous != (list(curves), self._total):
            self._replace_lines()
        self._draw()

    def show_comparisons(self, comparisons: Sequence[ComparisonCurve]) -> None:
        if comparisons or self._comparisons:
            self._comparisons = {other.name: other for other in comparisons}
            self._replace_lines()
            self._draw()

    @property
    def _all_curves(self) -> dict[str, Curve]:
        return {name: other.curve for name, other in self._comparisons.items()} | dict(self._curves)

    def _is_hidden(self, name: str) -> bool:
        if other := self._comparisons.get(name):
            return other.counterpart in self.legend.hidden or self.key.hides(other)
        return name in self.legend.hidden

    def csv_columns(self) -> Columns:
        rows = [
            (name, *row)
            for name, curve in self._all_curves.items()
            for row in np.column_stack([curve.steps, curve.low, curve.mean, curve.high]).tolist()
        ]
        names = "series", "step", "min", "mean", "max"
        return dict(zip(names, zip(*rows, strict=True), strict=False))

    def _draw(self) -> None:
        if not self.isVisible():
            return
        curves = self._all_curves
        x_scale, window, plotted = self._axis.scale, self._axis.smoothing_window, [np.empty(0)]
        for name, line in self.lines.items():
            curve = curves[name]
            count = 0 if self._is_hidden(name) else len(curve.steps)
            steps, mean = curve.steps[:count], self._to_y(curve.mean[:count])
            extremes = self._to_y(np.column_stack((curve.low, curve.high))[:count].ravel())
            line.set_data(steps, smooth := moving_average(steps, mean, window), extremes)
            plotted += [mean, extremes] if line.raw in line.items else [smooth]
        self._set_scale("bottom", x_scale)
        self._set_scale("left", self._vertical_scale(plotted))
        self._update_readout()

    def _hide_later_steps(self, is_hidden: bool) -> None:
        """In an animation the curves grow. What comes later still sets the scales."""
        later = [name for name, other in self._comparisons.items() if not other.colour]
        for name in self.lines.keys() & later:
            for item in self.lines[name].items:
                item.setVisible(not is_hidden)
        if later and len(later) == len(self._comparisons):
            self.key.setVisible(not is_hidden)

    def _update_readout(self) -> None:
        step = self._axis.hovered_step
        self.crosshair.setVisible(step is not None)
        lines = []
        if step is not None:
            self.crosshair.setValue(step)
            curves, tolerance = self._all_curves, 0.05 * self._axis.scale.length
            visible = [name for name in self.lines if not self._is_hidden(name)]
            for name in evenly_spaced(visible, _MAX_READOUT_LINES):
                if len((curve := curves[name]).steps) and step < curve.steps[-1] + tolerance:
                    index = np.abs(curve.steps - step).argmin()
                    lines.append(f"{name}  {format_number(curve.mean[index], 4)}")
        self.readout.setVisible(bool(lines))
        if lines:
            self.readout.setText("\n".join(lines))
            self.readout.adjustSize()
            on_left = (self._axis.pointer or 0) > 0.5
            self.readout.move(46 if on_left else self.plot.width() - self.readout.width(), 0)

    def showEvent(self, event: object) -> None:
        self._draw()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind, axis = event.type(), self._axis
        if kind == QEvent.Type.Leave:
            axis.set_pointer(None)
        elif isinstance(event, QWheelEvent):
            notches = event.angleDelta().y() / 120
            axis.zoom(_ZOOM_PER_NOTCH**notches, self._fraction_at(event.position()))
        elif kind == QEvent.Type.MouseButtonDblClick:
            axis.show_all()
        elif isinstance(event, QMouseEvent):
            fraction = self._fraction_at(event.position())
            if self._drag_fraction is not None:
                axis.pan(self._drag_fraction - fraction)
            self._drag_fraction = fraction if event.buttons() else None
            axis.set_pointer(fraction)
        return isinstance(event, QMouseEvent | QWheelEvent)

    def _fraction_at(self, point: QPointF) -> float:
        step = self.plot.getViewBox().mapSceneToView(point).x()
        return float(np.clip(self._axis.scale.fraction(step), 0, 1))

    def _recolour(self) -> None:
        self.plot.setBackground(self._theme.panel)
        self.crosshair.setPen(self._theme.wire)
        for side in ("left", "bottom"):
            self.plot.getAxis(side).setTickPen(self._theme.border)
            self.plot.getAxis(side).setTextPen(self._theme.muted)
        self._replace_lines()
        self._draw()

    def highlight(self, name: str | None) -> None:
        """Dim every curve but one."""
        self._highlighted = name
        self._highlight_hovered()

    def _highlight_hovered(self) -> None:
        chosen = {name for name, other in self._comparisons.items() if self.key.points_at(other)}
        if hovered := self.legend.hovered_name() or self._highlighted:
            chosen.add(hovered)
        chosen = {name for name in chosen if not self._is_hidden(name)}
        for name, line in self.lines.items():
            opacity = _DIMMED_OPACITY if chosen and name not in chosen else 1
            for item in line.items:
                item.setOpacity(opacity)

    def _to_y(self, values: np.ndarray) -> np.ndarray:
        """Map values to plot coordinates, with NaN for those that the scale cannot show."""
        with np.errstate(divide="ignore", invalid="ignore"):
            heights = np.log10(values) if self.log.isChecked() else values
        return np.where(np.isfinite(heights), heights, np.nan)

    def _vertical_scale(self, curves: list[np.ndarray]) -> AxisScale:
        """Choose the y range. A linear scale clips brief spikes, which would flatten the rest."""
        heights = np.concatenate(curves)
        (low, high), finite = scales.finite_range(heights), heights[np.isfinite(heights)]
        if self.log.isChecked():
            if self._make_line is CurveBand:  # One choice that blows up must not hide the others.
                _, start = scales.finite_range(np.concatenate([curve[:1] for curve in curves]))
                high = min(high, start + _BAND_DECADES)
            return scales.logarithmic(low if len(finite) else -3, high, 4)
        if low >= 0 and len(finite) > _MIN_POINTS_TO_CLIP:
            start = scales.max_abs(np.concatenate([curve[:1] for curve in curves]))
            high = min(high, _HEADROOM * max(start, np.percentile(finite, 90)) or high)
        from_zero = self._from_zero and 0 <= low <= high / 2 and self._axis.span is None
        return scales.from_zero(high, 5) if from_zero else scales.padded(low, high, 4)

    def _set_scale(self, side: str, scale: AxisScale) -> None:
        if scale != self._scales.get(side):
            self._scales[side] = scale
            self.plot.getAxis(side).setTicks([list(scale.ticks)])
            if side == "left":  # pyqtgraph leaves out a label that is too wide.
                width = text_width(self.legend, *(label for _, label in scale.ticks))
                self.plot.getAxis(side).setWidth(max(42, width + 8))
            set_range = self.plot.setXRange if side == "bottom" else self.plot.setYRange
            set_range(scale.low, scale.high, padding=0.05)

    def _replace_lines(self) -> None:
        """Recreate the lines. If there are too many to read or draw, keep an evenly spaced few."""
        self.plot.clear()
        shown = evenly_spaced(list(self._curves), MAX_LAYERS)
        colours = dict(zip(shown, self._colours(self._theme, len(shown)), strict=False))
        self.lines = {name: self._make_line(colour) for name, colour in colours.items()}
        others = [x for x in self._comparisons.values() if x.colour or x.counterpart in colours]
        for other in others:
            colour = other.colour or colours[other.counterpart]
            self.lines[other.name] = CurveLine(colour, other.dashes)
        items = [item for line in self.lines.values() for item in line.items]
        for item in (*items, self.crosshair):
            self.plot.addItem(item, ignoreBounds=True)
        self.legend.show_names(colours, self._total)
        self.key.show_comparisons(others)


class _ValueAxis(pg.AxisItem):  # type: ignore[misc]
    """An axis with room for its end labels. pyqtgraph leaves out any that reach past its bounds."""

    def boundingRect(self) -> QRectF:
        return QRectF(super().boundingRect()).adjusted(0, -LINE_HEIGHT, 0, LINE_HEIGHT)


def _plot_widget(theme: Theme) -> Any:
    plot = pg.PlotWidget(enableMenu=False, axisItems={"left": _ValueAxis("left")})
    plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    plot.setMouseEnabled(x=False, y=False)
    plot.disableAutoRange()
    plot.hideButtons()
    for side in ("left", "bottom"):
        axis = plot.getAxis(side)
        axis.setPen(QColor(Qt.GlobalColor.transparent))
        axis.setStyle(tickFont=theme.font(theme.small), tickLength=0)
    plot.getPlotItem().layout.setContentsMargins(1, 4, 1, 1)
    plot.getAxis("left").setGrid(160)
    plot.getAxis("left").setWidth(42)
    plot.getAxis("left").setZValue(-1000)
    return plot
