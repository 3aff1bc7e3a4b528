"""A new file's column, read as the one that a network was trained on, or refused."""

import re
from math import log
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
from playground.data.readers.fields import CATEGORY, DATE, INPUT, NUMBER, TableField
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
    field: TableField, values: NDArray[Any], decimal: str | None, shown: str | None
) -> Column:
    """Cells as a column, with the decimal mark that they must have.

    That is the one given, or else the one that they show, or else the one `shown` by the file's
    other numbers, or else the one from training.
    """
    mark = (evident := decimal or column_decimal_mark(values)) or shown
    if field.kind == NUMBER and not evident:
        _check_mark(field, values, mark)
    if field.kind == NUMBER and (mark or field.decimal) == ".":
        import pandas as pd

        # Plain numbers are many times quicker in this way.
        numbers = pd.to_numeric(values, errors="coerce")
        rest = values[np.isnan(numbers)] if numbers.dtype.kind in "iuf" else [True]
        if all(is_blank(clean_cell(each)) for each in set(rest)):
            return Column(field.name, numbers.astype(np.float64))
    return Column.from_cells(field.name, values, mark or field.decimal, field.levels)


def _check_mark(field: TableField, values: NDArray[Any], shown: str | None) -> None:
    """Refuse 1,234 if the mark that would settle it gives by far the less likely value."""
    used = shown or field.decimal
    marks, usual = (used, "," if used == "." else "."), abs(field.mean) + field.std
    for text in detect_decimal_mark(sample_marked_cells(values))[1]:
        found = [x[0] for mark in marks if (x := parse_number(text, mark))]
        ours, other = (abs(each - field.mean) / field.std for each in found)
        # Where another column has overruled training, being of the wrong size is enough.
        sizes = [abs(log(abs(each) / usual)) for each in found]
        if other < _PLAUSIBLE_STDS and (
            ours > _IMPLAUSIBLE_STDS or (used != field.decimal and sizes[0] > sizes[1])
        ):
            row = next(at for at, cell in enumerate(values) if clean_text(str(cell)) == text)
            raise ambiguous_mark_error(text, f"{field.name}, row {row + 1:,}: ")


def convert_column(field: TableField, column: Column) -> tuple[Column, list[str]]:
    """The column as `Field.encode` can take it, and remarks on what was assumed or not read."""
    if field.kind == CATEGORY:
        return column, []
    column, remarks = column.with_missing(field.missing), list[str]()
    values, unread = (_convert_dates if field.kind == DATE else _convert_numbers)(
        field, column, remarks
    )
    if (rows := np.flatnonzero(unread)).size:
        # A word stands in for a value. What has digits is one, and more than a slip or two of those
        # mean that the column is written in some other way.
        valued = [row for row in rows.tolist() if re.search(r"\d", column.text(row))]
        if len(valued) > len(column) // 20:
            raise _cell_error(column, valued[0], f"cannot be read as a {field.kind}.")
        remarks.append(
            describe_rows(column, rows, f"is not a {field.kind}, and was taken as missing")
        )
    if field.kind == NUMBER and field.role == INPUT and field.units:
        far = np.flatnonzero(np.abs(values - field.mean) > _PLAUSIBLE_STDS * field.std)
        if (rows := far[np.isin(values[far], list(MISSING_CODES - {99}))]).size:
            remarks.append(
                describe_rows(column, rows, "looks like a code, and was taken as missing")
            )
            values = values.copy()
            values[rows] = np.nan
    return Column(field.name, values), remarks


def describe_rows(column: Column, rows: NDArray[Any], fault: str) -> str:
    more = f" So were {len(rows) - 1:,} more." if len(rows) > 1 else ""
    return f"{column.name}: {column.text(rows[0])[:40]!r} in row {rows[0] + 1:,} {fault}.{more}"


def _cell_error(column: Column, row: int, why: str) -> UserError:
    return UserError(f"{column.name}: {column.text(row)[:40]!r} in row {row + 1:,} {why}")


def _unit_key(unit: str) -> str:
    """Letter case can matter in a short unit, as in mW and MW, but not in Kg."""
    unit = unit.rstrip(".")
    unit = unit.lower() if len(unit) > 2 or unit[:1] in "kK" else unit
    return _SAME_UNIT.get(unit, unit)


