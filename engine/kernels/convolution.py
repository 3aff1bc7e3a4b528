"""Convolution and its two gradients, as matrix products with a matrix of patches.

Each column of that matrix is one window, flattened. It is many times the size of the images, so
it is built a few output rows at a time, and is still in the cache when it is multiplied.
"""

from collections.abc import Iterator
from math import prod

from engine import backend
from engine.backend import Array
from engine.kernels.windows import Window, batch_first, batch_last
from engine.shapes import Shape

_CACHE_BYTES = 512 * 1024


def _bands(patches: Array) -> Iterator[slice]:
    """Runs of output rows whose patches fit in the cache together."""
    rows = patches.shape[3]
    count = max(1, _CACHE_BYTES * rows // max(1, patches.nbytes))
    return (slice(at, at + count) for at in range(0, rows, count))


def _matrices(array: Array, groups: int) -> Array:
    """(…, rows, columns, N) as one matrix for each group, with a column for each position."""
    return array.reshape(groups, prod(array.shape[:-3]) // groups, prod(array.shape[-3:]))


def convolve(x: Array, weight: Array, window: Window, groups: int) -> Array:
    xp, positions = backend.module_of(x), window.positions(x.shape[2:])
    patches = window.patches(window.pad(x), positions)
    filters = weight.reshape(groups, len(weight) // groups, -1)
    y = xp.empty((len(weight), *positions, len(x)), x.dtype)
    for band in _bands(patches):
        product = filters @ _matrices(patches[:, :, :, band], groups)
        y[:, band] = product.reshape(y[:, band].shape)
    return batch_first(y)


def input_gradient(dy: Array, weight: Array, window: Window, groups: int, size: Shape) -> Array:
    """Send each output's gradient back through its filter, onto images of `size`."""
    xp, channels = backend.module_of(dy), weight.shape[1] * groups
    dy = xp.ascontiguousarray(batch_last(dy))
    dx = xp.zeros((channels, *window.padded_size(size), dy.shape[3]), dy.dtype)
    patches = window.patches(dx, dy.shape[1:3])
    filters = weight.reshape(groups, len(weight) // groups, -1).transpose(0, 2, 1)
    for band in _bands(patches):
        target = patches[:, :, :, band]
        shares = (filters @ _matrices(dy[:, band], groups)).reshape(target.shape)
        # Windows overlap, but for one cell of the kernel no two of them share a pixel.
        for i in range(window.kernel[0]):
            for j in range(window.kernel[1]):
                target[:, i, j] += shares[:, i, j]
    return batch_first(window.interior(dx, size))


def weight_gradient(dy: Array, x: Array, window: Window, groups: int) -> Array:
    """For each filter, the sum of all windows, weighted by the gradient of its output there."""
    xp = backend.module_of(dy)
    dy = xp.ascontiguousarray(batch_last(dy))
    patches = window.patches(window.pad(x), dy.shape[1:3])
    total: Array = sum(
        _matrices(dy[:, band], groups)
        @ _matrices(patches[:, :, :, band], groups).transpose(0, 2, 1)
        for band in _bands(patches)
    )
    return total.reshape(len(dy), x.shape[1] // groups, *window.kernel)
