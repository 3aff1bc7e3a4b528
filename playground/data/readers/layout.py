"""Detect a table's layout from its first rows: the separator, the header and where data begins."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import median_low
from typing import Literal, NamedTuple

from playground.data.readers.cells import clean_text, is_blank, is_number, name_key
from playground.errors import UserError

SPACES = " "
"""The separator that stands for any run of spaces and tabs."""
_LIKELY_SEPARATORS = ("\t", ";", "|", ",", SPACES)
_TYPE_SAMPLE_ROWS = 40
"""How many rows are enough to tell which columns hold numbers."""
_UNIT = re.compile(r"\S{1,6}|[(\[].*[)\]]|.*[/°%].*")

Quoting = Literal[0, 3]
"""`csv.QUOTE_MINIMAL` or `csv.QUOTE_NONE`."""


class ParsedRow(NamedTuple):
    """A row of a file, split into cells."""

    line: int
    """The line on which the row begins, counted from 1."""
    cells: list[str]
    is_comment: bool = False
    line_breaks: int = 0
    """The number of line breaks inside the row's quoted cells."""

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


@dataclass(frozen=True)
class ExpectedTable:
    """The layout that training saw. A file of new rows may be too short to detect it again."""

    names: frozenset[str]
    """The `name_key` of each input column."""
    levels: frozenset[str]
    """The values of all input categories."""
    separator: str

    def count_names(self, cells: Sequence[str]) -> int:
        return len(self.names.intersection(map(name_key, cells)))

    def is_header(self, cells: Sequence[str]) -> bool:
        return self.count_names(cells) == len(self.names)


def find_quoting(lines: Iterable[str], separator: str) -> Quoting:
    """Tell whether quotes enclose cells. Much tab-separated text has quotes that are just text.

    Those break the rules of CSV somewhere. Taken by the rules, they would join lines into one row.
    """
    if separator == "\t":
        try:
            cells = (re.sub(r" *([\t\n]) *", r"\1", x) if '"' in x else x for x in lines)
            deque(csv.reader(cells, delimiter=separator, strict=True), maxlen=0)
        except csv.Error:
            return csv.QUOTE_NONE
    return csv.QUOTE_MINIMAL


def split_lines(
    lines: Iterable[str], separator: str, quoting: Quoting = csv.QUOTE_MINIMAL
) -> Iterator[ParsedRow]:
    """Yield the rows that are not empty. A leading # is removed, and sets `is_comment`."""
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, quoting=quoting)
    start = 1
    try:
        for cells in reader:
            row = list(map(clean_text, cells))
            is_comment = bool(row) and row[0].startswith(("# ", "##"))
            is_comment = is_comment or (row[:1] == ["#"] and separator == SPACES)
            if is_comment:
                row[:1] = [] if separator == SPACES else [row[0].lstrip("# ")]
            if any(row):
                yield ParsedRow(start, row, is_comment, reader.line_num - start)
            start = reader.line_num + 1
    except csv.Error:
        raise UserError(f"Line {start:,} has a quote that is never closed.") from None


def find_separator(lines: Sequence[str], expected: ExpectedTable | None = None) -> str:
    """Choose the separator that gives the most rows of equal width, and then the most numbers.

    A separator that yields the expected header takes priority.
    """
    sample = lines[: 2 * _TYPE_SAMPLE_ROWS]
    if expected and (separator := _separator_of_header(sample, expected)):
        return separator

    def score(separator: str) -> tuple[float, float]:
        try:
            parsed = split_lines(sample, separator, find_quoting(sample, separator))
            rows = [row.cells for row in parsed if not row.is_comment]
        except UserError:
            return 0, 0
        width, count = Counter(map(len, reversed(rows))).most_common(1)[0] if rows else (0, 0)
        if width < 2:
            return 0, 0
        texts = [cell for row in rows[-8:] for cell in row[:200] if not is_blank(cell)]
        return count / len(rows), sum(map(is_number, texts)) / max(1, len(texts))

    scores = {separator: score(separator) for separator in _LIKELY_SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best][0] else ","


