"""A small dense network, neuron by neuron."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QColor, QPainter, QPen

from playground.data.readers.predictions import Columns
from playground.explain.subjects import ActivationSubject
from playground.probes.plane import NeuronDiagram, NeuronLayer, NeuronsProbe, dense_groups
from playground.probes.tensor_images import TensorImage
from playground.training.metrics.history import Pin
from playground.training.weights import GRADIENT, UPDATE, WEIGHT
from playground.ui.plots import key, scales
from playground.ui.plots.axes import LINE_HEIGHT, Align, draw_text
from playground.ui.theme.colours import signed_image
from playground.ui.views.base import ProbeView
from playground.ui.views.controls import ValueComboBox
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import format_number
from playground.ui.widgets.labels import Label

_MAX_NEURON_SIZE, _ENLARGED_SIZE, _MAX_LABEL_WIDTH = 52.0, 150.0, 96.0
_LINE_LEVELS, _MAX_LINE_WIDTH = 8, 3.5
_MAX_WIDE_LINES = 200
"""Wide lines are slow to draw. With more connections than this, only their strength differs."""


@dataclass(frozen=True)
class _Column:
    layer: NeuronLayer
    x: float
    ys: NDArray[Any]
    size: float

    def rect(self, neuron: int) -> QRectF:
        return QRectF(self.x - self.size / 2, self.ys[neuron] - self.size / 2, self.size, self.size)


class NeuronView(ProbeView[NeuronDiagram]):
    title = "Neurons"
    help = (
        "Squares are neurons' outputs over the plane. Point to enlarge one, or to read a "
        "connection."
    )

    def __init__(self, context: ViewContext) -> None:
        self.part = ValueComboBox(
            "Connections", {each: each for each in (WEIGHT, GRADIENT, UPDATE)}
        )
        super().__init__(context, self.part.activated)
        self.controls.addWidget(Label("Connections show the", "caption"))
        self.controls.addWidget(self.part)
        self.controls.addStretch()

    def make_probe(self) -> NeuronsProbe:
        return NeuronsProbe(self.focus.axes, self.part.value)

    def placeholder(self) -> str:
        reason = dense_groups(self.context.plan)
        return reason if isinstance(reason, str) else super().placeholder()

    def key_content(self, answer: NeuronDiagram) -> key.KeyContent:
        if all(layer.connections is None for layer in answer.layers):
            return f"no {answer.part} yet"
        links = (layer.connections for layer in answer.layers if layer.connections is not None)
        return key.signed_ramp(_limit(answer), self.theme, *links)

    def columns(self, answer: NeuronDiagram) -> list[_Column]:
        left, right = (self._labels_width(answer.layers[at]) for at in (0, -1))
        room = self.plot_rect.adjusted(left, 2 * LINE_HEIGHT + 2, -right, -2)
        largest = min(_MAX_NEURON_SIZE, 0.55 * room.width() / len(answer.layers))
        places = np.linspace(room.left(), room.right() - largest, len(answer.layers)) + largest / 2
        found = []
        for layer, x in zip(answer.layers, places.tolist(), strict=True):
            count = len(layer.maps)
            pitch = min(1.4 * largest, room.height() / count)
            ys = room.center().y() + (np.arange(count) - (count - 1) / 2) * pitch
            found.append(_Column(layer, x, ys, min(largest, 0.9 * pitch)))
        return found

    def _labels_width(self, layer: NeuronLayer) -> float:
        widest = max(map(self.surface.fontMetrics().horizontalAdvance, layer.labels))
        return max(24, min(_MAX_LABEL_WIDTH, widest + 6))

    def paint(self, painter: QPainter, answer: NeuronDiagram) -> None:
        columns, theme = self.columns(answer), self.theme
        count = sum(len(a.ys) * len(b.ys) for a, b in pairwise(columns))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for before, column in pairwise(columns):
            self._paint_links(
                painter, before, column, _limit(answer), wide=count <= _MAX_WIDE_LINES
            )
        point = self.surface.pointer
        neuron = point and self._neuron_at(columns, point)
        if point and not neuron and (link := self._link_at(answer, point)):
            painter.setPen(QPen(QColor(theme.text), 2))
            painter.drawLine(_line(columns[link[0] - 1], columns[link[0]], *link[1:]))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        pitch = columns[1].x - columns[0].x - 4
        for column in columns:
            self._paint_column(painter, column, pitch)
        self._paint_labels(painter, columns[0], -1)
        self._paint_labels(painter, columns[-1], 1)
        if neuron:
            self._paint_map(painter, self._enlarged_rect(*neuron), neuron[0].layer, neuron[1])

    def _paint_links(
        self, painter: QPainter, before: _Column, column: _Column, limit: float, *, wide: bool
    ) -> None:
        theme, links = self.theme, column.layer.connections
        if links is None:
            links = np.zeros((len(column.ys), len(before.ys)))
        shares = np.sqrt(
            np.abs(np.nan_to_num(links.astype(float)).clip(-limit, limit)) / (limit or 1)
        )
        grades = np.where(
            np.isfinite(links), np.ceil(shares * _LINE_LEVELS) * np.sign(links), np.inf
        )
        for grade in sorted(np.unique(grades).tolist(), key=abs):
            share = min(1.0, abs(grade) / _LINE_LEVELS)
            name = theme.positive if grade > 0 else theme.negative if grade else theme.wire
            colour = QColor(theme.non_finite if grade > _LINE_LEVELS else name)
            colour.setAlphaF(0.2 + 0.8 * share if wide else 0.03 + 0.97 * share**2.5)
            painter.setPen(QPen(colour, max(1.0, _MAX_LINE_WIDTH * share**2) if wide else 1))
            painter.drawLines([_line(before, column, *at) for at in np.argwhere(grades == grade)])

    def _paint_column(self, painter: QPainter, column: _Column, width: float) -> None:
        layer = column.layer
        shown = f"{len(layer.maps)} of " * (len(layer.maps) < layer.total) + f"{layer.total:,}"
        box = QRectF(column.x - width / 2, 0, width, LINE_HEIGHT)
        fits = painter.fontMetrics().horizontalAdvance(layer.name) <= width
        draw_text(painter, box, layer.name if fits else layer.name.split(" → ")[0], self.theme.text)
        draw_text(painter, box.translated(0, LINE_HEIGHT), shown, self.theme.muted)
        for neuron in range(len(layer.maps)):
            self._paint_map(painter, column.rect(neuron), layer, neuron)

    def _paint_map(self, painter: QPainter, box: QRectF, layer: NeuronLayer, neuron: int) -> None:
        """Each has its own scale, so that a faint one shows its shape, unless it is nearly 0."""
        values = layer.maps[neuron]
        limit = max(scales.max_abs(values), layer.peak / 20)
        painter.drawImage(box, signed_image(TensorImage.from_matrix(values, limit), self.theme))
        if box.width() > 10:
            painter.setPen(QColor(self.theme.disabled))
            painter.drawRect(box)

    def _paint_labels(self, painter: QPainter, column: _Column, way: int) -> None:
        left = column.x + way * (column.size / 2 + 4) - (way < 0) * (_MAX_LABEL_WIDTH - 4)
        side = Align.AlignRight if way < 0 else Align.AlignLeft
        for y, label in zip(
            column.ys, column.layer.labels if column.size > 9 else (), strict=False
        ):
            draw_text(
                painter,
                QRectF(left, y - 7, _MAX_LABEL_WIDTH - 4, 14),
                label,
                self.theme.muted,
                side,
            )

    def _enlarged_rect(self, column: _Column, neuron: int) -> QRectF:
        room, small = self.plot_rect, column.rect(neuron)
        side = min(_ENLARGED_SIZE, room.height() - 1)
        left = (
            small.right() + 8
            if small.right() + side + 9 < room.right()
            else small.left() - side - 8
        )
        top = min(max(0.0, small.center().y() - side / 2), room.bottom() - side - 1)
        return QRectF(left, top, side, side)

    def _neuron_at(self, columns: list[_Column], point: QPointF) -> tuple[_Column, int] | None:
        every = ((column, at) for column in columns for at in range(len(column.ys)))
        return next((each for each in every if each[0].rect(each[1]).contains(point)), None)

    def _link_at(self, answer: NeuronDiagram, point: QPointF) -> tuple[int, int, int] | None:
        """Its layer, the neuron that it leads to, and the one that it comes from."""
        for depth, (before, column) in enumerate(pairwise(self.columns(answer)), 1):
            left, right = before.x + before.size / 2, column.x - column.size / 2
            if left < point.x() < right:
                rise = column.ys[:, None] - before.ys
                heights = before.ys + rise * (point.x() - left) / (right - left)
                away = np.abs(heights - point.y()) / np.hypot(1, rise / (right - left))
                to, source = np.unravel_index(away.argmin(), away.shape)
                return (depth, int(to), int(source)) if away.min() < 4 else None
        return None

    def describe(self, answer: NeuronDiagram, point: QPointF) -> str | None:
        if found := self._neuron_at(self.columns(answer), point):
            layer, at = found[0].layer, found[1]
            span = scales.format_range(*scales.finite_range(layer.maps[at]), signed=True)
            words = f"{layer.name}, {layer.labels[at]}: {span} over the plane."
            if layer.biases is None:
                return words
            return f"{words} Its bias has {answer.part} {format_number(layer.biases[at], 5, signed=True)}."
        if link := self._link_at(answer, point):
            layer, index = answer.layers[link[0]], link[1:]
            assert layer.weight is not None
            value = None if layer.connections is None else float(layer.connections[index])
            return f"{layer.weight.name}{list(index)}: {answer.part} {format_number(value, 5, signed=True)}"
        return None

    def click(self, answer: NeuronDiagram, point: QPointF, *, double: bool) -> None:
        if found := self._neuron_at(self.columns(answer), point):
            self.focus.explain(
                ActivationSubject(found[0].layer.path, (0, found[1]), sample=self.focus.pick)
            )
        elif (link := self._link_at(answer, point)) and (spec := answer.layers[link[0]].weight):
            self.focus.select_weight(Pin(spec.key, link[1:]), answer.part, pin=double)

    def csv_columns(self, answer: NeuronDiagram) -> Columns:
        rows = [
            (layer.weight.name, to, source, float(value))
            for layer in answer.layers
            if layer.weight and layer.connections is not None
            for (to, source), value in np.ndenumerate(layer.connections)
        ]
        names = "parameter", "to", "from", answer.part
        return dict(zip(names, zip(*rows, strict=True), strict=False))


def _limit(answer: NeuronDiagram) -> float:
    return max(layer.limit for layer in answer.layers)


def _line(before: _Column, column: _Column, to: int, source: int) -> QLineF:
    return QLineF(
        before.x + before.size / 2, before.ys[source], column.x - column.size / 2, column.ys[to]
    )
