"""The geometry of a window that slides over images, shared by convolution and pooling.

Kernels keep images batch-last, as (C, H, W, N): every copy and comparison then runs over long
contiguous stretches, whatever the window's size. See Note [Private layouts] in `layout.py`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from engine import backend
from engine.backend import Array, ArrayModule
from engine.shapes import Shape


@dataclass(frozen=True)
class Window:
    """Each field is a (height, width) pair."""

    kernel: Shape
    stride: Shape
    padding: Shape
    dilation: Shape = (1, 1)
    ceil_mode: bool = False

    def span(self, dim: int) -> int:
        return self.dilation[dim] * (self.kernel[dim] - 1) + 1

    def positions(self, size: Shape) -> Shape:
        """The output's height and width, for an input of `size`."""
        counts = []
        for dim, (n, stride, pad) in enumerate(zip(size, self.stride, self.padding, strict=True)):
            room = n + 2 * pad - self.span(dim)
            count = (room + (stride - 1) * self.ceil_mode) // stride + 1
            # Rounding up never adds a window that starts beyond the image.
            counts.append(count - (self.ceil_mode and (count - 1) * stride >= n + pad))
        return tuple(counts)

    def reach(self, dim: int, count: int) -> int:
        """The least input size that has `count` positions along `dim`."""
        return (count - 1) * self.stride[dim] + self.span(dim) - 2 * self.padding[dim]

    def starts(self, xp: ArrayModule, dim: int, count: int) -> Array:
        """Where the first `count` windows begin along `dim`. Below zero is in the padding."""
        return xp.arange(count) * self.stride[dim] - self.padding[dim]

    def padded_size(self, size: Shape) -> Shape:
        return tuple(
            max(size[dim], self.reach(dim, count)) + 2 * self.padding[dim]
            for dim, count in enumerate(self.positions(size))
        )

    def interior(self, padded: Array, size: Shape) -> Array:
        """The part of a padded batch-last array that is the image itself."""
        top, left = self.padding
        return padded[:, top : top + size[0], left : left + size[1]]

    def pad(self, images: Array, fill: float = 0) -> Array:
        """(N, C, H, W) images as a contiguous, padded, batch-last array."""
        xp, (n, c), size = backend.module_of(images), images.shape[:2], images.shape[2:]
        if self.padded_size(size) == size:
            return xp.ascontiguousarray(batch_last(images))
        padded = xp.full((c, *self.padded_size(size), n), fill, images.dtype)
        self.interior(padded, size)[...] = batch_last(images)
        return padded

    def patches(self, padded: Array, positions: Shape) -> Array:
        """A view of every window: (C, kernel height, kernel width, rows, columns, N)."""
        channel, row, column, sample = padded.strides
        within = (row * self.dilation[0], column * self.dilation[1])
        between = (row * self.stride[0], column * self.stride[1])
        shape = (len(padded), *self.kernel, *positions, padded.shape[3])
        return backend.strided(padded, shape, (channel, *within, *between, sample))

    def cells(self, padded: Array, positions: Shape) -> Iterator[Array]:
        """Each cell of the window in turn, as a view across all windows: (C, rows, columns, N)."""
        patches = self.patches(padded, positions)
        return (patches[:, i, j] for i in range(self.kernel[0]) for j in range(self.kernel[1]))


def batch_last(images: Array) -> Array:
    return images.transpose(1, 2, 3, 0)


def batch_first(images: Array) -> Array:
    return images.transpose(3, 0, 1, 2)
