"""The probe of a time series and its forecasts."""

from dataclasses import dataclass

import numpy as np

from playground.data.forecasting import ForecastSamples, TimeSeries
from playground.probes.base import Probe, ProbeContext
from playground.probes.results import scored_batches
from playground.training import prediction
from playground.training.metrics.forecasts import is_forecast
from playground.training.weights import to_numpy

_MAX_SAMPLES = 5000


@dataclass(frozen=True)
class SeriesForecast:
    """A series, and what was forecast for its test period from some steps before."""

    series: TimeSeries
    ahead: int
    samples: np.ndarray
    """The index of each forecast in the test set. Of a very long period, these are the latest."""
    known: ForecastSamples
    """The targets and the baselines, with one value for each forecast."""
    predicted: np.ndarray


@dataclass(frozen=True)
class ForecastProbe(Probe[SeriesForecast]):
    """Forecasts the test period, in the series' own units."""

    ahead: int = 1
    """How many steps ahead. It is limited to the horizon."""

    def compute(self, context: ProbeContext) -> SeriesForecast | None:
        plan, series = context.plan, context.trainer.data.dataset.series
        if series is None or not is_forecast(plan):
            return None
        rows = np.arange(plan.data.test_size)[-_MAX_SAMPLES:]
        column = min(self.ahead, series.forecast.horizon) - 1
        outputs = np.concatenate([to_numpy(output) for output, _ in scored_batches(context, rows)])
        predicted = prediction.in_own_units(plan, outputs.astype(np.float64))[:, column]
        indices, actual, last_value, season_ago = series.samples("test")
        known = ForecastSamples(
            indices[rows, column], actual[rows, column], last_value[rows, column],
            None if season_ago is None else season_ago[rows, column],
        )  # fmt: skip
        return SeriesForecast(series, column + 1, rows, known, predicted)
