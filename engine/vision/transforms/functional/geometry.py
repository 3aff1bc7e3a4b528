"""Resizing, cropping, padding and flipping."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from typing import Any, TypeAlias

import numpy as np

from engine import dtypes, shapes
from engine._tensor import Tensor
from engine.ops.layers.images import Sizes
from engine.ops.layers.resizing import interpolate
from engine.vision.transforms.functional.images import (
    AnyImage,
    Fill,
    as_pair,
    fill_for,
    get_dimensions,
    in_floats,
)

_PADDING_MODES = ("constant", "edge", "reflect", "symmetric")


class InterpolationMode(Enum):
    """How to find values between pixels. BOX, HAMMING and LANCZOS are only for PIL images."""

    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"
    LANCZOS = "lanczos"


Interpolation: TypeAlias = InterpolationMode | str | int
"""An `InterpolationMode`, its value, or PIL's number for it."""

_PIL_FILTERS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")
"""In the order of PIL's numbers for them."""


def as_mode(interpolation: Interpolation) -> InterpolationMode:
    if isinstance(interpolation, int) and 0 <= interpolation < len(_PIL_FILTERS):
        interpolation = _PIL_FILTERS[interpolation]
    return InterpolationMode(interpolation)


def pil_filter(interpolation: Interpolation) -> int:
    return _PIL_FILTERS.index(as_mode(interpolation).value.removesuffix("-exact"))


def _resized_size(old: list[int], size: Sizes | None, max_size: int | None) -> list[int]:
    """The [height, width] that `resize` gives to an image of size `old`."""
    short, long = sorted(old)
    if size is not None:
        if isinstance(size, Sequence) and len(size) == 2 and max_size is None:
            return list(shapes.as_ints("Resize", size))
        if isinstance(size, Sequence) and len(size) != 1:
            raise ValueError(
                f"Resize needs a size of one number, or of two without max_size, but got {size}."
            )
        (wanted,) = shapes.as_ints("Resize", (size,))
        short, long = wanted, int(wanted * long / short)
        if max_size is not None and max_size <= short:
            raise ValueError(f"Resize needs a max_size above its size {short}, not {max_size}.")
    elif max_size is None:
        raise ValueError("Resize needs a size or a max_size.")
    if max_size is not None and (size is None or long > max_size):
        short, long = int(max_size * short / long), max_size
    return [long, short] if old[0] >= old[1] else [short, long]


