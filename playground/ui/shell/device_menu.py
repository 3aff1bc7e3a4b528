"""The Device menu: the CPU or the GPU, and the reason if no GPU can be used."""

from functools import partial

from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QMainWindow, QMenu

from playground.api.project import Project
from playground.app.controller import RunController
from playground.training.devices import CPU, GPU, GpuReport
from playground.ui.widgets import dialogs
from playground.ui.widgets.jobs import JobRunner
from playground.worker.jobs import find_gpu


class DeviceMenu(QMenu):
    """Chooses the device. It looks for a GPU only when opened: that takes seconds and memory."""

    def __init__(self, run: RunController, parent: QMainWindow) -> None:
        super().__init__("&Device", parent)
        self._run, self._window = run, parent
        self.report: GpuReport | None = None
        self.search = JobRunner(self)
        self.choices = {CPU: self.addAction("&CPU"), GPU: self.addAction("Look for a &GPU")}
        group = QActionGroup(self)
        for device, action in self.choices.items():
            action.setCheckable(True)
            action.setActionGroup(group)
            action.triggered.connect(partial(self._choose, device))
        self.problem_action = self.addAction("", self._show_problem)
        self.problem_action.setVisible(False)
        self.aboutToShow.connect(self._find_gpu)
        self.search.finished.connect(self._show_report)
        self.search.failed.connect(lambda reason: self._show_report(GpuReport(None, reason)))
        run.updated.connect(self._show_choice)
        self._show_choice()

    def _find_gpu(self) -> None:
        # After a failure it looks again, since the user may have followed the advice.
        if not (self.search.is_busy or (self.report and self.report.name)):
            if not self.report:
                self.choices[GPU].setText("Looking for a GPU…")
                self.choices[GPU].setEnabled(False)
            self.search.start(find_gpu)

    def _show_report(self, report: GpuReport) -> None:
        self.report, gpu = report, self.choices[GPU]
        gpu.setText(f"&GPU: {(report.name or 'not available').replace('&', '&&')}")
        gpu.setEnabled(report.problem is None)
        cause = (report.problem or "").split(". ")[0].split(" (")[0].split(":")[0]
        self.problem_action.setText(f"{cause.replace('&', '&&')}…")
        self.problem_action.setVisible(report.problem is not None)

    def _show_problem(self) -> None:
        assert self.report and self.report.problem
        dialogs.show_message(self._window, "No GPU can be used.", self.report.problem)

    def _choose(self, device: str) -> None:
        if device == GPU and not self.report:
            # The command search gets here without having opened the menu.
            self._window.menuBar().setActiveAction(self.menuAction())
        else:
            self._run.request(Project.set_device, device)
        self._show_choice()

    def _show_choice(self) -> None:
        """Check the run's actual device, so that the mark moves only once a switch succeeds."""
        self.choices[self._run.snapshot.device].setChecked(True)
