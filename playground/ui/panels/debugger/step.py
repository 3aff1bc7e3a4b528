"""The Step panel: what one node is given and what it makes, in one phase of a step."""

from math import ceil

from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QHBoxLayout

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

_GAP, _HEADING, _SMALL_TENSOR_SIZE = 14, 20, 24
_MIN_PICTURE_HEIGHT, _MAX_PICTURE_HEIGHT, _CAPTION_HEIGHT = 50, 130, 2 * LINE_HEIGHT + 6
"""The heights of a picture, and of the rest of its tile."""


def _sections(answer: NodeDetails) -> dict[str, tuple[TensorPreview, ...]]:
    every = {
        "Its wire forks, so ∂L/∂y is a sum": answer.branch_gradients,
        "Given": answer.inputs,
        "Made": answer.outputs,
    }
    return {title: tensors for title, tensors in every.items() if tensors}


def _height(answer: NodeDetails, picture: int) -> int:
    rows = (ceil(len(tensors) / 2) for tensors in _sections(answer).values())
    return sum(_HEADING + count * (picture + _CAPTION_HEIGHT) for count in rows)


def _picture_height(answer: NodeDetails, room: float) -> int:
    """Pictures of many numbers take what room there is, so that one of them can be hit."""
    every = (shown for tensors in _sections(answer).values() for shown in tensors)
    if all(shown.picture.index.size <= _SMALL_TENSOR_SIZE for shown in every):
        return _MIN_PICTURE_HEIGHT
    fitting = (
        x for x in range(_MAX_PICTURE_HEIGHT, _MIN_PICTURE_HEIGHT, -1) if _height(answer, x) <= room
    )
    return next(fitting, _MIN_PICTURE_HEIGHT)


