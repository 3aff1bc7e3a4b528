"""What every format's reader takes and returns: the options, and a grid of raw cells."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from playground.data.readers.cells import ambiguous_mark_error, detect_decimal_mark
from playground.data.readers.files import Progress, ignore_progress
from playground.data.readers.layout import SPACES, ExpectedTable, ParsedRow
from playground.errors import UserError
from playground.schema import Record, setting

MAX_CELLS = 200_000_000
MAX_COLUMNS = 10_000
SAMPLE_ROWS = 300
"""How many of the first rows are used to detect a table's layout and notation."""
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "spaces": SPACES, "bar": "|"}


_option = partial(setting, None, automatic="detect")
_SEPARATOR_PATTERN = "|".join([*SEPARATORS, r'[^"\r\n\w]'])


@dataclass(frozen=True)
class ReadOptions(Record):
    """How to read a table. An option that is None is detected from the file."""

    encoding: str | None = _option(
        "Encoding", "Such as cp1252.", pattern=(r"[\w .:-]{1,40}", "a name")
    )
    separator: str | None = _option(
        "Separator",
        "The character between cells.",
        pattern=(_SEPARATOR_PATTERN, f"one character, or {', '.join(SEPARATORS)}"),
    )
    decimal: str | None = _option("Decimal mark", "As in 1.5 or 1,5.", pattern=("[.,]", ". or ,"))
    header: int | None = _option("Header row", "Counted from 1, or 0 for none.", limits=(0, 250))
    sheet: str | None = _option("Sheet", "A workbook's tab.", pattern=(r"(?s).{1,200}", "a name"))


@dataclass(frozen=True)
class ReadContext:
    """The options for reading a file, with callbacks and what is known from earlier data."""

    options: ReadOptions
    progress: Progress = ignore_progress
    expected: ExpectedTable | None = None
    """Set when reading rows to predict. Cells then stay as typed, and no row is dropped."""
    require_memory: Callable[[int], object] | None = None
    """Raises an error if the given number of bytes is not available."""
    default_decimal: str | None = None
    """The decimal mark of an earlier table, used if this file shows none."""
    levels: Mapping[str, Collection[str]] = field(default_factory=dict)
    """An earlier table's category values, by `name_key`. NA may be one."""

    def decimal_for(self, cells: Iterable[str], separator: str) -> tuple[str | None, list[str]]:
        """Return the table's decimal mark, and a remark if it was assumed.

        For rows to predict this is None unless it was given, because each column gets its own.
        """
        if self.options.decimal or self.expected:
            return self.options.decimal, []
        mark, ambiguous = detect_decimal_mark(cells)
        if mark := mark or self.default_decimal:
            return mark, []
        commas = [text for text in ambiguous if "," in text]
        if commas and separator != ",":
            raise ambiguous_mark_error(commas[0])
        # Semicolons come from locales with a decimal comma, where 37.000 is a round number.
        if separator == ";" and (rounded := [text for text in ambiguous if ".000" in text]):
            raise ambiguous_mark_error(rounded[0])
        assumed = commas or (ambiguous if separator == ";" else [])
        return ".", [f"Read {text} with a point as the decimal mark." for text in assumed[:1]]

    def check_cells(self, rows: int, columns: int, qualifier: str = "") -> None:
        """Raise an error if a table of this size exceeds the limits or the free memory."""
        if columns > MAX_COLUMNS:
            raise UserError(f"It has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")
        if rows * columns > MAX_CELLS:
            raise UserError(
                f"It has {qualifier}{rows:,} rows of {columns:,} columns; the limit is "
                f"{MAX_CELLS:,} cells."
            )
        if self.require_memory:
            self.require_memory(24 * rows * columns)


@dataclass(frozen=True)
class RawTable:
    """A table's cells as the file has them, whatever its format."""

    names: Sequence[str]
    """The name of each column, or "" where it has none."""
    values: Sequence[np.ndarray]
    """The cells of each column, as float64 numbers or as objects."""
    options: ReadOptions
    """The options that were used, whether given or detected."""
    remarks: tuple[str, ...] = ()
    sheets: tuple[str, ...] = ()
    """The names of all sheets, if the file is a workbook."""
    categorical: tuple[str, ...] = ()
    """The columns that the file itself declares to be categories."""


def excerpt(texts: Sequence[str]) -> str:
    joined = " ".join(", ".join(texts).split())
    return joined if len(joined) <= 60 else joined[:59] + "…"


def describe_skipped_lines(rows: Sequence[ParsedRow]) -> list[str]:
    return [f"Skipped line {row.line}: {excerpt(row.filled)}" for row in rows[-5:]]
