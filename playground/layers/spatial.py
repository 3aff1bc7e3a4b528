"""The base of layers that work along an image's height and width, or along a sequence's steps."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, ClassVar, TypeVar

from engine.kernels.windows import Window
from playground.layers.base import ChannelsFirst, ShapeError, TensorSpec
from playground.layers.fixes import change_setting
from playground.layers.formulas import brackets
from playground.layers.shapes import Shape, format_shape
from playground.layers.shaping import require_image, require_sequence
from playground.schema import setting

MAX_KERNEL, MAX_PADDING = 4096, 255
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

    def _without_channel(self, index: tuple[int, ...]) -> tuple[int, tuple[int, ...]]:
        """An index within a sample, as its channel and its place."""
        return (index[0], index[1:]) if self.dims == 2 else (index[-1], index[:-1])

    def _pair(self, height: int, width: int | None, neutral: int = 1) -> Shape:
        """A setting for the height and the width. As in the engine, a sequence is one row."""
        if self.dims == 1:
            return neutral, height
        return height, height if width is None else width

    def _argument(self, pair: Shape) -> int | Shape:
        """A pair as a constructor takes it: one number, if that is enough."""
        return pair[1] if self.dims == 1 or pair[0] == pair[1] else pair


@dataclass(frozen=True)
class AlongSteps(SpatialLayer, abstract=True):
    """Makes the 1-D form of a layer, as its first base. A sequence has no width to set."""

    dims = 1

    kernel_width: int | None = field(default=None, init=False, repr=False)
    stride_width: int | None = field(default=None, init=False, repr=False)
    padding_width: int | None = field(default=None, init=False, repr=False)
    output_width: int | None = field(default=None, init=False, repr=False)


def width_setting(label: str, limits: tuple[int, int]) -> Any:
    """A setting that overrides another along an image's width."""
    help = "Set this if it differs along the width. The plain setting is then the height's."
    return setting(None, label, help, limits=limits, automatic="as height", rare=True)


@dataclass(frozen=True)
class WindowLayer(SpatialLayer, abstract=True):
    """The base of layers that slide a window over their input."""

    kernel_width: int | None = width_setting("Kernel width", (1, MAX_KERNEL))
    stride_width: int | None = width_setting("Width stride", (1, MAX_KERNEL))
    padding_width: int | None = width_setting("Width padding", (0, MAX_PADDING))

    @property
    def window(self) -> Window:
        """The window's geometry, with every automatic setting worked out."""
        raise NotImplementedError

    @property
    def kernel_shape(self) -> Shape:
        return self.window.kernel[-self.dims :]

    def _image_size(self, x: TensorSpec) -> Shape:
        """The input's height and width. A sequence is one row."""
        return (1, *self.spatial_shape(x))[-2:]

    def _padding_setting(self, axis: int) -> str:
        """The name of the setting that gives the padding of the height (0) or the width (1)."""
        return "padding_width" if axis and self.padding_width is not None else "padding"

    def _padding_growth(self, x: TensorSpec) -> float:
        """How many times larger padding makes the input."""
        size = self._image_size(x)
        return prod(self.window.padded_size(size)) / prod(size)

    def _window_counts(self, x: TensorSpec, limits: Shape) -> Shape:
        """How many windows fit along each axis: ⌊(size + 2·padding − window) / stride⌋ + 1.

        If none fits, the error suggests more padding, provided that `limits` allow enough.
        """
        window, size = self.window, self._image_size(x)
        counts, spans = window.positions(size), (window.span(0), window.span(1))
        if min(counts) < 1:
            axis = max((0, 1), key=lambda axis: (counts[axis] < 1, spans[axis] - size[axis]))
            span, limit, name = spans[axis], limits[axis], self._padding_setting(axis)
            needed = max((span - size[axis] + 1) // 2, min(span // 2, limit))
            raise ShapeError(
                f"has a {format_shape(spans[-self.dims :])} kernel but gets only {x}. "
                "Use a smaller kernel, add padding, or pool less before it.",
                change_setting(self, name, needed) if needed <= limit else None,
            )
        return counts[-self.dims :]

    def _window_subscripts(self) -> tuple[Callable[..., str], Callable[..., str]]:
        """Two functions that write subscripts: of a window's position, and of a cell within it.

        Each takes the channel's subscript, and then the sample's if that is to be shown.
        """

        def times(letter: str, factor: int) -> str:
            return letter if factor == 1 else f"{factor}·{letter}"

        positions, window = "ij" if self.dims == 2 else "t", self.window
        cells = [
            f"{times(position, window.stride[axis])} + {times(offset, window.dilation[axis])}"
            + (f" − {window.padding[axis]}" if window.padding[axis] else "")
            for position, offset, axis in zip(positions, "pq", range(-self.dims, 0), strict=False)
        ]
        return (
            lambda channel, *sample: brackets(*sample, *self._with_channels(channel, positions)),
            lambda channel, *sample: brackets(*sample, *self._with_channels(channel, cells)),
        )
