"""The Fixes panel: the results of trying the likely fixes, or of the learning-rate range test."""

from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QLineF, QPointF, Signal
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QPushButton, QWidget

from playground.data.readers.predictions import Columns
from playground.experiments.experiment import CONTEST_NOTE
from playground.experiments.fixes import MAX_FIXES
from playground.experiments.sweeps.comparison import band
from playground.experiments.trials import Status, TrialResult, format_score
from playground.model import objectives
from playground.model.differences import describe_differences
from playground.probes.experiments import ExperimentProbe, LRRangeReport, TrialsReport
from playground.ui.plots import scales
from playground.ui.plots.axes import PlotAxes, polygon
from playground.ui.plots.chart import Chart
from playground.ui.plots.steps import StepAxis
from playground.ui.theme.colours import layer_colours
from playground.ui.views.base import ProbeView
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import NO_VALUE, format_number, tooltip
from playground.ui.widgets.labels import ElidedLabel, Label, make_button
from playground.ui.widgets.layouts import hbox, make_grid
from playground.ui.widgets.visibility import ProbeWatcher

_SCORES_HELP = "The validation loss, by which the best is chosen, and the test {}."


class LRRangeView(ProbeView[LRRangeReport]):
    """Plots the loss against the learning rate, with a line at the suggested one."""

    title = "Range test"
    help = "From the initial weights, the learning rate rises. Pick one where the loss falls."
    shows_step = False

    def make_probe(self) -> ExperimentProbe:  # type: ignore[override]
        return ExperimentProbe()

    @property
    def result(self) -> LRRangeReport | None:
        report = self.watch.value
        return report if isinstance(report, LRRangeReport) and report.lrs else None

    def _axes(self, result: LRRangeReport) -> PlotAxes:
        y_scale = scales.padded(*scales.finite_range(np.array(result.losses)), 3)
        return PlotAxes.within(self.plot_rect, scales.logarithmic(-6, 1, 7), y_scale)

    def key_content(self, result: LRRangeReport) -> str:
        return "loss by learning rate"

    def paint(self, painter: QPainter, result: LRRangeReport) -> None:
        axes = self._axes(result)
        axes.draw(painter, self.theme)
        if result.suggestion:
            x = axes.x(np.log10(result.suggestion))
            painter.setPen(QColor(self.theme.good))
            painter.drawLine(QLineF(x, axes.area.top(), x, axes.area.bottom()))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QColor(self.theme.accent))
        painter.drawPolyline(polygon(axes.x(np.log10(result.lrs)), axes.y(result.losses)))

    def describe(self, result: LRRangeReport, point: QPointF) -> str | None:
        index = np.abs(self._axes(result).x(np.log10(result.lrs)) - point.x()).argmin()
        lr, loss = format_number(result.lrs[index], 2), format_number(result.losses[index])
        return f"At a learning rate of {lr} the loss was {loss}."

    def csv_columns(self, result: LRRangeReport) -> Columns:
        return {"lr": result.lrs, "loss": result.losses}


