"""A column of cells, and its values as numbers, dates or categories."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from playground.data.tables import cells

_DAYS = ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y")
_PLAIN_DAYS = ("%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%d-%b-%Y", "%d-%b-%y")
DATE_FORMATS = (
    "ISO8601",
    *(day + time for day in (*_DAYS, *_PLAIN_DAYS) for time in ("", " %H:%M", " %H:%M:%S")),
)


class Numbers(NamedTuple):
    values: NDArray[Any]
    """NaN where missing."""
    unread: NDArray[Any]
    """Which rows hold something else than a missing value or a finite number."""


@dataclass(frozen=True)
class Column:
    """Either float64 numbers, with NaN for missing; or int32 places in `levels`, with −1."""

    name: str
    values: NDArray[Any]
    levels: tuple[str, ...] = ()
    decimal: str = "."
    stored: bool = True
    """False for one that a project file left out. Its cells are all missing."""

    @classmethod
    def of(cls, name: str, values: NDArray[Any], decimal: str = ".") -> Self:
        """From float64 numbers, or from objects of any kind."""
        if values.dtype.kind == "f":
            return cls(name, values, (), decimal)
        import pandas as pd

        codes, found = pd.factorize(values)
        if all(type(each) is float or each == "" for each in found):
            numbers = np.array([np.nan if each == "" else each for each in (*found, "")])
            return cls(name, numbers[codes], (), decimal)
        texts = [
            x.strip() if type(x) is str and x.isascii() else cells.spell(x, decimal) for x in found
        ]
        known = [None if len(x) < 9 and x.lower() in cells.MISSING else x for x in texts]
        merged, levels = pd.factorize(np.array([*known, None], object))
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

    def is_sound(self, rows: int) -> bool:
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

    def rows(self, chosen: NDArray[Any]) -> Self:
        return replace(self, values=self.values[chosen])

    def only(self, rows: NDArray[Any]) -> Self:
        """With every cell outside a mask of rows emptied, and no trace of its text."""
        if self.is_numeric:
            return replace(self, values=np.where(rows, self.values, np.nan))
        kept = rows & self.filled
        found, values = np.unique(self.values[kept]), np.full(len(self), -1, np.int32)
        values[kept] = np.searchsorted(found, self.values[kept])
        fewer = replace(self, values=values, levels=tuple(self.levels[at] for at in found))
        # The commonest unit decides which cells are numbers, so it must stay what it is.
        return fewer if len(found) == len(self.levels) or fewer.unit == self.unit else self

    def text(self, row: int) -> str:
        value = self.values[row].item()
        if self.is_numeric:
            return cells.spell(value)
        return str(self.levels[value]) if value >= 0 else ""

    def is_alone(self, row: int) -> bool:
        """Whether a row has text here that no other has."""
        return not self.is_numeric and self.filled[row] and self.counts[self.values[row]] == 1

    def without(self, missing: Collection[str]) -> Self:
        """With these further values taken as missing."""
        if not missing:
            return self
        named = {self._label(cells.clean(text)) for text in missing}
        if self.is_numeric:
            numbers = [found[0] for text in named if (found := cells.measurement(text, "."))]
            return replace(
                self, values=np.where(np.isin(self.values, numbers), np.nan, self.values)
            )
        gone = [at for at, text in enumerate(self.levels) if self._label(text) in named]
        return replace(self, values=np.where(np.isin(self.values, gone), -1, self.values))

    def _label(self, text: str) -> str:
        """So that 3, 3.0 and 03 are one category, whatever else their columns hold."""
        found = cells.measurement(text, self.decimal)
        return cells.spell(found[0]) if found and not found[1] and text[-1].isdigit() else text

    @cached_property
    def _measurements(self) -> list[tuple[float, str] | None]:
        return [cells.measurement(text, self.decimal) for text in self.levels]

    @cached_property
    def unit(self) -> str:
        """The one that most of its numbers are written with."""
        units = Counter(each[1] for each in self._measurements if each)
        return units.most_common(1)[0][0] if units else ""

    def numbers(self) -> Numbers:
        if self.is_numeric:
            infinite = np.isinf(self.values)
            return Numbers(np.where(infinite, np.nan, self.values), infinite)
        found = (x[0] if x and x[1] in ("", self.unit) else np.nan for x in self._measurements)
        return self._by_row(np.fromiter(found, np.float64, len(self.levels)))

    def days(self, format: str) -> Numbers:
        """Dates, as days since 1970."""
        if self.is_numeric:
            return Numbers(np.full(len(self), np.nan), self.filled)
        return self._by_row(parse_days(self.levels, format))

    def _by_row(self, by_level: NDArray[Any]) -> Numbers:
        unread = ~np.isfinite(by_level)
        by_level = np.where(unread, np.nan, by_level)
        unread[[at for at in np.flatnonzero(unread) if cells.is_blank(self.levels[at])]] = False
        return Numbers(
            np.append(by_level, np.nan)[self.values], np.append(unread, False)[self.values]
        )

    def categories(self) -> tuple[NDArray[Any], list[str]]:
        """For each row its place among the labels, or −1; and those labels, in natural order."""
        found, codes = np.unique(self.values[self.filled], return_inverse=True)
        labels = [
            cells.spell(each) if self.is_numeric else self._label(self.levels[each])
            for each in found.tolist()
        ]
        ordered = sorted(set(labels), key=_natural)
        places = {label: at for at, label in enumerate(ordered)}
        by_row = np.full(len(self), -1)
        by_row[self.filled] = np.array([places[label] for label in labels], np.intp)[codes]
        return by_row, ordered


def _natural(label: str) -> tuple[float, str]:
    found = cells.measurement(label, ".")
    return found[0] if found else np.inf, label


def parse_days(texts: Sequence[str], format: str) -> NDArray[Any]:
    import pandas as pd

    moments = pd.to_datetime(np.array(texts, object), format=format, errors="coerce", utc=True)
    return np.asarray((moments - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1), np.float64)
