"""Convolution on the CPU without a full matrix of patches.

Images are kept as (H, C, W, N). Every image row is copied once for each column of the kernel,
shifted sideways; this *lowered* array is (H, kW·C, columns·N). The patches of one output row are
then simply kH consecutive rows of it: a matrix that BLAS reads in place. That is kH times less
copying than in `convolution.py`, and all of it in runs as long as a row of the whole batch. A *tap*
is one row of the kernel, and a *band* is a range of image rows.
"""

from collections.abc import Callable
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from engine import backend, threads
from engine.backend import Array
from engine.kernels.windows import Window
from engine.shapes import Shape

_MIN_ROW_LENGTH = 256
# Bands of rows are lowered one at a time, to stay in the cache, and are divided among threads.
_BAND_BYTES, _MAX_BANDS = 2**20, 16
# With AVX-512, OpenBLAS does a product of up to this many multiply-adds without first repacking its
# operands; and one with a transposed operand, if it also has at most this many results.
_UNPACKED_WORK, _UNPACKED_RESULTS = 100**3, 1200
_MIN_TILE_WIDTH = 128


class Workspace(NamedTuple):
    """The most bytes that each of the three kernels takes beside its operands and its result."""

    convolve: int
    input_gradient: int
    weight_gradient: int


def applies(batch: int, window: Window, groups: int, columns: int) -> bool:
    """Whether this method applies, and rows are long enough to pay for a product each."""
    return groups == 1 and window.dilation[0] == 1 and columns * batch >= _MIN_ROW_LENGTH


def convolve(x: Array, weight: Array, bias: Array, window: Window, groups: int) -> Array:
    (rows, columns), x = window.positions(x.shape[2:]), _rows_first(x)
    height, stride, top = window.kernel[0], window.stride[0], window.padding[0]
    filters = weight.transpose(0, 2, 3, 1).reshape(len(weight), height, -1)
    if bias is not None:
        # The bias is the weight of an input that is always 1, which saves a pass over the output.
        filters = np.concatenate([filters, np.zeros_like(filters[:, :, :1])], 2)
        filters[:, 0, -1] = bias
    filters = filters.reshape(len(weight), -1)
    y = np.empty((rows, len(weight), columns * x.shape[3]), x.dtype)

    def compute(band: range) -> None:
        needed = range(band[0] * stride - top, band[-1] * stride - top + height)
        lowered = _lower(x, needed, window, columns, ones=bias is not None)
        strides = (lowered[0].nbytes * stride, y.shape[2] * x.itemsize, x.itemsize)
        patches = backend.strided(lowered, (len(band), filters.shape[1], y.shape[2]), strides)
        out = _tiles(y[band.start : band.stop], filters.size)
        np.matmul(filters, _tiles(patches, filters.size), out=out)

    _in_bands(compute, _bands(rows, x.nbytes, window, min_rows=2 * height))
    return _as_nchw(y.reshape(rows, len(weight), columns, -1))


def input_gradient(dy: Array, weight: Array, window: Window, groups: int, size: Shape) -> Array:
    """Find the gradient of the lowered array, and then undo the shifts."""
    dy, (height, width) = _rows_first(dy), window.kernel
    dx = np.empty((size[0], weight.shape[1], size[1], dy.shape[3]), dy.dtype)
    filters = weight[:, :, _tap_order(window)].transpose(3, 1, 2, 0).copy()
    filters = filters.reshape(-1, height * len(weight))
    gradients = _tiles(_matrix(dy), filters.size)

    def compute(band: range) -> None:
        lowered = np.empty((len(band), width, dx.shape[1], *dy.shape[2:]), dy.dtype)
        matrices = _tiles(lowered.reshape(len(band), len(filters), -1), filters.size)
        readers = _readers(band, window, *dy.shape[:2])
        for matrix, (taps, read) in zip(matrices, readers, strict=True):
            np.matmul(filters[:, taps], gradients[:, read], out=matrix)
        _unlower(lowered, _shifts(window, size[1], dy.shape[2]), dx[band.start : band.stop])

    _in_bands(compute, _bands(size[0], dx.nbytes, window))
    return _as_nchw(dx)


