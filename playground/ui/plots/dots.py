"""Renders scatter points into an image with NumPy.

It draws 100,000 points in the time that `QPainter` takes for a few thousand.
"""

import numpy as np
from PySide6.QtCore import QSizeF, Qt
from PySide6.QtGui import QImage, QPainter

from playground.ui.plots.axes import PlotAxes

MAX_RADIUS, _MIN_RADIUS, _MIN_RING_RADIUS = 3.2, 0.7, 2.0
"""Point radii, in logical pixels."""
_SUPERSAMPLING = 2
"""Points are drawn this many times larger and then scaled down, which antialiases them."""


def radius_for(count: int) -> float:
    """Return a radius that shrinks with the number of points, so they cover a similar area."""
    return float(np.clip(100 / max(1, count) ** 0.5, _MIN_RADIUS, MAX_RADIUS))


def has_rings(radius: float) -> bool:
    """Return whether test points are large enough to be rings. Otherwise they are drawn faint."""
    return radius >= _MIN_RING_RADIUS


def draw(
    painter: QPainter, axes: PlotAxes, positions: np.ndarray, colours: np.ndarray, radius: float,
    is_test: np.ndarray | None = None,
) -> None:  # fmt: skip
    """Draw points on axes. `positions` are (x, y) in the data's values."""
    is_test = np.zeros(len(positions), bool) if is_test is None else is_test
    fractions, ratio = axes.fractions(positions), painter.device().devicePixelRatioF()
    image = render(fractions, colours.astype(np.uint32), is_test, radius, axes.area.size(), ratio)
    painter.drawImage(axes.area.topLeft(), image)


def render(
    positions: np.ndarray,
    colours: np.ndarray,
    is_test: np.ndarray,
    radius: float,
    size: QSizeF,
    pixel_ratio: float,
) -> QImage:
    """Draw points of 0xAARRGGBB `colours`. `positions` are (x, y) in [0, 1], with y upwards."""
    width = _SUPERSAMPLING * max(1, round(size.width() * pixel_ratio))
    height = _SUPERSAMPLING * max(1, round(size.height() * pixel_ratio))
    pixel_radius = radius * pixel_ratio * _SUPERSAMPLING
    margin = int(pixel_radius) + 1
    stride = width + 2 * margin
    in_bounds = ((positions >= 0) & (positions <= 1)).all(1)
    positions, colours, is_test = positions[in_bounds], colours[in_bounds], is_test[in_bounds]
    x = (positions[:, 0] * width).astype(np.intp).clip(max=width - 1)
    y = ((1 - positions[:, 1]) * height).astype(np.intp).clip(max=height - 1)
    centres = (y + margin) * stride + x + margin
    dy, dx = np.mgrid[-margin : margin + 1, -margin : margin + 1]
    offsets, distances = dy * stride + dx, np.hypot(dy, dx) / pixel_radius

    pixels = np.zeros(stride * (height + 2 * margin), np.uint32)
    disc, ring = offsets[distances <= 1], offsets[(distances > 0.6) & (distances <= 1.05)]
    if has_rings(radius):
        layers = (~is_test, disc, colours), (is_test, ring, colours)
    else:  # Faint points go underneath, or the densest areas would look palest.
        layers = (is_test, disc, colours & np.uint32(0x66FFFFFF)), (~is_test, disc, colours)
    for mask, shape, layer_colours in layers:
        pixels[centres[mask, None] + shape] = layer_colours[mask, None]

    inside = pixels.reshape(-1, stride)[margin:-margin, margin:-margin].tobytes()
    large = QImage(inside, width, height, QImage.Format.Format_ARGB32)
    image = large.scaledToWidth(width // _SUPERSAMPLING, Qt.TransformationMode.SmoothTransformation)
    image.setDevicePixelRatio(pixel_ratio)
    return image
