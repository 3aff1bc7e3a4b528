"""Helpers for convolution and pooling, whose ops take only batches of images, (N, C, H, W).

A signal of length L is an image of 1×L, and a lone sample is a batch of one. `dims` is the number
of dimensions that the user's window slides along: 1 or 2. The checks also take 3, for `volumes.py`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from engine import shapes
from engine.kernels.windows import Window
from engine.shapes import Shape

if TYPE_CHECKING:
    from engine import Tensor

Sizes: TypeAlias = int | Sequence[int]


def check_input(op: str, dims: int, input: Tensor) -> None:
    shape = input._array.shape
    if len(shape) - dims not in (1, 2) or 0 in shape[-dims:]:
        size = ("L", "H, W", "D, H, W")[dims - 1]
        raise RuntimeError(
            f"{op} needs an input of (N, C, {size}) or (C, {size}), where only N may be 0, but "
            f"got {shape}."
        )


def as_images(dims: int, tensor: Tensor) -> Tensor:
    images = tensor.unsqueeze(-2) if dims == 1 else tensor
    return images.unsqueeze(0) if images._array.ndim == 3 else images


def squeeze_like(dims: int, input: Tensor, images: Tensor) -> Tensor:
    """A result without the dimensions that `as_images` added to `input`."""
    result = images.squeeze(-2) if dims == 1 else images
    return result.squeeze(0) if result._array.ndim > input._array.ndim else result


def pair(op: str, dims: int, name: str, value: Sizes, minimum: int) -> Shape:
    """Read a setting as (height, width). A signal's height gets `minimum`, which has no effect."""
    if dims == 2:  # What layers pass at every step.
        height, width = value if type(value) is tuple and len(value) == 2 else (value, value)
        if type(height) is type(width) is int and height >= minimum <= width:
            return height, width
    return (minimum,) * (2 - dims) + shapes.ntuple(op, name, value, dims, minimum)


def make_window(
    op: str,
    dims: int,
    kernel_size: Sizes,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool = False,
) -> Window:
    return Window(
        pair(op, dims, "kernel_size", kernel_size, 1),
        pair(op, dims, "stride", stride, 1),
        pair(op, dims, "padding", padding, 0),
        pair(op, dims, "dilation", dilation, 1),
        bool(ceil_mode),
    )


def check_fit(op: str, dims: int, window: Window, size: Shape) -> None:
    if min(window.positions(size)) < 1:
        spans = [window.span(dim) for dim in range(len(size))]
        span, extent = ("×".join(map(str, sizes[-dims:])) for sizes in (spans, size))
        unit, kind = "-long" if dims == 1 else "", ("signal", "image", "volume")[dims - 1]
        raise RuntimeError(
            f"{op}'s {span}{unit} window does not fit in a {extent}{unit} {kind} with padding "
            f"{window.padding[-dims:]}. Use a smaller kernel or more padding."
        )
