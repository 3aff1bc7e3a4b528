"""The functions behind the second version of the transforms. They keep an `Image`'s mark."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

import engine
from engine._tensor import Tensor
from engine.autograd.graph import wrap
from engine.ops.layers.images import Sizes
from engine.vision.transforms import functional as v1
from engine.vision.transforms.functional import (
    InterpolationMode,
    get_dimensions,
    get_image_num_channels,
    get_image_size,
    pil_to_tensor,
    to_pil_image,
    to_tensor,
)
from engine.vision.transforms.functional.geometry import Interpolation, resize_directly
from engine.vision.transforms.functional.images import AnyImage, max_value, pixels
from engine.vision.tv_tensors import Image, marked_like

__all__ = [
    "InterpolationMode", "adjust_brightness", "adjust_contrast", "adjust_hue", "adjust_saturation",
    "affine", "center_crop", "convert_image_dtype", "crop", "erase", "gaussian_blur",
    "get_dimensions", "get_image_num_channels", "get_image_size", "get_num_channels", "get_size",
    "hflip", "horizontal_flip", "normalize", "pad", "pil_to_tensor", "resize", "resized_crop",
    "rgb_to_grayscale", "rotate", "to_dtype", "to_grayscale", "to_image", "to_pil_image",
    "to_tensor", "vertical_flip", "vflip",
]  # fmt: skip


def _keeping_mark(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def marking(inpt: Any, *args: Any, **kwargs: Any) -> Any:
        return marked_like(inpt, function(inpt, *args, **kwargs))

    return marking


adjust_brightness = _keeping_mark(v1.adjust_brightness)
adjust_contrast = _keeping_mark(v1.adjust_contrast)
adjust_hue = _keeping_mark(v1.adjust_hue)
adjust_saturation = _keeping_mark(v1.adjust_saturation)
affine = _keeping_mark(v1.affine)
center_crop = _keeping_mark(v1.center_crop)
convert_image_dtype = _keeping_mark(v1.convert_image_dtype)
crop = _keeping_mark(v1.crop)
erase = _keeping_mark(v1.erase)
gaussian_blur = _keeping_mark(v1.gaussian_blur)
get_num_channels = get_image_num_channels
horizontal_flip = hflip = _keeping_mark(v1.hflip)
normalize = _keeping_mark(v1.normalize)
pad = _keeping_mark(v1.pad)
resize = _keeping_mark(resize_directly)
rgb_to_grayscale = to_grayscale = _keeping_mark(v1.rgb_to_grayscale)
rotate = _keeping_mark(v1.rotate)
vertical_flip = vflip = _keeping_mark(v1.vflip)


def resized_crop(
    inpt: AnyImage,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Sizes,
    interpolation: Interpolation = InterpolationMode.BILINEAR,
    antialias: bool | None = True,
) -> AnyImage:
    """Cut a rectangle out of an image with `crop`, and bring it to `size` with `resize`."""
    return resize(crop(inpt, top, left, height, width), size, interpolation, antialias=antialias)


def get_size(inpt: AnyImage) -> list[int]:
    """Return [height, width] of a PIL image or a tensor."""
    return get_dimensions(inpt)[1:]


def to_image(inpt: Any) -> Image:
    """Convert a PIL image, a NumPy array (H, W, C) or a tensor to an `Image`, without scaling."""
    return Image(inpt if isinstance(inpt, Tensor) else wrap(pixels("ToImage", inpt)))


@_keeping_mark
def to_dtype(inpt: Tensor, dtype: engine.dtype = engine.float32, scale: bool = False) -> Tensor:
    """Cast an image tensor. With `scale`, white stays white: 1.0, or 255 as a byte."""
    if not scale:
        return inpt.to(dtype)
    if dtype.is_floating_point:  # As in torchvision. A division would differ in the last bit.
        return inpt.to(dtype) * (1 / max_value(inpt.dtype))
    return v1.convert_image_dtype(inpt, dtype)