def _separator_of_header(lines: Sequence[str], expected: ExpectedTable) -> str | None:
    for separator in (expected.separator, *_LIKELY_SEPARATORS):
        with suppress(UserError):
            rows = list(split_lines(lines, separator))
            if header := next((row for row in rows if expected.is_header(row.cells)), None):
                # A lone column has no separator, so any comma or space in it belongs to a cell.
                return separator if len(header.cells) > 1 else "\t"
    are_numbers = all(is_number(clean_text(line)) for line in lines if line.strip())
    return "\t" if len(expected.names) == 1 and are_numbers and expected.separator != "," else None


@dataclass(frozen=True)
class TableLayout:
    """Where a table's header and data are in a file."""

    names: list[str]
    """The name of each column, or "" where it has none."""
    header_line: int
    """The header's line, counted from 1, or 0 if there is no header."""
    rows: list[ParsedRow]
    """The first rows of data."""
    skipped: list[ParsedRow]
    first_line: int
    """The line on which the data begins. Rows to predict may begin with an empty line."""


def find_layout(
    rows: Sequence[ParsedRow], header_line: int | None, expected: ExpectedTable | None = None
) -> TableLayout:
    """Find the header and the data. `header_line` is None to detect it, or 0 for no header."""
    if not rows:
        raise UserError("It is empty.")
    if header_line is None:
        header, start = _find_expected_header(rows, expected) if expected else _infer_header(rows)
    else:
        start = next((i for i, row in enumerate(rows) if row.line > header_line), len(rows))
        header = rows[start - 1] if start and rows[start - 1].line == header_line else None
        if header_line and header is None:
            raise UserError(f"Line {header_line} is empty, or too far down to be the header.")
    if not (data := list(rows[start:])):
        raise UserError("It has a header but no rows of data.")
    names, width = header.cells if header else [], _usual_width(data)
    if header and _has_row_names(data, names, expected):
        names = ["", *names]
    # Among new rows, a cell too many may have shifted the inputs, so it gets no column.
    if not (header and expected and expected.count_names(names)):
        names = names + [""] * (width - len(names))
    skipped = [row for row in rows[:start] if row is not header]
    after_header = expected and header and header is rows[start - 1]
    first = header.line + header.line_breaks + 1 if header and after_header else data[0].line
    return TableLayout(names, header.line if header else 0, data, skipped, first)


def _has_row_names(
    rows: Sequence[ParsedRow], header: Sequence[str], expected: ExpectedTable | None
) -> bool:
    """Return whether the rows begin with row names that have no heading, as R writes them."""
    names = [row.cells[0] for row in rows if not row.is_comment]
    longer = names and all(len(row.cells) == len(header) + 1 for row in rows if not row.is_comment)
    if not (longer and all(row.cells[-1] for row in rows[:5]) and len(set(names)) == len(names)):
        return False
    if expected is None:
        return all(name.isdecimal() or not is_number(name) for name in names)
    words = not any(map(is_number, names)) and expected.levels.isdisjoint(names)
    counting = len(names) > 1 and names == [str(i + 1) for i in range(len(names))]
    return counting or (words and expected.count_names(header[:1]) > 0)


def _find_expected_header(
    rows: Sequence[ParsedRow], expected: ExpectedTable
) -> tuple[ParsedRow | None, int]:
    """Like `_infer_header`, but the header is the row with the most expected names."""
    counts = [expected.count_names(row.cells) for row in rows[: 2 * _TYPE_SAMPLE_ROWS]]
    header, start = _infer_header(rows)
    if max(counts):
        index = counts.index(max(counts))
        has_row_between = start == index + 2 < len(rows) and header is rows[index]
        below = rows[index + 1].filled if has_row_between else []
        # A row of units may follow it. A row of marks for missing values is a sample.
        is_units = any(not is_blank(cell) for cell in below) and expected.levels.isdisjoint(below)
        is_units &= len(below) > 1 and all(_UNIT.fullmatch(c) and not is_number(c) for c in below)
        return rows[index], index + (2 if is_units else 1)
    if header and (_has_number(header) or not expected.levels.isdisjoint(header.cells)):
        return None, rows.index(header)
    return header, start


def _usual_width(rows: Sequence[ParsedRow]) -> int:
    return max(Counter(len(row.cells) for row in rows).items(), key=lambda pair: pair[::-1])[0]