def resize_directly(
    img: AnyImage,
    size: Sizes | None,
    interpolation: Interpolation = InterpolationMode.BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> AnyImage:
    """Resize an image. A tensor of bytes is rounded after each dimension, as PIL does it.

    Args:
        size: (height, width), or the length of the shorter side.
        interpolation: An `InterpolationMode`.
        max_size: With one number or None as `size`, a limit to the longer side.
        antialias: Whether a tensor is blurred as much as it shrinks. A PIL image always is.
    """
    _, *old = get_dimensions(img)
    new = _resized_size(old, size, max_size)
    if new == old:
        return img
    if not isinstance(img, Tensor):
        return img.resize(new[::-1], pil_filter(interpolation))
    mode = as_mode(interpolation).value
    if mode in ("box", "hamming", "lanczos"):
        raise NotImplementedError(f"Resize can use {mode} only on PIL images. Use bicubic.")
    smooth = mode in ("bilinear", "bicubic")

    def run(images: Tensor) -> Tensor:
        planes = images.reshape(-1, 1, *old)
        resized = interpolate(planes, new, mode=mode, antialias=smooth and bool(antialias))
        return resized.reshape(*images.shape[:-2], *new)

    return in_floats(run, img) if smooth and img.dtype is not dtypes.uint8 else run(img)


def resize(
    img: AnyImage,
    size: Sizes | None,
    interpolation: Interpolation = InterpolationMode.BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> AnyImage:
    """Resize an image. A tensor of bytes is resized as floats, and rounded once.

    Args:
        size: (height, width), or the length of the shorter side.
        interpolation: An `InterpolationMode`.
        max_size: With one number or None as `size`, a limit to the longer side.
        antialias: Whether a tensor is blurred as much as it shrinks. A PIL image always is.
    """

    def run(image: AnyImage) -> Any:
        return resize_directly(image, size, interpolation, max_size, antialias)

    return (
        in_floats(run, img) if isinstance(img, Tensor) and img.dtype is dtypes.uint8 else run(img)
    )


def borders(padding: Sizes) -> tuple[int, ...]:
    """(left, top, right, bottom), from one, two or four numbers."""
    amounts = shapes.as_ints("Pad", (padding,))
    if len(amounts) not in (1, 2, 4):
        raise ValueError(f"padding must be one, two or four numbers, not {padding}.")
    return amounts * (4 // len(amounts))


def pad(img: AnyImage, padding: Sizes, fill: Fill = 0, padding_mode: str = "constant") -> AnyImage:
    """Add a border to an image. Padding [1 2 3] by 2 gives, in each mode:

        constant  0 0 1 2 3 0 0        reflect    3 2 1 2 3 2 1
        edge      1 1 1 2 3 3 3        symmetric  2 1 1 2 3 3 2

    Args:
        padding: One width for all sides, (left and right, top and bottom), or (left, top, right,
            bottom). Negative widths crop.
        fill: The colour of a constant border: one number, or one for each channel.
        padding_mode: One of the four above.
    """
    if padding_mode not in _PADDING_MODES:
        raise ValueError(f"padding_mode must be one of {_PADDING_MODES}, not {padding_mode!r}.")
    _, height, width = get_dimensions(img)
    if min(amounts := borders(padding)) < 0:
        left, top, right, bottom = (max(-amount, 0) for amount in amounts)
        img = crop(img, top, left, height - top - bottom, width - left - right)
        return pad(img, [max(amount, 0) for amount in amounts], fill, padding_mode)
    left, top, right, bottom = amounts
    if padding_mode != "constant":
        mode: Any = padding_mode
        rows = np.pad(np.arange(height), (top, bottom), mode)
        return _pick(img, rows, np.pad(np.arange(width), (left, right), mode))
    if not isinstance(img, Tensor):
        from PIL import ImageOps

        return ImageOps.expand(img, (left, top, right, bottom), fill_for(img, fill))
    shape = *img.shape[:-2], top + height + bottom, left + width + right
    padded = fill_for(img, fill).expand(shape).clone()
    padded[..., top : top + height, left : left + width] = img
    return padded


def _pick(img: AnyImage, rows: Any, columns: Any) -> AnyImage:
    """The image that is made of these rows and columns of `img`."""
    if isinstance(img, Tensor):
        return img[..., rows[:, None], columns]
    from PIL import Image

    picked = Image.fromarray(np.asarray(img)[rows][:, columns])
    if img.mode == "P":
        picked.putpalette(img.getpalette())
    return picked


def crop(img: AnyImage, top: int, left: int, height: int, width: int) -> AnyImage:
    """Cut a rectangle out of an image. Any part of it that lies outside the image is black."""
    _, rows, columns = get_dimensions(img)
    if not isinstance(img, Tensor):
        return img.crop((left, top, left + width, top + height))
    outside = [max(int(n), 0) for n in (-left, -top, left + width - columns, top + height - rows)]
    if any(outside):
        img, top, left = pad(img, outside), max(top, 0), max(left, 0)
    return img[..., top : top + height, left : left + width]


def center_crop(img: AnyImage, output_size: Sizes) -> AnyImage:
    """Cut (height, width), or a square, out of the middle of an image. A small one is padded."""
    height, width = map(int, as_pair("size", output_size))
    _, rows, columns = get_dimensions(img)
    spare = rows - height, columns - width
    top, left = (round(n / 2) if n >= 0 else -(-n // 2) for n in spare)
    return crop(img, top, left, height, width)


def resized_crop(
    img: AnyImage,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Sizes,
    interpolation: Interpolation = InterpolationMode.BILINEAR,
    antialias: bool | None = True,
) -> AnyImage:
    """Cut a rectangle out of an image with `crop`, and bring it to `size` with `resize`."""
    return resize(crop(img, top, left, height, width), size, interpolation, antialias=antialias)


def _flip(img: AnyImage, dim: int, pil_method: str) -> AnyImage:
    get_dimensions(img)  # This refuses what is no image.
    if isinstance(img, Tensor):
        return img.flip(dim)
    from PIL import Image

    return img.transpose(Image.Transpose[pil_method])


def hflip(img: AnyImage) -> AnyImage:
    """Mirror an image from left to right."""
    return _flip(img, -1, "FLIP_LEFT_RIGHT")


def vflip(img: AnyImage) -> AnyImage:
    """Mirror an image from top to bottom."""
    return _flip(img, -2, "FLIP_TOP_BOTTOM")
