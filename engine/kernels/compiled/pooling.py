"""Pooling and its gradients, for channels-last images. A vector holds several channels."""

import math

import numpy as np

from engine.backend import Array
from engine.kernels.compiled.copies import channels_first, channels_last, clear
from engine.kernels.compiled.kernel import Kernel, part_size
from engine.kernels.compiled.memory import empty
from engine.kernels.compiled.tracing import LANES, Bytes, Floats, Vector, inline
from engine.kernels.compiled.vectors import (
    full,
    is_given,
    load,
    load_bytes,
    store,
    store_bytes,
    where,
)
from engine.kernels.compiled.windows import Slide, cells_inside, slides
from engine.kernels.windows import Window
from engine.shapes import Shape


@inline
def _challenge(best: Vector, argmax: Vector, value: Vector, cell: int) -> tuple[Vector, Vector]:
    """A cell wins by beating all before it. Of several NaNs, the last wins."""
    wins = (value > best) | (value != value)
    return where(wins, value, best), where(wins, cell, argmax)


@inline
def _if_winner(dy: Vector, argmax: Vector, cell: int) -> Vector:
    return where(argmax == cell, dy, 0)


@Kernel
def _pool(
    start: int, stop: int, scratch: Floats, y: Floats, argmax: Bytes, x: Floats,
    down: Slide, across: Slide, channels: int,
) -> None:  # fmt: skip
    """The maximum of each window and its cell; or if there is no `argmax`, the sum."""
    for line in range(start, stop):
        top, first_row, end_row = cells_inside(down, line % down[1])
        top += line // down[1] * down[0]
        for j in range(across[1]):
            left, first, end = cells_inside(across, j)
            for c in range(0, channels, LANES):
                count, total = channels - c, full(0)
                best, cell = full(-math.inf), full(first_row * across[2] + first)
                for p in range(first_row, end_row):
                    row = x + ((top + p * down[5]) * across[0] + left) * channels + c
                    for q in range(first, end):
                        value = load(row + q * across[5] * channels, count)
                        best, cell = _challenge(best, cell, value, p * across[2] + q)
                        total += value
                offset = (line * across[1] + j) * channels + c
                store(y + offset, best if is_given(argmax) else total, count)
                if is_given(argmax):
                    store_bytes(argmax + offset, cell, count)


@Kernel
def _unpool(
    start: int, stop: int, scratch: Floats, dx: Floats, argmax: Bytes, dy: Floats,
    down: Slide, across: Slide, channels: int, overlaps: bool,
) -> None:  # fmt: skip
    for sample in range(start, stop):
        image = dx + sample * down[0] * across[0] * channels
        clear(image, down[0] * across[0] * channels)
        for i in range(down[1]):
            top, first_row, end_row = cells_inside(down, i)
            for j in range(across[1]):
                left, first, end = cells_inside(across, j)
                for c in range(0, channels, LANES):
                    count = channels - c
                    offset = ((sample * down[1] + i) * across[1] + j) * channels + c
                    gradient = load(dy + offset, count)
                    winner = load_bytes(argmax + offset, count) if is_given(argmax) else gradient
                    for p in range(first_row, end_row):
                        row = image + ((top + p * down[5]) * across[0] + left) * channels + c
                        for q in range(first, end):
                            to, share = row + q * across[5] * channels, gradient
                            if is_given(argmax):
                                share = _if_winner(gradient, winner, p * across[2] + q)
                            store(to, share + load(to, count) if overlaps else share, count)


def _pooled(x: Array, window: Window, is_maximum: bool) -> tuple[Array, Array]:
    (batch, channels), (down, across) = x.shape[:2], slides(window, x.shape[2:])
    y, lines = empty((batch, down[1], across[1], channels)), batch * down[1]
    argmax = np.empty(y.shape, np.uint8) if is_maximum else None
    _pool(lines, part_size(lines, 2 * x.size), y, argmax, channels_last(x), down, across, channels)
    return channels_first(y), channels_first(argmax) if is_maximum else None


def maximum(x: Array, window: Window, with_argmax: bool) -> tuple[Array, Array]:
    y, argmax = _pooled(x, window, is_maximum=True)
    return y, argmax if with_argmax else None


def window_sums(x: Array, window: Window) -> Array:
    return _pooled(x, window, is_maximum=False)[0]


def unpool(dy: Array, like: Array, window: Window, size: Shape, argmax: Array = None) -> Array:
    batch, channels = dy.shape[:2]
    dx = empty((batch, *size, channels))
    if argmax is not None:
        argmax = np.ascontiguousarray(argmax.transpose(0, 2, 3, 1))
    overlaps = window.span(0) > window.stride[0] or window.span(1) > window.stride[1]
    operands = argmax, channels_last(dy), *slides(window, size)
    _unpool(batch, part_size(batch, 2 * dx.size), dx, *operands, channels, overlaps)
    return channels_first(dx)
