"""A column of cells, and its values as numbers, dates or categories."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from playground.data.readers.cells import (
    BOOLEAN_WORDS,
    CURRENCIES,
    MISSING_WORDS,
    clean_cell,
    clean_text,
    is_blank,
    parse_number,
)

_DAYS = ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y")
_PLAIN_DAYS = ("%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%d-%b-%Y", "%d-%b-%y")
_WEEKDAYS = ("%A, %B %d, %Y", "%A, %d %B %Y", "%a, %d %b %Y", "%a %b %d %Y")
_MONTHS = ("%Y/%m", "%m/%Y", "%m-%Y", "%b %Y", "%B %Y", "%b-%Y", "%b-%y", "%Y-%b", "%YM%m")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
DATE_FORMATS = (
    "ISO8601",
    *(day + time for day in (*_DAYS, "%d.%m.%y", *_PLAIN_DAYS, *_WEEKDAYS) for time in _TIMES),
    *_MONTHS,
)
COMPACT_DATE_FORMATS = "%Y%m%d", "%Y%m"
"""The formats of dates that look like whole numbers."""
PERIOD = re.compile(r"([12]\d{3})[- ]?(?:[Qq]([1-4])|W([0-5]\d))")
"""A quarter or a week, such as 2015Q1 or 2015-W02. These count as ISO dates."""
_SPECIAL = MISSING_WORDS | {"true", "false"}


class ParsedColumn(NamedTuple):
    """A column's cells as numbers."""

    values: np.ndarray
    """The numbers, with NaN for missing and unparsed cells."""
    unparsed: np.ndarray
    """A mask of the cells that are neither missing nor a finite number."""


