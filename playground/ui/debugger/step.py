"""The Step panel: what one node is given and what it makes, in one phase of a step."""

from math import ceil

from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QHBoxLayout

from playground.data.readers.answers import Columns
from playground.explain.stepping import AtNode, Here, Shown
from playground.explain.subjects import element_of
from playground.ui.context import Context
from playground.ui.debugger.source import SourceDialog
from playground.ui.labels import ElidedLabel, Label, button
from playground.ui.panels.fields import SidePage
from playground.ui.plots import key
from playground.ui.plots.axes import LINE, Align, write
from playground.ui.plots.cells import Cells, listed
from playground.ui.text import PHASE_TITLES, number
from playground.ui.views.portraits import fitted
from playground.ui.views.view import View

_GAP, _HEADING, _FEW = 14, 20, 24
_LOWEST, _TALLEST, _AROUND = 50, 130, 2 * LINE + 6
"""The heights of a picture, and of the rest of its tile."""


def _sections(answer: AtNode) -> dict[str, tuple[Shown, ...]]:
    every = {
        "Its wire forks, so ∂L/∂y is a sum": answer.parts,
        "Given": answer.given,
        "Made": answer.made,
    }
    return {title: tensors for title, tensors in every.items() if tensors}


def _height(answer: AtNode, picture: int) -> int:
    rows = (ceil(len(tensors) / 2) for tensors in _sections(answer).values())
    return sum(_HEADING + count * (picture + _AROUND) for count in rows)


def _picture_height(answer: AtNode, room: float) -> int:
    """Pictures of many numbers take what room there is, so that one of them can be hit."""
    every = (shown for tensors in _sections(answer).values() for shown in tensors)
    if all(shown.picture.index.size <= _FEW for shown in every):
        return _LOWEST
    fitting = (x for x in range(_TALLEST, _LOWEST, -1) if _height(answer, x) <= room)
    return next(fitting, _LOWEST)


class TensorsView(View[AtNode]):
    title = "Step"
    help = "Pictures are of one sample of the batch. Click a number to see how it was made."
    dated = False

    def ask(self) -> Here:
        return Here(self.focus.sample)

    def absence(self) -> str:
        return super().absence() or "Press Step node (F10) to walk through the next training step."

    def heading(self) -> str:
        return PHASE_TITLES[self.answer.stop.phase] if self.answer else self.title

    def scale(self, answer: AtNode) -> key.Meaning:
        return key.signs(self.theme)

    def refresh(self) -> None:
        self.surface.setMinimumHeight(_height(self.answer, _LOWEST) if self.answer else 100)
        super().refresh()

    def tiles(self, answer: AtNode) -> list[tuple[str, Shown, QRectF, Cells]]:
        """Each with the heading that it comes first under, if it does."""
        found, top, width = [], 0.0, (self.room.width() - _GAP) / 2
        height = _picture_height(answer, self.room.height())
        tile = height + _AROUND
        for heading, tensors in _sections(answer).items():
            for at, shown in enumerate(tensors):
                box = QRectF(at % 2 * (width + _GAP), top + _HEADING + at // 2 * tile, width, tile)
                area = QRectF(box.left() + 1, box.top() + 2 * LINE, width - 2, height)
                rows, columns = shown.picture.index.shape
                if len(shown.picture.shape) > 2 and rows * columns > _FEW:
                    area = fitted(QSizeF(columns, rows), area)
                    area.moveLeft(box.left() + 1)
                cells = Cells(shown.picture, area, self.devicePixelRatioF())
                found.append(("" if at else heading, shown, box, cells))
            top = found[-1][2].bottom()
        return found

    def paint(self, painter: QPainter, answer: AtNode) -> None:
        theme = self.theme
        for heading, shown, box, cells in self.tiles(answer):
            above = QRectF(0, box.top() - _HEADING, self.room.width(), _HEADING)
            write(painter, above, heading, theme.accent, Align.AlignLeft)
            line = QRectF(box.left(), box.top(), box.width(), LINE)
            write(painter, line, shown.title, theme.text, Align.AlignLeft)
            line.translate(0, LINE - 1)
            write(painter, line, shown.shape, theme.muted, Align.AlignLeft)
            write(
                painter, line, f"±{number(shown.picture.limit, 2)}", theme.muted, Align.AlignRight
            )
            painter.fillRect(cells.area.adjusted(-1, -1, 1, 1), QColor(theme.border))
            cells.draw(painter, theme)
            cells.write_values(painter, theme)
            if any(shown is each for each in answer.parts[1:]) and box.left():
                write(
                    painter,
                    QRectF(box.left() - _GAP, cells.area.top(), _GAP, cells.area.height()),
                    "+",
                    theme.text,
                )
            if self.surface.pointer is not None and (cell := cells.at(self.surface.pointer)):
                cells.outline(painter, cell, theme)

    def _pointed(
        self, answer: AtNode, point: QPointF
    ) -> tuple[Shown, tuple[int, ...], float] | None:
        for _, shown, _, cells in self.tiles(answer):
            if found := cells.element_at(point, shown.picture.shape or (1,)):
                return shown, found[0][: len(shown.picture.shape)], found[1]
        return None

    def describe(self, answer: AtNode, point: QPointF) -> str | None:
        if (found := self._pointed(answer, point)) is None:
            return None
        shown, index, value = found
        return f"{shown.title} {list(index) or ''}: {number(value, 5, signed=True)}"

    def click(self, answer: AtNode, point: QPointF, *, double: bool) -> None:
        if found := self._pointed(answer, point):
            self.focus.explain(element_of(found[0].whole, found[1]))

    def numbers(self, answer: AtNode) -> Columns:
        rows = [
            (shown.title, " ".join(map(str, index)), value)
            for tensors in _sections(answer).values()
            for shown in tensors
            for *index, value in zip(
                *listed({"": shown.picture}, shown.picture.shape or (1,)).values(), strict=True
            )
        ]
        return dict(zip(("tensor", "index", "value"), zip(*rows, strict=True), strict=True))


class StepPanel(SidePage):
    def __init__(self, context: Context) -> None:
        super().__init__("Step", context.theme)
        self._context, run = context, context.run
        self.node, self.rule = ElidedLabel(role="title"), Label(role="formula", wrap=True)
        self.place, self.tensors = ElidedLabel(role="caption"), TensorsView(context)
        self.back = button(
            "Back", "The node before (Ctrl+F10)", lambda: run.step_node(forward=False), "small"
        )
        self.next = button(
            "Next", "The next node (F10)", lambda: run.step_node(forward=True), "small"
        )
        self.source = button("Engine Source", "Read the code that does this.", self._show_source)
        row = QHBoxLayout()
        for widget in (self.back, self.next, self.place, self.source):
            row.addWidget(widget, widget is self.place)
        self.column.addLayout(row)
        self.column.addWidget(self.node)
        self.column.addWidget(self.rule)
        self.column.addWidget(self.tensors, 1)
        run.updated.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        here, step = self.tensors.answer, self._context.run.snapshot.place.moment.step
        for widget in (self.node, self.rule):
            widget.setVisible(here is not None)
        self.source.setEnabled(bool(here and here.code))
        self.place.setText(f"{here.place[0]} of {here.place[1]}, step {step + 1:,}" if here else "")
        if here:
            self.node.setText(here.title)
            self.rule.setText(here.rule)

    def _show_source(self) -> None:
        if here := self.tensors.answer:
            SourceDialog(here.code, self._context.theme, self.window()).show()
