"""The Fixes panel: what the likely remedies did when they were tried, or the range test."""

from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QLineF, QPointF, Signal
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QGridLayout, QHBoxLayout, QWidget

from playground.data.readers.predictions import Columns
from playground.experiments.fixes import MAX_FIXES
from playground.model.differences import describe_differences
from playground.probes.runs import ExperimentProbe, LRRangeReport, TrialsReport
from playground.ui.plots import scales
from playground.ui.plots.axes import PlotAxes, polygon
from playground.ui.plots.chart import Chart
from playground.ui.plots.steps import StepAxis
from playground.ui.theme.colours import layer_colours
from playground.ui.views.base import ProbeView
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import NO_VALUE, format_number, format_scores, tooltip
from playground.ui.widgets.labels import ElidedLabel, Label, make_button
from playground.ui.widgets.visibility import ProbeWatcher


class LrRangeView(ProbeView[LRRangeReport]):
    title = "Range test"
    help = (
        "From the starting weights, each step takes a larger rate. A good one is on the way down."
    )
    shows_step = False

    def make_probe(self) -> ExperimentProbe:  # type: ignore[override]
        return ExperimentProbe()

    @property
    def result(self) -> LRRangeReport | None:
        found = self.watch.value
        return found if isinstance(found, LRRangeReport) and found.lrs else None

    def _axes(self, answer: LRRangeReport) -> PlotAxes:
        up = scales.padded(*scales.finite_range(np.array(answer.losses)), 3)
        return PlotAxes.within(self.plot_rect, scales.logarithmic(-6, 1, 7), up)

    def key_content(self, answer: LRRangeReport) -> str:
        return "loss by rate"

    def paint(self, painter: QPainter, answer: LRRangeReport) -> None:
        axes = self._axes(answer)
        axes.draw(painter, self.theme)
        if answer.suggestion:
            x = axes.x(np.log10(answer.suggestion))
            painter.setPen(QColor(self.theme.good))
            painter.drawLine(QLineF(x, axes.area.top(), x, axes.area.bottom()))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QColor(self.theme.accent))
        painter.drawPolyline(polygon(axes.x(np.log10(answer.lrs)), axes.y(answer.losses)))

    def describe(self, answer: LRRangeReport, point: QPointF) -> str | None:
        at = np.abs(self._axes(answer).x(np.log10(answer.lrs)) - point.x()).argmin()
        return f"At a rate of {format_number(answer.lrs[at], 2)} the loss was {format_number(answer.losses[at])}."

    def csv_columns(self, answer: LRRangeReport) -> Columns:
        return {"rate": answer.lrs, "loss": answer.losses}


class FixesPanel(QWidget):
    adopted = Signal()

    def __init__(self, context: ViewContext) -> None:
        super().__init__()
        self._context, theme, self._axis = context, context.theme, StepAxis(self)
        self.chart = Chart(
            "Validation loss", "Each from step 0.", layer_colours, self._axis, theme, log=True
        )
        self.chart.legend.hide()
        self.range, self.summary = LrRangeView(context), Label(role="muted", wrap=True)
        self.range.surface.setMinimumHeight(60)
        self.use_lr = make_button("", "Set the rate.", self._use_suggested_lr, "repair")
        self.rows = [
            (
                Label(role="small"),
                ElidedLabel(role="caption"),
                make_button(
                    "Adopt",
                    "Make this edit, and go on from this trial.",
                    partial(self._adopt, at),
                    "small",
                ),
            )
            for at in range(1 + MAX_FIXES)
        ]
        grid, row = QGridLayout(), QHBoxLayout(self)
        grid.setVerticalSpacing(2)
        grid.addWidget(self.summary, 0, 0, 1, 3)
        for at, widgets in enumerate(self.rows, 1):
            for column, widget in enumerate(widgets):
                grid.addWidget(widget, at, column)
            widgets[2].setFixedHeight(20)
            widgets[0].setMinimumHeight(20)
        grid.addWidget(self.use_lr, len(self.rows) + 1, 0)
        grid.setRowStretch(len(self.rows) + 2, 1)
        grid.setColumnStretch(1, 1)
        row.setContentsMargins(theme.margin, 0, theme.margin, 2)
        row.setSpacing(theme.margin)
        row.addWidget(self.chart, 4)
        row.addWidget(self.range, 4)
        row.addLayout(grid, 5)
        self._watch = ProbeWatcher(self, context.run, ExperimentProbe, self._show)
        theme.changed.connect(lambda: self._show(self._watch.value))
        self._show(None)

    def _show(self, found: TrialsReport | LRRangeReport | None) -> None:
        outcomes = found.results if isinstance(found, TrialsReport) else ()
        suggestion = found.suggestion if isinstance(found, LRRangeReport) else None
        self.chart.setVisible(isinstance(found, TrialsReport))
        self.range.setVisible(isinstance(found, LRRangeReport))
        self.use_lr.setVisible(suggestion is not None)
        self.use_lr.setText(f"Use a rate of {suggestion or 0:g}")
        self.summary.setText(_summary(found))
        for at, widgets in enumerate(self.rows):
            for widget in widgets:
                widget.setVisible(at < len(outcomes))
        if isinstance(found, TrialsReport):
            self._show_trials(found)

    def _show_trials(self, tried: TrialsReport) -> None:
        self._axis.last, control = tried.steps, tried.results[0].document
        self.chart.show_curves({each.title: each.loss for each in tried.results})
        colours = layer_colours(self._context.theme, len(tried.results))
        for at, (outcome, (title, score, adopt)) in enumerate(
            zip(tried.results, self.rows, strict=False)
        ):
            title.setText(outcome.title + " (best)" * (at == tried.best))
            title.setToolTip(tooltip("\n".join(describe_differences(control, outcome.document))))
            if (sheet := f"color: {colours[at]}") != title.styleSheet():
                title.setStyleSheet(sheet)
            scores = outcome.scores
            words = (
                f"loss {format_number(scores.validation_loss)} · test {format_scores(scores, baseline=False)}"
                if scores and scores.validation_loss is not None
                else "diverged"
            )
            score.setText(words if len(outcome.loss.steps) else NO_VALUE)
            adopt.setVisible(at > 0)
            adopt.setEnabled(tried.best is not None and scores is not None)
            adopt.setAccessibleDescription(outcome.title)

    def _adopt(self, place: int) -> None:
        if isinstance(tried := self._watch.value, TrialsReport):
            self._context.run.adopt_trial(place, tried.results[place].document)
            self.adopted.emit()

    def _use_suggested_lr(self) -> None:
        editor = self._context.editor
        if isinstance(found := self._watch.value, LRRangeReport) and found.suggestion:
            optimizer = replace(editor.document.optimizer, lr=found.suggestion)
            editor.commit(replace(editor.document, optimizer=optimizer))


def _summary(found: TrialsReport | LRRangeReport | None) -> str:
    if found is None:
        return "Press Try Fixes on a finding in Health, or choose Run > Test Learning Rates."
    if isinstance(found, TrialsReport):
        return f"{found.diagnosis.value}: {found.steps:,} steps of each, from the start."
    if not found.finished:
        return "Trying ever larger rates…"
    if found.suggestion is None:
        return "The loss fell at no rate, so the trouble lies elsewhere."
    return "The suggestion is a tenth of the rate at which the loss was least."