def _unit_name(unit: str) -> str:
    return "hours and minutes" if unit == TIME_UNIT else unit


def _parse_amount(field: TableField, text: str, decimal: str) -> tuple[float, str] | None:
    """Also 5kg and USD 5, and true and false for a column of ones and zeros."""
    if (
        text.lower() in BOOLEAN_WORDS
        and not text.isdigit()
        and 0 <= field.mean <= 1
        and field.std <= 0.5
    ):
        return float(BOOLEAN_WORDS[text.lower()]), ""
    if found := parse_number(text, decimal):
        return found
    money = _PREFIXED.fullmatch(text) or _SUFFIXED.fullmatch(text)
    if money and (found := parse_number(money["number"], decimal)):
        return found[0], money["sign"]
    return parse_number(re.sub(r"(?<=\d)(?=[^\W\d]+\.?$)", " ", text), decimal)


def _convert_numbers(field: TableField, column: Column, remarks: list[str]) -> ParsedColumn:
    units = list(dict.fromkeys(map(_unit_key, filter(None, field.units))))
    bare, numbers = column.filled, column.numbers()
    if not column.is_numeric:
        found = [_parse_amount(field, text, column.decimal) for text in column.levels]
        given = [_unit_key(x[1]) if x else None for x in found]
        by_level = np.array([x[0] if x else np.nan for x in found])
        for at in np.flatnonzero(column.counts):
            if (unit := given[at]) and unit not in units:
                row = int(np.argmax(column.values == at))
                _check_new_unit(field, column, row, unit, units)
                remarks.append(f"{field.name}: Read in {unit}. In training it had no unit.")
                units = [unit]
        if "%" in units and "%" not in field.units and abs(field.mean) + 2 * field.std <= 1.5:
            by_level[[each == "%" for each in given]] /= 100  # It was trained on fractions.
        numbers = column.expand_levels(by_level)
        bare = np.isin(column.values, [at for at, each in enumerate(given) if each == ""])
    sizes, usual = np.abs(numbers.values[bare]), abs(field.mean) + field.std
    if "%" in field.units and 0 < 100 * sizes.max(initial=0) <= usual + 3 * field.std:
        why = "may be a fraction or a percentage. In training it had a % sign, so write that."
        raise _cell_error(column, np.flatnonzero(bare)[sizes.argmax()], why)
    return numbers


def _check_new_unit(
    field: TableField, column: Column, row: int, unit: str, units: list[str]
) -> None:
    """A column that had no unit in training may have one now, but only one."""
    if units or unit == TIME_UNIT:
        whose = "the network was trained on" if any(field.units) or not units else "others are in"
        known = _unit_name(units[0]) if units else "plain numbers"
        raise _cell_error(
            column, row, f"is in {_unit_name(unit)}, but {whose} {known}. Convert it."
        )


def _convert_dates(field: TableField, column: Column, remarks: list[str]) -> ParsedColumn:
    """In the format from training; or else in the one other that reads more of them."""
    own = field.numbers(column)
    if column.is_numeric or not own.unparsed.any():
        return own
    unread = dict.fromkeys(map(column.text, np.flatnonzero(own.unparsed)[:60]))
    sample = [text for text in unread if re.search(r"\d", text) and not is_blank(text)]
    readings = []
    for form in match_date_formats(column, sample) if sample else ():
        found = TableField(field.name, DATE, date_format=form).numbers(column)
        readings += [(form, found)] if found.unparsed.sum() < own.unparsed.sum() else []
    least = min((each.unparsed.sum() for _, each in readings), default=0)
    readings = [pair for pair in readings if pair[1].unparsed.sum() == least]
    if field.date_format != DATE_FORMATS[0]:  # Days stay before months, or after them.
        readings = [x for x in readings if x[0][:2] == field.date_format[:2]] or readings
    if not readings:
        return own
    (form, found), *others = readings
    for _, other in others:
        if (rows := np.flatnonzero(np.nan_to_num(other.values - found.values))).size:
            why = "could have its day or its month first. Write dates as 2024-12-31."
            raise _cell_error(column, rows[0], why)
    example = column.text(int(np.argmax(own.unparsed & ~found.unparsed)))
    order = {"%d": ", with days first", "%m": ", with months first"}.get(form[:2], "")
    remarks.append(f"{field.name}: Read dates such as {example}{order}.")
    return found
