"""Layers that resize an image, or add a border to a sample."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from playground.layers.base import Family, ForwardContext, Layer, ShapeError, TensorSpec
from playground.layers.calls import ConstructorCall
from playground.layers.fixes import ReplaceLayer, change_setting
from playground.layers.footprints import BatchBytes, Footprint
from playground.layers.formulas import (
    PADDING_NOTES,
    Formulas,
    axis_letters,
    brackets,
    gather_formulas,
)
from playground.layers.shapes import Shape, format_shape, parse_ints
from playground.layers.spatial import MAX_PADDING, PADDING_HELP, SpatialLayer, max_padding
from playground.schema import setting

_SIZE = r"[1-9]\d{0,4}\s*[ ,x×]\s*[1-9]\d{0,4}", "a height and a width, such as 32, 48"
_PAIR = r"-?\d{1,6}\s*[ ,]\s*-?\d{1,6}"
_AMOUNTS = rf"{_PAIR}(\s*[ ,]\s*{_PAIR}){{0,2}}", "2, 4 or 6 whole numbers, such as 0, 1, 0, 1"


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
    align_corners: bool = setting(
        False, "Align corners", "In blending, keep the corner pixels' centres in place.", rare=True
    )
    size: str | None = setting(
        None, "Size", "The output's height and width, in place of a scale factor.",
        automatic="by factor", pattern=_SIZE, rare=True,
    )  # fmt: skip

    def caption(self) -> str:
        if self.size:
            return f"Upsample to {format_shape(parse_ints(self.size))}"
        return f"Upsample ×{self.scale_factor}"

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        scaled = (side * self.scale_factor for side in self.spatial_shape(x))
        return (x.features, *(parse_ints(self.size) if self.size else scaled))

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        output, one_axis = size.output, size.output * x.shape[2] / self.output_shape(x)[2]
        if self.mode == "nearest":
            return Footprint(output, one_axis, 0, output, one_axis)
        saved = 2 * output + 3 * one_axis
        return Footprint(output, saved, 2 * output, output, 2 * output + one_axis)

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return self._call(
            size=parse_ints(self.size) if self.size else None,
            scale_factor=None if self.size else self.scale_factor,
            align_corners=True if self.align_corners and self.mode != "nearest" else None,
        )

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        if self.mode == "nearest":
            sides = zip(x.shape[1:], self.output_shape(x)[1:], strict=True)
            i, j = (f"· {old} / {new}" if new % old else f"/ {new // old}" for old, new in sides)
            return gather_formulas("[c, i, j]", f"[c, ⌊i {i}⌋, ⌊j {j}⌋]")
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


@dataclass(frozen=True)
class Pad(Layer):
    """Adds a border to any sides of a sample, each as wide as you like.

    Formula: y[c, i, j] = x[c, i, j − 1]; beyond its edges x is 0
    Shapes: any → each size with its two amounts added
    Use: To pad one side only, as before a causal convolution, or to add channels of zeros.
    """

    family = Family.RESIZING
    is_rare = True
    has_module = False
    is_weighted_sum = True

    padding: str = setting(
        "1, 1", "Padding",
        "The amounts before and after, from the last axis back: left, right, top, bottom. "
        "A negative amount crops.",
        pattern=_AMOUNTS,
    )  # fmt: skip
    mode: str = setting("zeros", "Mode", "What the padding holds.", choices=tuple(PADDING_NOTES))
    value: float = setting(
        0.0, "Value", "The number to pad with in place of zeros.", limits=(-3.4e38, 3.4e38)
    )

    def caption(self) -> str:
        return f"Pad {', '.join(map(str, parse_ints(self.padding)))}"

    @property
    def fill(self) -> float:
        """The part of a border's values that comes from no input."""
        return self.value if self.mode == "zeros" else 0

    def _margins(self, x: TensorSpec) -> list[tuple[int, int]]:
        """The amounts before and after each axis, from the first."""
        amounts, count = parse_ints(self.padding), 2 * len(x.shape)
        if len(amounts) > count:
            raise ShapeError(
                f"pads {len(amounts) // 2} axes but gets only {x}.",
                change_setting(self, "padding", ", ".join(map(str, amounts[:count]))),
            )
        amounts += (0,) * (count - len(amounts))
        return list(zip(amounts[-2::-2], amounts[::-2], strict=True))

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        axes = list(zip(x.shape, self._margins(x), strict=True))
        for axis, (size, margins) in enumerate(axes, 1):
            if size + sum(min(0, margin) for margin in margins) < 1:
                raise ShapeError(f"crops away all of axis {axis} of {x}. Crop less.")
            zeros = ReplaceLayer(replace(self, mode="zeros"), "Pad with zeros")
            if self.mode != "zeros" and min(margins) < 0:
                raise ShapeError(f"cannot crop in {self.mode} mode. Crop with Slice.", zeros)
            if max(margins) > (limit := max_padding(self.mode, size)):
                raise ShapeError(
                    f"can add at most {limit} to each end of axis {axis} of {x}.", zeros
                )
        return tuple(size + sum(margins) for size, margins in axes)

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        return (ZeroPad2d if self.mode == "zeros" else _Pad).memory.scaled(size.output)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        pad, amounts = ctx.lib.nn.functional.pad, parse_ints(self.padding)
        if self.mode == "zeros":
            return pad(x, amounts, value=self.value) if self.value else pad(x, amounts)
        # These modes need amounts for an image's height as well as its width.
        missing = 2 * (len(ctx.inputs[0].shape) - 1) - len(amounts)
        return pad(x, amounts + (0,) * missing, mode=self.mode)

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        letters = axis_letters(x.shape)
        shifted = (
            f"{letter} {'+' if before < 0 else '−'} {abs(before)}" if before or after else letter
            for letter, (before, after) in zip(letters, self._margins(x), strict=True)
        )
        note = PADDING_NOTES[self.mode].replace("0", f"{self.value:g}")
        return gather_formulas(brackets(*letters), brackets(*shifted), note)
