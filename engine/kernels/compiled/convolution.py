"""Convolution with any settings, as products that read the windows where they lie.

Results have their channels innermost, so that a vector holds neighbouring channels of one pixel.
"""

from functools import lru_cache
from math import prod

import numpy as np

from engine.backend import Array
from engine.kernels.compiled.contraction import Contraction, Dim
from engine.kernels.compiled.copies import (
    channels_first,
    channels_last,
    contiguous,
    reframe,
    with_whole_strides,
    zeros,
)
from engine.kernels.compiled.memory import empty
from engine.kernels.compiled.tracing import LANES
from engine.kernels.compiled.vectors import padded
from engine.kernels.windows import Window
from engine.shapes import Shape

_MIN_WINDOWS_TO_FOLD = 4096


def _padded(x: Array, window: Window) -> Array:
    if not any(window.padding):
        return with_whole_strides(x)
    size = window.padded_size(x.shape[2:])
    if not x.flags.c_contiguous:
        return channels_first(reframe(channels_last(x), size, window.padding))
    planes = reframe(x.reshape(-1, *x.shape[2:], 1), size, window.padding)
    return planes.reshape(*x.shape[:2], *size)


def _window_dims(
    shape: Shape, strides: Shape, window: Window, groups: int
) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    """For padded images, the sizes and strides of the windows, and of the cells within one."""
    sample, channel, *steps = (stride // 4 for stride in strides)
    positions = window._replace(padding=(0, 0)).positions(shape[2:])
    places = [(positions[dim], steps[dim] * window.stride[dim]) for dim in (0, 1)]
    cells = [(window.kernel[dim], steps[dim] * window.dilation[dim]) for dim in (0, 1)]
    return [(shape[0], sample), *places], [(shape[1] // groups, channel), *cells]


def _with_packed(dims: list[tuple[int, int]], array: str, unit: int, own: str = "a") -> list[Dim]:
    """Dimensions with their strides in `own`, which lie packed in another array, `unit` apart."""
    return [
        Dim(size, **{own: stride, array: unit * prod(inner for inner, _ in dims[i + 1 :])})
        for i, (size, stride) in enumerate(dims)
    ]


@lru_cache(maxsize=256)
def _forward(
    shape: Shape, strides: Shape, outputs: int, window: Window, groups: int
) -> tuple[Shape, Contraction]:
    places, cells = _window_dims(shape, strides, window, groups)
    width, depth = outputs // groups, prod(size for size, _ in cells)
    return (*(size for size, _ in places), outputs), Contraction(
        batch=[Dim(groups, a=prod(cells[0]), b=width * depth, c=width)],
        rows=_with_packed(places, "c", outputs),
        columns=[Dim(width, b=depth, c=1)],
        depth=_with_packed(cells, "b", 1),
    )


@lru_cache(maxsize=256)
def _fold(images: Shape, outputs: int, window: Window, groups: int) -> tuple[int, Window]:
    """How many neighbouring windows to treat as one, and that wider window.

    Few filters would leave most lanes empty. So each is copied, a stride further along each time,
    and a vector then holds the outputs of several pixels.
    """
    rows, columns = window.positions(images[2:])
    if groups > 1 or window.dilation[1] > 1 or images[0] * rows * columns < _MIN_WINDOWS_TO_FOLD:
        return 1, window
    count = max(n for n in range(1, max(1, LANES // outputs) + 1) if columns % n == 0)
    (height, width), (down, across) = window.kernel, window.stride
    kernel = height, width + (count - 1) * across
    return count, window._replace(kernel=kernel, stride=(down, count * across))


def _shifted(folded: Array, window: Window) -> list[Array]:
    """Where each copy of the filters lies in (copies, outputs, C, kH, the wider kW)."""
    width, across = window.kernel[1], window.stride[1]
    return [copy[..., i * across : i * across + width] for i, copy in enumerate(folded)]


def convolve(x: Array, weight: Array, bias: Array, window: Window, groups: int) -> Array:
    outputs, (count, wider) = len(weight), _fold(x.shape, len(weight), window, groups)
    if count > 1:
        folded = np.zeros((count, *weight.shape[:2], *wider.kernel), np.float32)
        for copy in _shifted(folded, window):
            copy[...] = weight
        weight, bias = folded, None if bias is None else np.tile(bias, count)
    x = _padded(x, window)
    shape, contraction = _forward(x.shape, x.strides, count * outputs, wider, groups)
    y = contraction(empty(shape), x, contiguous(weight), contiguous(bias))
    return channels_first(y.reshape(*shape[:2], -1, outputs))


@lru_cache(maxsize=256)
def _scatter(shape: Shape, outputs: int, window: Window, groups: int) -> tuple[Contraction, bool]:
    """The product that adds every window's gradient onto padded images of (N, H, W, C)."""
    batch, height, width, inputs = shape
    strides = tuple(4 * n for n in (height * width * inputs, 1, width * inputs, inputs))
    places, (channels, *cells) = _window_dims(
        (batch, inputs, height, width), strides, window, groups
    )
    filters, depth = outputs // groups, channels[0] * prod(window.kernel)
    is_tiled = window.kernel == window.stride == (1, 1)
    return Contraction(
        batch=[Dim(groups, a=filters, b=filters * depth, c=channels[0])],
        rows=_with_packed(places, "a", outputs, own="c"),
        columns=_with_packed([*cells, channels], "b", 1, own="c"),
        depth=[Dim(filters, a=1, b=depth)],
        overlap=0 if is_tiled else places[1][0] * places[2][0],
    ), is_tiled


@lru_cache(maxsize=256)
def _prefers_gathering(shape: Shape, inputs: int, window: Window, groups: int, size: Shape) -> bool:
    """Whether the input's gradient takes fewer vector operations as a convolution of dy."""
    back = window.transposed()
    if groups > 1 or window.stride != (1, 1) or min(back.padding) < 0 or window.kernel == (1, 1):
        return False
    count, wider = _fold(shape, inputs, back, groups)
    gathering = prod(size) * wider.kernel[1] * shape[1] * padded(count * inputs) / count
    # Adding a vector onto memory that the last window has just written takes many products' time.
    return gathering < 0.8 * prod(shape[2:]) * padded(window.kernel[1] * inputs) * (shape[1] + 12)


def input_gradient(dy: Array, weight: Array, window: Window, groups: int, size: Shape) -> Array:
    if _prefers_gathering(dy.shape, weight.shape[1], window, groups, size):
        return convolve(dy, weight.swapaxes(0, 1)[:, :, ::-1, ::-1], None, window.transposed(), 1)
    shape = (len(dy), *window.padded_size(size), weight.shape[1] * groups)
    contraction, is_tiled = _scatter(shape, len(weight), window, groups)
    dx = contraction(
        empty(shape) if is_tiled else zeros(shape), channels_last(dy), channels_last(weight)
    )
    return channels_first(reframe(dx, size, (-window.padding[0], -window.padding[1])))


@lru_cache(maxsize=256)
def _correlation(
    shape: Shape, strides: Shape, outputs: int, window: Window, groups: int
) -> Contraction:
    places, cells = _window_dims(shape, strides, window, groups)
    width, count = outputs // groups, prod(size for size, _ in cells)
    return Contraction(
        batch=[Dim(groups, a=prod(cells[0]), b=width, c=count * width)],
        # In the images' own order, so that the rows of a tile share a cache line.
        rows=sorted(_with_packed(cells, "c", width), key=lambda dim: -abs(dim.a)),
        columns=[Dim(width, b=1, c=1)],
        depth=_with_packed(places, "b", outputs),
    )


def weight_gradient(dy: Array, x: Array, window: Window, groups: int) -> Array:
    count, wider = _fold(x.shape, dy.shape[1], window, groups)
    x, outputs, shape = (
        _padded(x, window),
        count * dy.shape[1],
        (x.shape[1] // groups, *wider.kernel),
    )
    transposed = empty((groups, prod(shape), outputs // groups))
    _correlation(x.shape, x.strides, outputs, wider, groups)(transposed, x, channels_last(dy))
    first, *others = _shifted(contiguous(transposed.mT).reshape(count, -1, *shape), window)
    return sum(others, first)
