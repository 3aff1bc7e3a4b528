"""The attention weights of one layer, large, with their tokens along the edges."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter

from playground.data.readers.predictions import Columns
from playground.probes.attention import AttentionMap, AttentionProbe, attention_layers
from playground.probes.tensor_images import TensorImage
from playground.ui.plots import key
from playground.ui.plots.axes import LINE_HEIGHT, Align, draw_text
from playground.ui.plots.cells import Cell, CellGrid, to_columns
from playground.ui.plots.input_preview import show_newlines
from playground.ui.views.base import ProbeView
from playground.ui.views.controls import ValueComboBox
from playground.ui.widgets.context import ViewContext

_Maps = Mapping[str, AttentionMap]

_MEAN = -1
_MODULE_TITLES = {"self_attn": "self-attention", "multihead_attn": "cross-attention"}
_GAP = 8
_MIN_FONT, _MAX_FONT, _MAX_LABEL = 9, 24, 84
_MAX_ASPECT = 2.0
"""How much wider than tall a cell may be."""
_MIN_WIDTH_FOR_TILES, _TILES_FRACTION = 560, 0.3


class _Layout(NamedTuple):
    """The chosen map with the font of its tokens, and a small tile for each head if they fit."""

    grid: CellGrid
    font: QFont
    is_upright: bool
    """Whether the keys' tokens fit side by side, without being turned."""
    tiles: Mapping[int, CellGrid]


