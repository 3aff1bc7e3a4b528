"""Views of one layer's output for the followed sample: feature maps, attention and states."""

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
    """The base class of views that draw the inspected layer's output as heatmaps."""

    def __init__(self, context: ViewContext, *others: Connectable) -> None:
        super().__init__(context, context.editor.selection_changed, *others)

    def tiles(self, maps: ImageStack, bounds: QRectF, label_height: float = 0) -> list[CellGrid]:
        """Arrange maps in the grid that makes them largest, with `label_height` below each."""
        rows, columns = maps.images[0].index.shape
        count, shape = len(maps.images), QSizeF(columns, rows)

        def cell(per_row: int) -> QRectF:
            width, height = bounds.width() / per_row, bounds.height() / ceil(count / per_row)
            box = QRectF(0, 0, width - _GAP, max(1, height - _GAP - label_height))
            box.setWidth(min(box.width(), columns * _MAX_CELL_SIZE))
            return box if len(maps.shape) == 2 else fit_rect(shape, box)

        per_row = max(range(1, count + 1), key=lambda each: cell(each).width())
        size = cell(per_row).size()
        left = bounds.center().x() - (per_row * (size.width() + _GAP) - _GAP) / 2
        return [
            CellGrid(picture, QRectF(corner, size), self.devicePixelRatioF())
            for index, picture in enumerate(maps.images)
            for corner in [
                QPointF(
                    left + index % per_row * (size.width() + _GAP),
                    bounds.top() + 1 + index // per_row * (size.height() + _GAP + label_height),
                )
            ]
        ]


def _draw_framed(painter: QPainter, tile: CellGrid, theme: ColourScheme) -> None:
    """Draw a map with a border. Zero is nearly the panel's colour, so maps would merge without."""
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
    """Shows a layer's activations or their gradients, with one map per channel."""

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

    def key_content(self, result: ImageStack) -> key.KeyContent:
        values = (picture.values for picture in result.images)
        return key.signed_ramp(result.images[0].limit, self.theme, *values)

    def paint(self, painter: QPainter, result: ImageStack) -> None:
        for tile in self.tiles(result, self.plot_rect):
            _draw_framed(painter, tile, self.theme)
            tile.draw_values(painter, self.theme)
            if self.surface.pointer is not None and (cell := tile.cell_at(self.surface.pointer)):
                tile.outline(painter, cell, self.theme)

    def describe(self, result: ImageStack, point: QPointF) -> str | None:
        if (element := _element_at(self.tiles(result, self.plot_rect), result, point)) is None:
            return None
        return f"{self._kind.capitalize()} {list(element[0])}: {format_number(element[1], 5, signed=True)}"

    def click(self, result: ImageStack, point: QPointF, *, double: bool) -> None:
        element, focus = _element_at(self.tiles(result, self.plot_rect), result, point), self.focus
        if element and (path := self.context.inspected_layer):
            focus.explain(
                ActivationSubject(path, (0, *element[0]), focus.gradients, sample=focus.pick)
            )

    def csv_columns(self, result: ImageStack) -> Columns:
        return _maps_to_columns(result, self._kind)


