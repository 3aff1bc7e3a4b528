"""A column of cells, and its values as numbers, dates or categories."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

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
PERIOD = re.compile(r"([12]\d{3})[- ]?(?:[Qq]([1-4])|W([0-5]\d))")
"""A quarter or a week, which counts as a standard date."""
_SPECIAL = MISSING_WORDS | {"true", "false"}


class ParsedColumn(NamedTuple):
    values: NDArray[Any]
    """NaN where missing."""
    unparsed: NDArray[Any]
    """Which rows hold something else than a missing value or a finite number."""


@dataclass(frozen=True)
class Column:
    """Either float64 numbers, with NaN for missing; or int32 places in `levels`, with −1."""

    name: str
    values: NDArray[Any]
    levels: tuple[str, ...] = ()
    decimal: str = "."
    is_stored: bool = True
    """False for one that a project file left out. Its cells are all missing."""

    @classmethod
    def from_cells(
        cls,
        name: str,
        values: NDArray[Any],
        decimal: str = ".",
        literal: Collection[str] | None = None,
    ) -> Self:
        """From float64 numbers, or from objects of any kind.

        Marks such as NA are missing, unless they are among `literal`; or if that is not known,
        unless they stand among other codes.
        """
        if values.dtype.kind == "f":
            return cls(name, values, (), decimal)
        import pandas as pd

        codes, distinct = pd.factorize(values)
        found = np.asarray(distinct, object).tolist()
        if all(type(each) in (float, int) or each == "" for each in found):
            numbers = np.array([np.nan if each == "" else each for each in (*found, "")], float)
            return cls(name, numbers[codes], (), decimal)
        texts = found if _are_clean(found) else [clean_cell(each, decimal) for each in found]
        short = min(map(len, texts), default=0) <= max(map(len, _SPECIAL))
        special = _SPECIAL.intersection(map(str.lower, texts) if short else ())
        if texts is found and not special:  # As for ids and times, of which there may be millions.
            return cls(name, codes.astype(np.int32), tuple(texts), decimal)
        same: dict[str, str | None] = {}
        first: dict[str, str] = {}
        for text in (each for each in texts if each.lower() in special):
            if (
                text.lower() not in MISSING_WORDS
            ):  # Programs differ in how they write true and false.
                same[text] = first.setdefault(text.lower(), text)
            elif not (text and (_is_code(text, texts) if literal is None else text in literal)):
                same[text] = None
        merged, levels = pd.factorize(np.array([*(same.get(x, x) for x in texts), None], object))
        return cls(name, merged[codes].astype(np.int32), tuple(levels), decimal)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_numeric(self) -> bool:
        return bool(self.values.dtype.kind == "f")

    @cached_property
    def filled(self) -> NDArray[Any]:
        return ~np.isnan(self.values) if self.is_numeric else self.values >= 0

    @cached_property
    def counts(self) -> NDArray[Any]:
        """How many rows have each level."""
        return np.bincount(self.values + 1, minlength=len(self.levels) + 1)[1:]

    def is_valid(self, rows: int) -> bool:
        """For one that comes from a project file."""
        typed = self.decimal in (".", ",") and all(
            type(each) is str and each for each in self.levels
        )
        if (
            not typed
            or self.values.shape != (rows,)
            or self.values.dtype not in ("float64", "int32")
        ):
            return False
        return self.is_numeric or -1 <= self.values.min() <= self.values.max() < len(self.levels)

    def take(self, chosen: NDArray[Any]) -> Self:
        return replace(self, values=self.values[chosen])

    def keep_only(self, rows: NDArray[Any]) -> Self:
        """With every cell outside a mask of rows emptied, and no trace of its text."""
        if self.is_numeric:
            return replace(self, values=np.where(rows, self.values, np.nan))
        kept = rows & self.filled
        found, values = np.unique(self.values[kept]), np.full(len(self), -1, np.int32)
        values[kept] = np.searchsorted(found, self.values[kept])
        return replace(self, values=values, levels=tuple(self.levels[at] for at in found))

    def text(self, row: int) -> str:
        value = self.values[row].item()
        if self.is_numeric:
            return clean_cell(value)
        return str(self.levels[value]) if value >= 0 else ""

    def is_unique(self, row: int) -> bool:
        """Whether a row has text here that no other has."""
        return not self.is_numeric and self.filled[row] and self.counts[self.values[row]] == 1

    def with_missing(self, missing: Collection[str]) -> Self:
        """With these further values taken as missing. A number may have either decimal mark."""
        if not missing:
            return self
        texts = set(map(clean_text, missing))
        numbers = {x[0] for text in texts if (x := _parse_with_either_mark(text, self.decimal))}
        if self.is_numeric:
            values = np.where(np.isin(self.values, list(numbers)), np.nan, self.values)
            return replace(self, values=values)
        pairs = enumerate(zip(self.levels, self.parsed_levels, strict=True))
        gone = [at for at, (text, x) in pairs if text in texts or (x and x[0] in numbers)]
        return replace(self, values=np.where(np.isin(self.values, gone), -1, self.values))

    @cached_property
    def parsed_levels(self) -> list[tuple[float, str] | None]:
        """Each level's number and unit, if it has them."""
        return [parse_number(text, self.decimal) for text in self.levels]

    @cached_property
    def unit(self) -> str:
        """The one that most of its numbers are written with. Amounts often lack their currency."""
        units = [unit for unit, _ in Counter(x[1] for x in self.parsed_levels if x).most_common(2)]
        return next((x for x in units if x in CURRENCIES), "") if not any(units[:1]) else units[0]

    def numbers(self, units: Collection[str] = ()) -> ParsedColumn:
        """Those that have no unit, or one of these: by default, its commonest."""
        if self.is_numeric:
            infinite = np.isinf(self.values)
            values = np.where(infinite, np.nan, self.values) if infinite.any() else self.values
            return ParsedColumn(values, infinite)
        allowed = {"", *(units or [self.unit])}
        found = (x[0] if x and x[1] in allowed else np.nan for x in self.parsed_levels)
        return self.expand_levels(np.fromiter(found, np.float64, len(self.levels)))

    def days(self, format: str) -> ParsedColumn:
        """Dates, as days since 1970."""
        if self.is_numeric:
            return ParsedColumn(np.full(len(self), np.nan), self.filled)
        if format not in self._days:
            self._days[format] = self.expand_levels(parse_days(self.levels, format))
        return self._days[format]

    @cached_property
    def _days(self) -> dict[str, ParsedColumn]:
        return {}

    def expand_levels(self, by_level: NDArray[Any]) -> ParsedColumn:
        unread = ~np.isfinite(by_level)
        by_level = np.where(unread, np.nan, by_level)
        unread[[at for at in np.flatnonzero(unread) if is_blank(self.levels[at])]] = False
        return ParsedColumn(
            np.append(by_level, np.nan)[self.values], np.append(unread, False)[self.values]
        )

    def categories(self) -> tuple[NDArray[Any], list[str]]:
        """For each row its place among the labels, or −1; and those labels, in natural order.

        3, 3.0 and 03 are one category, but the versions 3.1 and 3.10 are two.
        """
        if self.is_numeric:
            found, codes = np.unique(self.values[self.filled], return_inverse=True)
        else:
            found, ranks = np.flatnonzero(self.counts), np.cumsum(self.counts > 0) - 1
            codes = ranks[self.values[self.filled]]
        texts = [clean_cell(x) if self.is_numeric else self.levels[x] for x in found.tolist()]
        labels = texts if self.is_numeric else [category_label(x, self.decimal) for x in texts]
        twins = {label for label, count in Counter(labels).items() if count > 1 and "." in label}
        labels = [text if x in twins else x for text, x in zip(texts, labels, strict=True)]
        ordered = sorted(set(labels), key=natural_order)
        places = {label: at for at, label in enumerate(ordered)}
        by_row = np.full(len(self), -1)
        by_row[self.filled] = np.array([places[label] for label in labels], np.intp)[codes]
        return by_row, ordered


