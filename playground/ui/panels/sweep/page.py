"""The Sweep page: a band of curves for each choice, beside a table or a grid of the results."""

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSizePolicy, QStackedWidget, QWidget

from playground.api.project import Project
from playground.data.readers.predictions import Columns
from playground.experiments.sweeps import comparison
from playground.experiments.trials import Status
from playground.probes.experiments import SweepProbe, SweepReport
from playground.ui.panels.sweep import table
from playground.ui.panels.sweep.grid import SweepGrid, grid_sides
from playground.ui.panels.sweep.table import SweepTable
from playground.ui.plots.chart import Chart
from playground.ui.plots.scales import finite_range
from playground.ui.plots.steps import StepAxis
from playground.ui.theme.colours import layer_colours
from playground.ui.views.controls import ValueComboBox
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.labels import ElidedLabel, Label, make_button
from playground.ui.widgets.layouts import hbox, vbox
from playground.ui.widgets.saving import SaveButton
from playground.ui.widgets.visibility import ProbeWatcher
from playground.worker.server import Server

_CHART_HELP = "Each choice's mean over its seeds, in a band from the lowest to the highest."


class SweepPage(QWidget):
    """Shows the project's sweep as it runs, and opens any of its trials as a run."""

    new_requested = Signal()

    def __init__(self, context: ViewContext) -> None:
        super().__init__()
        self._context, theme, self._axis = context, context.theme, StepAxis(self)
        self.chart = Chart(
            "Validation loss", _CHART_HELP, layer_colours, self._axis, theme, bands=True
        )
        self.chart.legend.hide()
        self._has_chosen_scale = False
        self.chart.log.clicked.connect(self._keep_scale)
        self.chart.plot.setMinimumWidth(200)
        self.chart.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.choices, self.trials = SweepTable("Choices", theme), SweepTable("Trials", theme)
        self.grid, self._stack = SweepGrid(theme), QStackedWidget()
        self.shown = ValueComboBox("Show")
        self.progress, self.verdict = ElidedLabel(role="caption"), Label(role="small", wrap=True)
        self.stop = make_button("Stop", "Keep the results, to resume later.", self._stop, "small")
        self.resume = make_button(
            "Resume", "Train the trials that are left.", self._resume, "small"
        )
        tip = "Open the selected trial, or else the best, as a run. Its settings come with it."
        self.open = make_button("Open", tip, self._open, "small")
        new = make_button("New…", "Start another sweep.", self.new_requested.emit, "small")
        save = SaveButton(lambda: self, lambda: "Sweep", self._csv_columns)
        for view in (self.choices, self.trials, self.grid):
            self._stack.addWidget(view)
            view.selected.connect(self._on_selection)
        for each in (self.choices, self.trials):
            each.itemActivated.connect(self._open)
        self.shown.currentIndexChanged.connect(self._show_view)
        buttons = self.stop, self.resume, self.open, new, save
        results = vbox(hbox(self.shown, (self.progress, 1), *buttons, spacing=4), self._stack)
        margins = theme.margin, theme.gap, theme.margin, 2
        row = hbox((self.chart, 3), (results, 5), spacing=theme.margin)
        vbox((row, 1), self.verdict, parent=self, margins=margins, spacing=theme.gap)
        self.watch = ProbeWatcher(self, context.run, self._make_probe, self._show)
        theme.changed.connect(lambda: self._show(self.watch.value))

    def _keep_scale(self) -> None:
        self._has_chosen_scale = True

    def _make_probe(self) -> SweepProbe:
        return SweepProbe(selection[0] if (selection := self._selection) else None)

    @property
    def _selection(self) -> tuple[int, int] | None:
        """The selected choice, and the trial that it opens."""
        view, report = self._stack.currentWidget(), self.watch.value
        if isinstance(view, SweepTable):
            return (row.choice, row.trial) if (row := view.selected_row) else None
        choice = self.grid.choice
        return (choice, report.summaries[choice].trial) if report and choice is not None else None

    def _on_selection(self) -> None:
        self.watch.update_probe()
        self._show_selection()

    def _show_view(self) -> None:
        self._stack.setCurrentIndex(max(0, self.shown.currentIndex()))
        self._show(self.watch.value)

    def _show(self, report: SweepReport | None) -> None:
        if report is None:
            return
        spec, bands = report.spec, report.bands
        self.grid.show_report(report)
        colours = dict(zip(bands, layer_colours(self._context.theme, len(bands)), strict=True))
        if (view := self._stack.currentWidget()) is self.choices:
            names = table.headings(report, with_seeds=False)
            self.choices.show_rows(names, table.choice_rows(report), colours)
        elif view is self.trials:
            names = table.headings(report, with_seeds=True)
            self.trials.show_rows(names, table.trial_rows(report), colours)
        self._axis.last = round(
            max((x.steps[-1] for x in bands.values() if len(x.steps)), default=0)
        )
        self._axis.last = spec.steps or self._axis.last
        self.chart.show_curves({spec.describe(choice): band for choice, band in bands.items()})
        if not self._has_chosen_scale:
            low, high = finite_range(np.concatenate([band.mean for band in bands.values()]))
            self.chart.log.setChecked(0 < 10 * low < high)
        left = sum(result.status is Status.UNFINISHED for result in report.results)
        has_failures = any(result.status is Status.FAILED for result in report.results)
        self.progress.setText(f"{len(report.results) - left:,} / {len(report.results):,}")
        self.stop.setVisible(report.is_running)
        self.resume.setVisible(not report.is_running and (left > 0 or has_failures))
        verdict = comparison.verdict(spec, report.summaries, not left) or _CHART_HELP
        self.verdict.setText(" ".join((verdict, *report.notes)))
        self._show_selection()
        self.shown.set_options(["Choices", "Trials", *(["Grid"] if grid_sides(report) else [])])

    def _show_selection(self) -> None:
        report, selection = self.watch.value, self._selection
        self.chart.highlight(report.spec.describe(selection[0]) if report and selection else None)
        self.open.setText("Open" if selection else "Open Best")
        self.open.setEnabled(self._trial_to_open is not None)

    @property
    def _trial_to_open(self) -> int | None:
        best = comparison.best_choice(report.summaries) if (report := self.watch.value) else None
        if selection := self._selection:
            return selection[1]
        return best.trial if best else None

    def _open(self) -> None:
        if (trial := self._trial_to_open) is not None:
            self._context.run.change(Project.open_trial, trial)

    def _stop(self) -> None:
        self._context.run.request(Server.stop_experiment)

    def _resume(self) -> None:
        self._context.run.change(Project.resume_sweep)

    def _csv_columns(self) -> Columns:
        return table.csv_columns(report) if (report := self.watch.value) else {}
