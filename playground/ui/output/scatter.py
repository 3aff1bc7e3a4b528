"""Points as an image. NumPy stamps 100,000 in the time that `QPainter` takes for a few thousand."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QImage

from playground.data.plane import Points
from playground.ui.theme import Scheme

LARGEST, _SMALLEST, _SMALLEST_RING = 3.2, 0.7, 2.0
"""Radii, in the window's pixels."""
_FINENESS = 2
"""Points are stamped this much larger and then scaled down, which smooths their edges."""


def colours(values: NDArray[Any], classes: bool, theme: Scheme) -> NDArray[Any]:
    """As 0xAARRGGBB. A height of zero is grey, since a point of the panel's colour is no point."""
    if classes:
        names = theme.negative, theme.positive, theme.series[1]
        return np.array([QColor(name).rgba() for name in names], np.uint32)[values.astype(np.intp)]
    stops = np.array(
        [QColor(x).toTuple() for x in (theme.negative, theme.plumbing, theme.positive)]
    )
    red, green, blue = (np.interp(values, (-1, 0, 1), x).astype(np.uint32) for x in stops.T[:3])
    return np.asarray(0xFF000000 | red << 16 | green << 8 | blue, np.uint32)


def radius_for(count: int) -> float:
    """Smaller in a crowd, so that the points cover about the same area."""
    return float(np.clip(100 / count**0.5, _SMALLEST, LARGEST))


def has_rings(radius: float) -> bool:
    """Test points are rings, or where a ring would be too small to see, faint."""
    return radius >= _SMALLEST_RING


def picture(
    points: Points, fills: NDArray[Any], extent: float, radius: float, side: int, ratio: float
) -> QImage:
    """The square from −extent to +extent, `side` wide on a screen of this pixel ratio."""
    size = _FINENESS * round(side * ratio)
    reach = radius * size / side
    margin = int(reach) + 1
    pitch = size + 2 * margin
    seen = (np.abs(points.places) <= extent).all(1)
    shares, fills = (points.places[seen] * (1, -1) / extent + 1) / 2, fills[seen]
    x, y = (shares * size).astype(np.intp).clip(max=size - 1).T
    centres = (y + margin) * pitch + x + margin
    down, across = np.mgrid[-margin : margin + 1, -margin : margin + 1]
    offsets, distances = down * pitch + across, np.hypot(down, across) / reach

    pixels, tested = np.zeros(pitch * pitch, np.uint32), points.tested[seen]
    disc, ring = offsets[distances <= 1], offsets[(distances > 0.6) & (distances <= 1.05)]
    if has_rings(radius):
        layers = (~tested, disc, fills), (tested, ring, fills)
    else:  # Faint points go underneath, or a crowd would be palest where it is densest.
        layers = (tested, disc, fills & np.uint32(0x66FFFFFF)), (~tested, disc, fills)
    for chosen, shape, paint in layers:
        pixels[centres[chosen, None] + shape] = paint[chosen, None]

    inside = pixels.reshape(pitch, pitch)[margin:-margin, margin:-margin].tobytes()
    fine = QImage(inside, size, size, QImage.Format.Format_ARGB32)
    image = fine.scaledToWidth(size // _FINENESS, Qt.TransformationMode.SmoothTransformation)
    image.setDevicePixelRatio(ratio)
    return image
