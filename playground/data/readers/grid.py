"""A table's cells as a file has them, whatever its format."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from playground.data.readers.cells import choose_decimal_mark
from playground.data.readers.files import Progress, ignore_progress
from playground.data.readers.layout import SPACES, ExpectedTable, ParsedRow
from playground.errors import UserError
from playground.schema import Record, setting

MAX_CELLS = 200_000_000
MAX_COLUMNS = 10_000
SAMPLE_ROWS = 300
"""So many of the first rows show how a table is laid out and written."""
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "spaces": SPACES, "bar": "|"}


@dataclass(frozen=True)
class ReadOptions(Record):
    """How to read a table. What is None is worked out from the file."""

    encoding: str | None = setting(
        None,
        "Encoding",
        "Such as cp1252.",
        pattern=(r"[\w .:-]{1,40}", "a name"),
        automatic="detect",
    )
    separator: str | None = setting(
        None,
        "Separator",
        "What stands between cells.",
        pattern=(
            "|".join([*SEPARATORS, r'[^"\r\n\w]']),
            f"one character, or {', '.join(SEPARATORS)}",
        ),
        automatic="detect",
    )
    decimal: str | None = setting(
        None, "Decimal mark", "As in 1.5 or 1,5.", pattern=("[.,]", ". or ,"), automatic="detect"
    )
    header: int | None = setting(
        None, "Header row", "Counted from 1, or 0 for none.", limits=(0, 250), automatic="detect"
    )
    sheet: str | None = setting(
        None, "Sheet", "Of a workbook.", pattern=(r"(?s).{1,200}", "a name"), automatic="detect"
    )


@dataclass(frozen=True)
class ReadContext:
    """What a format's reader is asked for."""

    options: ReadOptions
    progress: Progress = ignore_progress
    expected: ExpectedTable | None = None
    """Set for new rows. Their text is then left as it was typed, and no row is dropped."""
    require_memory: Callable[[int], object] | None = None
    """Raises if so many bytes are not to be had."""
    default_decimal: str | None = None
    """The mark of an earlier table, for one that shows none."""
    levels: Mapping[str, Collection[str]] = field(default_factory=dict)
    """The values of an earlier table's categories, by their `name_key`. NA may be one."""

    def decimal_for(self, cells: Iterable[str], separator: str) -> tuple[str | None, list[str]]:
        """The table's mark, and a remark if that is a guess. New rows have one for each column."""
        if self.options.decimal or self.expected:
            return self.options.decimal, []
        return choose_decimal_mark(cells, separator, self.default_decimal)

    def check_cells(self, rows: int, columns: int, about: str = "") -> None:
        if columns > MAX_COLUMNS:
            raise UserError(f"It has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")
        if rows * columns > MAX_CELLS:
            raise UserError(
                f"It has {about}{rows:,} rows of {columns:,} columns; the limit is {MAX_CELLS:,} "
                "cells."
            )
        if self.require_memory:
            self.require_memory(24 * rows * columns)


@dataclass(frozen=True)
class RawTable:
    names: Sequence[str]
    """For each column, with "" where it has none."""
    values: Sequence[NDArray[Any]]
    """For each column, float64 numbers or objects."""
    options: ReadOptions
    """Those that were used, whether given or found."""
    remarks: tuple[str, ...] = ()
    sheets: tuple[str, ...] = ()
    """The names of all a workbook's."""
    categorical: tuple[str, ...] = ()
    """The columns that the file itself declares to be categories."""


def excerpt(texts: Sequence[str]) -> str:
    whole = " ".join(", ".join(texts).split())
    return whole if len(whole) <= 60 else whole[:59] + "…"


def describe_skipped_lines(rows: Sequence[ParsedRow]) -> list[str]:
    return [f"Skipped line {row.line}: {excerpt(row.filled)}" for row in rows[-5:]]
