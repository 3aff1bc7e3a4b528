"""Changing the values of pixels, which stay where they are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

import engine
from engine import backend
from engine._tensor import Tensor
from engine.autograd.graph import wrap
from engine.backend import Array
from engine.nn.functional import conv2d, pad
from engine.ops.layers.images import Sizes
from engine.vision.transforms.functional.images import (
    AnyImage,
    as_pair,
    convert_image_dtype,
    get_dimensions,
    in_floats,
    max_value,
    pil_to_tensor,
    to_pil_image,
)


def _per_channel(name: str, given: Any, image: Array) -> Tensor:
    values = np.asarray(given.tolist() if isinstance(given, Tensor) else given, image.dtype)
    if values.size not in (1, image.shape[-3]):
        raise ValueError(
            f"Normalize has {values.size} values of {name} for an image of shape "
            f"{image.shape}. Give one for each channel, or one for all."
        )
    if name == "std" and not values.all():
        raise ValueError(f"Normalize cannot divide by a std of zero: {given}.")
    return wrap(backend.transfer(values.reshape(-1, 1, 1), backend.module_of(image)))


def normalize(tensor: Tensor, mean: Any, std: Any, inplace: bool = False) -> Tensor:
    """Standardize each channel c of a tensor (*, C, H, W): y = (x − mean[c]) / std[c].

    Args:
        mean, std: One number for each channel, or one for all.
        inplace: Whether to write the result over the input.
    """
    if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
        got = tensor.dtype if isinstance(tensor, Tensor) else type(tensor).__name__
        raise TypeError(
            f"Normalize needs a floating-point tensor but got {got}. Put ToTensor() before it."
        )
    if tensor.ndim < 3:
        raise ValueError(f"Normalize needs shape (…, C, H, W) but got {tuple(tensor.shape)}.")
    mean, std = _per_channel("mean", mean, tensor._array), _per_channel("std", std, tensor._array)
    return tensor.sub_(mean).div_(std) if inplace else (tensor - mean) / std


def _is_grey(img: AnyImage) -> bool:
    """Whether an image has one channel. A tensor must otherwise have three."""
    channels = get_dimensions(img)[0]
    if isinstance(img, Tensor) and (img.ndim < 3 or channels not in (1, 3)):
        raise TypeError(f"Colours need shape (…, 1 or 3, H, W) but got {tuple(img.shape)}.")
    return channels == 1


def rgb_to_grayscale(img: AnyImage, num_output_channels: int = 1) -> AnyImage:
    """Give an image's brightness, 0.299 R + 0.587 G + 0.114 B, in 1 channel or 3 equal ones."""
    if num_output_channels not in (1, 3):
        raise ValueError(f"num_output_channels must be 1 or 3, not {num_output_channels}.")
    is_grey = _is_grey(img)
    if not isinstance(img, Tensor):
        return img.convert("L") if num_output_channels == 1 else img.convert("L").convert("RGB")
    if not is_grey:
        red, green, blue = img.split(1, -3)
        img = (0.2989 * red + 0.587 * green + 0.114 * blue).to(img.dtype)
    return engine.cat([img] * num_output_channels, -3)


def _enhance(img: AnyImage, quality: str, factor: float) -> AnyImage:
    """Move an image away from a copy that lacks some `quality`, by the name that PIL has for it."""
    if factor < 0:
        raise ValueError(f"A factor of brightness, contrast or saturation is ≥ 0, not {factor}.")
    is_grey = _is_grey(img)
    if not isinstance(img, Tensor):
        from PIL import ImageEnhance

        return getattr(ImageEnhance, quality)(img).enhance(factor)
    if quality == "Color" and is_grey:
        return img
    without = img.new_zeros(()) if quality == "Brightness" else rgb_to_grayscale(img)
    if quality == "Contrast":
        without = (without * 1.0).mean((-3, -2, -1), keepdim=True)
    factor = float(factor)
    return (factor * img + (1 - factor) * without).clamp(0, max_value(img.dtype)).to(img.dtype)


def adjust_brightness(img: AnyImage, brightness_factor: float) -> AnyImage:
    """Multiply an image's values by a factor: 0 gives black, and 1 changes nothing."""
    return _enhance(img, "Brightness", brightness_factor)


