"""CSV, TSV and aligned text. pandas parses them."""

import mmap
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
    find_separator,
    split_lines,
)
from playground.data.readers.sheets import unique_names
from playground.errors import UserError

_SAMPLE_CHARACTERS = 2**21
_QUICK_BYTES, _CHUNK_CELLS = 200_000_000, 4_000_000
_NA_VALUES = sorted(
    {"NaN", *(case(each) for each in MISSING_WORDS for case in (str, str.upper, str.title))}
)


def looks_delimited(path: Path, encoding: str | None) -> bool:
    """For a file that may as well be prose."""
    with open_text(path, encoding) as file:
        lines = _read_first_lines(file)
    try:
        separator = find_separator(lines)
        rows = list(split_lines(lines, separator))
    except UserError:
        return False
    body = rows[len(rows) // 4 :]
    alike = [row for row in body if len(row.cells) == len(body[len(body) // 2].cells) > 1]
    counted = sum(any(map(is_number, row.cells)) for row in alike)
    return len(alike) > 0.9 * len(body) and (separator in "\t;|" or 2 * counted > len(alike))


def _read_first_lines(file: TextIO) -> list[str]:
    """The first whole lines."""
    lines = file.read(_SAMPLE_CHARACTERS).split("\n", SAMPLE_ROWS)
    if sum(map(lines[0].count, map(chr, range(9)))) > 1:
        raise UserError("It is not text, nor a table in a format that can be read.")
    whole = lines if not file.read(1) else lines[:-1]
    return [line + "\n" for line in whole[:SAMPLE_ROWS]]


def read_delimited(path: Path, order: ReadContext) -> RawTable:
    with open_text(path, order.options.encoding) as file:
        if not (lines := _read_first_lines(file)):
            raise UserError("It is not a table: its first line never seems to end.")
        return _read_lines(file, lines, path.stat().st_size, order)


def _read_lines(file: TextIO, lines: list[str], size: int, order: ReadContext) -> RawTable:
    options, declared = order.options, re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.I)
    lines = ["\n" if line.startswith("```") else line for line in lines]
    lines[:1] = ["\n"] if declared else lines[:1]
    if re.match(r"\s*<(\?xml|!|html)", "".join(lines[:5]), re.I):
        raise UserError("It is XML or HTML, which cannot be read. Save it as CSV or XLSX.")
    separator = SEPARATORS.get(options.separator or "", options.separator)
    separator = separator or (declared[1] if declared else find_separator(lines, order.expected))
    found = find_layout(list(split_lines(lines, separator)), options.header, order.expected)
    rows = round(size * len(lines) / sum(map(len, lines)) / (2 if "16" in file.encoding else 1))
    order.check_cells(rows, len(found.names), "about ")
    decimal, guess = order.decimal_for(_cells_with_marks(found), separator)
    remarks = (*guess, *_check_widths(file, found, separator))
    parts, done = [], 0
    arguments = _pandas_arguments(found, separator, None if order.expected else decimal, order)
    arguments["skipinitialspace"] = bool(order.expected) or _may_be_spaced(file, lines, separator)
    for part in _read_chunks(file, found, separator, arguments):
        order.progress("Reading", (done := done + len(part[0])) / rows)
        order.check_cells(done, len(part), "over ")
        parts.append(part)
    name = next((name for name, each in SEPARATORS.items() if each == separator), separator)
    used = ReadOptions(file.encoding.removesuffix("-sig"), name, decimal, found.header_line)
    values = [_join_chunks([part.pop(at) for part in parts]) for at in range(len(found.names))]
    return RawTable(found.names, values, used, (*remarks, *describe_skipped_lines(found.skipped)))


def _may_be_spaced(file: TextIO, lines: list[str], separator: str) -> bool:
    """Whether pandas has to skip the spaces before each cell, which slows it by a third.

    Cells are stripped later anyway. But a quote counts only at the very start of one.
    """
    if separator == SPACES or any(f"{separator} " in line for line in lines):
        return True
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(b'"', 0) >= 0


def _cells_with_marks(found: TableLayout) -> list[str]:
    sample = [cell for row in found.rows for cell in row.cells if "," in cell or "." in cell]
    # Where cells are split at commas, only quoted ones can hold one; they are all worth a look.
    with_comma = [cell for cell in sample if "," in cell]
    return sample[: 3000 if with_comma else 50] + with_comma[:50]


def _check_widths(file: TextIO, found: TableLayout, separator: str) -> list[str]:
    """pandas would pad a short row. Between spaces, the gap could be in any column."""
    rows, width = found.rows, len(found.names)
    if separator == SPACES:
        file.seek(0)
        rows = [row for row in split_lines(file, SPACES) if len(row.cells) != width]
    odd = [
        row
        for row in rows
        if row.line >= found.rows[0].line and not row.is_comment and 1 < len(row.cells) != width
    ]
    for row in odd:
        if separator == SPACES or any(row.cells[width:]):
            raise _ragged_line_error(row.line, len(row.cells), width)
    short = [row for row in odd if len(row.cells) < width]
    return [f"Line {row.line:,} is short, so its last cells count as missing." for row in short[:3]]


def _ragged_line_error(line: int, count: int, width: int) -> UserError:
    return UserError(
        f"Line {line:,} has {count} cells, but the table has {width} columns. Mend that line, or "
        "give the separator (--separator) or the header row (--header)."
    )


def _max_width(found: TableLayout) -> int:
    """Some lines may end in a separator."""
    return max([len(found.names), *(len(row.cells) for row in found.rows if not row.is_comment)])


def _holds_words(texts: set[str]) -> bool:
    return bool(texts) and not any(map(is_number, texts))


def _would_be_respelled(texts: set[str], decimal: str) -> bool:
    """Whether pandas would lose how it is written: true and false, or the versions 3.1 and 3.10."""
    if texts and all(text.lower() in ("true", "false") for text in texts):
        return True
    padded = (text for text in texts if text.endswith("0") and decimal in text)
    return len(texts) <= 50 and any(x[:-1] in texts and parse_number(x, decimal) for x in padded)


def _pandas_arguments(
    found: TableLayout, separator: str, decimal: str | None, order: ReadContext
) -> dict[str, Any]:
    """Arguments for pandas. Without a decimal mark, every cell stays as it was typed."""
    width = _max_width(found)
    if decimal is None:
        # In a table of one column, an empty line is a row whose value is missing.
        return {"dtype": object, "na_filter": False, "skip_blank_lines": width > 1}
    samples = zip(*(row.cells for row in found.rows if len(row.cells) == width), strict=True)
    columns = [{text for text in set(cells) if not is_blank(text)} for cells in samples]
    spelt = {at for at, texts in enumerate(columns) if _would_be_respelled(texts, decimal)}
    words = spelt | {at for at, texts in enumerate(columns) if _holds_words(texts)}
    names = enumerate(unique_names(found.names))
    words |= {
        at for at, x in names if set(_NA_VALUES[1:]).intersection(order.levels.get(name_key(x), ()))
    }
    return {
        "decimal": "." if decimal == separator else decimal,
        "dtype": dict.fromkeys(spelt, object) or None,  # Naming a type slows pandas by half.
        "keep_default_na": False,
        "na_values": {at: [] if at in words else _NA_VALUES for at in range(width)},
    }


def _read_chunks(
    file: TextIO, found: TableLayout, separator: str, arguments: dict[str, Any]
) -> Iterator[dict[int, Any]]:
    import pandas as pd  # It takes half a second to load, and most runs need no table.

    path, before, width = Path(file.name).absolute(), found.first_line - 1, _max_width(found)
    parse = partial(
        pd.read_csv, sep=r"\s+" if separator == SPACES else separator, header=None,
        names=range(width), **arguments,
    )  # fmt: skip
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            if before < 2 and path.stat().st_size < _QUICK_BYTES:
                # Given a path, pandas can use every core, but then it tells of no progress.
                skipped, before = before, 0
                frames = [parse(path, skiprows=skipped, encoding=file.encoding, compression=None)]
            else:
                file.seek(0)
                for _ in range(before):
                    file.readline()
                frames = parse(file, chunksize=_CHUNK_CELLS // width)
            for frame in frames:
                yield {at: _as_stored(frame[at]) for at in range(width)}
    except pd.errors.ParserError as error:
        if ragged := re.search(r"in line (\d+), saw (\d+)", str(error)):
            raise _ragged_line_error(before + int(ragged[1]), int(ragged[2]), width) from None
        raise UserError("It has a quote that is never closed.") from None


def _join_chunks(parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _as_stored(cells: Any) -> Any:
    """Numbers as float64, text in pandas' own form, and the rest as objects: True and False too."""
    if cells.dtype.kind in "iuf":
        return cells.to_numpy(np.float64)
    if cells.dtype.kind == "b":
        return cells.to_numpy().astype(str).astype(object)
    return cells.to_numpy() if cells.dtype == object else cells.array
