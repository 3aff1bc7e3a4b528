"""What one layer makes of the followed sample: feature maps, attention, or a state over time."""

from collections.abc import Mapping
from math import ceil
from typing import TypeVar

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QSpinBox

from playground.app.events import Connectable
from playground.data.readers.answers import Columns
from playground.explain.subjects import Activation
from playground.probes.pictures import Picture
from playground.probes.sample import MOST_MAPS, Attention, AttentionMaps, FeatureMaps, Maps, States
from playground.ui.context import Context
from playground.ui.labels import Label, named
from playground.ui.plots import key
from playground.ui.plots.axes import LINE, Align, write
from playground.ui.plots.cells import Cells, listed
from playground.ui.text import number
from playground.ui.theme import Scheme
from playground.ui.views.choices import ValueChoice
from playground.ui.views.portraits import fitted, visible
from playground.ui.views.view import View

R = TypeVar("R")

_GAP = 4
_LARGEST_CELL = 56


class _OfLayer(View[R]):
    def __init__(self, context: Context, *others: Connectable) -> None:
        super().__init__(context, context.editor.selection_changed, *others)

    def tiles(self, maps: Maps, room: QRectF, under: float = 0) -> list[Cells]:
        """In as many columns as make them largest, with so much room under each."""
        rows, columns = maps.pictures[0].index.shape
        count, shape = len(maps.pictures), QSizeF(columns, rows)

        def cell(across: int) -> QRectF:
            width, height = room.width() / across, room.height() / ceil(count / across)
            box = QRectF(0, 0, width - _GAP, max(1, height - _GAP - under))
            box.setWidth(min(box.width(), columns * _LARGEST_CELL))
            return box if len(maps.shape) == 2 else fitted(shape, box)

        across = max(range(1, count + 1), key=lambda each: cell(each).width())
        size = cell(across).size()
        left = room.center().x() - (across * (size.width() + _GAP) - _GAP) / 2
        return [
            Cells(picture, QRectF(corner, size), self.devicePixelRatioF())
            for at, picture in enumerate(maps.pictures)
            for corner in [
                QPointF(
                    left + at % across * (size.width() + _GAP),
                    room.top() + 1 + at // across * (size.height() + _GAP + under),
                )
            ]
        ]


def _draw_framed(painter: QPainter, tile: Cells, theme: Scheme) -> None:
    """Zero is nearly the panel's colour, so bare maps would run into each other."""
    painter.fillRect(tile.area.adjusted(-1, -1, 1, 1), QColor(theme.disabled))
    tile.draw(painter, theme)


def _element(
    tiles: list[Cells], maps: Maps, point: QPointF
) -> tuple[tuple[int, ...], float] | None:
    return next(filter(None, (tile.element_at(point, maps.shape) for tile in tiles)), None)


def _listed(maps: Maps, name: str) -> Columns:
    values, index = (np.stack([getattr(x, y) for x in maps.pictures]) for y in ("values", "index"))
    return listed({name: Picture(values, index, 0, complete=False)}, maps.shape)


class FeatureMapView(_OfLayer[Maps]):
    title = "Activations"
    help = "For the followed sample: a map for each channel, or a column for each step."

    def __init__(self, context: Context) -> None:
        self.first = named(QSpinBox(singleStep=MOST_MAPS), "First channel")
        self._from = Label("From channel", "caption")
        super().__init__(context, self.first.valueChanged)
        self.controls.addWidget(self._from)
        self.controls.addWidget(self.first)
        self.controls.addStretch()

    @property
    def _kind(self) -> str:
        return "gradient" if self.focus.gradients else "activation"

    def heading(self) -> str:
        return self.context.about_watched_layer(f"{self._kind.capitalize()}s")

    def absence(self) -> str:
        return super().absence() or f"This layer has no {self._kind} to show."

    def ask(self) -> FeatureMaps | None:
        if (path := self.context.watched_layer) is None:
            return None
        shape = self.context.plan.steps[path].output.shape
        channels = shape[0] if len(shape) == 3 else 1
        self.first.setMaximum(channels - 1 if channels > MOST_MAPS else 0)
        for widget in (self._from, self.first):
            widget.setVisible(channels > MOST_MAPS)
        return FeatureMaps(path, self.focus.pick, self.focus.gradients, self.first.value())

    def scale(self, answer: Maps) -> key.Meaning:
        values = (each.values for each in answer.pictures)
        return key.signed(answer.pictures[0].limit, self.theme, *values)

    def paint(self, painter: QPainter, answer: Maps) -> None:
        for tile in self.tiles(answer, self.room):
            _draw_framed(painter, tile, self.theme)
            tile.write_values(painter, self.theme)
            if self.surface.pointer is not None and (cell := tile.at(self.surface.pointer)):
                tile.outline(painter, cell, self.theme)

    def describe(self, answer: Maps, point: QPointF) -> str | None:
        if (found := _element(self.tiles(answer, self.room), answer, point)) is None:
            return None
        return f"{self._kind.capitalize()} {list(found[0])}: {number(found[1], 5, signed=True)}"

    def click(self, answer: Maps, point: QPointF, *, double: bool) -> None:
        found, focus = _element(self.tiles(answer, self.room), answer, point), self.focus
        if found and (path := self.context.watched_layer):
            focus.explain(Activation(path, (0, *found[0]), focus.gradients, pick=focus.pick))

    def numbers(self, answer: Maps) -> Columns:
        return _listed(answer, self._kind)