class FixesPanel(QWidget):
    """Shows the latest experiment, with buttons to adopt a trial or the suggested learning rate."""

    adopted = Signal()

    def __init__(self, context: ViewContext) -> None:
        super().__init__()
        self._context, theme, self._axis = context, context.theme, StepAxis(self)
        self.chart = Chart(
            "Validation loss", "Each trial from step 0.", layer_colours, self._axis, theme, log=True
        )
        self.chart.legend.hide()
        self.range, self.summary = LRRangeView(context), Label(role="muted", wrap=True)
        self.range.surface.setMinimumHeight(60)
        self.use_lr = make_button("", "Set the learning rate.", self._use_suggested_lr, "repair")
        self.rows: list[tuple[Label, Label, QPushButton]] = []
        """The title, the score and the Adopt button of each trial."""
        grid = make_grid(row_gap=2, stretches=[0, 1])
        tip = "Make this edit, and continue from this trial."
        grid.addWidget(self.summary, 0, 0, 1, 3)
        for index in range(1 + MAX_FIXES):
            title, score = Label(), ElidedLabel(role="muted")
            adopt = make_button("Adopt", tip, partial(self._adopt, index), "small")
            title.setMinimumHeight(20)
            adopt.setFixedHeight(20)
            self.rows.append((title, score, adopt))
            for column, widget in enumerate(self.rows[-1]):
                grid.addWidget(widget, 1 + index, column)
        grid.addWidget(self.use_lr, len(self.rows) + 1, 0)
        grid.setRowStretch(len(self.rows) + 2, 1)
        items, margin = ((self.chart, 4), (self.range, 4), (grid, 5)), theme.margin
        hbox(*items, parent=self, margins=(margin, 0, margin, 2), spacing=margin)
        self._watcher = ProbeWatcher(self, context.run, ExperimentProbe, self._show)
        theme.changed.connect(lambda: self._show(self._watcher.value))
        self._show(None)

    def _show(self, report: TrialsReport | LRRangeReport | None) -> None:
        results = report.fixes if isinstance(report, TrialsReport) else ()
        suggestion = report.suggestion if isinstance(report, LRRangeReport) else None
        self.chart.setVisible(isinstance(report, TrialsReport))
        self.range.setVisible(isinstance(report, LRRangeReport))
        self.use_lr.setVisible(suggestion is not None)
        self.use_lr.setText(f"Use a learning rate of {suggestion or 0:g}")
        takes_turns = report is not None and len(self._context.plan.document.objectives) > 1
        self.summary.setText(_summary(report, takes_turns))
        for index, widgets in enumerate(self.rows):
            for widget in widgets:
                widget.setVisible(index < len(results))
        if isinstance(report, TrialsReport):
            self._show_trials(report)

    def _show_trials(self, report: TrialsReport) -> None:
        self._axis.last, control = report.steps, report.fixes[0].document
        self.chart.show_curves({fix.title: band([fix.result]) for fix in report.fixes})
        colours = layer_colours(self._context.theme, len(report.fixes))
        for index, fix in enumerate(report.fixes):
            (title, score, adopt), result = self.rows[index], fix.result
            title.setText(f"{fix.title} (best)" if index == report.best else fix.title)
            title.setToolTip(tooltip("\n".join(describe_differences(control, fix.document))))
            if (style := f"color: {colours[index]}") != title.styleSheet():
                title.setStyleSheet(style)
            score.setText(_describe_result(result))
            score.setToolTip(
                tooltip(result.error or _SCORES_HELP.format(result.score_name or "score"))
            )
            adopt.setVisible(index > 0)
            adopt.setEnabled(report.best is not None and result.status is Status.FINISHED)
            adopt.setAccessibleDescription(fix.title)

    def _adopt(self, index: int) -> None:
        if isinstance(report := self._watcher.value, TrialsReport):
            self._context.run.adopt_trial(index, report.fixes[index].document)
            self.adopted.emit()

    def _use_suggested_lr(self) -> None:
        if isinstance(report := self._watcher.value, LRRangeReport) and report.suggestion:
            self.use_learning_rate(report.suggestion)

    def use_learning_rate(self, lr: float) -> None:
        """Give every objective one learning rate, as the range test does."""
        document = self._context.editor.document
        document = replace(document, optimizer=replace(document.optimizer, lr=lr))
        for index, objective in enumerate(document.objectives):
            if objective.optimizer:
                own = replace(objective.optimizer, lr=lr)
                document = objectives.set_optimizer(document, index, own)
        self._context.editor.commit(document)


def _describe_result(result: TrialResult) -> str:
    if result.validation_loss is None:
        return result.status.value if result.error else NO_VALUE
    text, score = (
        f"loss {format_number(result.validation_loss)}",
        format_score(result.score_name, result.score),
    )
    return f"{text} · test {score}" if score else text


def _summary(report: TrialsReport | LRRangeReport | None, takes_turns: bool) -> str:
    if report is None:
        return "Press Try Fixes on a finding in Health, or choose Run > Test Learning Rates."
    if isinstance(report, TrialsReport):
        summary = f"{report.diagnosis.value}: {report.steps:,} steps of each, from the start."
        return f"{summary} {CONTEST_NOTE}" if takes_turns else summary
    if not report.finished:
        return "Trying ever larger learning rates…"
    if report.error:
        return report.error
    if takes_turns:
        return f"This is the sum of the losses. {CONTEST_NOTE}"
    if report.suggestion is None:
        return "No learning rate made the loss fall, so the trouble lies elsewhere."
    return "The suggestion is a tenth of the learning rate with the lowest loss."