def weight_gradient(dy: Array, x: Array, window: Window, groups: int) -> Array:
    dy, x, (height, width) = _rows_first(dy), _rows_first(x), window.kernel
    results = dy.shape[1] * width * x.shape[1]
    # One product for each kernel row, if that alone makes them small enough.
    per_kernel_row = results <= _UNPACKED_RESULTS < results * height
    gradients = dy.reshape(*dy.shape[:2], -1) if per_kernel_row else _matrix(dy)
    # Long rows are cut into tiles, if that makes the products small.
    weights = 0 if results > _UNPACKED_RESULTS else results if per_kernel_row else results * height
    gradients = _tiles(gradients, weights).swapaxes(0, -3)

    def compute(band: range) -> Array:
        lowered = _tiles(_lower(x, band, window, dy.shape[2]), weights).mT
        outputs = (height, dy.shape[1]) if per_kernel_row else (height * dy.shape[1],)
        shape = (len(band), len(gradients), *outputs, lowered.shape[3])
        contributions = np.zeros(shape, dy.dtype)
        readers = _readers(band, window, len(dy), 1 if per_kernel_row else dy.shape[1])
        for row, (taps, read) in enumerate(readers):
            tiles = lowered[row, :, None] if per_kernel_row else lowered[row]
            np.matmul(gradients[:, read], tiles, out=contributions[row, :, taps])
        return contributions.sum((0, 1))

    total: Array = sum(_in_bands(compute, _bands(len(x), x.nbytes, window)))
    dweight = np.empty((dy.shape[1], x.shape[1], height, width), dy.dtype)
    by_tap = total.reshape(height, dy.shape[1], width, -1)
    dweight[:, :, _tap_order(window)] = by_tap.transpose(1, 3, 0, 2)
    return dweight


def workspace(images: Shape, channels: int, window: Window, itemsize: int) -> Workspace:
    batch, inputs, height, width = images
    rows, columns = window.positions((height, width))
    x, y = prod(images) * itemsize, batch * channels * rows * columns * itemsize
    weight = channels * inputs * prod(window.kernel) * itemsize
    lowered_row = window.kernel[1] * inputs * columns * batch * itemsize
    count, writing = threads.get_num_threads(), _bands(rows, x, window, 2 * window.kernel[0])
    reading = _bands(height, x, window)
    rows_to_write = (len(writing[-1]) - 1) * window.stride[0] + window.kernel[0]
    rows_to_read = min(count, len(reading)) * len(reading[-1])
    # One operand of each may have to be copied into rows-first order.
    return Workspace(
        x + 2 * weight + min(count, len(writing)) * rows_to_write * lowered_row,
        y + 2 * weight + rows_to_read * lowered_row,
        max(x, y) + len(reading) * weight + rows_to_read * (lowered_row + weight),
    )


def _matrix(images: Array) -> Array:
    """(H, C, W, N) as (H·C, W·N)."""
    return images.reshape(images.shape[0] * images.shape[1], -1)


