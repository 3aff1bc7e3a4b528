"""Attention, one head at a time, with the scores of a block of queries in the cache."""

import numpy as np

from engine.backend import Array
from engine.kernels.compiled.copies import (
    clear,
    contiguous,
    copy_rows,
    transpose,
    with_whole_strides,
)
from engine.kernels.compiled.kernel import Kernel, part_size
from engine.kernels.compiled.memory import empty
from engine.kernels.compiled.softmax import gradient_row, softmax_row
from engine.kernels.compiled.tiles import multiples, multiply
from engine.kernels.compiled.tracing import LANES, Floats, helper
from engine.kernels.compiled.vectors import as_ints, is_given, load, no_array, padded, store

_BLOCK = 64

Strides = tuple[int, int, int]
"""Between samples, heads and rows."""
Sizes = tuple[int, int, int, int, int]
"""The numbers of heads, queries and keys, and the lengths of a key and of a value."""


@helper
def _head(array: Floats, strides: Strides, item: int, heads: int) -> Floats:
    return array + item // heads * strides[0] + item % heads * strides[1]


@helper
def _product(
    tables: Floats, c: Floats, c_stride: int, a: Floats, a_strides: tuple[int, int],
    b: Floats, rows: int, columns: int, depth: int, accumulate: bool,
) -> None:  # fmt: skip
    """c = a b, where the rows of b are padded to whole vectors."""
    c_rows = as_ints(tables)
    a_rows = multiples(c_rows, rows, c_stride)
    a_depth = multiples(a_rows, rows, a_strides[0])
    multiples(a_depth, depth, a_strides[1])
    stride = padded(columns)
    multiply(c, c_rows, a, a_rows, a_depth, b, stride, rows, columns, depth, no_array(), accumulate)


@Kernel
def _attend(
    start: int, stop: int, scratch: Floats, weights: Floats, y: Floats, y_at: Strides,
    q: Floats, q_at: Strides, k: Floats, k_at: Strides, v: Floats, v_at: Strides,
    mask: Floats, mask_at: Strides, sizes: Sizes, scale: float,
) -> None:  # fmt: skip
    heads, queries, keys, width, outputs = sizes
    k_t, values = scratch, scratch + width * padded(keys)
    tables = values + keys * padded(outputs)
    clear(scratch, width * padded(keys) + keys * padded(outputs))
    for item in range(start, stop):
        transpose(k_t, padded(keys), _head(k, k_at, item, heads), k_at[2], keys, width)
        copy_rows(values, padded(outputs), _head(v, v_at, item, heads), v_at[2], keys, outputs)
        for first in range(0, queries, _BLOCK):
            rows, scores = min(_BLOCK, queries - first), weights + (item * queries + first) * keys
            block = _head(q, q_at, item, heads) + first * q_at[2]
            _product(tables, scores, keys, block, (q_at[2], 1), k_t, rows, keys, width, False)
            masks = _head(mask, mask_at, item, heads) + first * mask_at[2]
            for i in range(rows):
                for j in range(0, keys, LANES):
                    score = load(scores + i * keys + j, keys - j) * scale
                    if is_given(mask):
                        score += load(masks + i * mask_at[2] + j, keys - j)
                    store(scores + i * keys + j, score, keys - j)
            for i in range(rows):
                softmax_row(scores + i * keys, scores + i * keys, keys, True)
            block = _head(y, y_at, item, heads) + first * y_at[2]
            _product(tables, block, y_at[2], scores, (keys, 1), values, rows, outputs, keys, False)


