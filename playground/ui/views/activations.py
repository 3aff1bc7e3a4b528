"""What one layer makes of the followed sample: feature maps, attention, or a state over time."""

from collections.abc import Mapping
from math import ceil
from typing import TypeVar

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QSpinBox

from playground.app.events import Connectable
from playground.data.readers.predictions import Columns
from playground.explain.subjects import ActivationSubject
from playground.probes.sample import (
    MAX_MAPS,
    AttentionMaps,
    AttentionProbe,
    FeatureMapsProbe,
    ImageStack,
    RecurrentStatesProbe,
)
from playground.probes.tensor_images import TensorImage
from playground.ui.plots import key
from playground.ui.plots.axes import LINE_HEIGHT, Align, draw_text
from playground.ui.plots.cells import CellGrid, to_columns
from playground.ui.plots.input_preview import fit_rect, show_newlines
from playground.ui.theme.schemes import ColourScheme
from playground.ui.views.base import ProbeView
from playground.ui.views.controls import ValueComboBox
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import format_number
from playground.ui.widgets.labels import Label, with_accessible_name

R = TypeVar("R")

_GAP = 4
_MAX_CELL_SIZE = 56


class _LayerView(ProbeView[R]):
    def __init__(self, context: ViewContext, *others: Connectable) -> None:
        super().__init__(context, context.editor.selection_changed, *others)

    def tiles(self, maps: ImageStack, room: QRectF, under: float = 0) -> list[CellGrid]:
        """In as many columns as make them largest, with so much room under each."""
        rows, columns = maps.images[0].index.shape
        count, shape = len(maps.images), QSizeF(columns, rows)

        def cell(across: int) -> QRectF:
            width, height = room.width() / across, room.height() / ceil(count / across)
            box = QRectF(0, 0, width - _GAP, max(1, height - _GAP - under))
            box.setWidth(min(box.width(), columns * _MAX_CELL_SIZE))
            return box if len(maps.shape) == 2 else fit_rect(shape, box)

        across = max(range(1, count + 1), key=lambda each: cell(each).width())
        size = cell(across).size()
        left = room.center().x() - (across * (size.width() + _GAP) - _GAP) / 2
        return [
            CellGrid(picture, QRectF(corner, size), self.devicePixelRatioF())
            for at, picture in enumerate(maps.images)
            for corner in [
                QPointF(
                    left + at % across * (size.width() + _GAP),
                    room.top() + 1 + at // across * (size.height() + _GAP + under),
                )
            ]
        ]


def _draw_framed(painter: QPainter, tile: CellGrid, theme: ColourScheme) -> None:
    """Zero is nearly the panel's colour, so bare maps would run into each other."""
    painter.fillRect(tile.area.adjusted(-1, -1, 1, 1), QColor(theme.disabled))
    tile.draw(painter, theme)


def _element_at(
    tiles: list[CellGrid], maps: ImageStack, point: QPointF
) -> tuple[tuple[int, ...], float] | None:
    return next(filter(None, (tile.element_at(point, maps.shape) for tile in tiles)), None)


def _maps_to_columns(maps: ImageStack, name: str) -> Columns:
    values, index = (np.stack([getattr(x, y) for x in maps.images]) for y in ("values", "index"))
    return to_columns({name: TensorImage(values, index, 0, is_complete=False)}, maps.shape)


class FeatureMapView(_LayerView[ImageStack]):
    title = "Activations"
    help = "For the followed sample: a map for each channel, or a column for each step."

    def __init__(self, context: ViewContext) -> None:
        self.first_channel = with_accessible_name(QSpinBox(singleStep=MAX_MAPS), "First channel")
        self._channel_label = Label("From channel", "caption")
        super().__init__(context, self.first_channel.valueChanged)
        self.controls.addWidget(self._channel_label)
        self.controls.addWidget(self.first_channel)
        self.controls.addStretch()

    @property
    def _kind(self) -> str:
        return "gradient" if self.focus.gradients else "activation"

    def heading(self) -> str:
        return self.context.title_for_inspected_layer(f"{self._kind.capitalize()}s")

    def placeholder(self) -> str:
        return super().placeholder() or f"This layer has no {self._kind} to show."

    def make_probe(self) -> FeatureMapsProbe | None:
        if (path := self.context.inspected_layer) is None:
            return None
        shape = self.context.plan.nodes[path].output.shape
        channels = shape[0] if len(shape) == 3 else 1
        self.first_channel.setMaximum(channels - 1 if channels > MAX_MAPS else 0)
        for widget in (self._channel_label, self.first_channel):
            widget.setVisible(channels > MAX_MAPS)
        return FeatureMapsProbe(
            path, self.focus.pick, self.focus.gradients, self.first_channel.value()
        )

    def key_content(self, answer: ImageStack) -> key.KeyContent:
        values = (each.values for each in answer.images)
        return key.signed_ramp(answer.images[0].limit, self.theme, *values)

    def paint(self, painter: QPainter, answer: ImageStack) -> None:
        for tile in self.tiles(answer, self.plot_rect):
            _draw_framed(painter, tile, self.theme)
            tile.draw_values(painter, self.theme)
            if self.surface.pointer is not None and (cell := tile.cell_at(self.surface.pointer)):
                tile.outline(painter, cell, self.theme)

    def describe(self, answer: ImageStack, point: QPointF) -> str | None:
        if (found := _element_at(self.tiles(answer, self.plot_rect), answer, point)) is None:
            return None
        return (
            f"{self._kind.capitalize()} {list(found[0])}: {format_number(found[1], 5, signed=True)}"
        )

    def click(self, answer: ImageStack, point: QPointF, *, double: bool) -> None:
        found, focus = _element_at(self.tiles(answer, self.plot_rect), answer, point), self.focus
        if found and (path := self.context.inspected_layer):
            focus.explain(
                ActivationSubject(path, (0, *found[0]), focus.gradients, sample=focus.pick)
            )

    def csv_columns(self, answer: ImageStack) -> Columns:
        return _maps_to_columns(answer, self._kind)


