"""The Breakpoints panel: where and when training is to pause."""

from math import isfinite

from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QListWidget, QVBoxLayout, QWidget

from playground.errors import UserError
from playground.model.planning.plan import Plan
from playground.training.records import Phase
from playground.training.replay.breakpoints import (
    Breakpoint,
    FindingBreakpoint,
    StepBreakpoint,
    ThresholdBreakpoint,
    WatchedQuantity,
)
from playground.training.replay.recorded_step import NodeStop
from playground.ui.views.controls import ValueComboBox
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.labels import Label, make_button, with_accessible_name
from playground.ui.widgets.visibility import RefreshWhenVisible

_PHASES = Phase.FORWARD, Phase.BACKWARD, Phase.UPDATE
_KINDS: dict[object, str] = {
    StepBreakpoint: "at step",
    **{phase: f"in the {phase.value} phase of" for phase in _PHASES},
    FindingBreakpoint: "on a health finding",
    **{quantity: f"when the {quantity.value}" for quantity in WatchedQuantity},
}


def describe_breakpoint(point: Breakpoint, plan: Plan) -> str:
    match point:
        case StepBreakpoint(step):
            return f"At step {step:,}"
        case NodeStop(phase, path):
            return f"In the {phase.value} phase of {plan.qualified_name(path)}"
        case ThresholdBreakpoint(quantity, above, value, path):
            whose = f" of {plan.qualified_name(path)}" if path else ""
            return (
                f"When the {quantity.value}{whose} goes {'above' if above else 'below'} {value:g}"
            )
    return "On a health finding"


class BreakpointsPanel(QWidget):
    def __init__(self, context: ViewContext) -> None:
        super().__init__()
        self._context, focus, theme = context, context.focus, context.theme
        self.kind, self.layer = ValueComboBox("Pause", _KINDS), ValueComboBox("Layer")
        self.direction = ValueComboBox("Side", {True: "goes above", False: "goes below"})
        self.value, self.list = (
            with_accessible_name(QLineEdit(), "Value"),
            with_accessible_name(QListWidget(), "Breakpoints"),
        )
        self.value.setProperty("role", "small")
        self.value.setFixedWidth(80)
        self.add = make_button("Add", "Add this breakpoint.", self._add, "small")
        self.remove = make_button("Remove", "Remove the chosen breakpoint.", self._remove, "small")
        row = QHBoxLayout()
        for widget in (
            Label("Pause", "caption"),
            self.kind,
            self.layer,
            self.direction,
            self.value,
            self.add,
        ):
            row.addWidget(widget)
        row.addStretch()
        row.addWidget(self.remove)
        column = QVBoxLayout(self)
        column.setContentsMargins(theme.margin, 0, theme.margin, 2)
        column.addLayout(row)
        column.addWidget(self.list, 1)
        self.value.returnPressed.connect(self._add)
        RefreshWhenVisible(
            self, self._show_form, context.editor.changed, self.kind.currentIndexChanged
        )
        RefreshWhenVisible(self, self._show_list, context.editor.changed, focus.breakpoints_changed)

    def _show_form(self) -> None:
        kind, plan = self.kind.value, self._context.plan
        measured = isinstance(kind, WatchedQuantity)
        learning = {
            spec.path[:depth] for spec in plan.parameters for depth in range(len(spec.path) + 1)
        }
        paths = [
            x
            for x in plan.nodes
            if x in learning or kind not in (Phase.UPDATE, WatchedQuantity.GRADIENT)
        ]
        layers = {path: "of " * measured + plan.qualified_name(path) for path in paths}
        self.layer.set_options(({None: "of the network"} if measured else {}) | layers)
        self.layer.setVisible(
            isinstance(kind, Phase) or (measured and kind is not WatchedQuantity.LOSS)
        )
        self.direction.setVisible(measured)
        self.value.setVisible(measured or kind is StepBreakpoint)

    def _show_list(self) -> None:
        points = self._context.focus.breakpoints
        self.list.clear()
        self.list.addItems([describe_breakpoint(each, self._context.plan) for each in points])
        self.list.setCurrentRow(len(points) - 1)
        self.remove.setEnabled(bool(points))

    def _read_form(self) -> Breakpoint:
        kind, text = self.kind.value, self.value.text().strip()
        if kind is FindingBreakpoint:
            return FindingBreakpoint()
        if isinstance(kind, Phase):
            if self.layer.value is None:
                raise UserError("The network has no layer to pause at.")
            return NodeStop(kind, self.layer.value)
        try:
            if kind is StepBreakpoint:
                if (step := int(text.replace(",", ""))) < 1:
                    raise UserError("The first step that training can pause at is 1.")
                return StepBreakpoint(step)
            if isfinite(value := float(text)):
                return ThresholdBreakpoint(
                    kind,
                    self.direction.value,
                    value,
                    None if kind is WatchedQuantity.LOSS else self.layer.value,
                )
        except ValueError:
            pass
        raise UserError(
            f"A breakpoint needs a {'whole ' * (kind is StepBreakpoint)}number, not {text!r:.40}."
        )

    def _add(self) -> None:
        try:
            if (point := self._read_form()) not in self._context.focus.breakpoints:
                self._context.focus.toggle_breakpoint(point)
        except UserError as error:
            self._context.editor.refused.emit(str(error))

    def _remove(self) -> None:
        if (row := self.list.currentRow()) >= 0:
            self._context.focus.toggle_breakpoint(self._context.focus.breakpoints[row])
