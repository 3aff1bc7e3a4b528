"""Convolution and its two gradients, as matrix products with a matrix of patches.

Each column of that matrix is one window, flattened. Images are kept batch-last, as (C, H, W, N).
This method takes any settings, in few calls. `choice.py` takes a faster one where
it can.
"""

from collections.abc import Iterator
from math import prod

import numpy as np

from engine import backend
from engine.backend import Array
from engine.kernels import rowwise
from engine.kernels.primitives import product
from engine.kernels.windows import Window
from engine.shapes import Shape

# The patches are many times the size of the images, so they are built a band of rows at a time,
# to stay in the cache.
_BAND_BYTES = 2**19


def _batch_last(images: Array) -> Array:
    return images.transpose(1, 2, 3, 0)


def _batch_first(images: Array) -> Array:
    return images.transpose(3, 0, 1, 2)


def _patches(padded: Array, window: Window, positions: Shape) -> Array:
    """A view of every window of (C, H, W, N), as (C, kH, kW, rows, columns, N).

    Given (kH, kW, C, H, W, N), each cell of the windows looks at its own images.
    """
    down, across, channel, row, column, sample = (0, 0, *padded.strides)[-6:]
    within = (down + row * window.dilation[0], across + column * window.dilation[1])
    between = (row * window.stride[0], column * window.stride[1])
    shape = (padded.shape[-4], *window.kernel, *positions, padded.shape[-1])
    return backend.strided(padded, shape, (channel, *within, *between, sample))


def _patches_of(images: Array, window: Window) -> Array:
    padded = np.ascontiguousarray(_batch_last(window.pad(images)))
    return _patches(padded, window, window.positions(images.shape[2:]))


def _bands(patches: Array) -> Iterator[slice]:
    rows = patches.shape[3]
    count = max(1, _BAND_BYTES * rows // max(1, patches.nbytes))
    return (slice(start, start + count) for start in range(0, rows, count))


def _matrices(array: Array, groups: int) -> Array:
    """(…, rows, columns, N) as one matrix for each group, with a column for each position."""
    return array.reshape(groups, prod(array.shape[:-3]) // groups, prod(array.shape[-3:]))


def convolve(x: Array, weight: Array, bias: Array, window: Window, groups: int) -> Array:
    positions = window.positions(x.shape[2:])
    patches, filters = _patches_of(x, window), weight.reshape(groups, len(weight) // groups, -1)
    if len(bands := list(_bands(patches))) == 1:
        y = product(filters, _matrices(patches, groups))
    else:
        y = np.empty((*filters.shape[:2], positions[0], positions[1] * len(x)), x.dtype)
        for band in bands:
            part = product(filters, _matrices(patches[:, :, :, band], groups))
            y[:, :, band] = part.reshape(y[:, :, band].shape)
        y = y.reshape(*filters.shape[:2], -1)
    if bias is not None:
        y += bias.reshape(groups, -1, 1)
    return _batch_first(y.reshape(len(weight), *positions, len(x)))


def input_gradient(dy: Array, weight: Array, window: Window, groups: int, size: Shape) -> Array:
    """Send each output's gradient back through its filter, onto images of `size`."""
    dy = np.ascontiguousarray(_batch_last(dy))
    shape = (weight.shape[1] * groups, *window.padded_size(size), dy.shape[3])
    filters = weight.reshape(groups, len(weight) // groups, -1).transpose(0, 2, 1)
    # Windows overlap, but for one cell of the kernel no two of them share a pixel. So each cell
    # can be given a buffer of its own, if there is room; or else they are added one at a time.
    if prod(window.kernel + shape) * dy.itemsize <= _BAND_BYTES:
        buffers = np.zeros((*window.kernel, *shape), dy.dtype)
        patches = _patches(buffers, window, dy.shape[1:3])
        patches[...] = product(filters, _matrices(dy, groups)).reshape(patches.shape)
        return window.interior(_batch_first(buffers.sum((0, 1))), size)
    dx = np.zeros(shape, dy.dtype)
    patches = _patches(dx, window, dy.shape[1:3])
    for band in _bands(patches):
        target = patches[:, :, :, band]
        contributions = product(filters, _matrices(dy[:, band], groups)).reshape(target.shape)
        for i, j in np.ndindex(window.kernel):
            cell = target[:, i, j]
            cell += contributions[:, i, j]
    return window.interior(_batch_first(dx), size)


def weight_gradient(dy: Array, x: Array, window: Window, groups: int) -> Array:
    """The filters' gradient: the sum of all windows, each weighted by its output's gradient."""
    dy, patches = np.ascontiguousarray(_batch_last(dy)), _patches_of(x, window)
    dweight: Array = sum(
        product(_matrices(dy[:, band], groups), _matrices(patches[:, :, :, band], groups).mT)
        for band in _bands(patches)
    )
    return dweight.reshape(len(dy), x.shape[1] // groups, *window.kernel)


def workspace(
    images: Shape, channels: int, window: Window, groups: int, itemsize: int = 4
) -> rowwise.Workspace:
    """The CPU memory that a convolution needs, from images (N, C, H, W) to `channels`."""
    (batch, inputs), (rows, columns) = images[:2], window.positions(images[2:])
    x, y = prod(images) * itemsize, batch * channels * rows * columns * itemsize
    weight = channels * inputs // groups * prod(window.kernel) * itemsize
    padded = batch * inputs * prod(window.padded_size(images[2:])) * itemsize
    patch_row = inputs * prod(window.kernel) * columns * batch * itemsize
    band = min(rows * patch_row, max(patch_row, _BAND_BYTES))
    twice = 2 * padded if padded > x else 0  # Padding and reordering are a copy each.
    return rowwise.Workspace(
        max(twice - y, padded + band + min(y, 2 * y * band // (rows * patch_row))),
        y + padded - x + min(2 * band, rows * patch_row),
        # The input's gradient is there by now, and is the interior of a padded array.
        max(twice, y + padded + band) + 2 * weight + padded - x,
    )
