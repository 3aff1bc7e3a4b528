"""Pooling and its gradients, one cell of the window at a time.

A cell is a position within the window. A window's argmax is the cell that holds its maximum.
"""

from collections.abc import Callable, Sequence

import numpy as np

from engine import backend
from engine.backend import Array, ArrayModule
from engine.kernels.fusion import one_kernel
from engine.kernels.primitives import zero_unless
from engine.kernels.windows import Window
from engine.shapes import Shape


def _cells(x: Array, window: Window, fill: float = 0) -> list[Array]:
    return window.cells(window.pad(x, fill), window.positions(x.shape[2:]))


def _reduce(combine: Callable[..., Array], cells: Sequence[Array]) -> Array:
    result = combine(cells[0], cells[1])
    for cell in cells[2:]:
        combine(result, cell, out=result)
    return result


@one_kernel
def _largest(xp: ArrayModule, *cells: Array) -> Array:
    return _reduce(xp.maximum, cells if len(cells) > 1 else cells * 2)


@one_kernel
def _sum(xp: ArrayModule, *cells: Array) -> Array:
    return _reduce(xp.add, cells if len(cells) > 1 else (*cells, 0))


def maximum(x: Array, window: Window, with_argmax: bool) -> tuple[Array, Array]:
    """The largest value in each window; and if asked, on the CPU, the cell that has it."""
    cells = _cells(x, window, -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min)
    best = _largest(*cells)
    if not with_argmax:
        return best, None
    argmax = np.zeros_like(best, np.min_scalar_type(len(cells)))
    if x.dtype.kind == "f" and np.isfinite(best).all():
        # The index of the first maximum is the number of cells before it that miss the maximum.
        missed = np.ones_like(best, bool)
        for cell in cells[:-1]:
            missed &= cell != best
            argmax += missed.view(np.uint8)
        return best, argmax
    if any(window.padding):  # Padding must not win a tie with an image's own −inf.
        argmax[...] = _first_inside(window, best.shape[2:])
    _update_argmax(argmax, *cells)
    return best, argmax


def _update_argmax(argmax: Array, best_so_far: Array, *cells: Array) -> None:
    """A cell wins by beating all before it. Of several NaNs, the last wins."""
    for index, cell in enumerate(cells, start=1):
        argmax[...] = np.where((cell > best_so_far) | (cell != cell), index, argmax)
        best_so_far = np.maximum(best_so_far, cell)


def _first_inside(window: Window, positions: Shape) -> Array:
    """For each window, the index of its first cell that is not padding: (rows, columns)."""
    down, across = (
        np.maximum(-(window.starts(np, dim, count) // window.dilation[dim]), 0)
        for dim, count in enumerate(positions)
    )
    return down[:, None] * window.kernel[1] + across


def argmax_indices(argmax: Array, window: Window, size: Shape) -> Array:
    """Where in its image each argmax is, as row · width + column."""
    xp, cell = backend.module_of(argmax), argmax.astype("int64")
    top, left = (window.starts(xp, dim, count) for dim, count in enumerate(cell.shape[2:]))
    row = top[:, None] + cell // window.kernel[1] * window.dilation[0]
    column = left + cell % window.kernel[1] * window.dilation[1]
    return row * size[1] + column


def gather_argmax(x: Array, argmax: Array, window: Window) -> Array:
    """From each window, the cell that `argmax` names."""
    return sum(zero_unless(cell, argmax == index) for index, cell in enumerate(_cells(x, window)))


def window_sums(x: Array, window: Window) -> Array:
    """The sum of each window."""
    return _sum(*_cells(x, window))


def unpool(dy: Array, like: Array, window: Window, size: Shape, argmax: Array = None) -> Array:
    """The transpose of `window_sums`, or with `argmax` of `gather_argmax`, laid out as `like`."""
    xp, padded = backend.module_of(dy), window.padded_size(size)
    if _memory_order(dy) != _memory_order(like):
        dy, given = xp.empty_like(like, dy.dtype, shape=dy.shape), dy
        dy[...] = given
    is_disjoint = all(window.span(dim) <= window.stride[dim] for dim in (0, 1))
    is_tiled = is_disjoint and all(
        dy.shape[2 + dim] * window.kernel[dim] == padded[dim] for dim in (0, 1)
    )
    dx = (xp.empty_like if is_tiled else xp.zeros_like)(like, dy.dtype, shape=dy.shape[:2] + padded)
    cells = window.cells(dx, dy.shape[2:])
    if is_disjoint:
        _assign_cells(dy, argmax, *cells)
    else:
        for index, cell in enumerate(cells):
            cell += dy if argmax is None else zero_unless(dy, argmax == index)
    return window.interior(dx, size)


@one_kernel
def _assign_cells(xp: ArrayModule, dy: Array, argmax: Array, *cells: Array) -> None:
    for index, cell in enumerate(cells):
        if argmax is None:
            cell[...] = dy
        elif xp is np:
            zero_unless(dy, argmax == index, out=cell)
        else:
            cell[...] = xp.where(argmax == index, dy, 0)


def _memory_order(array: Array) -> list[int]:
    return sorted(range(array.ndim), key=array.strides.__getitem__)
