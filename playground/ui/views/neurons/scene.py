"""Where the parts of a neuron diagram lie, and what lies under a point."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from playground.explain.subjects import Subject
from playground.probes.neurons import NeuronDiagram
from playground.ui.views.neurons.targets import Target

MAX_LINKS = 64
"""Between two layers, only so many connections are drawn: the strongest."""
_LINK_REACH = 5


@dataclass(frozen=True)
class NeuronColumn:
    """One layer's neurons. A wide layer is a grid, whose connections end at its sides."""

    boxes: list[QRectF]
    ports: np.ndarray
    """The height at which each neuron's connections meet the column."""
    header_width: float

    @cached_property
    def bounds(self) -> QRectF:
        bounds = QRectF()
        for box in self.boxes:
            bounds = bounds.united(box)
        return bounds


@dataclass(frozen=True)
class Number:
    """A number that is written in the diagram. A click on it explains its `subject`."""

    box: QRectF
    name: str
    value: float | None
    owner: Target | None
    subject: Subject | None
    is_gradient: bool = False


@dataclass(frozen=True)
class Lanes:
    """The size of the label on each connection, which gives it a level stretch of its own."""

    width: float
    pitch: float
    lead: float
    """The distance from a label to its neuron."""


def route_links(before: NeuronColumn, column: NeuronColumn, lanes: Lanes | None) -> np.ndarray:
    """Return the corners of every connection: neurons × previous neurons × corners × (x, y)."""
    left, right = before.bounds.right(), column.bounds.left()
    starts, ends = np.meshgrid(before.ports, column.ports)
    corners = [(left, starts), (right, ends)]
    if lanes:
        offsets = (np.arange(len(before.ports)) - (len(before.ports) - 1) / 2) * lanes.pitch
        spread = min(1, 0.35 * column.boxes[0].height() / (offsets[-1] or 1))
        label_right, levels = right - lanes.lead, ends + offsets
        lane = (label_right - lanes.width, levels), (label_right, levels)
        corners[1:] = *lane, (right, ends + spread * offsets)
    return np.stack([np.stack([np.full_like(y, x), y], -1) for x, y in corners], 2)


@dataclass(frozen=True)
class NeuronScene:
    """A diagram that has been laid out for one size of the view."""

    diagram: NeuronDiagram
    columns: list[NeuronColumn]
    lanes: Lanes | None = None
    numbers: list[Number] = field(default_factory=list)
    font_size: int = 0
    loss_box: QRectF | None = None
    """The loss's card, if the neurons are cards of numbers and not maps."""

    @cached_property
    def routes(self) -> dict[int, np.ndarray]:
        """The corners of the connections into each layer."""
        columns = self.columns
        return {
            i: route_links(columns[i - 1], columns[i], self.lanes) for i in range(1, len(columns))
        }

    @cached_property
    def strengths(self) -> dict[int, np.ndarray]:
        """The connections into each layer, from −1 to 1. One that is not finite is infinite."""
        strengths, limit = {}, self.diagram.limit or 1
        for depth, route in self.routes.items():
            links = self.diagram.layers[depth].connections
            values = np.zeros(route.shape[:2]) if links is None else links.astype(float)
            strengths[depth] = np.where(np.isfinite(values), values / limit, np.inf)
        return strengths

    @cached_property
    def drawn(self) -> dict[int, np.ndarray]:
        """The (neuron, source) of the connections that are drawn into each layer, weakest first."""
        return {
            depth: np.column_stack(np.divmod(np.abs(x).argsort(None)[-MAX_LINKS:], x.shape[1]))
            for depth, x in self.strengths.items()
        }

    def strength(self, link: Target) -> float:
        return float(self.strengths[link.layer][link.neuron, link.source])

    def box(self, neuron: Target) -> QRectF:
        return self.columns[neuron.layer].boxes[neuron.neuron]

    def centre(self, target: Target) -> QPointF:
        if target.source is None:
            return self.box(target).center()
        route = self.routes[target.layer][target.neuron, target.source]
        return QPointF(*(route[1:3] if self.lanes else route).mean(0))

    def number_at(self, point: QPointF) -> Number | None:
        return next((number for number in self.numbers if number.box.contains(point)), None)

    def target_at(self, point: QPointF) -> Target | None:
        if number := self.number_at(point):
            return number.owner
        for depth, column in enumerate(self.columns):
            # The spaces between maps count too, or the diagram would flash as the pointer moves.
            for index, box in enumerate(column.boxes):
                if box.adjusted(-2, -2, 2, 2).contains(point):
                    return Target(depth, index)
        for depth, route in self.routes.items():
            if route[0, 0, 0, 0] < point.x() < route[0, 0, -1, 0]:
                pairs = self.drawn[depth]
                distances = _distances(route[tuple(pairs.T)], np.array(point.toTuple()))
                if distances.min() < _LINK_REACH:
                    return Target(depth, *pairs[distances.argmin()].tolist())
        return None


def _distances(lines: np.ndarray, point: np.ndarray) -> np.ndarray:
    """The distance from a point to each polyline of lines × corners × (x, y)."""
    starts, steps = lines[:, :-1], np.diff(lines, axis=1)
    fractions = ((point - starts) * steps).sum(-1) / (steps**2).sum(-1).clip(min=1e-9)
    nearest = starts + fractions.clip(0, 1)[..., None] * steps
    return np.asarray(np.linalg.norm(nearest - point, axis=-1).min(1))