def _tiles(matrices: Array, weights: int) -> Array:
    """Cut (…, rows, columns) into narrower tiles, each a small product with `weights` weights."""
    columns = matrices.shape[-1]
    counts = range(-(-weights * columns // _UNPACKED_WORK), columns // _MIN_TILE_WIDTH + 1)
    count = next((n for n in counts if n and columns % n == 0), 1)
    return matrices.reshape(*matrices.shape[:-1], count, columns // count).swapaxes(-2, -3)


def _rows_first(images: Array) -> Array:
    """(N, C, H, W) as a contiguous (H, C, W, N)."""
    transposed = images.transpose(2, 1, 3, 0)
    if not images.flags.c_contiguous:
        return np.ascontiguousarray(transposed)
    # Moving the batch inward in two short steps misses the cache far less than one long one. Taken
    # a band at a time, the first step needs no second copy of the whole.
    moved = np.empty(transposed.shape, images.dtype)
    rows = max(1, _BAND_BYTES * len(moved) // max(1, moved.nbytes))
    for start in range(0, len(moved), rows):
        moved[start : start + rows] = (
            transposed[start : start + rows].swapaxes(2, 3).copy().swapaxes(2, 3)
        )
    return moved


def _as_nchw(images: Array) -> Array:
    return images.transpose(3, 1, 0, 2)


def _bands(rows: int, image_bytes: int, window: Window, min_rows: int = 1) -> list[range]:
    lowered_bytes = image_bytes * window.kernel[1] // window.stride[1]
    limit = max(1, min(lowered_bytes // _BAND_BYTES, rows // min_rows, _MAX_BANDS))
    count = 1 << (limit.bit_length() - 1)  # A power of two divides evenly among threads.
    return [range(rows * i // count, rows * (i + 1) // count) for i in range(count)]


def _in_bands(compute: Callable[[range], Array], bands: list[range]) -> list[Array]:
    with threads.blas_threads(1):
        return threads.parallel_map(compute, bands)


@lru_cache(maxsize=256)
def _shifts(window: Window, width: int, columns: int) -> list[tuple[slice, slice]]:
    """For each kernel column: the output columns where it is not on padding, and what it reads."""
    stride, shifts = window.stride[1], []
    for offset in range(-window.padding[1], window.span(1) - window.padding[1], window.dilation[1]):
        first = max(0, -(offset // stride))
        stop = max(first, min(columns, -((offset - width) // stride)))
        shifts.append(
            (slice(first, stop), slice(first * stride + offset, stop * stride + offset, stride))
        )
    return shifts


def _lower(x: Array, rows: range, window: Window, columns: int, ones: bool = False) -> Array:
    """Some rows of the lowered array, perhaps each with a line of ones. Padding gives zeros."""
    shape = (window.kernel[1], x.shape[1], columns, x.shape[3])
    lines = shape[0] * shape[1]
    lowered = np.empty((len(rows), lines + ones, columns * x.shape[3]), x.dtype)
    above, real = max(0, -rows.start), x[max(0, rows.start) : max(0, rows.stop)]
    lowered[:above] = lowered[above + len(real) :] = 0
    lowered[:, lines:] = 1
    inside = lowered[above : above + len(real), :lines].reshape(len(real), *shape)
    for shift, (outputs, inputs) in enumerate(_shifts(window, x.shape[2], columns)):
        target = inside[:, shift]
        target[:, :, outputs] = real[:, :, inputs]
        if window.padding[1]:
            target[:, :, : outputs.start] = target[:, :, outputs.stop :] = 0
    return lowered


def _unlower(lowered: Array, shifts: list[tuple[slice, slice]], out: Array) -> None:
    """Add each shifted copy onto the columns that it was taken from."""
    copies = [(lowered[:, i, :, outputs], inputs) for i, (outputs, inputs) in enumerate(shifts)]
    # A copy of every image column can start the sum, in place of zeros.
    complete = [i for i, (copy, _) in enumerate(copies) if copy.shape == out.shape]
    out[...] = copies.pop(complete[0])[0] if complete else 0
    for copy, inputs in copies:
        target = out[:, :, inputs]
        target += copy


def _tap_order(window: Window) -> list[int]:
    """Kernel rows, ordered so that those which meet any one image row are neighbours.

    They are a stride apart, and the lowest belongs to the first output row that reads it.
    """
    return sorted(range(window.kernel[0]), key=lambda tap: (tap % window.stride[0], -tap))


@lru_cache(maxsize=256)
def _readers(
    rows: range, window: Window, output_rows: int, channels: int
) -> list[tuple[slice, slice]]:
    """For each image row: the kernel rows that meet it, and the output rows that they add to.

    Both are counted with `channels` lines to a row.
    """
    (height, _), (stride, _), order = window.kernel, window.stride, _tap_order(window)
    readers = []
    for row in range(rows.start + window.padding[0], rows.stop + window.padding[0]):
        first = max(0, (row - height) // stride + 1)
        size = max(0, min(row // stride + 1, output_rows) - first) * channels
        tap = order.index(row - first * stride) * channels if size else 0
        readers.append((slice(tap, tap + size), slice(first * channels, first * channels + size)))
    return readers
