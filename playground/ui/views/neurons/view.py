"""A diagram of a small dense network, with every neuron and connection."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QColor, QPainter, QPen

from playground.data.readers.predictions import Columns
from playground.explain.subjects import ActivationSubject
from playground.probes.plane import NeuronDiagram, NeuronLayer, NeuronsProbe, dense_groups
from playground.probes.tensor_images import TensorImage
from playground.training.metrics.history import Pin
from playground.training.weights import GRADIENT, UPDATE, WEIGHT
from playground.ui.plots import key, scales
from playground.ui.plots.axes import LINE_HEIGHT, Align, draw_text, text_width
from playground.ui.theme.colours import signed_image, with_alpha
from playground.ui.views.base import ProbeView
from playground.ui.views.controls import ValueComboBox
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.labels import Label

_MAX_NEURON_SIZE, _ENLARGED_SIZE, _MAX_LABEL_WIDTH = 52.0, 150.0, 96.0
_LINE_LEVELS, _MAX_LINE_WIDTH = 8, 3.5
_MAX_WIDE_LINES = 200
"""Wide lines are slow to draw. With more connections than this, only their opacity varies."""


@dataclass(frozen=True)
class _Column:
    """The position of one layer's neurons: squares of side `size`, centred at `x` and `ys`."""

    layer: NeuronLayer
    x: float
    ys: np.ndarray
    size: float

    def rect(self, neuron: int) -> QRectF:
        return QRectF(self.x - self.size / 2, self.ys[neuron] - self.size / 2, self.size, self.size)


