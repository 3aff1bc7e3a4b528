"""Measuring images, and converting between PIL images, arrays and tensors."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

import engine
from engine import dtypes
from engine._tensor import Tensor
from engine.autograd.graph import wrap
from engine.backend import Array

AnyImage: TypeAlias = Any
"""A PIL image, or a tensor (*, C, H, W)."""

Fill: TypeAlias = float | Sequence[float] | None

_PIL_MODES = {
    (1, "uint8"): ("L",),
    (1, "int16"): ("I;16",),
    (1, "int32"): ("I",),
    (1, "float32"): ("F",),
    (2, "uint8"): ("LA",),
    (3, "uint8"): ("RGB", "YCbCr", "HSV"),
    (4, "uint8"): ("RGBA", "CMYK", "RGBX"),
}
"""The modes for a number of channels and a dtype, with the usual one first."""


def is_pil(value: Any) -> bool:
    module = sys.modules.get("PIL.Image")  # There can be no PIL image before this is loaded.
    return module is not None and isinstance(value, module.Image)


def get_dimensions(img: AnyImage) -> list[int]:
    """Return [channels, height, width] of a PIL image or a tensor."""
    if is_pil(img):
        return [len(img.getbands()), img.height, img.width]
    if not isinstance(img, Tensor) or img.ndim < 2:
        got = f"shape {tuple(img.shape)}" if isinstance(img, Tensor) else type(img).__name__
        raise TypeError(f"An image must be a PIL image or a tensor (…, C, H, W), but got {got}.")
    return [1, *img.shape][-3:]


def get_image_size(img: AnyImage) -> list[int]:
    """Return [width, height] of a PIL image or a tensor."""
    _, height, width = get_dimensions(img)
    return [width, height]


def get_image_num_channels(img: AnyImage) -> int:
    """Return the number of channels of a PIL image or a tensor."""
    return get_dimensions(img)[0]


def as_pair(name: str, value: Any) -> tuple[Any, Any]:
    """Two numbers, from a sequence of two or from one that stands for both."""
    values = tuple(value) if isinstance(value, Sequence) else (value,)
    if len(values) not in (1, 2):
        raise ValueError(f"{name} must be one number or two, not {value}.")
    return values[0], values[-1]


def fill_for(img: AnyImage, fill: Fill) -> Any:
    """A colour, as PIL wants it for a PIL image, or else as a tensor (C, 1, 1)."""
    if isinstance(fill, dict):
        raise NotImplementedError("fill must be a colour. A dict by type is for masks and boxes.")
    channels = get_image_num_channels(img)
    values = list(fill) if isinstance(fill, Sequence) else [fill or 0]
    if len(values) not in (1, channels):
        raise ValueError(f"fill has {len(values)} values for an image of {channels} channels.")
    values *= channels // len(values)
    if isinstance(img, Tensor):
        return img.new_tensor(values).view([channels, 1, 1][-img.ndim :])
    colour = tuple(values if img.mode == "F" else map(int, values))
    return colour if channels > 1 else colour[0]


def max_value(dtype: engine.dtype) -> int:
    """The value of white in an image of this dtype."""
    return 1 if dtype.is_floating_point or dtype is dtypes.bool else engine.iinfo(dtype).max


def in_floats(function: Callable[[Tensor], Tensor], img: Tensor) -> Tensor:
    """Apply `function`, rounding its result if the image holds integers."""
    if img.is_floating_point():
        return function(img)
    result = function(img.float()).round()
    return (result.clamp(0, 255) if img.dtype is dtypes.uint8 else result).to(img.dtype)


def channels_first(images: Array) -> Array:
    """(N, H, W) or (N, H, W, C) as a new array (N, C, H, W)."""
    return (images[:, None] if images.ndim == 3 else images.transpose(0, 3, 1, 2)).copy(order="C")


def scale_bytes(images: Array) -> Array:
    """Bytes as floats in [0, 1]. Any other array is returned as it is."""
    if dtypes.from_numpy(images.dtype) is not dtypes.uint8:
        return images
    scaled = images.astype(dtypes.get_default_dtype()._numpy)
    scaled /= 255
    return scaled


def pixels(caller: str, pic: Any) -> Array:
    """A NumPy or PIL image as a new array (C, H, W)."""
    if not hasattr(pic, "__array_interface__"):
        raise TypeError(f"{caller} needs a NumPy or PIL image but got {type(pic).__name__}.")
    image = np.asarray(pic)
    if image.ndim not in (2, 3):
        raise ValueError(f"{caller} needs shape (H, W) or (H, W, C) but got {image.shape}.")
    if image.dtype.kind == "u" and image.itemsize == 2:  # No tensor has 16 bits without a sign.
        image = image.astype(np.int32)
    return channels_first(image[None])[0]


def to_tensor(pic: Any) -> Tensor:
    """Convert a NumPy or PIL image (H, W, C) to a tensor (C, H, W). Bytes are divided by 255."""
    image = pixels("ToTensor", pic)
    if image.dtype == bool and not isinstance(pic, np.ndarray):  # PIL's black-and-white mode.
        image = image * np.uint8(255)
    return wrap(scale_bytes(image))


def pil_to_tensor(pic: Any) -> Tensor:
    """Convert a PIL image to a tensor (C, H, W) with the same values, which are usually bytes."""
    if not is_pil(pic):
        raise TypeError(f"PILToTensor needs a PIL image but got {type(pic).__name__}.")
    return wrap(pixels("PILToTensor", pic))


def to_pil_image(pic: Any, mode: str | None = None) -> Any:
    """Convert a tensor (C, H, W) or a NumPy array (H, W, C) to a PIL image.

    Floats are multiplied by 255 and rounded toward zero, unless `mode` is "F". The mode is by
    default "L", "LA", "RGB" or "RGBA", by the number of channels.
    """
    from PIL import Image

    if not isinstance(pic, Tensor | np.ndarray):
        raise TypeError(f"ToPILImage needs a tensor or a NumPy array but got {type(pic).__name__}.")
    array = pic
    if isinstance(array, Tensor):
        array = (array.permute(1, 2, 0) if array.ndim == 3 else array).detach().cpu().numpy()
    if array.ndim not in (2, 3):
        raise ValueError(f"ToPILImage needs a single image but got shape {tuple(pic.shape)}.")
    if array.dtype.kind == "f" and mode != "F":
        array = (array * 255).astype(np.uint8)
    height, width, channels = np.atleast_3d(array).shape
    modes = _PIL_MODES.get((channels, array.dtype.name), ())
    if not modes or mode not in (None, *modes):
        raise ValueError(
            f"ToPILImage cannot make an image{f' of mode {mode!r}' if mode else ''} from "
            f"{channels} channels of {array.dtype}. A tensor must be (C, H, W), an array (H, W, C)."
        )
    return Image.frombytes(mode or modes[0], (width, height), array.tobytes())


def convert_image_dtype(image: Tensor, dtype: engine.dtype = dtypes.float32) -> Tensor:
    """Cast an image tensor and scale it, so that white stays white: 1.0, or 255 as a byte."""
    if not isinstance(image, Tensor):
        raise TypeError(f"Only a tensor has a dtype to convert, but got {type(image).__name__}.")
    if image.dtype is dtype:
        return image
    old, new = max_value(image.dtype), max_value(dtype)
    if dtype.is_floating_point:
        return image.to(dtype) / old
    if image.is_floating_point():
        if new * engine.finfo(image.dtype).eps > 1:
            raise RuntimeError(f"{image.dtype} is too coarse to be scaled to the range of {dtype}.")
        # Each integer gets an equal part of [0, 1], and 1.0 stays just inside the last.
        return (image * (new + 0.999)).to(dtype)
    if old > new:
        return (image // ((old + 1) // (new + 1))).to(dtype)
    return image.to(dtype) * ((new + 1) // (old + 1))
