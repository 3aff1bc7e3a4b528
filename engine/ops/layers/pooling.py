"""Pooling. Once the maxima are located it is linear, so its backward is its transpose.

The stride is the kernel's size unless it is given. With `ceil_mode`, a last window may overhang.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import TYPE_CHECKING, Any, TypeAlias

import engine
from engine import backend, dtypes, shapes
from engine.autograd.graph import wrap
from engine.autograd.op import Op, with_settings
from engine.autograd.tracing import traceable
from engine.backend import Array, ArrayModule, DeviceLike
from engine.kernels import choice
from engine.kernels.pooling import argmax_indices, gather_argmax
from engine.kernels.windows import Window
from engine.ops.indexing import Index
from engine.ops.layers.images import (
    Sizes,
    as_images,
    check_fit,
    check_input,
    make_window,
    squeeze_like,
)
from engine.ops.reduction import require_floating
from engine.ops.selection import where
from engine.shapes import Shape

if TYPE_CHECKING:
    from engine import Tensor

OutputSize: TypeAlias = int | Sequence[int | None]
"""None keeps the input's size in that dimension."""


@with_settings
class _Pool(Op):
    """The settings that a pooling op and its transpose share."""

    window: Window
    size: Shape
    """The height and width of the images before pooling."""
    memo: Array = None
    """What `forward` saves for `backward`: for max pooling, the index of each window's maximum.

    Sum pooling saves a tiny empty array. Either way, the gradient takes this array's memory order.
    """

    def kernels(self, operand: Array) -> Any:
        return choice.pooling(operand, self.size, self.window)


@with_settings
class MaxPool(_Pool):
    """The maximum of each window. Given a `memo`, it picks those elements instead."""

    return_indices: bool = False

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        if self.memo is not None:
            return gather_argmax(x, self.memo, self.window)
        is_recorded = bool(self.edges)
        y, self.memo = self.kernels(x).maximum(x, self.window, self.return_indices or is_recorded)
        return y

    def backward(self, grad: Tensor) -> Tensor:
        return MaxPoolGrad(self.window, self.size, self.saved_memo())(grad)


class MaxPoolGrad(_Pool):
    """Sends each window's gradient to the element that was its maximum."""

    def forward(self, xp: ArrayModule, dy: Array) -> Array:
        return self.kernels(dy).unpool(dy, self.memo, self.window, self.size, argmax=self.memo)

    def backward(self, grad: Tensor) -> Tensor:
        return MaxPool(self.window, self.size, self.saved_memo())(grad)


class SumPool(_Pool):
    """The sum of each window, which average pooling then divides."""

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        self.memo = xp.empty_like(x, shape=(2, 2, 2, 2))  # Only its memory order is wanted.
        return self.kernels(x).window_sums(x, self.window)

    def backward(self, grad: Tensor) -> Tensor:
        return SumPoolGrad(self.window, self.size, self.saved_memo())(grad)


class SumPoolGrad(_Pool):
    """Sends each window's gradient to all of its elements."""

    def forward(self, xp: ArrayModule, dy: Array) -> Array:
        return self.kernels(dy).unpool(dy, self.memo, self.window, self.size)

    def backward(self, grad: Tensor) -> Tensor:
        return SumPool(self.window, self.size)(grad)


