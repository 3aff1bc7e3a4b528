"""Convolution and pooling of volumes, (N, C, D, H, W), composed of those of images.

A volume is a stack of D planes. With each plane flattened to a row, it is also an image of
D × (H · W), in which a window one column wide slides along the depth.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from engine.kernels.windows import Window
from engine.ops.layers.convolution import (
    check_operands,
    conv2d,
    conv_transpose2d,
    pad_beforehand,
    transposed_size,
)
from engine.ops.layers.images import Sizes, check_fit, make_window
from engine.ops.layers.padding import pad
from engine.ops.layers.patches import OverlapAdd, Patches
from engine.ops.layers.pooling import (
    SumPool,
    average,
    check_averaging,
    max_pool2d,
    pooling_window,
    window_sizes,
)

if TYPE_CHECKING:
    from engine import Tensor


def _split(window: Window) -> tuple[Window, Window]:
    """A 3-D window as two: along the depth, over flattened planes; and within a plane."""
    kernel, stride, padding, dilation, ceil_mode = window
    depth = Window((kernel[0], 1), (stride[0], 1), (padding[0], 0), (dilation[0], 1), ceil_mode)
    return depth, Window(kernel[1:], stride[1:], padding[1:], dilation[1:], ceil_mode)


def _batched(input: Tensor) -> Tensor:
    return input if input.ndim == 5 else input[None]


def _like(input: Tensor, volumes: Tensor) -> Tensor:
    return volumes if input.ndim == 5 else volumes[0]


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """A 3-D convolution with given weights. `nn.Conv3d` has the formula.

    Args:
        weight: The filters, (C_out, C_in / groups, kernel depth, kernel height, kernel width).
        bias: (C_out,), or None.
        stride, padding, dilation, groups: As in `conv2d`, with one number or three for each size.

    Shape:
        Input: (N, C_in, D, H, W). Output: (N, C_out, D_out, H_out, W_out). N may be left out.
    """
    op, kernel = "conv3d", weight.shape[2:]
    check_operands(op, 3, input, weight, bias, groups, transpose=False)
    x, padding = pad_beforehand(op, _batched(input), kernel, stride, padding, dilation)
    window = make_window(op, 3, kernel, stride, padding, dilation)
    check_fit(op, 3, window, x.shape[2:])
    depth, plane = _split(window)
    # The planes under a window become channels, and the windows along the depth become samples.
    slabs = Patches(depth)(x.flatten(3)).unflatten(-1, x.shape[3:]).flatten(1, 2).transpose(1, 2)
    y = conv2d(slabs.flatten(0, 1), weight.flatten(1, 2), bias, *plane[1:4], groups)
    return _like(input, y.unflatten(0, slabs.shape[:2]).transpose(1, 2).contiguous())


def conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """A transposed 3-D convolution with given weights. `nn.ConvTranspose3d` has the formula.

    Args:
        weight: The filters, (C_in, C_out / groups, kernel depth, kernel height, kernel width).
        bias: (C_out,), or None.
        stride, padding, output_padding, groups, dilation: As in `conv_transpose2d`, with one number
            or three for each size.

    Shape:
        Input: (N, C_in, D, H, W). Output: (N, C_out, D_out, H_out, W_out). N may be left out.
    """
    op = "conv_transpose3d"
    check_operands(op, 3, input, weight, bias, groups, transpose=True)
    window = make_window(op, 3, weight.shape[2:], stride, padding, dilation)
    size, extra = transposed_size(op, 3, window, _batched(input).shape[2:], output_padding)
    depth, plane = _split(window)
    x = pad(_batched(input), (0, 0, 0, 0, 0, extra[0] // depth.stride[0])).transpose(1, 2)
    # Each plane gives a slab as deep as the kernel, and the slabs overlap along the depth.
    settings = plane.stride, plane.padding, extra[1:], groups, plane.dilation
    slabs = conv_transpose2d(x.flatten(0, 1), weight.flatten(1, 2), None, *settings)
    channels, area = weight.shape[1] * groups, size[1] * size[2]
    slabs = slabs.reshape(*x.shape[:2], channels, depth.kernel[0], area).movedim(1, 3)
    y = OverlapAdd(depth, (size[0], area))(slabs).unflatten(-1, size[1:])
    return _like(input, y if bias is None else y + bias.view(-1, 1, 1, 1))


def max_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Max pooling: keep the largest value in each window of a volume.

    Args:
        kernel_size, stride, padding, dilation, ceil_mode: As in `max_pool2d`, with one number or
            three for each size.
        return_indices: Whether to return (values, indices), with each index into the flat volume.

    Shape:
        Input: (N, C, D, H, W). Output: (N, C, D_out, H_out, W_out). N may be left out.
    """
    settings = kernel_size, stride, padding, dilation, ceil_mode
    depth, plane = _split(pooling_window("max_pool3d", 3, input, *settings))
    planes, in_plane = max_pool2d(input.flatten(0, -4), *plane, return_indices=True)
    values, winners = max_pool2d(planes.flatten(2), *depth, return_indices=True)
    shape = *input.shape[:-3], values.shape[1], *planes.shape[2:]
    if not return_indices:
        return values.reshape(shape)
    winners, area = winners.flatten(1), input.shape[-2:].numel()
    indices = winners // planes.shape[2:].numel() * area + in_plane.flatten(1).gather(1, winners)
    return values.reshape(shape), indices.view(shape)


def avg_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """Average pooling: keep the mean of each window of a volume.

    Args:
        kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override: As in
            `avg_pool2d`, with one number or three for each size.

    Shape:
        Input: (N, C, D, H, W). Output: (N, C, D_out, H_out, W_out). N may be left out.
    """
    check_averaging("avg_pool3d", input, divisor_override)
    window = pooling_window("avg_pool3d", 3, input, kernel_size, stride, padding, 1, ceil_mode)
    (depth, plane), x = _split(window), input.flatten(0, -4)
    planes = SumPool(plane, x.shape[2:])(x)
    rows = planes.flatten(2)[:, None]
    totals = SumPool(depth, rows.shape[2:])(rows)
    totals = totals.reshape(*input.shape[:-3], totals.shape[2], *planes.shape[2:])
    if divisor_override:
        return average(totals, divisor_override)
    depths = window_sizes(rows[..., :1], depth, count_include_pad)
    depths = depths if isinstance(depths, int) else depths.unsqueeze(-1)
    return average(totals, depths * window_sizes(x, plane, count_include_pad))
