"""One parameter up close: its weight, its gradient and the update that was applied."""

from functools import partial

import numpy as np
from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QGridLayout, QWidget

from playground.data.readers.predictions import Columns
from playground.probes.parameters import ParameterDetail
from playground.probes.tensor_images import TensorSummary
from playground.text import format_count
from playground.training.metrics.history import Pin
from playground.training.weights import GRADIENT, UPDATE, WEIGHT
from playground.ui.plots.cells import Cell, to_columns
from playground.ui.plots.heatmap import HeatmapWidget
from playground.ui.plots.histogram import HistogramBars
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import format_number
from playground.ui.widgets.labels import ElidedLabel, Label, LiveLabel, with_accessible_name
from playground.ui.widgets.layouts import hbox, make_grid
from playground.ui.widgets.saving import SaveButton

_PARTS = WEIGHT, GRADIENT, UPDATE
_AWAITED = {"Weight": "the network is ready", "Gradient": "Backward", "Update": "Update"}
_COLUMN_GAP = 14
"""Wider than the gap between the kernels within one heatmap."""
_PROMPT, _PIN_PROMPT = "Point at a picture to read it.", " Double-click to pin a weight."
_DOWNSAMPLED_PROMPT = "Each pixel shows the largest of several values. Point to read it."


class TensorColumn:
    """The title, heatmap, histogram and value of one tensor: weight, gradient or update."""

    def __init__(self, title: str, placeholder: str, theme: Theme) -> None:
        self.view: TensorSummary | None = None
        self.title = Label(title, "small")
        self.scale = ElidedLabel(role="caption")
        self.map = with_accessible_name(HeatmapWidget(placeholder, theme), title)
        self.histogram = with_accessible_name(HistogramBars(theme), f"{title} histogram")
        self.value = ElidedLabel()

    def add_to(self, grid: QGridLayout, column: int) -> None:
        grid.addLayout(hbox(self.title, (self.scale, 1), spacing=5), 1, column)
        grid.addWidget(self.map, 2, column)
        grid.addWidget(self.histogram, 3, column)
        grid.addWidget(self.value, 5, column)

    def show(self, view: TensorSummary | None, *, stretch: bool) -> None:
        self.view = view
        self.scale.setText(f"±{format_number(view.image.limit, 2)}" if view else "")
        self.map.show_tensor(view.image if view else None, stretch=stretch)
        self.histogram.show_histogram(view.histogram if view else None)


class ParameterHeatmaps(QWidget):
    """A parameter's weight, gradient and update, side by side.

    The value under the pointer is looked up again on every frame, so that it follows training.
    """

    clicked = Signal(object, str, bool)
    """Carries a `Pin`, which of the three tensors was clicked, and whether it was double."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__()
        theme, is_watching = context.theme, context.is_watching
        self._prompt = _PROMPT if is_watching else _PROMPT + _PIN_PROMPT
        self._detail: ParameterDetail | None = None
        self.name = ElidedLabel(role="title")
        self.name.elide_mode = Qt.TextElideMode.ElideLeft
        self.note = LiveLabel(role="caption")
        self.readout = ElidedLabel(role="caption")
        self.weight_column, self.gradient_column, self.update_column = (
            TensorColumn(title, "None" if is_watching else f"None until {event}", theme)
            for title, event in _AWAITED.items()
        )
        self._columns = (self.weight_column, self.gradient_column, self.update_column)

        save = SaveButton(lambda: self, self.name.text, self._csv_columns)
        grid = make_grid(self, column_gap=_COLUMN_GAP, row_gap=4, stretches=[1, 1, 1])
        grid.addLayout(hbox((self.name, 1), self.note, save, spacing=6), 0, 0, 1, 3)
        grid.addWidget(self.readout, 4, 0, 1, 3)
        grid.setRowStretch(6, 1)
        for index, column in enumerate(self._columns):
            column.add_to(grid, index)
            column.map.pointer_moved.connect(self._update_readout)
            column.histogram.pointer_moved.connect(self._update_readout)
            column.map.clicked.connect(partial(self._on_click, column, _PARTS[index]))
        self.show_detail(None, 0)

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    def show_detail(self, detail: ParameterDetail | None, step: int) -> None:
        self._detail = detail
        self.name.setText(detail.spec.name if detail else "Weights")
        # A matrix may be stretched to fill its room, but a kernel has to stay square.
        stretch = detail is not None and len(detail.spec.shape) == 2
        for column, part in zip(self._columns, _PARTS, strict=True):
            column.show(detail.views.get(part) if detail else None, stretch=stretch)
        notes = [*_caveats(detail), f"step {step:,}"] if detail else []
        self.note.setText(" · ".join(notes))
        self._update_readout()

    def _update_readout(self) -> None:
        cell = next(filter(None, (column.map.hovered_cell() for column in self._columns)), None)
        for column in self._columns:
            column.map.mark(cell)
            value = float(column.view.image.values[cell]) if column.view and cell else None
            column.value.setText(format_number(value, 5, signed=True) if cell else "")
        bins = (column.histogram.describe_bin() for column in self._columns)
        if cell and self._detail:
            index = _pin_at(self._detail, cell).index
            self.readout.setText(self._detail.spec.element_name(index))
        else:
            prompt = _DOWNSAMPLED_PROMPT if self.weight_column.map.is_downsampled else self._prompt
            self.readout.setText(next(filter(None, bins), prompt if self._detail else ""))

    def _on_click(self, column: TensorColumn, part: str, double: bool) -> None:
        if self._detail and (cell := column.map.hovered_cell()):
            self.clicked.emit(_pin_at(self._detail, cell), part, double)

    def _csv_columns(self) -> Columns:
        if self._detail is None:
            return {}
        pictures = {part: view.image for part, view in self._detail.views.items()}
        return to_columns(pictures, self._detail.spec.shape)


def _pin_at(detail: ParameterDetail, cell: Cell) -> Pin:
    index = np.unravel_index(detail.views[WEIGHT].image.index[cell], detail.spec.shape)
    return Pin(detail.spec.key, tuple(map(int, index)))


def _caveats(detail: ParameterDetail) -> list[str]:
    caveats = ["frozen"] if detail.spec.frozen else []
    views = detail.views.values()
    if non_finite := sum(view.histogram.non_finite for view in views):
        caveats.append(f"{format_count(non_finite, 'value')} not finite")
    if not (picture := detail.views[WEIGHT].image).is_complete:
        caveats.append(f"only {np.count_nonzero(picture.index >= 0):,} values drawn")
    return caveats
