"""The geometry of a window that slides over images, shared by convolution and pooling.

Images are indexed as (N, C, H, W) here, but may lie in memory in any order, and what is made from
them keeps that order. NumPy's convolution leaves the batch innermost, so that every copy and
comparison runs over long stretches, and the compiled ones the channels.
See Note [Private layouts] in `layout.py`.
"""

from functools import lru_cache
from typing import NamedTuple

from engine import backend
from engine.backend import Array, ArrayModule
from engine.shapes import Shape


class Window(NamedTuple):
    """The settings of a sliding window. Each but `ceil_mode` is a (height, width) pair."""

    kernel: Shape
    stride: Shape
    padding: Shape
    dilation: Shape = (1, 1)
    ceil_mode: bool = False

    def span(self, dim: int) -> int:
        """The window's extent along `dim`, with dilation."""
        return self.dilation[dim] * (self.kernel[dim] - 1) + 1

    def min_input_size(self, dim: int, count: int) -> int:
        """The smallest input size that has `count` window positions along `dim`."""
        return (count - 1) * self.stride[dim] + self.span(dim) - 2 * self.padding[dim]

    def transposed(self) -> "Window":
        """At stride 1, the window that takes dy to dx, if the filters are turned round."""
        return self._replace(padding=tuple(self.span(i) - 1 - self.padding[i] for i in (0, 1)))

    def starts(self, xp: ArrayModule, dim: int, count: int) -> Array:
        """Where the first `count` windows begin along `dim`. Below zero is in the padding."""
        return xp.arange(count) * self.stride[dim] - self.padding[dim]

    def positions(self, size: Shape) -> Shape:
        """The output's height and width, for an input of `size`."""
        return _output_and_padded_size(self, size)[0]

    def padded_size(self, size: Shape) -> Shape:
        return _output_and_padded_size(self, size)[1]

    def interior(self, padded: Array, size: Shape) -> Array:
        """The part of padded images that is the images themselves."""
        top, left = self.padding
        return padded[:, :, top : top + size[0], left : left + size[1]]

    def pad(self, images: Array, fill: float = 0) -> Array:
        size = images.shape[2:]
        if self.padded_size(size) == size:
            return images
        shape = images.shape[:2] + self.padded_size(size)
        padded = backend.module_of(images).full_like(images, fill, shape=shape)
        self.interior(padded, size)[...] = images
        return padded

    def cells(self, padded: Array, positions: Shape) -> list[Array]:
        """Each cell of the window in turn, as a view across all windows: (N, C, rows, columns)."""
        return [padded[index] for index in _cell_indices(self, positions)]


@lru_cache(maxsize=1024)
def _output_and_padded_size(window: Window, size: Shape) -> tuple[Shape, Shape]:
    counts, padded = [], []
    for dim, (n, stride, pad) in enumerate(zip(size, window.stride, window.padding, strict=True)):
        slack = n + 2 * pad - window.span(dim)
        count = (slack + stride - 1 if window.ceil_mode else slack) // stride + 1
        # Rounding up never adds a window that starts beyond the image.
        starts_outside = window.ceil_mode and (count - 1) * stride >= n + pad
        counts.append(count - 1 if starts_outside else count)
        padded.append(max(n, window.min_input_size(dim, counts[-1])) + 2 * pad)
    return tuple(counts), tuple(padded)


@lru_cache(maxsize=256)
def _cell_indices(window: Window, positions: Shape) -> list[tuple[slice, ...]]:
    down, across = (
        [
            slice(start, start + (count - 1) * window.stride[dim] + 1, window.stride[dim])
            for start in range(0, window.span(dim), window.dilation[dim])
        ]
        for dim, count in enumerate(positions)
    )
    return [(slice(None), slice(None), rows, columns) for rows in down for columns in across]
