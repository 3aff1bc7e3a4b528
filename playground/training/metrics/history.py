"""A run's metrics over steps, in bounded memory. Project files store them under these keys."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass
from math import inf, isfinite, nan

import numpy as np

from playground.model.document import NodePath
from playground.model.planning.planned import ParameterSpec, path_key
from playground.training.metrics.statistics import QUANTILES
from playground.training.records import Curve
from playground.training.state import Arrays

TRAIN_LOSS, TEST_LOSS, TEST_ACCURACY = "loss/train", "loss/test", "accuracy/test"
TRAIN_ACCURACY = "accuracy/train"
BALANCED_ACCURACY = "balanced_accuracy/test"
"""Recorded only where classes are lopsided."""
SKILL = "skill/test"
"""The fraction of the baseline's error that the network removes; see `Scores.skill`."""
VALIDATION_LOSS, BEST_LOSS = "loss/validation", "loss/best"
"""`BEST_LOSS` has each validation loss that is the lowest so far, and infinity where an edit makes
the earlier ones incomparable."""
SCORE_KEYS = (
    TEST_LOSS, TEST_ACCURACY, TRAIN_ACCURACY, BALANCED_ACCURACY, SKILL, VALIDATION_LOSS, BEST_LOSS
)  # fmt: skip
GRADIENT, UPDATE, DEAD, SATURATED = _LAYER_KINDS = "gradient", "update", "dead", "saturated"

MAX_PINS = 6

_STEP, _COUNT, _LOW, _MEAN, _HIGH = range(5)
_CAPACITY = 4096
_UNMERGED_ROWS = 1024
_MAX_QUANTILE_ROWS = 256


def layer_key(kind: str, layer: NodePath) -> str:
    """Return the key of one layer's series of a kind, such as `GRADIENT`."""
    return f"{kind}/{path_key(layer)}"


def update_ratio_key(parameter: ParameterSpec) -> str:
    """Return the key of one parameter's update ratio."""
    return f"{UPDATE}/{parameter.key}"


@dataclass(frozen=True)
class Pin:
    """One element of a parameter: the `ParameterSpec.key`, and the index within that tensor."""

    key: str
    index: tuple[int, ...]

    def is_in(self, spec: ParameterSpec) -> bool:
        inside = (0 <= i < size for i, size in zip(self.index, spec.shape, strict=True))
        return spec.key == self.key and len(self.index) == len(spec.shape) and all(inside)

    def find(self, specs: Iterable[ParameterSpec]) -> ParameterSpec | None:
        """Return the parameter that has this element, if any does."""
        return next(filter(self.is_in, specs), None)


class Series:
    """One metric over steps, as rows of (mean step, count, minimum, mean, maximum).

    A new value gets a row of its own. When the table is full, all but the recent rows are merged
    into buckets, and spikes survive in the minimum and the maximum.
    """

    def __init__(self, table: np.ndarray | None = None) -> None:
        self._size = 0 if table is None else len(table)
        self._rows = np.empty((max(_CAPACITY, self._size), 5))
        if table is not None:
            self._rows[: self._size] = table

    @property
    def table(self) -> np.ndarray:
        return self._rows[: self._size]

    def append(self, step: int, value: float) -> None:
        if self._size >= _CAPACITY:
            old, recent = np.split(self.table, [-_UNMERGED_ROWS])
            kept = np.vstack([_merge(old, _UNMERGED_ROWS), recent])
            self._size = len(kept)
            self._rows[: self._size] = kept
        self._rows[self._size] = (step, 1, value, value, value)
        self._size += 1

    def put(self, step: int, value: float) -> None:
        """Append a value, in place of any that the same step has."""
        if self._size and self._rows[self._size - 1, _STEP] == step:
            self._size -= 1
        self.append(step, value)

    def recent_mean(self, count: int, after: int = -1) -> float | None:
        """The mean of the last `count` values, or of those among them that follow a step."""
        rows = self.table[-count:]
        values = rows[rows[:, _STEP] > after, _MEAN] if after >= 0 else rows[:, _MEAN]
        return float(values.mean()) if len(values) else None

    def between(self, after: float, until: float) -> np.ndarray:
        """Return the rows whose step is above `after` and at most `until`."""
        first, end = np.searchsorted(self.table[:, _STEP], (after, until), side="right")
        return self.table[first:end]

    def until(self, step: int) -> "Series":
        return Series(self.between(-1, step))

    def curve(self, points: int, span: tuple[float, float] | None = None) -> Curve:
        """Reduce the series to at most `points` points for plotting.

        With a `span` of steps, only the rows in it and the nearest on either side are used.
        """
        rows = self.table
        if span is not None:
            first, end = np.searchsorted(rows[:, _STEP], span)
            rows = rows[max(first - 1, 0) : end + 1]
        rows = _merge(rows, points).T.copy()
        return Curve(rows[_STEP], rows[_LOW], rows[_MEAN], rows[_HIGH])


