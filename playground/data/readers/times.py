"""The time of each row of a series, the spacing of those times, and the times that come next."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite

import numpy as np

from playground.data.readers.columns import Column
from playground.data.readers.fields import CATEGORY, DATE, TableField
from playground.errors import UserError

_DAY_SECONDS, _MONTH_DAYS = 86_400, 365.25 / 12
_MONTH_NAMES = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_ZONE = re.compile(
    r":\d\d(\.\d+)? ?(?P<zone>Z|(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)\s*$"
)
_WHOLE_WEEK = "1111111"
_MAX_SEASON = 288
"""A day is the season of steps of five minutes or more, and an hour that of shorter ones."""
_TIME_PARTS = {
    "quarter": "quarter|qtr", "month": "mo?nth", "day": "day", "hour": "hour|hr",
    "minute": "min(ute)?", "time": "time",
}  # fmt: skip
_PART_DAYS = {"day": 1, "hour": 1 / 24, "minute": 1 / 1440, "time": 1 / _DAY_SECONDS}
_NAMED_STEPS = {1: "second", 60: "minute", 3600: "hour", 86_400: "day", 604_800: "week"}


def time_part(name: str) -> str:
    """Return which part of a date a column of this name holds, such as "month", or else ""."""
    return next(
        (part for part, names in _TIME_PARTS.items() if re.fullmatch(names, name, re.I)), ""
    )


def are_dates(fields: Sequence[TableField]) -> bool:
    """Return whether `read_times` gives days since 1970 for these fields, and not plain numbers."""
    return len(fields) > 1 or any(field.kind == DATE for field in fields)


def read_times(fields: Sequence[TableField], columns: Sequence[Column]) -> np.ndarray:
    """Return each row's time, or NaN. Further fields add their `time_part` to a date or a year."""
    times = fields[0].numbers(columns[0]).values
    if len(fields) == 1:
        return times
    pairs = zip(fields[1:], columns[1:], strict=True)
    parts = {time_part(field.name): _part_values(field, column) for field, column in pairs}
    if fields[0].kind != DATE:
        month = parts["month"] - 1 if "month" in parts else 3 * (parts.get("quarter", 1) - 1)
        months = 12 * (times - 1970) + month
        starts = np.nan_to_num(months).astype("datetime64[M]").astype("datetime64[D]")
        times = np.where(np.isnan(months), np.nan, starts.astype(np.float64)) - ("day" in parts)
    offsets = (parts[part] * days for part, days in _PART_DAYS.items() if part in parts)
    return np.asarray(times + sum(offsets))


def _part_values(field: TableField, column: Column) -> np.ndarray:
    if field.kind != CATEGORY:
        return field.numbers(column).values
    codes, labels = column.categories()
    names = {name: n for n, name in enumerate(_MONTH_NAMES, 1)} | {f"q{n}": n for n in (1, 2, 3, 4)}
    numbers = [int(x) if x.isdecimal() else names.get(x[:3].lower(), np.nan) for x in labels]
    return np.array([*numbers, np.nan]).take(codes)


def to_datetimes(days: np.ndarray) -> np.ndarray:
    """Convert days since 1970 to NumPy's dates, to the millisecond."""
    return np.asarray(np.rint(days * (1000 * _DAY_SECONDS)).astype("datetime64[ms]"))