@Kernel
def _gradients(
    start: int, stop: int, scratch: Floats, weights: Floats,
    dq: Floats, dq_at: Strides, dk: Floats, dk_at: Strides, dv: Floats, dv_at: Strides,
    dy: Floats, dy_at: Strides, q: Floats, q_at: Strides, k: Floats, k_at: Strides,
    v: Floats, v_at: Strides, sizes: Sizes, scale: float,
) -> None:  # fmt: skip
    heads, queries, keys, width, outputs = sizes
    e, f, s = padded(width), padded(outputs), padded(keys)
    v_t, k_rows = scratch, scratch + outputs * s
    q_rows = k_rows + keys * e
    dy_rows = q_rows + _BLOCK * e
    dscores = dy_rows + _BLOCK * f
    tables = dscores + _BLOCK * s
    clear(scratch, outputs * s + keys * e + _BLOCK * (e + f))
    for item in range(start, stop):
        transpose(v_t, s, _head(v, v_at, item, heads), v_at[2], keys, outputs)
        copy_rows(k_rows, e, _head(k, k_at, item, heads), k_at[2], keys, width)
        own_dk, own_dv = _head(dk, dk_at, item, heads), _head(dv, dv_at, item, heads)
        for first in range(0, queries, _BLOCK):
            rows, shares = min(_BLOCK, queries - first), weights + (item * queries + first) * keys
            copy_rows(
                q_rows, e, _head(q, q_at, item, heads) + first * q_at[2], q_at[2], rows, width
            )
            block = _head(dy, dy_at, item, heads) + first * dy_at[2]
            copy_rows(dy_rows, f, block, dy_at[2], rows, outputs)
            _product(tables, dscores, s, dy_rows, (f, 1), v_t, rows, keys, outputs, False)
            for i in range(rows):
                gradient_row(dscores + i * s, dscores + i * s, shares + i * keys, keys, scale)
            block, later = _head(dq, dq_at, item, heads) + first * dq_at[2], first > 0
            _product(tables, block, dq_at[2], dscores, (s, 1), k_rows, rows, width, keys, False)
            _product(tables, own_dk, dk_at[2], dscores, (1, s), q_rows, keys, width, rows, later)
            _product(
                tables, own_dv, dv_at[2], shares, (1, keys), dy_rows, keys, outputs, rows, later
            )


def _with_strides(*arrays: Array) -> list[Array]:
    """Each array with contiguous rows, followed by its `Strides`."""
    result: list[Array] = []
    for array in arrays:
        array = with_whole_strides(array) if array.strides[-1] == 4 else contiguous(array)
        sample, head, row = (0, 0, *array.strides[:-1])[-3:]
        result += array, (sample // 4, head // 4, row // 4)
    return result


def _launch(
    kernel: Kernel, q: Array, v: Array, weights: Array, arrays: Array, scale: float
) -> None:
    heads, queries, width = (1, *q.shape)[-3:]
    (keys, outputs), items = v.shape[-2:], q.size // (queries * width)
    longest = padded(max(width, outputs))
    scratch = 2 * longest * (padded(keys) + _BLOCK) + _BLOCK * padded(keys)
    kernel(
        items, part_size(items, 16 * weights.size), weights, *arrays,
        (heads, queries, keys, width, outputs), scale,
        scratch=scratch + 6 * max(_BLOCK, keys, longest),
    )  # fmt: skip


def attend(
    q: Array, k: Array, v: Array, mask: Array, scale: float, out: Array = None
) -> tuple[Array, Array]:
    weights = empty((*q.shape[:-1], k.shape[-2]))
    y = empty((*q.shape[:-1], v.shape[-1])) if out is None else out
    masks = [None, (0, 0, 0)]
    if mask is not None:
        rows = contiguous(np.broadcast_to(mask, (*mask.shape[:-1], k.shape[-2])))
        masks = _with_strides(np.broadcast_to(rows, weights.shape))
    _launch(_attend, q, v, weights, _with_strides(y, q, k, v) + masks, scale)
    return y, weights


def gradients(
    dy: Array, q: Array, k: Array, v: Array, weights: Array, scale: float, out: Array = None
) -> list[Array]:
    """The mask gets no gradient."""
    grads = [empty(each.shape) for each in (q, k, v)] if out is None else list(out)
    _launch(_gradients, q, v, weights, _with_strides(*grads, dy, q, k, v), scale)
    return [*grads, None]
