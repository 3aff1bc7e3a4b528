"""Lays out and paints neurons as maps of their output over the plane."""

from dataclasses import replace
from math import ceil

import numpy as np
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QImage, QPainter, QPen

from playground.explain.subjects import ParameterSubject
from playground.probes.neurons import NeuronDiagram, NeuronLayer
from playground.probes.tensor_images import TensorImage
from playground.ui.plots.axes import Align, draw_text
from playground.ui.theme import colours
from playground.ui.theme.schemes import Theme
from playground.ui.views.neurons import numbers
from playground.ui.views.neurons.scene import Lanes, NeuronColumn, NeuronScene, Number
from playground.ui.views.neurons.targets import Emphasis, Target

_SPACE, _READABLE_SIZE, _MAX_LABEL_WIDTH = 3, 26, 96
_MAX_STACKED = 13
_SLOT_TO_GAP = 1.9
"""The width that a hidden layer may take, relative to that of the connections beside it."""
_MAX_WRITTEN_WEIGHTS, _BIAS_LABEL = 9, "bias"


def lay_out_maps(diagram: NeuronDiagram, area: QRectF, theme: Theme) -> NeuronScene:
    """Give every hidden layer the same room, so that its buttons stay put as it grows."""
    layers, hidden = diagram.layers, len(diagram.layers) - 2
    left, right = (_labels_width(layers[index], area, theme) for index in (0, -1))
    area = area.adjusted(left, 0, -right, 0)
    end = min(area.height() / 3.2, area.width() / (5 + 1.8 * hidden))
    gap = (area.width() - 2 * end) / (hidden * _SLOT_TO_GAP + hidden + 1)
    slot, x, columns = gap * _SLOT_TO_GAP, area.left(), []
    for depth, layer in enumerate(layers):
        is_end = depth in (0, len(layers) - 1)
        room = QRectF(x, area.top(), end if is_end else slot, area.height())
        header_width = end + gap / 2 if is_end else slot + gap / 2
        columns.append(_arrange(len(layer.maps), room, end, header_width, may_wrap=not is_end))
        x += room.width() + gap
    return _with_numbers(NeuronScene(diagram, columns), area, theme)


def _labels_width(layer: NeuronLayer, area: QRectF, theme: Theme) -> float:
    widest = max(map(QFontMetricsF(theme.font(theme.body)).horizontalAdvance, layer.labels))
    return min(_MAX_LABEL_WIDTH, area.width() / 7, widest + 10)


def _arrange(
    count: int, room: QRectF, max_size: float, header_width: float, *, may_wrap: bool
) -> NeuronColumn:
    """Stack the maps or, if that would make them too small to read, lay them out in a grid."""

    def size_with(across: int) -> float:
        pitch = min(room.width() / across, room.height() / ceil(count / across))
        return max(1, min(max_size, pitch - _SPACE))

    across = 1
    if may_wrap and size_with(1) < max(_READABLE_SIZE, room.height() / _MAX_STACKED):
        across = max(range(1, count + 1), key=size_with)
    size, down = int(size_with(across)), ceil(count / across)
    pitch = size + _SPACE if across > 1 else min(room.height() / down, 1.75 * size)
    rows, places = np.divmod(np.arange(count), across)
    xs = room.center().x() + (places - (across - 1) / 2) * pitch - size / 2
    ys = room.center().y() + (rows - (down - 1) / 2) * pitch - size / 2
    boxes = [QRectF(round(x), round(y), size, size) for x, y in zip(xs, ys, strict=True)]
    return NeuronColumn(boxes, ys.round() + (places + 0.5) / across * size, header_width)


def _with_numbers(scene: NeuronScene, area: QRectF, theme: Theme) -> NeuronScene:
    """Write the weights and biases too, if there are few and they fit."""
    columns, counts = scene.columns, [x.size for x in scene.strengths.values()]
    if sum(counts) > _MAX_WRITTEN_WEIGHTS:
        return scene
    width = numbers.number_width(theme, 2) + 0.8
    gap = min(x[0, 0, -1, 0] - x[0, 0, 0, 0] for x in scene.routes.values())
    below = min(
        ((x.ports[1] - x.ports[0] if len(x.ports) > 1 else area.height()) - x.boxes[0].height())
        for x in columns[1:]
    )
    size = int(min(theme.figure, gap / (width + 3), below / 2.2, area.height() / 2.2 / max(counts)))
    if size < theme.small:
        return scene
    lanes = Lanes(width * size, 1.9 * size, min(gap / 6, 3 * size))
    scene, biases = replace(scene, lanes=lanes, font_size=size), []
    for depth, column in enumerate(columns):
        for index, box in enumerate(column.boxes):
            if bias := (owner := Target(depth, index)).parameter(scene.diagram):
                place = QRectF(0, box.bottom() + 2, lanes.width, numbers.ROW_HEIGHT * size)
                place.moveLeft(box.center().x() - 0.8 * size)
                biases.append(
                    Number(place, bias.name, bias.value, owner, ParameterSubject(bias.element))
                )
    return replace(scene, numbers=numbers.weight_numbers(scene) + biases)


