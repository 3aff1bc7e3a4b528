"""Numbers such as −200 and 9999 that stand for a missing value."""

from collections.abc import Sequence

import numpy as np

from playground.data.readers.cells import spell
from playground.data.readers.columns import Column
from playground.data.tables.profile import holds_numbers

_NINES = [10.0**digits - 1 for digits in range(2, 10)]
_NEGATIVE = [-each for each in (*_NINES, 99.9, 99.99, 999.9, 999.25, 999.99, 9999.9, 9999.99)]
_CODES = frozenset({
    *_NEGATIVE, *_NINES, -9, -200, -888, -8888, -32767, -32768, 999.9, 9999.9, 32767, 65535,
})  # fmt: skip
_FAR = 3
"""How many times the span of the other values a code must lie from them."""


def missing_codes(columns: Sequence[Column]) -> list[tuple[str, ...]]:
    """For each column, the conventional codes that repeat in it and lie far from all the rest.

    A negative code is also one where no other value is negative, if it is all nines or if another
    column has shown it to be a code.
    """
    suspects = [_suspects(each) for each in columns]
    plain = {code for each in suspects for code, (far, _) in each.items() if far}
    return [
        tuple(
            spell(code)
            for code, (far, alone) in each.items()
            if far or (alone and (code in plain or code in _NEGATIVE))
        )
        for each in suspects
    ]


def _suspects(column: Column) -> dict[float, tuple[bool, bool]]:
    """Each code at an end of its range: whether it is far out, and whether it alone is negative."""
    if not holds_numbers(column):
        return {}
    rest, repeated = column.numbers().values, []
    for extreme, sign in ((np.fmin, -1), (np.fmax, 1)):
        while (code := extreme.reduce(rest, initial=np.nan)) in _CODES and sign * code > 0:
            repeated += [float(code)] if np.count_nonzero(found := rest == code) > 1 else []
            rest = rest[~found]
    if not repeated:
        return {}
    low, high = (extreme.reduce(rest, initial=np.nan) for extreme in (np.fmin, np.fmax))
    if not low < high:
        return {}
    reach = _FAR * (high - low)
    return {x: (not low - reach <= x <= high + reach, x < 0 <= low) for x in sorted(repeated)}
