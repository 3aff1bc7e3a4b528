"""From a file's cells to the named columns of its data."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.data.readers.cells import (
    clean_text,
    detect_decimal_mark,
    is_number,
    name_key,
    parse_number,
)
from playground.data.readers.columns import Column, match_date_formats
from playground.data.readers.grid import SAMPLE_ROWS, RawTable, ReadContext, ReadOptions, excerpt
from playground.errors import UserError

UNNAMED = re.compile(r"column \d+")
"""What a column is called if it has no header."""

_TOTAL = re.compile(r"(grand )?(total|sum|average|mean)s?:?", re.I)


@dataclass(frozen=True)
class DataSheet:
    columns: tuple[Column, ...]
    options: ReadOptions
    """Those that were used, whether given or found."""
    remarks: tuple[str, ...] = ()
    sheets: tuple[str, ...] = ()
    """The names of all a workbook's."""
    categorical: tuple[str, ...] = ()
    """The columns that the file itself declares to be categories."""

    @property
    def rows(self) -> int:
        return len(self.columns[0])


def make_sheet(grid: RawTable, order: ReadContext) -> DataSheet:
    """Name the columns, and drop the rows and columns that are not part of the data.

    Unless a decimal mark is given, a column that shows another than the table's has its own.
    """

    def column(name: str, known_as: str, values: NDArray[Any]) -> Column:
        mark = order.options.decimal or column_decimal_mark(values) or grid.options.decimal or "."
        declared = set(values) if name in grid.categorical else None
        return Column.from_cells(name, values, mark, order.levels.get(name_key(known_as), declared))

    columns = list(map(column, grid.names, unique_names(grid.names), grid.values))
    filled = np.any([each.filled for each in columns], axis=0)
    kept, remarks = find_data_rows(columns[:2], filled, lambda row: [x.text(row) for x in columns])
    kept &= filled
    if not kept.any():
        raise UserError("It has a header but no rows of data.")
    columns = [each if kept.all() else each.take(kept) for each in columns]
    columns = [each for each in columns if each.name or each.filled.any()]
    if len(columns) > 1 and grid.options.header and _is_index(columns[0]):
        remarks.append("Left out the first column, an unnamed index.")
        del columns[0]
    names = unique_names([each.name for each in columns])
    named = tuple(replace(column, name=name) for column, name in zip(columns, names, strict=True))
    return DataSheet(named, grid.options, (*grid.remarks, *remarks), grid.sheets, grid.categorical)


def sample_marked_cells(values: NDArray[Any]) -> list[str]:
    """Some of the cells that are text with a point or a comma."""
    sample = values[:: 1 + len(values) // SAMPLE_ROWS].tolist()
    return [clean_text(x) for x in sample if isinstance(x, str) and ("," in x or "." in x)]


def column_decimal_mark(values: NDArray[Any]) -> str | None:
    return detect_decimal_mark(sample_marked_cells(values))[0]


def unique_names(given: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, each in enumerate(given, 1):
        name = stem = " ".join(each.split()) or f"column {number}"
        repeat = 1
        while name in names:
            name = f"{stem} ({(repeat := repeat + 1)})"
        names[name] = None
    return list(names)


def _is_index(column: Column) -> bool:
    """One of dates is data: pandas saves a time series in that way."""
    unnamed = re.fullmatch(r"(Unnamed: 0)?", column.name)
    if not (unnamed and len(np.unique(column.values)) == len(column)):
        return False
    sample = [text for text in column.levels[:20] if not is_number(text)]
    return not (sample and match_date_formats(column, sample))


def find_data_rows(
    leading: Sequence[Column],
    filled: NDArray[Any],
    cells_of: Callable[[int], list[str]],
    *,
    strict: bool = False,
) -> tuple[NDArray[Any], list[str]]:
    """Which rows are not comments, or a total and notes under the table; and remarks on those.

    `leading` are the first two columns, and `filled` tells the rows that have anything in them.
    With `strict`, the first comments get remarks too, and a total must add up.
    """
    first, kept = leading[0], np.ones(len(filled), bool)
    kept[comments := _comment_rows(first, cells_of)] = False
    skipped = comments[:3] if strict else []
    for row in np.flatnonzero(kept & filled)[:-6:-1]:
        texts = list(filter(None, cells := cells_of(row))) or [""]
        total = any(_TOTAL.fullmatch(each.text(row)) and each.is_unique(row) for each in leading)
        if total and strict:
            total = _adds_up(cells, [cells_of(at) for at in range(row) if kept[at]])
        prose = " " in texts[0] and not is_number(texts[0]) and first.is_unique(row)
        if not (total or (prose and len(texts) == 1 < len(cells) - 1)):
            break
        kept[row:] = False
        skipped.append(row)
    shown = (excerpt(list(filter(None, cells_of(row)))) for row in skipped)
    return kept, [f"Skipped a row that is not data: {each}" for each in shown]


def _comment_rows(first: Column, cells_of: Callable[[int], list[str]]) -> list[int]:
    """Rows that begin with # or a fence. Among names, "# 101" is one more, if its row is full."""
    starts, whole = ("# ", "##", "```"), "".join(first.levels)
    if "#" not in whole and "`" not in whole:
        return []
    marked = [at for at, text in enumerate(first.levels) if text.startswith(starts)]
    rows: list[int] = np.flatnonzero(np.isin(first.values, marked)).tolist()
    others = [text for text in first.levels[:SAMPLE_ROWS] if not text.startswith(starts)]
    if not any(map(is_number, others)):
        rows = [row for row in rows if not any(map(is_number, cells_of(row)[1:]))]
    return rows if len(rows) <= len(first) / 2 else []


def _adds_up(total: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Whether it has no number, or one that is the sum or the mean of those above it."""
    for at, mark in product(range(len(total)), ".,"):
        if (found := parse_number(total[at], mark)) and found[0]:
            above = [x[0] for row in rows if (x := parse_number(row[at], mark))]
            either = np.array([1, 1 / max(1, len(above))]) * sum(above)
            if len(set(above)) > 1 and np.isclose(either, found[0], rtol=0.005).any():
                return True
    return not any(map(is_number, total))
