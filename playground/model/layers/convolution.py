"""Learned filters that slide over an image or a sequence."""

from dataclasses import dataclass, replace
from math import gcd, prod
from typing import Self

from playground.model.calls import Call
from playground.model.layers.base import Family, Learned, Shapes, biased, nearest_divisor
from playground.model.layers.misfit import Become, Misfit
from playground.model.layers.signal import Shape, Signal, format_shape
from playground.model.layers.windows import DILATION, KERNEL, PADDING, STRIDE, Spatial
from playground.schema import setting

_MOST_PADDING = 255


@dataclass(frozen=True)
class Filters(Spatial, Learned):
    family = Family.CONVOLUTION

    channels: int | None = setting(
        8, "Channels", "The number of filters.", limits=(1, 16_384), automatic="as block input"
    )
    kernel: int = setting(3, "Kernel", KERNEL, limits=(1, 255))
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
        channels = f" {self.channels}" if self.channels else ""
        stride = f" /{self.stride}" if self.stride > 1 else ""
        return f"{self.kind}{channels} · {format_shape((self.kernel,) * self.dims)}{stride}"

    def sized(self, width: int) -> Self:
        return self if self.channels else replace(self, channels=min(width, 16_384))

    @property
    def span(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    @property
    def margin(self) -> int:
        return (self.span - 1) // 2 if self.padding is None else self.padding

    def _channels(self, x: Signal) -> tuple[int, int]:
        """In and out."""
        self.extent(x)
        assert self.channels
        if (common := gcd(x.features, self.channels)) % self.groups:
            groups = nearest_divisor(common, self.groups)
            raise Misfit(
                f"cannot split both {x.features} channels from {x.origin} and its own "
                f"{self.channels} into {self.groups} groups.",
                Become(replace(self, groups=groups), f"Set Groups to {groups}"),
            )
        return x.features, self.channels

    def _call(self, x: Signal, **own: int | str) -> Call:
        return Call.of(
            self.kind, *self._channels(x), kernel_size=self.kernel, stride=self.stride,
            padding=self.margin, dilation=self.dilation, groups=self.groups, bias=self.bias, **own,
        )  # fmt: skip


@dataclass(frozen=True)
class Conv2d(Filters):
    """Slides small learned filters over an image, giving one map of responses for each filter.

    Formula: y[o, i, j] = b[o] + Σ W[o, c, p, q] · x[c, i·stride + p, j·stride + q]
    Shapes: C×H×W → channels×H′×W′, where H′ = ⌊(H + 2·padding − kernel) / stride⌋ + 1
    Use: On images, where a pattern means the same wherever it is.
    """

    stem = "conv"

    border: str = setting(
        "zeros",
        "Border",
        "What the padding holds.",
        choices=("zeros", "reflect", "replicate", "circular"),
    )

    def shape(self, x: Signal, /, *others: Signal) -> Shape:
        extent = self.slide(x, self.span, self.stride, self.margin, _MOST_PADDING)
        room = min(self.extent(x)) - (self.border == "reflect")
        if self.border in ("reflect", "circular") and self.margin > room:
            raise Misfit(
                f"cannot {self.border.replace('circular', 'wrap')} {self.margin} of {x}.",
                Become(replace(self, border="zeros"), "Pad with zeros"),
            )
        return self.joined(self._channels(x)[1], extent)

    def parameters(self, x: Signal, /, *others: Signal) -> Shapes:
        before, after = self._channels(x)
        return biased((after, before // self.groups, *[self.kernel] * self.dims), self.bias * after)

    def multiply_adds(self, x: Signal, /, *others: Signal) -> int:
        return prod(self.shape(x)) * prod(self.parameters(x)["weight"][1:])

    def call(self, x: Signal, /, *others: Signal) -> Call:
        return self._call(x, padding_mode=self.border)


class Conv1d(Conv2d):
    """Slides small learned filters along the steps of a sequence.

    Formula: y[t, o] = b[o] + Σ W[o, c, p] · x[t·stride + p, c]
    Shapes: T×C → T′×channels, where T′ = ⌊(T + 2·padding − kernel) / stride⌋ + 1
    Use: For short patterns in signals or text. It is quicker than a recurrent layer.
    """

    dims = 1


@dataclass(frozen=True)
class ConvTranspose2d(Filters):
    """A convolution run backwards: each input pixel stamps a learned filter onto the output.

    Formula: y[o, i, j] = b[o];
        y[o, i·stride + p − padding, j·stride + q − padding] += W[c, o, p, q] · x[c, i, j];
        places beyond the edges are left out
    Shapes: C×H×W → channels×H′×W′, where H′ = (H − 1)·stride + kernel − 2·padding + extra
    Use: To enlarge an image in a decoder. As it comes, it doubles height and width.
    """

    stem = "deconv"

    kernel: int = setting(4, "Kernel", KERNEL, limits=(1, 255))
    stride: int = setting(2, "Stride", "How much larger the output is.", limits=(1, 255))
    padding: int | None = setting(
        1, "Padding", "How much is cut from every side of the output.", limits=(0, _MOST_PADDING)
    )
    extra: int = setting(0, "Extra", "Added to one side of the output.", limits=(0, 254))

    def shape(self, x: Signal, /, *others: Signal) -> Shape:
        if self.extra >= max(self.stride, self.dilation):
            fix = Become(replace(self, extra=0), "Set Extra to 0")
            raise Misfit("needs Extra to be less than its stride or its dilation.", fix)
        growth = self.span - 2 * self.margin + self.extra
        extent = tuple((size - 1) * self.stride + growth for size in self.extent(x))
        if min(extent) < 1:
            fix = Become(replace(self, padding=0), "Set Padding to 0")
            raise Misfit(f"would cut away the whole of what it makes of {x}.", fix)
        return self.joined(self._channels(x)[1], extent)

    def parameters(self, x: Signal, /, *others: Signal) -> Shapes:
        before, after = self._channels(x)
        return biased((before, after // self.groups, *[self.kernel] * self.dims), self.bias * after)

    def call(self, x: Signal, /, *others: Signal) -> Call:
        return self._call(x, output_padding=self.extra)


class ConvTranspose1d(ConvTranspose2d):
    """A 1-D convolution run backwards: each step stamps a learned filter onto the output.

    Formula: y[t, o] = b[o]; y[t·stride + p − padding, o] += W[c, o, p] · x[t, c];
        places beyond the edges are left out
    Shapes: T×C → T′×channels, where T′ = (T − 1)·stride + kernel − 2·padding + extra
    Use: To lengthen a sequence in a decoder.
    """

    dims = 1
