"""Convolution with fewer windows than filters, as in the last layers of a deep network.

Other methods reorder the filters to suit the images. Here the filters are the larger, so they are
read as they lie, and the windows are copied into a matrix of patches that suits them.
"""

from engine import backend
from engine.backend import Array
from engine.kernels.compiled.copies import (
    channels_first,
    channels_last,
    contiguous,
    reframe,
    zeros,
)
from engine.kernels.compiled.products import affine, product
from engine.kernels.primitives import as_matrix
from engine.kernels.windows import Window
from engine.shapes import Shape


def _windows(padded: Array, window: Window, positions: Shape) -> Array:
    """A view of every window of (N, H, W, C), as (N, rows, columns, kH, kW, C)."""
    sample, row, column, channel = padded.strides
    between = row * window.stride[0], column * window.stride[1]
    within = row * window.dilation[0], column * window.dilation[1]
    shape = (len(padded), *positions, *window.kernel, padded.shape[3])
    return backend.strided(padded, shape, (sample, *between, *within, channel))


def _patches(x: Array, window: Window) -> Array:
    """A row for each window, in the order of a filter's elements."""
    padded = reframe(channels_last(x), window.padded_size(x.shape[2:]), window.padding)
    windows = _windows(padded, window, window.positions(x.shape[2:])).copy()
    cells = windows.reshape(-1, window.kernel[0] * window.kernel[1], x.shape[1])
    return contiguous(cells.mT).reshape(len(cells), -1)


def convolve(x: Array, weight: Array, bias: Array, window: Window, groups: int) -> Array:
    y = affine(_patches(x, window), weight.reshape(len(weight), -1).T, bias)
    return channels_first(y.reshape(len(x), *window.positions(x.shape[2:]), -1))


def input_gradient(dy: Array, weight: Array, window: Window, groups: int, size: Shape) -> Array:
    padded = zeros((len(dy), *window.padded_size(size), weight.shape[1]))
    windows = _windows(padded, window, dy.shape[2:])
    patches = product(as_matrix(channels_last(dy)), weight.reshape(len(weight), -1))
    cells = contiguous(patches.reshape(len(patches), weight.shape[1], -1).mT).reshape(windows.shape)
    for i in range(window.kernel[0]):
        for j in range(window.kernel[1]):
            cell = windows[:, :, :, i, j]
            cell += cells[:, :, :, i, j]
    return channels_first(reframe(padded, size, (-window.padding[0], -window.padding[1])))


def weight_gradient(dy: Array, x: Array, window: Window, groups: int) -> Array:
    dweight = product(as_matrix(channels_last(dy)).T, _patches(x, window))
    return dweight.reshape(dy.shape[1], x.shape[1], *window.kernel)
