"""What layers that slide a window share. A 1-D one slides along the steps of a sequence."""

from dataclasses import replace
from math import prod
from typing import Any, ClassVar

from playground.layers.base import ChannelsFirst
from playground.layers.fixes import ReplaceLayer, ShapeError
from playground.layers.shaping import require_image, require_sequence
from playground.layers.tensor_spec import Shape, TensorSpec, format_shape

KERNEL = "The side of the window."
STRIDE = "How far the window moves between outputs."
PADDING = "How much is added on every side of the input."
DILATION = "The distance between the window's cells."


class SpatialLayer(ChannelsFirst):
    dims: ClassVar[int] = 2

    def spatial_shape(self, x: TensorSpec) -> Shape:
        """An image's height and width, or a sequence's steps."""
        (require_image if self.dims == 2 else require_sequence)(x)
        return x.shape[1:] if self.dims == 2 else x.shape[:1]

    def joined(self, channels: int, extent: Shape) -> Shape:
        return (channels, *extent) if self.dims == 2 else (*extent, channels)

    def positions(self, x: TensorSpec) -> int:
        return prod(self.spatial_shape(x))

    def slide(
        self, x: TensorSpec, span: int, stride: int, padding: int, most_padding: int
    ) -> Shape:
        """⌊(size + 2·padding − span) / stride⌋ + 1 for each size."""
        extent = self.spatial_shape(x)
        if min(extent) + 2 * padding < span:
            layer: Any = self
            needed = max((span - min(extent) + 1) // 2, min(span // 2, most_padding))
            fix = None
            if needed <= most_padding:
                fix = ReplaceLayer(replace(layer, padding=needed), f"Set Padding to {needed}")
            raise ShapeError(
                f"has a {format_shape((span,) * self.dims)} kernel but gets only {x}. "
                "Use a smaller kernel, add padding, or pool less before it.",
                fix,
            )
        return tuple((size + 2 * padding - span) // stride + 1 for size in extent)
