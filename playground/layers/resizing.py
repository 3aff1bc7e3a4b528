"""Layers that enlarge an image."""

from dataclasses import dataclass, replace

from playground.layers.base import Family
from playground.layers.calls import ConstructorCall
from playground.layers.fixes import ReplaceLayer, ShapeError
from playground.layers.spatial import PADDING, SpatialLayer
from playground.layers.tensor_spec import Shape, TensorSpec
from playground.schema import setting


@dataclass(frozen=True)
class Upsample(SpatialLayer):
    """Enlarges an image by repeating or blending its pixels.

    Formula: y[c, i, j] = x[c, ⌊i / factor⌋, ⌊j / factor⌋]
    Shapes: C×H×W → C×(factor·H)×(factor·W)
    Use: Before a convolution in a decoder. It leaves no chequered pattern.
    """

    family = Family.RESIZING
    stem = "up"

    scale_factor: int = setting(2, "Factor", "How many times larger.", limits=(1, 64))
    mode: str = setting("nearest", "Mode", "Repeat or blend.", choices=("nearest", "bilinear"))

    def caption(self) -> str:
        return f"Upsample ×{self.scale_factor}"

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        return self.joined(
            x.features, tuple(size * self.scale_factor for size in self.spatial_shape(x))
        )

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall.of(self.kind, scale_factor=self.scale_factor, mode=self.mode)


@dataclass(frozen=True)
class ZeroPad2d(SpatialLayer):
    """Surrounds an image with zeros.

    Formula: 1 2 3 → 0 1 2 3 0
    Shapes: C×H×W → C×(H + 2·padding)×(W + 2·padding)
    Use: To reach a size that halves evenly, such as 32 from 28.
    """

    family = Family.RESIZING
    stem = "pad"

    padding: int = setting(1, "Padding", PADDING, limits=(0, 255))

    def _most(self, side: int) -> int:
        return self.padding

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        extent = self.spatial_shape(x)
        if self.padding > (most := self._most(min(extent))):
            fix = ReplaceLayer(replace(self, padding=most), f"Set Padding to {most}")
            raise ShapeError(f"can add at most {most} to {x}.", fix)
        return self.joined(x.features, tuple(size + 2 * self.padding for size in extent))

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall(self.kind, (self.padding,))


class ReflectionPad2d(ZeroPad2d):
    """Surrounds an image with its own mirror image.

    Formula: 1 2 3 → 2 1 2 3 2
    Shapes: C×H×W → C×(H + 2·padding)×(W + 2·padding)
    Use: Where a dark border would show in the result.
    """

    def _most(self, side: int) -> int:
        return side - 1


class ReplicationPad2d(ZeroPad2d):
    """Surrounds an image with copies of its edge.

    Formula: 1 2 3 → 1 1 2 3 3
    Shapes: C×H×W → C×(H + 2·padding)×(W + 2·padding)
    Use: Where the background should carry on past the edge.
    """


class CircularPad2d(ZeroPad2d):
    """Surrounds an image with its opposite edges.

    Formula: 1 2 3 → 3 1 2 3 1
    Shapes: C×H×W → C×(H + 2·padding)×(W + 2·padding)
    Use: For pictures that wrap around, such as a panorama.
    """

    def _most(self, side: int) -> int:
        return side