def _infer_header(rows: Sequence[ParsedRow]) -> tuple[ParsedRow | None, int]:
    """Return the header row, if there is one, and the index of the first row of data."""
    body = [row for row in rows if not row.is_comment] or rows
    body = body[len(body) // 2 :][:_TYPE_SAMPLE_ROWS]
    width, typical = _usual_width(body), median_low(len(row.filled) for row in body)
    min_width, min_filled = width - 1 if width > 2 else width, 1 if typical == 2 else typical

    def is_full(row: ParsedRow) -> bool:
        return len(row.cells) >= min_width and len(row.filled) > min_filled / 2

    numeric = [i for i in range(width) if _holds_numbers(body, i)]
    full = [i for i, row in enumerate(rows) if is_full(row)] or [0]
    start = next((i for i in full if _is_data(rows[i:], numeric)), None)
    if start is None:
        start = next((i for i in full if not rows[i].is_comment), full[0]) + 1

    # Above the true header may be a title or names of groups, and below it a row of units.
    def header_penalty(index: int) -> tuple[int, ...]:
        row, recurs = rows[index], bool(_recurring_cells(rows[index:]))
        return row.is_comment, _has_number(row), recurs, -len(set(row.filled))

    best = min((i for i in full if i < start), key=header_penalty, default=None)
    header = None if best is None else rows[best]
    below = [i for i in full if header and header.line < rows[i].line and i < start]
    # Units are one row, and have no number in it. Anything else there is data with gaps or typos.
    signs = (
        _has_number(rows[i]) or _recurring_cells(rows[i:]) or _has_text(rows[i], body)
        for i in below
    )
    if len(below) > 1 or any(signs):
        start = next((i for i in below if not rows[i].is_comment), start)
    return header, start


def _has_number(row: ParsedRow) -> bool:
    return any(map(is_number, row.cells))


def _has_text(row: ParsedRow, body: Sequence[ParsedRow]) -> bool:
    """Return whether a row has a sentence in a column of sentences."""

    def sentences(row: ParsedRow) -> set[int]:
        return {i for i, cell in enumerate(row.cells) if len(cell.encode(errors="replace")) > 15}

    counts = Counter(i for other in body for i in sentences(other))
    return any(2 * counts[i] > len(body) for i in sentences(row))


def _recurring_cells(rows: Sequence[ParsedRow]) -> set[int]:
    """Return the columns in which the first row's cell recurs below, as a heading seldom does."""
    first = rows[0].cells
    pairs = (pair for row in rows[1:] for pair in enumerate(row.cells[: len(first)]))
    return {i for i, cell in pairs if cell == first[i] and not is_blank(cell)}


def _holds_numbers(rows: Sequence[ParsedRow], column: int) -> bool:
    known = [cell for row in rows for cell in row.cells[column : column + 1] if not is_blank(cell)]
    return 2 * sum(map(is_number, known)) > len(known)


def _is_data(rows: Sequence[ParsedRow], numeric: Sequence[int]) -> bool:
    """Return whether the first of these rows resembles the rest."""
    first, rest = rows[0].cells, rows[1:]
    if rows[0].is_comment:
        return False
    known = [first[i] for i in numeric if i < len(first) and not is_blank(first[i])]
    numbers = [cell for cell in known if is_number(cell)]
    if numbers and 2 * len(numbers) > len(known):
        return not _counts_up(numbers, rest, numeric)
    words = {i for i, cell in enumerate(first) if i not in numeric and not is_blank(cell)}
    return not known and 2 * len(words & _recurring_cells(rows)) >= max(1, len(words))


def _counts_up(numbers: Sequence[str], rest: Sequence[ParsedRow], numeric: Sequence[int]) -> bool:
    """Return whether these are headings such as 0, 1, 2 or 2021, 2022, 2023."""
    if len(numbers) < 2 or not all(number.isdecimal() and len(number) < 5 for number in numbers):
        return False
    start, below = int(numbers[0]), [row.cells for row in rest[:20]]
    if list(map(int, numbers)) != list(range(start, start + len(numbers))):
        return False
    values = [row[i] for row in below for i in numeric[-len(numbers) :] if i < len(row)]
    similar = [value for value in values if value.isdecimal() and len(value) == len(numbers[0])]
    return (start == 0 or 1900 <= start <= 2100) and bool(values) and 4 * len(similar) < len(values)
