"""Read CSV, TSV and space-aligned text with pandas."""

import mmap
import os
import re
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from playground.data.readers.cells import MISSING_WORDS, is_blank, is_number, name_key, parse_number
from playground.data.readers.files import open_text
from playground.data.readers.grid import (
    SAMPLE_ROWS,
    SEPARATORS,
    RawTable,
    ReadContext,
    ReadOptions,
    describe_skipped_lines,
)
from playground.data.readers.layout import (
    SPACES,
    TableLayout,
    find_layout,
    find_quoting,
    find_separator,
    split_lines,
)
from playground.data.readers.sheets import unique_names
from playground.errors import UserError

_SAMPLE_CHARACTERS = 2**21
_QUICK_BYTES, _CHUNK_CELLS = 200_000_000, 4_000_000
_NA_VALUES = sorted(
    {"NaN", *(case(word) for word in MISSING_WORDS for case in (str, str.upper, str.title))}
)


def looks_delimited(path: Path, encoding: str | None) -> bool:
    """Return whether a text file looks like a table and not like prose."""
    with open_text(path, encoding) as file:
        lines = _read_first_lines(file)
    try:
        separator = find_separator(lines)
        rows = list(split_lines(lines, separator, find_quoting(lines, separator)))
    except UserError:
        return False
    body = rows[len(rows) // 4 :]
    same_width = [row for row in body if len(row.cells) == len(body[len(body) // 2].cells) > 1]
    has_numbers = 2 * sum(any(map(is_number, row.cells)) for row in same_width) > len(same_width)
    return len(same_width) > 0.9 * len(body) and (separator in "\t;|" or has_numbers)


def _read_first_lines(file: TextIO) -> list[str]:
    """Return the first complete lines of a file."""
    lines = file.read(_SAMPLE_CHARACTERS).split("\n", SAMPLE_ROWS)
    if sum(map(lines[0].count, map(chr, range(9)))) > 1:
        raise UserError("It is not text, nor a table in a format that can be read.")
    complete = lines if not file.read(1) else lines[:-1]
    return [line + "\n" for line in complete[:SAMPLE_ROWS]]


def read_delimited(path: Path, context: ReadContext) -> RawTable:
    with open_text(path, context.options.encoding) as file:
        if not (lines := _read_first_lines(file)):
            raise UserError("It is not a table: its first line never seems to end.")
        return _read_lines(file, lines, path.stat().st_size, context)


def _read_lines(file: TextIO, lines: list[str], size: int, context: ReadContext) -> RawTable:
    options, declared = context.options, re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.I)
    lines = ["\n" if line.startswith("```") else line for line in lines]
    lines[:1] = ["\n"] if declared else lines[:1]
    if re.match(r"\s*<(\?xml|!|html)", "".join(lines[:5]), re.I):
        raise UserError("It is XML or HTML, which cannot be read. Save it as CSV or XLSX.")
    separator = SEPARATORS.get(options.separator or "", options.separator)
    separator = separator or (declared[1] if declared else find_separator(lines, context.expected))
    file.seek(0)
    has_quotes = _has_quotes(file)
    quoting = find_quoting(file if has_quotes else (), separator)
    first_rows = list(split_lines(lines, separator, quoting))
    layout = find_layout(first_rows, options.header, context.expected)
    rows = round(size * len(lines) / sum(map(len, lines)) / (2 if "16" in file.encoding else 1))
    context.check_cells(rows, len(layout.names), "about ")
    decimal, decimal_notes = context.decimal_for(_cells_with_marks(layout), separator)
    remarks = (*decimal_notes, *_check_widths(file, layout, separator))
    parts, done = [], 0
    arguments = _pandas_arguments(layout, separator, None if context.expected else decimal, context)
    # Skipping the spaces before each cell slows pandas by a third. Cells are stripped later anyway,
    # but pandas recognises a quote only at the very start of a cell.
    is_spaced = separator == SPACES or any(f"{separator} " in line for line in lines)
    arguments["skipinitialspace"] = bool(context.expected) or is_spaced or has_quotes
    arguments["quoting"] = quoting
    for part in _read_chunks(file, layout, separator, arguments):
        context.progress("Reading", (done := done + len(part[0])) / rows)
        context.check_cells(done, len(part), "over ")
        parts.append(part)
    name = next((name for name, char in SEPARATORS.items() if char == separator), separator)
    used = ReadOptions(file.encoding.removesuffix("-sig"), name, decimal, layout.header_line)
    values = [_join_chunks([part.pop(i) for part in parts]) for i in range(len(layout.names))]
    return RawTable(layout.names, values, used, (*remarks, *describe_skipped_lines(layout.skipped)))


def _has_quotes(file: TextIO) -> bool:
    if not os.fstat(file.fileno()).st_size:  # An empty file cannot be mapped.
        return False
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(b'"', 0) >= 0


def _cells_with_marks(layout: TableLayout) -> list[str]:
    sample = [cell for row in layout.rows for cell in row.cells if "," in cell or "." in cell]
    # In a comma-separated file only quoted cells hold a comma, so those are always sampled.
    with_comma = [cell for cell in sample if "," in cell]
    return sample[: 3000 if with_comma else 50] + with_comma[:50]


def _check_widths(file: TextIO, layout: TableLayout, separator: str) -> list[str]:
    """Check for rows of the wrong width, which pandas would silently pad. Return remarks.

    In space-aligned text a short row is an error, because the gap could be in any column.
    """
    rows, width = layout.rows, len(layout.names)
    if separator == SPACES:
        file.seek(0)
        rows = [row for row in split_lines(file, SPACES) if len(row.cells) != width]
    rows = [row for row in rows if row.line >= layout.rows[0].line and not row.is_comment]
    odd = [row for row in rows if 1 < len(row.cells) != width]
    for row in odd:
        if separator == SPACES or any(row.cells[width:]):
            raise _ragged_line_error(row.line, len(row.cells), width)
    short = [row for row in odd if len(row.cells) < width]
    return [f"Line {row.line:,} is short, so its last cells count as missing." for row in short[:3]]


def _ragged_line_error(line: int, count: int, width: int) -> UserError:
    return UserError(
        f"Line {line:,} has {count} cells, but the table has {width} columns. Fix that line, or "
        "give the separator (--separator) or the header row (--header)."
    )


def _max_width(layout: TableLayout) -> int:
    """Return the most cells in any row. Some lines may end in a separator."""
    return max([len(layout.names), *(len(row.cells) for row in layout.rows if not row.is_comment)])


def _holds_words(texts: set[str]) -> bool:
    return bool(texts) and not any(map(is_number, texts))


def _would_be_respelled(texts: set[str], decimal: str) -> bool:
    """Return whether pandas would lose the spelling of true and false, or of 3.1 and 3.10."""
    if texts and all(text.lower() in ("true", "false") for text in texts):
        return True
    padded = (text for text in texts if text.endswith("0") and decimal in text)
    return len(texts) <= 50 and any(t[:-1] in texts and parse_number(t, decimal) for t in padded)


def _pandas_arguments(
    layout: TableLayout, separator: str, decimal: str | None, context: ReadContext
) -> dict[str, Any]:
    """Return arguments for `read_csv`. Without a decimal mark, every cell stays as it was typed."""
    width = _max_width(layout)
    if decimal is None:
        # In a table of one column, an empty line is a row whose value is missing.
        return {"dtype": object, "na_filter": False, "skip_blank_lines": width > 1}
    samples = zip(*(row.cells for row in layout.rows if len(row.cells) == width), strict=True)
    columns = [{text for text in set(cells) if not is_blank(text)} for cells in samples]
    verbatim = {i for i, texts in enumerate(columns) if _would_be_respelled(texts, decimal)}
    words = verbatim | {i for i, texts in enumerate(columns) if _holds_words(texts)}
    levels = (context.levels.get(name_key(name), ()) for name in unique_names(layout.names))
    words |= {i for i, known in enumerate(levels) if set(_NA_VALUES[1:]).intersection(known)}
    return {
        "decimal": "." if decimal == separator else decimal,
        "dtype": dict.fromkeys(verbatim, object) or None,  # Naming a type slows pandas by half.
        "keep_default_na": False,
        "na_values": {i: [] if i in words else _NA_VALUES for i in range(width)},
    }


def _read_chunks(
    file: TextIO, layout: TableLayout, separator: str, arguments: dict[str, Any]
) -> Iterator[dict[int, Any]]:
    import pandas as pd  # It takes half a second to load, and most runs need no table.

    path, before, width = Path(file.name).absolute(), layout.first_line - 1, _max_width(layout)
    parse = partial(
        pd.read_csv, sep=r"\s+" if separator == SPACES else separator, header=None,
        names=range(width), **arguments,
    )  # fmt: skip
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            if before < 2 and path.stat().st_size < _QUICK_BYTES:
                # Given a path, pandas can use every core, but then it reports no progress.
                skipped, before = before, 0
                frames = [parse(path, skiprows=skipped, encoding=file.encoding, compression=None)]
            else:
                file.seek(0)
                for _ in range(before):
                    file.readline()
                frames = parse(file, chunksize=_CHUNK_CELLS // width)
            for frame in frames:
                yield {i: _as_stored(frame[i]) for i in range(width)}
    except pd.errors.ParserError as error:
        if ragged := re.search(r"in line (\d+), saw (\d+)", str(error)):
            raise _ragged_line_error(before + int(ragged[1]), int(ragged[2]), width) from None
        raise UserError("It has a quote that is never closed.") from None


def _join_chunks(parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _as_stored(cells: Any) -> Any:
    """Convert a Series: numbers to float64, and the rest, but for pandas' strings, to objects."""
    if cells.dtype.kind in "iuf":
        return cells.to_numpy(np.float64)
    if cells.dtype.kind == "b":
        return cells.to_numpy().astype(str).astype(object)
    return cells.to_numpy() if cells.dtype == object else cells.array
