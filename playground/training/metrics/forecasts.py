"""Scoring a forecast beside the two that need no network: the last value, and a season ago."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean

import numpy as np

from playground.data.forecasting import TimeSeries
from playground.data.source import TARGET_FIELD
from playground.model.planning.plan import Plan
from playground.training.records import ForecastErrors, TargetRmse


def is_forecast(plan: Plan) -> bool:
    """Whether the data is a series, and the network predicts what follows each window."""
    return bool(plan.data.forecast and plan.head and plan.head.field == TARGET_FIELD)


def forecast_errors(
    series: TimeSeries, rows: np.ndarray, steps: Sequence[TargetRmse]
) -> ForecastErrors:
    """Pool the errors of each step ahead, and score the baselines on the same test samples."""
    samples = series.samples("test")

    def rmse(predicted: np.ndarray) -> float:
        return sqrt(np.mean((predicted[rows] - samples.actual[rows]) ** 2))

    seasonal = None if samples.season_ago is None else rmse(samples.season_ago)
    pooled = sqrt(fmean(step.value * step.value for step in steps))
    return ForecastErrors(pooled, rmse(samples.last_value), seasonal)