def map_images(diagram: NeuronDiagram, depth: int, theme: Theme) -> QImage:
    """Render a layer's maps, one below the other. An output shows its class's probability."""
    layer, probabilities = diagram.layers[depth], diagram.probabilities
    if depth == len(diagram.layers) - 1 and probabilities is not None:
        count, indices = len(diagram.classes), np.arange(len(probabilities))[:, None, None]
        if layer.total == 1:  # It speaks for one class, and against the other.
            indices, strength = probabilities.argmax(0)[None], np.abs(2 * probabilities[1:] - 1)
        else:
            strength = probabilities
        classes = np.where(np.isfinite(strength), indices, np.nan)
        fills = colours.target_colours(np.concatenate(classes), count, (0, 1), theme)
        return colours.faded_image(fills, np.concatenate(strength), theme)
    # A map is scaled on its own, unless it is nearly 0 everywhere or is a single number.
    floor = layer.peaks.max() / (1 if diagram.area is None else 20)
    scaled = layer.maps / np.maximum(layer.peaks, floor or 1)[:, None, None]
    return colours.signed_image(TensorImage.from_matrix(np.concatenate(scaled), 1), theme)


def draw_map(painter: QPainter, box: QRectF, images: QImage, neuron: int) -> None:
    side = images.width()
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    painter.drawImage(box, images, QRectF(0, neuron * side, side, side))


def paint_maps(
    painter: QPainter,
    scene: NeuronScene,
    emphasis: Emphasis | None,
    chosen: Target | None,
    theme: Theme,
) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.setPen(QColor(theme.disabled))
    for depth, column in enumerate(scene.columns):
        images = map_images(scene.diagram, depth, theme)
        for index, box in enumerate(column.boxes):
            is_faded = emphasis and not emphasis.neurons[depth][index]
            painter.setOpacity(numbers.FADED_OPACITY if is_faded else 1)
            draw_map(painter, box, images, index)
            painter.drawRect(box)
    painter.setOpacity(1)
    if chosen and chosen.source is None:
        _outline(painter, scene.columns[chosen.layer], chosen.neuron, theme)
    _paint_labels(painter, scene, theme)


def _outline(painter: QPainter, column: NeuronColumn, neuron: int, theme: Theme) -> None:
    """Frame a map, and in a grid join it to its connections at the sides."""
    box, bounds, y = column.boxes[neuron], column.bounds, column.ports[neuron]
    painter.setPen(QPen(QColor(theme.text), 2))
    painter.drawRect(box)
    painter.setPen(QColor(theme.text))
    painter.drawLine(QLineF(bounds.left(), y, box.left(), y))
    painter.drawLine(QLineF(box.right(), y, bounds.right(), y))


def _paint_labels(painter: QPainter, scene: NeuronScene, theme: Theme) -> None:
    """Name the inputs and the outputs, the latter in their classes' colours, and any biases."""
    diagram, (first, *_, last) = scene.diagram, scene.columns
    classes, outputs = diagram.classes, diagram.layers[-1].labels
    inks = dict(zip(classes, colours.class_colours(theme, len(classes)), strict=True))
    painter.setFont(theme.font(theme.body))
    if first.boxes[0].height() >= theme.small:
        for box, label in zip(first.boxes, diagram.layers[0].labels, strict=True):
            place = QRectF(0, box.top(), box.left() - 5, box.height())
            draw_text(painter, place, label, theme.text, Align.AlignRight)
    if last.boxes[0].height() >= theme.small:
        for box, label in zip(last.boxes, outputs, strict=True):
            place = QRectF(box.topRight(), painter.window().bottomRight()).adjusted(6, 0, 2, 0)
            place.setHeight(box.height())
            draw_text(painter, place, label, inks.get(label, theme.text), Align.AlignLeft)
    painter.setFont(theme.font(max(theme.small, round(0.7 * scene.font_size))))
    for number in scene.numbers:
        if number.owner and number.owner.source is None:
            place = number.box.translated(-number.box.width(), 0)
            draw_text(painter, place, _BIAS_LABEL, theme.muted, Align.AlignRight)
