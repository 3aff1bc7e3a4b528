"""3×3 convolution by Winograd's F(4×4, 3×3), with a quarter of the multiplications.

For a 6×6 tile d of an image and a filter g, the 4×4 outputs are Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A: both
are polynomials, which are evaluated at six points, multiplied, and interpolated. Summed over the
channels, each of the 36 products in the middle is a matrix product of tiles by filters.

Tiles are taken a block at a time, so that their transforms never leave the cache.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from engine.backend import Array
from engine.kernels import choice
from engine.kernels.compiled.copies import channels_first, channels_last, contiguous
from engine.kernels.compiled.kernel import Kernel, part_size
from engine.kernels.compiled.memory import empty
from engine.kernels.compiled.tiles import ROWS, multiples, multiply
from engine.kernels.compiled.tracing import LANES, Floats, Vector, helper, inline
from engine.kernels.compiled.vectors import (
    as_ints,
    full,
    is_given,
    load,
    load_all,
    no_array,
    padded,
    prefetch_range,
    store,
    store_all,
    where,
)
from engine.kernels.windows import Window
from engine.shapes import Shape

# The sixth point is infinity. These round several times less than the usual 0, ±1 and ±2.
_POINTS = np.array([0, 0.625, -0.625, 1.5, -1.5])


def _evaluation(terms: int) -> Array:
    """The matrix from a polynomial's coefficients to its values at the points."""
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


_OTHERS = [np.delete(_POINTS, i) for i in range(5)]
_B_T = np.array(
    [np.pad(np.poly(roots)[::-1], (0, 5 - len(roots))) for roots in (*_OTHERS, _POINTS)]
)
_G = _evaluation(3) / np.array([*np.prod(_POINTS[:, None] - _OTHERS, 1), 1])[:, None]
_A = _evaluation(4)

_RUN = 64  # Channels that are summed at a time. The last transform magnifies their rounding.
_BLOCK_FLOATS = 2**16  # The transforms of a block of tiles, with room to spare in the second cache.


def _sandwich(matrix: Array, element: Callable[[int, int], Vector]) -> list[list[Vector]]:
    """M X Mᵀ, for a constant M, and X given element by element."""

    def times(vectors: Any) -> list[Vector]:
        results = []
        for row in matrix.tolist():
            pairs = sorted(zip(row, vectors, strict=True), key=lambda pair: pair[0] != 1)
            terms = [vector if n == 1 else vector * n for n, vector in pairs if n]
            results.append(sum(terms[1:], terms[0]))
        return results

    size = range(matrix.shape[1])
    columns = [times([element(i, j) for i in size]) for j in size]
    return [times(row) for row in zip(*columns, strict=True)]


def _scatter(planes: Floats, stride: int, tile: list[list[Vector]]) -> None:
    for i, j in np.ndindex(6, 6):
        store_all(planes + (6 * i + j) * stride, tile[i][j])


def _pixel(image: Floats, frame: Any, i: int, j: int, count: int) -> tuple[Floats, Any]:
    """The address of a pixel of a tile, and how many channels to take: none outside the image."""
    top, left, height, width, channels = frame
    row, column = top + i, left + j
    is_inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
    return image + (row * width + column) * channels, where(is_inside, count, 0)


@inline
def _from_inputs(planes: Floats, stride: int, image: Floats, frame: Any, count: int) -> None:
    _scatter(planes, stride, _sandwich(_B_T, lambda i, j: load(*_pixel(image, frame, i, j, count))))


@inline
def _from_gradients(planes: Floats, stride: int, image: Floats, frame: Any, count: int) -> None:
    _scatter(planes, stride, _sandwich(_A, lambda i, j: load(*_pixel(image, frame, i, j, count))))


@inline
def _to_outputs(
    planes: Floats, stride: int, image: Floats, frame: Any, count: int, bias: Vector
) -> None:
    tile = _sandwich(_A.T, lambda i, j: load_all(planes + (6 * i + j) * stride))
    for i, j in np.ndindex(4, 4):
        address, inside = _pixel(image, frame, i, j, count)
        store(address, tile[i][j] + bias, inside)


@inline
def _from_filters(planes: Floats, stride: int, taps: Floats, step: int, count: int) -> None:
    _scatter(planes, stride, _sandwich(_G, lambda i, j: load(taps + (3 * i + j) * step, count)))


@inline
def _to_filters(planes: Floats, stride: int, taps: Floats, step: int, count: int) -> None:
    tile = _sandwich(_G.T, lambda i, j: load_all(planes + (6 * i + j) * stride))
    for i, j in np.ndindex(3, 3):
        store(taps + (3 * i + j) * step, tile[i][j], count)


