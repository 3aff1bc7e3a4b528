"""Paints the connections between neurons: orange if positive, blue if negative, wide if strong."""

from math import isfinite

import numpy as np
from PySide6.QtCore import QLineF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from playground.ui.plots.axes import polygon
from playground.ui.theme.colours import with_alpha
from playground.ui.theme.schemes import Theme
from playground.ui.views.neurons.scene import NeuronScene
from playground.ui.views.neurons.targets import Emphasis, Target

_MAX_WIDTH, _FEW, _MANY = 5, 10, 32
_FADED_ALPHA = 0.09


def paint_links(
    painter: QPainter,
    scene: NeuronScene,
    emphasis: Emphasis | None,
    chosen: Target | None,
    theme: Theme,
) -> None:
    """Draw the strongest connections, and over them any that are lit or `chosen`."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for depth, pairs in scene.drawn.items():
        strengths, route = scene.strengths[depth], scene.routes[depth]
        lines, values = route[tuple(pairs.T)], strengths[tuple(pairs.T)].tolist()
        pens = [_pen(value, len(pairs), theme) for value in values]
        painter.setOpacity((2 if scene.lanes else 1) * _FADED_ALPHA if emphasis else 1)
        _draw(painter, lines, pens)
        painter.setOpacity(1)
        if emphasis:
            lit = emphasis.links[depth]
            count = int(lit.sum())
            _draw(
                painter,
                route[lit],
                [_pen(x, count, theme, is_lit=True) for x in strengths[lit].tolist()],
            )
    if chosen and chosen.source is not None:
        index = chosen.neuron, chosen.source
        pen = _pen(scene.strength(chosen), 1, theme, is_lit=True)
        outline = QPen(QColor(theme.text), pen.widthF() + 2.5, c=Qt.PenCapStyle.FlatCap)
        _draw(painter, np.array([scene.routes[chosen.layer][index]] * 2), [outline, pen])


def link_colour(strength: float, theme: Theme) -> str:
    if not isfinite(strength):
        return theme.non_finite
    return theme.positive if strength > 0 else theme.negative if strength else theme.wire


def _pen(strength: float, count: int, theme: Theme, *, is_lit: bool = False) -> QPen:
    """The pen for one of `count` connections. The more there are, the thinner and fainter."""
    size, room = min(1.0, abs(strength)), min(1.0, _FEW / max(1, count))
    faintest = 0.6 if is_lit else 0.08 + 0.42 * room
    strongest = 0.7 if count > _MANY else 1
    colour = with_alpha(link_colour(strength, theme), faintest + (strongest - faintest) * size)
    # A pen that is wider than one pixel is many times slower.
    width = 1 if count > _MANY else 1 + (_MAX_WIDTH - 1) * size * room
    return QPen(colour, width, c=Qt.PenCapStyle.FlatCap)


def _draw(painter: QPainter, lines: np.ndarray, pens: list[QPen]) -> None:
    for line, pen in zip(lines, pens, strict=True):
        painter.setPen(pen)
        if len(line) == 2:
            painter.drawLine(QLineF(*line.ravel().tolist()))
        else:
            painter.drawPolyline(polygon(*line.T))
