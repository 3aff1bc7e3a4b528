"""The innermost loop of every matrix product: a tile of the result that stays in registers.

Element (i, k) of the left matrix is `a[a_rows[i] + a_depth[k]]`. With such tables of offsets it can
be transposed, or be all the windows of an image, without being copied. Rows of the right matrix
are contiguous, and are read as whole vectors, even past their last column.
"""

import itertools
from typing import Any

from engine.kernels.compiled.tracing import (
    FEATURES,
    LANES,
    Floats,
    Ints,
    helper,
    inline,
    repeat,
    variable,
    when,
)
from engine.kernels.compiled.vectors import (
    full,
    is_given,
    load,
    load_all,
    minimum,
    prefetch,
    store,
    store_all,
)

# A tile takes three quarters of the registers. AVX2 and SSE have 16, and the others 32.
ROWS = 4 if "sse2" in FEATURES and "avx512f" not in FEATURES else 8
_VECTORS = 3
_MIN_PREFETCH_DEPTH = 32  # The result is fetched during the sums, if they take long enough.
PANEL = _VECTORS * LANES
"""The most columns in a tile."""


def _products(
    starts: list[Floats], a_depth: Ints, b: Floats, b_stride: int, depth: int, vectors: int
) -> list[list[Any]]:
    """For each row, and each vector of columns: the sum over the depth."""
    sums = [[variable(0) for _ in range(vectors)] for _ in starts]
    with repeat(depth) as k:
        offset, right = a_depth[k], [load_all(b + k * b_stride + v * LANES) for v in range(vectors)]
        for start, row in zip(starts, sums, strict=True):
            left = full(start[offset])
            for total, vector in zip(row, right, strict=True):
                total[0] += left * vector
    return sums


def _add_row(totals: list[Any], source: Floats, last: int) -> None:
    for v, total in enumerate(totals[:-1]):
        total[0] += load_all(source + v * LANES)
    totals[-1][0] += load(source + (len(totals) - 1) * LANES, last)


@inline
def _panel(
    c: Floats, c_rows: Ints, a: Floats, a_rows: Ints, a_depth: Ints, b: Floats, b_stride: int,
    rows: int, columns: int, depth: int, bias: Floats, accumulate: bool,
) -> None:  # fmt: skip
    for vectors in range(1, _VECTORS + 1):
        last = columns - (vectors - 1) * LANES
        with when((last > 0) & (last <= LANES)), repeat(rows, ROWS) as first:
            # Past the last row, a tile computes that one again, and does not store it.
            own = [minimum(first + i, rows - 1) for i in range(ROWS)]
            with when(depth >= _MIN_PREFETCH_DEPTH):
                for i, v in itertools.product(own, range(vectors)):
                    prefetch(c + c_rows[i] + v * LANES)
            starts = [a + a_rows[i] for i in own]
            sums = _products(starts, a_depth, b, b_stride, depth, vectors)
            with when(is_given(bias)):
                for totals in sums:
                    _add_row(totals, bias, last)
            for i, totals in enumerate(sums):
                with when(first + i < rows):
                    target = c + c_rows[first + i]
                    with when(accumulate):
                        _add_row(totals, target, last)
                    for v, total in enumerate(totals[:-1]):
                        store_all(target + v * LANES, total[0])
                    store(target + (vectors - 1) * LANES, totals[-1][0], last)


@helper
def panel_width(columns: int) -> int:
    """How many of the remaining columns the next panel takes. One vector alone would be slow."""
    return 2 * LANES if PANEL < columns <= PANEL + LANES else min(columns, PANEL)


@helper
def multiply(
    c: Floats, c_rows: Ints, a: Floats, a_rows: Ints, a_depth: Ints, b: Floats, b_stride: int,
    rows: int, columns: int, depth: int, bias: Floats, accumulate: bool,
) -> None:  # fmt: skip
    """c = a b + bias, or with `accumulate`, add that to c. The bias is one row, or is not given."""
    j = 0
    while j < columns:
        width, shift = panel_width(columns - j), bias + j if is_given(bias) else bias
        _panel(
            c + j,
            c_rows,
            a,
            a_rows,
            a_depth,
            b + j,
            b_stride,
            rows,
            width,
            depth,
            shift,
            accumulate,
        )
        j += width


@helper
def multiples(table: Ints, count: int, stride: int) -> Ints:
    """Fill a table with the offsets of evenly spaced rows, and return the memory after it."""
    for i in range(count):
        table[i] = i * stride
    return table + count