@dataclass(frozen=True)
class Column:
    """A named column of a table.

    `values` holds either float64 numbers, with NaN for missing, or int32 indices into `levels`,
    with −1 for missing. The levels are the column's distinct texts.
    """

    name: str
    values: np.ndarray
    levels: tuple[str, ...] = ()
    decimal: str = "."
    is_stored: bool = True
    """False if a project file omitted the column. All of its cells are then missing."""

    @classmethod
    def from_cells(
        cls,
        name: str,
        values: np.ndarray,
        decimal: str = ".",
        literal: Collection[str] | None = None,
    ) -> Self:
        """Build a column from float64 numbers, or from objects of any type.

        Markers such as NA mean missing, unless they are in `literal`. If `literal` is None, they
        mean missing unless the other values are similar codes.
        """
        if values.dtype.kind == "f":
            return cls(name, values, (), decimal)
        import pandas as pd

        codes, distinct = pd.factorize(values)
        uniques = np.asarray(distinct, object).tolist()
        if all(type(cell) in (float, int) or cell == "" for cell in uniques):
            numbers = np.array([np.nan if cell == "" else cell for cell in (*uniques, "")], float)
            return cls(name, numbers[codes], (), decimal)
        texts = uniques if _are_clean(uniques) else [clean_cell(cell, decimal) for cell in uniques]
        short = min(map(len, texts), default=0) <= max(map(len, _SPECIAL))
        special = _SPECIAL.intersection(map(str.lower, texts) if short else ())
        if texts is uniques and not special:  # A fast path for millions of ids or times.
            return cls(name, codes.astype(np.int32), tuple(texts), decimal)
        aliases: dict[str, str | None] = {}
        first: dict[str, str] = {}
        for text in (level for level in texts if level.lower() in special):
            if text.lower() not in MISSING_WORDS:  # Merge the spellings of true and of false.
                aliases[text] = first.setdefault(text.lower(), text)
            elif not (text and (_is_code(text, texts) if literal is None else text in literal)):
                aliases[text] = None
        merged, levels = pd.factorize(np.array([*(aliases.get(t, t) for t in texts), None], object))
        return cls(name, merged[codes].astype(np.int32), tuple(levels), decimal)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_numeric(self) -> bool:
        return bool(self.values.dtype.kind == "f")

    @cached_property
    def filled(self) -> np.ndarray:
        """A mask of the cells that are not missing."""
        return ~np.isnan(self.values) if self.is_numeric else self.values >= 0

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of rows that have each level."""
        return np.bincount(self.values + 1, minlength=len(self.levels) + 1)[1:]

    def is_valid(self, rows: int) -> bool:
        """Check a column that was read from a project file."""
        if self.decimal not in (".", ",") or not all(type(s) is str and s for s in self.levels):
            return False
        if self.values.shape != (rows,) or self.values.dtype not in ("float64", "int32"):
            return False
        return self.is_numeric or -1 <= self.values.min() <= self.values.max() < len(self.levels)

    def take(self, rows: np.ndarray) -> Self:
        """Select rows by index or by mask."""
        return replace(self, values=self.values[rows])

    def keep_only(self, rows: np.ndarray) -> Self:
        """Empty every cell outside a mask of rows, and drop the levels that are left unused."""
        if self.is_numeric:
            return replace(self, values=np.where(rows, self.values, np.nan))
        kept = rows & self.filled
        used, values = np.unique(self.values[kept]), np.full(len(self), -1, np.int32)
        values[kept] = np.searchsorted(used, self.values[kept])
        return replace(self, values=values, levels=tuple(self.levels[i] for i in used))

    def text(self, row: int) -> str:
        value = self.values[row].item()
        if self.is_numeric:
            return clean_cell(value)
        return str(self.levels[value]) if value >= 0 else ""

    def is_unique(self, row: int) -> bool:
        """Return whether a row's text occurs in no other row."""
        return not self.is_numeric and self.filled[row] and self.counts[self.values[row]] == 1

    def with_missing(self, missing: Collection[str]) -> Self:
        """Treat these extra values as missing. A number may have either decimal mark."""
        if not missing:
            return self
        texts = set(map(clean_text, missing))
        numbers = {n[0] for text in texts if (n := _parse_with_either_mark(text, self.decimal))}
        if self.is_numeric:
            values = np.where(np.isin(self.values, list(numbers)), np.nan, self.values)
            return replace(self, values=values)
        pairs = enumerate(zip(self.levels, self.parsed_levels, strict=True))
        dropped = [i for i, (t, p) in pairs if t in texts or (p and p[0] in numbers)]
        return replace(self, values=np.where(np.isin(self.values, dropped), -1, self.values))

    @cached_property
    def parsed_levels(self) -> list[tuple[float, str] | None]:
        """The (value, unit) of each level, or None where it is not a number."""
        return [parse_number(text, self.decimal) for text in self.levels]

    @cached_property
    def unit(self) -> str:
        """The commonest unit. A currency also counts if it is second, as amounts often omit it."""
        counts = Counter(parsed[1] for parsed in self.parsed_levels if parsed)
        first, second, *_ = *(unit for unit, _ in counts.most_common(2)), "", ""
        return first or (second if second in CURRENCIES else "")

    def numbers(self, units: Collection[str] = ()) -> ParsedColumn:
        """Parse the cells that have no unit or one of `units`, which defaults to the commonest."""
        if self.is_numeric:
            infinite = np.isinf(self.values)
            values = np.where(infinite, np.nan, self.values) if infinite.any() else self.values
            return ParsedColumn(values, infinite)
        allowed = {"", *(units or [self.unit])}
        by_level = (n[0] if n and n[1] in allowed else np.nan for n in self.parsed_levels)
        return self.expand_levels(np.fromiter(by_level, np.float64, len(self.levels)))

    def days(self, format: str) -> ParsedColumn:
        """Parse the cells as dates, in days since 1970."""
        if self.is_numeric and format in COMPACT_DATE_FORMATS:
            codes, labels = self.categories()
            return Column(self.name, codes, tuple(labels)).days(format)
        if self.is_numeric:
            return ParsedColumn(np.full(len(self), np.nan), self.filled)
        if format not in self._days:
            self._days[format] = self.expand_levels(parse_days(self.levels, format))
        return self._days[format]

    @cached_property
    def _days(self) -> dict[str, ParsedColumn]:
        return {}

    def expand_levels(self, by_level: np.ndarray) -> ParsedColumn:
        """Turn a number for each level into a number for each row."""
        unparsed = ~np.isfinite(by_level)
        by_level = np.where(unparsed, np.nan, by_level)
        unparsed[[i for i in np.flatnonzero(unparsed) if is_blank(self.levels[i])]] = False
        values = np.append(by_level, np.nan)[self.values]  # Index −1 selects the appended item.
        return ParsedColumn(values, np.append(unparsed, False)[self.values])

    def categories(self) -> tuple[np.ndarray, list[str]]:
        """Return each row's label index, or −1, and the labels in natural order.

        3, 3.0 and 03 are one category, but the versions 3.1 and 3.10 are two.
        """
        if self.is_numeric:
            used, codes = np.unique(self.values[self.filled], return_inverse=True)
            labels = texts = [clean_cell(value) for value in used.tolist()]
        else:
            used, ranks = np.flatnonzero(self.counts), np.cumsum(self.counts > 0) - 1
            codes, texts = ranks[self.values[self.filled]], [self.levels[i] for i in used.tolist()]
            labels = [category_label(text, self.decimal) for text in texts]
        clashes = {label for label, count in Counter(labels).items() if count > 1 and "." in label}
        labels = [texts[i] if label in clashes else label for i, label in enumerate(labels)]
        ordered = sorted(set(labels), key=natural_order)
        indices = {label: i for i, label in enumerate(ordered)}
        by_row = np.full(len(self), -1)
        by_row[self.filled] = np.array([indices[label] for label in labels], np.intp)[codes]
        return by_row, ordered