class NeuronView(ProbeView[NeuronDiagram]):
    """Draws each neuron's output over the input plane, and connections by their weight."""

    title = "Neurons"
    help = "Squares show each neuron's output over the plane. Point at a neuron or a connection."

    def __init__(self, context: ViewContext) -> None:
        self.part = ValueComboBox("Connections", (WEIGHT, GRADIENT, UPDATE))
        super().__init__(context, self.part.activated)
        self.add_controls(Label("Connections show the", "caption"), self.part)

    def make_probe(self) -> NeuronsProbe:
        return NeuronsProbe(self.focus.axes, self.part.value)

    def placeholder(self) -> str:
        reason = dense_groups(self.context.plan)
        return reason if isinstance(reason, str) else super().placeholder()

    def key_content(self, result: NeuronDiagram) -> key.KeyContent:
        links = [layer.connections for layer in result.layers if layer.connections is not None]
        if not links:
            return f"no {result.part} yet"
        return key.signed_ramp(_limit(result), self.theme, *links)

    def columns(self, result: NeuronDiagram) -> list[_Column]:
        left, right = (self._labels_width(result.layers[index]) for index in (0, -1))
        available = self.plot_rect.adjusted(left, 2 * LINE_HEIGHT + 2, -right, -2)
        max_size = min(_MAX_NEURON_SIZE, 0.55 * available.width() / len(result.layers))
        xs = np.linspace(available.left(), available.right() - max_size, len(result.layers))
        columns = []
        for layer, x in zip(result.layers, xs.tolist(), strict=True):
            count = len(layer.maps)
            spacing = min(1.4 * max_size, available.height() / count)
            ys = available.center().y() + (np.arange(count) - (count - 1) / 2) * spacing
            columns.append(_Column(layer, x + max_size / 2, ys, min(max_size, 0.9 * spacing)))
        return columns

    def _labels_width(self, layer: NeuronLayer) -> float:
        return max(24, min(_MAX_LABEL_WIDTH, text_width(self.surface, *layer.labels) + 6))

    def paint(self, painter: QPainter, result: NeuronDiagram) -> None:
        columns, theme = self.columns(result), self.theme
        wide = sum(len(a.ys) * len(b.ys) for a, b in pairwise(columns)) <= _MAX_WIDE_LINES
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for previous, column in pairwise(columns):
            self._paint_links(painter, previous, column, _limit(result), wide=wide)
        point = self.surface.pointer
        neuron = point and self._neuron_at(columns, point)
        if point and not neuron and (link := self._link_at(result, point)):
            painter.setPen(QPen(QColor(theme.text), 2))
            painter.drawLine(_line(columns[link[0] - 1], columns[link[0]], *link[1:]))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        spacing = columns[1].x - columns[0].x - 4
        for column in columns:
            self._paint_column(painter, column, spacing)
        self._paint_labels(painter, columns[0], on_left=True)
        self._paint_labels(painter, columns[-1], on_left=False)
        if neuron:
            self._paint_map(painter, self._enlarged_rect(*neuron), neuron[0].layer, neuron[1])

    def _paint_links(
        self, painter: QPainter, previous: _Column, column: _Column, limit: float, *, wide: bool
    ) -> None:
        theme, links = self.theme, column.layer.connections
        if links is None:
            links = np.zeros((len(column.ys), len(previous.ys)))
        magnitudes = np.abs(np.nan_to_num(links.astype(float)).clip(-limit, limit)) / (limit or 1)
        levels = np.ceil(np.sqrt(magnitudes) * _LINE_LEVELS) * np.sign(links)
        levels[~np.isfinite(links)] = np.inf
        for level in sorted(np.unique(levels).tolist(), key=abs):
            fraction = min(1.0, abs(level) / _LINE_LEVELS)
            name = theme.positive if level > 0 else theme.negative if level else theme.wire
            alpha = 0.2 + 0.8 * fraction if wide else 0.03 + 0.97 * fraction**2.5
            colour = with_alpha(theme.non_finite if level > _LINE_LEVELS else name, alpha)
            painter.setPen(QPen(colour, max(1.0, _MAX_LINE_WIDTH * fraction**2) if wide else 1))
            pairs = np.argwhere(levels == level)
            painter.drawLines([_line(previous, column, *pair) for pair in pairs])

    def _paint_column(self, painter: QPainter, column: _Column, width: float) -> None:
        layer, count = column.layer, len(column.ys)
        shown = f"{count} of {layer.total:,}" if count < layer.total else f"{layer.total:,}"
        box = QRectF(column.x - width / 2, 0, width, LINE_HEIGHT)
        fits = text_width(painter, layer.name) <= width
        draw_text(painter, box, layer.name if fits else layer.name.split(" → ")[0], self.theme.text)
        draw_text(painter, box.translated(0, LINE_HEIGHT), shown, self.theme.muted)
        for neuron in range(len(layer.maps)):
            self._paint_map(painter, column.rect(neuron), layer, neuron)

    def _paint_map(self, painter: QPainter, box: QRectF, layer: NeuronLayer, neuron: int) -> None:
        """Draw one neuron's output. It is scaled on its own, unless it is nearly 0 everywhere."""
        values = layer.maps[neuron]
        limit = max(scales.max_abs(values), layer.peak / 20)
        painter.drawImage(box, signed_image(TensorImage.from_matrix(values, limit), self.theme))
        if box.width() > 10:
            painter.setPen(QColor(self.theme.disabled))
            painter.drawRect(box)

    def _paint_labels(self, painter: QPainter, column: _Column, *, on_left: bool) -> None:
        """Write the name of each neuron beside it, if the neurons are large enough."""
        width, offset = _MAX_LABEL_WIDTH - 4, column.size / 2 + 4
        left = column.x - offset - width if on_left else column.x + offset
        alignment = Align.AlignRight if on_left else Align.AlignLeft
        if column.size > 9:
            for y, label in zip(column.ys, column.layer.labels, strict=False):
                box = QRectF(left, y - 7, width, 14)
                draw_text(painter, box, label, self.theme.muted, alignment)

    def _enlarged_rect(self, column: _Column, neuron: int) -> QRectF:
        available, small = self.plot_rect, column.rect(neuron)
        size = min(_ENLARGED_SIZE, available.height() - 1)
        fits_right = small.right() + size + 9 < available.right()
        left = small.right() + 8 if fits_right else small.left() - size - 8
        top = min(max(0.0, small.center().y() - size / 2), available.bottom() - size - 1)
        return QRectF(left, top, size, size)

    def _neuron_at(self, columns: list[_Column], point: QPointF) -> tuple[_Column, int] | None:
        pairs = ((column, index) for column in columns for index in range(len(column.ys)))
        return next(((column, i) for column, i in pairs if column.rect(i).contains(point)), None)

    def _link_at(self, result: NeuronDiagram, point: QPointF) -> tuple[int, int, int] | None:
        """Return the connection at a point, as (layer index, target neuron, source neuron)."""
        for depth, (previous, column) in enumerate(pairwise(self.columns(result)), 1):
            left, right = previous.x + previous.size / 2, column.x - column.size / 2
            if left < point.x() < right:
                rise = column.ys[:, None] - previous.ys
                heights = previous.ys + rise * (point.x() - left) / (right - left)
                distances = np.abs(heights - point.y()) / np.hypot(1, rise / (right - left))
                target, source = np.unravel_index(distances.argmin(), distances.shape)
                return (depth, int(target), int(source)) if distances.min() < 4 else None
        return None

    def describe(self, result: NeuronDiagram, point: QPointF) -> str | None:
        if neuron := self._neuron_at(self.columns(result), point):
            layer, index = neuron[0].layer, neuron[1]
            span = scales.format_range(*scales.finite_range(layer.maps[index]), signed=True)
            text = f"{layer.name}, {layer.labels[index]}: {span} over the plane."
            if layer.biases is None:
                return text
            return f"{text} Its bias has {result.part} {scales.format_value(layer.biases[index])}."
        if link := self._link_at(result, point):
            layer, ends = result.layers[link[0]], link[1:]
            assert layer.weight is not None
            value = None if layer.connections is None else float(layer.connections[ends])
            return f"{layer.weight.name}{list(ends)}: {result.part} {scales.format_value(value)}"
        return None

    def click(self, result: NeuronDiagram, point: QPointF, *, double: bool) -> None:
        if neuron := self._neuron_at(self.columns(result), point):
            path, index = neuron[0].layer.path, (0, neuron[1])
            self.focus.explain(ActivationSubject(path, index, sample=self.focus.sample_choice))
        elif (link := self._link_at(result, point)) and (spec := result.layers[link[0]].weight):
            self.focus.select_weight(Pin(spec.key, link[1:]), result.part, pin=double)

    def csv_columns(self, result: NeuronDiagram) -> Columns:
        rows = [
            (layer.weight.name, target, source, float(value))
            for layer in result.layers
            if layer.weight and layer.connections is not None
            for (target, source), value in np.ndenumerate(layer.connections)
        ]
        names = "parameter", "to", "from", result.part
        return dict(zip(names, zip(*rows, strict=True), strict=False))


def _limit(result: NeuronDiagram) -> float:
    return max(layer.limit for layer in result.layers)


def _line(previous: _Column, column: _Column, target: int, source: int) -> QLineF:
    left, right = previous.x + previous.size / 2, column.x - column.size / 2
    return QLineF(left, previous.ys[source], right, column.ys[target])
