"""The Step panel: one node's inputs and outputs, in one phase of a training step."""

from functools import partial
from itertools import chain
from math import ceil

from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QColor, QPainter

from playground.data.readers.predictions import Columns
from playground.explain.stepping import CurrentNodeProbe, NodeDetails, TensorPreview
from playground.explain.subjects import element_of
from playground.ui.panels.debugger.source import SourceDialog
from playground.ui.plots import key
from playground.ui.plots.axes import LINE_HEIGHT, Align, draw_text
from playground.ui.plots.cells import CellGrid, to_columns
from playground.ui.plots.input_preview import fit_rect
from playground.ui.views.base import ProbeView
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.form_grid import SidePage
from playground.ui.widgets.formatting import PHASE_TITLES, format_number
from playground.ui.widgets.labels import ElidedLabel, Label, make_button
from playground.ui.widgets.layouts import add_items, hbox

_GAP, _HEADING_HEIGHT, _SMALL_TENSOR_SIZE = 14, 20, 24
_MIN_HEIGHT, _MAX_HEIGHT, _CAPTION_HEIGHT = 50, 130, 2 * LINE_HEIGHT + 6
"""The limits on a heatmap's height, and the height of the rest of its tile."""


def _sections(result: NodeDetails) -> dict[str, tuple[TensorPreview, ...]]:
    sections = {
        "Its wire forks, so ∂L/∂y is a sum": result.branch_gradients,
        "Inputs": result.inputs,
        "Outputs": result.outputs,
    }
    return {title: tensors for title, tensors in sections.items() if tensors}


def _total_height(result: NodeDetails, picture_height: int) -> int:
    rows = (ceil(len(tensors) / 2) for tensors in _sections(result).values())
    return sum(_HEADING_HEIGHT + count * (picture_height + _CAPTION_HEIGHT) for count in rows)


def _picture_height(result: NodeDetails, available: float) -> int:
    """The height of each heatmap. Large tensors fill the panel, so their cells can be clicked."""
    tensors = chain(*_sections(result).values())
    if all(tensor.image.index.size <= _SMALL_TENSOR_SIZE for tensor in tensors):
        return _MIN_HEIGHT
    heights = range(_MAX_HEIGHT, _MIN_HEIGHT, -1)
    return next((h for h in heights if _total_height(result, h) <= available), _MIN_HEIGHT)


