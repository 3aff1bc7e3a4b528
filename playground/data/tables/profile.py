"""Infer the kind of each column in a table, and whether a network should use it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from playground.data.fitting import mean_and_std
from playground.data.readers import cells
from playground.data.readers.columns import (
    COMPACT_DATE_FORMATS,
    DATE_FORMATS,
    PERIOD,
    Column,
    ParsedColumn,
    are_versions,
    match_date_formats,
)
from playground.data.readers.fields import CATEGORY, DATE, NUMBER, TEXT
from playground.data.readers.texts import has_unspaced_words, split_words
from playground.data.splitting import count_distinct
from playground.text import format_count

_BINS, _MAX_BARS, _SAMPLE_SIZE = 16, 8, 60
MAX_DISTINCT = 200
"""Text with more distinct values is not a category, and numbers are counted only this far."""
_MAX_INFERRED_CLASSES = 12
_FREE_TEXT = "It is free text."
_ID = re.compile(r"(?i:(^|[\W_])(id|index|key|no|nr|number|#)\.?)$|[a-z]I[dD]$")
_DATE_NAME = re.compile(r"date|day|month|period|time|yyyymm", re.I)
_DATE_LIKE = re.compile(
    r"\d[-/. ]\w+[-/., ]+\d|[a-z] \d+, \d"  # With a day.
    r"|^(\d{4}[-/M]\w{1,3}|(\d\d?[-/]|[a-z]+ )\d{4}|[a-z]{3}-\d+)$",  # A year and a month.
    re.I,
)


@dataclass(frozen=True)
class ColumnProfile:
    """A column's kind and summary statistics. `missing` and `distinct` are counts."""

    name: str
    kind: str
    missing: int
    distinct: int
    mean: float | None = None
    """The mean of a numeric column."""
    histogram: tuple[tuple[str, int], ...] = ()
    """(label, count) for equal bins, labelled by lower edge, or for the commonest values."""
    unused_reason: str | None = None
    """Why the column is unused by default, if it is."""
    remark: str | None = None
    date_format: str = ""
    is_discrete: bool = False
    """Whether the column suggests classification when it is the target."""
    words: float = 0.0
    """The mean number of words in a cell of text, without signs."""

    @property
    def is_free_text(self) -> bool:
        return self.unused_reason == _FREE_TEXT


def profile_column(column: Column, kind: str | None = None) -> ColumnProfile:
    """Profile a column as the given kind, or else as the kind that it appears to be."""
    formats = [] if kind in (NUMBER, CATEGORY, TEXT) else _date_formats(column)
    if kind == DATE or formats:
        profile = _profile_dates(column, formats or [DATE_FORMATS[0]])
    elif kind == NUMBER or (kind is None and holds_numbers(column)):
        profile = _profile_numbers(column)
    else:
        profile = _profile_text(column, kind)
    if profile.distinct == 1 and profile.missing > 1 and kind in (None, CATEGORY):
        # Each cell is either a check mark or empty.
        return replace(_profile_text(column, CATEGORY), is_discrete=False)
    if profile.distinct < 2:
        reason = "It is constant." if profile.distinct else "It is empty."
        return replace(profile, unused_reason=reason)
    return profile