Geometry = tuple[int, int, int, int, int, int, int, int]
"""The height, width and channels of x and then of y, and the padding above and to the left."""


@helper
def _plane(rows: int, channels: int) -> int:
    """The distance between the 36 matrices. The odd vector keeps them in different cache sets."""
    return rows * padded(channels) | LANES


@helper
def _locate(tile: int, geometry: Geometry) -> tuple[int, int, int]:
    """A tile's sample, and its first row and column in y."""
    down, across = -(-geometry[3] // 4), -(-geometry[4] // 4)
    return tile // (down * across), tile // across % down * 4, tile % across * 4


@helper
def _fetch(images: Floats, size: int, geometry: Geometry, first: int, count: int, p: int) -> None:
    """Prefetch the p-th 36th of about what some tiles touch, to overlap it with the products."""
    across = -(-geometry[4] // 4)
    per_tile = size // (across * -(-geometry[3] // 4)) + 1
    start, share = (first + across) * per_tile, count * per_tile // 36
    prefetch_range(images, start + p * share, start + (p + 1) * share)


@helper
def _transform_inputs(
    planes: Floats, stride: int, x: Floats, first: int, count: int, geometry: Geometry
) -> None:
    height, width, channels, _, _, _, above, beside = geometry
    for t in range(count):
        sample, top, left = _locate(first + t, geometry)
        image = x + sample * height * width * channels
        frame = top - above, left - beside, height, width, channels
        for c in range(0, channels, LANES):
            _from_inputs(planes + t * padded(channels) + c, stride, image + c, frame, channels - c)


@Kernel
def _transform_filters(
    start: int, stop: int, scratch: Floats, u: Floats, taps: Floats, inputs: int, outputs: int,
    flip: bool,
) -> None:  # fmt: skip
    stride, step = _plane(inputs, outputs), -outputs if flip else outputs
    for c in range(start, stop):
        first = taps + (9 * c + 8 * flip) * outputs
        for o in range(0, outputs, LANES):
            _from_filters(u + c * padded(outputs) + o, stride, first + o, step, outputs - o)


@Kernel
def _convolve(
    start: int, stop: int, scratch: Floats, y: Floats, x: Floats, u: Floats, bias: Floats,
    geometry: Geometry, block: int,
) -> None:  # fmt: skip
    _, _, inputs, height, width, outputs, _, _ = geometry
    v_stride, m_stride, columns = _plane(block, inputs), _plane(block, outputs), padded(outputs)
    v, m = scratch, scratch + 36 * v_stride
    v_rows = as_ints(m + 36 * m_stride)
    m_rows = multiples(v_rows, block, padded(inputs))
    depth = multiples(m_rows, block, columns)
    multiples(depth, inputs, 1)
    for first in range(start, stop, block):
        count = min(block, stop - first)
        _transform_inputs(v, v_stride, x, first, count, geometry)
        for p in range(36):
            _fetch(x, geometry[0] * geometry[1] * inputs, geometry, first + block, block, p)
            _fetch(y, height * width * outputs, geometry, first, block, p)
            filters = u + p * _plane(inputs, outputs)
            for k in range(0, inputs, _RUN):
                multiply(
                    m + p * m_stride, m_rows, v + p * v_stride, v_rows, depth + k,
                    filters + k * columns, columns, count, columns, min(_RUN, inputs - k),
                    no_array(), k > 0,
                )  # fmt: skip
        for t in range(count):
            sample, top, left = _locate(first + t, geometry)
            image, frame = (
                y + sample * height * width * outputs,
                (top, left, height, width, outputs),
            )
            for o in range(0, outputs, LANES):
                shift = load(bias + o, outputs - o) if is_given(bias) else full(0)
                _to_outputs(m + t * columns + o, m_stride, image + o, frame, outputs - o, shift)


@helper
def _transform_gradients(
    planes: Floats, stride: int, dy: Floats, first: int, count: int, geometry: Geometry
) -> None:
    _, _, _, height, width, channels, _, _ = geometry
    for t in range(count):
        sample, top, left = _locate(first + t, geometry)
        image, frame = dy + sample * height * width * channels, (top, left, height, width, channels)
        for c in range(0, channels, LANES):
            _from_gradients(
                planes + t * padded(channels) + c, stride, image + c, frame, channels - c
            )


@Kernel
def _correlate(
    start: int, stop: int, scratch: Floats, du: Floats, dy: Floats, x: Floats, geometry: Geometry,
    block: int, step: int,
) -> None:  # fmt: skip
    """For each part, the gradient of the transformed filters."""
    inputs, outputs = geometry[2], geometry[5]
    v_stride, m_stride, columns = _plane(block, inputs), _plane(block, outputs), padded(outputs)
    v, m, u_stride = scratch, scratch + 36 * v_stride, _plane(inputs, outputs)
    v_rows, own = as_ints(m + 36 * m_stride), du + start // step * 36 * u_stride
    u_rows = multiples(v_rows, inputs, 1)
    depth = multiples(u_rows, inputs, columns)
    multiples(depth, block, padded(inputs))
    for first in range(start, stop, block):
        count = min(block, stop - first)
        _transform_inputs(v, v_stride, x, first, count, geometry)
        _transform_gradients(m, m_stride, dy, first, count, geometry)
        for p in range(36):
            _fetch(x, geometry[0] * geometry[1] * inputs, geometry, first + block, block, p)
            _fetch(dy, geometry[3] * geometry[4] * outputs, geometry, first + block, block, p)
            multiply(
                own + p * u_stride, u_rows, v + p * v_stride, v_rows, depth,
                m + p * m_stride, columns, inputs, columns, count, no_array(), first > start,
            )  # fmt: skip


@Kernel
def _restore_filters(
    start: int, stop: int, scratch: Floats, taps: Floats, du: Floats, inputs: int, outputs: int,
    parts: int,
) -> None:  # fmt: skip
    stride = _plane(inputs, outputs)
    for c in range(start, stop):
        for o in range(0, outputs, LANES):
            for p in range(36):
                total, first = full(0), du + p * stride + c * padded(outputs) + o
                for part in range(parts):
                    total += load_all(first + part * 36 * stride)
                store_all(scratch + p * LANES, total)
            _to_filters(scratch, LANES, taps + 9 * c * outputs + o, outputs, outputs - o)


def _blocks(inputs: int, outputs: int, least: int) -> tuple[int, int]:
    """How many tiles make a block, and the scratch that it takes."""
    block = max(least, _BLOCK_FLOATS // (36 * (padded(inputs) + padded(outputs))) // ROWS * ROWS)
    return block, 36 * (_plane(block, inputs) + _plane(block, outputs)) + 4 * (block + inputs)


def _run(x: Array, taps: Array, bias: Array, padding: Shape, flip: bool) -> Array:
    """Convolve (N, H, W, C) with filters of (C, 3, 3, outputs)."""
    (batch, height, width, inputs), outputs = x.shape, taps.shape[3]
    u, size = (
        empty((36, _plane(inputs, outputs))),
        (height + 2 * padding[0] - 2, width + 2 * padding[1] - 2),
    )
    _transform_filters(inputs, part_size(inputs, u.size), u, taps, inputs, outputs, flip)
    y, tiles = empty((batch, *size, outputs)), choice.winograd_tiles(batch, size)
    block, scratch = _blocks(inputs, outputs, least=32 if u.size > 2**17 else 16)
    step = -(-part_size(tiles, 4 * y.size) // block) * block
    geometry = (height, width, inputs, *size, outputs, *padding)
    _convolve(tiles, step, y, x, u, bias, geometry, block, scratch=scratch)
    return channels_first(y)


def convolve(x: Array, weight: Array, bias: Array, window: Window, groups: int) -> Array:
    taps, bias = contiguous(weight.transpose(1, 2, 3, 0)), contiguous(bias)
    return _run(channels_last(x), taps, bias, window.padding, flip=False)


def input_gradient(dy: Array, weight: Array, window: Window, groups: int, size: Shape) -> Array:
    """A convolution too: of dy, with the filters turned round."""
    padding = window.transposed().padding
    return _run(channels_last(dy), channels_last(weight), None, padding, flip=True)


def weight_gradient(dy: Array, x: Array, window: Window, groups: int) -> Array:
    (batch, inputs, *size), outputs = x.shape, dy.shape[1]
    tiles, (block, scratch) = (
        choice.winograd_tiles(batch, dy.shape[2:]),
        _blocks(inputs, outputs, least=32),
    )
    step = -(-tiles // (parts := choice.winograd_parts(tiles)))
    du, geometry = (
        empty((parts, 36, _plane(inputs, outputs))),
        (*size, inputs, *dy.shape[2:], outputs),
    )
    operands = channels_last(dy), channels_last(x), (*geometry, *window.padding)
    _correlate(tiles, step, du, *operands, block, step, scratch=scratch)
    taps, part = empty((inputs, 3, 3, outputs)), part_size(inputs, du.size)
    _restore_filters(inputs, part, taps, du, inputs, outputs, parts, scratch=36 * LANES)
    return contiguous(taps.transpose(3, 0, 1, 2))
