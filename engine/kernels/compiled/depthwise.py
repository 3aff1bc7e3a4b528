"""Convolution in which each channel has one filter of its own. A vector holds several channels."""

from engine.backend import Array
from engine.kernels.compiled.copies import channels_first, channels_last, clear, contiguous
from engine.kernels.compiled.kernel import Kernel, part_size
from engine.kernels.compiled.memory import empty
from engine.kernels.compiled.tracing import LANES, Floats, helper
from engine.kernels.compiled.vectors import full, is_given, load, store
from engine.kernels.compiled.windows import Slide, cells_inside, positions_inside, slides
from engine.kernels.windows import Window
from engine.shapes import Shape


@helper
def _add_scaled(
    target: Floats, target_step: int, source: Floats, source_step: int, weights: Floats,
    pixels: int, channels: int,
) -> None:  # fmt: skip
    """Add a line of pixels, times each channel's weight, to another."""
    for c in range(0, channels, LANES):
        count = channels - c
        weight = load(weights + c, count)
        for j in range(pixels):
            to = target + j * target_step + c
            store(to, load(to, count) + weight * load(source + j * source_step + c, count), count)


@Kernel
def _convolve(
    start: int, stop: int, scratch: Floats, y: Floats, x: Floats, taps: Floats, bias: Floats,
    down: Slide, across: Slide, channels: int,
) -> None:  # fmt: skip
    step = across[3] * channels
    for line in range(start, stop):
        target = y + line * across[1] * channels
        for c in range(0, channels, LANES):
            shift = load(bias + c, channels - c) if is_given(bias) else full(0)
            for j in range(across[1]):
                store(target + j * channels + c, shift, channels - c)
        top, first_row, end_row = cells_inside(down, line % down[1])
        for q in range(across[2]):
            left, first, end = positions_inside(across, q)
            for p in range(first_row, end_row):
                row = line // down[1] * down[0] + top + p * down[5]
                source = x + (row * across[0] + left) * channels + first * step
                weights, to = taps + (p * across[2] + q) * channels, target + first * channels
                _add_scaled(to, channels, source, step, weights, end - first, channels)


@Kernel
def _input_gradient(
    start: int, stop: int, scratch: Floats, dx: Floats, dy: Floats, taps: Floats,
    down: Slide, across: Slide, channels: int,
) -> None:  # fmt: skip
    step = across[3] * channels
    for line in range(start, stop):
        target = dx + line * across[0] * channels
        clear(target, across[0] * channels)
        for p in range(down[2]):
            i, rest = divmod(line % down[0] + down[4] - p * down[5], down[3])
            if rest or not 0 <= i < down[1]:  # No window has this cell on this row.
                continue
            for q in range(across[2]):
                left, first, end = positions_inside(across, q)
                source = dy + ((line // down[0] * down[1] + i) * across[1] + first) * channels
                to = target + left * channels + first * step
                weights = taps + (p * across[2] + q) * channels
                _add_scaled(to, step, source, channels, weights, end - first, channels)


@Kernel
def _weight_gradient(
    start: int, stop: int, scratch: Floats, sums: Floats, dy: Floats, x: Floats,
    down: Slide, across: Slide, channels: int, part: int,
) -> None:  # fmt: skip
    step, size = across[3] * channels, down[2] * across[2] * channels
    own = sums + start // part * size
    clear(own, size)
    for line in range(start, stop):
        gradients = dy + line * across[1] * channels
        top, first_row, end_row = cells_inside(down, line % down[1])
        for q in range(across[2]):
            left, first, end = positions_inside(across, q)
            for p in range(first_row, end_row):
                row = line // down[1] * down[0] + top + p * down[5]
                source = x + (row * across[0] + left) * channels
                for c in range(0, channels, LANES):
                    total, count = full(0), channels - c
                    for j in range(first, end):
                        gradient = load(gradients + j * channels + c, count)
                        total += gradient * load(source + j * step + c, count)
                    to = own + (p * across[2] + q) * channels + c
                    store(to, load(to, count) + total, count)


def _taps(weight: Array) -> Array:
    return contiguous(weight.transpose(1, 2, 3, 0))


def convolve(x: Array, weight: Array, bias: Array, window: Window, groups: int) -> Array:
    down, across = slides(window, x.shape[2:])
    y, lines = empty((len(x), down[1], across[1], groups)), len(x) * down[1]
    operands = channels_last(x), _taps(weight), contiguous(bias)
    _convolve(lines, part_size(lines, 4 * y.size), y, *operands, down, across, groups)
    return channels_first(y)


def input_gradient(dy: Array, weight: Array, window: Window, groups: int, size: Shape) -> Array:
    dx, lines = empty((len(dy), *size, groups)), len(dy) * size[0]
    operands = channels_last(dy), _taps(weight), *slides(window, size)
    _input_gradient(lines, part_size(lines, 4 * dy.size), dx, *operands, groups)
    return channels_first(dx)


def weight_gradient(dy: Array, x: Array, window: Window, groups: int) -> Array:
    part = part_size(lines := len(dy) * dy.shape[2], 4 * dy.size)
    sums = empty((-(-lines // part), 1, *window.kernel, groups))
    operands = channels_last(dy), channels_last(x), *slides(window, x.shape[2:])
    _weight_gradient(lines, part, sums, *operands, groups, part)
    return contiguous(sums.sum(0).transpose(3, 0, 1, 2))
