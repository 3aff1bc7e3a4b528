"""Batch norm and group norm, in two passes over channels-last memory in each direction.

Both see x as (samples, pixels, channels). Batch norm has one sample, which holds every pixel. The
loops sum over pixels and combine arrays, and NumPy does the arithmetic on the few statistics.
"""

import numpy as np

from engine.backend import Array
from engine.kernels import primitives
from engine.kernels.compiled.copies import clear, contiguous
from engine.kernels.compiled.kernel import Kernel, part_size
from engine.kernels.compiled.memory import empty
from engine.kernels.compiled.tracing import LANES, Floats
from engine.kernels.compiled.vectors import AHEAD, full, is_given, load, prefetch, store
from engine.kernels.normalization import Statistics
from engine.shapes import Shape

_MIN_SUMMED = 2**15
_RUN = 32  # Pixels that are summed at a time. They stay in the first cache, and round little.


@Kernel
def _moments(
    start: int, stop: int, scratch: Floats, out: Floats, x: Floats, pixels: int, channels: int,
    piece: int,
) -> None:  # fmt: skip
    """For each piece of a sample: the mean, and the sum of squared distances from it."""
    pieces = -(-pixels // piece)
    for item in range(start, stop):
        means, first = out + 2 * item * channels, item % pieces * piece
        source, length = (
            x + (item // pieces * pixels + first) * channels,
            min(piece, pixels - first),
        )
        clear(means, 2 * channels)
        for done in range(0, length, _RUN):
            count = min(_RUN, length - done)
            share = count / (done + count)
            for c in range(0, channels, LANES):
                run, n = source + done * channels + c, channels - c
                origin, total, squares = load(run, n), full(0), full(0)
                for i in range(count):  # From one of the values, so that a constant stays exact.
                    total += load(run + i * channels, n) - origin
                mean = origin + total * (1 / count)
                for i in range(count):
                    prefetch(run + (i + _RUN) * channels)
                    distance = load(run + i * channels, n) - mean
                    squares += distance * distance
                # Chan's rule joins the run's moments to those so far.
                before = load(means + c, n)
                change = mean - before
                squares += load(means + channels + c, n) + change * (change * (done * share))
                store(means + c, before + change * share, n)
                store(means + channels + c, squares, n)


@Kernel
def _sums(
    start: int, stop: int, scratch: Floats, out: Floats, dy: Floats, x: Floats, means: Floats,
    pixels: int, channels: int, piece: int,
) -> None:  # fmt: skip
    """For each piece of a sample: Σ dy; and if x is given, Σ dy (x − mean)."""
    pieces = -(-pixels // piece)
    for item in range(start, stop):
        sums, sample, first = out + 2 * item * channels, item // pieces, item % pieces * piece
        end = min(pixels, first + piece)
        clear(sums, 2 * channels)
        for done in range(first, end, _RUN):
            for c in range(0, channels, LANES):
                offset, n = (sample * pixels + done) * channels + c, channels - c
                total, products = full(0), full(0)
                mean = load(means + sample * channels + c, n) if is_given(x) else total
                for i in range(min(_RUN, end - done)):
                    gradient = load(dy + offset + i * channels, n)
                    total += gradient
                    prefetch(dy + offset + (i + _RUN) * channels)
                    if is_given(x):
                        prefetch(x + offset + (i + _RUN) * channels)
                        products += gradient * (load(x + offset + i * channels, n) - mean)
                store(sums + c, load(sums + c, n) + total, n)
                store(sums + channels + c, load(sums + channels + c, n) + products, n)


@Kernel
def _affine(
    start: int, stop: int, scratch: Floats, out: Floats, x: Floats, dy: Floats, factors: Floats,
    pixels: int, channels: int,
) -> None:  # fmt: skip
    """(x − mean) a + b + dy c, where each sample has rows of mean, a, b and c as its factors."""
    while start < stop:
        sample = start // pixels
        own, end = factors + 4 * sample * channels, min(stop, (sample + 1) * pixels)
        for offset in range(start * channels, end * channels, channels):
            for c in range(0, channels, LANES):
                n = channels - c
                centred = load(x + offset + c, n) - load(own + c, n)
                result = centred * load(own + channels + c, n) + load(own + 2 * channels + c, n)
                prefetch(x + offset + c + AHEAD)
                prefetch(out + offset + c + AHEAD)
                if is_given(dy):
                    prefetch(dy + offset + c + AHEAD)
                    result += load(dy + offset + c, n) * load(own + 3 * channels + c, n)
                store(out + offset + c, result, n)
        start = end


def _by_piece(kernel: Kernel, x: Array, *others: Array) -> tuple[Array, int]:
    """A kernel's two rows for each piece, (samples, pieces, 2, C), and the pixels in a piece."""
    samples, pixels, channels = x.shape
    piece = min(part_size(pixels, pixels * channels), 128 * _RUN)
    out = empty((samples, -(-pixels // piece), 2, channels))
    items = samples * out.shape[1]
    kernel(items, part_size(items, x.size), out, x, *others, pixels, channels, piece)
    return out, piece


def column_sums(matrix: Array) -> Array:
    if matrix.size < _MIN_SUMMED:
        return primitives.column_sums(matrix)
    sums, _ = _by_piece(_sums, contiguous(matrix)[None], None, None)
    return sums[0, :, 0].sum(0)


def _combine(x: Array, dy: Array, groups: int, *rows: Array) -> Array:
    """Run `_affine`. The rows of factors broadcast against (samples, groups, channels in each)."""
    (samples, pixels, channels), out = x.shape, empty(x.shape)
    factors = empty((samples, 4, groups, channels // groups))
    for i, row in enumerate(rows):
        factors[:, i] = row
    count = samples * pixels
    _affine(count, part_size(count, x.size), out, x, dy, factors, pixels, channels)
    return out


class _View:
    """How a normalization's x is seen as (samples, pixels, channels), and in how many groups."""

    def __init__(self, shape: Shape, dims: Shape) -> None:
        is_batch_norm, self.groups = dims[0] == 0, shape[1]
        self._order = (*dims, 1) if is_batch_norm else (0, 3, 1, 2)
        self._moved = [shape[dim] for dim in self._order]
        self._shape = (1, -1, shape[1]) if is_batch_norm else (shape[0], shape[3], -1)
        self.statistics = [1 if dim in dims else size for dim, size in enumerate(shape)]

    def of(self, x: Array) -> Array:
        return contiguous(x.transpose(self._order)).reshape(self._shape)

    def back(self, array: Array) -> Array:
        return array.reshape(self._moved).transpose(
            [*map(self._order.index, range(len(self._moved)))]
        )

    def per_channel(self, array: Array, default: float) -> Array:
        return default if array is None else array.reshape(self.groups, -1)


def normalize(
    x: Array, dims: Shape, weight: Array, bias: Array, eps: float
) -> tuple[Array, Statistics]:
    view = _View(x.shape, dims)
    x = view.of(x)
    moments, piece = _by_piece(_moments, x)
    moments = moments.reshape(*moments.shape[:3], view.groups, -1).astype(np.float64)
    counts = np.minimum(piece, x.shape[1] - np.arange(0, x.shape[1], piece)).reshape(-1, 1, 1)
    count, means = x.shape[1] * moments.shape[4], moments[:, :, 0]
    mean = (means * counts).sum((1, 3), keepdims=True) / count
    squares = moments[:, :, 1] + (means - mean) ** 2 * counts
    mean, variance = mean[:, 0], squares.sum((1, 3))[..., None] / count
    scale = (variance + eps) ** -0.5
    factor = scale * view.per_channel(weight, 1)
    y = _combine(x, None, view.groups, mean, factor, view.per_channel(bias, 0))
    found = (each.astype(np.float32).reshape(view.statistics) for each in (mean, variance, scale))
    return view.back(y), Statistics(*found)


def gradients(
    dy: Array, x: Array, statistics: Statistics, dims: Shape, weight: Array, features: Shape
) -> list[Array]:
    view = _View(x.shape, dims)
    x, dy, weight = view.of(x), view.of(dy), view.per_channel(weight, 1)
    mean, scale = (each.reshape(len(x), -1, 1) for each in (statistics.mean, statistics.scale))
    sums, _ = _by_piece(_sums, dy, x, mean.repeat(x.shape[2] // view.groups, 2))
    dbias, dweight = sums.sum(1).reshape(len(x), 2, view.groups, -1).swapaxes(0, 1)
    dweight, factor = dweight * scale, scale * weight
    share = -1 / (x.shape[1] * dbias.shape[2])
    slope = (dweight * factor).sum(2, keepdims=True) * (scale * share)
    shift = (dbias * factor).sum(2, keepdims=True) * share
    dx = _combine(x, dy, view.groups, mean, slope, shift, factor)
    return [view.back(dx), dweight.sum(0).reshape(features), dbias.sum(0).reshape(features)]
