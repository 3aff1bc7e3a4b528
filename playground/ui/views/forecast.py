"""The view of a time series, with its forecast and the baselines over the test period."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainter, QPen

from playground.data.readers.predictions import Columns
from playground.probes.forecast import ForecastProbe, SeriesForecast
from playground.text import format_count
from playground.ui.plots import scales
from playground.ui.plots.axes import LINE_HEIGHT, Align, PlotAxes, draw_line, draw_text
from playground.ui.plots.key import KeyContent
from playground.ui.theme.colours import with_alpha
from playground.ui.views.base import ProbeView
from playground.ui.views.controls import ValueComboBox
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import format_amount

WHOLE, TEST, LATEST = "Whole series", "Test period", "Last 100"
_LATEST_COUNT = 100
_MIN_PIXELS_PER_STEP = 3
"""Until a span is chosen, the view shows the longest that has this much room."""
_TICK_SPACING = 90


class ForecastView(ProbeView[SeriesForecast]):
    """Plots a series over time. Clicking a forecast follows its sample."""

    title = "Forecast"
    help = "Each forecast is made from the true values before it. Click one to follow it."

    def __init__(self, context: ViewContext) -> None:
        self.span = ValueComboBox("Span", (WHOLE, TEST, LATEST))
        self.ahead = ValueComboBox("Steps ahead")
        self._chosen_span: str | None = None
        self.span.activated.connect(lambda: self._choose_span(self.span.value))
        super().__init__(context, self.span.activated, self.ahead.activated)
        self.add_beside_title(self.span)
        self.add_beside_title(self.ahead)
        self.move_key_below_title()
        context.editor.loaded.connect(lambda: self._choose_span(None))

    def _choose_span(self, span: str | None) -> None:
        self._chosen_span = span

    def make_probe(self) -> ForecastProbe:
        return ForecastProbe(self.ahead.value or 1)

    def resizeEvent(self, event: object) -> None:
        self.refresh()

    def refresh(self) -> None:
        if result := self.result:
            forecast = result.series.forecast
            steps, unit = range(1, forecast.horizon + 1), forecast.spacing.name
            self.ahead.set_options({n: f"{format_count(n, unit)} ahead" for n in steps})
            room, count = self.width() / _MIN_PIXELS_PER_STEP, len(result.series.times)
            fitting = (span for span, first in _starts(result).items() if count - first <= room)
            self.span.select(self._chosen_span or next(fitting, LATEST))
        self.ahead.setVisible(self.ahead.count() > 1)
        super().refresh()

    def _colours(self, result: SeriesForecast) -> dict[str, str]:
        _, green, gold, *_ = self.theme.series
        colours = {"forecast": self.theme.accent, "last value": gold, "season ago": green}
        return {"actual": self.theme.text} | {name: colours[name] for name in _forecasts(result)}

    def key_content(self, result: SeriesForecast) -> KeyContent:
        if non_finite := int((~np.isfinite(result.predicted)).sum()):
            return f"{format_count(non_finite, 'forecast')} not finite"
        return self._colours(result)

    def _lines(self, result: SeriesForecast) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The times and values of each line within the span, in the order of drawing."""
        series, first = result.series, _starts(result)[self.span.value]
        is_shown = result.known.indices >= first
        times = series.times[result.known.indices[is_shown]]
        lines = {name: (times, x[is_shown]) for name, x in reversed(_forecasts(result).items())}
        forecast = lines.pop("forecast")
        return lines | {
            "actual": (series.times[first:], series.values[first:]),
            "forecast": forecast,
        }

    def axes(self, result: SeriesForecast) -> PlotAxes:
        lines, spacing = self._lines(result), result.series.forecast.spacing
        first, last = lines["actual"][0][[0, -1]] + np.array([-0.5, 0.5]) * spacing.size
        make_scale = scales.dates if spacing.has_dates else scales.plain_numbers
        x_scale = make_scale(first, last, max(2, int(self.plot_rect.width() // _TICK_SPACING) - 1))
        y_scale = scales.covering(np.concatenate([values for _, values in lines.values()]))
        return PlotAxes.within(self.plot_rect, x_scale, y_scale)

    def paint(self, painter: QPainter, result: SeriesForecast) -> None:
        theme, axes, series = self.theme, self.axes(result), result.series
        start = series.times[series.periods["test"].start] - series.forecast.spacing.size / 2
        period = QRectF(axes.area)
        period.setLeft(max(period.left(), axes.x(start)))
        painter.fillRect(period, with_alpha(theme.accent, 0.08))
        axes.draw(painter, theme)
        label = QRectF(period.left() + 4, period.top(), period.width(), LINE_HEIGHT)
        draw_text(painter, label, "test", theme.muted, Align.AlignLeft)
        colours = self._colours(result)
        for name, (times, values) in self._lines(result).items():
            width = {"forecast": 2, "actual": 1.3}.get(name)
            colour = QColor(colours[name]) if width else with_alpha(colours[name], 0.7)
            draw_line(painter, axes.x(times), axes.y(values), QPen(colour, width or 1))
        for index in np.flatnonzero(result.samples == self.focus.sample):
            time = series.times[result.known.indices[index]]
            if time >= axes.x_scale.low:
                axes.ring(painter, (time, result.predicted[index]), theme.text, 4)

    def _step_at(self, result: SeriesForecast, point: QPointF) -> tuple[int, int | None] | None:
        """The index of the series' nearest value, and that of its forecast if it has one."""
        axes = self.axes(result)
        if not axes.area.contains(point):
            return None
        step = int(np.abs(result.series.times - axes.value_at(point)[0]).argmin())
        return step, next(map(int, np.flatnonzero(result.known.indices == step)), None)

    def describe(self, result: SeriesForecast, point: QPointF) -> str | None:
        if (found := self._step_at(result, point)) is None:
            return None
        (step, index), series = found, result.series
        (time,) = series.forecast.spacing.format(series.times[[step]])
        forecasts = {} if index is None else {k: x[index] for k, x in _forecasts(result).items()}
        others = "".join(f", {name} {format_amount(x)}" for name, x in forecasts.items())
        return f"{time}: {series.forecast.target:.40} {format_amount(series.values[step])}{others}."

    def click(self, result: SeriesForecast, point: QPointF, *, double: bool) -> None:
        if (found := self._step_at(result, point)) and found[1] is not None:
            self.focus.follow_sample(int(result.samples[found[1]]))

    def csv_columns(self, result: SeriesForecast) -> Columns:
        series, known = result.series, result.known
        return {
            "time": series.forecast.spacing.format(series.times[known.indices]),
            "actual": known.actual.tolist(),
            **{name: values.tolist() for name, values in _forecasts(result).items()},
        }


def _forecasts(result: SeriesForecast) -> dict[str, np.ndarray]:
    """The network's forecast and each baseline's, by name."""
    known = result.known
    seasonal = {} if known.season_ago is None else {"season ago": known.season_ago}
    return {"forecast": result.predicted, "last value": known.last_value, **seasonal}


def _starts(result: SeriesForecast) -> dict[str, int]:
    """The index of each span's first value."""
    series = result.series
    latest = max(0, len(series.times) - _LATEST_COUNT)
    return {WHOLE: 0, TEST: series.periods["test"].start, LATEST: latest}
