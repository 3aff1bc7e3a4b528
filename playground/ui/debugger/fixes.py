"""The Fixes panel: what the likely remedies did when they were tried, or the range test."""

from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QLineF, QPointF, Signal
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QGridLayout, QHBoxLayout, QWidget

from playground.data.readers.answers import Columns
from playground.debugging.remedies import MOST_REMEDIES
from playground.model.differences import differences
from playground.probes.runs import Experiment, Swept, Tried
from playground.ui.colours import layer_colours
from playground.ui.context import Context
from playground.ui.labels import ElidedLabel, Label, button
from playground.ui.plots import scales
from playground.ui.plots.axes import Axes, polygon
from playground.ui.plots.chart import Chart
from playground.ui.plots.steps import StepAxis
from playground.ui.showing import Watch
from playground.ui.text import NOTHING, briefly, number, tooltip
from playground.ui.views.view import View


class RangeView(View[Swept]):
    title = "Range test"
    help = (
        "From the starting weights, each step takes a larger rate. A good one is on the way down."
    )
    dated = False

    def ask(self) -> Experiment:  # type: ignore[override]
        return Experiment()

    @property
    def answer(self) -> Swept | None:
        found = self.watch.value
        return found if isinstance(found, Swept) and found.rates else None

    def _axes(self, answer: Swept) -> Axes:
        up = scales.between(*scales.extent(np.array(answer.losses)), 3)
        return Axes.within(self.room, scales.logarithmic(-6, 1, 7), up)

    def scale(self, answer: Swept) -> str:
        return "loss by rate"

    def paint(self, painter: QPainter, answer: Swept) -> None:
        axes = self._axes(answer)
        axes.draw(painter, self.theme)
        if answer.suggestion:
            x = axes.x(np.log10(answer.suggestion))
            painter.setPen(QColor(self.theme.good))
            painter.drawLine(QLineF(x, axes.area.top(), x, axes.area.bottom()))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QColor(self.theme.accent))
        painter.drawPolyline(polygon(axes.x(np.log10(answer.rates)), axes.y(answer.losses)))

    def describe(self, answer: Swept, point: QPointF) -> str | None:
        at = np.abs(self._axes(answer).x(np.log10(answer.rates)) - point.x()).argmin()
        return (
            f"At a rate of {number(answer.rates[at], 2)} the loss was {number(answer.losses[at])}."
        )

    def numbers(self, answer: Swept) -> Columns:
        return {"rate": answer.rates, "loss": answer.losses}


class FixesPanel(QWidget):
    adopted = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, theme, self._axis = context, context.theme, StepAxis(self)
        self.chart = Chart(
            "Validation loss", "Each from step 0.", layer_colours, self._axis, theme, log=True
        )
        self.chart.legend.hide()
        self.range, self.summary = RangeView(context), Label(role="muted", wrap=True)
        self.range.surface.setMinimumHeight(60)
        self.use = button("", "Set the rate.", self._use_rate, "repair")
        self.rows = [
            (
                Label(role="small"),
                ElidedLabel(role="caption"),
                button(
                    "Adopt",
                    "Make this edit, and go on from this trial.",
                    partial(self._adopt, at),
                    "small",
                ),
            )
            for at in range(1 + MOST_REMEDIES)
        ]
        grid, row = QGridLayout(), QHBoxLayout(self)
        grid.setVerticalSpacing(2)
        grid.addWidget(self.summary, 0, 0, 1, 3)
        for at, widgets in enumerate(self.rows, 1):
            for column, widget in enumerate(widgets):
                grid.addWidget(widget, at, column)
            widgets[2].setFixedHeight(20)
            widgets[0].setMinimumHeight(20)
        grid.addWidget(self.use, len(self.rows) + 1, 0)
        grid.setRowStretch(len(self.rows) + 2, 1)
        grid.setColumnStretch(1, 1)
        row.setContentsMargins(theme.margin, 0, theme.margin, 2)
        row.setSpacing(theme.margin)
        row.addWidget(self.chart, 4)
        row.addWidget(self.range, 4)
        row.addLayout(grid, 5)
        self._watch = Watch(self, context.run, Experiment, self._show)
        theme.changed.connect(lambda: self._show(self._watch.value))
        self._show(None)

    def _show(self, found: Tried | Swept | None) -> None:
        outcomes = found.outcomes if isinstance(found, Tried) else ()
        suggestion = found.suggestion if isinstance(found, Swept) else None
        self.chart.setVisible(isinstance(found, Tried))
        self.range.setVisible(isinstance(found, Swept))
        self.use.setVisible(suggestion is not None)
        self.use.setText(f"Use a rate of {suggestion or 0:g}")
        self.summary.setText(_summary(found))
        for at, widgets in enumerate(self.rows):
            for widget in widgets:
                widget.setVisible(at < len(outcomes))
        if isinstance(found, Tried):
            self._show_trials(found)

    def _show_trials(self, tried: Tried) -> None:
        self._axis.last, control = tried.steps, tried.outcomes[0].document
        self.chart.show_curves({each.title: each.loss for each in tried.outcomes})
        colours = layer_colours(self._context.theme, len(tried.outcomes))
        for at, (outcome, (title, score, adopt)) in enumerate(
            zip(tried.outcomes, self.rows, strict=False)
        ):
            title.setText(outcome.title + " (best)" * (at == tried.best))
            title.setToolTip(tooltip("\n".join(differences(control, outcome.document))))
            if (sheet := f"color: {colours[at]}") != title.styleSheet():
                title.setStyleSheet(sheet)
            scores = outcome.scores
            words = (
                f"loss {number(scores.validation_loss)} · test {briefly(scores, baseline=False)}"
                if scores and scores.validation_loss is not None
                else "diverged"
            )
            score.setText(words if len(outcome.loss.steps) else NOTHING)
            adopt.setVisible(at > 0)
            adopt.setEnabled(tried.best is not None and scores is not None)
            adopt.setAccessibleDescription(outcome.title)

    def _adopt(self, place: int) -> None:
        if isinstance(tried := self._watch.value, Tried):
            self._context.run.adopt_trial(place, tried.outcomes[place].document)
            self.adopted.emit()

    def _use_rate(self) -> None:
        editor = self._context.editor
        if isinstance(found := self._watch.value, Swept) and found.suggestion:
            optimizer = replace(editor.document.optimizer, rate=found.suggestion)
            editor.commit(replace(editor.document, optimizer=optimizer))


def _summary(found: Tried | Swept | None) -> str:
    if found is None:
        return "Press Try Fixes on a finding in Health, or choose Run > Test Learning Rates."
    if isinstance(found, Tried):
        return f"{found.ailment.value}: {found.steps:,} steps of each, from the start."
    if not found.finished:
        return "Trying ever larger rates…"
    if found.suggestion is None:
        return "The loss fell at no rate, so the trouble lies elsewhere."
    return "The suggestion is a tenth of the rate at which the loss was least."
