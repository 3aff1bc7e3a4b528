"""Colour maps. Orange is positive, blue is negative, and zero fades into the panel."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPixmap

from playground.probes.tensor_images import TensorImage
from playground.ui.theme.schemes import ColourScheme

_SHADES = 127
# Most weights and gradients are far smaller than the largest; a linear scale would show only that.
_GAMMA = 0.7


def signed_image(picture: TensorImage, theme: ColourScheme) -> QImage:
    """Render a heatmap, one pixel per cell, from −limit to +limit. Gaps are transparent."""
    finite = np.isfinite(picture.values)
    fractions = np.where(finite, picture.values, 0).astype(np.float64) / (picture.limit or 1)
    ramp = _diverging_ramp(theme.negative, theme.zero, theme.positive)
    pixels = ramp.take(np.rint((fractions + 1) * _SHADES).astype(np.intp), mode="clip")
    pixels[~finite] = QColor(theme.non_finite).rgba()
    pixels[picture.index < 0] = 0
    return _from_pixels(pixels)


def rgb_image(pixels: NDArray[Any]) -> QImage:
    """Convert a (height, width, 3) array of bytes to an image."""
    return _from_pixels(_pack(*pixels.transpose(2, 0, 1)))


def layer_colours(theme: ColourScheme, count: int) -> Sequence[str]:
    """Return a distinct colour for each of `count` layers, in execution order."""
    if count <= len(theme.series):
        return theme.series[:count]
    stops = np.array([QColor(name).toTuple() for name in theme.depth_ramp])
    places = np.linspace(0, len(stops) - 1, count)
    ramp = _pack(*(np.interp(places, range(len(stops)), channel) for channel in stops.T[:3]))
    return [QColor(rgb).name() for rgb in ramp.tolist()]


def class_colours(theme: ColourScheme, count: int) -> Sequence[str]:
    """Return a colour per class: colour-blind-safe ones first, then widely spaced hues."""
    distinct = theme.negative, theme.positive, *theme.series[1::2], theme.neutral, theme.text
    hues = ((0.98 + 0.382 * index) % 1 for index in range(count - len(distinct)))
    value = QColor(theme.positive).valueF() * 0.9
    return (*distinct[:count], *(QColor.fromHsvF(hue, 0.75, value).name() for hue in hues))


def run_colour(theme: ColourScheme, number: int) -> str:
    """Return a comparison run's colour, never the blue, orange or green of the open run's losses."""
    others = (*theme.series[3::2], theme.series[2], theme.neutral, theme.series[4])
    return others[(number - 1) % len(others)]


def regression_ramp(theme: ColourScheme) -> tuple[str, ...]:
    """Return the colours for low to high targets. The middle is grey, so points stay visible."""
    return theme.negative, theme.neutral, theme.positive


def target_colours(
    values: NDArray[Any], classes: int, span: tuple[float, float], theme: ColourScheme
) -> NDArray[Any]:
    """Map targets to 0xAARRGGBB: by class, or if `classes` is 0, along a ramp over `span`."""
    finite = np.isfinite(values)
    values = np.where(finite, values, 0)
    if classes:
        colours = _to_rgba(tuple(class_colours(theme, classes)))[values.astype(np.intp)]
    else:
        stops = np.array([QColor(name).toTuple() for name in regression_ramp(theme)])
        colours = _pack(*(np.interp(values, np.linspace(*span, 3), each) for each in stops.T[:3]))
    return np.where(finite, colours, QColor(theme.non_finite).rgba()).astype(np.uint32)


@cache
def _to_rgba(names: tuple[str, ...]) -> NDArray[Any]:
    return np.array([QColor(name).rgba() for name in names], np.uint32)


def faded_image(colours: NDArray[Any], strength: Any, theme: ColourScheme) -> QImage:
    """Render 0xAARRGGBB colours, each faded towards the zero colour as `strength` falls from 1."""
    strength = np.nan_to_num(strength, nan=1).clip(0, 1)
    base = QColor(theme.zero).toTuple()
    pairs = zip((16, 8, 0), base, strict=False)  # type: ignore[call-overload]
    return _from_pixels(
        _pack(*(b + ((colours >> shift & 255) - float(b)) * strength for shift, b in pairs))
    )


def blend(first: str, second: str, fraction: float) -> str:
    """Return the colour that lies `fraction` of the way from `first` to `second`."""
    ends = np.array([QColor(name).toTuple() for name in (first, second)])
    return QColor(int(_pack(*(ends[0] + (ends[1] - ends[0]) * fraction)[:3]))).name()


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


def _from_pixels(pixels: NDArray[Any]) -> QImage:
    height, width = pixels.shape
    # QImage borrows the buffer that it is given, so it has to be copied before that goes away.
    return QImage(pixels.tobytes(), width, height, QImage.Format.Format_ARGB32_Premultiplied).copy()


@cache
def _diverging_ramp(negative: str, zero: str, positive: str) -> NDArray[Any]:
    fractions = np.linspace(-1, 1, 2 * _SHADES + 1)
    stops = np.array([QColor(name).toTuple() for name in (negative, zero, positive)])
    brightness = np.sign(fractions) * np.abs(fractions) ** _GAMMA
    return _pack(*(np.interp(brightness, (-1, 0, 1), channel) for channel in stops.T[:3]))


def _pack(*channels: NDArray[Any]) -> NDArray[Any]:
    red, green, blue = np.rint(channels).astype(np.uint32)
    return np.asarray(0xFF000000 | red << 16 | green << 8 | blue, np.uint32)
