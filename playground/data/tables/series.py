"""Prepare a table for forecasting: its columns of time, its periods and its windows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from playground.data import splitting
from playground.data.forecasting import Forecast, TimeSeries
from playground.data.readers.cells import TIME_UNIT, name_key
from playground.data.readers.columns import Column
from playground.data.readers.fields import (
    DATE,
    GROUP,
    INPUT,
    NUMBER,
    TARGET,
    TableField,
)
from playground.data.readers.series import SeriesReader, SeriesRows, cut_windows, order_series
from playground.data.readers.times import Spacing, are_dates, time_part
from playground.data.source import SUBSETS, DataArrays
from playground.data.tables.profile import has_ambiguous_dates
from playground.data.tables.row_keys import find_time_column
from playground.errors import UserError
from playground.text import format_count

_Columns = Mapping[str, Column]
_MIN_SAMPLES, _PLAIN_WINDOW, _MAX_TIME_FIELDS = 4, 28, 5
_YEAR = re.compile(r"year|yr", re.I)


def check_roles(fields: Sequence[TableField]) -> TableField:
    """Return the column to forecast, or raise an error if the roles do not suit a forecast."""
    targets = [field for field in fields if field.role == TARGET]
    if len(targets) != 1:
        raise UserError("Choose one column to forecast (--target).")
    if targets[0].kind != NUMBER:
        raise UserError(
            f"A forecast predicts numbers, but {targets[0].name} is a {targets[0].kind}. Choose "
            "another column (--target)."
        )
    if group := next((field for field in fields if field.role == GROUP), None):
        raise UserError(f"A forecast is of one series, so it cannot be grouped by {group.name}.")
    return targets[0]


def find_time_fields(fields: Sequence[TableField], columns: _Columns) -> list[TableField]:
    """Return the column of times, and any that tell its rows apart, such as the month."""
    fields = [field for field in fields if columns[field.name].is_stored]
    (target,) = (field for field in fields if field.role == TARGET)
    rows = np.flatnonzero(columns[target.name].with_missing(target.missing).filled)
    others = [field for field in fields if field is not target]
    # A date is the best clock. A number called "time" need not be one, unless it is in order.
    dated = [f for f in others if f.kind == DATE or (f.kind == NUMBER and _YEAR.fullmatch(f.name))]
    name = find_time_column(
        sorted(dated, key=lambda f: f.kind != DATE), columns, rows, in_order=False
    )
    name = name or find_time_column(others, columns, rows, in_order=True)
    if (first := next((field for field in others if field.name == name), None)) is None:
        return []
    if first.kind == DATE and has_ambiguous_dates(columns[name].with_missing(first.missing)):
        raise UserError(
            f"The dates in {name} could have their day or their month first. Write them as "
            "2024-12-31."
        )
    times = first.numbers(columns[name]).values[rows]
    if first not in dated or len(np.unique(times)) > 0.9 * len(times):
        return [first]
    named = {time_part(field.name): field for field in others if field is not first}
    if "time" in named and columns[named["time"].name].unit != TIME_UNIT:
        del named["time"]
    parts = ["time"] if "time" in named else ["hour", "minute"]
    if first.kind != DATE:
        parts = ["month", "day", *parts] if "month" in named else ["quarter"]
    return [first, *(named[part] for part in parts if part in named)]


def make_reader(
    fields: Sequence[TableField], time: Sequence[str], forecast: Forecast, separator: str = ","
) -> SeriesReader:
    """Return the reader of a series. Exports include it, so it names only the columns in use."""

    def for_reading(field: TableField) -> TableField:
        if field.name in time:
            return replace(field.unfitted(), role=INPUT, units=())
        is_used = field.role in (INPUT, TARGET)
        return replace(field, role=INPUT) if is_used else TableField("", NUMBER, field.role)

    return SeriesReader(
        tuple(map(for_reading, fields)), separator, (), tuple(time), forecast.target,
        forecast.spacing, forecast.window, forecast.horizon,
    )  # fmt: skip


def _periods(count: int, test_fraction: float, horizon: int) -> dict[str, range]:
    """Divide a series' values among the subsets. Each that is held out has a whole horizon."""
    test = count - max(horizon, round(count * test_fraction))
    validation = test - max(horizon, round(test * splitting.VALIDATION_FRACTION))
    periods = range(validation), range(test, count), range(validation, test)
    return dict(zip(SUBSETS, periods, strict=True))


