"""From a file to named columns. pandas parses text, and calamine workbooks."""

import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from playground.data import files, fitting
from playground.data.source import Progress, quietly
from playground.data.tables import cells, layout
from playground.data.tables.columns import Column
from playground.data.tables.layout import SPACES, Layout, Row
from playground.errors import UserError
from playground.schema import Record, setting

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_BYTES = 2 * 10**9
MAX_CELLS = 200_000_000
MAX_COLUMNS = 10_000

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 300, 2**21
_SURELY_DATA_ROWS = 20
_QUICK_BYTES, _CHUNK_CELLS = 200_000_000, 4_000_000
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "spaces": SPACES, "bar": "|"}
_ANY = r"(?s).{1,200}"
_TOTAL = re.compile(r"(grand )?(total|sum|average|mean)s?:?", re.I)


@dataclass(frozen=True)
class Options(Record):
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
        None, "Sheet", "Of a workbook.", pattern=(_ANY, "a name"), automatic="detect"
    )


@dataclass(frozen=True)
class Sheet:
    columns: tuple[Column, ...]
    options: Options
    """Those that were used, whether given or found."""
    remarks: tuple[str, ...] = ()
    sheets: tuple[str, ...] = ()
    """The names of all a workbook's."""

    @property
    def rows(self) -> int:
        return len(self.columns[0])


def read(path: Path, options: Options, progress: Progress = quietly) -> Sheet:
    with files.reading(path):
        _check_size(path.stat().st_size, "It has")
        if path.suffix.lower() in WORKBOOKS:
            return _read_workbook(path, options)
        with files.open_text(path, options.encoding) as file:
            return _read_text(file, path.stat().st_size, options, progress)