def _are_clean(cells: list[Any]) -> bool:
    """Whether they are all text that `clean` would leave as it is. It is quicker all at once."""
    try:
        whole = "\0".join(["", *cells, ""])
    except TypeError:
        return False
    if not whole.isascii() or whole.count("\0") != len(cells) + 1:
        return False
    spaces = (each for each in " \t\n\v\f\r\x1c\x1d\x1e\x1f" if each in whole)
    return not any(f"{each}\0" in whole or f"\0{each}" in whole for each in spaces)


def _is_code(mark: str, texts: Sequence[str]) -> bool:
    """NA is North America among EU and AS, and Na is sodium among Cl and K."""
    shape = {"NA": "[A-Z]{2,5}", "Na": "[A-Z][a-z]?"}.get(mark)
    others = [text for text in texts[:500] if text and text != mark]
    if mark == "NA" and are_versions(others):
        return True
    words = {*BOOLEAN_WORDS, "low", "high", "male", "good", "bad", "on", "off", "ok", "pos", "neg"}
    return bool(shape and others) and all(
        re.fullmatch(shape or "", text) and (text.lower() not in words or len(others) > 4)
        for text in others
    )


def are_versions(texts: Collection[str]) -> bool:
    """Whether these few different cells are names that only look like numbers: 3.1 and 3.10."""
    twins = (re.fullmatch(r"\d+\.\d*[1-9]0", x) and x[:-1] in texts for x in texts)
    return len(texts) <= 12 and any(twins)


def _parse_with_either_mark(text: str, decimal: str) -> tuple[float, str] | None:
    return parse_number(text, decimal) or parse_number(text, "," if decimal == "." else ".")


def category_label(text: str, decimal: str) -> str:
    """A category's name: a plain number in its shortest spelling, and anything else as it is."""
    found = parse_number(text, decimal)
    plain = found and found[1] in ("", *CURRENCIES) and text[-1].isdigit()
    return clean_cell(found[0]) if found and plain else text


def natural_order(label: str) -> tuple[float, str]:
    found = parse_number(label, ".")
    return found[0] if found else np.inf, label


def _first_day(period: re.Match[str]) -> str:
    year, quarter, week = (int(each) for each in period.groups("0"))
    if quarter:
        return f"{year}-{3 * quarter - 2:02}-01"
    return str(date.fromisocalendar(year, 1, 1) + timedelta(weeks=week - 1))


def parse_days(texts: Sequence[str], format: str) -> NDArray[Any]:
    import pandas as pd

    if format == DATE_FORMATS[0] and any(map(PERIOD.fullmatch, texts[:20])):
        texts = [PERIOD.sub(_first_day, each) for each in texts]
    moments = pd.to_datetime(np.array(texts, object), format=format, errors="coerce", utc=True)
    return np.asarray((moments - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1), np.float64)


def match_date_formats(column: Column, sample: Sequence[str]) -> dict[str, int]:
    """The formats that read most of a sample, each with how many of the column's rows it cannot."""

    def share(format: str) -> float:
        return float(np.isfinite(parse_days(sample, format)).mean())

    # Standard dates can be read in no other way, and trying every format takes time.
    formats = DATE_FORMATS[:1] if share(DATE_FORMATS[0]) == 1 else DATE_FORMATS
    likely = (each for each in formats if share(each) > 0.5)
    return {each: int(column.days(each).unparsed.sum()) for each in likely}
