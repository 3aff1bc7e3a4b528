"""Convolution with any settings, as products that read the windows where they lie.

Results have their channels innermost, so that a vector holds neighbouring channels of one pixel.
"""

from functools import lru_cache
from math import prod

from engine.backend import Array
from engine.kernels.compiled.copies import (
    channels_first,
    channels_last,
    contiguous,
    reframe,
    zeros,
)
from engine.kernels.compiled.memory import empty
from engine.kernels.compiled.products import Contraction, Dim
from engine.kernels.windows import Window
from engine.shapes import Shape


def _padded(x: Array, window: Window) -> Array:
    if not any(window.padding):
        return x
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


def convolve(x: Array, weight: Array, bias: Array, window: Window, groups: int) -> Array:
    x = _padded(x, window)
    shape, contraction = _forward(x.shape, x.strides, len(weight), window, groups)
    y = empty(shape)
    return channels_first(contraction(y, x, contiguous(weight), contiguous(bias)))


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


def input_gradient(dy: Array, weight: Array, window: Window, groups: int, size: Shape) -> Array:
    shape = (len(dy), *window.padded_size(size), weight.shape[1] * groups)
    contraction, is_tiled = _scatter(shape, len(weight), window, groups)
    padded = empty(shape) if is_tiled else zeros(shape)
    contraction(padded, channels_last(dy), channels_last(weight))
    return channels_first(reframe(padded, size, (-window.padding[0], -window.padding[1])))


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
    x, outputs = _padded(x, window), dy.shape[1]
    shape = (x.shape[1] // groups, *window.kernel)
    transposed = empty((groups, prod(shape), outputs // groups))
    _correlation(x.shape, x.strides, outputs, window, groups)(transposed, x, channels_last(dy))
    return contiguous(transposed.mT).reshape(outputs, *shape)