class AttentionView(_OfLayer[AttentionMaps]):
    title = "Attention"
    help = "For each head, a row shows where one step looks. Each row adds up to 1."

    def __init__(self, context: Context) -> None:
        self.which = ValueChoice("Attention layer")
        super().__init__(context, self.which.activated)
        self.controls.addWidget(self.which)
        self.controls.addStretch()

    def ask(self) -> Attention | None:
        path = self.context.watched_layer
        return Attention(path, self.focus.pick) if path else None

    def refresh(self) -> None:
        self.which.offer({name: name for name in self.answer.heads} if self.answer else {})
        self.which.setVisible(self.which.count() > 1)
        super().refresh()

    def _maps(self, answer: AttentionMaps) -> Maps:
        return answer.heads.get(self.which.value, next(iter(answer.heads.values())))

    def _tiles(self, answer: AttentionMaps) -> list[Cells]:
        return self.tiles(self._maps(answer), self.room, LINE)

    def scale(self, answer: AttentionMaps) -> key.Meaning:
        heads, colours = self._maps(answer).pictures, (self.theme.zero, self.theme.positive)
        return key.ramp("0", number(heads[0].limit, 2), colours, *(x.values for x in heads))

    def paint(self, painter: QPainter, answer: AttentionMaps) -> None:
        for title, tile in zip(self._maps(answer).titles, self._tiles(answer), strict=True):
            _draw_framed(painter, tile, self.theme)
            area = tile.area
            write(
                painter,
                QRectF(area.left(), area.bottom(), area.width(), LINE),
                title,
                self.theme.muted,
            )

    def describe(self, answer: AttentionMaps, point: QPointF) -> str | None:
        maps = self._maps(answer)
        if (found := _element(self._tiles(answer), maps, point)) is None:
            return None
        (head, *steps), worded = found[0], maps.shape[1:] == (len(answer.tokens),) * 2
        query, looked = (
            f"step {at}" + (f" ({answer.tokens[at]})" if worded else "") for at in steps
        )
        return visible(
            f"In head {head}, {query} gives {found[1]:.1%} of its attention to {looked}."
        )

    def numbers(self, answer: AttentionMaps) -> Columns:
        columns = _listed(self._maps(answer), "").values()
        return dict(zip(("head", "query", "key", "attention"), columns, strict=True))


class StateView(_OfLayer[Mapping[str, Picture]]):
    title = "State over time"
    help = "For the followed sample: a row for each feature, and a column for each step."

    def ask(self) -> States | None:
        path = self.context.watched_layer
        return States(path, self.focus.pick) if path else None

    def _strips(self, answer: Mapping[str, Picture]) -> dict[str, Cells]:
        """Heights go by the square root of the rows, so that a narrow input still shows."""
        room, top, strips = self.room, 0.0, {}
        weights = np.sqrt([len(each.index) for each in answer.values()])
        heights = weights / weights.sum() * (room.height() - LINE * len(answer))
        for (title, picture), height in zip(answer.items(), heights.tolist(), strict=True):
            area = QRectF(0, top + LINE, room.width(), height)
            strips[title], top = Cells(picture, area, self.devicePixelRatioF()), area.bottom()
        return strips

    def scale(self, answer: Mapping[str, Picture]) -> key.Meaning:
        return key.signs(self.theme)

    def paint(self, painter: QPainter, answer: Mapping[str, Picture]) -> None:
        for title, strip in self._strips(answer).items():
            strip.draw(painter, self.theme)
            line = QRectF(0, strip.area.top() - LINE, strip.area.width(), LINE)
            write(painter, line, title, self.theme.text, Align.AlignLeft)
            limit = f"±{number(strip.picture.limit, 2)}"
            write(painter, line, limit, self.theme.muted, Align.AlignRight)

    def describe(self, answer: Mapping[str, Picture], point: QPointF) -> str | None:
        for title, strip in self._strips(answer).items():
            if found := strip.element_at(point, strip.picture.shape):
                (step, feature), value = found[0], number(found[1], 5, signed=True)
                return f"{title}, step {step}, feature {feature}: {value}"
        return None

    def click(self, answer: Mapping[str, Picture], point: QPointF, *, double: bool) -> None:
        """The cell is inside the layer, so a click on it asks about the state that it leads to."""
        for title, strip in self._strips(answer).items():
            if (found := strip.element_at(point, strip.picture.shape)) and (
                path := self.context.watched_layer
            ):
                port = None if title in ("State", "Cell") else 0
                self.focus.explain(
                    Activation(path, (0, *found[0]), "Gradient" in title, port, self.focus.pick)
                )

    def numbers(self, answer: Mapping[str, Picture]) -> Columns:
        rows = [
            (title, *row)
            for title, picture in answer.items()
            for row in zip(*listed({"": picture}, picture.shape).values(), strict=True)
        ]
        return dict(zip(("what", "step", "feature", "value"), zip(*rows, strict=True), strict=True))
