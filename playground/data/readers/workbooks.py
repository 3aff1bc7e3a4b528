"""Read spreadsheets. calamine reads their values, and openpyxl their number formats."""

import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from playground.data.readers.cells import CURRENCIES, as_text, clean_cell, clean_text, is_number
from playground.data.readers.files import check_size
from playground.data.readers.grid import (
    SAMPLE_ROWS,
    RawTable,
    ReadContext,
    ReadOptions,
    describe_skipped_lines,
)
from playground.data.readers.layout import ParsedRow, find_layout
from playground.errors import UserError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_MIN_TABLE_ROWS = 20


def read_workbook(path: Path, context: ReadContext) -> RawTable:
    options = context.options
    name, names, cells = _read_sheet_cells(path, context)
    texts = [clean_text(c) for row in cells[:SAMPLE_ROWS] for c in row if isinstance(c, str)]
    decimal, decimal_notes = context.decimal_for(texts, ",")
    rows = (ParsedRow(line, list(map(clean_cell, row))) for line, row in enumerate(cells, 1))
    sample = list(islice((row for row in rows if row.filled), SAMPLE_ROWS))
    layout = find_layout(sample, options.header, context.expected)
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        _add_units(path, name, cells, decimal or ".")
    body = np.array(cells[layout.first_line - 1 :], dtype=object)
    chosen = [f"Read the sheet {name}, of {', '.join(names)}."] if len(names) > 1 else []
    remarks = (*decimal_notes, *chosen, *describe_skipped_lines(layout.skipped))
    used = ReadOptions(decimal=decimal, header=layout.header_line, sheet=name)
    return RawTable(layout.names, list(body.T), used, remarks, names)


def _read_sheet_cells(
    path: Path, context: ReadContext
) -> tuple[str, tuple[str, ...], list[list[Any]]]:
    """Return the name of the sheet that has the data, the names of all sheets, and its rows."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_size(sum(entry.file_size for entry in archive.infolist()), "It unpacks to")
    try:
        with CalamineWorkbook.from_path(path) as book:
            names, wanted = tuple(book.sheet_names), context.options.sheet
            if wanted not in (None, *names):
                raise UserError(f"It has no sheet called {wanted!r}, only {', '.join(names)}.")
            shown = SheetVisibleEnum.Visible
            visible = [info.name for info in book.sheets_metadata if info.visible == shown]
            candidates = map(book.get_sheet_by_name, [wanted] if wanted else visible)
            sheet = _choose_sheet(candidates, context)
            if sheet is None:
                hidden = ", ".join(name for name in names if name not in visible and not wanted)
                rest = f", but for the hidden {hidden}. To read that, name it (--sheet)"
                raise UserError(f"It is empty{rest if hidden else ''}.")
            context.check_cells(sheet.total_height + 1, sheet.total_width + 1)
            return sheet.name, names, sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise UserError(f"It is not a workbook, or it is damaged or locked ({error}).") from None


def _choose_sheet(sheets: Iterator[Any], context: ReadContext) -> Any:
    """Choose the first table-sized sheet, or else the largest. A cover or notes often come first.

    Rows to predict may be few, so for those the first sheet with the expected columns is chosen.
    """
    filled = []
    for sheet in sheets:
        if not sheet.height:
            continue
        if context.expected:
            rows = (list(map(clean_cell, row)) for row in sheet.to_python(nrows=SAMPLE_ROWS))
            if any(map(context.expected.is_header, rows)):
                return sheet
        elif sheet.height >= _MIN_TABLE_ROWS and sheet.width > 1:
            return sheet
        filled.append(sheet)
    return max(filled, key=lambda s: (s.width > 1, s.height * s.width), default=None)


@cache
def _unit_of_format(number_format: str) -> str:
    """Return the suffix that a number format adds: € for [$€-407], " lb" for 0" lb".

    [$-407] adds nothing. A quoted or escaped % is only printed, and does not scale the number.
    """
    positive = re.sub(r"[_*].", "", number_format.split(";")[0])
    if "%" in re.sub(r'"[^"]*"|\\.', "", positive):
        return "%"
    printed = re.findall(r'"([^"]*)"|\\(.)|\[\$([^-\]]*)[^\]]*\]|\[[^\]]*\]|([^\0-#%-~])', positive)
    unit = "".join(map("".join, printed)).strip()
    if not unit or unit in CURRENCIES:
        return unit
    scaled = re.search(r"[0#],+(?![,0#])", positive)  # As in 0,"k", which is no unit.
    return f" {unit}" if is_number(f"1 {unit}") and not scaled else ""


def _apply_number_format(value: float, number_format: str, decimal: str) -> str | None:
    """Format a value as the spreadsheet shows it, such as 20% or 02134, or None if it is plain."""
    if unit := _unit_of_format(number_format):
        return as_text(value * (100.0 if unit == "%" else 1.0), decimal) + unit
    padded = re.fullmatch("00+", number_format) and 0 <= value < 1e15 and not value % 1
    return f"{value:0{len(number_format)}.0f}" if padded else None


def _add_units(path: Path, sheet: str, cells: list[list[Any]], decimal: str) -> None:
    """Replace each number that is shown with a unit or leading zeros by that text, in place."""
    import openpyxl

    def units(rows: Iterable[Any]) -> Iterator[tuple[int, int, str]]:
        for cell in (cell for row in rows for cell in row if type(cell.value) in (int, float)):
            if text := _apply_number_format(cell.value, cell.number_format, decimal):
                yield cell.row - 1, cell.column - 1, text

    try:
        with (
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            book[sheet].reset_dimensions()  # Some programs write wrong ones.
            # openpyxl is slow, so it goes on only if the first rows show a need.
            needed = any(units(islice(book[sheet].rows, SAMPLE_ROWS)))
            formatted = list(units(book[sheet].rows)) if needed else []
    except (KeyError, TypeError, ValueError, IndexError, SyntaxError, zipfile.BadZipFile) as error:
        raise UserError(
            f"The formats of its cells cannot be read ({error}). Save it again, or as CSV."
        ) from None
    for row, column, text in formatted:
        if type(cells[row][column]) in (int, float):
            cells[row][column] = text
