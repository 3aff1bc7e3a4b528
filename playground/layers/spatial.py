"""The base of layers that work along an image's height and width, or along a sequence's steps."""

import sys
from collections.abc import Callable, Sequence
from math import prod
from typing import ClassVar, TypeVar

from playground.layers.base import ChannelsFirst, ShapeError, TensorSpec
from playground.layers.fixes import change_setting
from playground.layers.formulas import brackets
from playground.layers.shapes import Shape, format_shape
from playground.layers.shaping import require_image, require_sequence

MAX_PADDING = 255
KERNEL_HELP = "The side of the window."
STRIDE_HELP = "How far the window moves between outputs."
PADDING_HELP = "How much is added on every side of the input."

_T = TypeVar("_T")


def max_padding(mode: str, side: int) -> int:
    """The widest padding that a mode can give an input whose shortest side has this length."""
    return {"reflect": side - 1, "circular": side}.get(mode, sys.maxsize)


class SpatialLayer(ChannelsFirst, abstract=True):
    """A layer that takes an image, or in its 1-D form a sequence."""

    dims: ClassVar[int] = 2

    def spatial_shape(self, x: TensorSpec) -> Shape:
        """An image's height and width, or a sequence's length."""
        (require_image if self.dims == 2 else require_sequence)(x)
        return x.shape[1:] if self.dims == 2 else x.shape[:1]

    def _with_channels(self, channels: _T, spatial: Sequence[_T]) -> tuple[_T, ...]:
        """Sizes or subscripts in order: channels come first in an image, and last in a sequence."""
        return (channels, *spatial) if self.dims == 2 else (*spatial, channels)

    def _padding_growth(self, x: TensorSpec, padding: int) -> float:
        """How many times larger padding makes the input."""
        return prod(1 + 2 * padding / side for side in self.spatial_shape(x))

    def _window_counts(
        self, x: TensorSpec, window: int, stride: int, padding: int, limit: int
    ) -> Shape:
        """How many windows fit along each axis: ⌊(size + 2·padding − window) / stride⌋ + 1.

        If none fits, the error suggests more padding, provided that `limit` allows enough.
        """
        sizes = self.spatial_shape(x)
        if min(sizes) + 2 * padding < window:
            needed = max((window - min(sizes) + 1) // 2, min(window // 2, limit))
            raise ShapeError(
                f"has a {format_shape((window,) * self.dims)} kernel but gets only {x}. "
                "Use a smaller kernel, add padding, or pool less before it.",
                change_setting(self, "padding", needed) if needed <= limit else None,
            )
        return tuple((size + 2 * padding - window) // stride + 1 for size in sizes)

    def _window_subscripts(
        self, stride: int, padding: int, dilation: int = 1
    ) -> tuple[Callable[..., str], Callable[..., str]]:
        """Two functions that write subscripts: of a window's position, and of a cell within it.

        Each takes the channel's subscript, and then the sample's if that is to be shown.
        """

        def times(letter: str, factor: int) -> str:
            return letter if factor == 1 else f"{factor}·{letter}"

        positions, shift = "ij" if self.dims == 2 else "t", f" − {padding}" if padding else ""
        cells = [
            f"{times(position, stride)} + {times(offset, dilation)}{shift}"
            for position, offset in zip(positions, "pq", strict=False)
        ]
        return (
            lambda channel, *sample: brackets(*sample, *self._with_channels(channel, positions)),
            lambda channel, *sample: brackets(*sample, *self._with_channels(channel, cells)),
        )
