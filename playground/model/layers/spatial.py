"""Layers that slide a window over an image: convolution and pooling."""

from dataclasses import dataclass

from playground.model.layers.base import Call, Family, Layer, Misfit, Shape, Signal, changed
from playground.schema import setting

_KERNEL = "The side of the square window, in pixels."
_STRIDE = "How far the window moves between outputs."
_PADDING = "Pixels added on every side of the input."


def _slide(x: Signal, kernel: int, stride: int, padding: int) -> Shape:
    """The output's height and width: ⌊(size + 2·padding − kernel) / stride⌋ + 1."""
    if len(x.shape) != 3:
        raise Misfit(
            f"needs an image (channels×height×width) but gets {x}. "
            "Move it before Flatten and Linear."
        )
    if min(x.shape[1:]) + 2 * padding < kernel:
        raise Misfit(
            f"has a {kernel}×{kernel} kernel but gets only {x}. "
            "Use a smaller kernel, add padding, or pool less before it."
        )
    return tuple((size + 2 * padding - kernel) // stride + 1 for size in x.shape[1:])


@dataclass(frozen=True)
class Conv2d(Layer):
    """Slides small learned filters over an image, giving one map of responses per filter."""

    family = Family.CONVOLUTION
    stem = "conv"

    channels: int = setting(8, "Channels", "The number of filters.", limits=(1, 16_384))
    kernel: int = setting(3, "Kernel", _KERNEL, limits=(1, 255))
    stride: int = setting(1, "Stride", _STRIDE, limits=(1, 255))
    padding: int = setting(0, "Padding", _PADDING, limits=(0, 255))
    bias: bool = setting(True, "Bias", "Add a learned constant to each channel.")

    def caption(self) -> str:
        return f"Conv2d {self.channels} · {self.kernel}×{self.kernel}"

    def output(self, x: Signal) -> Signal:
        return Signal((self.channels, *_slide(x, self.kernel, self.stride, self.padding)))

    def parameters(self, x: Signal) -> dict[str, Shape]:
        weight: dict[str, Shape] = {"weight": (self.channels, x.shape[0], self.kernel, self.kernel)}
        return weight | {"bias": (self.channels,)} if self.bias else weight

    def call(self, x: Signal) -> Call:
        rest = changed(stride=(self.stride, 1), padding=(self.padding, 0), bias=(self.bias, True))
        return Call("Conv2d", (x.shape[0], self.channels), {"kernel_size": self.kernel} | rest)


@dataclass(frozen=True)
class _Pool2d(Layer):
    family = Family.POOLING
    stem = "pool"

    kernel: int = setting(2, "Kernel", _KERNEL, limits=(1, 255))
    stride: int | None = setting(None, "Stride", _STRIDE, limits=(1, 255), automatic="kernel")
    padding: int = setting(0, "Padding", _PADDING, limits=(0, 127))

    def caption(self) -> str:
        return f"{self.kind} {self.kernel}"

    def output(self, x: Signal) -> Signal:
        if self.padding > self.kernel // 2:
            raise Misfit(
                f"can be padded by at most half its kernel. Set Padding to {self.kernel // 2}."
            )
        size = _slide(x, self.kernel, self.stride or self.kernel, self.padding)
        return Signal((x.shape[0], *size))

    def call(self, x: Signal) -> Call:
        stride = self.stride or self.kernel
        rest = changed(stride=(stride, self.kernel), padding=(self.padding, 0))
        return Call(self.kind, (self.kernel,), rest)


@dataclass(frozen=True)
class MaxPool2d(_Pool2d):
    """Shrinks an image by keeping the largest value in each window."""


@dataclass(frozen=True)
class AvgPool2d(_Pool2d):
    """Shrinks an image by keeping the mean of each window."""