class TensorsView(ProbeView[NodeDetails]):
    """Heatmaps of the tensors that the current node takes and produces, two to a row."""

    title = "Step"
    help = "Heatmaps show one sample of the batch. Click a number to see how it was computed."
    shows_step = False

    def make_probe(self) -> CurrentNodeProbe:
        return CurrentNodeProbe(self.focus.sample)

    def placeholder(self) -> str:
        return super().placeholder() or "Press Step node (F10) to step through the next batch."

    def heading(self) -> str:
        return PHASE_TITLES[self.result.stop.phase] if self.result else self.title

    def key_content(self, result: NodeDetails) -> key.KeyContent:
        return key.sign_ramp(self.theme)

    def refresh(self) -> None:
        height = _total_height(self.result, _MIN_HEIGHT) if self.result else 100
        self.surface.setMinimumHeight(height)
        super().refresh()

    def tiles(self, result: NodeDetails) -> list[tuple[str, TensorPreview, QRectF, CellGrid]]:
        """Each tensor's (heading, tensor, box, cells). Only a section's first has a heading."""
        tiles, top, width = [], 0.0, (self.plot_rect.width() - _GAP) / 2
        height = _picture_height(result, self.plot_rect.height())
        tile_height = height + _CAPTION_HEIGHT
        for heading, tensors in _sections(result).items():
            for index, tensor in enumerate(tensors):
                x, y = index % 2 * (width + _GAP), top + _HEADING_HEIGHT + index // 2 * tile_height
                box = QRectF(x, y, width, tile_height)
                area = QRectF(x + 1, y + 2 * LINE_HEIGHT, width - 2, height)
                rows, columns = tensor.image.index.shape
                if len(tensor.image.shape) > 2 and rows * columns > _SMALL_TENSOR_SIZE:
                    area = fit_rect(QSizeF(columns, rows), area)
                    area.moveLeft(x + 1)
                cells = CellGrid(tensor.image, area, self.devicePixelRatioF())
                tiles.append(("" if index else heading, tensor, box, cells))
            top = tiles[-1][2].bottom()
        return tiles

    def paint(self, painter: QPainter, result: NodeDetails) -> None:
        theme = self.theme
        for heading, tensor, box, cells in self.tiles(result):
            above = QRectF(0, box.top() - _HEADING_HEIGHT, self.plot_rect.width(), _HEADING_HEIGHT)
            draw_text(painter, above, heading, theme.accent, Align.AlignLeft)
            line = QRectF(box.left(), box.top(), box.width(), LINE_HEIGHT)
            draw_text(painter, line, tensor.title, theme.text, Align.AlignLeft)
            line.translate(0, LINE_HEIGHT - 1)
            draw_text(painter, line, tensor.shape, theme.muted, Align.AlignLeft)
            limit = f"±{format_number(tensor.image.limit, 2)}"
            draw_text(painter, line, limit, theme.muted, Align.AlignRight)
            painter.fillRect(cells.area.adjusted(-1, -1, 1, 1), QColor(theme.border))
            cells.draw(painter, theme)
            cells.draw_values(painter, theme)
            if any(tensor is addend for addend in result.branch_gradients[1:]) and box.left():
                gap = QRectF(box.left() - _GAP, cells.area.top(), _GAP, cells.area.height())
                draw_text(painter, gap, "+", theme.text)
            if self.surface.pointer is not None and (cell := cells.cell_at(self.surface.pointer)):
                cells.outline(painter, cell, theme)

    def _element_at(
        self, result: NodeDetails, point: QPointF
    ) -> tuple[TensorPreview, tuple[int, ...], float] | None:
        """The (tensor, index, value) of the cell under a point."""
        for _, tensor, _, cells in self.tiles(result):
            if element := cells.element_at(point, tensor.image.shape or (1,)):
                return tensor, element[0][: len(tensor.image.shape)], element[1]
        return None

    def describe(self, result: NodeDetails, point: QPointF) -> str | None:
        if (element := self._element_at(result, point)) is None:
            return None
        tensor, index, value = element
        return f"{tensor.title} {list(index) or ''}: {format_number(value, 5, signed=True)}"

    def click(self, result: NodeDetails, point: QPointF, *, double: bool) -> None:
        if element := self._element_at(result, point):
            self.focus.explain(element_of(element[0].subject, element[1]))

    def csv_columns(self, result: NodeDetails) -> Columns:
        rows = []
        for tensor in chain(*_sections(result).values()):
            columns = to_columns({"": tensor.image}, tensor.image.shape or (1,))
            for *index, value in zip(*columns.values(), strict=True):
                rows.append((tensor.title, " ".join(map(str, index)), value))
        return dict(zip(("tensor", "index", "value"), zip(*rows, strict=True), strict=True))


class StepPanel(SidePage):
    """The node at which stepping has stopped: its formula and tensors, with Back and Next."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__("Step", context.theme)
        self._context, run = context, context.run
        self.node, self.formula = Label(role="title", wrap=True), Label(role="formula", wrap=True)
        self.position, self.tensors = ElidedLabel(role="caption"), TensorsView(context)
        back, forward = partial(run.step_node, forward=False), partial(run.step_node, forward=True)
        self.back = make_button("Back", "The previous node (Ctrl+F10)", back, "small")
        self.next = make_button("Next", "The next node (F10)", forward, "small")
        self.source = make_button("Engine Source", "Read this node's code.", self._show_source)
        row = hbox(self.back, self.next, (self.position, 1), self.source)
        add_items(self.column, row, self.node, self.formula, (self.tensors, 1))
        run.updated.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        details, step = self.tensors.result, self._context.run.snapshot.location.position.step
        for widget in (self.node, self.formula):
            widget.setVisible(details is not None)
        self.source.setEnabled(bool(details and details.op_classes))
        if details is None:
            self.position.setText("")
        else:
            self.position.setText("{} of {}, step {:,}".format(*details.progress, step + 1))
            self.node.setText(details.title)
            self.formula.setText(details.formula)

    def _show_source(self) -> None:
        if details := self.tensors.result:
            SourceDialog(details.op_classes, self._context.theme, self.window()).show()
