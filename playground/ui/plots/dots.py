"""Points as an image. NumPy stamps 100,000 in the time that `QPainter` takes for a few thousand."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QSizeF, Qt
from PySide6.QtGui import QImage

MAX_RADIUS, _MIN_RADIUS, _MIN_RING_RADIUS = 3.2, 0.7, 2.0
"""Radii, in the window's pixels."""
_SUPERSAMPLING = 2
"""Points are stamped this much larger and then scaled down, which smooths their edges."""


def radius_for(count: int) -> float:
    """Smaller in a crowd, so that the points cover about the same area."""
    return float(np.clip(100 / max(1, count) ** 0.5, _MIN_RADIUS, MAX_RADIUS))


def has_rings(radius: float) -> bool:
    """Test points are rings, or where a ring would be too small to see, faint."""
    return radius >= _MIN_RING_RADIUS


def render(
    shares: NDArray[Any],
    fills: NDArray[Any],
    tested: NDArray[Any],
    radius: float,
    size: QSizeF,
    ratio: float,
) -> QImage:
    """`shares` say how far across and up each point is, from 0 to 1. `ratio` is the screen's."""
    width, height = (
        _SUPERSAMPLING * max(1, round(x * ratio)) for x in (size.width(), size.height())
    )
    reach = radius * ratio * _SUPERSAMPLING
    margin = int(reach) + 1
    pitch = width + 2 * margin
    seen = ((shares >= 0) & (shares <= 1)).all(1)
    shares, fills, tested = shares[seen], fills[seen], tested[seen]
    x = (shares[:, 0] * width).astype(np.intp).clip(max=width - 1)
    y = ((1 - shares[:, 1]) * height).astype(np.intp).clip(max=height - 1)
    centres = (y + margin) * pitch + x + margin
    down, across = np.mgrid[-margin : margin + 1, -margin : margin + 1]
    offsets, distances = down * pitch + across, np.hypot(down, across) / reach

    pixels = np.zeros(pitch * (height + 2 * margin), np.uint32)
    disc, ring = offsets[distances <= 1], offsets[(distances > 0.6) & (distances <= 1.05)]
    if has_rings(radius):
        layers = (~tested, disc, fills), (tested, ring, fills)
    else:  # Faint points go underneath, or a crowd would be palest where it is densest.
        layers = (tested, disc, fills & np.uint32(0x66FFFFFF)), (~tested, disc, fills)
    for chosen, shape, paint in layers:
        pixels[centres[chosen, None] + shape] = paint[chosen, None]

    inside = pixels.reshape(-1, pitch)[margin:-margin, margin:-margin].tobytes()
    fine = QImage(inside, width, height, QImage.Format.Format_ARGB32)
    image = fine.scaledToWidth(width // _SUPERSAMPLING, Qt.TransformationMode.SmoothTransformation)
    image.setDevicePixelRatio(ratio)
    return image
