"""Colour maps. Orange is positive, blue is negative, and zero fades into the panel."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPixmap

from playground.probes.tensor_images import TensorImage
from playground.training.records import Phase
from playground.ui.theme.schemes import ColourScheme

_SHADES = 127
# Most weights and gradients are far smaller than the largest; a linear scale would show only that.
_GAMMA = 0.7


def signed_image(image: TensorImage, theme: ColourScheme) -> QImage:
    """Render a heatmap, one pixel per cell, from −limit to +limit. Gaps are transparent."""
    finite = np.isfinite(image.values)
    fractions = np.where(finite, image.values, 0).astype(np.float64) / (image.limit or 1)
    ramp = _diverging_ramp(theme.negative, theme.zero, theme.positive)
    pixels = ramp.take(np.rint((fractions + 1) * _SHADES).astype(np.intp), mode="clip")
    pixels[~finite] = QColor(theme.non_finite).rgba()
    pixels[image.index < 0] = 0
    return _from_pixels(pixels)


def rgb_image(pixels: np.ndarray) -> QImage:
    """Convert a (height, width, 3) array of bytes to an image."""
    return _from_pixels(_pack(*pixels.transpose(2, 0, 1)))


def layer_colours(theme: ColourScheme, count: int) -> Sequence[str]:
    """Return a distinct colour for each of `count` layers, in execution order."""
    if count <= len(theme.series):
        return theme.series[:count]
    ramp = _interpolate(theme.depth_ramp, np.linspace(0, 1, count), (0, 1))
    return [QColor(rgb).name() for rgb in ramp.tolist()]


def class_colours(theme: ColourScheme, count: int) -> Sequence[str]:
    """Return a colour per class: colour-blind-safe ones first, then widely spaced hues."""
    distinct = theme.negative, theme.positive, *theme.series[1::2], theme.neutral, theme.text
    hues = ((0.98 + 0.382 * index) % 1 for index in range(count - len(distinct)))
    value = QColor(theme.positive).valueF() * 0.9
    return (*distinct[:count], *(QColor.fromHsvF(hue, 0.75, value).name() for hue in hues))


def run_colour(theme: ColourScheme, number: int) -> str:
    """Return a compared run's colour, never the blue, orange or green of the open run's losses."""
    others = (*theme.series[3::2], theme.series[2], theme.neutral, theme.series[4])
    return others[(number - 1) % len(others)]


def phase_colour(theme: ColourScheme, phase: Phase) -> str:
    """Return the colour of all that belongs to a phase. That of gradients is neither sign's."""
    return {Phase.BACKWARD: theme.series[5], Phase.UPDATE: theme.good}.get(phase, theme.accent)


def regression_ramp(theme: ColourScheme) -> tuple[str, ...]:
    """Return the colours for low to high targets. The middle is grey, so points stay visible."""
    return theme.negative, theme.neutral, theme.positive


def target_colours(
    values: np.ndarray, classes: int, span: tuple[float, float], theme: ColourScheme
) -> np.ndarray:
    """Map targets to 0xAARRGGBB: by class, or if `classes` is 0, along a ramp over `span`."""
    finite = np.isfinite(values)
    values = np.where(finite, values, 0)
    if classes:
        colours = _to_rgba(tuple(class_colours(theme, classes)))[values.astype(np.intp)]
    else:
        colours = _interpolate(regression_ramp(theme), values, span)
    return np.where(finite, colours, QColor(theme.non_finite).rgba()).astype(np.uint32)


@cache
def _to_rgba(names: tuple[str, ...]) -> np.ndarray:
    return np.array([QColor(name).rgba() for name in names], np.uint32)


def faded_image(colours: np.ndarray, strength: Any, theme: ColourScheme) -> QImage:
    """Render 0xAARRGGBB colours, each faded towards the zero colour as `strength` falls from 1."""
    strength = np.nan_to_num(strength, nan=1).clip(0, 1)
    zero = QColor(theme.zero).rgb()
    pairs = ((zero >> shift & 255, colours >> shift & 255) for shift in (16, 8, 0))
    return _from_pixels(_pack(*(start + (end - float(start)) * strength for start, end in pairs)))


def blend(first: str, second: str, fraction: float) -> str:
    """Return the colour that lies `fraction` of the way from `first` to `second`."""
    return QColor(int(_interpolate((first, second), fraction, (0, 1)))).name()


def with_alpha(name: str, alpha: float) -> QColor:
    """Return a colour with an opacity from 0 to 1."""
    colour = QColor(name)
    colour.setAlphaF(alpha)
    return colour


def swatch_pixmap(colour: str, size: int, radius: float) -> QPixmap:
    """Return a small rounded square of one colour, sharp on a high-DPI screen."""
    pixel_ratio = 4
    pixmap = QPixmap(pixel_ratio * size, pixel_ratio * size)
    pixmap.setDevicePixelRatio(pixel_ratio)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colour))
        painter.drawRoundedRect(QRectF(0, 0, size, size), radius, radius)
    return pixmap


def _from_pixels(pixels: np.ndarray) -> QImage:
    height, width = pixels.shape
    # QImage borrows the buffer that it is given, so it has to be copied before that goes away.
    return QImage(pixels.tobytes(), width, height, QImage.Format.Format_ARGB32_Premultiplied).copy()


@cache
def _diverging_ramp(negative: str, zero: str, positive: str) -> np.ndarray:
    fractions = np.linspace(-1, 1, 2 * _SHADES + 1)
    brightness = np.sign(fractions) * np.abs(fractions) ** _GAMMA
    return _interpolate((negative, zero, positive), brightness, (-1, 1))


def _interpolate(stops: Sequence[str], values: Any, span: tuple[float, float]) -> np.ndarray:
    """Map values to 0xAARRGGBB along a ramp whose colour stops are evenly spaced over `span`."""
    channels = np.array([QColor(name).toTuple() for name in stops]).T[:3]
    return _pack(*(np.interp(values, np.linspace(*span, len(stops)), c) for c in channels))


def _pack(*channels: np.ndarray) -> np.ndarray:
    """Combine red, green and blue arrays, each from 0 to 255, into opaque 0xAARRGGBB values."""
    red, green, blue = np.rint(channels).astype(np.uint32)
    return np.asarray(0xFF000000 | red << 16 | green << 8 | blue, np.uint32)