def _merge(rows: np.ndarray, max_rows: int) -> np.ndarray:
    """Merge rows into at most `max_rows` buckets.

    Their width is a power of two, so that a plot holds still as the run grows.
    """
    if len(rows) <= max_rows:
        return rows
    width = 2 ** np.ceil(np.log2((rows[-1, _STEP] - rows[0, _STEP] + 1) / (max_rows - 1)))
    starts = np.flatnonzero(np.diff(rows[:, _STEP] // width, prepend=-1))
    counts = np.add.reduceat(rows[:, _COUNT], starts)
    with np.errstate(invalid="ignore", over="ignore"):
        step, mean = (
            np.add.reduceat(rows[:, column] * rows[:, _COUNT], starts) / counts
            for column in (_STEP, _MEAN)
        )
    low = np.minimum.reduceat(rows[:, _LOW], starts)
    return np.column_stack([step, counts, low, mean, np.maximum.reduceat(rows[:, _HIGH], starts)])


class QuantileSeries:
    """A distribution over steps. Each row is a step, and then the values at `QUANTILES`."""

    def __init__(self, table: np.ndarray | None = None) -> None:
        self.table = np.empty((0, 1 + len(QUANTILES))) if table is None else table

    def append(self, step: int, quantiles: np.ndarray) -> None:
        rows = self.table
        if len(rows) >= _MAX_QUANTILE_ROWS:  # Quantiles cannot be merged, so rows are dropped.
            width = 2 ** np.ceil(np.log2(2 * (step + 1) / _MAX_QUANTILE_ROWS))
            rows = rows[np.flatnonzero(np.diff(rows[:, _STEP] // width, prepend=-1))]
        self.table = np.vstack([rows, np.append(step, quantiles)])


class History(defaultdict[str, Series]):
    """All of a run's series, by key.

    `first`, `latest` and `mean` give NaN if nothing was recorded.
    """

    def __init__(self, tables: Arrays, quantiles: Arrays) -> None:
        super().__init__(Series, {name: Series(table) for name, table in tables.items()})
        series = {name: QuantileSeries(table) for name, table in quantiles.items()}
        self.quantiles = defaultdict(QuantileSeries, series)
        self.pinned: dict[Pin, tuple[Series, ...]] = {}
        """The value, gradient and update of each pinned weight. They do not affect the run."""

    def set_pins(self, pins: Iterable[Pin]) -> None:
        self.pinned = {pin: self.pinned.get(pin) or (Series(), Series(), Series()) for pin in pins}

    def pinned_tables(self) -> dict[Pin, tuple[np.ndarray, ...]]:
        return {pin: tuple(x.table.copy() for x in parts) for pin, parts in self.pinned.items()}

    def restore_pinned(self, tables: Mapping[Pin, Iterable[np.ndarray]]) -> None:
        self.pinned = {pin: tuple(map(Series, parts)) for pin, parts in tables.items()}

    def first(self, name: str) -> float:
        return float(next(iter(self[name].table[:, _MEAN]), nan))

    def latest(self, name: str, until: int) -> float:
        return float(next(reversed(self[name].between(-1, until)[:, _MEAN]), nan))

    def mean(self, name: str, after: int, until: int) -> float:
        rows = self[name].between(after, until)
        with np.errstate(invalid="ignore", over="ignore"):
            return float(rows[:, _MEAN] @ rows[:, _COUNT] / rows[:, _COUNT].sum())

    @property
    def best_step(self) -> int | None:
        """The step with the lowest validation loss since the network or the data last changed."""
        last = self[BEST_LOSS].table[-1:]
        return int(last[0, _STEP]) if len(last) and isfinite(last[0, _MEAN]) else None

    def record_validation(self, step: int, loss: float) -> None:
        self[VALIDATION_LOSS].append(step, loss)
        if step and loss < np.nan_to_num(self.latest(BEST_LOSS, step), nan=inf):
            self[BEST_LOSS].append(step, loss)

    def reset_best(self, step: int) -> None:
        if self.best_step is not None:
            self[BEST_LOSS].append(step, inf)

    def copy_series(self, old: ParameterSpec, new: ParameterSpec) -> None:
        """Copy a layer's series to its new key, when it moves into a block or out of one."""
        names = [(layer_key(kind, old.path), layer_key(kind, new.path)) for kind in _LAYER_KINDS]
        for before, after in (*names, (update_ratio_key(old), update_ratio_key(new))):
            self[after] = Series(self[before].table)
        for name in [name for name in self.quantiles if name.startswith(f"{old.key}/")]:
            self.quantiles[new.key + name.removeprefix(old.key)] = copy(self.quantiles[name])

    def until(self, step: int) -> "History":
        """Return a copy of the history up to and including a step."""
        quantiles = {name: x.table[x.table[:, _STEP] <= step] for name, x in self.quantiles.items()}
        earlier = History({name: x.between(-1, step) for name, x in self.items()}, quantiles)
        for pin, parts in self.pinned.items():
            earlier.pinned[pin] = tuple(x.until(step) for x in parts)
        return earlier

    def tables(self) -> tuple[Arrays, Arrays]:
        """Return the arguments from which the constructor would rebuild this history."""
        return (
            {name: series.table.copy() for name, series in self.items() if len(series.table)},
            {name: series.table for name, series in self.quantiles.items() if len(series.table)},
        )
