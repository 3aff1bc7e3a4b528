"""Pooling and its gradients, for channels-last images. A vector holds several channels."""

import math
from typing import Any

import numpy as np

from engine.backend import Array
from engine.kernels.compiled.copies import channels_first, channels_last, clear
from engine.kernels.compiled.kernel import Kernel, part_size
from engine.kernels.compiled.memory import empty
from engine.kernels.compiled.tracing import (
    LANES,
    Bytes,
    Floats,
    Ints,
    inline,
    repeat,
    variable,
    when,
)
from engine.kernels.compiled.vectors import (
    as_ints,
    full,
    is_given,
    load,
    load_bytes,
    store,
    store_bytes,
    where,
)
from engine.kernels.compiled.windows import (
    GROUP,
    Slide,
    fetch_ahead,
    find_run,
    lane_counts,
    slides,
    table_size,
)
from engine.kernels.windows import Window
from engine.shapes import Shape


@inline
def _maxima(y: Floats, argmax: Bytes, x: Floats, cells: Ints, sizes: Any) -> None:
    """A cell wins by beating all before it. Of several NaNs, the last wins."""
    count, step, channels, windows, lanes = sizes
    counts, first = lane_counts(windows, lanes), where(count > 0, cells[1], 0)
    best, winners = ([variable(start) for _ in counts] for start in (-math.inf, first))
    with repeat(2 * count, 2) as i:
        for j, n in enumerate(counts):
            value = load(x + cells[i] + j * step, n)
            wins = (value > best[j][0]) | (value != value)
            best[j][0] = where(wins, value, best[j][0])
            winners[j][0] = where(wins, cells[i + 1], winners[j][0])
    for j, n in enumerate(counts):
        store(y + j * channels, best[j][0], n)
        store_bytes(argmax + j * channels, winners[j][0], n)


@inline
def _sums(y: Floats, x: Floats, cells: Ints, sizes: Any) -> None:
    count, step, channels, windows, lanes = sizes
    counts, totals = lane_counts(windows, lanes), [variable(0) for _ in range(GROUP)]
    with repeat(2 * count, 2) as i:
        for j, n in enumerate(counts):
            totals[j][0] += load(x + cells[i] + j * step, n)
    for j, n in enumerate(counts):
        store(y + j * channels, totals[j][0], n)


@inline
def _spread(
    dx: Floats, argmax: Bytes, dy: Floats, cells: Ints, sizes: Any, has_argmax: bool, overlaps: bool
) -> None:
    count, step, channels, windows, lanes = sizes
    counts, winners = lane_counts(windows, lanes), [variable(0) for _ in range(GROUP)]
    grads = [load(dy + j * channels, n) for j, n in enumerate(counts)]
    with when(has_argmax):
        for j, n in enumerate(counts):
            winners[j][0] = load_bytes(argmax + j * channels, n)
    with repeat(2 * count, 2) as i:
        cell = full(where(has_argmax, cells[i + 1], 0))  # With no argmax, every cell matches.
        for j, n in enumerate(counts):
            to, share = (
                dx + cells[i] + j * step,
                variable(where(winners[j][0] == cell, grads[j], 0)),
            )
            with when(overlaps):
                share[0] += load(to, n)
            store(to, share[0], n)


@Kernel
def _pool(
    start: int, stop: int, scratch: Floats, y: Floats, argmax: Bytes, x: Floats,
    down: Slide, across: Slide, channels: int,
) -> None:  # fmt: skip
    """The maximum of each window and its cell; or if there is no `argmax`, the sum."""
    cells, step = as_ints(scratch), across[3] * channels
    for line in range(start, stop):
        end = 0
        while end < across[1]:
            first = end
            count, end = find_run(cells, down, across, line, first, channels)
            for j in range(first, end, GROUP):
                fetch_ahead(x, down, across, line, j, end, channels)
                for c in range(0, channels, LANES):
                    at, source = (line * across[1] + j) * channels + c, x + (j - first) * step + c
                    sizes = count, step, channels, end - j, channels - c
                    if is_given(argmax):
                        _maxima(y + at, argmax + at, source, cells, sizes)
                    else:
                        _sums(y + at, source, cells, sizes)


@Kernel
def _unpool(
    start: int, stop: int, scratch: Floats, dx: Floats, argmax: Bytes, dy: Floats,
    down: Slide, across: Slide, channels: int, overlaps: bool, has_gaps: bool,
) -> None:  # fmt: skip
    cells, step, image = as_ints(scratch), across[3] * channels, down[0] * across[0] * channels
    for line in range(start * down[1], stop * down[1]):
        if (overlaps or has_gaps) and line % down[1] == 0:
            clear(dx + line // down[1] * image, image)
        end = 0
        while end < across[1]:
            first = end
            count, end = find_run(cells, down, across, line, first, channels)
            for j in range(first, end, GROUP):
                fetch_ahead(dx, down, across, line, j, end, channels)
                for c in range(0, channels, LANES):
                    at, to = (line * across[1] + j) * channels + c, dx + (j - first) * step + c
                    sizes = count, step, channels, end - j, channels - c
                    _spread(to, argmax + at, dy + at, cells, sizes, is_given(argmax), overlaps)


def _pooled(x: Array, window: Window, is_maximum: bool) -> tuple[Array, Array]:
    (batch, channels), (down, across) = x.shape[:2], slides(window, x.shape[2:])
    y, lines = empty((batch, down[1], across[1], channels)), batch * down[1]
    argmax = np.empty(y.shape, np.uint8) if is_maximum else None
    operands = y, argmax, channels_last(x), down, across, channels
    _pool(lines, part_size(lines, 2 * x.size), *operands, scratch=table_size(window))
    return channels_first(y), channels_first(argmax) if is_maximum else None


def maximum(x: Array, window: Window, with_argmax: bool) -> tuple[Array, Array]:
    y, argmax = _pooled(x, window, is_maximum=True)
    return y, argmax if with_argmax else None


def window_sums(x: Array, window: Window) -> Array:
    return _pooled(x, window, is_maximum=False)[0]


def unpool(dy: Array, like: Array, window: Window, size: Shape, argmax: Array = None) -> Array:
    (batch, channels, rows, columns), (height, width) = dy.shape, window.kernel
    dx = empty((batch, *size, channels))
    if argmax is not None:
        argmax = np.ascontiguousarray(argmax.transpose(0, 2, 3, 1))
    overlaps = window.span(0) > window.stride[0] or window.span(1) > window.stride[1]
    has_gaps = (rows * height, columns * width) != size or window.padded_size(size) != size
    operands = dx, argmax, channels_last(dy), *slides(window, size), channels, overlaps, has_gaps
    _unpool(batch, part_size(batch, 2 * dx.size), *operands, scratch=table_size(window))
    return channels_first(dx)
