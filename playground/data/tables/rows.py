"""What a split needs to know about a table's rows: which are alike, and their groups and times."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.data import splitting
from playground.data.readers.cells import name_key
from playground.data.readers.columns import Column
from playground.data.readers.fields import DATE, NUMBER, Field
from playground.data.splitting import Indices, Keys, Samples

Cells = Sequence[tuple[Field, Column]]

_TIME_NAME = re.compile(r"(.*[\W_])?(year|date|time|timestamp|datetime)([\W_].*)?", re.I)


def samples_of(
    inputs: Cells, y: NDArray[Any], classes: Sequence[str], groups: Cells, clock: Cells | None
) -> Samples:
    """With a `clock` they are split by time: by its one column, or if it is empty, by order."""
    keys, cells = np.zeros(len(y), np.uint64), []
    for field, column in (*inputs, *(clock or ())):
        keys += splitting.mixed((found := _cell_keys(field, column)) ^ _salt(field))
        cells.append(found)
    units, times = None, None
    if groups:  # A row that is in no group is one of its own.
        known = np.all([column.without(x.missing).filled for x, column in groups], axis=0)
        named = sum(splitting.mixed(_label_keys(column) ^ _salt(x)) for x, column in groups)
        units = np.where(known, named, keys)
    if clock is not None:
        times = _times(*clock[0]) if clock else np.arange(len(y))
    possible = splitting.combinations(cells)
    return Samples(keys, y, classes, possible, groups=units, times=times)


def _salt(field: Field) -> Keys:
    """With it, the order of the columns does not matter, but which has which value does."""
    return splitting.keys_of_texts([name_key(field.name)])


def _cell_keys(field: Field, column: Column) -> Keys:
    if field.kind in (NUMBER, DATE):
        return splitting.keys_of_numbers(field.numbers(column).values)
    return _label_keys(column.without(field.missing))


def _label_keys(column: Column) -> Keys:
    codes, labels = column.categories()
    return splitting.keys_of_texts([*map(name_key, labels), ""]).take(codes)


def _times(field: Field, column: Column) -> NDArray[Any]:
    """A row without a time has that of the row before it, or if there is none, after it."""
    values = field.numbers(column).values
    known = np.flatnonzero(~np.isnan(values))
    places = np.searchsorted(known, np.arange(len(values)), side="right") - 1
    return values[known[places.clip(0)]] if known.size else np.zeros(len(values))


def time_column(cells: Cells, rows: Indices, *, in_order: bool) -> str:
    """The first that has a row for each time, in order; or unless `in_order`, any that has times.

    A few times may repeat, as when clocks are put back.
    """
    timed = [
        (field, column)
        for field, column in cells
        if column.stored
        and (field.kind == DATE or (field.kind == NUMBER and _TIME_NAME.fullmatch(field.name)))
    ]
    for field, column in timed:
        steps = np.sign(np.diff(_times(field, column.rows(rows))))
        if len(steps) >= 4 and abs(steps.sum()) >= 0.95 * len(steps):
            return field.name
    dates_first = sorted(timed, key=lambda pair: pair[0].kind != DATE)
    return dates_first[0][0].name if timed and not in_order else ""
