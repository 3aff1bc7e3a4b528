"""The Training panel: optimizer, schedule and the run's own settings."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from PySide6.QtWidgets import QWidget

from playground.app.editor import Editor
from playground.model.editing import roles
from playground.model.parts import OPTIMIZER, RUN, SCHEDULE, DocumentPart
from playground.model.planning.plan import Plan
from playground.model.schedules import ConstantSchedule
from playground.text import format_count
from playground.training.records import Curve
from playground.ui.panels.data.descriptions import format_sizes
from playground.ui.panels.objectives import ObjectiveList
from playground.ui.plots.chart import Chart
from playground.ui.plots.steps import StepAxis
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.form_grid import FormGrid, SidePage
from playground.ui.widgets.formatting import class_summary
from playground.ui.widgets.forms import TextArea
from playground.ui.widgets.labels import Label, separator, with_accessible_name
from playground.ui.widgets.layouts import STRETCH, add_items, hbox, vbox
from playground.ui.widgets.pickers import KindPicker
from playground.ui.widgets.visibility import RefreshWhenVisible

_CURVE_POINTS = 300
_CHART_HEIGHT, _DESCRIPTION_HEIGHT = 130, 84
_LENGTH_SETTINGS = frozenset({"epochs", "early_stopping"})


class PartSection(QWidget):
    """The controls for one `DocumentPart`: its kind, a sentence about it, and its form."""

    def __init__(self, part: DocumentPart, editor: Editor, theme: Theme) -> None:
        super().__init__()
        self._part, self._editor = part, editor
        self.picker = KindPicker(part, editor) if part.kinds else None
        self.note = Label(role="caption", wrap=True)
        self._fields = FormGrid(theme)
        self._fields.edited.connect(lambda record: editor.put(part, record))
        self._fields.refused.connect(editor.refused.emit)
        heading = hbox((Label(part.title, "title"), 1))
        if self.picker:
            heading.addWidget(self.picker, 1)
        vbox(heading, self.note, self._fields, parent=self, margins=(0, 0, 0, 2), spacing=4)

    def refresh(self, note: str, hidden: Collection[str] = ()) -> None:
        self.note.setText(note)
        record = self._part.get(self._editor.document)
        self._fields.show_record(record, self.picker or self.note, hidden)


class TrainingPanel(SidePage):
    """Forms for the objectives, the optimizer, the schedule, the run and the description."""

    def __init__(self, editor: Editor, theme: Theme) -> None:
        super().__init__("Training settings", theme)
        self._editor = editor
        self.objectives, self._rule = ObjectiveList(editor, theme), separator()
        parts = OPTIMIZER, SCHEDULE, RUN, replace(RUN, title="Planned length")
        sections = (PartSection(part, editor, theme) for part in parts)
        self.optimizer, self.schedule, self.run, self.length = sections
        explanation = "The learning rate at each step. Past the end, it keeps its last value."
        self._axis = StepAxis(self)
        self.lr_chart = Chart(
            "Learning rate", explanation, lambda scheme, _: (scheme.accent,), self._axis, theme
        )
        self.lr_chart.legend.hide()
        self.lr_chart.setFixedHeight(_CHART_HEIGHT)
        self.description = with_accessible_name(TextArea(), "Description")
        self.description.setPlaceholderText("What this network is for.")
        self.description.setFixedHeight(_DESCRIPTION_HEIGHT)
        self.description.entered.connect(self._set_description)
        add_items(self.column, self.objectives, self.optimizer, self._rule)
        add_items(self.column, self.schedule, self.lr_chart)
        add_items(self.column, separator(), self.run, separator(), self.length, separator())
        add_items(self.column, Label("Description", "title"), self.description, STRETCH)
        RefreshWhenVisible(self, self._refresh, editor.changed)

    def _refresh(self) -> None:
        plan, document = self._editor.plan, self._editor.document
        self.objectives.refresh()
        notes = class_summary(type(document.optimizer)), roles.own_optimizers_note(document)
        self.optimizer.refresh(" ".join(notes).strip())
        for widget in (self.optimizer, self._rule):
            widget.setVisible(roles.is_project_optimizer_used(document))
        self.schedule.refresh(class_summary(type(document.schedule)))
        epoch = f"An epoch is {format_count(plan.steps_per_epoch, 'step')}."
        self.run.refresh(epoch, _LENGTH_SETTINGS)
        self.length.refresh(
            describe_length(plan), document.training.values().keys() - _LENGTH_SETTINGS
        )
        self.description.show_text(document.description)
        self.lr_chart.setVisible(not isinstance(document.schedule, ConstantSchedule))
        if not self.lr_chart.isHidden():
            self._axis.last = plan.schedule_length
            self.lr_chart.show_curves({"lr": _lr_curve(plan)})

    def _set_description(self, text: str) -> None:
        self._editor.commit(replace(self._editor.document, description=text))


def describe_length(plan: Plan) -> str:
    """Say what the number of epochs does, since in the window it seldom ends training."""
    document = plan.document
    epochs, steps = format_count(document.training.epochs, "epoch"), plan.total_steps
    length = f"{epochs} ({format_count(steps, 'step')})"
    if plan.stops_early:
        return (
            f"Early stopping pauses a new run after {length}, and goes back to its best step. "
            "From there, Train goes on until you pause it."
        )
    text = (
        "In this window, training goes on until you pause it. "
        f"The command line, sweeps and exported scripts stop after {length}."
    )
    if not isinstance(document.schedule, ConstantSchedule) and plan.schedule_length == steps:
        text += " The schedule ends there too."
    if document.training.early_stopping:
        lacks = "one objective" if plan.data.validation_size else "a validation set"
        text += f" Early stopping has no effect here, because it needs {lacks}."
    return text


def describe_data(plan: Plan) -> str:
    """The data's credit and the sizes of its splits."""
    return f"{plan.data.credit} {format_sizes(plan.data)}."


def _lr_curve(plan: Plan) -> Curve:
    steps = np.unique(np.linspace(0, plan.schedule_length, _CURVE_POINTS).round())
    first = next((objective.optimizer for objective in plan.document.objectives), None)
    lrs = np.array([plan.lr_at(int(step), first) for step in steps], float)
    return Curve(steps, lrs, lrs, lrs)
