"""Learned filters that slide over an image or a sequence."""

from dataclasses import dataclass, replace
from math import gcd, prod
from typing import Self

from engine.kernels.rowwise import Workspace
from engine.kernels.windows import Window
from engine.kernels.workspace import convolution_workspace
from playground.layers.base import (
    Family,
    ShapeError,
    Shapes,
    TensorSpec,
    TrainableLayer,
    weight_and_bias,
)
from playground.layers.calls import ConstructorCall
from playground.layers.fixes import ReplaceLayer, change_setting
from playground.layers.footprints import BatchBytes, Footprint
from playground.layers.formulas import (
    NO_PADDING_NOTE,
    PADDING_NOTES,
    Formulas,
    brackets,
    join_lines,
)
from playground.layers.shapes import Shape, format_shape, nearest_divisor
from playground.layers.spatial import (
    KERNEL_HELP,
    MAX_KERNEL,
    MAX_PADDING,
    PADDING_HELP,
    STRIDE_HELP,
    AlongSteps,
    WindowLayer,
    max_padding,
)
from playground.schema import setting

_MAX_CHANNELS = 16_384


@dataclass(frozen=True)
class ConvolutionLayer(WindowLayer, TrainableLayer, abstract=True):
    """The base of convolutions and transposed convolutions."""

    family = Family.CONVOLUTION

    out_channels: int | None = setting(
        8, "Output channels", "The number of filters.", limits=(1, _MAX_CHANNELS),
        automatic="as block input",
    )  # fmt: skip
    kernel_size: int = setting(3, "Kernel size", KERNEL_HELP, limits=(1, MAX_KERNEL))
    stride: int = setting(1, "Stride", STRIDE_HELP, limits=(1, MAX_KERNEL))
    padding: int | None = setting(
        0, "Padding", PADDING_HELP, limits=(0, MAX_PADDING), automatic="same"
    )
    bias: bool = setting(True, "Bias", "Add a learned constant to each channel.")
    dilation: int = setting(
        1, "Dilation", "The distance between the window's cells.", limits=(1, 255)
    )
    groups: int = setting(
        1, "Groups", "Split the channels into groups that do not mix.", limits=(1, _MAX_CHANNELS)
    )

    def caption(self) -> str:
        channels = f" {self.out_channels}" if self.out_channels else ""
        strides = dict.fromkeys(self.window.stride[-self.dims :])
        stride = f" /{format_shape(tuple(strides))}" if max(strides) > 1 else ""
        return f"{self.kind}{channels} · {format_shape(self.kernel_shape)}{stride}"

    def with_default_size(self, width: int) -> Self:
        return replace(self, out_channels=self.out_channels or min(width, _MAX_CHANNELS))

    @property
    def same_padding(self) -> Shape:
        """The padding of the height and the width that keeps their sizes, if the kernel is odd."""
        kernel = self._pair(self.kernel_size, self.kernel_width)
        return tuple(self.dilation * (size - 1) // 2 for size in kernel)

    def with_same_padding(self) -> Self:
        padded = replace(self, padding=None)
        return padded if self.padding_width is None else replace(padded, padding_width=None)

    @property
    def window(self) -> Window:
        padding = self.same_padding if self.padding is None else self._pair(self.padding, None, 0)
        return Window(
            self._pair(self.kernel_size, self.kernel_width),
            self._pair(self.stride, self.stride_width),
            padding if self.padding_width is None else (padding[0], self.padding_width),
            self._pair(self.dilation, None),
        )

    def _channels(self, x: TensorSpec) -> tuple[int, int]:
        """The numbers of input and output channels. Raises `ShapeError` if groups do not fit."""
        self.spatial_shape(x)
        assert self.out_channels
        if (common := gcd(x.features, self.out_channels)) % self.groups:
            raise ShapeError(
                f"cannot split both {x.features} channels from {x.origin} and its own "
                f"{self.out_channels} into {self.groups} groups.",
                change_setting(self, "groups", nearest_divisor(common, self.groups)),
            )
        return x.features, self.out_channels

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        kernel, stride, padding = map(self._argument, self.window[:3])
        return self._call(*self._channels(x), kernel_size=kernel, stride=stride, padding=padding)

    def _workspace(self, batch: int, source: TensorSpec, channels: int) -> Workspace:
        """The temporary memory of the kernels that convolve `source` to so many channels."""
        images = (batch, source.features, *self._image_size(source))
        return convolution_workspace(images, channels, self.window, self.groups)


@dataclass(frozen=True)
class Conv2d(ConvolutionLayer):
    """Slides small learned filters over an image, giving one feature map for each filter.

    Formula: y[o, i, j] = b[o] + Σ W[o, c, p, q] · x[c, i·stride + p, j·stride + q]
    Shapes: C×H×W → out_channels×H′×W′, where H′ = ⌊(H + 2·padding − kernel_size) / stride⌋ + 1
    Use: On images, where a pattern means the same wherever it is.
    """

    stem = "conv"
    aliases = ("convolution", "convolutional")

    padding_mode: str = setting(
        "zeros", "Padding mode", "What the padding holds.", choices=tuple(PADDING_NOTES)
    )

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        mode, sizes = self.padding_mode, self._window_counts(x, (MAX_PADDING, MAX_PADDING))
        for padding, side in zip(self.window.padding, self._image_size(x), strict=True):
            if padding > max_padding(mode, side):
                raise ShapeError(
                    f"cannot {mode.replace('circular', 'wrap')} {padding} of {x}.",
                    ReplaceLayer(replace(self, padding_mode="zeros"), "Pad with zeros"),
                )
        return self._with_channels(self._channels(x)[1], sizes)

    def parameter_shapes(self, x: TensorSpec, *others: TensorSpec) -> Shapes:
        inputs, outputs = self._channels(x)
        return weight_and_bias((outputs, inputs // self.groups, *self.kernel_shape), self.bias)

    def multiply_adds(self, x: TensorSpec, *others: TensorSpec) -> int:
        return prod(self.output_shape(x)) * prod(self.parameter_shapes(x)["weight"][1:])

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        work = self._workspace(size.samples, x, self._channels(x)[1])
        # Any mode but zeros pads each axis in turn, and every padded copy is saved.
        copies = 0 if self.padding_mode == "zeros" else self.dims
        padded = copies * size.input * self._padding_growth(x)
        backward = size.input + max(work.input_gradient, work.weight_gradient)
        inference = work.convolve + padded / self.dims
        return Footprint(size.output, padded, work.convolve, backward, inference)

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        position, cell = self._window_subscripts()
        inputs, outputs = (count // self.groups for count in self._channels(x))
        c = f"c + {inputs}·⌊o / {outputs}⌋" if self.groups > 1 else "c"
        w = "W" + brackets("o", "c", *"pq"[: self.dims])
        bias = f"∂L/∂b[o] = Σ ∂L/∂y{position('o', 'n')}" if self.bias else ""
        return Formulas(
            f"y{position('o')} = {'b[o] + ' if self.bias else ''}Σ {w} · x{cell(c)}",
            f"∂L/∂x{cell(c)} += ∂L/∂y{position('o')} · {w}",
            join_lines(f"∂L/∂{w} = Σ ∂L/∂y{position('o', 'n')} · x{cell(c, 'n')}", bias),
            PADDING_NOTES[self.padding_mode] if any(self.window.padding) else "",
        )


@dataclass(frozen=True)
class Conv1d(AlongSteps, Conv2d):
    """Slides small learned filters along the steps of a sequence.

    Formula: y[t, o] = b[o] + Σ W[o, c, p] · x[t·stride + p, c]
    Shapes: T×C → T′×out_channels, where T′ = ⌊(T + 2·padding − kernel_size) / stride⌋ + 1
    Use: For short patterns in signals or text. It is quicker than a recurrent layer.
    """


@dataclass(frozen=True)
class ConvTranspose2d(ConvolutionLayer):
    """A convolution run backwards: each input pixel stamps a learned filter onto the output.

    Formula: y[o, i, j] = b[o];
        y[o, i·stride + p − padding, j·stride + q − padding] += W[c, o, p, q] · x[c, i, j];
        places beyond the edges are left out
    Shapes: C×H×W → out_channels×H′×W′,
        where H′ = (H − 1)·stride + kernel_size − 2·padding + output_padding
    Use: To enlarge an image in a decoder. With the default settings it doubles height and width.
    """

    stem = "deconv"
    aliases = ("transposed convolution", "deconvolution")

    kernel_size: int = setting(4, "Kernel size", KERNEL_HELP, limits=(1, MAX_KERNEL))
    stride: int = setting(2, "Stride", "How much larger the output is.", limits=(1, MAX_KERNEL))
    padding: int | None = setting(
        1, "Padding", "How much is cut from every side of the output.", limits=(0, MAX_PADDING)
    )
    output_padding: int = setting(
        0, "Output padding", "How much is added to one side of the output.", limits=(0, 254)
    )

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        window, axes = self.window, range(2 - self.dims, 2)
        if self.output_padding >= max(min(window.stride[-self.dims :]), self.dilation):
            message = "needs Output padding to be less than its stride or its dilation."
            raise ShapeError(message, change_setting(self, "output_padding", 0))
        sizes = [
            window.min_input_size(i, self._image_size(x)[i]) + self.output_padding for i in axes
        ]
        if min(sizes) < 1:
            name = self._padding_setting(axes[sizes.index(min(sizes))])
            message = f"would cut away the whole of what it makes of {x}."
            raise ShapeError(message, change_setting(self, name, 0))
        return self._with_channels(self._channels(x)[1], sizes)

    def parameter_shapes(self, x: TensorSpec, *others: TensorSpec) -> Shapes:
        inputs, outputs = self._channels(x)
        shapes: Shapes = {"weight": (inputs, outputs // self.groups, *self.kernel_shape)}
        return shapes | ({"bias": (outputs,)} if self.bias else {})

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        work = self._workspace(size.samples, TensorSpec(self.output_shape(x)), x.features)
        forward = max(work.input_gradient, size.output if self.bias else 0)
        backward = size.input + max(work.convolve, work.weight_gradient)
        return Footprint(size.output, 0, forward, backward, forward)

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        position, cell = self._window_subscripts()
        inputs, outputs = (count // self.groups for count in self._channels(x))
        o = f"o + {outputs}·⌊c / {inputs}⌋" if self.groups > 1 else "o"
        w = "W" + brackets("c", "o", *"pq"[: self.dims])
        start = f"y{position('o')} = b[o]" if self.bias else ""
        bias = f"∂L/∂b[o] = Σ ∂L/∂y{position('o', 'n')}" if self.bias else ""
        return Formulas(
            join_lines(start, f"y{cell(o)} += {w} · x{position('c')}"),
            f"∂L/∂x{position('c')} = Σ ∂L/∂y{cell(o)} · {w}",
            join_lines(f"∂L/∂{w} = Σ ∂L/∂y{cell(o, 'n')} · x{position('c', 'n')}", bias),
            NO_PADDING_NOTE if any(self.window.padding) else "",
        )


@dataclass(frozen=True)
class ConvTranspose1d(AlongSteps, ConvTranspose2d):
    """A 1-D convolution run backwards: each step stamps a learned filter onto the output.

    Formula: y[t, o] = b[o]; y[t·stride + p − padding, o] += W[c, o, p] · x[t, c];
        places beyond the edges are left out
    Shapes: T×C → T′×out_channels,
        where T′ = (T − 1)·stride + kernel_size − 2·padding + output_padding
    Use: To lengthen a sequence in a decoder.
    """
