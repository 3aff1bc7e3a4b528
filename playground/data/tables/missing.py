"""Numbers such as −200 and 9999 that stand for a missing value."""

from collections.abc import Sequence

import numpy as np

from playground.data.readers.cells import MINUS_NINES, MISSING_CODES, clean_cell
from playground.data.readers.columns import Column
from playground.data.tables.profile import holds_numbers


def find_missing_codes(columns: Sequence[Column]) -> list[tuple[str, ...]]:
    """For each column, the conventional codes that repeat in it and lie far from all the rest.

    A negative code is also one where no other value is negative, if it is all nines or if another
    column has shown it to be a code.
    """
    suspects = [_candidate_codes(each) for each in columns]
    plain = {code for each in suspects for code, (far, _) in each.items() if far}
    return [
        tuple(
            clean_cell(code)
            for code, (far, alone) in each.items()
            if far or (alone and (code in plain or code in MINUS_NINES))
        )
        for each in suspects
    ]


def _candidate_codes(column: Column) -> dict[float, tuple[bool, bool]]:
    """Each code at an end of its range: whether it is far out, and whether it alone is negative."""
    if not holds_numbers(column):
        return {}
    rest, repeated = column.numbers().values, []
    for extreme, sign in ((np.fmin, -1), (np.fmax, 1)):
        while (code := extreme.reduce(rest, initial=np.nan)) in MISSING_CODES and sign * code > 0:
            repeated += [float(code)] if np.count_nonzero(found := rest == code) > 1 else []
            rest = rest[~found]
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
    """How many times the span of the other values it must lie from them. 99 may well be a price."""
    return 1 if code < -9 else 1.5 if code >= 9999 else 3
