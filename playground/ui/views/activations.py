"""Views of one layer's output for the followed sample: feature maps and states."""

from collections.abc import Mapping
from math import ceil
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QSpinBox

from playground.data.readers.predictions import Columns
from playground.explain.subjects import ActivationSubject
from playground.probes import sample
from playground.probes.sample import MAX_MAPS, ImageStack
from playground.probes.tensor_images import TensorImage
from playground.ui.plots import key
from playground.ui.plots.axes import LINE_HEIGHT, Align, draw_text
from playground.ui.plots.cells import CellGrid, Element, to_columns
from playground.ui.plots.input_preview import fit_rect
from playground.ui.plots.scales import format_value
from playground.ui.theme.schemes import ColourScheme
from playground.ui.views.base import ProbeView
from playground.ui.views.controls import ValueComboBox
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import format_number
from playground.ui.widgets.labels import Label, with_accessible_name

_States = Mapping[str, TensorImage]

_GAP = 4
_MAX_CELL_SIZE = 56


def _tile(maps: ImageStack, view: ProbeView[Any]) -> list[CellGrid]:
    """Arrange maps in the grid that makes them largest."""
    rows, columns = maps.images[0].index.shape
    bounds, count = view.plot_rect, len(maps.images)

    def tile_size(per_row: int) -> QSizeF:
        width = min(bounds.width() / per_row - _GAP, columns * _MAX_CELL_SIZE)
        height = max(1, bounds.height() / ceil(count / per_row) - _GAP)
        box = QRectF(0, 0, width, height)
        return (box if len(maps.shape) == 2 else fit_rect(QSizeF(columns, rows), box)).size()

    per_row = max(range(1, count + 1), key=lambda per_row: tile_size(per_row).width())
    size, tiles = tile_size(per_row), []
    dx, dy = size.width() + _GAP, size.height() + _GAP
    first = QRectF(QPointF(bounds.center().x() - (per_row * dx - _GAP) / 2, 1), size)
    for index, image in enumerate(maps.images):
        area = first.translated(index % per_row * dx, index // per_row * dy)
        tiles.append(CellGrid(image, area, view.devicePixelRatioF()))
    return tiles


def _draw_framed(painter: QPainter, tile: CellGrid, theme: ColourScheme) -> None:
    """Draw a map with a border. Zero is nearly the panel's colour, so maps would merge without."""
    painter.fillRect(tile.area.adjusted(-1, -1, 1, 1), QColor(theme.disabled))
    tile.draw(painter, theme)


def _element_at(tiles: list[CellGrid], maps: ImageStack, point: QPointF) -> Element | None:
    return next(filter(None, (tile.element_at(point, maps.shape) for tile in tiles)), None)


def _maps_to_columns(maps: ImageStack, name: str) -> Columns:
    values = np.stack([image.values for image in maps.images])
    index = np.stack([image.index for image in maps.images])
    return to_columns({name: TensorImage(values, index, 0, is_complete=False)}, maps.shape)


class FeatureMapView(ProbeView[ImageStack]):
    """Shows a layer's activations or their gradients, with one map per channel."""

    title = "Activations"
    help = "For the followed sample: a map for each channel, or a column for each step."

    def __init__(self, context: ViewContext) -> None:
        self.first_channel = with_accessible_name(QSpinBox(singleStep=MAX_MAPS), "First channel")
        self._channel_label = Label("From channel", "caption")
        self.output = ValueComboBox("Output")
        super().__init__(context, self.first_channel.valueChanged, self.output.activated)
        self.add_controls(self.output, self._channel_label, self.first_channel)

    @property
    def _kind(self) -> str:
        return "gradient" if self.focus.gradients else "activation"

    def heading(self) -> str:
        return self.context.title_for_inspected_layer(f"{self._kind.capitalize()}s")

    def placeholder(self) -> str:
        if self.context.is_watching:
            return f"No {self._kind}s were kept here, as for most functions."
        return super().placeholder() or f"This layer has no {self._kind} to show."

    def make_probe(self) -> sample.FeatureMapsProbe | None:
        if (path := self.context.inspected_layer) is None:
            return None
        planned = self.context.plan.nodes[path]
        self.output.set_options(dict(enumerate(planned.layer.outputs[: planned.output_count])))
        self.output.setVisible(self.output.count() > 1)
        shape = planned.outputs[output := self.output.value or 0].shape
        channels = shape[0] if len(shape) == 3 else 1
        self.first_channel.setMaximum(channels - 1 if channels > MAX_MAPS else 0)
        for widget in (self._channel_label, self.first_channel):
            widget.setVisible(channels > MAX_MAPS)
        focus, first = self.focus, self.first_channel.value()
        return sample.FeatureMapsProbe(path, focus.sample_choice, focus.gradients, first, output)

    def key_content(self, result: ImageStack) -> key.KeyContent:
        values = (image.values for image in result.images)
        return key.signed_ramp(result.images[0].limit, self.theme, *values)

    def paint(self, painter: QPainter, result: ImageStack) -> None:
        for tile in _tile(result, self):
            _draw_framed(painter, tile, self.theme)
            tile.draw_values(painter, self.theme)
            if self.surface.pointer is not None and (cell := tile.cell_at(self.surface.pointer)):
                tile.outline(painter, cell, self.theme)

    def describe(self, result: ImageStack, point: QPointF) -> str | None:
        if (element := _element_at(_tile(result, self), result, point)) is None:
            return None
        return f"{self._kind.capitalize()} {list(element[0])}: {format_value(element[1])}"

    def click(self, result: ImageStack, point: QPointF, *, double: bool) -> None:
        element, focus = _element_at(_tile(result, self), result, point), self.focus
        if element and (path := self.context.inspected_layer):
            output = self.output.value or 0
            axes = len(self.context.plan.nodes[path].outputs[output].shape)  # An id has none.
            index, choice = (0, *element[0][:axes]), focus.sample_choice
            focus.explain(
                ActivationSubject(path, index, focus.gradients, sample=choice, output=output)
            )

    def csv_columns(self, result: ImageStack) -> Columns:
        return _maps_to_columns(result, self._kind)


class StateView(ProbeView[_States]):
    """Shows a recurrent layer's input, state and gradient at each time step."""

    title = "State over time"
    help = "For the followed sample: a row for each feature, and a column for each step."

    def make_probe(self) -> sample.RecurrentStatesProbe | None:
        path = self.context.inspected_layer
        return sample.RecurrentStatesProbe(path, self.focus.sample_choice) if path else None

    def _strips(self, result: _States) -> dict[str, CellGrid]:
        """Stack the heatmaps. Height follows the square root of the rows, so small ones show."""
        bounds, top, strips = self.plot_rect, 0.0, {}
        weights = np.sqrt([len(image.index) for image in result.values()])
        heights = weights / weights.sum() * (bounds.height() - LINE_HEIGHT * len(result))
        for (title, image), height in zip(result.items(), heights.tolist(), strict=True):
            area = QRectF(0, top + LINE_HEIGHT, bounds.width(), height)
            strips[title], top = CellGrid(image, area, self.devicePixelRatioF()), area.bottom()
        return strips

    def key_content(self, result: _States) -> key.KeyContent:
        return key.sign_ramp(self.theme)

    def paint(self, painter: QPainter, result: _States) -> None:
        for title, strip in self._strips(result).items():
            strip.draw(painter, self.theme)
            line = QRectF(0, strip.area.top() - LINE_HEIGHT, strip.area.width(), LINE_HEIGHT)
            draw_text(painter, line, title, self.theme.text, Align.AlignLeft)
            limit = f"±{format_number(strip.tensor.limit, 2)}"
            draw_text(painter, line, limit, self.theme.muted, Align.AlignRight)

    def describe(self, result: _States, point: QPointF) -> str | None:
        for title, strip in self._strips(result).items():
            if element := strip.element_at(point, strip.tensor.shape):
                (step, feature), value = element[0], format_value(element[1])
                return f"{title}, step {step}, feature {feature}: {value}"
        return None

    def click(self, result: _States, point: QPointF, *, double: bool) -> None:
        """Explain the clicked value. An LSTM's cell is internal, so its hidden state is used."""
        focus, path = self.focus, self.context.inspected_layer
        for title, strip in self._strips(result).items():
            if path and (element := strip.element_at(point, strip.tensor.shape)):
                index, port = (0, *element[0]), None if title in ("State", "Cell") else 0
                focus.explain(
                    ActivationSubject(path, index, "Gradient" in title, port, focus.sample_choice)
                )

    def csv_columns(self, result: _States) -> Columns:
        rows = [
            (title, *row)
            for title, image in result.items()
            for row in zip(*to_columns({"": image}, image.shape).values(), strict=True)
        ]
        names = "tensor", "step", "feature", "value"
        return dict(zip(names, zip(*rows, strict=True), strict=True))