class AttentionView(_LayerView[AttentionMaps]):
    title = "Attention"
    help = "For each head, a row shows where one step looks. Each row adds up to 1."

    def __init__(self, context: ViewContext) -> None:
        self.layer_choice = ValueComboBox("Attention layer")
        super().__init__(context, self.layer_choice.activated)
        self.controls.addWidget(self.layer_choice)
        self.controls.addStretch()

    def make_probe(self) -> AttentionProbe | None:
        path = self.context.inspected_layer
        return AttentionProbe(path, self.focus.pick) if path else None

    def refresh(self) -> None:
        self.layer_choice.set_options(
            {name: name for name in self.result.heads} if self.result else {}
        )
        self.layer_choice.setVisible(self.layer_choice.count() > 1)
        super().refresh()

    def _maps(self, answer: AttentionMaps) -> ImageStack:
        return answer.heads.get(self.layer_choice.value, next(iter(answer.heads.values())))

    def _tiles(self, answer: AttentionMaps) -> list[CellGrid]:
        return self.tiles(self._maps(answer), self.plot_rect, LINE_HEIGHT)

    def key_content(self, answer: AttentionMaps) -> key.KeyContent:
        heads, colours = self._maps(answer).images, (self.theme.zero, self.theme.positive)
        return key.ramp("0", format_number(heads[0].limit, 2), colours, *(x.values for x in heads))

    def paint(self, painter: QPainter, answer: AttentionMaps) -> None:
        for title, tile in zip(self._maps(answer).titles, self._tiles(answer), strict=True):
            _draw_framed(painter, tile, self.theme)
            area = tile.area
            draw_text(
                painter,
                QRectF(area.left(), area.bottom(), area.width(), LINE_HEIGHT),
                title,
                self.theme.muted,
            )

    def describe(self, answer: AttentionMaps, point: QPointF) -> str | None:
        maps = self._maps(answer)
        if (found := _element_at(self._tiles(answer), maps, point)) is None:
            return None
        (head, *steps), worded = found[0], maps.shape[1:] == (len(answer.tokens),) * 2
        query, looked = (
            f"step {at}" + (f" ({answer.tokens[at]})" if worded else "") for at in steps
        )
        return show_newlines(
            f"In head {head}, {query} gives {found[1]:.1%} of its attention to {looked}."
        )

    def csv_columns(self, answer: AttentionMaps) -> Columns:
        columns = _maps_to_columns(self._maps(answer), "").values()
        return dict(zip(("head", "query", "key", "attention"), columns, strict=True))


class StateView(_LayerView[Mapping[str, TensorImage]]):
    title = "State over time"
    help = "For the followed sample: a row for each feature, and a column for each step."

    def make_probe(self) -> RecurrentStatesProbe | None:
        path = self.context.inspected_layer
        return RecurrentStatesProbe(path, self.focus.pick) if path else None

    def _strips(self, answer: Mapping[str, TensorImage]) -> dict[str, CellGrid]:
        """Heights go by the square root of the rows, so that a narrow input still shows."""
        room, top, strips = self.plot_rect, 0.0, {}
        weights = np.sqrt([len(each.index) for each in answer.values()])
        heights = weights / weights.sum() * (room.height() - LINE_HEIGHT * len(answer))
        for (title, picture), height in zip(answer.items(), heights.tolist(), strict=True):
            area = QRectF(0, top + LINE_HEIGHT, room.width(), height)
            strips[title], top = CellGrid(picture, area, self.devicePixelRatioF()), area.bottom()
        return strips

    def key_content(self, answer: Mapping[str, TensorImage]) -> key.KeyContent:
        return key.sign_ramp(self.theme)

    def paint(self, painter: QPainter, answer: Mapping[str, TensorImage]) -> None:
        for title, strip in self._strips(answer).items():
            strip.draw(painter, self.theme)
            line = QRectF(0, strip.area.top() - LINE_HEIGHT, strip.area.width(), LINE_HEIGHT)
            draw_text(painter, line, title, self.theme.text, Align.AlignLeft)
            limit = f"±{format_number(strip.picture.limit, 2)}"
            draw_text(painter, line, limit, self.theme.muted, Align.AlignRight)

    def describe(self, answer: Mapping[str, TensorImage], point: QPointF) -> str | None:
        for title, strip in self._strips(answer).items():
            if found := strip.element_at(point, strip.picture.shape):
                (step, feature), value = found[0], format_number(found[1], 5, signed=True)
                return f"{title}, step {step}, feature {feature}: {value}"
        return None

    def click(self, answer: Mapping[str, TensorImage], point: QPointF, *, double: bool) -> None:
        """The cell is inside the layer, so a click on it asks about the state that it leads to."""
        for title, strip in self._strips(answer).items():
            if (found := strip.element_at(point, strip.picture.shape)) and (
                path := self.context.inspected_layer
            ):
                port = None if title in ("State", "Cell") else 0
                self.focus.explain(
                    ActivationSubject(
                        path, (0, *found[0]), "Gradient" in title, port, self.focus.pick
                    )
                )

    def csv_columns(self, answer: Mapping[str, TensorImage]) -> Columns:
        rows = [
            (title, *row)
            for title, picture in answer.items()
            for row in zip(*to_columns({"": picture}, picture.shape).values(), strict=True)
        ]
        return dict(zip(("what", "step", "feature", "value"), zip(*rows, strict=True), strict=True))
