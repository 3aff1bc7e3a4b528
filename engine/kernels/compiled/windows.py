"""A sliding window's geometry, as loops over channels-last images take it.

A *run* is some neighbouring windows of one row that have the same cells inside the image. Loops
take them `GROUP` at a time, and so look up each cell once for all of those.
"""

from typing import Any

from engine.kernels.compiled.tracing import Floats, Ints, helper
from engine.kernels.compiled.vectors import AHEAD, prefetch_range, where
from engine.kernels.windows import Window
from engine.shapes import Shape

GROUP = 4

Slide = tuple[int, int, int, int, int, int]
"""Along one dimension: the sizes of x and of y, then the kernel, stride, padding and dilation."""


def slides(window: Window, size: Shape) -> tuple[Slide, ...]:
    """The slide down images of this size, and the slide across."""
    return tuple(zip(size, window.positions(size), *window[:4], strict=True))


def table_size(window: Window) -> int:
    """The scratch that `find_run` needs, in floats."""
    return 4 * window.kernel[0] * window.kernel[1]


def lane_counts(windows: int, lanes: int) -> list[Any]:
    """While tracing, the lanes to use for each window of a group: none past the end of the run."""
    return [where(windows > j, lanes, 0) for j in range(GROUP)]


@helper
def fetch_ahead(
    x: Floats, down: Slide, across: Slide, line: int, j: int, end: int, channels: int
) -> None:
    """Prefetch a group's share of the rows of x that come after those in use.

    A loop over windows hops about too much for the processor to foresee.
    """
    row, share = across[0] * channels, down[3] * across[3] * channels
    sample, i = divmod(line, down[1])
    start = (sample * down[0] + i * down[3] + down[2]) * row + AHEAD + j * share
    prefetch_range(x, start, start + min(GROUP, end - j) * share)


@helper
def find_run(
    cells: Ints, down: Slide, across: Slide, line: int, j: int, channels: int
) -> tuple[int, int]:
    """List the cells of window `j` in a line of y that are inside x: each one's offset and number.

    Returns how many there are, and the end of the run that starts with this window.
    """
    width, windows, kernel, stride, padding, dilation = across
    sample, i = divmod(line, down[1])
    count, left = 0, j * stride - padding
    for p in range(down[2]):
        row = i * down[3] - down[4] + p * down[5]
        for q in range(kernel if 0 <= row < down[0] else 0):
            if 0 <= left + q * dilation < width:
                cells[2 * count] = (
                    (sample * down[0] + row) * width + left + q * dilation
                ) * channels
                cells[2 * count + 1] = p * kernel + q
                count += 1
    room = width - 1 - left - (kernel - 1) * dilation
    return count, j + 1 if left < 0 or room < 0 else min(windows, j + 1 + room // stride)
