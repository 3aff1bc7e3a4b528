"""Numbers over steps, in bounded memory however long a run is."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.model.document import Path
from playground.model.plan import key_of
from playground.training.state import Arrays
from playground.training.views import Curve

TRAIN_LOSS, TEST_LOSS, TEST_ACCURACY = "loss/train", "loss/test", "accuracy/test"

_STEP, _COUNT, _LOW, _MEAN, _HIGH = range(5)
_CAPACITY = 4096
_RECENT = 1024


def gradient_series(layer: Path) -> str:
    return f"gradient/{key_of(layer)}"


def update_series(layer: Path) -> str:
    return f"update/{key_of(layer)}"


class Series:
    """A table whose rows are (mean step, count, least, mean, greatest), in order of step.

    A new value is a row of its own. When the table is full, all but the recent rows are merged
    into buckets, so spikes survive in the least and the greatest.
    """

    def __init__(self, table: NDArray[Any] | None = None) -> None:
        self._size = 0 if table is None else len(table)
        self._rows = np.empty((max(_CAPACITY, self._size), 5))
        if table is not None:
            self._rows[: self._size] = table

    @property
    def table(self) -> NDArray[Any]:
        return self._rows[: self._size]

    def append(self, step: int, value: float) -> None:
        if self._size >= _CAPACITY:
            kept = np.vstack([_merge(self.table[:-_RECENT], _RECENT), self.table[-_RECENT:]])
            self._size = len(kept)
            self._rows[: self._size] = kept
        self._rows[self._size] = (step, 1, value, value, value)
        self._size += 1

    def recent(self, count: int) -> float | None:
        """The mean of the last `count` values."""
        return float(self.table[-count:, _MEAN].mean()) if self._size else None

    def curve(self, points: int) -> Curve:
        rows = _merge(self.table, points).T.copy()
        return Curve(rows[_STEP], rows[_LOW], rows[_MEAN], rows[_HIGH])


def _merge(rows: NDArray[Any], most: int) -> NDArray[Any]:
    """At most `most` rows. Buckets are a power of two wide, so they hold still as a run grows."""
    if len(rows) <= most:
        return rows
    width = 2 ** np.ceil(np.log2((rows[-1, _STEP] + 1) / most))
    starts = np.flatnonzero(np.diff(rows[:, _STEP] // width, prepend=-1))
    counts = np.add.reduceat(rows[:, _COUNT], starts)
    with np.errstate(invalid="ignore", over="ignore"):
        step, mean = (
            np.add.reduceat(rows[:, column] * rows[:, _COUNT], starts) / counts
            for column in (_STEP, _MEAN)
        )
    low = np.minimum.reduceat(rows[:, _LOW], starts)
    return np.column_stack([step, counts, low, mean, np.maximum.reduceat(rows[:, _HIGH], starts)])


class History(defaultdict[str, Series]):
    def __init__(self, tables: Arrays) -> None:
        super().__init__(Series, {name: Series(table) for name, table in tables.items()})

    def follow(self, old: Path, new: Path) -> None:
        """A layer's curves go with it when it moves into a block or out of one."""
        for name in (gradient_series, update_series):
            if name(old) in self:
                self[name(new)] = self.pop(name(old))

    def tables(self) -> Arrays:
        return {name: series.table.copy() for name, series in self.items() if len(series.table)}
