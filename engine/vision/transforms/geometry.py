"""Transforms that resize, crop, pad or flip an image."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from engine.ops.layers.images import Sizes
from engine.vision.transforms import functional as F
from engine.vision.transforms.base import (
    Params,
    Sometimes,
    Transform,
    area_and_ratio,
    as_range,
    reference,
    up_to,
)
from engine.vision.transforms.functional.geometry import Interpolation, as_mode, borders
from engine.vision.transforms.functional.images import AnyImage, Fill, as_pair


def _height_and_width(size: Sizes) -> tuple[int, int]:
    height, width = as_pair("size", size)
    return int(height), int(width)


class Resize(Transform):
    """Resizes an image.

    Args:
        size: (height, width), or the length of the shorter side.
        interpolation: An `InterpolationMode`.
        max_size: With one number or None as `size`, a limit to the longer side.
        antialias: Whether a tensor is blurred as much as it shrinks. A PIL image always is.
    """

    _shown = "size interpolation max_size antialias"
    _resize = staticmethod(F.resize)

    def __init__(
        self,
        size: Sizes | None,
        interpolation: Interpolation = F.InterpolationMode.BILINEAR,
        max_size: int | None = None,
        antialias: bool | None = True,
    ) -> None:
        super().__init__()
        self.size, self.interpolation = size, as_mode(interpolation)
        self.max_size, self.antialias = max_size, antialias

    def transform(self, inpt: Any, params: Params) -> Any:
        return self._resize(inpt, self.size, self.interpolation, self.max_size, self.antialias)


class CenterCrop(Transform):
    """Cuts out the middle of an image. One that is too small is padded with black.

    Args:
        size: (height, width), or the side of a square.
    """

    _shown = "size"

    def __init__(self, size: Sizes) -> None:
        super().__init__()
        self.size = _height_and_width(size)

    def transform(self, inpt: Any, params: Params) -> Any:
        return F.center_crop(inpt, self.size)


class Pad(Transform):
    """Adds a border to an image.

    Args:
        padding: One width for all sides, (left and right, top and bottom), or (left, top, right,
            bottom). Negative widths crop.
        fill: The colour of a constant border: one number, or one for each channel.
        padding_mode: "constant", "edge", "reflect" or "symmetric". See `functional.pad`.
    """

    _shown = "padding fill padding_mode"

    def __init__(self, padding: Sizes, fill: Fill = 0, padding_mode: str = "constant") -> None:
        super().__init__()
        self.padding, self.fill, self.padding_mode = padding, fill, padding_mode

    def transform(self, inpt: Any, params: Params) -> Any:
        return F.pad(inpt, self.padding, self.fill, self.padding_mode)


class RandomCrop(Transform):
    """Cuts a rectangle out of an image at a random place, after any padding.

    Args:
        size: (height, width), or the side of a square.
        padding, fill, padding_mode: As for `Pad`.
        pad_if_needed: Whether an image that is too small gets what it lacks, on both sides.
    """

    _shown = "size padding"

    def __init__(
        self,
        size: Sizes,
        padding: Sizes | None = None,
        pad_if_needed: bool = False,
        fill: Fill = 0,
        padding_mode: str = "constant",
    ) -> None:
        super().__init__()
        self.size, self.padding = _height_and_width(size), padding
        self.pad_if_needed, self.fill, self.padding_mode = pad_if_needed, fill, padding_mode

    @staticmethod
    def _corner(spare_rows: int, spare_columns: int) -> tuple[int, int]:
        return (up_to(spare_rows), up_to(spare_columns)) if spare_rows or spare_columns else (0, 0)

    @staticmethod
    def get_params(img: AnyImage, output_size: Sequence[int]) -> tuple[int, int, int, int]:
        """Draw the (top, left, height, width) of a crop whose size is `output_size`."""
        spare = _spare(F.get_dimensions(img)[1:], output_size)
        return *RandomCrop._corner(*spare), output_size[0], output_size[1]

    def _paddings(self, given: Sequence[int], rows: int, columns: int) -> list[Sequence[int]]:
        """The borders to add in turn: those `given`, and then the rows and columns that lack."""
        return [given, (columns, rows, columns, rows)]

    def make_params(self, flat_inputs: list[Any]) -> Params:
        left, top, right, bottom = given = borders(self.padding or 0)
        _, height, width = F.get_dimensions(reference(flat_inputs))
        height, width, rows, columns = top + height + bottom, left + width + right, 0, 0
        if self.pad_if_needed:
            rows, columns = max(self.size[0] - height, 0), max(self.size[1] - width, 0)
        spare = _spare((height + 2 * rows, width + 2 * columns), self.size)
        return {"paddings": self._paddings(given, rows, columns), "corner": self._corner(*spare)}

    def transform(self, inpt: Any, params: Params) -> Any:
        for padding in filter(any, params["paddings"]):
            inpt = F.pad(inpt, padding, self.fill, self.padding_mode)
        top, left = params["corner"]
        return F.crop(inpt, top, left, *self.size)


def _spare(available: Sequence[int], size: Sequence[int]) -> list[int]:
    """How many rows and columns a crop leaves over."""
    spare = [have - need for have, need in zip(available, size, strict=True)]
    if min(spare) < 0:
        raise ValueError(
            f"RandomCrop cannot cut {tuple(size)} out of an image of size {tuple(available)}. "
            "Resize it first, or pass pad_if_needed=True."
        )
    return spare


class RandomResizedCrop(Transform):
    """Cuts out a rectangle of random size, shape and place, and resizes it.

    Args:
        size: The result's (height, width), or the side of a square.
        scale: The range of the rectangle's area, as a fraction of the image's.
        ratio: The range of its width divided by its height.
        interpolation, antialias: As for `Resize`.
    """

    _shown = "size scale ratio interpolation antialias"
    _resize = staticmethod(F.resize)

    def __init__(
        self,
        size: Sizes,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Interpolation = F.InterpolationMode.BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        super().__init__()
        self.size, self.interpolation = _height_and_width(size), as_mode(interpolation)
        self.scale, self.ratio = tuple(as_range("scale", scale)), tuple(as_range("ratio", ratio))
        self.antialias = antialias

    @staticmethod
    def get_params(
        img: AnyImage, scale: Sequence[float], ratio: Sequence[float]
    ) -> tuple[int, int, int, int]:
        """Draw a crop's (top, left, height, width). If ten do not fit, take the largest central."""
        _, rows, columns = F.get_dimensions(img)
        for _ in range(10):
            width, height = area_and_ratio(rows * columns, scale, ratio)
            if 0 < height <= rows and 0 < width <= columns:
                return up_to(rows - height), up_to(columns - width), height, width
        height = min(rows, round(columns / min(ratio)))
        width = min(columns, round(rows * max(ratio)))
        return (rows - height) // 2, (columns - width) // 2, height, width

    def make_params(self, flat_inputs: list[Any]) -> Params:
        return {"box": self.get_params(reference(flat_inputs), self.scale, self.ratio)}

    def transform(self, inpt: Any, params: Params) -> Any:
        part = F.crop(inpt, *params["box"])
        return self._resize(part, self.size, self.interpolation, antialias=self.antialias)


class RandomHorizontalFlip(Sometimes):
    """Sometimes mirrors an image from left to right.

    Args:
        p: The probability of doing so.
    """

    def transform(self, inpt: Any, params: Params) -> Any:
        return F.hflip(inpt)


class RandomVerticalFlip(Sometimes):
    """Sometimes mirrors an image from top to bottom.

    Args:
        p: The probability of doing so.
    """

    def transform(self, inpt: Any, params: Params) -> Any:
        return F.vflip(inpt)
