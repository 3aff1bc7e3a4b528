"""The main window. It lays the parts out and wires them together, and does nothing else."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QMainWindow

from playground.api.results import ProjectInfo
from playground.data import holdings
from playground.ui import dialogs, view_actions
from playground.ui.about import NAME
from playground.ui.actions import Actions
from playground.ui.appearance import Appearance
from playground.ui.canvas.view import Canvas
from playground.ui.client import WorkerClient, make_timer
from playground.ui.context import Context
from playground.ui.data.current import CurrentData
from playground.ui.data.drops import Drops
from playground.ui.data.intake import Intake
from playground.ui.data.menu import DataCommands
from playground.ui.data.panel import DataPanel
from playground.ui.debugger.breakpoints import BreakpointsPanel
from playground.ui.debugger.commands import DebugCommands
from playground.ui.debugger.explain import ExplainPanel
from playground.ui.debugger.fixes import FixesPanel
from playground.ui.debugger.runs import RunsPanel
from playground.ui.debugger.step import StepPanel
from playground.ui.docks import BOTTOM, LEFT, RIGHT, Docks, Panel
from playground.ui.editor import Editor
from playground.ui.files import Files
from playground.ui.focus import Focus
from playground.ui.forms import finish_typing
from playground.ui.jobs import JobRunner
from playground.ui.library import Library
from playground.ui.menus import add
from playground.ui.mishaps import Faults, Watchdog
from playground.ui.output.panel import OutputPanel
from playground.ui.panels.code import CodePanel
from playground.ui.panels.costs import CostsPanel
from playground.ui.panels.health import HealthPanel
from playground.ui.panels.inspector import Inspector
from playground.ui.panels.palette import Palette
from playground.ui.panels.problems import ProblemsPanel
from playground.ui.panels.training import TrainingPanel
from playground.ui.plots.strip import PinStrip, PlotStrip
from playground.ui.preferences import Preferences
from playground.ui.recent import RecentFiles
from playground.ui.recovery import Recovery, make_folder
from playground.ui.run import Run
from playground.ui.stage import Stage
from playground.ui.status import StatusBar
from playground.ui.text import counted
from playground.ui.theme import Theme
from playground.ui.toast import Toast
from playground.ui.toolbar import Toolbar
from playground.ui.tour import Tour
from playground.worker.protocol import NewRun


class MainWindow(QMainWindow):
    def __init__(
        self, theme: Theme, preferences: Preferences | None = None, autosaves: Path | None = None
    ) -> None:
        """Without a folder for `autosaves`, no later window can find this one's."""
        super().__init__()
        preferences = preferences or Preferences()
        self._may_close = False
        self.theme = theme
        self.appearance = Appearance(theme, preferences, self)
        self.editor = editor = Editor()
        own = make_folder(autosaves)
        holdings.keep_in(own.autosave.data_folder)  # Before any process that needs it is started.
        self.worker = WorkerClient(self)
        self.run = run = Run(editor, self.worker, partial(make_timer, self))
        self.worker.start()  # It gets ready while the rest is built.
        self.focus = focus = Focus(editor, run)
        self.files = Files(editor, run, self)
        self.recovery = Recovery(autosaves, own, run, self.files, self)
        self.faults, self.watchdog = Faults(run, self), Watchdog(run, self.worker, self)
        self.library = Library(editor, preferences)
        self.intake = Intake(editor, run, self.files, self, theme)
        self.current_data = CurrentData(editor, run, self)
        self._drops = Drops(self)

        self.canvas = Canvas(editor, run, focus, theme)
        self.context = context = Context(editor, run, focus, theme)
        self.stage = Stage(context, self.canvas)
        self.toast = Toast(self.stage.stack, theme)
        self.layers = Palette(editor, self.library, theme, preferences)
        self.plots = PlotStrip(context)
        self.pinned = PinStrip(context, self.plots.axis)
        self.health = HealthPanel(context)
        self.inspector = Inspector(context, self.library)
        self.output = OutputPanel(editor, run, focus, theme)
        self.data = DataPanel(editor, self.current_data, self.intake, theme)
        self.code = CodePanel(editor, theme)
        self.training = TrainingPanel(editor, theme)
        self.costs = CostsPanel(editor, theme)
        self.problems = ProblemsPanel(editor, theme)
        self.step, self.explain = StepPanel(context), ExplainPanel(context)
        self.runs, self.fixes = RunsPanel(context), FixesPanel(context)
        self.breakpoints = BreakpointsPanel(context)
        self.status = StatusBar(editor, run, theme)
        actions = Actions(self, editor, run, self.files, self.library, self.canvas, theme)
        self.devices, self.search = actions.devices, actions.search
        self._debugging = DebugCommands(actions.run_menu, context, preferences)
        self.toolbar = Toolbar(editor, actions, self._debugging.step_node, theme)

        self._lay_out(preferences)
        sights = (
            self.toolbar.train,
            self.layers,
            self.stage.tabs,
            self.inspector,
            self.stage.timeline,
        )
        self.tour = Tour(self, sights, preferences)
        self.recent = RecentFiles(actions.recent_menu, self.files, preferences)
        self._finish_menus(actions)
        self._wire()
        self._wire_data()
        self._wire_debugger()
        self._show_title()
        self.canvas.setFocus()

    def _lay_out(self, preferences: Preferences) -> None:
        self.addToolBar(self.toolbar)
        self.setCentralWidget(self.stage)
        self.setStatusBar(self.status)
        # Qt's own menu of docks would only repeat the Window menu.
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        panels = (
            Panel("Palette", self.layers, LEFT, "Ctrl+1"),
            Panel("Plots", self.plots, BOTTOM, "Ctrl+2"),
            Panel("Inspect", self.inspector, RIGHT, "Ctrl+3"),
            Panel("Output", self.output, RIGHT, "Ctrl+8"),
            Panel("Data", self.data, RIGHT, "Ctrl+9"),
            Panel("Code", self.code, RIGHT, "Ctrl+4"),
            Panel("Training", self.training, RIGHT, "Ctrl+5"),
            Panel("Costs", self.costs, RIGHT, "Ctrl+6"),
            Panel("Step", self.step, RIGHT, "Ctrl+Shift+T", open=False),
            Panel("Problems", self.problems, BOTTOM, "Ctrl+7", open=False),
            Panel("Health", self.health, BOTTOM, "Ctrl+Shift+H", open=False),
            Panel("Pinned", self.pinned, BOTTOM, "Ctrl+Shift+I", open=False),
            Panel("Explain", self.explain, BOTTOM, "Ctrl+Shift+X", open=False),
            Panel("Runs", self.runs, BOTTOM, "Ctrl+Shift+R", open=False),
            Panel("Fixes", self.fixes, BOTTOM, "Ctrl+Shift+F", open=False),
            Panel("Breakpoints", self.breakpoints, BOTTOM, "Ctrl+Shift+B", open=False),
        )
        self.docks = Docks(self, panels, self.theme, preferences)
        for window in (self, *(self.docks[panel.view] for panel in panels)):
            self._drops.watch(window)

    def _finish_menus(self, actions: Actions) -> None:
        tour = add(actions.help_menu, "&Tour", self.tour.start)
        actions.help_menu.insertAction(actions.help_menu.actions()[-2], tour)
        add(actions.edit_menu, "Searc&h the Palette", self._search_palette, "Ctrl+F")
        DataCommands(
            actions.data_menu, self.intake, self.current_data, self.run, self._predict_file
        )
        view_actions.fill_menus(actions.view_menu, actions.run_menu, self.stage, self.plots.axis)
        self.appearance.fill_menu(actions.view_menu.addMenu("T&heme"))
        self.docks.fill_menu(actions.window_menu)

    def _wire(self) -> None:
        for wanting in (self.layers.list.dragged, self.canvas.needed):
            wanting.connect(lambda: self.stage.turn_to(self.stage.network))
        self.layers.list.dragged.connect(self.canvas.preview)
        self.layers.list.dropped.connect(self.canvas.drop)
        self.layers.chosen.connect(self.canvas.place)
        announcements = (
            self.files.announced,
            self.library.announced,
            self.intake.announced,
            self.recovery.announced,
            self.current_data.announced,
        )
        for signal in (self.editor.refused, self.run.refused, *announcements):
            signal.connect(self.toast.say)
        self.editor.changed.connect(self.toast.hide)
        self.run.training_failed.connect(self._show_stop)
        self.faults.happened.connect(self.recovery.write)
        self.status.stop_wanted.connect(self.watchdog.offer_to_stop)
        self.run.training_started.connect(self.toast.hide)
        self.files.changed.connect(self._show_title)
        self.status.problems.clicked.connect(self.docks[self.problems].toggle)
        self.status.health.clicked.connect(self.docks[self.health].toggle)
        self.focus.pins_changed.connect(self._show_pins)

    def _show_pins(self) -> None:
        dock = self.docks[self.pinned]
        (dock.bring_forward if self.focus.pins else dock.close)()

    def _wire_debugger(self) -> None:
        self.focus.asked.connect(lambda _: self.docks[self.explain].bring_forward())
        self.run.experiment_started.connect(self.docks[self.fixes].bring_forward)
        self.fixes.adopted.connect(self.docks[self.plots].bring_forward)
        self.run.paused.connect(self.toast.say)
        self.run.stepping_started.connect(self.docks[self.step].bring_forward)
        self.run.run_added.connect(self._show_new_run)
        self.run.project_loaded.connect(self._show_stored_runs)

    def _show_stored_runs(self, project: ProjectInfo) -> None:
        if project.run_count > 1:
            self.docks[self.runs].show_behind()

    def _show_new_run(self, notice: NewRun) -> None:
        detail = ", and dashed in the plots"
        if notice.is_reset:
            detail = (
                f", in place of {counted(notice.dropped, 'brief run')}" if notice.dropped else ""
            )
        self.docks[self.runs].show_behind()
        self.toast.say(notice.reason or f"This is a new run. The old one is kept in Runs{detail}.")

    def _wire_data(self) -> None:
        self._drops.dropped.connect(self.intake.receive)
        self.toolbar.data.chosen.connect(self.intake.choose)
        self.intake.image_offered.connect(self._predict_image)
        self.current_data.troubled.connect(self.docks[self.data].bring_forward)

    def _predict_image(self, path: Path) -> None:
        self.docks[self.output].bring_forward()
        self.output.offer_file(path)

    def _predict_file(self) -> None:
        self.docks[self.output].bring_forward()
        self.output.predict_file()

    def _search_palette(self) -> None:
        self.docks[self.layers].bring_forward()
        self.layers.activateWindow()
        self.layers.search()

    def closeEvent(self, event: QCloseEvent) -> None:
        finish_typing()
        if self._may_close or not (self.files.modified or self.files.writing):
            self.docks.remember()
            self.shut_down()
        else:
            event.ignore()
            self.files.protect(self.close_without_asking)

    def shut_down(self) -> None:
        """End every process of this window's, and throw its autosave away."""
        for jobs in self.findChildren(JobRunner):
            jobs.cancel()
        self.intake.cancel()
        self.run.close()
        self.worker.close()
        self.recovery.close()
        holdings.keep_in(None)

    def close_without_asking(self) -> None:
        self._may_close = True
        # Deferred, since this is called from a dialog's click or in the middle of a reply.
        QTimer.singleShot(0, self, self.close)

    def _show_title(self) -> None:
        self.setWindowTitle(f"{self.files.name}[*] — {NAME}")
        self.setWindowModified(self.files.modified)

    def _show_stop(self, reason: str) -> None:
        dialogs.tell(self, "Training has paused.", reason)