def pooling_window(
    op: str,
    dims: int,
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
) -> Window:
    """Check the settings against the input, and return the window that they describe."""
    check_input(op, dims, input)
    steps = kernel_size if stride is None or stride in ((), []) else stride
    window = make_window(op, dims, kernel_size, steps, padding, dilation, ceil_mode)
    if any(pad > size // 2 for pad, size in zip(window.padding, window.kernel, strict=True)):
        raise RuntimeError(
            f"{op} can pad by at most half of its kernel, {kernel_size}, not by {padding}."
        )
    check_fit(op, dims, window, (1,) * (2 - dims) + input._array.shape[-dims:])
    return window


def _max_pool(
    dims: int,
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
    return_indices: bool,
) -> Tensor | tuple[Tensor, Tensor]:
    window = pooling_window(
        f"max_pool{dims}d", dims, input, kernel_size, stride, padding, dilation, ceil_mode
    )
    images = as_images(dims, input)
    size = images._array.shape[2:]
    pool = MaxPool(window, size, return_indices=return_indices)
    values = squeeze_like(dims, input, pool(images))
    if not return_indices:
        return values
    return values, squeeze_like(dims, input, wrap(argmax_indices(pool.memo, window, size)))


@traceable
def max_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Max pooling: keep the largest value in each window of a signal.

    Args:
        kernel_size: The size of a window.
        stride: The step from one window to the next. By default, `kernel_size`.
        padding: The amount of −inf added to each side, at most half of `kernel_size`.
        dilation: The spacing between the elements of a window.
        ceil_mode: Whether to round the output size up, so that a last window may overhang.
        return_indices: Whether to return (values, indices), with the position of each maximum.

    Shape:
        Input: (N, C, L). Output: (N, C, L_out). N may be left out.
        L_out = ⌊(L + 2·padding − dilation·(kernel_size − 1) − 1) / stride⌋ + 1.
    """
    return _max_pool(1, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


@traceable
def max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Max pooling: keep the largest value in each window of an image.

    Each size is one number, or a pair for the height and the width.

    Args:
        kernel_size: The size of a window.
        stride: The step from one window to the next. By default, `kernel_size`.
        padding: The amount of −inf added to each side, at most half of `kernel_size`.
        dilation: The spacing between the elements of a window.
        ceil_mode: Whether to round the output size up, so that a last window may overhang.
        return_indices: Whether to return (values, indices), with each index as row · W + column.

    Shape:
        Input: (N, C, H, W). Output: (N, C, H_out, W_out). N may be left out.
        H_out = ⌊(H + 2·padding − dilation·(kernel_size − 1) − 1) / stride⌋ + 1; W_out likewise.
    """
    return _max_pool(2, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def window_sizes(images: Tensor, window: Window, count_include_pad: bool) -> Tensor | int:
    """How many cells of each window count. Those that overhang the padding never do."""
    if not window.ceil_mode and (count_include_pad or not any(window.padding)):
        return prod(window.kernel)
    xp, size, lengths = backend.module_of(images._array), images.shape[2:], []
    for dim, count in enumerate(window.positions(size)):
        margin = window.padding[dim] if count_include_pad else 0
        starts = window.starts(xp, dim, count)
        stops = xp.minimum(starts + window.kernel[dim], size[dim] + margin)
        lengths.append(stops - xp.maximum(starts, -margin))
    return wrap(xp.outer(*lengths))


def average(totals: Tensor, divisor: Tensor | int) -> Tensor:
    """Divide the windows' sums. As in PyTorch, integers stay integers."""
    if totals.is_floating_point():
        return totals / divisor
    return totals.div(divisor, rounding_mode="trunc")


def check_averaging(op: str, input: Tensor, divisor_override: int | None) -> None:
    if divisor_override == 0:
        raise RuntimeError(f"{op} cannot divide by a divisor_override of 0.")
    if input.dtype is not dtypes.int64:
        require_floating(op, input)


def _avg_pool(
    dims: int,
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None = None,
) -> Tensor:
    op = f"avg_pool{dims}d"
    check_averaging(op, input, divisor_override)
    window = pooling_window(op, dims, input, kernel_size, stride, padding, 1, ceil_mode)
    images = as_images(dims, input)
    totals = SumPool(window, images._array.shape[2:])(images)
    divisor = divisor_override or window_sizes(images, window, count_include_pad)
    return squeeze_like(dims, input, average(totals, divisor))


@traceable
def avg_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """Average pooling: keep the mean of each window of a signal.

    Args:
        kernel_size: The size of a window.
        stride: The step from one window to the next. By default, `kernel_size`.
        padding: The number of zeros added to each side, at most half of `kernel_size`.
        ceil_mode: Whether to round the output size up, so that a last window may overhang.
        count_include_pad: Whether the padding counts in a window's size.

    Shape:
        Input: (N, C, L). Output: (N, C, L_out). N may be left out.
        L_out = ⌊(L + 2·padding − kernel_size) / stride⌋ + 1.
    """
    return _avg_pool(1, input, kernel_size, stride, padding, ceil_mode, count_include_pad)


@traceable
def avg_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """Average pooling: keep the mean of each window of an image.

    Each size is one number, or a pair for the height and the width.

    Args:
        kernel_size: The size of a window.
        stride: The step from one window to the next. By default, `kernel_size`.
        padding: The number of zeros added to each side, at most half of `kernel_size`.
        ceil_mode: Whether to round the output size up, so that a last window may overhang.
        count_include_pad: Whether the padding counts in a window's size.
        divisor_override: A number to divide each window's sum by, instead of its size.

    Shape:
        Input: (N, C, H, W). Output: (N, C, H_out, W_out). N may be left out.
        H_out = ⌊(H + 2·padding − kernel_size) / stride⌋ + 1; W_out likewise.
    """
    return _avg_pool(
        2, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )


def adaptive_size(op: str, dims: int, input: Tensor, output_size: OutputSize) -> Shape:
    """Check an adaptive pool's input, and return its output's size in each of `dims` dimensions."""
    check_input(op, dims, require_floating(op, input))
    sizes: Any = output_size
    if isinstance(sizes, Sequence) and len(sizes) == dims:
        sizes = [input.shape[dim] if sizes[dim] is None else sizes[dim] for dim in range(-dims, 0)]
    return shapes.ntuple(op, "output_size", sizes, dims, minimum=1)


def bin_cells(size: int, count: int, device: DeviceLike) -> tuple[Tensor, Tensor, Tensor]:
    """Bin i covers ⌊i · size / count⌋ up to ⌈(i + 1) · size / count⌉. Give cells, starts and stops.

    Bins differ in length. Each row of cells is enough for the longest, and may run past its stop.
    """
    bins = engine.arange(count, device=device)
    starts, stops = bins * size // count, ((bins + 1) * size + count - 1) // count
    longest = size // count + (2 if size % count else 0)
    return starts[:, None] + engine.arange(longest, device=device), starts, stops


def _bin_means(input: Tensor, count: int) -> Tensor:
    """The mean of each of `count` bins along the last dimension."""
    size = input.shape[-1]
    if size % count == 0:
        return input.unflatten(-1, (count, size // count)).mean(-1)
    cells, starts, stops = bin_cells(size, count, input.device)
    values = Index((input.ndim - 1,))(input, cells.clamp(max=size - 1))
    return where(cells < stops[:, None], values, 0).sum(-1) / (stops - starts)


@traceable
def adaptive_avg_pool1d(input: Tensor, output_size: Sizes) -> Tensor:
    """Average a signal of any length into a fixed number of values.

    Output i averages the positions from ⌊i · L / L_out⌋ to just before ⌈(i + 1) · L / L_out⌉.

    Args:
        output_size: L_out.

    Shape:
        Input: (N, C, L). Output: (N, C, L_out). N may be left out.
    """
    (length,) = adaptive_size("adaptive_avg_pool1d", 1, input, output_size)
    return _bin_means(input, length)


@traceable
def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Average an image of any size into a fixed size. Size 1 is global average pooling.

    Along each dimension, the windows are chosen as in the 1-D form.

    Args:
        output_size: (H_out, W_out), or one number for both. In a pair, None keeps the input's size.

    Shape:
        Input: (N, C, H, W). Output: (N, C, H_out, W_out). N may be left out.
    """
    height, width = adaptive_size("adaptive_avg_pool2d", 2, input, output_size)
    if height == width == 1:
        return input.mean((-2, -1), keepdim=True)
    return _bin_means(_bin_means(input.mT, height).mT, width)


def adaptive_avg_pool3d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Average a volume of any size into a fixed size, with windows chosen as in the 1-D form.

    Args:
        output_size: (D_out, H_out, W_out), or one number for all. None keeps the input's size.

    Shape:
        Input: (N, C, D, H, W). Output: (N, C, D_out, H_out, W_out). N may be left out.
    """
    for count in adaptive_size("adaptive_avg_pool3d", 3, input, output_size):
        input = _bin_means(input.movedim(-3, -1), count)
    return input
