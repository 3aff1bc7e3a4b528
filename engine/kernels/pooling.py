"""Pooling and its gradients, one cell of the window at a time."""

from math import prod

import numpy as np

from engine import backend
from engine.backend import Array, ArrayModule
from engine.kernels.windows import Window, batch_first, batch_last
from engine.shapes import Shape


def _first_inside(xp: ArrayModule, window: Window, positions: Shape) -> Array:
    """For each window, the number of its first cell that is not padding: (rows, columns)."""
    down, across = (
        xp.maximum(-(window.starts(xp, dim, count) // window.dilation[dim]), 0)
        for dim, count in enumerate(positions)
    )
    return down[:, None] * window.kernel[1] + across


def maximum(x: Array, window: Window) -> tuple[Array, Array]:
    """The largest value in each window, and which cell has it: the first, or else the last NaN."""
    xp, positions = backend.module_of(x), window.positions(x.shape[2:])
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    cells = window.cells(window.pad(x, lowest), positions)
    best = next(cells).copy()
    winner = xp.zeros(best.shape, np.min_scalar_type(prod(window.kernel)))
    if any(window.padding):  # Padding must not win a tie with an image that is −inf itself.
        winner[...] = _first_inside(xp, window, positions)[:, :, None]
    for number, cell in enumerate(cells, start=1):
        wins = (cell > best) | (cell != cell)
        xp.maximum(winner, wins * winner.dtype.type(number), out=winner)
        xp.maximum(best, cell, out=best)
    return batch_first(best), winner


def locate(winner: Array, window: Window, size: Shape) -> Array:
    """Where in its image each winner is, as row · width + column."""
    xp, cell = backend.module_of(winner), batch_first(winner).astype("int64")
    top, left = (window.starts(xp, dim, count) for dim, count in enumerate(cell.shape[2:]))
    row = top[:, None] + cell // window.kernel[1] * window.dilation[0]
    column = left + cell % window.kernel[1] * window.dilation[1]
    return row * size[1] + column


def pick(x: Array, winner: Array, window: Window) -> Array:
    """From each window, the cell that `winner` names."""
    xp = backend.module_of(x)
    picked = xp.zeros(winner.shape, x.dtype)
    for number, cell in enumerate(window.cells(window.pad(x), winner.shape[1:3])):
        picked = xp.where(winner == number, cell, picked)
    return batch_first(picked)


def route(dy: Array, winner: Array, window: Window, size: Shape) -> Array:
    """The transpose of `pick`: add each value to the cell that `winner` names."""
    xp, dy = backend.module_of(dy), batch_last(dy)
    dx = xp.zeros((len(dy), *window.padded_size(size), dy.shape[3]), dy.dtype)
    for number, cell in enumerate(window.cells(dx, dy.shape[1:3])):
        cell += xp.where(winner == number, dy, 0)
    return batch_first(window.interior(dx, size))


def total(x: Array, window: Window) -> Array:
    """The sum of each window."""
    cells = window.cells(window.pad(x), window.positions(x.shape[2:]))
    result = next(cells).copy()
    for cell in cells:
        result += cell
    return batch_first(result)


def spread(dy: Array, window: Window, size: Shape) -> Array:
    """The transpose of `total`: add each value to every cell of its window."""
    xp = backend.module_of(dy)
    dy = xp.ascontiguousarray(batch_last(dy))
    dx = xp.zeros((len(dy), *window.padded_size(size), dy.shape[3]), dy.dtype)
    for cell in window.cells(dx, dy.shape[1:3]):
        cell += dy
    return batch_first(window.interior(dx, size))
