"""Rotations and other affine maps. Each output pixel looks up where in the input it comes from."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

import engine
from engine._tensor import Tensor
from engine.backend import Array
from engine.nn.functional import grid_sample
from engine.vision.transforms.functional.geometry import (
    Interpolation,
    InterpolationMode,
    as_mode,
    pil_filter,
)
from engine.vision.transforms.functional.images import (
    AnyImage,
    Fill,
    as_pair,
    fill_for,
    get_image_size,
    in_floats,
)


def _inverse_map(
    center: Sequence[float],
    angle: float,
    translate: Sequence[float] = (0, 0),
    scale: float = 1,
    shear: Sequence[float] = (0, 0),
) -> Array:
    """The 2×3 matrix that takes an output's (x, y, 1) to the input's (x, y)."""
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    slant_x, slant_y = (math.tan(math.radians(degrees)) for degrees in shear)
    unshear = np.array([[1, slant_x], [0, 1]]) @ np.array([[1, 0], [slant_y, 1]])
    linear = unshear @ np.array([[cos, sin], [-sin, cos]]) / scale
    return np.column_stack([linear, np.array(center) - linear @ np.add(center, translate)])


def _from_middle(img: Tensor, center: Sequence[float] | None) -> list[float]:
    """A point as measured from the middle of the image, instead of its top left corner."""
    if center is None:
        return [0, 0]
    return [at - size / 2 for at, size in zip(center, get_image_size(img), strict=True)]


def _warp(img: Tensor, matrix: Array, size: Sequence[int], mode: str, fill: Fill) -> Tensor:
    """Map floats to `size`, which is (width, height). `matrix` measures from the middles."""
    if mode not in ("nearest", "bilinear"):
        raise ValueError(f"A tensor is warped by nearest or bilinear interpolation, not {mode}.")
    columns, rows = (engine.arange(n).to(img) - (n - 1) / 2 for n in size)
    points = img.new_ones(1, len(rows), len(columns), 3)
    points[..., 0], points[..., 1] = columns, rows[:, None]
    grid = points @ (img.new_tensor(matrix.T) / (img.new_tensor(get_image_size(img)) / 2))
    planes = img.reshape(1, -1, *img.shape[-2:])
    warped: Tensor = grid_sample(planes, grid, mode).view(*img.shape[:-2], *grid.shape[1:3])
    if fill is not None:
        coverage = grid_sample(engine.ones_like(planes[:, :1]), grid, mode)[0, 0]
        warped = warped * coverage + fill_for(img, fill) * (1 - coverage)
    return warped


def _size_that_fits(matrix: Array, size: Sequence[int]) -> list[int]:
    """The (width, height) that holds all four corners once they are mapped."""
    half = np.array(size) / 2
    corners = np.array([[x * half[0], y * half[1], 1] for x in (-1, 1) for y in (-1, 1)])
    mapped = (corners @ matrix.T + half).round(4)  # So that a right angle adds no row by rounding.
    return [int(n) for n in np.ceil(mapped.max(0)) - np.floor(mapped.min(0))]


def rotate(
    img: AnyImage,
    angle: float,
    interpolation: Interpolation = InterpolationMode.NEAREST,
    expand: bool = False,
    center: Sequence[float] | None = None,
    fill: Fill = None,
) -> AnyImage:
    """Rotate an image.

    Args:
        angle: In degrees, anticlockwise.
        interpolation: An `InterpolationMode`. For tensors, NEAREST or BILINEAR.
        expand: Whether the result grows to hold the whole image.
        center: The (x, y) that stays in place, from the top left. By default, the middle.
        fill: The colour outside the image: one number, or one for each channel.
    """
    size = get_image_size(img)
    if not isinstance(img, Tensor):
        colour = fill_for(img, fill)
        return img.rotate(angle, pil_filter(interpolation), expand, center, fillcolor=colour)
    matrix = _inverse_map(_from_middle(img, center), -angle)
    if expand:
        is_on_its_side = angle % 180 == 90 and center is None
        size = size[::-1] if is_on_its_side else _size_that_fits(matrix, size)
    mode = as_mode(interpolation).value
    return in_floats(partial(_warp, matrix=matrix, size=size, mode=mode, fill=fill), img)


def affine(
    img: AnyImage,
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: float | Sequence[float],
    interpolation: Interpolation = InterpolationMode.NEAREST,
    fill: Fill = None,
    center: Sequence[float] | None = None,
) -> AnyImage:
    """Shear, rotate, scale and then shift an image, within its frame.

    Args:
        angle: In degrees, clockwise.
        translate: The shift (right, down), in pixels.
        scale: The factor by which it grows.
        shear: In degrees, along x, or (along x, along y).
        interpolation: An `InterpolationMode`. For tensors, NEAREST or BILINEAR.
        fill: The colour outside the image: one number, or one for each channel.
        center: The (x, y) that only shifts, from the top left. By default, the middle.
    """
    if scale <= 0 or len(translate) != 2:
        raise ValueError(
            f"affine needs a scale above 0 and a translate of (x, y), not {scale} and {translate}."
        )
    shear = as_pair("shear", shear) if isinstance(shear, Sequence) else (shear, 0)
    size = get_image_size(img)
    if isinstance(img, Tensor):
        matrix = _inverse_map(_from_middle(img, center), angle, translate, scale, shear)
        mode = as_mode(interpolation).value
        return in_floats(partial(_warp, matrix=matrix, size=size, mode=mode, fill=fill), img)
    from PIL.Image import Transform

    matrix = _inverse_map(center or [n / 2 for n in size], angle, translate, scale, shear)
    numbers, resample = matrix.flatten().tolist(), pil_filter(interpolation)
    return img.transform(size, Transform.AFFINE, numbers, resample, fillcolor=fill_for(img, fill))
