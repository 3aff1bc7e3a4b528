"""A table as a time series, and the windows of it from which a network forecasts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from playground.data.readers.columns import Column
from playground.data.readers.conversion import as_iso_dates
from playground.data.readers.fields import DATE, TableField, encode_columns
from playground.data.readers.new_rows import TableReader
from playground.data.readers.predictions import NewSamples
from playground.data.readers.times import Spacing, are_dates, read_times
from playground.errors import UserError

_MAX_REPEATED_TIMES = 0.02
"""The fraction of the rows that may repeat a time with another value, as when clocks go back."""
_CENTURY_JUMP_DAYS = 90 * 365


class SeriesRows(NamedTuple):
    """The rows of a table that have a time and a value, from the earliest to the latest."""

    rows: np.ndarray
    times: np.ndarray
    values: np.ndarray
    notes: list[str]


def order_series(
    time: Sequence[TableField], target: TableField, columns: Mapping[str, Column]
) -> SeriesRows:
    """Sort a table's rows by the fields of their `time`. With none, they keep their order."""
    values, notes = target.numbers(columns[target.name]).values, list[str]()
    if not time:
        rows = np.flatnonzero(~np.isnan(values))
        return SeriesRows(rows, rows + 1.0, values[rows], notes)
    name, times = time[0].name, read_times(time, [columns[field.name] for field in time])
    if undated := np.count_nonzero(np.isnan(times) & ~np.isnan(values)):
        notes.append(f"{undated:,} of the rows have no {name}, and are left out.")
    rows = np.flatnonzero(~np.isnan(times) & ~np.isnan(values))
    if "%y" in time[0].date_format and (abs(np.diff(times[rows])) > _CENTURY_JUMP_DAYS).any():
        raise UserError(f"The years of {name} do not show their century. Give them four digits.")
    rows = rows[np.argsort(times[rows], kind="stable")]
    repeats = np.flatnonzero(np.diff(times[rows]) == 0) + 1
    clashes = repeats[values[rows[repeats]] != values[rows[repeats - 1]]]
    if len(clashes) > _MAX_REPEATED_TIMES * len(rows):
        example = Spacing(has_dates=are_dates(time)).format(times[rows[clashes[:1]]])[0]
        raise UserError(
            f"A forecast needs one row for each time, but {len(clashes):,} rows repeat a value of "
            f"{name}, such as {example}. If it holds several series, as of several shops, keep the "
            "rows of one, or add them up for each time."
        )
    if repeats.size:
        notes.append(f"{len(repeats):,} of the rows repeat a value of {name}. The first is used.")
    rows = np.delete(rows, repeats)
    return SeriesRows(rows, times[rows], values[rows], notes)


def latest_at(steps: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the index of the latest of `steps` up to each wanted one, or −1 before the first.

    So a gap is filled with the value before it. Interpolating would use a later one.
    """
    return np.asarray(np.searchsorted(steps, wanted, "right") - 1)


def cut_windows(features: np.ndarray, steps: np.ndarray, ends: np.ndarray, size: int) -> np.ndarray:
    """Return the windows of `size` steps that end with the rows `ends`, as N×size×features."""
    return np.asarray(features[latest_at(steps, steps[ends, None] + np.arange(1 - size, 1))])


@dataclass(frozen=True)
class SeriesReader(TableReader):
    """Reads a series as one sample: its latest window. Its `columns` are the times to forecast."""

    time: tuple[str, ...] = ()
    """The inputs that give a row's time. They are not among its features."""
    target: str = ""
    spacing: Spacing = Spacing()  # noqa: RUF009
    window: int = 1
    horizon: int = 1

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "SeriesReader":
        table, spacing = TableReader.from_json(content), Spacing(**content["spacing"])
        series = tuple(content["time"]), content["target"], spacing
        return cls(
            table.fields, table.separator, (), *series, content["window"], content["horizon"]
        )

    @property
    def time_fields(self) -> list[TableField]:
        return [field for name in self.time for field in self.inputs if field.name == name]

    @property
    def features(self) -> list[TableField]:
        """The fields of each step of a window. The target is the first."""
        fields = [field for field in self.inputs if field.name not in self.time]
        return sorted(fields, key=lambda field: field.name != self.target)

    @property
    def time_name(self) -> str:
        """The heading of the times in a table of predictions."""
        return "date" if self.time[1:] else self.time[0] if self.time else "step"

    def encode(self, cells: Sequence[np.ndarray], decimal: str | None = None) -> NewSamples:
        parsed, notes = self.parse(cells, decimal)
        pairs = zip(self.inputs, parsed, strict=True)
        columns = {
            f.name: as_iso_dates(column) if f.kind == DATE else column for f, column in pairs
        }
        series = order_series(self.time_fields, self.features[0], columns)
        steps = self.spacing.steps(series.times)
        if (count := int(steps[-1]) + 1 if len(series.rows) else 0) < self.window:
            raise UserError(
                f"The network forecasts from the last {self.window:,} values of {self.target}, but "
                f"the series has only {count:,}."
            )
        self._check_spacing(series.times[-max(self.window, 12) :])
        x = self.encode_steps(columns, series.rows)
        if filled := self.window - np.count_nonzero(steps > steps[-1] - self.window):
            notes.append(f"{filled:,} of the last steps have no value, and take the one before.")
        given = {field.name: column for field, column in zip(self.inputs, cells, strict=True)}
        last = str(given[self.time[0]][series.rows[-1]]) if self.time else ""
        times = self.spacing.format(self.spacing.following(series.times, self.horizon), last)
        window = cut_windows(x, steps, np.array([-1]), self.window)
        return NewSamples(window, {self.time_name: times}, (*series.notes, *notes))

    def encode_steps(self, columns: Mapping[str, Column], rows: np.ndarray) -> np.ndarray:
        """Return the scaled features of some rows, as rows×features."""
        fields = self.features
        return encode_columns(fields, [columns[field.name].take(rows) for field in fields])[0]

    def _check_spacing(self, times: np.ndarray) -> None:
        if self.time and self.spacing.is_even and len(times) > 3:
            size, known = np.quantile(np.diff(times), 0.25, method="lower"), self.spacing.size
            if not 0.8 < size / known < 1.25:
                unit = " days" if self.spacing.has_dates else ""
                raise UserError(
                    f"Its rows are {size:.3g}{unit} apart, but the network was trained on steps of "
                    f"{known:.3g}{unit}."
                )