class TensorsView(ProbeView[NodeDetails]):
    title = "Step"
    help = "Pictures are of one sample of the batch. Click a number to see how it was made."
    shows_step = False

    def make_probe(self) -> CurrentNodeProbe:
        return CurrentNodeProbe(self.focus.sample)

    def placeholder(self) -> str:
        return (
            super().placeholder() or "Press Step node (F10) to walk through the next training step."
        )

    def heading(self) -> str:
        return PHASE_TITLES[self.result.stop.phase] if self.result else self.title

    def key_content(self, answer: NodeDetails) -> key.KeyContent:
        return key.sign_ramp(self.theme)

    def refresh(self) -> None:
        self.surface.setMinimumHeight(
            _height(self.result, _MIN_PICTURE_HEIGHT) if self.result else 100
        )
        super().refresh()

    def tiles(self, answer: NodeDetails) -> list[tuple[str, TensorPreview, QRectF, CellGrid]]:
        """Each with the heading that it comes first under, if it does."""
        found, top, width = [], 0.0, (self.plot_rect.width() - _GAP) / 2
        height = _picture_height(answer, self.plot_rect.height())
        tile = height + _CAPTION_HEIGHT
        for heading, tensors in _sections(answer).items():
            for at, shown in enumerate(tensors):
                box = QRectF(at % 2 * (width + _GAP), top + _HEADING + at // 2 * tile, width, tile)
                area = QRectF(box.left() + 1, box.top() + 2 * LINE_HEIGHT, width - 2, height)
                rows, columns = shown.picture.index.shape
                if len(shown.picture.shape) > 2 and rows * columns > _SMALL_TENSOR_SIZE:
                    area = fit_rect(QSizeF(columns, rows), area)
                    area.moveLeft(box.left() + 1)
                cells = CellGrid(shown.picture, area, self.devicePixelRatioF())
                found.append(("" if at else heading, shown, box, cells))
            top = found[-1][2].bottom()
        return found

    def paint(self, painter: QPainter, answer: NodeDetails) -> None:
        theme = self.theme
        for heading, shown, box, cells in self.tiles(answer):
            above = QRectF(0, box.top() - _HEADING, self.plot_rect.width(), _HEADING)
            draw_text(painter, above, heading, theme.accent, Align.AlignLeft)
            line = QRectF(box.left(), box.top(), box.width(), LINE_HEIGHT)
            draw_text(painter, line, shown.title, theme.text, Align.AlignLeft)
            line.translate(0, LINE_HEIGHT - 1)
            draw_text(painter, line, shown.shape, theme.muted, Align.AlignLeft)
            draw_text(
                painter,
                line,
                f"±{format_number(shown.picture.limit, 2)}",
                theme.muted,
                Align.AlignRight,
            )
            painter.fillRect(cells.area.adjusted(-1, -1, 1, 1), QColor(theme.border))
            cells.draw(painter, theme)
            cells.draw_values(painter, theme)
            if any(shown is each for each in answer.branch_gradients[1:]) and box.left():
                draw_text(
                    painter,
                    QRectF(box.left() - _GAP, cells.area.top(), _GAP, cells.area.height()),
                    "+",
                    theme.text,
                )
            if self.surface.pointer is not None and (cell := cells.cell_at(self.surface.pointer)):
                cells.outline(painter, cell, theme)

    def _element_at(
        self, answer: NodeDetails, point: QPointF
    ) -> tuple[TensorPreview, tuple[int, ...], float] | None:
        for _, shown, _, cells in self.tiles(answer):
            if found := cells.element_at(point, shown.picture.shape or (1,)):
                return shown, found[0][: len(shown.picture.shape)], found[1]
        return None

    def describe(self, answer: NodeDetails, point: QPointF) -> str | None:
        if (found := self._element_at(answer, point)) is None:
            return None
        shown, index, value = found
        return f"{shown.title} {list(index) or ''}: {format_number(value, 5, signed=True)}"

    def click(self, answer: NodeDetails, point: QPointF, *, double: bool) -> None:
        if found := self._element_at(answer, point):
            self.focus.explain(element_of(found[0].subject, found[1]))

    def csv_columns(self, answer: NodeDetails) -> Columns:
        rows = [
            (shown.title, " ".join(map(str, index)), value)
            for tensors in _sections(answer).values()
            for shown in tensors
            for *index, value in zip(
                *to_columns({"": shown.picture}, shown.picture.shape or (1,)).values(), strict=True
            )
        ]
        return dict(zip(("tensor", "index", "value"), zip(*rows, strict=True), strict=True))


class StepPanel(SidePage):
    def __init__(self, context: ViewContext) -> None:
        super().__init__("Step", context.theme)
        self._context, run = context, context.run
        self.node, self.formula = ElidedLabel(role="title"), Label(role="formula", wrap=True)
        self.position, self.tensors = ElidedLabel(role="caption"), TensorsView(context)
        self.back = make_button(
            "Back", "The node before (Ctrl+F10)", lambda: run.step_node(forward=False), "small"
        )
        self.next = make_button(
            "Next", "The next node (F10)", lambda: run.step_node(forward=True), "small"
        )
        self.source = make_button(
            "Engine Source", "Read the code that does this.", self._show_source
        )
        row = QHBoxLayout()
        for widget in (self.back, self.next, self.position, self.source):
            row.addWidget(widget, widget is self.position)
        self.column.addLayout(row)
        self.column.addWidget(self.node)
        self.column.addWidget(self.formula)
        self.column.addWidget(self.tensors, 1)
        run.updated.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        here, step = self.tensors.result, self._context.run.snapshot.location.position.step
        for widget in (self.node, self.formula):
            widget.setVisible(here is not None)
        self.source.setEnabled(bool(here and here.op_classes))
        self.position.setText(
            f"{here.progress[0]} of {here.progress[1]}, step {step + 1:,}" if here else ""
        )
        if here:
            self.node.setText(here.title)
            self.formula.setText(here.formula)

    def _show_source(self) -> None:
        if here := self.tensors.result:
            SourceDialog(here.op_classes, self._context.theme, self.window()).show()
