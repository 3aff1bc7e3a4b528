"""The functions behind the transforms. None is random.

An image is a PIL image or a tensor (*, C, H, W). Tensors of floats have values in [0, 1], and
tensors of bytes in [0, 255]. PIL is slow to load, so it is imported where it is needed.
"""

from engine.vision.transforms.functional.colour import (
    adjust_brightness,
    adjust_contrast,
    adjust_hue,
    adjust_saturation,
    erase,
    gaussian_blur,
    normalize,
    rgb_to_grayscale,
)
from engine.vision.transforms.functional.geometry import (
    InterpolationMode,
    center_crop,
    crop,
    hflip,
    pad,
    resize,
    resized_crop,
    vflip,
)
from engine.vision.transforms.functional.images import (
    convert_image_dtype,
    get_dimensions,
    get_image_num_channels,
    get_image_size,
    pil_to_tensor,
    to_pil_image,
    to_tensor,
)
from engine.vision.transforms.functional.warping import affine, rotate

to_grayscale = rgb_to_grayscale

__all__ = [
    "InterpolationMode", "adjust_brightness", "adjust_contrast", "adjust_hue", "adjust_saturation",
    "affine", "center_crop", "convert_image_dtype", "crop", "erase", "gaussian_blur",
    "get_dimensions", "get_image_num_channels", "get_image_size", "hflip", "normalize", "pad",
    "pil_to_tensor", "resize", "resized_crop", "rgb_to_grayscale", "rotate", "to_grayscale",
    "to_pil_image", "to_tensor", "vflip",
]  # fmt: skip
