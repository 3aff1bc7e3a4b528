"""Reading image files as tensors. PIL decodes them."""

from __future__ import annotations

import os
from enum import Enum
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from engine import dtypes
from engine._tensor import Tensor
from engine.autograd.graph import wrap
from engine.vision.transforms.functional import pil_to_tensor

__all__ = ["ImageReadMode", "decode_image", "read_file", "read_image"]

_FORMATS = ("JPEG", "PNG", "GIF", "WEBP")


class ImageReadMode(Enum):
    """The channels that an image is read with. UNCHANGED gives those that the file has."""

    UNCHANGED = 0
    GRAY = 1
    GRAY_ALPHA = 2
    RGB = 3
    RGB_ALPHA = 4
    RGBA = RGB_ALPHA


def read_file(path: str | os.PathLike[str]) -> Tensor:
    """Read a file's bytes into a tensor with one dimension."""
    return wrap(np.frombuffer(Path(path).read_bytes(), np.uint8).copy())


def decode_image(
    input: Tensor | str | os.PathLike[str],
    mode: ImageReadMode | str = ImageReadMode.UNCHANGED,
    apply_exif_orientation: bool = False,
) -> Tensor:
    """Decode a JPEG, PNG, GIF or WebP image to a tensor of bytes (C, H, W).

    Args:
        input: A path, or a tensor of the file's bytes.
        mode: An `ImageReadMode`, or its name.
        apply_exif_orientation: Whether a photograph is turned the way the camera was held.
    """
    from PIL import Image, ImageOps

    mode = ImageReadMode[mode.upper()] if isinstance(mode, str) else mode
    name, content = (
        ("the tensor", input) if isinstance(input, Tensor) else (input, read_file(input))
    )
    if content.dtype is not dtypes.uint8 or content.ndim != 1:
        raise TypeError(
            f"decode_image needs a file's bytes, as uint8 of one dimension, but got "
            f"{content.dtype} of shape {tuple(content.shape)}."
        )
    try:
        image: Any = Image.open(BytesIO(content.numpy().tobytes()), formats=_FORMATS)
        if mode is ImageReadMode.GRAY:
            image.draft("L", None)  # A JPEG holds its brightness as a channel.
        image.load()
    except (OSError, SyntaxError) as error:
        raise RuntimeError(f"Cannot read {name} as JPEG, PNG, GIF or WebP: {error}") from None
    if image.mode.startswith("I") or (image.format != "MPO" and getattr(image, "n_frames", 1) > 1):
        raise NotImplementedError(
            f"Cannot read {name}, which has 16 bits or several frames. Open it with PIL."
        )
    # A PNG with a palette keeps its indices, because they are often the classes of a mask.
    unchanged = "RGB" if image.format == "GIF" else "L" if image.mode == "1" else image.mode
    if apply_exif_orientation:
        image = ImageOps.exif_transpose(image)
    return pil_to_tensor(image.convert((unchanged, "L", "LA", "RGB", "RGBA")[mode.value]))


def read_image(
    path: str | os.PathLike[str],
    mode: ImageReadMode | str = ImageReadMode.UNCHANGED,
    apply_exif_orientation: bool = False,
) -> Tensor:
    """Read an image file as a tensor of bytes (C, H, W). See `decode_image` for the arguments."""
    return decode_image(path, mode, apply_exif_orientation)
