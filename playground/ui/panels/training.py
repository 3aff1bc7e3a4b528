"""The Training panel: optimizer, schedule and the run's own settings."""

from dataclasses import replace

import numpy as np
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from playground.app.editor import Editor
from playground.model.planning.plan import Plan
from playground.model.schedules import Constant
from playground.training.records import Curve
from playground.ui.panels.data.descriptions import format_sizes
from playground.ui.plots.chart import Chart
from playground.ui.plots.steps import StepAxis
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.form_grid import FormGrid, SidePage
from playground.ui.widgets.formatting import class_summary, format_count
from playground.ui.widgets.forms import TextArea
from playground.ui.widgets.labels import Label, separator
from playground.ui.widgets.pickers import OPTIMIZER, RUN, SCHEDULE, DocumentPart, KindPicker
from playground.ui.widgets.visibility import RefreshWhenVisible

_CURVE_POINTS = 300
_CHART_HEIGHT, _DESCRIPTION_HEIGHT = 130, 84


class PartSection(QWidget):
    """One part of the document: its kind, a sentence about it, and its form."""

    def __init__(self, part: DocumentPart, editor: Editor, theme: Theme) -> None:
        super().__init__()
        self._part, self._editor = part, editor
        self.picker = KindPicker(part, editor) if part.kinds else None
        self.note = Label(role="caption", wrap=True)
        self._fields = FormGrid(theme)
        self._fields.edited.connect(lambda record: part.write(editor, record))
        self._fields.refused.connect(editor.refused.emit)
        heading = QHBoxLayout()
        heading.addWidget(Label(part.title, "title"), 1)
        if self.picker:
            heading.addWidget(self.picker, 1)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 2)
        column.setSpacing(4)
        column.addLayout(heading)
        column.addWidget(self.note)
        column.addWidget(self._fields)

    def refresh(self, note: str) -> None:
        self.note.setText(note)
        self._fields.show_record(self._part.read(self._editor), self.picker or self.note)


class TrainingPanel(SidePage):
    def __init__(self, editor: Editor, theme: Theme) -> None:
        super().__init__("Training settings", theme)
        self._editor = editor
        self.optimizer, self.schedule, self.run = (
            PartSection(part, editor, theme) for part in (OPTIMIZER, SCHEDULE, RUN)
        )
        explanation = "The rate of each step. Past the end, the last one holds."
        self._axis = StepAxis(self)
        self.lr_chart = Chart(
            "Rate by step", explanation, lambda t, _: (t.accent,), self._axis, theme
        )
        self.lr_chart.legend.hide()
        self.lr_chart.setFixedHeight(_CHART_HEIGHT)
        self.description = TextArea()
        self.description.setAccessibleName("Description")
        self.description.setPlaceholderText("What this network is for.")
        self.description.setFixedHeight(_DESCRIPTION_HEIGHT)
        self.description.entered.connect(self._set_description)
        for widget in (
            *(self.optimizer, separator(), self.schedule, self.lr_chart, separator()),
            *(self.run, separator(), Label("Description", "title"), self.description),
        ):
            self.column.addWidget(widget)
        self.column.addStretch()
        RefreshWhenVisible(self, self._refresh, editor.changed)

    def _refresh(self) -> None:
        plan, document = self._editor.plan, self._editor.document
        self.optimizer.refresh(class_summary(type(document.optimizer)))
        self.schedule.refresh(class_summary(type(document.schedule)))
        self.run.refresh(f"An epoch is {format_count(plan.steps_per_epoch, 'step')}.")
        self.description.show_text(document.description)
        self.lr_chart.setVisible(not isinstance(document.schedule, Constant))
        if not self.lr_chart.isHidden():
            self._axis.last = plan.schedule_length
            self.lr_chart.show_curves({"rate": _lr_curve(plan)})

    def _set_description(self, text: str) -> None:
        self._editor.commit(replace(self._editor.document, description=text))


def describe_data(plan: Plan) -> str:
    return f"{plan.data.credit} {format_sizes(plan.data)}."


def _lr_curve(plan: Plan) -> Curve:
    steps = np.unique(np.linspace(0, plan.schedule_length, _CURVE_POINTS).round())
    rates = np.array([plan.lr_at(int(step)) for step in steps], float)
    return Curve(steps, rates, rates, rates)
