"""Layers that enlarge an image."""

from dataclasses import dataclass
from typing import ClassVar

from playground.layers.base import Family, ShapeError, TensorSpec
from playground.layers.calls import ConstructorCall
from playground.layers.fixes import change_setting
from playground.layers.footprints import BatchBytes, Footprint
from playground.layers.formulas import PADDING_NOTES, Formulas, gather_formulas
from playground.layers.shapes import Shape
from playground.layers.spatial import MAX_PADDING, PADDING_HELP, SpatialLayer, max_padding
from playground.schema import setting


@dataclass(frozen=True)
class Upsample(SpatialLayer):
    """Enlarges an image by repeating or blending its pixels.

    Formula: y[c, i, j] = x[c, ⌊i / scale_factor⌋, ⌊j / scale_factor⌋]
    Shapes: C×H×W → C×(scale_factor·H)×(scale_factor·W)
    Use: Before a convolution in a decoder. It leaves no chequered pattern.
    """

    family = Family.RESIZING
    stem = "up"
    is_weighted_sum = True

    scale_factor: int = setting(2, "Scale factor", "How many times larger.", limits=(1, 64))
    mode: str = setting("nearest", "Mode", "Repeat or blend.", choices=("nearest", "bilinear"))

    def caption(self) -> str:
        return f"Upsample ×{self.scale_factor}"

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        return (x.features, *(size * self.scale_factor for size in self.spatial_shape(x)))

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        output, one_axis = size.output, size.output / self.scale_factor
        if self.mode == "nearest":
            return Footprint(output, one_axis, 0, output, one_axis)
        saved = 2 * output + 3 * one_axis
        return Footprint(output, saved, 2 * output, output, 2 * output + one_axis)

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        if self.mode == "nearest":
            source = f"[c, ⌊i / {self.scale_factor}⌋, ⌊j / {self.scale_factor}⌋]"
            return gather_formulas("[c, i, j]", source)
        return Formulas(
            "each output blends up to four of the nearest pixels",
            "each output's gradient goes back to the pixels that it blends, "
            "in the same proportions",
        )


@dataclass(frozen=True)
class _Pad(SpatialLayer, abstract=True):
    family = Family.RESIZING
    stem = "pad"
    is_weighted_sum = True
    memory = Footprint(1, 1, 0, 2, 1)
    mode: ClassVar[str]

    padding: int = setting(1, "Padding", PADDING_HELP, limits=(0, MAX_PADDING))

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        sizes = self.spatial_shape(x)
        if self.padding > (limit := max_padding(self.mode, min(sizes))):
            fix = change_setting(self, "padding", limit)
            raise ShapeError(f"can add at most {limit} to {x}.", fix)
        return (x.features, *(size + 2 * self.padding for size in sizes))

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return self._call(self.padding)

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        source = f"[c, i − {self.padding}, j − {self.padding}]"
        return gather_formulas("[c, i, j]", source, PADDING_NOTES[self.mode])


class ZeroPad2d(_Pad):
    """Surrounds an image with zeros.

    Formula: 1 2 3 → 0 1 2 3 0
    Shapes: C×H×W → C×(H + 2·padding)×(W + 2·padding)
    Use: To reach a size that halves evenly, such as 32 from 28.
    """

    mode = "zeros"
    memory = Footprint(1, backward=1, keeps_inputs=False)


class ReflectionPad2d(_Pad):
    """Surrounds an image with its own mirror image.

    Formula: 1 2 3 → 2 1 2 3 2
    Shapes: C×H×W → C×(H + 2·padding)×(W + 2·padding)
    Use: Where a dark border would show in the result.
    """

    mode = "reflect"


class ReplicationPad2d(_Pad):
    """Surrounds an image with copies of its edge.

    Formula: 1 2 3 → 1 1 2 3 3
    Shapes: C×H×W → C×(H + 2·padding)×(W + 2·padding)
    Use: Where the background should carry on past the edge.
    """

    mode = "replicate"


class CircularPad2d(_Pad):
    """Surrounds an image with its opposite edges.

    Formula: 1 2 3 → 3 1 2 3 1
    Shapes: C×H×W → C×(H + 2·padding)×(W + 2·padding)
    Use: For pictures that wrap around, such as a panorama.
    """

    mode = "circular"