def fit_forecast(
    rows: SeriesRows, time: Sequence[TableField], field: TableField, test_fraction: float,
    window: int | None, horizon: int,
) -> Forecast:  # fmt: skip
    """Find the spacing and the season, and choose a window, from the training period alone."""
    count, target = len(_periods(len(rows.values), test_fraction, horizon)["train"]), field.name
    if count < (needed := (window or 2) + horizon + _MIN_SAMPLES - 1):
        shorter = ", or choose a shorter window (--window) or horizon (--horizon)"
        raise UserError(
            f"{target} has {format_count(len(rows.values), 'value')}, which leaves {count:,} for "
            f"training. To forecast {format_count(horizon, 'step')} from {window or 2:,} takes at "
            f"least {needed:,}. Give it more rows{shorter if window or horizon > 1 else ''}."
        )
    spacing = Spacing.detect(rows.times[:count], are_dates(time)) if time else Spacing()
    season = spacing.season if (spacing.season or 0) <= count else None
    window = window or _choose_window(count - horizon, season)
    return Forecast(target, window, horizon, season, spacing)


def _choose_window(room: int, season: int | None) -> int:
    """Choose a window that leaves most of `room` steps to be the ends of training samples.

    It is whole seasons and one step more, which shows how the series moved at this point before.
    """
    plain = max(2, min(_PLAIN_WINDOW, room // 4))
    if not season or 3 * (season + 1) > 2 * room:
        return plain
    return max(1, plain // season) * season + 1


def make_series(rows: SeriesRows, forecast: Forecast, test_fraction: float) -> TimeSeries:
    """Place the samples in a series. Raises an error if gaps leave a subset without any."""
    periods = _periods(len(rows.values), test_fraction, forecast.horizon)
    series = TimeSeries(
        forecast, rows.times, rows.values, forecast.spacing.steps(rows.times), periods
    )
    for subset in SUBSETS:
        if not series.origins(subset).size:
            raise UserError(
                f"{forecast.target} has so many gaps that its {subset} period has no "
                f"{forecast.horizon + 1:,} values in a row. Fill them in, or choose a shorter "
                "horizon (--horizon)."
            )
    return series


def describe_series(series: TimeSeries, time: Sequence[TableField]) -> list[str]:
    """Return remarks on how a series is ordered and spaced, and on its gaps."""
    forecast, names = series.forecast, ", ".join(field.name for field in time)
    spacing = forecast.spacing
    if not time:
        notes = ["It has no dates, so its rows are taken as equal steps, from earliest to latest."]
    elif not spacing.is_even:
        notes = [f"The times in {names} are uneven, so each row counts as one step."]
    else:
        season = f"a season of {forecast.season}" if forecast.season else "no known season"
        steps = "even steps" if spacing.name == "step" else f"a row for each {spacing.name}"
        steps += "" if "0" not in spacing.weekdays else f", {spacing.weekdays.count('1')} a week"
        notes = [f"By {names}, it has {steps}, and {season}."]
    if missing := int(series.steps[-1]) + 1 - len(series.steps):
        notes.append(
            f"{forecast.target} is missing at {format_count(missing, 'step')}. A window has the "
            "value before in its place, and no forecast of it is trained on or scored."
        )
    return notes


def load_windows(
    reader: SeriesReader, columns: _Columns, rows: SeriesRows, series: TimeSeries
) -> DataArrays:
    """Cut a series into samples, scaled as its reader scales new ones."""
    features = reader.encode_steps(columns, rows.rows)
    arrays: list[np.ndarray] = []
    for subset in SUBSETS:
        ends = series.origins(subset)
        arrays.append(cut_windows(features, series.steps, ends, reader.window))
        arrays.append(features[ends[:, None] + np.arange(1, reader.horizon + 1), 0])
    return DataArrays(*arrays, series=series)


def time_keys(series: TimeSeries) -> tuple[splitting.Keys, splitting.Keys]:
    """Hash the times of the training period, and the later ones. The window has no part in it."""
    salt = splitting.keys_of_texts([name_key(series.forecast.target)])
    keys = splitting.mix_bits(splitting.keys_of_numbers(series.times) ^ salt)
    end = series.periods["train"].stop
    return keys[:end], keys[end:]


def is_plain_series(fields: Sequence[TableField], columns: _Columns) -> tuple[bool, list[str]]:
    """Return whether a table is only times and a number for each. If it nearly is, say why not."""
    inputs = [field for field in fields if field.role == INPUT]
    targets = [field for field in fields if field.role == TARGET]
    if [field.kind for field in targets] != [NUMBER] or len(inputs) > _MAX_TIME_FIELDS:
        return False, []
    try:
        time = find_time_fields(fields, columns)
        if is_plain := bool(time) and all(field in time for field in inputs):
            order_series(time, targets[0], columns)
    except UserError as error:
        return False, [f"It is not forecast. {error}"] if len(inputs) < 2 else []
    return is_plain, []