class AttentionView(ProbeView[_Maps]):
    """Shows how much each query attends to each key, for one head or the mean of all."""

    title = "Attention"
    fills_page = True
    help = (
        "Each row is a query of the followed sample, and shows how its attention is shared "
        "among the keys along the top. A row sums to 1."
    )

    def __init__(self, context: ViewContext, *, follows_selection: bool = False) -> None:
        """With `follows_selection` the layer is the inspected one, and otherwise a choice."""
        self._follows_selection = follows_selection
        self.layer, self.module = ValueComboBox("Attention layer"), ValueComboBox("Attention part")
        self.head = ValueComboBox("Head")
        boxes = self.layer, self.module, self.head
        super().__init__(context, *(box.activated for box in boxes))
        if follows_selection:
            self.add_controls(*boxes)
        else:
            for box in boxes:
                self.add_beside_title(box)

    def make_probe(self) -> AttentionProbe | None:
        plan, path = self.context.plan, self.context.inspected_layer
        if not self._follows_selection:
            self.layer.set_options({x: plan.qualified_name(x) for x in attention_layers(plan)})
            path = self.layer.value
        return AttentionProbe(path, self.focus.sample_choice) if path else None

    def refresh(self) -> None:
        if maps := self.result:
            self.module.set_options({name: _module_title(name) for name in maps})
            heads = range(len(self._map(maps).heads))
            self.head.set_options({head: _head_title(head) for head in (_MEAN, *heads)})
        self.layer.setVisible(self.layer.count() > 1)
        self.module.setVisible(self.module.count() > 1)
        self.head.setVisible(self.head.count() > 2)
        super().refresh()

    def _map(self, result: _Maps) -> AttentionMap:
        return result.get(self.module.value) or next(iter(result.values()))

    def _images(self, result: _Maps) -> dict[int, TensorImage]:
        """The mean and each head, on one scale, on which evenly shared attention is faint."""
        found = self._map(result)
        limit = min(1.0, max(found.heads[0].limit, 4 / found.shape[2]))
        images = {_MEAN: found.mean, **dict(enumerate(found.heads))}
        return {head: replace(image, limit=limit) for head, image in images.items()}

    def layout_of(self, result: _Maps) -> _Layout:
        images, found, bounds = self._images(result), self._map(result), self.plot_rect
        image, ratio = images.get(self.head.value, images[_MEAN]), self.devicePixelRatioF()
        has_tiles = len(images) > 2 and bounds.width() >= _MIN_WIDTH_FOR_TILES
        width = bounds.width() * (1 - _TILES_FRACTION * has_tiles)
        (rows, columns), (queries, keys) = image.index.shape, _labels(found)
        size = min(0.6 * bounds.height() / rows, 0.6 * width / columns)
        font = self.theme.font(int(min(_MAX_FONT, max(_MIN_FONT, size))), bold=True)
        metrics = QFontMetricsF(font)
        side, widest = (
            min(_MAX_LABEL, max(map(metrics.horizontalAdvance, x))) for x in (queries, keys)
        )
        left = LINE_HEIGHT + side + _GAP
        cell_width = min((width - left - _GAP) / columns, _MAX_ASPECT * bounds.height() / rows)
        is_upright = widest <= cell_width
        top = LINE_HEIGHT + (metrics.height() if is_upright else widest + _GAP / 2)
        cell_height = max(0.0, min((bounds.height() - top - 2) / rows, cell_width))
        area = QRectF(left, top, columns * cell_width, rows * cell_height)
        area.translate((width - _GAP - area.right()) / 2, 0)
        room = QRectF(width + _GAP, 2, bounds.width() - width - _GAP - 2, bounds.height() - 2)
        tiles = _tile(images, room, ratio) if has_tiles else {}
        return _Layout(CellGrid(image, area, ratio), font, is_upright, tiles)

    def key_content(self, result: _Maps) -> key.KeyContent:
        images = self._images(result)
        values = (image.values for image in images.values())
        return key.positive_ramp(images[_MEAN].limit, self.theme, *values)

    def paint(self, painter: QPainter, result: _Maps) -> None:
        theme, layout, pointer = self.theme, self.layout_of(result), self.surface.pointer
        for head, tile in layout.tiles.items():
            is_chosen = head == self.head.value
            self._draw_framed(painter, tile, is_chosen=is_chosen)
            below = QRectF(tile.area.bottomLeft(), QSizeF(tile.area.width(), LINE_HEIGHT + 2))
            title = "Mean" if head == _MEAN else _head_title(head)
            draw_text(painter, below, title, theme.accent if is_chosen else theme.muted)
        self._draw_framed(painter, layout.grid)
        cell = None if pointer is None else layout.grid.cell_at(pointer)
        self._draw_tokens(painter, self._map(result), layout, cell)
        self._draw_weights(painter, layout.grid)
        if cell:
            layout.grid.outline(painter, cell, theme)

    def _draw_framed(self, painter: QPainter, grid: CellGrid, *, is_chosen: bool = False) -> None:
        colour, width = (self.theme.accent, 2) if is_chosen else (self.theme.disabled, 1)
        painter.fillRect(grid.area.adjusted(-width, -width, width, width), QColor(colour))
        grid.draw(painter, self.theme)

    def _draw_tokens(
        self, painter: QPainter, found: AttentionMap, layout: _Layout, pointed: Cell | None
    ) -> None:
        """Label the rows and the columns: as many as fit, and always those under the pointer."""
        theme, area, (queries, keys) = self.theme, layout.grid.area, _labels(found)
        cell, line = layout.grid.cell_rect((0, 0)), layout.font.pixelSize() - 1
        side = min(_MAX_LABEL, max(map(QFontMetricsF(layout.font).horizontalAdvance, queries))) + 2
        draw_text(painter, QRectF(area.left(), 0, area.width(), LINE_HEIGHT), "Keys", theme.muted)
        strip = QRectF(area.left() - side - _GAP - LINE_HEIGHT, area.top(), LINE_HEIGHT, 0)
        strip.setHeight(area.height())
        _draw_turned(painter, strip, "Queries", theme.muted, Align.AlignHCenter)
        painter.setFont(layout.font)
        for row, is_pointed in _spaced(len(queries), cell.height(), line, pointed and pointed[0]):
            box = layout.grid.cell_rect((row, 0))
            box = QRectF(area.left() - side - _GAP / 2, box.top(), side, box.height())
            colour = theme.accent if is_pointed else theme.text
            draw_text(painter, box, queries[row], colour, Align.AlignRight)
        for column, is_pointed in _spaced(len(keys), cell.width(), line, pointed and pointed[1]):
            box = layout.grid.cell_rect((0, column))
            box = QRectF(box.left(), LINE_HEIGHT - 2, box.width(), area.top() - LINE_HEIGHT)
            colour = theme.accent if is_pointed else theme.text
            if layout.is_upright:
                draw_text(painter, box.adjusted(-1, 0, 1, 0), keys[column], colour)
            else:
                _draw_turned(painter, box, keys[column], colour, Align.AlignLeft)

    def _draw_weights(self, painter: QPainter, grid: CellGrid) -> None:
        """Write the weights that round to more than 0, if the cells have room."""
        theme, cell = self.theme, grid.cell_rect((0, 0))
        size = int(min(_MAX_FONT, cell.height() * 0.7, cell.width() / 3.2))
        if size > _MIN_FONT:
            painter.setFont(theme.font(size))
            for row, column in np.argwhere(grid.tensor.values >= 0.005).tolist():
                value = float(grid.tensor.values[row, column])
                colour = theme.panel if value > 0.6 * grid.tensor.limit else theme.text
                draw_text(painter, grid.cell_rect((row, column)), f"{value:.2f}", colour)

    def describe(self, result: _Maps, point: QPointF) -> str | None:
        layout, found = self.layout_of(result), self._map(result)
        for head, grid in ((self.head.value, layout.grid), *layout.tiles.items()):
            if element := grid.element_at(point, found.shape):
                (_, row, column), weight = element
                query, attended = _name(found.queries, row), _name(found.keys, column)
                return f"{_head_title(head)}: {query} gives {weight:.1%} to {attended}."
        return None

    def click(self, result: _Maps, point: QPointF, *, double: bool) -> None:
        for head, tile in self.layout_of(result).tiles.items():
            if tile.area.contains(point):
                self.head.select(head)
                self.refresh()

    def csv_columns(self, result: _Maps) -> Columns:
        found = self._map(result)
        values = np.stack([image.values for image in found.heads])
        index = np.stack([image.index for image in found.heads])
        columns = to_columns({"": TensorImage(values, index, 0, is_complete=False)}, found.shape)
        return dict(zip(("head", "query", "key", "attention"), columns.values(), strict=True))


