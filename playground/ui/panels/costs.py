"""The Costs panel: parameters, multiply-adds and memory, layer by layer."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QModelIndex
from PySide6.QtWidgets import QWidget

from playground.app.editor import Editor
from playground.layers import Block
from playground.model.document import NodePath
from playground.model.planning.limits import describe_memory, format_bytes
from playground.model.planning.planned import Cost, PlannedGraph, PlannedNode
from playground.text import format_count
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.form_grid import PANEL_WIDTH
from playground.ui.widgets.formatting import NO_VALUE, format_compact, tooltip
from playground.ui.widgets.labels import Label, separator
from playground.ui.widgets.layouts import make_grid, vbox
from playground.ui.widgets.table import ColumnSpec, RowTable
from playground.ui.widgets.visibility import RefreshWhenVisible

_MEMORY_NOTE = "This window and its Memory for Rewinding are extra."


class _Row(NamedTuple):
    name: str
    path: NodePath
    cost: Cost
    is_tied: bool = False
    """Whether it uses the parameters of another node, whose row counts them."""

    def is_nested(self) -> bool:
        """Whether the node is inside a block, whose row already includes its cost."""
        return len(self.path) > 1

    def describe_parameters(self) -> str:
        if self.is_tied:
            return "tied"
        return f"{self.cost.parameters:,}" if self.cost.parameters else NO_VALUE


_column = partial(ColumnSpec[_Row], numeric=True, muted=_Row.is_nested)
_NAMES = _column(
    "Layer", "A block's row adds up the layers under it.", lambda row: row.name, numeric=False
)
_MEASURES = (
    _column(
        "Parameters",
        "The numbers that are learned. Tied ones are counted once, for their owner.",
        _Row.describe_parameters,
    ),
    _column(
        "Multiply-adds",
        "Multiply-add operations in one sample's forward pass.",
        lambda row: format_compact(row.cost.multiply_adds) if row.cost.multiply_adds else NO_VALUE,
    ),
    _column(
        "Memory",
        "For a layer: its parameters and their training state, and one batch's activations and "
        "their gradients. The total is the peak of the whole process, so it is not their sum.",
        lambda row: format_bytes(row.cost.memory),
    ),
)


def describe_cost(cost: Cost) -> str:
    """A cost on one line, leaving out whatever is zero."""
    parts = [format_count(cost.parameters, "parameter")] if cost.parameters else []
    if cost.multiply_adds:
        parts.append(f"{format_compact(cost.multiply_adds)} multiply-adds")
    if cost.memory:
        parts.append(format_bytes(cost.memory) + ("" if cost.parameters else " of memory"))
    return " · ".join(parts)


class CostsPanel(QWidget):
    """The network's total costs, above a table of each layer's."""

    def __init__(self, editor: Editor, theme: Theme) -> None:
        super().__init__()
        self._editor = editor
        self.totals = [Label(role="heading") for _ in _MEASURES]
        self.memory_parts = Label(role="caption", wrap=True)
        self.table = RowTable("Costs by layer", (_NAMES, *_MEASURES), theme)
        for index, widest in enumerate(("000,000,000", "000M", "00.0 MB"), 1):
            self.table.setColumnWidth(index, self.table.width_for(index, widest))
        self.table.clicked.connect(self._reveal)
        self.table.activated.connect(self._reveal)

        totals = make_grid(row_gap=2)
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
            total.setText(measure.text(_Row("Total", (), plan.cost)))
        self.memory_parts.setText(f"{describe_memory(plan.memory)} {_MEMORY_NOTE}")
        self.table.row_model.replace(list(_rows(plan.top_level_nodes)))

    def _reveal(self, index: QModelIndex) -> None:
        self._editor.reveal(self.table.row_model.rows[index.row()].path)


def _rows(nodes: Iterable[PlannedNode], indent: str = "") -> Iterator[_Row]:
    for planned in nodes:
        learns = any(x.parameter_shapes for x in PlannedGraph((planned,), ()).walk())
        is_tied = learns and planned.weights_path != planned.path
        yield _Row(indent + planned.node.name, planned.path, planned.cost, is_tied)
        for number, body in enumerate(planned.bodies):
            repeat_prefix = f"{number}." if len(planned.bodies) > 1 else ""
            if isinstance(block := planned.layer, Block) and block.has_siblings(planned.node.name):
                repeat_prefix = f"{block.copy_name(planned.node.name, number).split('.')[-1]}."
            yield from _rows(body.layers, f"   {indent}{repeat_prefix}")