def adjust_contrast(img: AnyImage, contrast_factor: float) -> AnyImage:
    """Scale each pixel's distance from the image's mean grey. A factor of 1 changes nothing."""
    return _enhance(img, "Contrast", contrast_factor)


def adjust_saturation(img: AnyImage, saturation_factor: float) -> AnyImage:
    """Scale each pixel's distance from its own grey. A factor of 1 changes nothing."""
    return _enhance(img, "Color", saturation_factor)


def _turn_hue(img: Tensor, turns: float) -> Tensor:
    red, green, blue = img.split(1, -3)
    value = img.amax(-3, keepdim=True)
    chroma = value - img.amin(-3, keepdim=True)
    spread = engine.where(chroma == 0, 1, chroma)
    # The hue, in sixths of a turn: red is at 0, green at 2 and blue at 4.
    hue = engine.where(value == green, 2 + (blue - red) / spread, 4 + (red - green) / spread)
    hue = engine.where(value == red, (green - blue) / spread, hue) + 6 * turns
    # A channel is full within a sixth of its own hue, and fades out over the next sixth.
    distance = ((hue - img.new_tensor([0, 2, 4]).view(3, 1, 1) + 3) % 6 - 3).abs()
    return value - chroma * (distance - 1).clamp(0, 1)


def adjust_hue(img: AnyImage, hue_factor: float) -> AnyImage:
    """Turn an image's colours round the colour wheel, by −0.5 to 0.5 of a turn."""
    if not -0.5 <= hue_factor <= 0.5:
        raise ValueError(f"hue_factor must be from -0.5 to 0.5, not {hue_factor}.")
    if _is_grey(img) and getattr(img, "mode", None) != "P":
        return img
    if isinstance(img, Tensor):
        return convert_image_dtype(_turn_hue(convert_image_dtype(img), hue_factor), img.dtype)
    turned = [(hue + int(hue_factor * 255)) % 256 for hue in range(256)]
    return img.convert("HSV").point([*turned, *range(256), *range(256)]).convert(img.mode)


def _bell(size: int, sigma: float, like: Tensor) -> Tensor:
    if size < 1 or size % 2 == 0 or sigma <= 0:
        raise ValueError(
            f"A Gaussian blur needs an odd kernel_size and a sigma above 0, not {size} and {sigma}."
        )
    offsets = engine.arange(size).to(like) - size // 2
    return (-0.5 * (offsets / sigma) ** 2).softmax(0)


def gaussian_blur(
    img: AnyImage, kernel_size: Sizes, sigma: float | Sequence[float] | None = None
) -> AnyImage:
    """Blur an image with a Gaussian kernel. The image is mirrored at its edges.

    Args:
        kernel_size: An odd number, or (along x, along y).
        sigma: The standard deviation, or (along x, along y). By default, 0.15 · kernel_size + 0.35.
    """
    _, height, width = get_dimensions(img)
    if not isinstance(img, Tensor):
        return to_pil_image(gaussian_blur(pil_to_tensor(img), kernel_size, sigma), img.mode)
    across, down = as_pair("kernel_size", kernel_size)
    default = 0.15 * across + 0.35, 0.15 * down + 0.35
    sigma_x, sigma_y = default if sigma is None else as_pair("sigma", sigma)

    def blur(images: Tensor) -> Tensor:
        kernel = _bell(down, sigma_y, images).outer(_bell(across, sigma_x, images))
        margins = [across // 2] * 2 + [down // 2] * 2
        planes = pad(images.reshape(-1, 1, height, width), margins, "reflect")
        return conv2d(planes, kernel[None, None]).reshape(images.shape)

    return in_floats(blur, img)


def erase(img: AnyImage, i: int, j: int, h: int, w: int, v: Any, inplace: bool = False) -> AnyImage:
    """Paint over a rectangle of an image.

    Args:
        i, j, h, w: The rectangle's top, left, height and width.
        v: Its new values: a number, or a tensor that broadcasts to (C, h, w).
        inplace: Whether to write over the input, if that is a tensor.
    """
    if not isinstance(img, Tensor):
        return to_pil_image(erase(pil_to_tensor(img), i, j, h, w, v), img.mode)
    erased = img if inplace else img.clone()
    erased[..., i : i + h, j : j + w] = v.to(img.device) if isinstance(v, Tensor) else v
    return erased
