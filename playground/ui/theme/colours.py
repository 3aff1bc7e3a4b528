"""From numbers to pixels: orange is positive, blue is negative, and zero fades into the panel."""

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
    """One pixel for each cell, on a scale from −limit to +limit. Gaps are transparent."""
    finite = np.isfinite(picture.values)
    shares = np.where(finite, picture.values, 0).astype(np.float64) / (picture.limit or 1)
    ramp = _diverging_ramp(theme.negative, theme.zero, theme.positive)
    pixels = ramp.take(np.rint((shares + 1) * _SHADES).astype(np.intp), mode="clip")
    pixels[~finite] = QColor(theme.non_finite).rgba()
    pixels[picture.index < 0] = 0
    return _from_pixels(pixels)


def rgb_image(pixels: NDArray[Any]) -> QImage:
    """From height × width × 3 bytes."""
    return _from_pixels(_pack(*pixels.transpose(2, 0, 1)))


def layer_colours(theme: ColourScheme, count: int) -> Sequence[str]:
    """One for each layer, in running order. No colour is used twice while the ramp has others."""
    if count <= len(theme.series):
        return theme.series[:count]
    stops = np.array([QColor(name).toTuple() for name in theme.depth_ramp])
    places = np.linspace(0, len(stops) - 1, count)
    ramp = _pack(*(np.interp(places, range(len(stops)), channel) for channel in stops.T[:3]))
    return [QColor(rgb).name() for rgb in ramp.tolist()]


def class_colours(theme: ColourScheme, count: int) -> Sequence[str]:
    """Past those that everyone can tell apart, hues as far from each other as they can be."""
    known = theme.negative, theme.positive, *theme.series[1::2], theme.neutral, theme.text
    hues = ((0.98 + 0.382 * at) % 1 for at in range(count - len(known)))
    value = QColor(theme.positive).valueF() * 0.9
    return (*known[:count], *(QColor.fromHsvF(hue, 0.75, value).name() for hue in hues))


def run_colour(theme: ColourScheme, number: int) -> str:
    """None is the blue, the orange or the green of the open run's losses."""
    others = (*theme.series[3::2], theme.series[2], theme.neutral, theme.series[4])
    return others[(number - 1) % len(others)]


def regression_ramp(theme: ColourScheme) -> tuple[str, ...]:
    """From low to high. The middle is grey, since a point of the panel's colour is no point."""
    return theme.negative, theme.neutral, theme.positive


def target_colours(
    values: NDArray[Any], classes: int, span: tuple[float, float], theme: ColourScheme
) -> NDArray[Any]:
    """As 0xAARRGGBB: by class if there are any, and else by height within a span."""
    finite = np.isfinite(values)
    values = np.where(finite, values, 0)
    if classes:
        found = _to_rgba(tuple(class_colours(theme, classes)))[values.astype(np.intp)]
    else:
        stops = np.array([QColor(name).toTuple() for name in regression_ramp(theme)])
        found = _pack(*(np.interp(values, np.linspace(*span, 3), each) for each in stops.T[:3]))
    return np.where(finite, found, QColor(theme.non_finite).rgba()).astype(np.uint32)


@cache
def _to_rgba(names: tuple[str, ...]) -> NDArray[Any]:
    return np.array([QColor(name).rgba() for name in names], np.uint32)


def faded_image(colours: NDArray[Any], strength: Any, theme: ColourScheme) -> QImage:
    """Each of `fills`, faded towards the colour of zero where its strength is under 1."""
    strength = np.nan_to_num(strength, nan=1).clip(0, 1)
    base = QColor(theme.zero).toTuple()
    pairs = zip((16, 8, 0), base, strict=False)  # type: ignore[call-overload]
    return _from_pixels(
        _pack(*(b + ((colours >> at & 255) - float(b)) * strength for at, b in pairs))
    )


def blend(first: str, second: str, share: float) -> str:
    ends = np.array([QColor(name).toTuple() for name in (first, second)])
    return QColor(int(_pack(*(ends[0] + (ends[1] - ends[0]) * share)[:3]))).name()


def swatch_pixmap(colour: str, size: int, radius: float) -> QPixmap:
    """A small rounded square, drawn finely enough for any screen."""
    fineness = 4
    pixmap = QPixmap(fineness * size, fineness * size)
    pixmap.setDevicePixelRatio(fineness)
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
    shares = np.linspace(-1, 1, 2 * _SHADES + 1)
    stops = np.array([QColor(name).toTuple() for name in (negative, zero, positive)])
    brightness = np.sign(shares) * np.abs(shares) ** _GAMMA
    return _pack(*(np.interp(brightness, (-1, 0, 1), channel) for channel in stops.T[:3]))


def _pack(*channels: NDArray[Any]) -> NDArray[Any]:
    red, green, blue = np.rint(channels).astype(np.uint32)
    return np.asarray(0xFF000000 | red << 16 | green << 8 | blue, np.uint32)
