"""Convolution in which each channel has one filter of its own. A vector holds several channels."""

from typing import Any

from engine.backend import Array
from engine.kernels.compiled.copies import channels_first, channels_last, clear, contiguous
from engine.kernels.compiled.kernel import Kernel, part_size
from engine.kernels.compiled.memory import empty
from engine.kernels.compiled.tracing import LANES, Floats, Ints, Vector, inline, repeat, variable
from engine.kernels.compiled.vectors import (
    AHEAD,
    as_ints,
    full,
    is_given,
    load,
    prefetch,
    store,
)
from engine.kernels.compiled.windows import (
    GROUP,
    Slide,
    fetch_ahead,
    find_run,
    lane_counts,
    slides,
    table_size,
)
from engine.kernels.windows import Window
from engine.shapes import Shape


@inline
def _gather(y: Floats, x: Floats, taps: Floats, bias: Vector, cells: Ints, sizes: Any) -> None:
    count, step, channels, windows, lanes = sizes
    counts = lane_counts(windows, lanes)
    totals = [variable(bias) for _ in counts]
    with repeat(2 * count, 2) as i:
        weight = load(taps + cells[i + 1] * channels, lanes)
        for j, n in enumerate(counts):
            totals[j][0] += weight * load(x + cells[i] + j * step, n)
    for j, n in enumerate(counts):
        store(y + j * channels, totals[j][0], n)
        prefetch(y + j * channels + AHEAD)


@inline
def _scatter(dx: Floats, dy: Floats, taps: Floats, cells: Ints, sizes: Any) -> None:
    count, step, channels, windows, lanes = sizes
    counts = lane_counts(windows, lanes)
    grads = [load(dy + j * channels, n) for j, n in enumerate(counts)]
    with repeat(2 * count, 2) as i:
        weight = load(taps + cells[i + 1] * channels, lanes)
        for j, n in enumerate(counts):
            to = dx + cells[i] + j * step
            store(to, load(to, n) + weight * grads[j], n)


@inline
def _correlate(sums: Floats, dy: Floats, x: Floats, cells: Ints, sizes: Any) -> None:
    count, step, channels, windows, lanes = sizes
    counts = lane_counts(windows, lanes)
    grads = [load(dy + j * channels, n) for j, n in enumerate(counts)]
    with repeat(2 * count, 2) as i:
        terms = [grads[j] * load(x + cells[i] + j * step, n) for j, n in enumerate(counts)]
        to = sums + cells[i + 1] * channels
        store(to, load(to, lanes) + sum(terms[1:], terms[0]), lanes)
    for j in range(GROUP):
        prefetch(dy + j * channels + AHEAD)


_CONVOLVE, _INPUT_GRADIENT, _WEIGHT_GRADIENT = range(3)


@Kernel
def _slide(
    start: int, stop: int, scratch: Floats, job: int, x: Floats, y: Floats, taps: Floats,
    bias: Floats, down: Slide, across: Slide, channels: int, part: int,
) -> None:  # fmt: skip
    """Find one of x, y and the taps from the other two. Each part sums taps of its own."""
    cells, step, image = as_ints(scratch), across[3] * channels, down[0] * across[0] * channels
    if job == _WEIGHT_GRADIENT:
        taps += start // part * down[2] * across[2] * channels
        clear(taps, down[2] * across[2] * channels)
    for line in range(start, stop):
        if job == _INPUT_GRADIENT and line % down[1] == 0:
            clear(x + line // down[1] * image, image)
        end = 0
        while end < across[1]:
            first = end
            count, end = find_run(cells, down, across, line, first, channels)
            for j in range(first, end, GROUP):
                fetch_ahead(x, down, across, line, j, end, channels)
                for c in range(0, channels, LANES):
                    in_x, in_y = (
                        x + (j - first) * step + c,
                        y + (line * across[1] + j) * channels + c,
                    )
                    sizes = count, step, channels, end - j, channels - c
                    if job == _INPUT_GRADIENT:
                        _scatter(in_x, in_y, taps + c, cells, sizes)
                    elif job == _CONVOLVE:
                        shift = load(bias + c, channels - c) if is_given(bias) else full(0)
                        _gather(in_y, in_x, taps + c, shift, cells, sizes)
                    else:
                        _correlate(taps + c, in_y, in_x, cells, sizes)


def _run(job: int, x: Array, y: Array, taps: Array, bias: Array, window: Window, part: int) -> None:
    geometry = *slides(window, x.shape[1:3]), x.shape[3], part
    _slide(len(y) * y.shape[1], part, job, x, y, taps, bias, *geometry, scratch=table_size(window))


def _lines_in_a_part(y: Array) -> int:
    return part_size(len(y) * y.shape[1], 4 * y.size)


def convolve(x: Array, weight: Array, bias: Array, window: Window, groups: int) -> Array:
    y = empty((len(x), *window.positions(x.shape[2:]), groups))
    taps = contiguous(weight.transpose(1, 2, 3, 0))
    _run(_CONVOLVE, channels_last(x), y, taps, contiguous(bias), window, _lines_in_a_part(y))
    return channels_first(y)


def input_gradient(dy: Array, weight: Array, window: Window, groups: int, size: Shape) -> Array:
    if window.stride == (1, 1):  # Then it is a convolution too, with the filters turned round.
        return convolve(dy, weight[:, :, ::-1, ::-1], None, window.transposed(), groups)
    dx, taps = empty((len(dy), *size, groups)), contiguous(weight.transpose(1, 2, 3, 0))
    whole_samples = part_size(len(dy), 4 * dy.size) * dy.shape[2]  # Windows overlap within one.
    _run(_INPUT_GRADIENT, dx, channels_last(dy), taps, None, window, whole_samples)
    return channels_first(dx)


def weight_gradient(dy: Array, x: Array, window: Window, groups: int) -> Array:
    dy = channels_last(dy)
    part = min(_lines_in_a_part(dy), max(1, 2048 // dy.shape[2]))  # Longer sums round too much.
    sums = empty((-(-len(dy) * dy.shape[1] // part), 1, *window.kernel, groups))
    _run(_WEIGHT_GRADIENT, channels_last(x), dy, sums, None, window, part)
    return contiguous(sums.sum(0).transpose(3, 0, 1, 2))
