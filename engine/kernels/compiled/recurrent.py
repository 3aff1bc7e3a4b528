"""An LSTM layer. Samples do not meet, so each core takes some of them through all the steps."""

import numpy as np

from engine import threads
from engine.backend import Array
from engine.kernels.compiled.channel_norm import column_sums
from engine.kernels.compiled.copies import contiguous
from engine.kernels.compiled.kernel import Kernel
from engine.kernels.compiled.memory import empty
from engine.kernels.compiled.products import product
from engine.kernels.compiled.tiles import ROWS, multiples, multiply
from engine.kernels.compiled.tracing import LANES, Floats, inline
from engine.kernels.compiled.vectors import as_ints, load, no_array, padded, sigmoid, store, tanh


@inline
def _activate(gates: Floats, size: int, count: int) -> None:
    for n, activation in enumerate((sigmoid, sigmoid, tanh, sigmoid)):
        store(gates + n * size, activation(load(gates + n * size, count)), count)


@inline
def _advance(h: Floats, c: Floats, before: Floats, gates: Floats, size: int, count: int) -> None:
    i, f, g, o = (load(gates + n * size, count) for n in range(4))
    store(c, cell := f * load(before, count) + i * g, count)
    store(h, o * tanh(cell), count)


@inline
def _retreat(
    dz: Floats, dc: Floats, dh: Floats, dy: Floats, c: Floats, before: Floats, gates: Floats,
    size: int, count: int,
) -> None:  # fmt: skip
    i, f, g, o = (load(gates + n * size, count) for n in range(4))
    dstate, tanh_c = load(dh, count) + load(dy, count), tanh(load(c, count))
    dcell = load(dc, count) + dstate * o * (1 - tanh_c * tanh_c)
    store(dz, dcell * g * i * (1 - i), count)
    store(dz + size, dcell * load(before, count) * f * (1 - f), count)
    store(dz + 2 * size, dcell * i * (1 - g * g), count)
    store(dz + 3 * size, dstate * tanh_c * o * (1 - o), count)
    store(dc, dcell * f, count)


@Kernel
def _forward(
    start: int, stop: int, scratch: Floats, states: Floats, cells: Floats, gates: Floats,
    weights: Floats, steps: int, batch: int, size: int,
) -> None:  # fmt: skip
    rows, gate_rows, stride = stop - start, as_ints(scratch), batch * size
    state_rows = multiples(gate_rows, rows, 4 * size)
    depth = multiples(state_rows, rows, size)
    multiples(depth, size, 1)
    for first in range(start * size, steps * stride, stride):
        multiply(
            gates + 4 * first, gate_rows, states + first, state_rows, depth,
            weights, padded(4 * size), rows, 4 * size, size, no_array(), True,
        )  # fmt: skip
        for row in range(first, first + rows * size, size):
            for j in range(0, size, LANES):
                _activate(gates + 4 * row + j, size, size - j)
        for row in range(first, first + rows * size, size):
            for j in range(0, size, LANES):
                h, c = states + row + stride + j, cells + row + stride + j
                _advance(h, c, cells + row + j, gates + 4 * row + j, size, size - j)


@Kernel
def _backward(
    start: int, stop: int, scratch: Floats, dz: Floats, dh: Floats, dc: Floats, dy: Floats,
    cells: Floats, gates: Floats, weights: Floats, steps: int, batch: int, size: int,
) -> None:  # fmt: skip
    rows, gate_rows, stride = stop - start, as_ints(scratch), batch * size
    state_rows = multiples(gate_rows, rows, 4 * size)
    depth = multiples(state_rows, rows, size)
    multiples(depth, 4 * size, 1)
    for step in range((steps - 1) * stride, -1, -stride):
        for own in range(start * size, stop * size, size):
            for j in range(0, size, LANES):
                at, gate = step + own + j, 4 * (step + own) + j
                _retreat(
                    dz + gate, dc + own + j, dh + own + j, dy + at, cells + at + stride, cells + at,
                    gates + gate, size, size - j,
                )  # fmt: skip
        multiply(
            dh + start * size, state_rows, dz + 4 * (step + start * size), gate_rows, depth,
            weights, padded(size), rows, size, 4 * size, no_array(), False,
        )  # fmt: skip


def _in_whole_vectors(matrix: Array) -> Array:
    rows, columns = matrix.shape
    if columns == padded(columns) and not matrix.flags.c_contiguous:
        return contiguous(matrix)
    result = empty((rows, padded(columns)))
    result[:, :columns], result[:, columns:] = contiguous(matrix), 0
    return result


class Lstm:
    """`kernels.recurrent.Lstm`, with arrays of (T, N, features)."""

    def __init__(
        self, x: Array, h: Array, c: Array, w_ih: Array, w_hh: Array, b_ih: Array, b_hh: Array
    ) -> None:
        self._sizes = steps, batch, size = x.shape[0], x.shape[1], w_hh.shape[1]
        self._x = x.copy().reshape(steps * batch, -1)
        self._gates = product(self._x, w_ih.T, None if b_ih is None else b_ih + b_hh)
        self._states = empty((steps + 2, batch, size))
        self._cells = empty((steps + 1, batch, size))
        self._states[0], self._cells[0] = h, c
        self._run(_forward, self._states, self._cells, self._gates, _in_whole_vectors(w_hh.T))
        self._states[-1] = self._cells[-1]

    def _run(self, kernel: Kernel, *arrays: Array) -> None:
        _, batch, size = self._sizes
        rows = -(-batch // (threads.get_num_threads() * ROWS)) * ROWS
        kernel(batch, rows, *arrays, *self._sizes, scratch=4 * rows + 8 * size)

    def outputs(self) -> Array:
        return self._states[1:].copy()

    def gradients(self, dy: Array, w_ih: Array, w_hh: Array, needs_dx: bool) -> list[Array]:
        dz, dh, dc = empty(self._gates.shape), np.zeros(dy.shape[1:], np.float32), dy[-1].copy()
        saved = self._cells, self._gates, _in_whole_vectors(w_hh)
        self._run(_backward, dz, dh, dc, contiguous(dy), *saved)
        dx = product(dz, w_ih).reshape(*self._sizes[:2], -1) if needs_dx else None
        dw_hh, dbias = product(dz.T, self._states[:-2].reshape(len(dz), -1)), column_sums(dz)
        return [dx, dh, dc, product(dz.T, self._x), dw_hh, dbias, dbias.copy()]
