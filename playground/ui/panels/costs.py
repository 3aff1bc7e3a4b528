"""The Costs panel: parameters, multiply-adds and memory, layer by layer."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from PySide6.QtCore import QModelIndex
from PySide6.QtWidgets import QGridLayout, QVBoxLayout, QWidget

from playground.model.budget import describe_memory, format_bytes
from playground.model.plan import Cost, Step
from playground.ui.editor import Editor
from playground.ui.labels import Label, rule
from playground.ui.panels.fields import PANEL_WIDTH
from playground.ui.panels.table import Column, RowModel, Table
from playground.ui.showing import WhileShown
from playground.ui.text import NOTHING, compact, counted, tooltip
from playground.ui.theme import Theme

_BEYOND = "This window and its Memory for Rewinding come on top."
_MEASURES = (
    Column[Cost](
        "Parameters",
        "The numbers that are learned.",
        lambda cost: f"{cost.parameters:,}" if cost.parameters else NOTHING,
    ),
    Column[Cost](
        "Multiply-adds",
        "In one sample's forward pass.",
        lambda cost: compact(cost.multiply_adds) if cost.multiply_adds else NOTHING,
    ),
    Column[Cost](
        "Memory",
        "A layer's is its parameters with their training state, and one batch's values with their "
        "gradients. The total is the peak of the whole process, so it is not their sum.",
        lambda cost: format_bytes(cost.memory),
    ),
)


def describe_cost(cost: Cost) -> str:
    """On one line, leaving out what is zero."""
    parts = (
        cost.parameters and counted(cost.parameters, "parameter"),
        cost.multiply_adds and f"{compact(cost.multiply_adds)} multiply-adds",
        cost.memory and format_bytes(cost.memory) + " of memory" * (not cost.parameters),
    )
    return " · ".join(part for part in parts if isinstance(part, str))


class _Row(NamedTuple):
    name: str
    step: Step

    @property
    def inner(self) -> bool:
        """Whether a block's row has counted it already."""
        return len(self.step.path) > 1


class CostsPanel(QWidget):
    def __init__(self, editor: Editor, theme: Theme) -> None:
        super().__init__()
        self._editor = editor
        self.totals = [Label(role="heading") for _ in _MEASURES]
        self.memory_parts = Label(role="caption", wrap=True)
        self.table = Table("Costs by layer", theme)
        self._rows = RowModel(_columns(), theme, self)
        self.table.show_model(self._rows)
        for index, widest in enumerate(("000,000,000", "000M", "00.0 MB"), 1):
            self.table.setColumnWidth(index, self.table.width_for(index, widest))
        self.table.clicked.connect(self._reveal)
        self.table.activated.connect(self._reveal)

        figures = QGridLayout()
        figures.setVerticalSpacing(2)
        for index, (measure, total) in enumerate(zip(_MEASURES, self.totals, strict=True)):
            total.setToolTip(tooltip(measure.help))
            figures.addWidget(Label(measure.heading, "caption"), 0, index)
            figures.addWidget(total, 1, index)
        column = QVBoxLayout(self)
        column.setContentsMargins(theme.margin, theme.gap, theme.margin, theme.gap)
        column.setSpacing(theme.gap + 2)
        column.addLayout(figures)
        column.addWidget(self.memory_parts)
        column.addWidget(rule())
        column.addWidget(self.table)
        self.setMinimumWidth(PANEL_WIDTH)
        WhileShown(self, self._refresh, editor.changed)

    def _refresh(self) -> None:
        plan = self._editor.plan
        for measure, total in zip(_MEASURES, self.totals, strict=True):
            total.setText(measure.text(plan.cost))
        self.memory_parts.setText(f"{describe_memory(plan.memory)} {_BEYOND}")
        outermost = (step for step in plan.steps.values() if len(step.path) == 1)
        self._rows.replace(list(_rows(plan.program.network.steps if plan.program else outermost)))

    def _reveal(self, index: QModelIndex) -> None:
        self._editor.reveal(self._rows.rows[index.row()].step.path)


def _columns() -> list[Column[_Row]]:
    def of_row(measure: Column[Cost]) -> Column[_Row]:
        return Column(
            measure.heading,
            measure.help,
            lambda row: measure.text(row.step.cost),
            numeric=True,
            muted=lambda row: row.inner,
        )

    help = "A block's row adds up the layers under it."
    names = Column[_Row]("Layer", help, lambda row: row.name, muted=lambda row: row.inner)
    return [names, *map(of_row, _MEASURES)]


def _rows(steps: Iterable[Step], indent: str = "") -> Iterator[_Row]:
    for step in steps:
        yield _Row(indent + step.node.name, step)
        for number, body in enumerate(step.bodies):
            copy = f"{number}." if len(step.bodies) > 1 else ""
            yield from _rows(body.steps, f"   {indent}{copy}")
