"""Convolution and its two gradients on a GPU, as matrix products with a matrix of patches.

One launch builds the patches, padding included, and one adds their gradients back onto the images.
Patches are (C, kH, kW, N, rows, columns), so neighbouring threads touch neighbouring pixels.
"""

from functools import reduce
from math import prod
from operator import iadd

from engine import backend
from engine.backend import Array
from engine.kernels.gpu.launch import Kernel
from engine.kernels.primitives import product
from engine.kernels.windows import Window
from engine.shapes import Shape

# The patches are many times the size of the images, so they are built a band of rows at a time.
_BAND_BYTES = 2**28

_unfold = Kernel(
    "unfold",
    """
    FOR_EACH(position, count) {
        Index c = position;
        const Index column = peel(c, patches.shape[5]), row = peel(c, patches.shape[4]);
        const Index n = peel(c, patches.shape[3]);
        for (Index p = 0; p < patches.shape[1]; ++p) {
            const Index y = (first_row + row) * stride.y + p * dilation.y - padding.y;
            for (Index q = 0; q < patches.shape[2]; ++q) {
                const Index x = column * stride.x + q * dilation.x - padding.x;
                const bool inside = 0 <= y && y < images.shape[2] && 0 <= x && x < images.shape[3];
                patches(c, p, q, n, row, column) = inside ? images(n, c, y, x) : T(0);
            }
        }
    }
    """,
)

# Each pixel gathers from the windows that cover it, so no two threads write to one place.
_fold = Kernel(
    "fold",
    """
    FOR_EACH(pixel, count) {
        Index n = pixel;
        const Index x = peel(n, images.shape[3]), y = peel(n, images.shape[2]);
        const Index c = peel(n, images.shape[1]);
        T sum = first_row ? images(n, c, y, x) : T(0);
        for (Index p = 0; p < patches.shape[1]; ++p) {
            Index row = y + padding.y - p * dilation.y - first_row * stride.y;
            if (row < 0 || peel(row, stride.y) || row >= patches.shape[4]) continue;
            for (Index q = 0; q < patches.shape[2]; ++q) {
                Index column = x + padding.x - q * dilation.x;
                if (column < 0 || peel(column, stride.x) || column >= patches.shape[5]) continue;
                sum += patches(c, p, q, n, row, column);
            }
        }
        images(n, c, y, x) = sum;
    }
    """,
)


def _bands(images: Array, window: Window, positions: Shape) -> list[slice]:
    rows, columns = positions
    row_bytes = prod((*images.shape[:2], *window.kernel, columns, images.itemsize))
    count = max(1, _BAND_BYTES // max(1, row_bytes))
    return [slice(start, min(start + count, rows)) for start in range(0, rows, count)]


def _matrices(array: Array, groups: int) -> Array:
    """(…, N, rows, columns) as one matrix for each group, with a column for each position."""
    return array.reshape(groups, prod(array.shape[:-3]) // groups, prod(array.shape[-3:]))


def _launch(
    kernel: Kernel, count: int, images: Array, patches: Array, window: Window, band: slice
) -> None:
    kernel(
        count, images=images, patches=patches, count=count, first_row=band.start,
        stride=window.stride, padding=window.padding, dilation=window.dilation,
    )  # fmt: skip


def _patches(x: Array, window: Window, band: slice, groups: int) -> Array:
    positions = len(x), band.stop - band.start, window.positions(x.shape[2:])[1]
    patches = backend.cupy.empty((x.shape[1], *window.kernel, *positions), x.dtype)
    _launch(_unfold, x.shape[1] * prod(positions), x, patches, window, band)
    return _matrices(patches, groups)


def convolve(x: Array, weight: Array, bias: Array, window: Window, groups: int) -> Array:
    positions = window.positions(x.shape[2:])
    filters, shape = weight.reshape(groups, len(weight) // groups, -1), (len(weight), len(x))
    if len(bands := _bands(x, window, positions)) == 1:
        y = product(filters, _patches(x, window, bands[0], groups)).reshape(shape + positions)
    else:
        y = backend.cupy.empty(shape + positions, x.dtype)
        for band in bands:
            part = y[:, :, band]
            part[...] = product(filters, _patches(x, window, band, groups)).reshape(part.shape)
    if bias is not None:
        y += bias.reshape(-1, 1, 1, 1)
    return y.swapaxes(0, 1)


def input_gradient(dy: Array, weight: Array, window: Window, groups: int, size: Shape) -> Array:
    """Send each output's gradient back through its filter, onto images of `size`."""
    dx = backend.cupy.empty((len(dy), weight.shape[1] * groups, *size), dy.dtype)
    filters = weight.reshape(groups, len(weight) // groups, -1).mT
    for band in _bands(dx, window, dy.shape[2:]):
        part = dy[:, :, band].swapaxes(0, 1)
        shape = (dx.shape[1], *window.kernel, *part.shape[1:])
        patches = product(filters, _matrices(part, groups)).reshape(shape)
        _launch(_fold, dx.size, dx, patches, window, band)
    return dx


def weight_gradient(dy: Array, x: Array, window: Window, groups: int) -> Array:
    """The filters' gradient: the sum of all windows, each weighted by its output's gradient."""
    parts = (
        product(
            _matrices(dy[:, :, band].swapaxes(0, 1), groups), _patches(x, window, band, groups).mT
        )
        for band in _bands(x, window, dy.shape[2:])
    )
    return reduce(iadd, parts).reshape(dy.shape[1], x.shape[1] // groups, *window.kernel)
