"""Layers that shrink an image or a sequence, and have nothing to learn."""

from dataclasses import dataclass
from math import ceil, prod
from typing import Any, ClassVar

from engine.kernels.windows import Window
from playground.layers.base import Family, ForwardContext, Layer, ShapeError, TensorSpec
from playground.layers.calls import ConstructorCall
from playground.layers.dense import Embedding
from playground.layers.fixes import InsertLayers, change_setting
from playground.layers.footprints import BatchBytes, Footprint
from playground.layers.formulas import (
    NO_PADDING_NOTE,
    PADDING_NOTES,
    Formulas,
    axis_letters,
    brackets,
    join_lines,
)
from playground.layers.shapes import Shape, format_shape
from playground.layers.shaping import AxisReduction, require_sequence
from playground.layers.spatial import (
    KERNEL_HELP,
    MAX_KERNEL,
    PADDING_HELP,
    STRIDE_HELP,
    AlongSteps,
    SpatialLayer,
    WindowLayer,
    width_setting,
)
from playground.schema import setting

_MAX_PADDING = 127
_OFFSET_NOTES = {1: "p runs over the kernel", 2: "p and q run over the kernel"}
_TO_THE_LARGEST = "each output's gradient goes back to the largest input of its window"


class MaximumLayer(Layer, abstract=True):
    """The base of layers whose every output is the largest of some inputs."""

    def compared(self, x: TensorSpec, output: tuple[int, ...]) -> tuple[range, ...]:
        """The inputs that one of a sample's outputs is the largest of, as a range on each axis."""
        raise NotImplementedError


def _only(index: int) -> range:
    return range(index, index + 1)


