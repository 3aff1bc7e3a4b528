"""Convert a new file's column to the notation and units of training, or raise an error."""

import re
from math import log

import numpy as np

from playground.data.readers.cells import (
    BOOLEAN_WORDS,
    MISSING_CODES,
    TIME_UNIT,
    ambiguous_mark_error,
    clean_cell,
    clean_text,
    detect_decimal_mark,
    is_blank,
    parse_number,
)
from playground.data.readers.columns import DATE_FORMATS, Column, ParsedColumn, match_date_formats
from playground.data.readers.fields import CATEGORY, DATE, INPUT, NUMBER, TEXT, TableField
from playground.data.readers.sheets import column_decimal_mark, sample_marked_cells
from playground.errors import UserError

_SAME_UNIT = {
    **dict.fromkeys(("usd", "dollars"), "$"), **dict.fromkeys(("eur", "euro", "euros"), "€"),
    "us$": "$", "gbp": "£", "inr": "₹", "percent": "%", "lbs": "lb", "kgs": "kg",
}  # fmt: skip
_SIGN = r"(?P<sign>[A-Z]{3}|[A-Z]{0,2}[$¢-¥฿\u20a0-\u20c0]|kr\.?|Rs\.?|Rp|RM)"
_PREFIXED = re.compile(rf"{_SIGN} ?(?P<number>.*\d)")
_SUFFIXED = re.compile(rf"(?P<number>.*\d) ?{_SIGN}")
_PLAUSIBLE_STDS, _IMPLAUSIBLE_STDS = 10, 100
"""Distances from the training mean, in standard deviations."""


def parse_column(
    field: TableField, values: np.ndarray, decimal: str | None, file_mark: str | None
) -> Column:
    """Build a column from cells, and choose its decimal mark.

    In order of preference, the mark is the given `decimal`, the one that the cells show, the one
    that the file's other numbers show (`file_mark`), or the one from training.
    """
    mark = (own_mark := decimal or column_decimal_mark(values)) or file_mark
    if field.kind == NUMBER and not own_mark:
        _check_decimal_mark(field, values, mark)
    if field.kind == NUMBER and (mark or field.decimal) == ".":
        import pandas as pd

        # pandas parses plain numbers many times faster.
        numbers = pd.to_numeric(values, errors="coerce")
        rest = values[np.isnan(numbers)] if numbers.dtype.kind in "iuf" else [True]
        if all(is_blank(clean_cell(cell)) for cell in set(rest)):
            return Column(field.name, numbers.astype(np.float64))
    return Column.from_cells(field.name, values, mark or field.decimal, field.levels)


def _check_decimal_mark(field: TableField, values: np.ndarray, detected: str | None) -> None:
    """Raise an error for 1,234 if the chosen decimal mark gives a far less plausible value."""
    used = detected or field.decimal
    marks, typical = (used, "," if used == "." else "."), abs(field.mean) + field.std
    for text in detect_decimal_mark(sample_marked_cells(values))[1]:
        readings = [parsed[0] for mark in marks if (parsed := parse_number(text, mark))]
        ours, other = (abs(value - field.mean) / field.std for value in readings)
        # If another column overrode the mark from training, a worse magnitude is enough to refuse.
        sizes = [abs(log(abs(value) / typical)) for value in readings]
        is_worse = ours > _IMPLAUSIBLE_STDS or (used != field.decimal and sizes[0] > sizes[1])
        if other < _PLAUSIBLE_STDS and is_worse:
            row = next(i for i, cell in enumerate(values) if clean_text(str(cell)) == text)
            raise ambiguous_mark_error(text, f"{field.name}, row {row + 1:,}: ")


def convert_column(field: TableField, column: Column) -> tuple[Column, list[str]]:
    """Return the column ready for `TableField.encode`, and remarks on any assumptions."""
    if field.kind in (CATEGORY, TEXT):
        return column, []
    column, remarks = column.with_missing(field.missing), list[str]()
    convert = _convert_dates if field.kind == DATE else _convert_numbers
    values, unparsed = convert(field, column, remarks)
    if (rows := np.flatnonzero(unparsed)).size:
        # A word is a placeholder for a missing value. Cells with digits are real values, so more
        # than a few of those mean that the column uses another notation.
        with_digits = [row for row in rows.tolist() if re.search(r"\d", column.text(row))]
        if len(with_digits) > len(column) // 20:
            raise _cell_error(column, with_digits[0], f"cannot be read as a {field.kind}.")
        remarks += describe_rows(column, rows, f"is not a {field.kind}, and was taken as missing")
    if field.kind == NUMBER and field.role == INPUT and field.units:
        far = np.flatnonzero(np.abs(values - field.mean) > _PLAUSIBLE_STDS * field.std)
        if (rows := far[np.isin(values[far], list(MISSING_CODES - {99}))]).size:
            remarks += describe_rows(column, rows, "looks like a code, and was taken as missing")
            values = values.copy()
            values[rows] = np.nan
    return Column(field.name, values), remarks


def as_iso_dates(column: Column) -> Column:
    """Write a column of days since 1970 in ISO 8601, which a date field of any format reads."""
    times = (column.values * 86_400e6).round().astype("datetime64[us]")
    return Column.from_cells(column.name, np.datetime_as_string(times).astype(object))


