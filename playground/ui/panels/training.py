"""The Training panel: optimizer, schedule and the run's own settings."""

from dataclasses import replace

import numpy as np
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from playground.model.plan import Plan
from playground.model.schedules import Constant
from playground.training.views import Curve
from playground.ui.data.words import sizes
from playground.ui.editor import Editor
from playground.ui.forms import TextArea
from playground.ui.labels import Label, rule
from playground.ui.panels.fields import Fields, SidePage
from playground.ui.pickers import OPTIMIZER, RUN, SCHEDULE, KindPicker, Part
from playground.ui.plots.chart import Chart
from playground.ui.plots.steps import StepAxis
from playground.ui.showing import WhileShown
from playground.ui.text import counted, help_of
from playground.ui.theme import Theme

_CURVE_POINTS = 300
_CHART_HEIGHT, _DESCRIPTION_HEIGHT = 130, 84


class PartSection(QWidget):
    """One part of the document: its kind, a sentence about it, and its form."""

    def __init__(self, part: Part, editor: Editor, theme: Theme) -> None:
        super().__init__()
        self._part, self._editor = part, editor
        self.picker = KindPicker(part, editor) if part.kinds else None
        self.note = Label(role="caption", wrap=True)
        self._fields = Fields(theme)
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
        self.rates = Chart("Rate by step", explanation, lambda t, _: (t.accent,), self._axis, theme)
        self.rates.legend.hide()
        self.rates.setFixedHeight(_CHART_HEIGHT)
        self.description = TextArea()
        self.description.setAccessibleName("Description")
        self.description.setPlaceholderText("What this network is for.")
        self.description.setFixedHeight(_DESCRIPTION_HEIGHT)
        self.description.entered.connect(self._describe)
        for widget in (
            *(self.optimizer, rule(), self.schedule, self.rates, rule()),
            *(self.run, rule(), Label("Description", "title"), self.description),
        ):
            self.column.addWidget(widget)
        self.column.addStretch()
        WhileShown(self, self._refresh, editor.changed)

    def _refresh(self) -> None:
        plan, document = self._editor.plan, self._editor.document
        self.optimizer.refresh(help_of(type(document.optimizer)))
        self.schedule.refresh(help_of(type(document.schedule)))
        self.run.refresh(f"An epoch is {counted(plan.steps_per_epoch, 'step')}.")
        self.description.show_text(document.description)
        self.rates.setVisible(not isinstance(document.schedule, Constant))
        if not self.rates.isHidden():
            self._axis.last = plan.schedule_length
            self.rates.show_curves({"rate": _rate_curve(plan)})

    def _describe(self, text: str) -> None:
        self._editor.commit(replace(self._editor.document, description=text))


def describe_data(plan: Plan) -> str:
    return f"{plan.data.credit} {sizes(plan.data)}."


def _rate_curve(plan: Plan) -> Curve:
    steps = np.unique(np.linspace(0, plan.schedule_length, _CURVE_POINTS).round())
    rates = np.array([plan.rate(int(step)) for step in steps], float)
    return Curve(steps, rates, rates, rates)
