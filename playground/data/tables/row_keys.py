"""What splitting needs to know about a table's rows: their keys, groups and times."""

import re
from collections.abc import Mapping, Sequence
from math import inf, log

import numpy as np

from playground.data import splitting
from playground.data.readers.cells import BOOLEAN_WORDS, name_key
from playground.data.readers.columns import Column
from playground.data.readers.fields import DATE, NUMBER, TEXT, TableField
from playground.data.readers.texts import row_tokens
from playground.data.splitting import Indices, Keys, SplitInputs
from playground.data.tables.texts import text_keys

_MIN_TIME_STEPS = 4
_TIME_NAME = re.compile(r"(.*[\W_])?(year|date|timestamp|datetime)([\W_].*)?|time([\W_].*)?", re.I)
_COUNT_NAME = re.compile(r"(year.?)?(period|quarter|month|week|day)|(unix|epoch).?time", re.I)
"""A column with such a name is a time only if it is sorted. It may be cyclic, as months are."""
_PART_NAME = re.compile(r"quarter|qtr|mo?nth|week|day|hour|hr|min(ute)?|time", re.I)


def make_split_inputs(
    columns: Mapping[str, Column],
    inputs: Sequence[TableField],
    y: np.ndarray,
    classes: Sequence[str],
    groups: Sequence[TableField],
    time: Sequence[TableField] | None,
) -> SplitInputs:
    """Compute the key, group and time of each row.

    `time` is None unless the split is by time. It holds the time field, or is empty to use the
    order of the rows.
    """
    cells = {f.name: _cell_keys(f, columns[f.name]) for f in (*inputs, *(time or ()))}
    has_texts = any(field.kind == TEXT for field in inputs)
    if time:
        # If rows cannot be equal by chance, one that recurs at a later time is a duplicate.
        sizes = (
            len(np.unique(keys[:2000])) for name, keys in cells.items() if name != time[0].name
        )
        if has_texts or sum(map(log, sizes)) > log(1000 * len(y) ** 2):
            del cells[time[0].name]
    keys = np.zeros(len(y), np.uint64)
    for name, cell_keys in cells.items():
        keys += _add_salt(cell_keys, name)
    units, times = None, None
    if groups:  # A row without a group forms its own.
        known = np.all([columns[f.name].with_missing(f.missing).filled for f in groups], axis=0)
        named = sum(_add_salt(_label_keys(columns[f.name]), f.name) for f in groups)
        units = np.where(known, named, keys)
    if time is not None:
        times = _times(time[0], columns[time[0].name]) if time else np.arange(len(y))
    max_distinct = inf if has_texts else splitting.count_combinations(cells.values())
    return SplitInputs(keys, y, classes, max_distinct, groups=units, times=times)


def _add_salt(keys: Keys, name: str) -> Keys:
    """Mix a column's name into its keys, so that a row's key does not depend on column order."""
    return splitting.mix_bits(keys ^ splitting.keys_of_texts([name_key(name)]))


def _cell_keys(field: TableField, column: Column) -> Keys:
    if field.kind == TEXT:
        return text_keys(row_tokens([column]))
    if field.kind in (NUMBER, DATE):
        return splitting.keys_of_numbers(field.numbers(column).values)
    return _label_keys(column.with_missing(field.missing))


def _label_keys(column: Column) -> Keys:
    codes, labels = column.categories()
    names = list(map(name_key, labels))
    if len(names) == 2 and {BOOLEAN_WORDS.get(name) for name in names} == {True, False}:
        names = [str(BOOLEAN_WORDS[name]).lower() for name in names]
    return splitting.keys_of_texts([*names, ""]).take(codes)


def _times(field: TableField, column: Column) -> np.ndarray:
    """Return each row's time. A missing time is filled from the row before, or else after."""
    values = field.numbers(column).values
    known = np.flatnonzero(~np.isnan(values))
    previous = np.searchsorted(known, np.arange(len(values)), side="right") - 1
    return values[known[previous.clip(0)]] if known.size else np.zeros(len(values))


def find_time_column(
    fields: Sequence[TableField], columns: Mapping[str, Column], rows: Indices, *, in_order: bool
) -> str:
    """Return the name of the column to split by time, or "".

    That is the first column with one row for each time, in order. Unless `in_order` is set, any
    column of times will do. A few times may repeat, as when clocks go back. Other columns, such as
    a month or an hour, may distinguish the rows of one year or day.
    """
    numeric = [field for field in fields if field.kind == NUMBER]
    timed = [field for field in fields if field.kind == DATE]
    timed += [field for field in numeric if _TIME_NAME.fullmatch(field.name)]
    counts = [field for field in numeric if _COUNT_NAME.fullmatch(field.name)]
    parts = [field for field in fields if _PART_NAME.fullmatch(field.name)]
    for field in (*timed, *counts):
        steps = np.sign(np.diff(_times(field, columns[field.name].take(rows))))
        direction, moves = np.sign(steps.sum()), int(np.count_nonzero(steps))
        if moves < _MIN_TIME_STEPS:
            continue
        for part in parts:
            keys = _cell_keys(part, columns[part.name].take(rows))
            steps[(steps == 0) & (keys[1:] != keys[:-1])] = direction
        steps *= direction
        # Time must advance with nearly every row, and go back in hardly any of its moves.
        if (steps > 0).mean() >= 0.95 and (steps < 0).sum() <= 0.025 * moves:
            return field.name
    return timed[0].name if timed and not in_order else ""
