"""Layers that shrink an image or a sequence, and have nothing to learn."""

from dataclasses import dataclass
from math import prod
from typing import ClassVar

from playground.layers.base import Family, ShapeError, TensorSpec
from playground.layers.calls import ConstructorCall
from playground.layers.fixes import change_setting
from playground.layers.footprints import BatchBytes, Footprint
from playground.layers.formulas import (
    NO_PADDING_NOTE,
    PADDING_NOTES,
    Formulas,
    axis_letters,
    brackets,
    join_lines,
)
from playground.layers.shapes import Shape
from playground.layers.spatial import KERNEL_HELP, PADDING_HELP, STRIDE_HELP, SpatialLayer
from playground.schema import setting

_OFFSET_NOTES = {1: "p runs over the kernel", 2: "p and q run over the kernel"}


@dataclass(frozen=True)
class Pool(SpatialLayer, abstract=True):
    """The base of layers that reduce each position of a sliding window to one value."""

    family = Family.POOLING
    stem = "pool"
    saved_per_output: ClassVar[float] = 1
    """The memory that is saved for the backward pass, in multiples of the output's size."""

    kernel_size: int = setting(2, "Kernel size", KERNEL_HELP, limits=(1, 255))
    stride: int | None = setting(None, "Stride", STRIDE_HELP, limits=(1, 255), automatic="kernel")
    padding: int = setting(0, "Padding", PADDING_HELP, limits=(0, 127))

    @property
    def effective_stride(self) -> int:
        return self.stride or self.kernel_size

    def caption(self) -> str:
        return f"{self.kind} {self.kernel_size}"

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        if self.padding > (limit := self.kernel_size // 2):
            fix = change_setting(self, "padding", limit)
            raise ShapeError(f"can be padded by at most half its kernel. {fix.label}.", fix)
        sizes = self._window_counts(x, self.kernel_size, self.effective_stride, self.padding, limit)
        return self._with_channels(x.features, sizes)

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        padded, output = size.input * self._padding_growth(x, self.padding), size.output
        scratch = (padded if self.padding else 0) + output / 2
        saved = self.saved_per_output * output
        return Footprint(output, saved, scratch, padded + 1.5 * output, scratch, keeps_inputs=False)

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        stride = None if self.stride == self.kernel_size else self.stride
        return self._call(self.kernel_size, stride=stride)


class MaxPool2d(Pool):
    """Shrinks an image by keeping the largest value in each window.

    Formula: y[c, i, j] = max of x[c, i·stride + p, j·stride + q]; p and q run over the kernel
    Shapes: C×H×W → C×H′×W′; a kernel of 2 halves both
    Use: After a convolution, to keep whether a pattern is there and forget exactly where.
    """

    saved_per_output = 1 / 4

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        position, cell = self._window_subscripts(self.effective_stride, self.padding)
        notes = _OFFSET_NOTES[self.dims], NO_PADDING_NOTE if self.padding else ""
        return Formulas(
            join_lines(f"y{position('c')} = max of x{cell('c')}", *notes),
            "each output's gradient goes back to the largest input of its window",
        )


class AvgPool2d(Pool):
    """Shrinks an image by keeping the mean of each window.

    Formula: y[c, i, j] = mean of x[c, i·stride + p, j·stride + q]; p and q run over the kernel
    Shapes: C×H×W → C×H′×W′; a kernel of 2 halves both
    Use: To shrink smoothly, with a gradient for every pixel.
    """

    aliases = ("average pool", "average pooling")
    is_weighted_sum = True

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        position, cell = self._window_subscripts(self.effective_stride, self.padding)
        padding_note = PADDING_NOTES["zeros"] if self.padding else ""
        return Formulas(
            f"y{position('c')} = mean of x{cell('c')}",
            f"∂L/∂x{cell('c')} += ∂L/∂y{position('c')} / {self.kernel_size**self.dims}",
            notes=join_lines(_OFFSET_NOTES[self.dims], padding_note),
        )


@dataclass(frozen=True)
class AdaptiveAvgPool2d(SpatialLayer):
    """Averages an image down to a given size, whatever its own.

    Formula: y[c, 0, 0] = mean of x[c, i, j]
    Shapes: C×H×W → C×output_size×output_size
    Use: With size 1, at the end of a ResNet, so that the last Linear layer is small.
    """

    family = Family.POOLING
    stem = "average"
    aliases = (
        "gap", "global", "global average pool", "global average pooling", "global avg pooling",
    )  # fmt: skip
    is_weighted_sum = True

    output_size: int = setting(1, "Output size", "The side of the output.", limits=(1, 4096))

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        return self._with_channels(x.features, [self.output_size for _ in self.spatial_shape(x)])

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        _, input, output = size
        if any(side % self.output_size for side in self.spatial_shape(x)):
            saved = 2 * input + 3 * output
            return Footprint(output, saved, input, 1.5 * input, 3 * (input + output))
        if self.output_size > 1:
            return Footprint(output, 0, input / 4, 2 * input, input / 4, keeps_inputs=False)
        # The input's gradient is a broadcast view.
        return Footprint(output, 0, output, output, output, keeps_inputs=False)

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return self._call(self.output_size)

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        if self.output_size > 1:
            return Formulas(
                "each output is the mean of its own window, and windows may overlap",
                "each output's gradient is divided evenly over its window",
            )
        input, output = axis_letters(x.shape), self._with_channels("c", "0" * self.dims)
        count = prod(self.spatial_shape(x))
        return Formulas(backward=f"∂L/∂x{brackets(*input)} = ∂L/∂y{brackets(*output)} / {count}")


class MaxPool1d(MaxPool2d):
    """Shortens a sequence by keeping the largest value in each window.

    Formula: y[t, c] = max of x[t·stride + p, c]; p runs over the kernel
    Shapes: T×C → T′×C; a kernel of 2 halves T
    Use: After Conv1d.
    """

    dims = 1


class AvgPool1d(AvgPool2d):
    """Shortens a sequence by keeping the mean of each window.

    Formula: y[t, c] = mean of x[t·stride + p, c]; p runs over the kernel
    Shapes: T×C → T′×C; a kernel of 2 halves T
    Use: To smooth a signal while shortening it.
    """

    dims = 1


class AdaptiveAvgPool1d(AdaptiveAvgPool2d):
    """Averages a sequence down to a given length, whatever its own.

    Formula: y[0, c] = mean of x[t, c]
    Shapes: T×C → output_size×C
    Use: To sum up a sequence before a Linear layer.
    """

    dims = 1
