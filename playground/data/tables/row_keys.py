"""What a split needs to know about a table's rows: which are alike, and their groups and times."""

import re
from collections.abc import Sequence
from math import log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.data import splitting
from playground.data.readers.cells import BOOLEAN_WORDS, name_key
from playground.data.readers.columns import Column
from playground.data.readers.fields import DATE, NUMBER, TableField
from playground.data.splitting import Indices, Keys, SplitInputs

FieldColumns = Sequence[tuple[TableField, Column]]

_MIN_TIME_STEPS = 4
_TIME_NAME = re.compile(r"(.*[\W_])?(year|date|timestamp|datetime)([\W_].*)?|time([\W_].*)?", re.I)
_COUNT_NAME = re.compile(r"(year.?)?(period|quarter|month|week|day)|(unix|epoch).?time", re.I)
"""Such a number is a time only if it is in order. Otherwise it may go round, as months do."""
_PART_NAME = re.compile(r"quarter|qtr|mo?nth|week|day|hour|hr|min(ute)?|time", re.I)


def make_split_inputs(
    inputs: FieldColumns,
    y: NDArray[Any],
    classes: Sequence[str],
    groups: FieldColumns,
    clock: FieldColumns | None,
) -> SplitInputs:
    """With a `clock` they are split by time: by its one column, or if it is empty, by order."""
    cells = {x.name: (x, _cell_keys(x, column)) for x, column in (*inputs, *(clock or ()))}
    for field, _ in clock or ():
        # Where rows could not be alike by chance, one that returns at a later time is a copy.
        sizes = (len(np.unique(x[:2000])) for name, (_, x) in cells.items() if name != field.name)
        if sum(map(log, sizes)) > log(1000 * len(y) ** 2):
            del cells[field.name]
    keys = np.zeros(len(y), np.uint64)
    for field, found in cells.values():
        keys += splitting.mix_bits(found ^ _salt(field))
    units, times = None, None
    if groups:  # A row that is in no group is one of its own.
        known = np.all([column.with_missing(x.missing).filled for x, column in groups], axis=0)
        named = sum(splitting.mix_bits(_label_keys(column) ^ _salt(x)) for x, column in groups)
        units = np.where(known, named, keys)
    if clock is not None:
        times = _times(*clock[0]) if clock else np.arange(len(y))
    possible = splitting.count_combinations(found for _, found in cells.values())
    return SplitInputs(keys, y, classes, possible, groups=units, times=times)


def _salt(field: TableField) -> Keys:
    """With it, the order of the columns does not matter, but which has which value does."""
    return splitting.keys_of_texts([name_key(field.name)])


def _cell_keys(field: TableField, column: Column) -> Keys:
    if field.kind in (NUMBER, DATE):
        return splitting.keys_of_numbers(field.numbers(column).values)
    return _label_keys(column.with_missing(field.missing))


def _label_keys(column: Column) -> Keys:
    codes, labels = column.categories()
    names = list(map(name_key, labels))
    if len(names) == 2 and {BOOLEAN_WORDS.get(each) for each in names} == {True, False}:
        names = [str(BOOLEAN_WORDS[each]).lower() for each in names]
    return splitting.keys_of_texts([*names, ""]).take(codes)


def _times(field: TableField, column: Column) -> NDArray[Any]:
    """A row without a time has that of the row before it, or if there is none, after it."""
    values = field.numbers(column).values
    known = np.flatnonzero(~np.isnan(values))
    places = np.searchsorted(known, np.arange(len(values)), side="right") - 1
    return values[known[places.clip(0)]] if known.size else np.zeros(len(values))


def _is_mostly_increasing(steps: NDArray[Any], of: int) -> bool:
    """Whether time goes on with nearly every row, and back with hardly any `of` its moves."""
    return bool((steps > 0).mean() >= 0.95 and (steps < 0).sum() <= 0.025 * of)


def find_time_column(cells: FieldColumns, rows: Indices, *, in_order: bool) -> str:
    """The first that has a row for each time, in order; or unless `in_order`, any that has times.

    A few times may repeat, as when clocks are put back. Further columns may tell the rows of one
    year or day apart: a month, say, or an hour.
    """
    timed = [
        (field, column)
        for field, column in cells
        if column.is_stored
        and (field.kind == DATE or (field.kind == NUMBER and _TIME_NAME.fullmatch(field.name)))
    ]
    counts = [
        (x, y)
        for x, y in cells
        if y.is_stored and x.kind == NUMBER and _COUNT_NAME.fullmatch(x.name)
    ]
    timed.sort(key=lambda pair: pair[0].kind != DATE)
    parts = [
        (x, column) for x, column in cells if column.is_stored and _PART_NAME.fullmatch(x.name)
    ]
    for field, column in (*timed, *counts):
        steps = np.sign(np.diff(_times(field, column.take(rows))))
        onwards, moves = np.sign(steps.sum()), int(np.count_nonzero(steps))
        if moves < _MIN_TIME_STEPS:
            continue
        for part, of_part in parts:
            keys = _cell_keys(part, of_part.take(rows))
            steps[(steps == 0) & (keys[1:] != keys[:-1])] = onwards
        if _is_mostly_increasing(steps * onwards, of=moves):
            return field.name
    return timed[0][0].name if timed and not in_order else ""