class AttentionView(_LayerView[AttentionMaps]):
    """Shows the attention weights of each head."""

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

    def _maps(self, result: AttentionMaps) -> ImageStack:
        return result.heads.get(self.layer_choice.value, next(iter(result.heads.values())))

    def _tiles(self, result: AttentionMaps) -> list[CellGrid]:
        return self.tiles(self._maps(result), self.plot_rect, LINE_HEIGHT)

    def key_content(self, result: AttentionMaps) -> key.KeyContent:
        heads, colours = self._maps(result).images, (self.theme.zero, self.theme.positive)
        return key.ramp(
            "0", format_number(heads[0].limit, 2), colours, *(head.values for head in heads)
        )

    def paint(self, painter: QPainter, result: AttentionMaps) -> None:
        for title, tile in zip(self._maps(result).titles, self._tiles(result), strict=True):
            _draw_framed(painter, tile, self.theme)
            area = tile.area
            draw_text(
                painter,
                QRectF(area.left(), area.bottom(), area.width(), LINE_HEIGHT),
                title,
                self.theme.muted,
            )

    def describe(self, result: AttentionMaps, point: QPointF) -> str | None:
        maps = self._maps(result)
        if (element := _element_at(self._tiles(result), maps, point)) is None:
            return None
        (head, *steps), has_tokens = element[0], maps.shape[1:] == (len(result.tokens),) * 2
        query, attended = (
            f"step {index}" + (f" ({result.tokens[index]})" if has_tokens else "")
            for index in steps
        )
        return show_newlines(
            f"In head {head}, {query} gives {element[1]:.1%} of its attention to {attended}."
        )

    def csv_columns(self, result: AttentionMaps) -> Columns:
        columns = _maps_to_columns(self._maps(result), "").values()
        return dict(zip(("head", "query", "key", "attention"), columns, strict=True))


class StateView(_LayerView[Mapping[str, TensorImage]]):
    """Shows a recurrent layer's input, state and gradient at each time step."""

    title = "State over time"
    help = "For the followed sample: a row for each feature, and a column for each step."

    def make_probe(self) -> RecurrentStatesProbe | None:
        path = self.context.inspected_layer
        return RecurrentStatesProbe(path, self.focus.pick) if path else None

    def _strips(self, result: Mapping[str, TensorImage]) -> dict[str, CellGrid]:
        """Stack the heatmaps. Height follows the square root of the rows, so small ones show."""
        bounds, top, strips = self.plot_rect, 0.0, {}
        weights = np.sqrt([len(picture.index) for picture in result.values()])
        heights = weights / weights.sum() * (bounds.height() - LINE_HEIGHT * len(result))
        for (title, picture), height in zip(result.items(), heights.tolist(), strict=True):
            area = QRectF(0, top + LINE_HEIGHT, bounds.width(), height)
            strips[title], top = CellGrid(picture, area, self.devicePixelRatioF()), area.bottom()
        return strips

    def key_content(self, result: Mapping[str, TensorImage]) -> key.KeyContent:
        return key.sign_ramp(self.theme)

    def paint(self, painter: QPainter, result: Mapping[str, TensorImage]) -> None:
        for title, strip in self._strips(result).items():
            strip.draw(painter, self.theme)
            line = QRectF(0, strip.area.top() - LINE_HEIGHT, strip.area.width(), LINE_HEIGHT)
            draw_text(painter, line, title, self.theme.text, Align.AlignLeft)
            limit = f"±{format_number(strip.picture.limit, 2)}"
            draw_text(painter, line, limit, self.theme.muted, Align.AlignRight)

    def describe(self, result: Mapping[str, TensorImage], point: QPointF) -> str | None:
        for title, strip in self._strips(result).items():
            if element := strip.element_at(point, strip.picture.shape):
                (step, feature), value = element[0], format_number(element[1], 5, signed=True)
                return f"{title}, step {step}, feature {feature}: {value}"
        return None

    def click(self, result: Mapping[str, TensorImage], point: QPointF, *, double: bool) -> None:
        """Explain the clicked value. An LSTM's cell is internal, so its hidden state is used."""
        for title, strip in self._strips(result).items():
            if (element := strip.element_at(point, strip.picture.shape)) and (
                path := self.context.inspected_layer
            ):
                port = None if title in ("State", "Cell") else 0
                self.focus.explain(
                    ActivationSubject(
                        path, (0, *element[0]), "Gradient" in title, port, self.focus.pick
                    )
                )

    def csv_columns(self, result: Mapping[str, TensorImage]) -> Columns:
        rows = [
            (title, *row)
            for title, picture in result.items()
            for row in zip(*to_columns({"": picture}, picture.shape).values(), strict=True)
        ]
        return dict(zip(("what", "step", "feature", "value"), zip(*rows, strict=True), strict=True))
