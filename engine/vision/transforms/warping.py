"""Transforms that rotate, shift, scale or shear an image at random."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from engine.vision.transforms import functional as F
from engine.vision.transforms.base import Params, Range, Transform, as_range, reference, uniform
from engine.vision.transforms.functional.geometry import Interpolation, as_mode
from engine.vision.transforms.functional.images import Fill


class RandomRotation(Transform):
    """Rotates an image by a random angle.

    Args:
        degrees: The range of the angle: (low, high), or d for (−d, d).
        interpolation: An `InterpolationMode`. For tensors, NEAREST or BILINEAR.
        expand: Whether the result grows to hold the whole image.
        center: The (x, y) that stays in place, from the top left. By default, the middle.
        fill: The colour outside the image: one number, or one for each channel.
    """

    _shown = "degrees interpolation expand center fill"

    def __init__(
        self,
        degrees: Range,
        interpolation: Interpolation = F.InterpolationMode.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill: Fill = 0,
    ) -> None:
        super().__init__()
        self.degrees, self.interpolation = as_range("degrees", degrees), as_mode(interpolation)
        self.expand, self.center, self.fill = expand, center, fill

    @staticmethod
    def get_params(degrees: Sequence[float]) -> float:
        """Draw an angle from the range (low, high)."""
        return uniform(*degrees)

    def make_params(self, flat_inputs: list[Any]) -> Params:
        return {"angle": self.get_params(self.degrees)}

    def transform(self, inpt: Any, params: Params) -> Any:
        angle = params["angle"]
        return F.rotate(inpt, angle, self.interpolation, self.expand, self.center, self.fill)


class RandomAffine(Transform):
    """Shears, rotates, scales and shifts an image at random, within its frame.

    Args:
        degrees: The range of the angle: (low, high), or d for (−d, d).
        translate: The largest shifts (x, y), as fractions of the width and the height.
        scale: The range of the factor, (low, high).
        shear: The range of the angle along x, like `degrees`. Two more numbers give that along y.
        interpolation: An `InterpolationMode`. For tensors, NEAREST or BILINEAR.
        fill: The colour outside the image: one number, or one for each channel.
        center: The (x, y) that only shifts, from the top left. By default, the middle.
    """

    _shown = "degrees translate scale shear interpolation fill center"

    def __init__(
        self,
        degrees: Range,
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: Range | None = None,
        interpolation: Interpolation = F.InterpolationMode.NEAREST,
        fill: Fill = 0,
        center: Sequence[float] | None = None,
    ) -> None:
        super().__init__()
        if translate is not None and [0 <= part <= 1 for part in translate] != [True, True]:
            raise ValueError(f"translate must be two fractions from 0 to 1, not {translate}.")
        if scale is not None and as_range("scale", scale)[0] <= 0:
            raise ValueError(f"scale must be (low, high), both above 0, not {scale}.")
        if isinstance(shear, Sequence) and len(shear) == 4:
            shear = as_range("shear", shear[:2]) + as_range("shear", shear[2:])
        elif shear is not None:
            shear = as_range("shear", shear)
        self.degrees, self.interpolation = as_range("degrees", degrees), as_mode(interpolation)
        self.translate, self.scale, self.shear = translate, scale, shear
        self.fill, self.center = fill, center

    @staticmethod
    def get_params(
        degrees: Sequence[float],
        translate: Sequence[float] | None,
        scale_ranges: Sequence[float] | None,
        shears: Sequence[float] | None,
        img_size: Sequence[int],
    ) -> tuple[float, tuple[int, ...], float, tuple[float, float]]:
        """Draw the angle, shift, scale and shear for an image of size (width, height)."""
        angle, shift = uniform(*degrees), [0, 0]
        if translate is not None:
            limits = (part * size for part, size in zip(translate, img_size, strict=True))
            shift = [round(uniform(-limit, limit)) for limit in limits]
        scale = 1.0 if scale_ranges is None else uniform(*scale_ranges)
        shear_x = uniform(*shears[:2]) if shears else 0.0
        shear_y = uniform(*shears[2:]) if shears and len(shears) == 4 else 0.0
        return angle, tuple(shift), scale, (shear_x, shear_y)

    def make_params(self, flat_inputs: list[Any]) -> Params:
        size = F.get_image_size(reference(flat_inputs))
        drawn = self.get_params(self.degrees, self.translate, self.scale, self.shear, size)
        return dict(zip(("angle", "translate", "scale", "shear"), drawn, strict=True))

    def transform(self, inpt: Any, params: Params) -> Any:
        return F.affine(
            inpt, **params, interpolation=self.interpolation, fill=self.fill, center=self.center
        )
