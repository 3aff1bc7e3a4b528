"""Lays out and paints neurons as cards of numbers, for a tiny network and its one sample."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QColor, QPainter, QPen

from playground.explain.subjects import ActivationSubject, ParameterSubject, Subject
from playground.probes.neurons import NeuronDiagram, NeuronLayer, Quantity
from playground.training.metrics.history import Pin
from playground.training.records import Phase
from playground.training.weights import GRADIENT
from playground.ui.plots.axes import Align, draw_rounded_rect, draw_text
from playground.ui.theme.colours import phase_colour
from playground.ui.theme.schemes import Theme
from playground.ui.views.neurons import numbers
from playground.ui.views.neurons.numbers import ROW_HEIGHT, element
from playground.ui.views.neurons.scene import Lanes, NeuronColumn, NeuronScene, Number
from playground.ui.views.neurons.targets import Emphasis, Target

# Lengths are in font sizes, since the whole board is drawn as large as it fits.
_PADDING, _NAME_WIDTH, _CAPTION_HEIGHT = 0.3, 2.5, 0.95
_CROSSING, _LEAD, _LOSS_GAP, _CARD_GAP = 2.6, 0.7, 1.3, 0.5
_LANE_PITCH = 2 * ROW_HEIGHT + 0.35
_CAPTION_SCALE, _MAX_FONT_SIZE, _MAX_TARGETS = 0.72, 34, 3


@dataclass(frozen=True)
class _Row:
    """One line of a neuron's card."""

    caption: str
    name: str
    quantity: Quantity
    subject: Subject
    gradient: Subject


def _rows(layer: NeuronLayer, neuron: int) -> list[_Row]:
    """A neuron's bias, its sum, and its value if anything comes after the sum."""
    rows = []
    if layer.bias:
        subject = ParameterSubject(Pin(layer.bias.key, (neuron,)))
        name = layer.bias.element_name((neuron,))
        rows.append(_Row("bias", name, layer.biases, subject, replace(subject, part=GRADIENT)))
    stages = ("sum", 0, layer.sums), ("value", -1, layer.outputs)
    for caption, node, quantity in stages[: len(layer.paths)]:
        value = ActivationSubject(layer.paths[node], (0, neuron))
        name = f"{layer.names[node]}[{neuron}]"
        rows.append(_Row(caption, name, quantity, value, replace(value, gradient=True)))
    return rows


def lay_out_blackboard(diagram: NeuronDiagram, area: QRectF, theme: Theme) -> NeuronScene | None:
    """Write as large as there is room for, with the gradients. Return None if that is too small."""
    assert diagram.loss is not None
    layers, number = diagram.layers, numbers.number_width(theme, 3) + 0.3
    narrow, wide = number + 2 * _PADDING, _NAME_WIDTH + 2 * number + 2 * _PADDING
    cards = [(narrow, _height(1, 1))] + [(wide, _height(1, len(_rows(x, 0)))) for x in layers[1:]]
    loss_height = _height(2, 1 + len(diagram.loss.targets[:_MAX_TARGETS]))
    counts, gap = [len(layer.maps) for layer in layers], _CROSSING + narrow + _LEAD
    width = sum(card[0] for card in cards) + gap * (len(layers) - 1) + _LOSS_GAP + narrow
    height = max(
        loss_height,
        *(count * (card[1] + _CARD_GAP) for count, card in zip(counts, cards, strict=True)),
        *(sources * count * _LANE_PITCH for sources, count in pairwise(counts)),
    )
    em = int(min(_MAX_FONT_SIZE, area.width() / width, area.height() / height))
    if em < theme.small:
        return None
    spare = area.width() - width * em
    stretch = min(spare / (len(layers) - 1), 6 * em)
    x, columns = area.left() + (spare - stretch * (len(layers) - 1)) / 2, []
    for count, (card_width, card_height) in zip(counts, cards, strict=True):
        pitch = min(area.height(), 1.7 * height * em) / count
        ys = area.center().y() + (np.arange(count) - (count - 1) / 2) * pitch
        boxes = [QRectF(x, y - card_height * em / 2, card_width * em, card_height * em) for y in ys]
        columns.append(NeuronColumn(boxes, ys, (card_width + gap / 2) * em))
        x += (card_width + gap) * em + stretch
    loss_box = QRectF(0, 0, narrow * em, loss_height * em)
    loss_box.moveCenter(
        QPointF(columns[-1].bounds.right() + (_LOSS_GAP + narrow / 2) * em, area.center().y())
    )
    lanes = Lanes(narrow * em, _LANE_PITCH * em, _LEAD * em + stretch / 4)
    scene = NeuronScene(diagram, columns, lanes, font_size=em, loss_box=loss_box)
    written = [*numbers.weight_numbers(scene), *_card_numbers(scene), *_loss_numbers(scene)]
    return replace(scene, numbers=written)


def _height(captions: int, rows: int) -> float:
    return 2 * _PADDING + captions * _CAPTION_HEIGHT + rows * ROW_HEIGHT


