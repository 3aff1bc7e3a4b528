"""Detect numbers such as −200 and 9999 that stand for a missing value."""

from collections.abc import Sequence

import numpy as np

from playground.data.readers.cells import MINUS_NINES, MISSING_CODES, clean_cell
from playground.data.readers.columns import Column
from playground.data.tables.profile import holds_numbers


def find_missing_codes(columns: Sequence[Column]) -> list[tuple[str, ...]]:
    """For each column, find the conventional codes that repeat and lie far from its other values.

    In a column with no other negative value, a negative code also counts if it is all nines, or if
    it is certainly a code in another column.
    """
    candidates = [_candidate_codes(column) for column in columns]
    certain = {code for codes in candidates for code, (far, _) in codes.items() if far}
    return [
        tuple(
            clean_cell(code)
            for code, (far, only_negative) in codes.items()
            if far or (only_negative and (code in certain or code in MINUS_NINES))
        )
        for codes in candidates
    ]


def _candidate_codes(column: Column) -> dict[float, tuple[bool, bool]]:
    """Map each repeated extreme code to (is far from the rest, is the only negative value)."""
    if not holds_numbers(column):
        return {}
    rest, repeated = column.numbers().values, []
    for extreme, sign in ((np.fmin, -1), (np.fmax, 1)):
        while (code := extreme.reduce(rest, initial=np.nan)) in MISSING_CODES and sign * code > 0:
            if np.count_nonzero(matches := rest == code) > 1:
                repeated.append(float(code))
            rest = rest[~matches]
    if not repeated:
        return {}
    low, high = (extreme.reduce(rest, initial=np.nan) for extreme in (np.fmin, np.fmax))
    if not low < high:
        return {}
    return {
        code: (max(low - code, code - high) > _min_distance(code) * (high - low), code < 0 <= low)
        for code in sorted(repeated)
    }


def _min_distance(code: float) -> float:
    """Return how far a code must lie from the other values, in multiples of their range.

    Small codes need the most, since 99 may well be a price.
    """
    return 1 if code < -9 else 1.5 if code >= 9999 else 3
