"""What is known about a time series whose samples are windows, and the baselines that it gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from playground.data.readers.series import latest_at
from playground.data.readers.times import Spacing
from playground.errors import UserError

MAX_STEPS = 10_000


@dataclass(frozen=True)
class Forecast:
    """The task of predicting the next `horizon` values of `target` from the last `window` steps.

    A sample's input is window×features, with the target as its first feature. Inputs and targets
    have the same scale, which is that of each of the description's `target_scales`.
    """

    target: str
    window: int
    horizon: int
    season: int | None
    """The number of steps in a season, if the dates suggest one and training has a whole one."""
    spacing: Spacing

    def __post_init__(self) -> None:
        if not all(1 <= n <= MAX_STEPS for n in (self.window, self.horizon, self.season or 1)):
            raise UserError(f"A window, a horizon and a season have 1 to {MAX_STEPS:,} steps.")


class ForecastSamples(NamedTuple):
    """The samples of one subset, in order. Each array is samples×horizon, in the series' units."""

    indices: np.ndarray
    """Where each target is in the series' `times` and `values`."""
    actual: np.ndarray
    last_value: np.ndarray
    """The forecast that nothing changes after the window."""
    season_ago: np.ndarray | None
    """The forecast that the window's last season repeats. NaN where that precedes the series."""


@dataclass(frozen=True)
class TimeSeries:
    """The known values of a series, in time order, and the place of each sample in it."""

    forecast: Forecast
    times: np.ndarray
    """Days since 1970 if the spacing `has_dates`, and otherwise plain numbers, such as years."""
    values: np.ndarray
    steps: np.ndarray
    """The number of each value's step. Where values are missing, it skips numbers."""
    periods: Mapping[str, range]
    """The indices of the values in each subset."""

    def origins(self, subset: str) -> np.ndarray:
        """Return the index at which each sample's window ends.

        A sample belongs to the subset that holds all of its targets, none of which may be missing.
        Its window may reach back into an earlier subset, but never into a later one.
        """
        period, horizon = self.periods[subset], self.forecast.horizon
        ends = np.arange(max(0, period.start - 1), period.stop - horizon)
        is_whole = self.steps[ends + horizon] - self.steps[ends] == horizon
        return np.asarray(ends[is_whole & (self.steps[ends] >= self.forecast.window - 1)])

    def samples(self, subset: str) -> ForecastSamples:
        """Return the targets of a subset's samples, and what the baselines forecast for them."""
        origins, ahead = self.origins(subset)[:, None], np.arange(1, self.forecast.horizon + 1)
        indices, season_ago = origins + ahead, None
        if season := self.forecast.season:
            earlier = latest_at(self.steps, self.steps[origins] + (ahead - 1) % season + 1 - season)
            season_ago = np.where(earlier < 0, np.nan, self.values[earlier])
        last_value = self.values[origins].repeat(len(ahead), 1)
        return ForecastSamples(indices, self.values[indices], last_value, season_ago)
