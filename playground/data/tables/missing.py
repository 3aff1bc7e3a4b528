"""Numbers such as −200 and 9999 that stand for a missing value."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
    values: NDArray[Any] = column.numbers().values if holds_numbers(column) else np.empty(0)
    ends = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if _CODES.isdisjoint(ends):
        return {}
    found, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    low, high = 0, len(found)
    while low < high and found[low] in _CODES and found[low] < 0:
        low += 1
    while low < high and found[high - 1] in _CODES and found[high - 1] > 0:
        high -= 1
    if len(rest := found[low:high]) < 2:
        return {}
    reach = _FAR * (rest[-1] - rest[0])
    return {
        float(code): (
            count > 1 and not rest[0] - reach <= code <= rest[-1] + reach,
            count > 1 and code < 0 <= rest[0],
        )
        for code, count in zip(found, counts, strict=True)
        if not rest[0] <= code <= rest[-1]
    }
