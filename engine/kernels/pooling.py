"""Pooling and its gradients, one cell of the window at a time."""

from collections.abc import Callable, Sequence

import numpy as np

from engine import backend
from engine.backend import Array, ArrayModule
from engine.kernels.fusion import one_kernel
from engine.kernels.primitives import gate
from engine.kernels.windows import Window
from engine.shapes import Shape


def _cells(x: Array, window: Window, fill: float = 0) -> list[Array]:
    return window.cells(window.pad(x, fill), window.positions(x.shape[2:]))


def _fold(combine: Callable[..., Array], cells: Sequence[Array]) -> Array:
    result = combine(cells[0], cells[1])
    for cell in cells[2:]:
        combine(result, cell, out=result)
    return result


@one_kernel
def _largest(xp: ArrayModule, *cells: Array) -> Array:
    return _fold(xp.maximum, cells if len(cells) > 1 else cells * 2)


@one_kernel
def _sum(xp: ArrayModule, *cells: Array) -> Array:
    return _fold(xp.add, cells if len(cells) > 1 else (*cells, 0))


def maximum(x: Array, window: Window, winners: bool) -> tuple[Array, Array]:
    """The largest value in each window; and if asked, the number of the cell that has it."""
    xp = backend.module_of(x)
    cells = _cells(x, window, -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min)
    best = _largest(*cells)
    if not winners:
        return best, None
    winner = xp.zeros_like(best, np.min_scalar_type(len(cells)))
    if xp is np and x.dtype.kind == "f" and np.isfinite(best).all():
        # The first cell to hold the maximum is numbered by how many miss it before.
        missed = np.ones_like(best, bool)
        for cell in cells[:-1]:
            missed &= cell != best
            winner += missed.view(np.uint8)
        return best, winner
    if any(window.padding):  # It must not win a tie with an image's own −inf.
        winner[...] = _first_inside(xp, window, best.shape[2:])
    _contest(winner, *cells)
    return best, winner


@one_kernel
def _contest(xp: ArrayModule, winner: Array, leading: Array, *cells: Array) -> None:
    """A cell wins by beating all before it. Of several NaNs, the last wins."""
    for number, cell in enumerate(cells, start=1):
        winner[...] = xp.where((cell > leading) | (cell != cell), number, winner)
        leading = xp.maximum(leading, cell)


def _first_inside(xp: ArrayModule, window: Window, positions: Shape) -> Array:
    """For each window, the number of its first cell that is not padding: (rows, columns)."""
    down, across = (
        xp.maximum(-(window.starts(xp, dim, count) // window.dilation[dim]), 0)
        for dim, count in enumerate(positions)
    )
    return down[:, None] * window.kernel[1] + across


def locate(winner: Array, window: Window, size: Shape) -> Array:
    """Where in its image each winner is, as row · width + column."""
    xp, cell = backend.module_of(winner), winner.astype("int64")
    top, left = (window.starts(xp, dim, count) for dim, count in enumerate(cell.shape[2:]))
    row = top[:, None] + cell // window.kernel[1] * window.dilation[0]
    column = left + cell % window.kernel[1] * window.dilation[1]
    return row * size[1] + column


def pick(x: Array, winner: Array, window: Window) -> Array:
    """From each window, the cell that `winner` names."""
    return sum(gate(cell, winner == number) for number, cell in enumerate(_cells(x, window)))


def sums(x: Array, window: Window) -> Array:
    """The sum of each window."""
    return _sum(*_cells(x, window))


def spread(dy: Array, like: Array, window: Window, size: Shape, winner: Array = None) -> Array:
    """The transpose of `sums`, or with a `winner` of `pick`, in the memory order of `like`."""
    xp, padded = backend.module_of(dy), window.padded_size(size)
    if _order(dy) != _order(like):
        dy, given = xp.empty_like(like, dy.dtype, shape=dy.shape), dy
        dy[...] = given
    apart = all(window.span(dim) <= window.stride[dim] for dim in (0, 1))
    tiled = apart and all(dy.shape[2 + dim] * window.kernel[dim] == padded[dim] for dim in (0, 1))
    dx = (xp.empty_like if tiled else xp.zeros_like)(like, dy.dtype, shape=dy.shape[:2] + padded)
    cells = window.cells(dx, dy.shape[2:])
    if apart:
        _deal(dy, winner, *cells)
    else:
        for number, cell in enumerate(cells):
            cell += dy if winner is None else gate(dy, winner == number)
    return window.interior(dx, size)


@one_kernel
def _deal(xp: ArrayModule, dy: Array, winner: Array, *cells: Array) -> None:
    for number, cell in enumerate(cells):
        if winner is None:
            cell[...] = dy
        elif xp is np:
            gate(dy, winner == number, out=cell)
        else:
            cell[...] = xp.where(winner == number, dy, 0)


def _order(array: Array) -> list[int]:
    return sorted(range(array.ndim), key=array.strides.__getitem__)
