"""From a file's cells to the named columns of its data."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.data.readers.cells import clean, evident_mark, is_number
from playground.data.readers.columns import Column
from playground.data.readers.grid import SAMPLE_ROWS, Grid, Options, excerpt
from playground.errors import UserError

UNNAMED = re.compile(r"column \d+")
"""What a column is called if it has no header."""

_TOTAL = re.compile(r"(grand )?(total|sum|average|mean)s?:?", re.I)


@dataclass(frozen=True)
class Sheet:
    columns: tuple[Column, ...]
    options: Options
    """Those that were used, whether given or found."""
    remarks: tuple[str, ...] = ()
    sheets: tuple[str, ...] = ()
    """The names of all a workbook's."""
    categorical: tuple[str, ...] = ()
    """The columns that the file itself declares to be categories."""

    @property
    def rows(self) -> int:
        return len(self.columns[0])


def sheet_of(grid: Grid, decimal: str | None) -> Sheet:
    """Name the columns, and drop the rows and columns that are not part of the data.

    Unless a `decimal` mark is given, a column that shows another than the table's has its own.
    """
    columns = [
        Column.of(name, each, decimal or mark_shown(each) or grid.options.decimal or ".")
        for name, each in zip(grid.names, grid.values, strict=False)
    ]
    filled = np.any([each.filled for each in columns], axis=0)
    kept, remarks = rows_of_data(columns[:2], filled, lambda row: [x.text(row) for x in columns])
    kept &= filled
    if not kept.any():
        raise UserError("It has a header but no rows of data.")
    columns = [each if kept.all() else each.rows(kept) for each in columns]
    columns = [each for each in columns if each.name or each.filled.any()]
    if len(columns) > 1 and grid.options.header and _is_index(columns[0]):
        remarks.append("Left out the first column, an unnamed index.")
        del columns[0]
    names = unique_names([each.name for each in columns])
    named = tuple(replace(column, name=name) for column, name in zip(columns, names, strict=True))
    return Sheet(named, grid.options, (*grid.remarks, *remarks), grid.sheets, grid.categorical)


def marked_texts(values: NDArray[Any]) -> list[str]:
    """Some of the cells that are text with a point or a comma."""
    sample = values[:: 1 + len(values) // SAMPLE_ROWS].tolist()
    return [clean(x) for x in sample if isinstance(x, str) and ("," in x or "." in x)]


def mark_shown(values: NDArray[Any]) -> str | None:
    return evident_mark(marked_texts(values))[0]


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
    unnamed = re.fullmatch(r"(Unnamed: 0)?", column.name)
    return bool(unnamed) and len(np.unique(column.values)) == len(column)


def rows_of_data(
    leading: Sequence[Column], filled: NDArray[Any], cells_of: Callable[[int], list[str]]
) -> tuple[NDArray[Any], list[str]]:
    """Which rows are not comments, or a total and notes under the table; and remarks on those.

    `leading` are the first two columns, and `filled` tells the rows that have anything in them.
    """
    first, skipped, kept = leading[0], [], np.ones(len(filled), bool)
    comments = [at for at, text in enumerate(first.levels) if text.startswith(("# ", "##", "```"))]
    if comments and (found := np.isin(first.values, comments)).sum() <= len(first) / 2:
        kept &= ~found
    for row in np.flatnonzero(kept & filled)[:-6:-1]:
        texts = list(filter(None, cells := cells_of(row))) or [""]
        total = any(_TOTAL.fullmatch(each.text(row)) and each.is_alone(row) for each in leading)
        prose = " " in texts[0] and not is_number(texts[0]) and first.is_alone(row)
        if not (total or (prose and len(texts) == 1 < len(cells) - 1)):
            break
        kept[row:] = False
        skipped.append(f"Skipped a row that is not data: {excerpt(texts)}")
    return kept, skipped
