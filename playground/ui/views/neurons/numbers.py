"""The numbers that are written on connections and in neurons, each with what explains it."""

from dataclasses import replace
from functools import cache
from math import isfinite

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter

from playground.explain.subjects import ParameterSubject
from playground.training.metrics.history import Pin
from playground.training.records import Phase
from playground.training.weights import GRADIENT
from playground.ui.plots.axes import Align, draw_rounded_rect, text_width
from playground.ui.theme.colours import phase_colour, with_alpha
from playground.ui.theme.schemes import Theme
from playground.ui.views.neurons.links import link_colour
from playground.ui.views.neurons.scene import NeuronScene, Number
from playground.ui.views.neurons.targets import Emphasis, Target
from playground.ui.widgets.formatting import format_scientific

FADED_OPACITY = 0.35
ROW_HEIGHT = 1.3
"""The height of a line of numbers, in font sizes."""


def format_short(value: float | None, decimals: int = 4) -> str:
    """Format as on a blackboard, with no trailing zeros: 2, −0.25, 0.1234, 1.2e-5."""
    if value is None:
        return "?"
    size = abs(value)
    if size and not 10.0 ** (1 - decimals) <= size < 10_000 and (decimals > 2 or size > 1):
        text = format_scientific(value)
    elif size >= 1:
        text = f"{value:.{decimals + 1}g}" if size < 10 ** (decimals + 1) - 1 else f"{value:.0f}"
    else:
        text = f"{round(value, decimals) + 0.0:g}"
    return text.replace("-", "−")


@cache
def number_width(theme: Theme, decimals: int) -> float:
    """The width of a negative number with so many decimals, in font sizes."""
    metrics = QFontMetricsF(theme.scalable_font(100, bold=True))
    return metrics.horizontalAdvance("−0." + "0" * decimals) / 100


def element(values: np.ndarray | None, index: int | tuple[int, ...]) -> float | None:
    return None if values is None else float(values[index])


def weight_numbers(scene: NeuronScene) -> list[Number]:
    """Put a number on each connection's lane, and below it any gradient."""
    numbers, height = [], ROW_HEIGHT * scene.font_size
    for depth, route in scene.routes.items():
        layer, part = scene.diagram.layers[depth], scene.diagram.part
        gradients = layer.weights.gradients
        assert layer.weight is not None
        for index in np.ndindex(route.shape[:2]):
            (left, y), (right, _) = route[index][1:3].tolist()
            box = QRectF(left, y - height * (0.5 if gradients is None else 1), right - left, height)
            subject = ParameterSubject(Pin(layer.weight.key, index), part)
            name, owner = layer.weight.element_name(index), Target(depth, *index)
            numbers.append(Number(box, name, element(layer.connections, index), owner, subject))
            if gradients is not None:
                box, subject = box.translated(0, height), replace(subject, part=GRADIENT)
                numbers.append(Number(box, name, element(gradients, index), owner, subject, True))
    return numbers


def paint_numbers(
    painter: QPainter,
    scene: NeuronScene,
    emphasis: Emphasis | None,
    pointed: Number | None,
    theme: Theme,
) -> None:
    """Write the numbers. Those of a connection are on a plate that hides the line behind them."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    plates: dict[Target, QRectF] = {}
    for number in scene.numbers:
        if number.owner and number.owner.source is not None:
            plates[number.owner] = plates.get(number.owner, QRectF()).united(number.box)
    for link, box in plates.items():
        colour = link_colour(scene.strength(link), theme)
        border = with_alpha(colour, FADED_OPACITY if emphasis and not emphasis.lights(link) else 1)
        is_subject = emphasis is not None and link == emphasis.subject
        fill = theme.selection if is_subject else theme.panel
        draw_rounded_rect(painter, box, theme.radius, fill, border, 3 if is_subject else 1.2)
    for number in scene.numbers:
        owner, value = number.owner, number.value
        if number is pointed and number.subject:
            draw_rounded_rect(painter, number.box.adjusted(1, 1, -1, -1), theme.radius, theme.hover)
        is_faded = emphasis and owner and not emphasis.lights(owner) and number is not pointed
        painter.setOpacity(FADED_OPACITY if is_faded else 1)
        colour = phase_colour(theme, Phase.BACKWARD) if number.is_gradient else theme.text
        colour = (
            theme.disabled if value is None else colour if isfinite(value) else theme.non_finite
        )
        painter.setPen(QColor(colour))
        text = format_short(value, 4 if scene.loss_box else 2)
        _write(painter, number.box, text, scene.font_size, theme)
        painter.setOpacity(1)


def _write(painter: QPainter, box: QRectF, text: str, size: int, theme: Theme) -> None:
    """Centre a number in its box. A long one is written smaller, and never cut short."""
    painter.setFont(theme.scalable_font(size, bold=True))
    if (fraction := (box.width() - 0.55 * size) / text_width(painter, text)) < 1:
        painter.setFont(theme.scalable_font(max(1, round(size * fraction)), bold=True))
    painter.drawText(box, Align.AlignCenter | Qt.TextFlag.TextDontClip, text)