def _head_title(head: int) -> str:
    return "Mean of heads" if head == _MEAN else f"Head {head}"


def _module_title(name: str) -> str:
    owner, _, member = name.rpartition(".")
    return f"{owner.replace('layers.', '')} {_MODULE_TITLES.get(member, member)}".strip()


def _printable(token: str) -> str:
    return show_newlines(token).replace(" ", "␣")


def _name(tokens: Sequence[str], position: int) -> str:
    token = _printable(tokens[position])
    return f"“{token}” at position {position}" if token else f"position {position}"


def _labels(found: AttentionMap) -> tuple[list[str], list[str]]:
    """The token, or else the position, of each row and each column that is drawn."""
    _, rows, columns = np.unravel_index(found.mean.index, found.shape)
    return (
        [_printable(found.queries[i]) or str(i) for i in rows[:, 0].tolist()],
        [_printable(found.keys[i]) or str(i) for i in columns[0].tolist()],
    )


def _spaced(count: int, pitch: float, room: float, pointed: int | None) -> list[tuple[int, bool]]:
    """Indices whose labels are `room` apart, each with whether it is the one pointed at."""
    stride = ceil(room / max(pitch, 0.1))
    return [(i, i == pointed) for i in range((pointed or 0) % stride, count, stride)]


def _tile(images: Mapping[int, TensorImage], room: QRectF, ratio: float) -> dict[int, CellGrid]:
    """Arrange squares in the grid that makes them largest, with a line of text below each."""

    def side(per_row: int) -> float:
        height = room.height() / ceil(len(images) / per_row) - LINE_HEIGHT - _GAP / 2
        return max(1.0, min(room.width() / per_row - _GAP, height))

    size = side(per_row := max(range(1, len(images) + 1), key=side))
    tiles = {}
    for index, (head, image) in enumerate(images.items()):
        row, column = divmod(index, per_row)
        shift = QPointF(column * (size + _GAP), row * (size + LINE_HEIGHT + _GAP / 2))
        tiles[head] = CellGrid(image, QRectF(room.topLeft() + shift, QSizeF(size, size)), ratio)
    return tiles


def _draw_turned(painter: QPainter, box: QRectF, text: str, colour: str, alignment: Align) -> None:
    """Draw a line of text that runs upwards."""
    painter.save()
    painter.translate(box.bottomLeft())
    painter.rotate(-90)
    draw_text(painter, QRectF(0, 0, box.height(), box.width()), text, colour, alignment)
    painter.restore()