@dataclass(frozen=True)
class Pool(WindowLayer, abstract=True):
    """The base of layers that reduce each position of a sliding window to one value."""

    family = Family.POOLING
    stem = "pool"
    saved_per_output: ClassVar[float] = 1
    """The memory that is saved for the backward pass, in multiples of the output's size."""

    kernel_size: int = setting(2, "Kernel size", KERNEL_HELP, limits=(1, MAX_KERNEL))
    stride: int | None = setting(
        None, "Stride", STRIDE_HELP, limits=(1, MAX_KERNEL), automatic="kernel"
    )
    padding: int = setting(0, "Padding", PADDING_HELP, limits=(0, _MAX_PADDING))
    ceil_mode: bool = setting(
        False, "Round up", "Keep a last window that hangs over the edge.", rare=True
    )

    @property
    def window(self) -> Window:
        kernel = self._pair(self.kernel_size, self.kernel_width)
        height, width = self._pair(self.stride, None) if self.stride else kernel
        padding = self._pair(self.padding, self.padding_width, 0)
        return Window(kernel, (height, self.stride_width or width), padding, (1, 1), self.ceil_mode)

    def caption(self) -> str:
        return f"{self.kind} {format_shape(tuple(dict.fromkeys(self.kernel_shape)))}"

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        limits = tuple(size // 2 for size in self.window.kernel)
        for axis, limit in enumerate(limits):
            if self.window.padding[axis] > limit:
                fix = change_setting(self, self._padding_setting(axis), limit)
                raise ShapeError(f"can be padded by at most half its kernel. {fix.label}.", fix)
        sizes = self._window_counts(x, tuple(min(limit, _MAX_PADDING) for limit in limits))
        return self._with_channels(x.features, sizes)

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        padded, output = size.input * self._padding_growth(x), size.output
        scratch = (padded if padded > size.input else 0) + output / 2
        saved = self.saved_per_output * output
        return Footprint(output, saved, scratch, padded + 1.5 * output, scratch, keeps_inputs=False)

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        kernel, stride, padding = map(self._argument, self.window[:3])
        return self._call(kernel, stride=None if stride == kernel else stride, padding=padding)


class MaxPool2d(Pool, MaximumLayer):
    """Shrinks an image by keeping the largest value in each window.

    Formula: y[c, i, j] = max of x[c, i·stride + p, j·stride + q]; p and q run over the kernel
    Shapes: C×H×W → C×H′×W′; a kernel of 2 halves both
    Use: After a convolution, to keep whether a pattern is there and forget exactly where.
    """

    saved_per_output = 1 / 4

    def compared(self, x: TensorSpec, output: tuple[int, ...]) -> tuple[range, ...]:
        (channel, place), window, ranges = self._without_channel(output), self.window, []
        for axis in range(-self.dims, 0):
            first = place[axis] * window.stride[axis] - window.padding[axis]
            stop = min(first + window.kernel[axis], self.spatial_shape(x)[axis])
            ranges.append(range(max(0, first), stop))
        return self._with_channels(_only(channel), ranges)

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        position, cell = self._window_subscripts()
        notes = _OFFSET_NOTES[self.dims], NO_PADDING_NOTE if self._padding_growth(x) > 1 else ""
        return Formulas(
            join_lines(f"y{position('c')} = max of x{cell('c')}", *notes), _TO_THE_LARGEST
        )


@dataclass(frozen=True)
class AvgPool2d(Pool):
    """Shrinks an image by keeping the mean of each window.

    Formula: y[c, i, j] = mean of x[c, i·stride + p, j·stride + q]; p and q run over the kernel
    Shapes: C×H×W → C×H′×W′; a kernel of 2 halves both
    Use: To shrink smoothly, with a gradient for every pixel.
    """

    aliases = ("average pool", "average pooling")
    is_weighted_sum = True

    count_include_pad: bool = setting(
        True, "Count padding", "Count the padding's zeros in each mean.", rare=True
    )

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        (position, cell), is_padded = self._window_subscripts(), any(self.window.padding)
        if self.ceil_mode or (is_padded and not self.count_include_pad):
            edge = "the padding's zeros" if is_padded and self.count_include_pad else "the edges"
            return Formulas(
                "each output is the mean of its window",
                "each output's gradient is divided evenly over its window",
                notes=f"places beyond {edge} are left out",
            )
        padding_note = PADDING_NOTES["zeros"] if is_padded else ""
        return Formulas(
            f"y{position('c')} = mean of x{cell('c')}",
            f"∂L/∂x{cell('c')} += ∂L/∂y{position('c')} / {prod(self.kernel_shape)}",
            notes=join_lines(_OFFSET_NOTES[self.dims], padding_note),
        )


@dataclass(frozen=True)
class _AdaptivePool(SpatialLayer, abstract=True):
    """A pool whose windows are chosen to give an output of a certain size."""

    family = Family.POOLING

    output_size: int = setting(1, "Output size", "The side of the output.", limits=(1, 4096))
    output_width: int | None = width_setting("Output width", (1, 4096))

    @property
    def _sizes(self) -> Shape:
        return self._pair(self.output_size, self.output_width)[-self.dims :]

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        self.spatial_shape(x)
        return self._with_channels(x.features, self._sizes)

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return self._call(self._argument(self._pair(self.output_size, self.output_width)))


class AdaptiveAvgPool2d(_AdaptivePool):
    """Averages an image down to a given size, whatever its own.

    Formula: y[c, 0, 0] = mean of x[c, i, j]
    Shapes: C×H×W → C×output_size×output_size
    Use: With size 1, at the end of a ResNet, so that the last Linear layer is small.
    """

    stem = "average"
    aliases = (
        "gap", "global", "global average pool", "global average pooling", "global avg pooling",
    )  # fmt: skip
    is_weighted_sum = True

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        _, input, output = size
        if any(
            side % count for side, count in zip(self.spatial_shape(x), self._sizes, strict=True)
        ):
            saved = 2 * input + 3 * output
            return Footprint(output, saved, input, 1.5 * input, 3 * (input + output))
        if max(self._sizes) > 1:
            return Footprint(output, 0, input / 4, 2 * input, input / 4, keeps_inputs=False)
        # The input's gradient is a broadcast view.
        return Footprint(output, 0, output, output, output, keeps_inputs=False)

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        if max(self._sizes) > 1:
            return Formulas(
                "each output is the mean of its own window, and windows may overlap",
                "each output's gradient is divided evenly over its window",
            )
        input, output = axis_letters(x.shape), self._with_channels("c", "0" * self.dims)
        count = prod(self.spatial_shape(x))
        return Formulas(backward=f"∂L/∂x{brackets(*input)} = ∂L/∂y{brackets(*output)} / {count}")


class AdaptiveMaxPool2d(_AdaptivePool, MaximumLayer):
    """Shrinks an image to a given size, whatever its own, by keeping the largest values.

    Formula: y[c, 0, 0] = max of x[c, i, j]
    Shapes: C×H×W → C×output_size×output_size
    Use: With size 1, to keep how strongly each pattern appears anywhere.
    """

    stem = "pool"
    aliases = ("global max pool", "global max pooling")
    is_rare = True

    def compared(self, x: TensorSpec, output: tuple[int, ...]) -> tuple[range, ...]:
        channel, place = self._without_channel(output)
        axes = zip(place, self.spatial_shape(x), self._sizes, strict=True)
        ranges = [range(i * side // count, ceil((i + 1) * side / count)) for i, side, count in axes]
        return self._with_channels(_only(channel), ranges)

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        # The engine gathers every window's cells, with room for the longest window.
        axes = zip(self.spatial_shape(x), self._sizes, strict=True)
        cells = size.output * prod(side // n + (2 if side % n else 0) for side, n in axes)
        saved, scratch = cells + 2 * size.output, 6 * cells
        return Footprint(size.output, saved, scratch, 2 * cells, saved + scratch)

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        words = "each output is the largest in its own window, and windows may overlap"
        return Formulas(words if max(self._sizes) > 1 else "", _TO_THE_LARGEST)


@dataclass(frozen=True)
class MaxPool1d(AlongSteps, MaxPool2d):
    """Shortens a sequence by keeping the largest value in each window.

    Formula: y[t, c] = max of x[t·stride + p, c]; p runs over the kernel
    Shapes: T×C → T′×C; a kernel of 2 halves T
    Use: After Conv1d.
    """


@dataclass(frozen=True)
class AvgPool1d(AlongSteps, AvgPool2d):
    """Shortens a sequence by keeping the mean of each window.

    Formula: y[t, c] = mean of x[t·stride + p, c]; p runs over the kernel
    Shapes: T×C → T′×C; a kernel of 2 halves T
    Use: To smooth a signal while shortening it.
    """


@dataclass(frozen=True)
class AdaptiveAvgPool1d(AlongSteps, AdaptiveAvgPool2d):
    """Averages a sequence down to a given length, whatever its own.

    Formula: y[0, c] = mean of x[t, c]
    Shapes: T×C → output_size×C
    Use: To sum up a sequence before a Linear layer.
    """


@dataclass(frozen=True)
class AdaptiveMaxPool1d(AlongSteps, AdaptiveMaxPool2d):
    """Shortens a sequence to a given length, whatever its own, by keeping the largest values.

    Formula: y[0, c] = max of x[t, c]
    Shapes: T×C → output_size×C
    Use: After Conv1d, to keep how strongly each pattern appears anywhere in a text.
    """


class Max(AxisReduction, MaximumLayer):
    """Keeps the largest value along one axis.

    Formula: y[c] = max of x[t, c]
    Shapes: any → the same without that axis
    Use: To sum up a sequence or a set of points by its strongest features.
    """

    aliases = ("amax", "maximum")
    is_rare = True
    method = "amax"

    def compared(self, x: TensorSpec, output: tuple[int, ...]) -> tuple[range, ...]:
        kept, axis = [_only(i) for i in output[: len(x.shape) - 1]], self.dim - 1
        return (*kept[:axis], range(x.shape[axis]), *kept[axis:])

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        return Footprint(size.output, backward=2.25 * size.input, keeps_output=True)

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        input, output = self._subscripts(x)
        backward = "each output's gradient goes back to the largest input, and equal ones share it"
        return Formulas(f"y{output} = max of x{input}", backward)


@dataclass(frozen=True)
class MaskedMean(Layer):
    """Averages the steps of a sequence, and leaves out its padding.

    Formula: y[c] = Σ w[t] · input[t, c]; w is 0 for padding, and equal for the other steps,
        with a sum of 1
    Shapes: steps×features, and the steps' ids → features
    Use: After Embedding, to sum up texts of any length. Wire in the ids that Embedding gets.
    """

    family = Family.POOLING
    stem = "pool"
    aliases = ("bag of words", "average", "text", "padding")
    inputs = ("input", "ids")
    takes_ids = True
    has_module = False
    is_weighted_sum = True
    fixed_formulas = Formulas(backward="∂L/∂input[t, c] = w[t] · ∂L/∂y[c]")

    padding_idx: int = setting(
        0, "Padding id", "Steps with this id are ignored.", limits=(0, 10**7)
    )

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        if x.vocab_size:
            message = f"needs numbers but gets token ids from {x.origin}. Insert Embedding."
            raise ShapeError(message, InsertLayers((Embedding(),)))
        require_sequence(x)
        if not (ids := others[0]).vocab_size or ids.shape != x.shape[:1]:
            needs = f"needs the {x.shape[0]} token ids of {x.origin} as ids"
            raise ShapeError(f"{needs}, but gets {ids.value_type.value}, {ids}.")
        return x.shape[1:]

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        weights = size.input / x.features
        return Footprint(size.output, weights, size.input, size.input, size.input + weights)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return ctx.lib.masked_mean(x, others[0] != self.padding_idx)
