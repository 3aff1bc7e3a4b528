"""A matrix product c = a b whose rows, columns and depth may each run over up to three dimensions.

So a convolution is one product: its rows are (sample, row, column), and its depth is (channel,
kernel row, kernel column). For each block, the kernel tabulates the offsets of a and c, copies a
panel of b, and hands them to `tiles.py`.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from engine import threads
from engine.backend import Array
from engine.kernels.compiled.copies import copy_rows, transpose
from engine.kernels.compiled.kernel import Kernel
from engine.kernels.compiled.memory import empty
from engine.kernels.compiled.tiles import PANEL, ROWS, multiples, multiply, panel_width
from engine.kernels.compiled.tracing import LANES, Floats, Ints, helper
from engine.kernels.compiled.vectors import (
    as_ints,
    full,
    is_given,
    no_array,
    padded,
    prefetch,
    prefetch_range,
    store_all,
)

# A panel of b stays in the first cache, and a block of a in the second.
_MAX_DEPTH, _MAX_ROWS = 256, 384
_SCRATCH = _MAX_DEPTH * PANEL + 2 * (_MAX_DEPTH + 2 * _MAX_ROWS + 8)
_MIN_COLUMNS_TO_PACK, _CACHED_FLOATS = 768, 2**17
_MIN_PART_WORK = 2**18  # Multiply-adds.


class Dim(NamedTuple):
    """A dimension of c = a b: its size, and its stride in each array that has it, in elements."""

    size: int
    a: int = 0
    b: int = 0
    c: int = 0


# A plan is four axes of three `Dim`s each, and then how they are cut into parts.
_SIZE, _A, _B, _C = range(4)
_OUTER, _MIDDLE, _INNER = range(0, 12, 4)
_BATCH, _ROWS, _COLUMNS, _DEPTH, _STEPS = range(0, 60, 12)


@helper
def _length(axis: Ints) -> int:
    return axis[_OUTER + _SIZE] * axis[_MIDDLE + _SIZE] * axis[_INNER + _SIZE]  # type: ignore[no-any-return]


@helper
def _offsets(table: Ints, axis: Ints, array: int, start: int, count: int) -> int:
    """Tabulate the offsets in one array of `count` places along an axis, and return the first."""
    middle, inner, done = axis[_MIDDLE + _SIZE], axis[_INNER + _SIZE], 0
    line, k, stride = start // inner, start % inner, axis[_INNER + array]
    i, j = line // middle, line % middle
    while done < count:
        offset, end = (
            i * axis[_OUTER + array] + j * axis[_MIDDLE + array] + k * stride,
            done + inner - k,
        )
        while done < min(end, count):
            table[done], offset, done = offset, offset + stride, done + 1
        i, j, k = (i, j + 1, 0) if j + 1 < middle else (i + 1, 0, 0)
    return table[0]  # type: ignore[no-any-return]


@helper
def _pack(panel: Floats, b: Floats, down: int, across: int, depth: int, width: int) -> int:
    """Copy some columns of b into contiguous rows of whole vectors, and return their length."""
    stride = padded(width)
    if width < stride:  # What the memory held might be subnormal, which is slow to multiply.
        for k in range(depth):
            store_all(panel + (k + 1) * stride + -LANES, full(0))
    if across == 1:
        copy_rows(panel, stride, b, down, depth, width)
    else:
        transpose(panel, stride, b, across, width, depth)
    return stride


@helper
def _fetch(
    b: Floats, down: int, across: int, depth: int, start: int, stop: int, whole: int
) -> None:
    """Prefetch a panel of b, from the fraction `start / whole` of it to `stop / whole`."""
    runs, stride, length = (depth, down, PANEL) if across == 1 else (PANEL, across, depth)
    for run in range(runs * start // whole, runs * stop // whole):
        prefetch_range(b + run * stride, 0, length + 15)


@helper
def _fetch_left(row: Floats, a_depth: Ints, depth: int) -> None:
    """Prefetch the next stretch of the depth, for the 16 rows of a transposed a in a cache line."""
    for k in range(depth):
        prefetch(row + (a_depth[k] + a_depth[depth - 1] - a_depth[0]))


@helper
def _pack_left(
    packed: Floats, a: Floats, a_rows: Ints, a_depth: Ints, rows: int, depth: int
) -> None:
    """Copy a block of a in the order that tiles read it, and point the tables at the copy."""
    for first in range(0, rows, ROWS):
        tile, count = packed + first * depth, min(ROWS, rows - first)
        for k in range(depth):
            for i in range(ROWS):
                tile[k * ROWS + i] = a[a_rows[first + min(i, count - 1)] + a_depth[k]]
        for i in range(count):
            a_rows[first + i] = first * depth + i
    multiples(a_depth, depth, ROWS)


@helper
def _block(
    scratch: Floats, c: Floats, a: Floats, b: Floats, bias: Floats, plan: Ints, accumulate: bool,
    row: int, rows: int, column: int, end: int, k: int, depth: int,
) -> None:  # fmt: skip
    """Multiply some rows of a by the columns of b up to `end`, over a stretch of the depth."""
    a_depth = as_ints(scratch + _MAX_DEPTH * PANEL)
    a_rows, c_rows = a_depth + _MAX_DEPTH, a_depth + _MAX_DEPTH + _MAX_ROWS
    _offsets(a_depth, plan + _DEPTH, _A, k, depth)
    _offsets(a_rows, plan + _ROWS, _A, row, rows)
    _offsets(c_rows, plan + _ROWS, _C, row, rows)
    columns, spare, down = plan + _COLUMNS, c_rows + _MAX_ROWS, plan[_DEPTH + _INNER + _B]
    if end - column >= _MIN_COLUMNS_TO_PACK:  # It will be read often enough to repay the copy.
        _pack_left(scratch + _SCRATCH, a, a_rows, a_depth, rows, depth)
        a = scratch + _SCRATCH
    across, is_far = (
        columns[_INNER + _B],
        _length(columns) * _length(plan + _DEPTH) > _CACHED_FLOATS,
    )
    first_column, first_panel = column, b + k * down + _offsets(spare, columns, _B, column, 1)
    is_transposed = plan[_ROWS + _INNER + _A] == 1 and end - column < _MIN_COLUMNS_TO_PACK
    run = columns[_INNER + _SIZE]  # A panel must be contiguous in c.
    while column < end:
        width = panel_width(min(end - column, run - column % run))
        source = b + k * down + _offsets(spare, columns, _B, column, 1)
        stride = _pack(scratch, source, down, across, depth, width)
        offset = _offsets(spare, columns, _C, column, 1)
        shift, column = bias + offset if is_given(bias) else bias, column + width
        # Memory is slow, so a share of the next panel is sent for before each tile.
        step = ROWS if is_far else rows
        following = source + width * across if column < end else first_panel + depth * down
        for first in range(0, rows, step):
            if is_far:
                _fetch(following, down, across, depth, first, min(rows, first + step), rows)
            if is_far and is_transposed and column - width == first_column and first % 16 == 0:
                _fetch_left(a + a_rows[first], a_depth, depth)
            multiply(
                c + offset, c_rows + first, a, a_rows + first, a_depth, scratch, stride,
                min(step, rows - first), width, depth, shift, accumulate,
            )  # fmt: skip


@Kernel
def _contract(
    start: int, stop: int, scratch: Floats,
    c: Floats, a: Floats, b: Floats, bias: Floats, plan: Ints,
) -> None:  # fmt: skip
    rows, columns, depth = _length(plan + _ROWS), _length(plan + _COLUMNS), _length(plan + _DEPTH)
    row_step, column_step, depth_step = plan[_STEPS], plan[_STEPS + 1], plan[_STEPS + 2]
    overlaps, size, spare = plan[_STEPS + 3] != 0, plan[_STEPS + 4], as_ints(scratch)
    down, across, batch = -(-rows // row_step), -(-columns // column_step), _length(plan + _BATCH)
    for part in range(start, stop):
        column, top = part % across * column_step, part // across % down * row_step
        item, layer = part // (across * down) % batch, part // (across * down * batch)
        in_c = _offsets(spare, plan + _BATCH, _C, item, 1)
        in_a, in_b = (
            _offsets(spare, plan + _BATCH, _A, item, 1),
            _offsets(spare, plan + _BATCH, _B, item, 1),
        )
        bottom, end = min(rows, top + row_step), min(columns, column + column_step)
        first, last = layer * depth_step, min(depth, (layer + 1) * depth_step)
        stretches = -(-(last - first) // _MAX_DEPTH)
        k_step = -(-(last - first) // stretches)
        for row in range(top, bottom, _MAX_ROWS):
            for k in range(first, last, k_step):
                _block(
                    scratch, c + layer * size + in_c, a + in_a, b + in_b,
                    bias + in_c if k == 0 and is_given(bias) else no_array(), plan,
                    overlaps or k > first,
                    row, min(_MAX_ROWS, bottom - row), column, end, k, min(k_step, last - k),
                )  # fmt: skip


def _merged(dims: Sequence[Dim]) -> list[Dim]:
    """Exactly three dimensions. Neighbours that can be walked as one are joined."""
    result: list[Dim] = []
    for dim in (dim for dim in dims if dim.size > 1):
        if result and result[-1][1:] == tuple(dim.size * stride for stride in dim[1:]):
            dim = dim._replace(size=result.pop().size * dim.size)
        result.append(dim)
    return [*[Dim(1)] * (3 - len(result or dims[-1:])), *(result or dims[-1:])]


def _even_step(count: int, parts: int, unit: int) -> int:
    return -(-count // (parts * unit)) * unit


class Contraction:
    """A product with given strides, cut into parts. Dimensions are listed outermost first.

    The last dimension of the columns is contiguous in c. The depth is evenly spaced in b, and it or
    the last dimension of the columns is contiguous there.

    Args:
        batch: The dimensions that all three arrays have.
        rows: Those of a and c.
        columns: Those of b and c.
        depth: Those of a and b, which are summed over.
        overlap: If not 0, results land on each other, and are added to what c holds. Rows that are
            in different runs of this many never meet.
    """

    def __init__(
        self, batch: Sequence[Dim], rows: Sequence[Dim], columns: Sequence[Dim],
        depth: Sequence[Dim], overlap: int = 0,
    ) -> None:  # fmt: skip
        axes = [_merged(axis or [Dim(1)]) for axis in (batch, rows, columns, depth)]
        if axes[2][2].c != 1:  # The contiguous dimension had size 1, and was dropped.
            axes[2] = [*axes[2][1:], columns[-1]]
        self._axes, self._overlap = axes, overlap
        self._sizes = count, m, n, k = [prod(dim.size for dim in axis) for axis in axes]
        # A small result of a long sum is found in layers, which are added afterwards.
        is_long = not overlap and count * m * n <= 2**16 and k >= 2048
        self._depth_step = -(-k // (1 << min(4, (k // 1024).bit_length() - 1))) if is_long else k
        self.layers = -(-k // self._depth_step)
        packed = min(m + ROWS, _MAX_ROWS) * min(k, _MAX_DEPTH) if n >= _MIN_COLUMNS_TO_PACK else 0
        self._scratch = _SCRATCH + packed
        self._plans: dict[int, tuple[int, int, Array]] = {}

    def _plan(self, cores: int) -> tuple[int, int, Array]:
        """The number of parts, how many to hand out at a time, and the kernel's plan.

        The cores decide only where rows and columns are cut, which changes no sum's order.
        """
        count, m, n, k = self._sizes
        cores = max(1, min(cores, count * m * max(n, LANES) * k // _MIN_PART_WORK))
        wanted, down, across = -(-cores // (count * self.layers)), -(-m // _MAX_ROWS), 1
        if self._overlap:
            down = min(down, 16) if down > 1 else min(2, m // 32) or 1
        elif m >= 32 * wanted and (m >= n or down >= wanted):
            down = -(-down // wanted) * wanted
        else:
            across = wanted
        steps = _even_step(m, down, self._overlap or ROWS), _even_step(n, across, LANES)
        parts = self.layers * count * -(-m // steps[0]) * -(-n // steps[1])
        numbers = [number for axis in self._axes for dim in axis for number in dim]
        plan = np.array(
            [*numbers, *steps, self._depth_step, self._overlap, count * m * n], np.int64
        )
        return parts, parts if cores == 1 else max(1, parts // (8 * cores)), plan

    def __call__(self, c: Array, a: Array, b: Array, bias: Array = None) -> Array:
        """Write a b + bias to the contiguous array c, and return it."""
        if (cores := threads.get_num_threads()) not in self._plans:
            self._plans[cores] = self._plan(cores)
        parts, step, plan = self._plans[cores]
        target = c if self.layers == 1 else empty((self.layers, *c.shape))
        _contract(parts, step, target, a, b, bias, plan, scratch=self._scratch)
        return c if self.layers == 1 else target.sum(0, out=c)