def looks_like_table(path: Path, encoding: str | None) -> bool:
    """For a file that may as well be prose."""
    with files.reading(path), files.open_text(path, encoding) as file:
        lines = _sample(file)
    try:
        separator = layout.find_separator(lines)
        rows = list(layout.split(lines, separator))
    except UserError:
        return False
    body = rows[len(rows) // 4 :]
    alike = [row for row in body if len(row.cells) == len(body[len(body) // 2].cells) > 1]
    counted = sum(any(map(cells.is_number, row.cells)) for row in alike)
    return len(alike) > 0.9 * len(body) and (separator in "\t;|" or 2 * counted > len(alike))


def _check_size(size: int, verb: str) -> None:
    if size > MAX_BYTES:
        raise UserError(f"{verb} {size:,} bytes; the limit for a table is {MAX_BYTES:,}.")


def _check_cells(rows: int, columns: int, about: str = "") -> None:
    if columns > MAX_COLUMNS:
        raise UserError(f"It has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")
    if rows * columns > MAX_CELLS:
        raise UserError(
            f"It has {about}{rows:,} rows of {columns:,} columns; the limit is {MAX_CELLS:,} cells."
        )
    fitting.require_memory(24 * rows * columns, "It", "Use fewer rows or columns.")


def _sample(file: TextIO) -> list[str]:
    lines = file.read(_SAMPLE_CHARACTERS).split("\n")
    whole = lines if not file.read(1) else lines[:-1]
    if not whole:
        raise UserError("It is not a table: its first line never seems to end.")
    if sum(map(whole[0].count, map(chr, range(9)))) > 1:
        raise UserError("It is not text. Tables can be CSV, TSV, aligned text or XLSX.")
    return [line + "\n" for line in whole[:_SAMPLE_LINES]]


def _read_text(file: TextIO, size: int, options: Options, progress: Progress) -> Sheet:
    lines = _sample(file)
    declared = re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.I)
    lines = ["\n" if line.startswith("```") else line for line in lines]
    lines[:1] = ["\n"] if declared else lines[:1]
    if (
        next((line for line in lines if line.strip()), "")
        .lstrip()
        .startswith(('{"', "[{", "<?xml", "<!"))
    ):
        raise UserError("It is JSON or markup, not a table. Save it as CSV or XLSX.")
    separator = SEPARATORS.get(options.separator or "", options.separator)
    separator = separator or (declared[1] if declared else layout.find_separator(lines))
    found = layout.find_layout(list(layout.split(lines, separator)), options.header)
    rows = round(size * len(lines) / sum(map(len, lines)) / (2 if "16" in file.encoding else 1))
    _check_cells(rows, len(found.names), "about ")
    decimal, guess = _decimal(options, found, separator)
    remarks = _check_widths(file, found, separator)
    parts = list(_chunks(file, found, separator, decimal, lambda n: progress("Reading", n / rows)))
    name = next((name for name, each in SEPARATORS.items() if each == separator), separator)
    used = Options(file.encoding.removesuffix("-sig"), name, decimal, found.header_line)
    values = (_joined([part.pop(at) for part in parts]) for at in range(len(found.names)))
    return _finish(found, values, used, [*filter(None, [guess]), *remarks])


def _decimal(options: Options, found: Layout, separator: str | None) -> tuple[str, str | None]:
    if options.decimal:
        return options.decimal, None
    marked = (cell for row in found.rows for cell in row.cells if "," in cell or "." in cell)
    # Where cells are split at commas, only quoted ones can hold one; they are all worth a look.
    sample = list(marked)
    with_comma = [cell for cell in sample if "," in cell]
    return cells.decimal_mark(sample[: 3000 if with_comma else 50] + with_comma[:50], separator)


def _check_widths(file: TextIO, found: Layout, separator: str) -> list[str]:
    """pandas would pad a short row. Between spaces, the gap could be in any column."""
    rows, width = found.rows, len(found.names)
    if separator == SPACES:
        file.seek(0)
        rows = [row for row in layout.split(file, SPACES) if len(row.cells) != width]
    odd = [
        row
        for row in rows
        if row.line >= found.rows[0].line and not row.commented and 1 < len(row.cells) != width
    ]
    for row in odd:
        if separator == SPACES or any(row.cells[width:]):
            raise _ragged(row.line, len(row.cells), width)
    short = [row for row in odd if len(row.cells) < width]
    return [f"Line {row.line:,} is short, so its last cells count as missing." for row in short[:3]]


def _ragged(line: int, count: int, width: int) -> UserError:
    return UserError(
        f"Line {line:,} has {count} cells, but the table has {width} columns. Mend that line, or "
        "give the separator (--separator) or the header row (--header)."
    )


def _chunks(
    file: TextIO, found: Layout, separator: str, decimal: str, counted: Callable[[int], object]
) -> Iterator[dict[int, Any]]:
    import pandas as pd  # It takes half a second to load, and most runs need no table.

    # Some lines may end in a separator.
    width = max(len(found.names), *(len(row.cells) for row in found.rows if not row.commented))
    spellings = {case(each) for each in cells.MISSING for case in (str, str.upper, str.title)}
    parse = partial(
        pd.read_csv, sep=r"\s+" if separator == SPACES else separator, header=None,
        names=range(width), decimal="." if decimal == separator else decimal,
        skipinitialspace=True, keep_default_na=False, na_values=[*spellings, "NaN"],
    )  # fmt: skip
    path, before, rows = Path(file.name).absolute(), found.rows[0].line - 1, 0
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
                counted(rows := rows + len(frame))
                _check_cells(rows, width, "over ")
                yield {at: _plain(frame[at].to_numpy()) for at in range(width)}
    except pd.errors.ParserError as error:
        if ragged := re.search(r"in line (\d+), saw (\d+)", str(error)):
            raise _ragged(before + int(ragged[1]), int(ragged[2]), width) from None
        raise UserError("It has a quote that is never closed.") from None


def _joined(parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _plain(values: Any) -> Any:
    """Numbers as float64, and anything else as objects. pandas has read True and False too."""
    if values.dtype.kind in "iuf":
        return values.astype(np.float64, copy=False)
    return values.astype(str).astype(object) if values.dtype.kind == "b" else values


def _read_workbook(path: Path, options: Options) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _check_size(sum(each.file_size for each in archive.infolist()), "It unpacks to")
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = tuple(book.sheet_names)
            if options.sheet not in (None, *names):
                raise UserError(
                    f"It has no sheet called {options.sheet!r}, only {', '.join(names)}."
                )
            sheets = map(book.get_sheet_by_name, [options.sheet] if options.sheet else names)
            sheet = _sheet_of_data(sheets)
            _check_cells(sheet.total_height + 1, sheet.total_width + 1)
            grid = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise UserError(f"It is not a workbook, or it is damaged or locked ({error}).") from None
    spelt = (Row(line, [cells.spell(x) for x in row]) for line, row in enumerate(grid, 1))
    found = layout.find_layout(
        list(islice((r for r in spelt if r.filled), _SAMPLE_LINES)), options.header
    )
    body = np.array(grid[found.rows[0].line - 1 :], dtype=object)
    texts = [cells.clean(x) for x in body[:_SAMPLE_LINES].flat if isinstance(x, str)]
    decimal, guess = (options.decimal, None) if options.decimal else cells.decimal_mark(texts, ",")
    used = Options(decimal=decimal, header=found.header_line, sheet=sheet.name)
    remarks = [f"Read the sheet {sheet.name}, of {', '.join(names)}."] * (len(names) > 1)
    return replace(
        _finish(found, iter(body.T), used, [*filter(None, [guess]), *remarks]), sheets=names
    )


def _sheet_of_data(sheets: Iterator[Any]) -> Any:
    """The first of a table's size, or else the largest: a cover or notes often come first."""
    small = []
    for each in sheets:
        if each.height >= _SURELY_DATA_ROWS and each.width > 1:
            return each
        small += [each] * bool(each.height)
    if not small:
        raise UserError("It is empty.")
    return max(small, key=lambda each: (each.width > 1, each.height * each.width))


def _finish(found: Layout, values: Iterator[Any], used: Options, remarks: list[str]) -> Sheet:
    """Name the columns, and drop the rows and columns that are not part of the data."""
    decimal = used.decimal or "."
    columns = [
        Column.of(name, each, decimal) for name, each in zip(found.names, values, strict=False)
    ]
    remarks += [f"Skipped line {row.line}: {_excerpt(row.filled)}" for row in found.skipped[-5:]]
    kept, skipped = _rows_of_data(columns)
    remarks += [f"Skipped a row that is not data: {each}" for each in skipped[:5]]
    if not kept.any():
        raise UserError("It has a header but no rows of data.")
    columns = [each if kept.all() else each.rows(kept) for each in columns]
    columns = [each for each in columns if each.name or each.filled.any()]
    if len(columns) > 1 and found.header_line and _is_index(columns[0]):
        remarks.append("Left out the first column, an unnamed index.")
        del columns[0]
    names: dict[str, None] = {}
    for number, column in enumerate(columns, 1):
        name = stem = " ".join(column.name.split()) or f"column {number}"
        for repeat in range(2, len(names) + 3):
            name = f"{stem} ({repeat})" if name in names else name
            if name not in names:
                break
        names[name] = None
    named = tuple(replace(column, name=name) for column, name in zip(columns, names, strict=True))
    return Sheet(named, used, tuple(remarks))


def _is_index(column: Column) -> bool:
    unnamed = re.fullmatch(r"(Unnamed: 0)?", column.name)
    return bool(unnamed) and len(np.unique(column.values)) == len(column)


def _rows_of_data(columns: Sequence[Column]) -> tuple[Any, list[str]]:
    """Which rows to keep: not empty ones, comments, or a total and notes under the table."""
    counts = sum(column.filled.astype(np.int16) for column in columns)
    kept, first, skipped = np.asarray(counts > 0), columns[0], []
    comments = [at for at, text in enumerate(first.levels) if text.startswith(("# ", "##", "```"))]
    if comments and (found := np.isin(first.values, comments)).sum() < len(first) / 2:
        kept &= ~found
    for row in np.flatnonzero(kept)[:-6:-1]:
        texts = [text for column in columns if (text := column.text(row))]
        total = any(_TOTAL.fullmatch(each.text(row)) and each.is_alone(row) for each in columns[:2])
        note = (
            len(texts) == 1 < len(columns) - 1
            and not cells.is_number(texts[0])
            and first.is_alone(row)
        )
        if not (total or note):
            break
        kept[row] = False
        skipped.append(_excerpt(texts))
    return kept, skipped


def _excerpt(texts: Sequence[str]) -> str:
    whole = " ".join(", ".join(texts).split())
    return whole if len(whole) <= 60 else whole[:59] + "…"
