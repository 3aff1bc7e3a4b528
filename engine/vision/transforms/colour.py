"""Transforms that change the values of pixels, which stay where they are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import engine
from engine._tensor import Tensor
from engine.ops.layers.images import Sizes
from engine.vision.transforms import functional as F
from engine.vision.transforms.base import (
    Params,
    Range,
    Sometimes,
    Transform,
    area_and_ratio,
    as_range,
    reference,
    uniform,
    up_to,
)
from engine.vision.transforms.functional.images import AnyImage, as_pair

_ADJUSTMENTS = F.adjust_brightness, F.adjust_contrast, F.adjust_saturation, F.adjust_hue


class Normalize(Transform):
    """Standardizes each channel c of an image tensor: y = (x − mean[c]) / std[c].

    Args:
        mean, std: One number for each channel, or one for all.
        inplace: Whether to write the result over the input.

    Shape:
        Input: (*, C, H, W). Output: the same.
    """

    _shown = "mean std"

    def __init__(self, mean: Any, std: Any, inplace: bool = False) -> None:
        super().__init__()
        self.mean, self.std, self.inplace = mean, std, inplace

    def transform(self, inpt: Any, params: Params) -> Any:
        return F.normalize(inpt, self.mean, self.std, self.inplace)


class Grayscale(Transform):
    """Replaces an image's colours by their brightness, 0.299 R + 0.587 G + 0.114 B.

    Args:
        num_output_channels: 1, or 3 for equal red, green and blue.
    """

    _shown = "num_output_channels"

    def __init__(self, num_output_channels: int = 1) -> None:
        super().__init__()
        self.num_output_channels = num_output_channels

    def transform(self, inpt: Any, params: Params) -> Any:
        return F.rgb_to_grayscale(inpt, self.num_output_channels)


class RandomGrayscale(Sometimes):
    """Sometimes makes an image grey. It keeps its number of channels.

    Args:
        p: The probability of doing so.
    """

    def __init__(self, p: float = 0.1) -> None:
        super().__init__(p)

    def transform(self, inpt: Any, params: Params) -> Any:
        return F.rgb_to_grayscale(inpt, F.get_image_num_channels(inpt))


class ColorJitter(Transform):
    """Changes an image's brightness, contrast, saturation and hue at random, in a random order.

    Args:
        brightness, contrast, saturation: The range of each factor: (low, high), or d for 1 ± d.
        hue: The range of the turn round the colour wheel: (low, high), or d for ±d, within ±0.5.
    """

    _shown = "brightness contrast saturation hue"

    def __init__(
        self,
        brightness: Range | None = 0,
        contrast: Range | None = 0,
        saturation: Range | None = 0,
        hue: Range | None = 0,
    ) -> None:
        super().__init__()
        self.brightness = _factors("brightness", brightness)
        self.contrast = _factors("contrast", contrast)
        self.saturation = _factors("saturation", saturation)
        low, high = as_range("hue", hue or 0)
        if low < -0.5 or high > 0.5:
            raise ValueError(f"hue must lie from -0.5 to 0.5, but got {hue}.")
        self.hue = (low, high) if low or high else None

    @staticmethod
    def get_params(
        brightness: Sequence[float] | None,
        contrast: Sequence[float] | None,
        saturation: Sequence[float] | None,
        hue: Sequence[float] | None,
    ) -> tuple[Any, ...]:
        """Draw the order of the four changes, and then an amount, or None, from each range."""
        order, ranges = engine.randperm(4, device="cpu"), (brightness, contrast, saturation, hue)
        return order, *(None if limits is None else uniform(*limits) for limits in ranges)

    def make_params(self, flat_inputs: list[Any]) -> Params:
        order, *amounts = self.get_params(self.brightness, self.contrast, self.saturation, self.hue)
        return {"order": order.tolist(), "amounts": amounts}

    def transform(self, inpt: Any, params: Params) -> Any:
        for which in params["order"]:
            if (amount := params["amounts"][which]) is not None:
                inpt = _ADJUSTMENTS[which](inpt, amount)
        return inpt


def _factors(name: str, value: Range | None) -> tuple[float, float] | None:
    """The range of a factor, or None if it is always 1."""
    low, high = as_range(name, value or 0, centre=1)
    if low < 0 and isinstance(value, Sequence):
        raise ValueError(f"{name} must be a range of factors ≥ 0, not {value}.")
    return None if low == high == 1 else (max(low, 0.0), high)


class GaussianBlur(Transform):
    """Blurs an image with a Gaussian kernel of random width.

    Args:
        kernel_size: An odd number, or (along x, along y).
        sigma: The standard deviation, or its range (low, high).
    """

    _shown = "kernel_size sigma"

    def __init__(self, kernel_size: Sizes, sigma: Range = (0.1, 2.0)) -> None:
        super().__init__()
        self.kernel_size, self.sigma = as_pair("kernel_size", kernel_size), as_pair("sigma", sigma)

    @staticmethod
    def get_params(sigma_min: float, sigma_max: float) -> float:
        """Draw a standard deviation from a range."""
        return uniform(sigma_min, sigma_max)

    def make_params(self, flat_inputs: list[Any]) -> Params:
        return {"sigma": self.get_params(*self.sigma)}

    def transform(self, inpt: Any, params: Params) -> Any:
        return F.gaussian_blur(inpt, self.kernel_size, params["sigma"])


class RandomErasing(Sometimes):
    """Sometimes paints over a random rectangle of an image (Zhong et al., 2017).

    Args:
        p: The probability of doing so.
        scale: The range of the rectangle's area, as a fraction of the image's.
        ratio: The range of its height divided by its width.
        value: Its colour: one number, one for each channel, or "random" for normal noise.
        inplace: Whether to write over the input.
    """

    _shown = "p scale ratio value inplace"

    def __init__(
        self,
        p: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: float | Sequence[float] | str = 0,
        inplace: bool = False,
    ) -> None:
        super().__init__(p)
        if isinstance(value, str) and value != "random":
            raise ValueError(f"RandomErasing needs numbers or 'random' as value, not {value!r}.")
        self.scale, self.ratio = tuple(as_range("scale", scale)), tuple(as_range("ratio", ratio))
        self.value, self.inplace = value, inplace

    @staticmethod
    def get_params(
        img: AnyImage, scale: Sequence[float], ratio: Sequence[float], value: Any = None
    ) -> tuple[int, int, int, int, Tensor]:
        """Draw (top, left, height, width, values). If ten do not fit, the rectangle is empty."""
        channels, rows, columns = F.get_dimensions(img)
        for _ in range(10):
            height, width = area_and_ratio(rows * columns, scale, ratio)
            if height < rows and width < columns:
                if value is None:
                    paint = engine.randn(channels, height, width, dtype=engine.float32)
                else:
                    paint = engine.tensor(value).view(-1, 1, 1)
                return up_to(rows - height), up_to(columns - width), height, width, paint
        return 0, 0, 0, 0, engine.zeros(())

    def make_params(self, flat_inputs: list[Any]) -> Params:
        value = None if isinstance(self.value, str) else self.value
        return {"patch": self.get_params(reference(flat_inputs), self.scale, self.ratio, value)}

    def transform(self, inpt: Any, params: Params) -> Any:
        top, left, height, width, paint = params["patch"]
        return F.erase(inpt, top, left, height, width, paint, self.inplace)