def _sample_levels(column: Column) -> list[str]:
    used = np.flatnonzero(column.counts)
    sample = used[:: max(1, len(used) // _SAMPLE_SIZE)]
    return [column.levels[i] for i in sample if not cells.is_blank(column.levels[i])]


def holds_numbers(column: Column) -> bool:
    """Return whether a column is numeric, allowing for a few stray words among the numbers."""
    if column.is_numeric:
        return True
    sample = _sample_levels(column)
    if not sample or 2 * sum(map(cells.is_number, sample)) < len(sample):
        return False
    if are_versions(sample) and column.counts[column.counts > 0].min() > 1:
        return False
    values, unparsed = column.numbers()
    parsed = np.count_nonzero(~np.isnan(values))
    return bool(unparsed.sum() <= max(1 if parsed >= 3 else 0, parsed // 20))


def _date_formats(column: Column) -> list[str]:
    """Return the date formats that parse the most cells, if they parse nearly all."""
    if column.is_numeric:
        return _compact_date_formats(column)
    sample = _sample_levels(column)
    dated = [text for text in sample if _DATE_LIKE.search(text) or PERIOD.fullmatch(text)]
    if not sample or len(dated) < 0.7 * len(sample):
        return []
    failures = match_date_formats(column, dated)
    fewest = min(failures.values(), default=0)
    best = [fmt for fmt, count in failures.items() if count == fewest <= max(1, len(column) // 20)]
    # 1/1, 2/1, … 12/1 of year after year are months, and not the first days of each January.
    return [fmt for fmt in best if best[1:] and _are_month_starts(column.days(fmt).values)] or best


def _compact_date_formats(column: Column) -> list[str]:
    """Recognise 20240131 and 202401 under a name for dates. As numbers, they jump at each year."""
    known = column.values[column.filled] if _DATE_NAME.search(column.name) else np.empty(0)
    for fmt, unit in zip(COMPACT_DATE_FORMATS, (10_000, 100), strict=True):
        has_years = known.size and 1700 <= known.min() / unit <= known.max() / unit < 2200
        if has_years and not column.days(fmt).unparsed.any():
            return [fmt]
    return []


def _unparsed_remark(column: Column, numbers: ParsedColumn, what: str) -> str | None:
    if not (rows := np.flatnonzero(numbers.unparsed)).size:
        return None
    count = format_count(len(rows), "cell")
    example = column.text(rows[0])[:40]
    return f"{count} taken as missing: {example!r} in row {rows[0] + 1:,} is not {what}."


def _profile_values(
    column: Column, kind: str, values: np.ndarray
) -> tuple[ColumnProfile, np.ndarray]:
    """Build the part of a profile that numbers and dates share. Also return the known values."""
    known, bars = values[~np.isnan(values)], []
    if known.size:
        low, high = known.min() / 2, known.max() / 2  # Halved, so that the range cannot overflow.
        bins = ((known / 2 - low) / (high - low or 1) * _BINS).astype(np.uint8)
        counts = np.bincount(np.minimum(bins, _BINS - 1))
        edges = 2 * (low + (high - low) / _BINS * np.arange(len(counts)))
        labels = edges.astype("datetime64[D]") if kind == DATE else [f"{e:.4g}" for e in edges]
        bars = list(zip(map(str, labels), counts.tolist(), strict=True))
    missing, distinct = len(column) - len(known), count_distinct(known, MAX_DISTINCT)
    return ColumnProfile(column.name, kind, missing, distinct, histogram=tuple(bars)), known


def _profile_numbers(column: Column) -> ColumnProfile:
    numbers = column.numbers()
    profile, known = _profile_values(column, NUMBER, numbers.values)
    is_integer = bool((known == np.rint(known)).all())
    max_classes = min(_MAX_INFERRED_CLASSES, len(known) // 2)
    counts_rows = len(column) >= 10 and bool((np.diff(numbers.values) == 1).all())
    is_id = is_integer and not column.unit and (counts_rows or _is_named_id(column.name, known))
    unit = f"Read without its unit, {column.unit}." if column.unit else None
    unit = "Its times are read as seconds." if column.unit == cells.TIME_UNIT else unit
    return replace(
        profile,
        mean=mean_and_std(known)[0] if known.size else None,
        unused_reason="It looks like an id." if is_id else None,
        remark=_unparsed_remark(column, numbers, "a finite number") or unit,
        is_discrete=is_integer and profile.distinct <= max_classes,
    )


def _is_named_id(name: str, values: np.ndarray) -> bool:
    return bool(_ID.search(name)) and len(np.unique(values)) > 0.4 * len(values)


def has_ambiguous_dates(column: Column) -> bool:
    """Return whether a column's dates could have either their day or their month first."""
    return _readings_differ(column, _date_formats(column))


def _readings_differ(column: Column, formats: Sequence[str]) -> bool:
    readings = [column.days(fmt).values for fmt in formats]
    return not all(np.array_equal(values, readings[0], equal_nan=True) for values in readings[1:])


def _are_month_starts(days: np.ndarray) -> bool:
    """Return whether these are the first days of more than twelve months."""
    dates = np.unique(days[np.isfinite(days)]).astype("datetime64[D]")
    return len(dates) > 12 and bool((dates == dates.astype("datetime64[M]")).all())


def _profile_dates(column: Column, formats: Sequence[str]) -> ColumnProfile:
    days = column.days(formats[0])
    profile = replace(_profile_values(column, DATE, days.values)[0], date_format=formats[0])
    if _readings_differ(column, formats):
        reason = "Its days and months cannot be told apart; if used, days come first."
        return replace(profile, unused_reason=reason)
    return replace(profile, remark=_unparsed_remark(column, days, "a date"))


def _profile_text(column: Column, kind: str | None) -> ColumnProfile:
    if column.is_numeric:
        codes, labels = column.categories()
        column = Column(column.name, codes, tuple(labels))
    counts, filled = column.counts, int(column.filled.sum())
    distinct, sample = int(np.count_nonzero(counts)), _sample_levels(column)
    prose = distinct > max(5, filled // 10) and np.mean([s.count(" ") for s in sample] or 0) >= 3
    varied = distinct > min(MAX_DISTINCT, max(20, filled // 2)) or 2 < distinct == filled
    kind = kind or (TEXT if prose or varied else CATEGORY)
    common = np.argsort(-counts, kind="stable")[: min(_MAX_BARS, distinct)]
    histogram = tuple((column.levels[i][:40], int(counts[i])) for i in common)
    profile = ColumnProfile(column.name, kind, len(column) - filled, distinct, histogram=histogram)
    profile = replace(profile, words=float(np.mean(list(map(_count_words, sample)) or 0)))
    if kind == TEXT:
        is_id = distinct > filled // 3 and not any(
            " " in x or has_unspaced_words(x) for x in sample
        )
        profile = replace(profile, unused_reason="It looks like an id." if is_id else _FREE_TEXT)
    remark = _mixed_types_remark(column, sample)
    remark = remark or (_spelling_remark(column) if kind == CATEGORY else None)
    return replace(profile, remark=remark, is_discrete=True)


def _count_words(text: str) -> int:
    return sum(word[0].isalpha() for word in split_words(text[:2000]))


def _mixed_types_remark(column: Column, sample: Sequence[str]) -> str | None:
    words = [text for text in sample if not cells.parse_number(text, column.decimal)]
    parsed = filter(None, (cells.parse_number(text, column.decimal) for text in sample))
    if len(units := sorted({unit for _, unit in parsed if unit})) > 1 and not words:
        return f"It mixes {units[0]} with {units[1]}, so it is not read as a number."
    if not 0 < 2 * len(words) <= len(sample):
        return None
    return f"It mixes numbers with text such as {words[0][:40]!r}, so it is not read as a number."


def _spelling_remark(column: Column) -> str | None:
    if codes := [t for t in column.levels[:MAX_DISTINCT] if t.lower() in cells.MISSING_WORDS]:
        return f"{codes[0]} is taken as one of its codes, and not as missing (--missing)."
    seen: dict[str, str] = {}
    for text in column.levels[:MAX_DISTINCT]:
        if (other := seen.setdefault(text.casefold().rstrip("."), text)) != text:
            return f"{other[:40]!r} and {text[:40]!r} count as two categories."
    return None
