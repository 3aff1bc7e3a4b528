"""Rearranging images: into the patches under a sliding window, or between channels and pixels."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING

from engine import shapes
from engine.autograd.op import Op, with_settings
from engine.backend import Array, ArrayModule
from engine.kernels.windows import Window
from engine.ops.conversion import memory_format
from engine.ops.layers.images import Sizes, as_images, check_fit, check_input, make_window
from engine.shapes import Shape

if TYPE_CHECKING:
    from engine import Tensor


@with_settings
class Patches(Op):
    """Copies out every window: (N, C, H, W) to (N, C, cells of a window, rows, columns)."""

    window: Window

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        self.size = x.shape[2:]
        return xp.stack(self.window.cells(self.window.pad(x), self.window.positions(self.size)), 2)

    def backward(self, grad: Tensor) -> Tensor:
        return OverlapAdd(self.window, self.size)(grad)


@with_settings
class OverlapAdd(Op):
    """The transpose of `Patches`: adds every window into its place in images of `size`."""

    window: Window
    size: Shape

    def forward(self, xp: ArrayModule, patches: Array) -> Array:
        padded = xp.zeros(patches.shape[:2] + self.window.padded_size(self.size), patches.dtype)
        for index, cell in enumerate(self.window.cells(padded, patches.shape[3:])):
            cell += patches[:, :, index]
        return self.window.interior(padded, self.size)

    def backward(self, grad: Tensor) -> Tensor:
        return Patches(self.window)(grad)


def unfold(
    input: Tensor, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Tensor:
    """Copy each window of an image into a column, which turns a convolution into a product.

    Args:
        kernel_size, dilation, padding, stride: The window, as in `conv2d`.

    Shape:
        Input: (N, C, H, W). Output: (N, C · cells of a window, windows). N may be left out.
    """
    check_input("unfold", 2, input)
    window = make_window("unfold", 2, kernel_size, stride, padding, dilation)
    check_fit("unfold", 2, window, input.shape[-2:])
    columns = Patches(window)(as_images(2, input)).flatten(3).flatten(1, 2)
    return columns if input.ndim == 4 else columns[0]


def fold(
    input: Tensor,
    output_size: Sizes,
    kernel_size: Sizes,
    dilation: Sizes = 1,
    padding: Sizes = 0,
    stride: Sizes = 1,
) -> Tensor:
    """Put the columns that `unfold` gives back into an image. Where windows overlap, they add up.

    Args:
        output_size: (H, W).
        kernel_size, dilation, padding, stride: The window, as in `conv2d`.

    Shape:
        Input: (N, C · cells of a window, windows). Output: (N, C, H, W). N may be left out.
    """
    window = make_window("fold", 2, kernel_size, stride, padding, dilation)
    size = shapes.ntuple("fold", "output_size", output_size, 2, minimum=1)
    check_fit("fold", 2, window, size)
    cells, positions = prod(window.kernel), window.positions(size)
    if input.ndim not in (2, 3) or input.shape[-2] % cells or input.shape[-1] != prod(positions):
        raise RuntimeError(
            f"fold needs an input of (N, C · {cells}, {prod(positions)}) for this window and an "
            f"output of {size}, but got {tuple(input.shape)}."
        )
    columns = input if input.ndim == 3 else input[None]
    patches = columns.reshape(len(columns), columns.shape[1] // cells, cells, *positions)
    images = OverlapAdd(window, size)(patches)
    return images if input.ndim == 3 else images[0]


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Enlarge an image r times, by spreading each r² channels over a block of r×r pixels.

    Shape:
        Input: (*, C · r², H, W). Output: (*, C, H · r, W · r).
    """
    r = upscale_factor
    if input.ndim < 3 or r < 1 or input.shape[-3] % r**2:
        raise RuntimeError(
            f"pixel_shuffle needs a positive factor r and an input of (*, C · r², H, W), but got "
            f"{r} and {tuple(input.shape)}."
        )
    *batch, channels, height, width = input.shape
    blocks = input.reshape(prod(batch) * channels // r**2, r, r, height, width)
    pixels = blocks.permute(0, 3, 1, 4, 2).clone(memory_format=memory_format.contiguous_format)
    return pixels.view(*batch, channels // r**2, height * r, width * r)


def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """Undo `pixel_shuffle`: shrink an image r times, by turning r×r pixels into r² channels.

    Shape:
        Input: (*, C, H · r, W · r). Output: (*, C · r², H, W).
    """
    r = downscale_factor
    if input.ndim < 3 or r < 1 or input.shape[-2] % r or input.shape[-1] % r:
        raise RuntimeError(
            f"pixel_unshuffle needs a positive factor r and an input of (*, C, H · r, W · r), but "
            f"got {r} and {tuple(input.shape)}."
        )
    *batch, channels, height, width = input.shape
    pixels = input.reshape(prod(batch) * channels, height // r, r, width // r, r)
    blocks = pixels.permute(0, 2, 4, 1, 3).clone(memory_format=memory_format.contiguous_format)
    return blocks.view(*batch, channels * r**2, height // r, width // r)


def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    """Interleave groups of channels of (N, C, *): with 2 groups, a b c d e f become a d b e c f."""
    if input.ndim < 3 or groups < 1 or input.shape[1] % groups:
        raise RuntimeError(
            f"channel_shuffle needs an input of (N, C, *) whose channels form {groups} equal "
            f"groups, but got {tuple(input.shape)}."
        )
    grouped = input.unflatten(1, (groups, input.shape[1] // groups))
    return (
        grouped.transpose(1, 2)
        .clone(memory_format=memory_format.contiguous_format)
        .view(input.shape)
    )
