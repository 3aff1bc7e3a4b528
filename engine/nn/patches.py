"""Layers that rearrange images: into patches, or between channels and pixels."""

from engine._tensor import Tensor
from engine.nn import functional as F
from engine.nn.module import Module, listed_settings
from engine.ops.layers.images import Sizes


class _Windows(Module):
    """The settings that `Unfold` and `Fold` share."""

    def __init__(
        self, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
    ) -> None:
        super().__init__()
        self.kernel_size, self.dilation = kernel_size, dilation
        self.padding, self.stride = padding, stride

    def extra_repr(self) -> str:
        return listed_settings(self, "kernel_size", "dilation", "padding", "stride")


class Unfold(_Windows):
    """Copies each window of an image into a column, which turns a convolution into a product.

    Args:
        kernel_size, dilation, padding, stride: The window, as in `Conv2d`.

    Shape:
        Input: (N, C, H, W). Output: (N, C · cells of a window, windows). N may be left out.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)


class Fold(_Windows):
    """Puts the columns that `Unfold` gives back into an image. Where windows overlap, they add.

    Args:
        output_size: (H, W).
        kernel_size, dilation, padding, stride: The window, as in `Conv2d`.

    Shape:
        Input: (N, C · cells of a window, windows). Output: (N, C, H, W). N may be left out.
    """

    def __init__(
        self,
        output_size: Sizes,
        kernel_size: Sizes,
        dilation: Sizes = 1,
        padding: Sizes = 0,
        stride: Sizes = 1,
    ) -> None:
        super().__init__(kernel_size, dilation, padding, stride)
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.dilation, self.padding, self.stride
        return F.fold(input, self.output_size, *window)

    def extra_repr(self) -> str:
        return f"output_size={self.output_size}, {super().extra_repr()}"


class PixelShuffle(Module):
    """Enlarges an image r times, by spreading each r² channels over a block of r×r pixels.

    Args:
        upscale_factor: r.

    Shape:
        Input: (*, C · r², H, W). Output: (*, C, H · r, W · r).
    """

    def __init__(self, upscale_factor: int) -> None:
        super().__init__()
        self.upscale_factor = upscale_factor

    def forward(self, input: Tensor) -> Tensor:
        return F.pixel_shuffle(input, self.upscale_factor)

    def extra_repr(self) -> str:
        return f"upscale_factor={self.upscale_factor}"


class PixelUnshuffle(Module):
    """Shrinks an image r times, by turning each block of r×r pixels into r² channels.

    Args:
        downscale_factor: r.

    Shape:
        Input: (*, C, H · r, W · r). Output: (*, C · r², H, W).
    """

    def __init__(self, downscale_factor: int) -> None:
        super().__init__()
        self.downscale_factor = downscale_factor

    def forward(self, input: Tensor) -> Tensor:
        return F.pixel_unshuffle(input, self.downscale_factor)

    def extra_repr(self) -> str:
        return f"downscale_factor={self.downscale_factor}"


class ChannelShuffle(Module):
    """Interleaves groups of channels: with 2 groups, a b c d e f become a d b e c f.

    Args:
        groups: The number of groups. It must divide C.

    Shape:
        Input: (N, C, *). Output: the same.
    """

    def __init__(self, groups: int) -> None:
        super().__init__()
        self.groups = groups

    def forward(self, input: Tensor) -> Tensor:
        return F.channel_shuffle(input, self.groups)

    def extra_repr(self) -> str:
        return f"groups={self.groups}"