def by_name(columns: Sequence[Column]) -> dict[str, Column]:
    return {column.name: column for column in columns}


def _are_clean(cells: list[Any]) -> bool:
    """Return whether `clean_text` would change none of the cells. One joint check is faster."""
    try:
        joined = "\0".join(["", *cells, ""])
    except TypeError:
        return False
    if not joined.isascii() or joined.count("\0") != len(cells) + 1:
        return False
    spaces = (space for space in " \t\n\v\f\r\x1c\x1d\x1e\x1f" if space in joined)
    return not any(f"{space}\0" in joined or f"\0{space}" in joined for space in spaces)


def _is_code(marker: str, texts: Sequence[str]) -> bool:
    """Return whether NA is a value: North America among EU and AS, or sodium among Cl and K."""
    pattern = {"NA": "[A-Z]{2,5}", "Na": "[A-Z][a-z]?"}.get(marker)
    others = [text for text in texts[:500] if text and text != marker]
    if marker == "NA" and are_versions(others):
        return True
    words = {*BOOLEAN_WORDS, "low", "high", "male", "good", "bad", "on", "off", "ok", "pos", "neg"}
    return bool(pattern and others) and all(
        re.fullmatch(pattern or "", text) and (text.lower() not in words or len(others) > 4)
        for text in others
    )


def are_versions(texts: Collection[str]) -> bool:
    """Return whether a few distinct cells are names that only look like numbers: 3.1 and 3.10."""
    clashes = (re.fullmatch(r"\d+\.\d*[1-9]0", text) and text[:-1] in texts for text in texts)
    return len(texts) <= 12 and any(clashes)


def _parse_with_either_mark(text: str, decimal: str) -> tuple[float, str] | None:
    return parse_number(text, decimal) or parse_number(text, "," if decimal == "." else ".")


def category_label(text: str, decimal: str) -> str:
    """Return a category's name: the shortest form of a plain number, or else the text itself."""
    parsed = parse_number(text, decimal)
    plain = parsed and parsed[1] in ("", *CURRENCIES) and text[-1].isdigit()
    return clean_cell(parsed[0]) if parsed and plain else text


def natural_order(label: str) -> tuple[float, str]:
    """Return a sort key that puts numbers first, by value."""
    parsed = parse_number(label, ".")
    return parsed[0] if parsed else np.inf, label


def _first_day(period: re.Match[str]) -> str:
    year, quarter, week = (int(group) for group in period.groups("0"))
    if quarter:
        return f"{year}-{3 * quarter - 2:02}-01"
    return str(date.fromisocalendar(year, 1, 1) + timedelta(weeks=week - 1))


def parse_days(texts: Sequence[str], format: str) -> np.ndarray:
    import pandas as pd

    if format == DATE_FORMATS[0] and any(map(PERIOD.fullmatch, texts[:20])):
        texts = [PERIOD.sub(_first_day, text) for text in texts]
    times = pd.to_datetime(np.array(texts, object), format=format, errors="coerce", utc=True)
    return np.asarray((times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1), np.float64)


def match_date_formats(column: Column, sample: Sequence[str]) -> dict[str, int]:
    """Map each format that parses most of `sample` to the number of rows that it cannot parse."""

    def parsed_fraction(format: str) -> float:
        return float(np.isfinite(parse_days(sample, format)).mean())

    # ISO dates can be read in no other way, and trying every format takes time.
    formats = DATE_FORMATS[:1] if parsed_fraction(DATE_FORMATS[0]) == 1 else DATE_FORMATS
    likely = (fmt for fmt in formats if parsed_fraction(fmt) > 0.5)
    return {fmt: int(column.days(fmt).unparsed.sum()) for fmt in likely}
