"""Turn a grid of raw cells into named columns of data."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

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
"""The name that a column gets if it has no header."""

_TOTAL = re.compile(r"(grand )?(total|sum|average|mean)s?:?", re.I)


@dataclass(frozen=True)
class DataSheet:
    """A table's data as named columns, without comments, totals or empty rows."""

    columns: tuple[Column, ...]
    options: ReadOptions
    """The options that were used, whether given or detected."""
    remarks: tuple[str, ...] = ()
    sheets: tuple[str, ...] = ()
    """The names of all sheets, if the file is a workbook."""
    categorical: tuple[str, ...] = ()
    """The columns that the file itself declares to be categories."""


def make_sheet(grid: RawTable, context: ReadContext) -> DataSheet:
    """Name the columns, and drop the rows and columns that are not part of the data.

    Unless a decimal mark is given, a column that shows a different mark from the table's keeps its
    own.
    """

    def make_column(name: str, unique_name: str, values: np.ndarray) -> Column:
        mark = context.options.decimal or column_decimal_mark(values) or grid.options.decimal or "."
        declared = set(values) if name in grid.categorical else None
        literal = context.levels.get(name_key(unique_name), declared)
        return Column.from_cells(name, values, mark, literal)

    columns = list(map(make_column, grid.names, unique_names(grid.names), grid.values))
    filled = np.any([column.filled for column in columns], axis=0)
    kept, remarks = find_data_rows(columns[:2], filled, lambda row: [c.text(row) for c in columns])
    kept &= filled
    if not kept.any():
        raise UserError("It has a header but no rows of data.")
    columns = [column if kept.all() else column.take(kept) for column in columns]
    columns = [column for column in columns if column.name or column.filled.any()]
    if len(columns) > 1 and grid.options.header and _is_index(columns[0]):
        remarks.append("Left out the first column, an unnamed index.")
        del columns[0]
    names = unique_names([column.name for column in columns])
    named = tuple(replace(column, name=name) for column, name in zip(columns, names, strict=True))
    return DataSheet(named, grid.options, (*grid.remarks, *remarks), grid.sheets, grid.categorical)


def sample_marked_cells(values: np.ndarray) -> list[str]:
    """Return a sample of the text cells that contain a point or a comma."""
    sample = values[:: 1 + len(values) // SAMPLE_ROWS].tolist()
    return [clean_text(c) for c in sample if isinstance(c, str) and ("," in c or "." in c)]


def column_decimal_mark(values: np.ndarray) -> str | None:
    return detect_decimal_mark(sample_marked_cells(values))[0]


def unique_names(given: Sequence[str]) -> list[str]:
    """Name the unnamed columns by their number, and add a count to repeated names."""
    names: dict[str, None] = {}
    for number, heading in enumerate(given, 1):
        name = stem = " ".join(heading.split()) or f"column {number}"
        repeat = 1
        while name in names:
            name = f"{stem} ({(repeat := repeat + 1)})"
        names[name] = None
    return list(names)


def _is_index(column: Column) -> bool:
    """Return whether a column is a pandas index. An index of dates is data: a time series."""
    unnamed = re.fullmatch(r"(Unnamed: 0)?", column.name)
    if not (unnamed and len(np.unique(column.values)) == len(column)):
        return False
    sample = [text for text in column.levels[:20] if not is_number(text)]
    return not (sample and match_date_formats(column, sample))


def find_data_rows(
    leading: Sequence[Column],
    filled: np.ndarray,
    cells_of: Callable[[int], list[str]],
    *,
    strict: bool = False,
) -> tuple[np.ndarray, list[str]]:
    """Return a mask of the rows that are not comments, totals or footnotes, and remarks.

    `leading` holds the first two columns, and `filled` is a mask of the rows that are not empty.
    With `strict`, the first comments get remarks too, and a total must add up.
    """
    first, kept = leading[0], np.ones(len(filled), bool)
    kept[comments := _comment_rows(first, cells_of)] = False
    skipped = comments[:3] if strict else []
    for row in np.flatnonzero(kept & filled)[:-6:-1]:
        texts = list(filter(None, cells := cells_of(row))) or [""]
        total = any(_TOTAL.fullmatch(c.text(row)) and c.is_unique(row) for c in leading)
        if total and strict:
            total = _adds_up(cells, [cells_of(i) for i in range(row) if kept[i]])
        prose = " " in texts[0] and not is_number(texts[0]) and first.is_unique(row)
        if not (total or (prose and len(texts) == 1 < len(cells) - 1)):
            break
        kept[row:] = False
        skipped.append(row)
    excerpts = (excerpt(list(filter(None, cells_of(row)))) for row in skipped)
    return kept, [f"Skipped a row that is not data: {text}" for text in excerpts]


def _comment_rows(first: Column, cells_of: Callable[[int], list[str]]) -> list[int]:
    """Return the rows that begin with # or ```. Among names, "# 101" with numbers is data."""
    starts, joined = ("# ", "##", "```"), "".join(first.levels)
    if "#" not in joined and "`" not in joined:
        return []
    marked = [i for i, text in enumerate(first.levels) if text.startswith(starts)]
    rows: list[int] = np.flatnonzero(np.isin(first.values, marked)).tolist()
    others = [text for text in first.levels[:SAMPLE_ROWS] if not text.startswith(starts)]
    if not any(map(is_number, others)):
        rows = [row for row in rows if not any(map(is_number, cells_of(row)[1:]))]
    return rows if len(rows) <= len(first) / 2 else []


def _adds_up(total: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Return whether `total` has no number, or one that is the sum or mean of those above it."""
    for i, mark in product(range(len(total)), ".,"):
        if (parsed := parse_number(total[i], mark)) and parsed[0]:
            above = [number[0] for row in rows if (number := parse_number(row[i], mark))]
            sum_and_mean = np.array([1, 1 / max(1, len(above))]) * sum(above)
            if len(set(above)) > 1 and np.isclose(sum_and_mean, parsed[0], rtol=0.005).any():
                return True
    return not any(map(is_number, total))
