"""A small dense network, neuron by neuron."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QColor, QPainter, QPen

from playground.data.readers.answers import Columns
from playground.explain.subjects import Activation
from playground.probes.pictures import Picture
from playground.probes.plane import NeuronLayer, Neurons, Wiring, dense_groups
from playground.training.history import Pin
from playground.training.weights import GRADIENT, UPDATE, WEIGHT
from playground.ui.colours import signed_image
from playground.ui.context import Context
from playground.ui.labels import Label
from playground.ui.plots import key, scales
from playground.ui.plots.axes import LINE, Align, write
from playground.ui.text import number
from playground.ui.views.choices import ValueChoice
from playground.ui.views.view import View

_LARGEST, _ENLARGED, _NAMES = 52.0, 150.0, 96.0
_GRADES, _WIDEST = 8, 3.5
_MOST_WIDE = 200
"""Wide lines are slow to draw. With more connections than this, only their strength differs."""


@dataclass(frozen=True)
class _Column:
    layer: NeuronLayer
    x: float
    ys: NDArray[Any]
    side: float

    def box(self, neuron: int) -> QRectF:
        return QRectF(self.x - self.side / 2, self.ys[neuron] - self.side / 2, self.side, self.side)


class NeuronView(View[Wiring]):
    title = "Neurons"
    help = (
        "Squares are neurons' outputs over the plane. Point to enlarge one, or to read a "
        "connection."
    )

    def __init__(self, context: Context) -> None:
        self.part = ValueChoice("Connections", {each: each for each in (WEIGHT, GRADIENT, UPDATE)})
        super().__init__(context, self.part.activated)
        self.controls.addWidget(Label("Connections show the", "caption"))
        self.controls.addWidget(self.part)
        self.controls.addStretch()

    def ask(self) -> Neurons:
        return Neurons(self.focus.axes, self.part.value)

    def absence(self) -> str:
        reason = dense_groups(self.context.plan)
        return reason if isinstance(reason, str) else super().absence()

    def scale(self, answer: Wiring) -> key.Meaning:
        if all(layer.links is None for layer in answer.layers):
            return f"no {answer.part} yet"
        links = (layer.links for layer in answer.layers if layer.links is not None)
        return key.signed(_limit(answer), self.theme, *links)

    def columns(self, answer: Wiring) -> list[_Column]:
        left, right = (self._labels_width(answer.layers[at]) for at in (0, -1))
        room = self.room.adjusted(left, 2 * LINE + 2, -right, -2)
        largest = min(_LARGEST, 0.55 * room.width() / len(answer.layers))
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
        return max(24, min(_NAMES, widest + 6))

    def paint(self, painter: QPainter, answer: Wiring) -> None:
        columns, theme = self.columns(answer), self.theme
        count = sum(len(a.ys) * len(b.ys) for a, b in pairwise(columns))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for before, column in pairwise(columns):
            self._paint_links(painter, before, column, _limit(answer), wide=count <= _MOST_WIDE)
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
            self._paint_map(painter, self._enlarged(*neuron), neuron[0].layer, neuron[1])

    def _paint_links(
        self, painter: QPainter, before: _Column, column: _Column, limit: float, *, wide: bool
    ) -> None:
        theme, links = self.theme, column.layer.links
        if links is None:
            links = np.zeros((len(column.ys), len(before.ys)))
        shares = np.sqrt(
            np.abs(np.nan_to_num(links.astype(float)).clip(-limit, limit)) / (limit or 1)
        )
        grades = np.where(np.isfinite(links), np.ceil(shares * _GRADES) * np.sign(links), np.inf)
        for grade in sorted(np.unique(grades).tolist(), key=abs):
            share = min(1.0, abs(grade) / _GRADES)
            name = theme.positive if grade > 0 else theme.negative if grade else theme.wire
            colour = QColor(theme.non_finite if grade > _GRADES else name)
            colour.setAlphaF(0.2 + 0.8 * share if wide else 0.03 + 0.97 * share**2.5)
            painter.setPen(QPen(colour, max(1.0, _WIDEST * share**2) if wide else 1))
            painter.drawLines([_line(before, column, *at) for at in np.argwhere(grades == grade)])

    def _paint_column(self, painter: QPainter, column: _Column, width: float) -> None:
        layer = column.layer
        shown = f"{len(layer.maps)} of " * (len(layer.maps) < layer.total) + f"{layer.total:,}"
        box = QRectF(column.x - width / 2, 0, width, LINE)
        fits = painter.fontMetrics().horizontalAdvance(layer.name) <= width
        write(painter, box, layer.name if fits else layer.name.split(" → ")[0], self.theme.text)
        write(painter, box.translated(0, LINE), shown, self.theme.muted)
        for neuron in range(len(layer.maps)):
            self._paint_map(painter, column.box(neuron), layer, neuron)

    def _paint_map(self, painter: QPainter, box: QRectF, layer: NeuronLayer, neuron: int) -> None:
        """Each has its own scale, so that a faint one shows its shape, unless it is nearly 0."""
        values = layer.maps[neuron]
        limit = max(scales.largest(values), layer.peak / 20)
        painter.drawImage(box, signed_image(Picture.of(values, limit), self.theme))
        if box.width() > 10:
            painter.setPen(QColor(self.theme.disabled))
            painter.drawRect(box)

    def _paint_labels(self, painter: QPainter, column: _Column, way: int) -> None:
        left = column.x + way * (column.side / 2 + 4) - (way < 0) * (_NAMES - 4)
        side = Align.AlignRight if way < 0 else Align.AlignLeft
        for y, label in zip(
            column.ys, column.layer.labels if column.side > 9 else (), strict=False
        ):
            write(painter, QRectF(left, y - 7, _NAMES - 4, 14), label, self.theme.muted, side)

    def _enlarged(self, column: _Column, neuron: int) -> QRectF:
        room, small = self.room, column.box(neuron)
        side = min(_ENLARGED, room.height() - 1)
        left = (
            small.right() + 8
            if small.right() + side + 9 < room.right()
            else small.left() - side - 8
        )
        top = min(max(0.0, small.center().y() - side / 2), room.bottom() - side - 1)
        return QRectF(left, top, side, side)

    def _neuron_at(self, columns: list[_Column], point: QPointF) -> tuple[_Column, int] | None:
        every = ((column, at) for column in columns for at in range(len(column.ys)))
        return next((each for each in every if each[0].box(each[1]).contains(point)), None)

    def _link_at(self, answer: Wiring, point: QPointF) -> tuple[int, int, int] | None:
        """Its layer, the neuron that it leads to, and the one that it comes from."""
        for depth, (before, column) in enumerate(pairwise(self.columns(answer)), 1):
            left, right = before.x + before.side / 2, column.x - column.side / 2
            if left < point.x() < right:
                rise = column.ys[:, None] - before.ys
                heights = before.ys + rise * (point.x() - left) / (right - left)
                away = np.abs(heights - point.y()) / np.hypot(1, rise / (right - left))
                to, source = np.unravel_index(away.argmin(), away.shape)
                return (depth, int(to), int(source)) if away.min() < 4 else None
        return None

    def describe(self, answer: Wiring, point: QPointF) -> str | None:
        if found := self._neuron_at(self.columns(answer), point):
            layer, at = found[0].layer, found[1]
            span = scales.span(*scales.extent(layer.maps[at]), signed=True)
            words = f"{layer.name}, {layer.labels[at]}: {span} over the plane."
            if layer.biases is None:
                return words
            return f"{words} Its bias has {answer.part} {number(layer.biases[at], 5, signed=True)}."
        if link := self._link_at(answer, point):
            layer, index = answer.layers[link[0]], link[1:]
            assert layer.weight is not None
            value = None if layer.links is None else float(layer.links[index])
            return (
                f"{layer.weight.name}{list(index)}: {answer.part} {number(value, 5, signed=True)}"
            )
        return None

    def click(self, answer: Wiring, point: QPointF, *, double: bool) -> None:
        if found := self._neuron_at(self.columns(answer), point):
            self.focus.explain(Activation(found[0].layer.path, (0, found[1]), pick=self.focus.pick))
        elif (link := self._link_at(answer, point)) and (spec := answer.layers[link[0]].weight):
            self.focus.choose(Pin(spec.key, link[1:]), answer.part, pin=double)

    def numbers(self, answer: Wiring) -> Columns:
        rows = [
            (layer.weight.name, to, source, float(value))
            for layer in answer.layers
            if layer.weight and layer.links is not None
            for (to, source), value in np.ndenumerate(layer.links)
        ]
        names = "parameter", "to", "from", answer.part
        return dict(zip(names, zip(*rows, strict=True), strict=False))


def _limit(answer: Wiring) -> float:
    return max(layer.limit for layer in answer.layers)


def _line(before: _Column, column: _Column, to: int, source: int) -> QLineF:
    return QLineF(
        before.x + before.side / 2, before.ys[source], column.x - column.side / 2, column.ys[to]
    )
