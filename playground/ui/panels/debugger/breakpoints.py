"""The Breakpoints panel: where and when training is to pause."""

from math import isfinite

from PySide6.QtWidgets import QLineEdit, QListWidget, QWidget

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
from playground.training.replay.recorded_step import NodeStop, list_stops
from playground.ui.views.controls import ValueComboBox
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.labels import Label, make_button, with_accessible_name
from playground.ui.widgets.layouts import STRETCH, hbox, vbox
from playground.ui.widgets.visibility import RefreshWhenVisible

_PHASES = Phase.FORWARD, Phase.BACKWARD, Phase.UPDATE
_KINDS: dict[object, str] = {
    StepBreakpoint: "at step",
    **{phase: f"in the {phase.value} phase of" for phase in _PHASES},
    FindingBreakpoint: "on a health finding",
    **{quantity: f"when the {quantity.value}" for quantity in WatchedQuantity},
}


def describe_breakpoint(breakpoint: Breakpoint, plan: Plan) -> str:
    match breakpoint:
        case StepBreakpoint(step):
            return f"At step {step:,}"
        case NodeStop(phase, path):
            return f"In the {phase.value} phase of {plan.qualified_name(path)}"
        case ThresholdBreakpoint(quantity, above, value, path):
            subject = f"{quantity.value} of {plan.qualified_name(path)}" if path else quantity.value
            return f"When the {subject} goes {'above' if above else 'below'} {value:g}"
    return "On a health finding"


class BreakpointsPanel(QWidget):
    """A one-line form that adds a breakpoint, above the list of breakpoints."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__()
        self._context, focus, theme = context, context.focus, context.theme
        self.kind, self.layer = ValueComboBox("Pause", _KINDS), ValueComboBox("Layer")
        self.direction = ValueComboBox("Direction", {True: "goes above", False: "goes below"})
        self.value = with_accessible_name(QLineEdit(), "Value")
        self.list = with_accessible_name(QListWidget(), "Breakpoints")
        self.value.setProperty("role", "small")
        self.value.setFixedWidth(80)
        self.add = make_button("Add", "Add this breakpoint.", self._add, "small")
        self.remove = make_button("Remove", "Remove the selected one.", self._remove, "small")
        form = Label("Pause", "caption"), self.kind, self.layer, self.direction, self.value
        row = hbox(*form, self.add, STRETCH, self.remove)
        vbox(row, (self.list, 1), parent=self, margins=(theme.margin, 0, theme.margin, 2))
        self.value.returnPressed.connect(self._add)
        edited = context.editor.changed
        RefreshWhenVisible(self, self._show_form, edited, self.kind.currentIndexChanged)
        RefreshWhenVisible(self, self._show_list, edited, focus.breakpoints_changed)

    def _show_form(self) -> None:
        kind, plan = self.kind.value, self._context.plan
        is_threshold = isinstance(kind, WatchedQuantity)
        paths = list(plan.nodes)
        if isinstance(kind, Phase) and plan.program:  # Not every node is reached in every phase.
            stops = [stop.path for stop in list_stops(plan) if stop.phase is kind]
            reached = {path[:depth] for path in stops for depth in range(len(path) + 1)}
            paths = [path for path in paths if path in reached]
        elif kind in (Phase.UPDATE, WatchedQuantity.GRADIENT):  # These need a node with parameters.
            owners = [spec.path for spec in plan.parameters]
            trainable = {path[:depth] for path in owners for depth in range(len(path) + 1)}
            paths = [path for path in paths if path in trainable]
        prefix = "of " if is_threshold else ""
        layers = {path: prefix + plan.qualified_name(path) for path in paths}
        self.layer.set_options(({None: "of the network"} if is_threshold else {}) | layers)
        has_layer = isinstance(kind, Phase | WatchedQuantity) and kind is not WatchedQuantity.LOSS
        self.layer.setVisible(has_layer)
        self.direction.setVisible(is_threshold)
        self.value.setVisible(is_threshold or kind is StepBreakpoint)

    def _show_list(self) -> None:
        breakpoints, plan = self._context.focus.breakpoints, self._context.plan
        self.list.clear()
        self.list.addItems([describe_breakpoint(breakpoint, plan) for breakpoint in breakpoints])
        self.list.setCurrentRow(len(breakpoints) - 1)
        self.remove.setEnabled(bool(breakpoints))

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
                path = None if kind is WatchedQuantity.LOSS else self.layer.value
                return ThresholdBreakpoint(kind, self.direction.value, value, path)
        except ValueError:
            pass
        expected = "a whole number" if kind is StepBreakpoint else "a number"
        raise UserError(f"A breakpoint needs {expected}, not {text!r:.40}.")

    def _add(self) -> None:
        try:
            if (breakpoint := self._read_form()) not in self._context.focus.breakpoints:
                self._context.focus.toggle_breakpoint(breakpoint)
        except UserError as error:
            self._context.editor.refused.emit(str(error))

    def _remove(self) -> None:
        if (row := self.list.currentRow()) >= 0:
            self._context.focus.toggle_breakpoint(self._context.focus.breakpoints[row])