def _line(card: QRectF, em: int, captions: int, rows: int, height: float = ROW_HEIGHT) -> QRectF:
    """The line of a card that comes after so many captions and rows."""
    top = card.top() + (_height(captions, rows) - _PADDING) * em
    return QRectF(card.left() + _PADDING * em, top, card.width() - 2 * _PADDING * em, height * em)


def _cells(line: QRectF, em: int) -> tuple[QRectF, QRectF, QRectF]:
    """Divide a line of a neuron's card among a caption, a number and its gradient."""
    caption = QRectF(line.left(), line.top(), _NAME_WIDTH * em, line.height())
    value = QRectF(caption.right(), line.top(), (line.width() - caption.width()) / 2, line.height())
    return caption, value, value.translated(value.width(), 0)


def _card_numbers(scene: NeuronScene) -> Iterator[Number]:
    em, (inputs, *layers) = scene.font_size, scene.diagram.layers
    for index, card in enumerate(scene.columns[0].boxes):
        subject = ActivationSubject(inputs.paths[-1], (0, index))
        value = element(inputs.outputs.values, index)
        yield Number(_line(card, em, 1, 0), inputs.labels[index], value, Target(0, index), subject)
    for depth, layer in enumerate(layers, 1):
        for index, card in enumerate(scene.columns[depth].boxes):
            for place, row in enumerate(_rows(layer, index)):
                owner, (_, left, right) = (
                    Target(depth, index),
                    _cells(_line(card, em, 1, place), em),
                )
                yield Number(
                    left, row.name, element(row.quantity.values, index), owner, row.subject
                )
                if (gradient := element(row.quantity.gradients, index)) is not None:
                    yield Number(right, row.name, gradient, owner, row.gradient, is_gradient=True)


def _loss_numbers(scene: NeuronScene) -> Iterator[Number]:
    loss, card, em = scene.diagram.loss, scene.loss_box, scene.font_size
    assert loss is not None
    assert card is not None
    yield Number(
        _line(card, em, 1, 0), "The loss", loss.value, None, ActivationSubject(loss.path, ())
    )
    for index, target in enumerate(loss.targets[:_MAX_TARGETS].tolist()):
        yield Number(_line(card, em, 2, 1 + index), "The target", target, None, None)


def paint_cards(
    painter: QPainter,
    scene: NeuronScene,
    emphasis: Emphasis | None,
    chosen: Target | None,
    theme: Theme,
) -> None:
    """Draw the cards and their captions. The numbers are written afterwards."""
    em, loss_box = scene.font_size, scene.loss_box
    assert loss_box is not None
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setFont(theme.scalable_font(max(theme.small - 1, round(_CAPTION_SCALE * em))))
    painter.setPen(QPen(QColor(theme.wire), 2))
    for card in scene.columns[-1].boxes:
        painter.drawLine(
            QLineF(card.right(), card.center().y(), loss_box.left(), loss_box.center().y())
        )
    draw_rounded_rect(painter, loss_box, theme.radius, theme.card, theme.wire, 1.2)
    draw_text(painter, _line(loss_box, em, 0, 0, _CAPTION_HEIGHT), "loss L", theme.muted)
    draw_text(painter, _line(loss_box, em, 1, 1, _CAPTION_HEIGHT), "target", theme.muted)
    for depth, (layer, column) in enumerate(zip(scene.diagram.layers, scene.columns, strict=True)):
        for index, card in enumerate(column.boxes):
            neuron = Target(depth, index)
            is_lit = emphasis is not None and emphasis.lights(neuron)
            painter.setOpacity(numbers.FADED_OPACITY if emphasis and not is_lit else 1)
            is_marked = is_lit or neuron == chosen
            fill = theme.selection if emphasis and neuron == emphasis.subject else theme.card
            border = theme.text if is_marked else theme.wire
            draw_rounded_rect(painter, card, theme.radius, fill, border, 2 if is_marked else 1.2)
            if depth:
                title = f"{'output' if column is scene.columns[-1] else 'neuron'} {index}"
                _paint_captions(painter, title, _rows(layer, index), card, em, theme)
            else:
                heading = _line(card, em, 0, 0, _CAPTION_HEIGHT)
                draw_text(painter, heading, layer.labels[index], theme.muted)
    painter.setOpacity(1)


def _paint_captions(
    painter: QPainter, title: str, rows: list[_Row], card: QRectF, em: int, theme: Theme
) -> None:
    heading = _line(card, em, 0, 0, _CAPTION_HEIGHT)
    draw_text(painter, heading, title, theme.muted, Align.AlignLeft)
    if any(row.quantity.gradients is not None for row in rows):
        draw_text(painter, _cells(heading, em)[2], "gradient", phase_colour(theme, Phase.BACKWARD))
    for place, row in enumerate(rows):
        box = _cells(_line(card, em, 1, place), em)[0]
        draw_text(painter, box, row.caption, theme.muted, Align.AlignLeft)
