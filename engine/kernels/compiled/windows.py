"""A sliding window's geometry, as loops over channels-last images take it."""

from engine.kernels.compiled.tracing import helper
from engine.kernels.windows import Window
from engine.shapes import Shape

Slide = tuple[int, int, int, int, int, int]
"""Along one dimension: the sizes of x and of y, then the kernel, stride, padding and dilation."""


def slides(window: Window, size: Shape) -> tuple[Slide, ...]:
    """The slide down images of this size, and the slide across."""
    return tuple(zip(size, window.positions(size), *window[:4], strict=True))


@helper
def cells_inside(slide: Slide, position: int) -> tuple[int, int, int]:
    """Where a window starts in x, and the range of its cells that are not on padding."""
    size, _, kernel, stride, padding, dilation = slide
    origin, first, end = position * stride - padding, 0, kernel
    while first < end and origin + first * dilation < 0:
        first += 1
    while first < end and origin + (end - 1) * dilation >= size:
        end -= 1
    return origin, first, end


@helper
def positions_inside(slide: Slide, cell: int) -> tuple[int, int, int]:
    """Where a cell of the first window is in x, and the range of windows that have it inside."""
    size, count, _, stride, padding, dilation = slide
    origin = cell * dilation - padding
    return origin, max(0, -(origin // stride)), min(count, -((origin - size) // stride))