@dataclass(frozen=True)
class Spacing:
    """How far apart the steps of a series are."""

    size: float = 1.0
    """The time from one step to the next, in days if the times are dates."""
    has_dates: bool = False
    weekdays: str = _WHOLE_WEEK
    """For daily steps, a 1 for each day from Monday on that is a step: 1111100 for working days."""
    is_even: bool = True
    """Whether the times keep to `size`. If not, each row is one step after the row before it."""
    has_years: bool = False
    """Whether the times are plain numbers that could be years, such as 1949.083."""

    def __post_init__(self) -> None:
        is_week = re.fullmatch("[01]{7}", self.weekdays) and "1" in self.weekdays
        if not (is_week and isfinite(self.size) and self.size > 0):
            raise UserError("The steps of a series need a size above 0, and a day of the week.")

    @classmethod
    def detect(cls, times: np.ndarray, has_dates: bool) -> "Spacing":
        """Find the spacing of at least two rising times, some of which may be missing."""
        gaps = np.diff(times)
        size = float(np.quantile(gaps, 0.5, method="lower"))
        if has_dates and size * _DAY_SECONDS >= 0.5:
            size = round(size * _DAY_SECONDS) / _DAY_SECONDS
        steps = gaps / size
        is_even = bool(np.mean((abs(steps - np.rint(steps)) < 0.15) & (steps > 0.5)) >= 0.9)
        weekdays = _WHOLE_WEEK
        if has_dates and is_even and size == 1 and times[-1] - times[0] >= 21:
            seen = set(((np.floor(times) + 3) % 7).tolist())  # 1970 began on a Thursday.
            weekdays = "".join("01"[day in seen] for day in range(7))
        has_years = bool(not has_dates and 1000 <= times[0] <= times[-1] < 2200)
        return cls(size, has_dates, weekdays, is_even, has_years)

    @property
    def months(self) -> int:
        """The number of calendar months in a step, or 0 if steps are not counted in those."""
        months = self.size / _MONTH_DAYS
        return round(months) if self.has_dates and abs(months - round(months)) < 0.05 else 0

    @property
    def season(self) -> int | None:
        """The number of steps in the calendar's shortest cycle: a year, week, day or hour."""
        if not self.is_even:
            return None
        if not self.has_dates:
            return next(
                (n for n in (4, 12, 52) if self.has_years and abs(n * self.size - 1) < 0.05), None
            )
        if self.size == 1:
            return self.weekdays.count("1")
        if self.months:
            steps = 12 / self.months
        elif self.size > 1:
            steps = 364 / self.size
        else:
            steps = 1 / self.size if round(1 / self.size) <= _MAX_SEASON else 1 / 24 / self.size
        is_whole = abs(steps - round(steps)) < 1e-6
        return round(steps) if is_whole and 2 <= round(steps) <= _MAX_SEASON else None

    @property
    def name(self) -> str:
        """What one step is called: "month", "hour", or just "step"."""
        if not (self.has_dates and self.is_even):
            return "step"
        by_months = {1: "month", 3: "quarter", 12: "year"}.get(self.months)
        return by_months or _NAMED_STEPS.get(round(self.size * _DAY_SECONDS), "step")

    def steps(self, times: np.ndarray) -> np.ndarray:
        """Number rising times by their steps from the first. A gap skips numbers."""
        if not self.is_even:
            return np.arange(len(times))
        if self.weekdays == _WHOLE_WEEK:
            gaps = np.rint(np.diff(times) / (self.months * _MONTH_DAYS or self.size))
        else:
            days = to_datetimes(times).astype("datetime64[D]")
            gaps = np.busday_count(days[:-1], days[1:], self.weekdays)
        return np.append(0, np.cumsum(gaps.clip(1, 2**32).astype(np.int64)))

    def following(self, times: np.ndarray, count: int) -> np.ndarray:
        """Return the times of the `count` steps that follow these."""
        ahead, last = np.arange(1, count + 1), times[-1]
        if not self.months and self.weekdays == _WHOLE_WEEK:
            return np.asarray(last + ahead * self.size)
        days = to_datetimes(times[-12:]).astype("datetime64[D]")
        if self.months:
            months = days.astype("datetime64[M]")
            later = months[-1] + ahead * self.months
            # After 28 February comes 31 March, if the months before it were dated by their ends.
            ends = (later + 1).astype("datetime64[D]") - 1
            is_end = (days + 1).astype("datetime64[M]") != months
            day = 30 if is_end.all() else (days - months)[-2 if is_end[-1] else -1 :].max()
            dates = np.minimum(later.astype("datetime64[D]") + day, ends)
        else:
            dates = np.busday_offset(days[-1], ahead, "backward", self.weekdays)
        return np.asarray(last + (dates - days[-1]).astype(np.float64))

    def format(self, times: np.ndarray, like: str = "") -> list[str]:
        """Write times as text: dates in ISO 8601, with a time of day only if they need one.

        Dates are read as UTC. If the cell `like` has a time zone, they are written in that.
        """
        if not self.has_dates:
            return [f"{time:.12g}" for time in times.tolist()]
        if zone := _ZONE.search(like):
            minutes = 60 * int(zone["hours"] or 0) + int(zone["minutes"] or 0)
            local = to_datetimes(times + (-minutes if zone["sign"] == "-" else minutes) / 1440)
            return [f"{date}{zone['zone']}" for date in local.astype("datetime64[s]")]
        dates = to_datetimes(times)
        units = ("D", "m", "s", "ms") if self.size >= 1 else ("m", "s", "ms")
        exact = (dates.astype(f"datetime64[{unit}]") for unit in units)
        return [str(date).replace("T", " ") for date in next(x for x in exact if all(x == dates))]
