"""From numbers to pixels: orange is positive, blue is negative, and zero fades into the panel."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPixmap

from playground.probes.pictures import Picture
from playground.ui.theme import Scheme

_SHADES = 127
# Most weights and gradients are far smaller than the largest; a linear scale would show only that.
_GAMMA = 0.7


def signed_image(picture: Picture, theme: Scheme) -> QImage:
    """One pixel for each cell, on a scale from −limit to +limit. Gaps are transparent."""
    finite = np.isfinite(picture.values)
    shares = np.where(finite, picture.values, 0).astype(np.float64) / (picture.limit or 1)
    ramp = _diverging_ramp(theme.negative, theme.zero, theme.positive)
    return _image(ramp, (shares + 1) / 2, picture, theme)


def grey_image(picture: Picture, theme: Scheme) -> QImage:
    """For an input image, where standardising has made the sign meaningless."""
    values = picture.values.astype(np.float64)
    shown = np.isfinite(values) & (picture.index >= 0)
    low, high = (values[shown].min(), values[shown].max()) if shown.any() else (0, 0)
    shares = (np.where(shown, values, low) - low) / (high - low or 1)
    return _image(_grey_ramp(), shares, picture, theme)


def layer_colours(theme: Scheme, count: int) -> Sequence[str]:
    """One for each layer, in running order. No colour is used twice while the ramp has others."""
    if count <= len(theme.series):
        return theme.series[:count]
    stops = np.array([QColor(name).toTuple() for name in theme.depth])
    places = np.linspace(0, len(stops) - 1, count)
    ramp = _pack(*(np.interp(places, range(len(stops)), channel) for channel in stops.T[:3]))
    return [QColor(rgb).name() for rgb in ramp.tolist()]


def chip(colour: str, size: int, radius: float) -> QPixmap:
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


def _image(ramp: NDArray[Any], shares: NDArray[Any], picture: Picture, theme: Scheme) -> QImage:
    pixels = ramp.take(np.rint(shares * (len(ramp) - 1)).astype(np.intp), mode="clip")
    pixels[~np.isfinite(picture.values)] = QColor(theme.non_finite).rgba()
    pixels[picture.index < 0] = 0
    height, width = pixels.shape
    # QImage borrows the buffer that it is given, so it has to be copied before that goes away.
    return QImage(pixels.tobytes(), width, height, QImage.Format.Format_ARGB32_Premultiplied).copy()


@cache
def _diverging_ramp(negative: str, zero: str, positive: str) -> NDArray[Any]:
    shares = np.linspace(-1, 1, 2 * _SHADES + 1)
    stops = np.array([QColor(name).toTuple() for name in (negative, zero, positive)])
    brightness = np.sign(shares) * np.abs(shares) ** _GAMMA
    return _pack(*(np.interp(brightness, (-1, 0, 1), channel) for channel in stops.T[:3]))


@cache
def _grey_ramp() -> NDArray[Any]:
    return _pack(*[np.linspace(16, 240, _SHADES)] * 3)


def _pack(*channels: NDArray[Any]) -> NDArray[Any]:
    red, green, blue = np.rint(channels).astype(np.uint32)
    return np.asarray(0xFF000000 | red << 16 | green << 8 | blue, np.uint32)
