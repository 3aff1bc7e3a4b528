"""The Breakpoints panel: where and when training is to pause."""

from math import isfinite

from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QListWidget, QVBoxLayout, QWidget

from playground.debugging.breakpoints import AtStep, Breakpoint, OnFinding, Quantity, Threshold
from playground.debugging.record import Stop
from playground.errors import UserError
from playground.model.plan import Plan
from playground.training.views import Phase
from playground.ui.context import Context
from playground.ui.labels import Label, button, named
from playground.ui.showing import WhileShown
from playground.ui.views.choices import ValueChoice

_PHASES = Phase.FORWARD, Phase.BACKWARD, Phase.UPDATE
_KINDS: dict[object, str] = {
    AtStep: "at step",
    **{phase: f"in the {phase.value} phase of" for phase in _PHASES},
    OnFinding: "on a health finding",
    **{quantity: f"when the {quantity.value}" for quantity in Quantity},
}


def describe(point: Breakpoint, plan: Plan) -> str:
    match point:
        case AtStep(step):
            return f"At step {step:,}"
        case Stop(phase, path):
            return f"In the {phase.value} phase of {plan.name(path)}"
        case Threshold(quantity, above, value, path):
            whose = f" of {plan.name(path)}" if path else ""
            return (
                f"When the {quantity.value}{whose} goes {'above' if above else 'below'} {value:g}"
            )
    return "On a health finding"


class BreakpointsPanel(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, focus, theme = context, context.focus, context.theme
        self.kind, self.layer = ValueChoice("Pause", _KINDS), ValueChoice("Layer")
        self.side = ValueChoice("Side", {True: "goes above", False: "goes below"})
        self.value, self.list = named(QLineEdit(), "Value"), named(QListWidget(), "Breakpoints")
        self.value.setProperty("role", "small")
        self.value.setFixedWidth(80)
        self.add = button("Add", "Add this breakpoint.", self._add, "small")
        self.remove = button("Remove", "Remove the chosen breakpoint.", self._remove, "small")
        row = QHBoxLayout()
        for widget in (
            Label("Pause", "caption"),
            self.kind,
            self.layer,
            self.side,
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
        WhileShown(self, self._show_form, context.editor.changed, self.kind.currentIndexChanged)
        WhileShown(self, self._show_list, context.editor.changed, focus.breakpoints_changed)

    def _show_form(self) -> None:
        kind, plan = self.kind.value, self._context.plan
        measured = isinstance(kind, Quantity)
        learning = {
            spec.path[:depth] for spec in plan.parameters for depth in range(len(spec.path) + 1)
        }
        paths = [
            x for x in plan.steps if x in learning or kind not in (Phase.UPDATE, Quantity.GRADIENT)
        ]
        layers = {path: "of " * measured + plan.name(path) for path in paths}
        self.layer.offer(({None: "of the network"} if measured else {}) | layers)
        self.layer.setVisible(isinstance(kind, Phase) or (measured and kind is not Quantity.LOSS))
        self.side.setVisible(measured)
        self.value.setVisible(measured or kind is AtStep)

    def _show_list(self) -> None:
        points = self._context.focus.breakpoints
        self.list.clear()
        self.list.addItems([describe(each, self._context.plan) for each in points])
        self.list.setCurrentRow(len(points) - 1)
        self.remove.setEnabled(bool(points))

    def _entered(self) -> Breakpoint:
        kind, text = self.kind.value, self.value.text().strip()
        if kind is OnFinding:
            return OnFinding()
        if isinstance(kind, Phase):
            if self.layer.value is None:
                raise UserError("The network has no layer to pause at.")
            return Stop(kind, self.layer.value)
        try:
            if kind is AtStep:
                if (step := int(text.replace(",", ""))) < 1:
                    raise UserError("The first step that training can pause at is 1.")
                return AtStep(step)
            if isfinite(value := float(text)):
                return Threshold(
                    kind,
                    self.side.value,
                    value,
                    None if kind is Quantity.LOSS else self.layer.value,
                )
        except ValueError:
            pass
        raise UserError(
            f"A breakpoint needs a {'whole ' * (kind is AtStep)}number, not {text!r:.40}."
        )

    def _add(self) -> None:
        try:
            if (point := self._entered()) not in self._context.focus.breakpoints:
                self._context.focus.toggle_breakpoint(point)
        except UserError as error:
            self._context.editor.refused.emit(str(error))

    def _remove(self) -> None:
        if (row := self.list.currentRow()) >= 0:
            self._context.focus.toggle_breakpoint(self._context.focus.breakpoints[row])
