"""The Costs panel: parameters, multiply-adds and memory, layer by layer."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from PySide6.QtCore import QModelIndex
from PySide6.QtWidgets import QGridLayout, QWidget

from playground.app.editor import Editor
from playground.model.planning.limits import describe_memory, format_bytes
from playground.model.planning.plan import Cost, PlannedNode
from playground.text import format_count
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.form_grid import PANEL_WIDTH
from playground.ui.widgets.formatting import NO_VALUE, format_compact, tooltip
from playground.ui.widgets.labels import Label, separator
from playground.ui.widgets.layouts import vbox
from playground.ui.widgets.table import ColumnSpec, RowModel, RowTable
from playground.ui.widgets.visibility import RefreshWhenVisible

_MEMORY_NOTE = "This window and its Memory for Rewinding are extra."
_MEASURES = (
    ColumnSpec[Cost](
        "Parameters",
        "The numbers that are learned.",
        lambda cost: f"{cost.parameters:,}" if cost.parameters else NO_VALUE,
    ),
    ColumnSpec[Cost](
        "Multiply-adds",
        "Multiply-add operations in one sample's forward pass.",
        lambda cost: format_compact(cost.multiply_adds) if cost.multiply_adds else NO_VALUE,
    ),
    ColumnSpec[Cost](
        "Memory",
        "For a layer: its parameters and their training state, and one batch's activations and "
        "their gradients. The total is the peak of the whole process, so it is not their sum.",
        lambda cost: format_bytes(cost.memory),
    ),
)


def describe_cost(cost: Cost) -> str:
    """A cost on one line, leaving out whatever is zero."""
    parts = (
        cost.parameters and format_count(cost.parameters, "parameter"),
        cost.multiply_adds and f"{format_compact(cost.multiply_adds)} multiply-adds",
        cost.memory and format_bytes(cost.memory) + ("" if cost.parameters else " of memory"),
    )
    return " · ".join(part for part in parts if isinstance(part, str))


class _Row(NamedTuple):
    name: str
    planned: PlannedNode

    @property
    def is_nested(self) -> bool:
        """Whether the node is inside a block, whose row already includes its cost."""
        return len(self.planned.path) > 1


class CostsPanel(QWidget):
    """The network's total costs, above a table of each layer's."""

    def __init__(self, editor: Editor, theme: Theme) -> None:
        super().__init__()
        self._editor = editor
        self.totals = [Label(role="heading") for _ in _MEASURES]
        self.memory_parts = Label(role="caption", wrap=True)
        self.table = RowTable("Costs by layer", theme)
        self._rows = RowModel(_columns(), theme, self)
        self.table.show_model(self._rows)
        for index, widest in enumerate(("000,000,000", "000M", "00.0 MB"), 1):
            self.table.setColumnWidth(index, self.table.width_for(index, widest))
        self.table.clicked.connect(self._reveal)
        self.table.activated.connect(self._reveal)

        totals = QGridLayout()
        totals.setVerticalSpacing(2)
        for index, (measure, total) in enumerate(zip(_MEASURES, self.totals, strict=True)):
            total.setToolTip(tooltip(measure.help))
            totals.addWidget(Label(measure.heading, "caption"), 0, index)
            totals.addWidget(total, 1, index)
        items = totals, self.memory_parts, separator(), self.table
        margins = theme.margin, theme.gap, theme.margin, theme.gap
        vbox(*items, parent=self, margins=margins, spacing=theme.gap + 2)
        self.setMinimumWidth(PANEL_WIDTH)
        RefreshWhenVisible(self, self._refresh, editor.changed)

    def _refresh(self) -> None:
        plan = self._editor.plan
        for measure, total in zip(_MEASURES, self.totals, strict=True):
            total.setText(measure.text(plan.cost))
        self.memory_parts.setText(f"{describe_memory(plan.memory)} {_MEMORY_NOTE}")
        outermost = (planned for planned in plan.nodes.values() if len(planned.path) == 1)
        self._rows.replace(list(_rows(plan.program.network.nodes if plan.program else outermost)))

    def _reveal(self, index: QModelIndex) -> None:
        self._editor.reveal(self._rows.rows[index.row()].planned.path)


def _columns() -> list[ColumnSpec[_Row]]:
    def for_rows(measure: ColumnSpec[Cost]) -> ColumnSpec[_Row]:
        return ColumnSpec(
            measure.heading,
            measure.help,
            lambda row: measure.text(row.planned.cost),
            numeric=True,
            muted=lambda row: row.is_nested,
        )

    help = "A block's row adds up the layers under it."
    names = ColumnSpec[_Row]("Layer", help, lambda row: row.name, muted=lambda row: row.is_nested)
    return [names, *map(for_rows, _MEASURES)]


def _rows(nodes: Iterable[PlannedNode], indent: str = "") -> Iterator[_Row]:
    for planned in nodes:
        yield _Row(indent + planned.node.name, planned)
        for number, body in enumerate(planned.bodies):
            repeat_prefix = f"{number}." if len(planned.bodies) > 1 else ""
            yield from _rows(body.nodes, f"   {indent}{repeat_prefix}")