def describe_rows(column: Column, rows: np.ndarray, problem: str) -> list[str]:
    """Return a remark on a problem in these rows that quotes the first, if there are any."""
    more = f" So were {len(rows) - 1:,} more." if len(rows) > 1 else ""
    return [f"{_quote_cell(column, row)} {problem}.{more}" for row in rows[:1]]


def _quote_cell(column: Column, row: int) -> str:
    return f"{column.name}: {column.text(row)[:40]!r} in row {row + 1:,}"


def _cell_error(column: Column, row: int, reason: str) -> UserError:
    return UserError(f"{_quote_cell(column, row)} {reason}")


def _unit_key(unit: str) -> str:
    """Normalise a unit. Letter case matters in a short unit, as in mW and MW, but not in Kg."""
    unit = unit.rstrip(".")
    unit = unit.lower() if len(unit) > 2 or unit[:1] in "kK" else unit
    return _SAME_UNIT.get(unit, unit)


def _unit_name(unit: str) -> str:
    return "hours and minutes" if unit == TIME_UNIT else unit


def _parse_amount(field: TableField, text: str, decimal: str) -> tuple[float, str] | None:
    """Like `parse_number`, but accept 5kg and USD 5, and true and false for a 0/1 column."""
    is_binary = 0 <= field.mean <= 1 and field.std <= 0.5
    if is_binary and text.lower() in BOOLEAN_WORDS and not text.isdigit():
        return float(BOOLEAN_WORDS[text.lower()]), ""
    if parsed := parse_number(text, decimal):
        return parsed
    money = _PREFIXED.fullmatch(text) or _SUFFIXED.fullmatch(text)
    if money and (parsed := parse_number(money["number"], decimal)):
        return parsed[0], money["sign"]
    return parse_number(re.sub(r"(?<=\d)(?=[^\W\d]+\.?$)", " ", text), decimal)


def _convert_numbers(field: TableField, column: Column, remarks: list[str]) -> ParsedColumn:
    """Parse a column's numbers, and check that their units match those of training."""
    units = list(dict.fromkeys(map(_unit_key, filter(None, field.units))))
    unitless, numbers = column.filled, column.numbers()
    if not column.is_numeric:
        amounts = [_parse_amount(field, text, column.decimal) for text in column.levels]
        given = [_unit_key(amount[1]) if amount else None for amount in amounts]
        by_level = np.array([amount[0] if amount else np.nan for amount in amounts])
        for i in np.flatnonzero(column.counts):
            if (unit := given[i]) and unit not in units:
                row = int(np.argmax(column.values == i))
                _check_new_unit(field, column, row, unit, units)
                remarks.append(f"{field.name}: Read in {unit}. In training it had no unit.")
                units = [unit]
        if "%" in units and "%" not in field.units and abs(field.mean) + 2 * field.std <= 1.5:
            by_level[[written == "%" for written in given]] /= 100  # It was trained on fractions.
        numbers = column.expand_levels(by_level)
        unitless = np.isin(column.values, [i for i, written in enumerate(given) if written == ""])
    sizes, typical = np.abs(numbers.values[unitless]), abs(field.mean) + field.std
    if "%" in field.units and 0 < 100 * sizes.max(initial=0) <= typical + 3 * field.std:
        reason = "may be a fraction or a percentage. In training it had a % sign, so write that."
        raise _cell_error(column, np.flatnonzero(unitless)[sizes.argmax()], reason)
    return numbers


def _check_new_unit(
    field: TableField, column: Column, row: int, unit: str, units: list[str]
) -> None:
    """Raise an error for a new unit, unless it is the only one and training had none."""
    if units or unit == TIME_UNIT:
        subject = "the network was trained on" if any(field.units) or not units else "others are in"
        known = _unit_name(units[0]) if units else "plain numbers"
        reason = f"is in {_unit_name(unit)}, but {subject} {known}. Convert it."
        raise _cell_error(column, row, reason)


def _convert_dates(field: TableField, column: Column, remarks: list[str]) -> ParsedColumn:
    """Parse dates in the format from training, or else in the one other format that fits better."""
    default = field.numbers(column)
    if column.is_numeric or not default.unparsed.any():
        return default
    unparsed = dict.fromkeys(map(column.text, np.flatnonzero(default.unparsed)[:60]))
    sample = [text for text in unparsed if re.search(r"\d", text) and not is_blank(text)]
    readings = []
    for fmt in match_date_formats(column, sample) if sample else ():
        parsed = TableField(field.name, DATE, date_format=fmt).numbers(column)
        if parsed.unparsed.sum() < default.unparsed.sum():
            readings.append((fmt, parsed))
    fewest = min((days.unparsed.sum() for _, days in readings), default=0)
    readings = [pair for pair in readings if pair[1].unparsed.sum() == fewest]
    if field.date_format != DATE_FORMATS[0]:  # Days stay before months, or after them.
        readings = [pair for pair in readings if pair[0][:2] == field.date_format[:2]] or readings
    if not readings:
        return default
    (fmt, parsed), *others = readings
    for _, other in others:
        if (rows := np.flatnonzero(np.nan_to_num(other.values - parsed.values))).size:
            reason = "could have its day or its month first. Write dates as 2024-12-31."
            raise _cell_error(column, rows[0], reason)
    example = column.text(int(np.argmax(default.unparsed & ~parsed.unparsed)))
    order = {"%d": ", with days first", "%m": ", with months first"}.get(fmt[:2], "")
    remarks.append(f"{field.name}: Read dates such as {example}{order}.")
    return parsed
