"""Learned filters that slide over an image or a sequence."""

from dataclasses import dataclass, replace
from math import gcd, prod
from typing import Self

from playground.layers.base import Family, Shapes, TrainableLayer, nearest_divisor, weight_and_bias
from playground.layers.calls import ConstructorCall
from playground.layers.fixes import ReplaceLayer, ShapeError
from playground.layers.spatial import DILATION, KERNEL, PADDING, STRIDE, SpatialLayer
from playground.layers.tensor_spec import Shape, TensorSpec, format_shape
from playground.schema import setting

_MOST_PADDING = 255


@dataclass(frozen=True)
class Convolution(SpatialLayer, TrainableLayer):
    family = Family.CONVOLUTION

    out_channels: int | None = setting(
        8, "Channels", "The number of filters.", limits=(1, 16_384), automatic="as block input"
    )
    kernel_size: int = setting(3, "Kernel", KERNEL, limits=(1, 255))
    stride: int = setting(1, "Stride", STRIDE, limits=(1, 255))
    padding: int | None = setting(
        0, "Padding", PADDING, limits=(0, _MOST_PADDING), automatic="same"
    )
    bias: bool = setting(True, "Bias", "Add a learned constant to each channel.")
    dilation: int = setting(1, "Dilation", DILATION, limits=(1, 255))
    groups: int = setting(
        1, "Groups", "Split the channels into groups that do not mix.", limits=(1, 16_384)
    )

    def caption(self) -> str:
        channels = f" {self.out_channels}" if self.out_channels else ""
        stride = f" /{self.stride}" if self.stride > 1 else ""
        return f"{self.kind}{channels} · {format_shape((self.kernel_size,) * self.dims)}{stride}"

    def with_default_size(self, width: int) -> Self:
        return self if self.out_channels else replace(self, out_channels=min(width, 16_384))

    @property
    def effective_kernel_size(self) -> int:
        return self.dilation * (self.kernel_size - 1) + 1

    @property
    def effective_padding(self) -> int:
        return (self.effective_kernel_size - 1) // 2 if self.padding is None else self.padding

    def _channels(self, x: TensorSpec) -> tuple[int, int]:
        """In and out."""
        self.spatial_shape(x)
        assert self.out_channels
        if (common := gcd(x.features, self.out_channels)) % self.groups:
            groups = nearest_divisor(common, self.groups)
            raise ShapeError(
                f"cannot split both {x.features} channels from {x.origin} and its own "
                f"{self.out_channels} into {self.groups} groups.",
                ReplaceLayer(replace(self, groups=groups), f"Set Groups to {groups}"),
            )
        return x.features, self.out_channels

    def _call(self, x: TensorSpec, **own: int | str) -> ConstructorCall:
        return ConstructorCall.of(
            self.kind, *self._channels(x), kernel_size=self.kernel_size, stride=self.stride,
            padding=self.effective_padding, dilation=self.dilation, groups=self.groups, bias=self.bias, **own,
        )  # fmt: skip


@dataclass(frozen=True)
class Conv2d(Convolution):
    """Slides small learned filters over an image, giving one map of responses for each filter.

    Formula: y[o, i, j] = b[o] + Σ W[o, c, p, q] · x[c, i·stride + p, j·stride + q]
    Shapes: C×H×W → channels×H′×W′, where H′ = ⌊(H + 2·padding − kernel) / stride⌋ + 1
    Use: On images, where a pattern means the same wherever it is.
    """

    stem = "conv"

    padding_mode: str = setting(
        "zeros",
        "Border",
        "What the padding holds.",
        choices=("zeros", "reflect", "replicate", "circular"),
    )

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        extent = self.slide(
            x, self.effective_kernel_size, self.stride, self.effective_padding, _MOST_PADDING
        )
        room = min(self.spatial_shape(x)) - (self.padding_mode == "reflect")
        if self.padding_mode in ("reflect", "circular") and self.effective_padding > room:
            raise ShapeError(
                f"cannot {self.padding_mode.replace('circular', 'wrap')} {self.effective_padding} of {x}.",
                ReplaceLayer(replace(self, padding_mode="zeros"), "Pad with zeros"),
            )
        return self.joined(self._channels(x)[1], extent)

    def parameter_shapes(self, x: TensorSpec, /, *others: TensorSpec) -> Shapes:
        before, after = self._channels(x)
        return weight_and_bias(
            (after, before // self.groups, *[self.kernel_size] * self.dims), self.bias * after
        )

    def multiply_adds(self, x: TensorSpec, /, *others: TensorSpec) -> int:
        return prod(self.output_shape(x)) * prod(self.parameter_shapes(x)["weight"][1:])

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return self._call(x, padding_mode=self.padding_mode)


class Conv1d(Conv2d):
    """Slides small learned filters along the steps of a sequence.

    Formula: y[t, o] = b[o] + Σ W[o, c, p] · x[t·stride + p, c]
    Shapes: T×C → T′×channels, where T′ = ⌊(T + 2·padding − kernel) / stride⌋ + 1
    Use: For short patterns in signals or text. It is quicker than a recurrent layer.
    """

    dims = 1


@dataclass(frozen=True)
class ConvTranspose2d(Convolution):
    """A convolution run backwards: each input pixel stamps a learned filter onto the output.

    Formula: y[o, i, j] = b[o];
        y[o, i·stride + p − padding, j·stride + q − padding] += W[c, o, p, q] · x[c, i, j];
        places beyond the edges are left out
    Shapes: C×H×W → channels×H′×W′, where H′ = (H − 1)·stride + kernel − 2·padding + extra
    Use: To enlarge an image in a decoder. As it comes, it doubles height and width.
    """

    stem = "deconv"

    kernel_size: int = setting(4, "Kernel", KERNEL, limits=(1, 255))
    stride: int = setting(2, "Stride", "How much larger the output is.", limits=(1, 255))
    padding: int | None = setting(
        1, "Padding", "How much is cut from every side of the output.", limits=(0, _MOST_PADDING)
    )
    output_padding: int = setting(0, "Extra", "Added to one side of the output.", limits=(0, 254))

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        if self.output_padding >= max(self.stride, self.dilation):
            fix = ReplaceLayer(replace(self, output_padding=0), "Set Extra to 0")
            raise ShapeError("needs Extra to be less than its stride or its dilation.", fix)
        growth = self.effective_kernel_size - 2 * self.effective_padding + self.output_padding
        extent = tuple((size - 1) * self.stride + growth for size in self.spatial_shape(x))
        if min(extent) < 1:
            fix = ReplaceLayer(replace(self, padding=0), "Set Padding to 0")
            raise ShapeError(f"would cut away the whole of what it makes of {x}.", fix)
        return self.joined(self._channels(x)[1], extent)

    def parameter_shapes(self, x: TensorSpec, /, *others: TensorSpec) -> Shapes:
        before, after = self._channels(x)
        return weight_and_bias(
            (before, after // self.groups, *[self.kernel_size] * self.dims), self.bias * after
        )

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return self._call(x, output_padding=self.output_padding)


class ConvTranspose1d(ConvTranspose2d):
    """A 1-D convolution run backwards: each step stamps a learned filter onto the output.

    Formula: y[t, o] = b[o]; y[t·stride + p − padding, o] += W[c, o, p] · x[t, c];
        places beyond the edges are left out
    Shapes: T×C → T′×channels, where T′ = (T − 1)·stride + kernel − 2·padding + extra
    Use: To lengthen a sequence in a decoder.
    """

    dims = 1
