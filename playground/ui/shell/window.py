"""The main window. It lays the parts out and wires them together, and does nothing else."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QMainWindow

from playground.api.results import ProjectInfo
from playground.app.autosave_store import AutosaveStore
from playground.app.controller import RunController
from playground.app.editor import Editor
from playground.app.files import FileController
from playground.app.focus import Focus
from playground.app.lesson_player import LessonPlayer
from playground.app.recovery import Recovery
from playground.data import cache
from playground.text import format_count
from playground.ui.canvas.view import Canvas
from playground.ui.help.about import APP_NAME
from playground.ui.help.tour import Tour, TourStop
from playground.ui.panels.block_library import BlockLibrary
from playground.ui.panels.code import CodePanel
from playground.ui.panels.costs import CostsPanel
from playground.ui.panels.data.current import CurrentData
from playground.ui.panels.data.drops import FileDropFilter
from playground.ui.panels.data.importer import DataImporter
from playground.ui.panels.data.menu import DataMenu
from playground.ui.panels.data.panel import DataPanel
from playground.ui.panels.debugger.breakpoints import BreakpointsPanel
from playground.ui.panels.debugger.commands import DebugCommands
from playground.ui.panels.debugger.explain import ExplainPanel
from playground.ui.panels.debugger.fixes import FixesPanel
from playground.ui.panels.debugger.runs import RunsPanel
from playground.ui.panels.debugger.step import StepPanel
from playground.ui.panels.health import HealthPanel
from playground.ui.panels.inspector import Inspector
from playground.ui.panels.output.panel import OutputPanel
from playground.ui.panels.palette import LayerPalette
from playground.ui.panels.problems import ProblemsPanel
from playground.ui.panels.sweep.dialog import SweepDialog
from playground.ui.panels.training import TrainingPanel
from playground.ui.plots.strip import PinStrip, PlotStrip
from playground.ui.preferences import Preferences
from playground.ui.shell import view_actions
from playground.ui.shell.actions import MenuActions
from playground.ui.shell.central_widget import CentralWidget
from playground.ui.shell.course import Course
from playground.ui.shell.docks import BOTTOM, RIGHT, DockManager, PanelSpec
from playground.ui.shell.errors import ErrorReporter, Watchdog
from playground.ui.shell.presenting import Presenter
from playground.ui.shell.qt_services import WindowDialogs, make_timer, try_lock
from playground.ui.shell.recent_files import RecentFiles
from playground.ui.shell.status_bar import StatusBar
from playground.ui.shell.toolbar import Toolbar
from playground.ui.theme.appearance import Appearance
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.animation import Animator
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.forms import finish_typing
from playground.ui.widgets.jobs import JobRunner
from playground.ui.widgets.menus import add_action
from playground.ui.widgets.sweep_menu import SweepRequests
from playground.ui.widgets.toast import Toast
from playground.ui.widgets.worker_process import WorkerProcess
from playground.worker.protocol import NewRun


class MainWindow(QMainWindow):
    """Builds the app's state and every panel, and connects their signals."""

    def __init__(
        self, theme: Theme, preferences: Preferences | None = None, autosaves: Path | None = None
    ) -> None:
        """Without a folder for `autosaves`, no later window can recover this one's work."""
        super().__init__()
        preferences = preferences or Preferences()
        self._may_close = False
        self.theme = theme
        self.appearance = Appearance(theme, preferences, self)
        self.editor = editor = Editor()
        store, timers = AutosaveStore(autosaves, try_lock), partial(make_timer, self)
        own = store.create()
        cache.set_folder(own.autosave.data_folder)  # Before any process that needs it is started.
        self.worker = WorkerProcess(self)
        self.run = run = RunController(editor, self.worker, timers)
        self.worker.start()  # It gets ready while the rest is built.
        self.focus = focus = Focus(editor, run)
        self.dialogs = WindowDialogs(self)
        self.files = FileController(editor, run, self.dialogs)
        self.recovery = Recovery(store, own, run, self.files, self.dialogs, timers)
        self.error_reporter = ErrorReporter(run, self)
        self.watchdog = Watchdog(run, self.worker, self)
        self.library = BlockLibrary(editor, preferences)
        self.importer = DataImporter(editor, run, self.files, self, theme)
        self.current_data = CurrentData(editor, run, self)
        self._drops = FileDropFilter(self)

        self.canvas = Canvas(editor, run, focus, theme)
        self.context = context = ViewContext(editor, run, focus, theme)
        self.layer_palette = LayerPalette(editor, self.library, theme, preferences)
        self.central = CentralWidget(context, self.canvas, self.layer_palette)
        self.toast = Toast(self.central.stack, theme)
        self.plots = PlotStrip(context)
        self.pinned = PinStrip(context, self.plots.axis)
        self.health = HealthPanel(context)
        self.inspector = Inspector(context, self.library)
        self.output = OutputPanel(editor, run, focus, theme)
        self.data = DataPanel(editor, self.current_data, self.importer, theme)
        self.code = CodePanel(editor, theme)
        self.training = TrainingPanel(editor, theme)
        self.costs = CostsPanel(editor, theme)
        self.problems = ProblemsPanel(editor, theme)
        self.step, self.explain = StepPanel(context), ExplainPanel(context)
        self.runs, self.fixes = RunsPanel(context), FixesPanel(context)
        self.breakpoints = BreakpointsPanel(context)
        self.status = StatusBar(editor, run, theme)
        actions = MenuActions(self, context, self.files, self.library, self.canvas)
        self.devices, self.search = actions.devices, actions.search
        self.sweeps = SweepRequests(editor, self)
        self.animator = Animator(context, self)
        self._debugging = DebugCommands(actions.run_menu, context, preferences)
        self.toolbar = Toolbar(editor, actions, self._debugging.step_node, theme)

        self._lay_out(preferences)
        self.lessons = LessonPlayer(editor, run, self.files, focus, self.dialogs)
        self.course = Course(
            self,
            context,
            self.files,
            self.lessons,
            self.central,
            self.plots,
            self.docks,
            preferences,
        )
        self.presenter = Presenter(self, self.docks, preferences, self.toast.show_message)
        self.tour = self._make_tour(actions, preferences)
        self.recent = RecentFiles(actions.recent_menu, self.files, preferences)
        self._finish_menus(actions)
        self._wire()
        self._wire_data()
        self.importer.model_received.connect(actions.import_model)
        self._wire_debugger()
        self._show_title()
        self.canvas.setFocus()

    def _lay_out(self, preferences: Preferences) -> None:
        self.addToolBar(self.toolbar)
        self.setCentralWidget(self.central)
        self.setStatusBar(self.status)
        # Qt's own menu of docks would only repeat the Window menu.
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        panels = (
            PanelSpec("Plots", self.plots, BOTTOM, "Ctrl+2"),
            PanelSpec("Inspect", self.inspector, RIGHT, "Ctrl+3"),
            PanelSpec("Output", self.output, RIGHT, "Ctrl+8"),
            PanelSpec("Data", self.data, RIGHT, "Ctrl+9"),
            PanelSpec("Code", self.code, RIGHT, "Ctrl+4", starts_open=False),
            PanelSpec("Training", self.training, RIGHT, "Ctrl+5"),
            PanelSpec("Costs", self.costs, RIGHT, "Ctrl+6", starts_open=False),
            PanelSpec("Step", self.step, RIGHT, "Ctrl+Shift+T", starts_open=False),
            PanelSpec("Problems", self.problems, BOTTOM, "Ctrl+7", starts_open=False),
            PanelSpec("Health", self.health, RIGHT, "Ctrl+Shift+H", starts_open=False),
            PanelSpec("Pinned", self.pinned, BOTTOM, "Ctrl+Shift+I", starts_open=False),
            PanelSpec("Explain", self.explain, BOTTOM, "Ctrl+Shift+X", starts_open=False),
            PanelSpec("Runs", self.runs, RIGHT, "Ctrl+Shift+R", starts_open=False),
            PanelSpec("Fixes", self.fixes, BOTTOM, "Ctrl+Shift+F", starts_open=False),
            PanelSpec("Breakpoints", self.breakpoints, BOTTOM, "Ctrl+Shift+B", starts_open=False),
        )
        self.docks = DockManager(self, panels, self.theme, preferences)
        for window in (self, *(self.docks[panel.view] for panel in panels)):
            self._drops.watch(window)

    def _make_tour(self, actions: MenuActions, preferences: Preferences) -> Tour:
        central, timeline = self.central, self.central.timeline
        stops = (
            TourStop(self.toolbar.train, self.run.training_started),
            TourStop(central.tabs, central.tabs.tabBarClicked),
            TourStop(self.inspector, self.focus.explanation_requested),
            TourStop(timeline, timeline.slider.sliderReleased),
            TourStop(self.layer_palette, self.layer_palette.list.dropped),
            TourStop(self.menuBar(), actions.lessons_menu.aboutToShow),
        )
        tour = Tour(self, stops, preferences)
        self.docks.set_aside_changed.connect(tour.hide)
        return tour

    def _finish_menus(self, actions: MenuActions) -> None:
        tour = add_action(actions.help_menu, "&Tour", self.tour.start)
        actions.help_menu.insertAction(actions.help_menu.actions()[-2], tour)
        add_action(actions.edit_menu, "Searc&h the Palette", self._search_palette, "Ctrl+F")
        DataMenu(actions.data_menu, self.importer, self.current_data, self.run, self._predict_file)
        view_actions.fill_view_menu(actions.view_menu, self.central, self.plots.axis)
        tip = "Train with several values of a setting, and compare them."
        sweep = add_action(actions.run_menu, "Swee&p…", self._ask_for_sweep, tip=tip)
        landscape = partial(self.central.show_page, self.central.landscape)
        tip = "Map the loss around the run's path."
        for action in (sweep, add_action(actions.run_menu, "Loss Lan&dscape", landscape, tip=tip)):
            actions.run_menu.insertAction(self._debugging.cancel, action)
        view_actions.add_speeds(actions.run_menu, self.central)
        self.presenter.fill_menu(actions.view_menu)
        self.course.fill_menu(actions.lessons_menu)
        self.appearance.fill_menu(actions.view_menu.addMenu("T&heme"))
        view_actions.add_palette(actions.window_menu, self.central, self.layer_palette, self.docks)
        self.docks.fill_menu(actions.window_menu)

    def _wire(self) -> None:
        self.canvas.show_requested.connect(lambda: self.central.show_page(self.central.network))
        self.layer_palette.list.dragged.connect(self.canvas.preview)
        self.layer_palette.list.dropped.connect(self.canvas.drop)
        self.layer_palette.chosen.connect(self.canvas.append_layer)
        announcements = (
            self.files.announced,
            self.library.announced,
            self.importer.announced,
            self.recovery.announced,
            self.current_data.announced,
        )
        for signal in (self.editor.refused, self.run.refused, *announcements):
            signal.connect(self.toast.show_message)
        self.editor.changed.connect(self.toast.hide)
        self.run.training_failed.connect(partial(self.dialogs.show_message, "Training has paused."))
        self.error_reporter.reported.connect(self.recovery.write)
        self.status.stop_requested.connect(self.watchdog.offer_to_stop)
        self.run.training_started.connect(self.toast.hide)
        self.files.changed.connect(self._show_title)
        self.status.problems.clicked.connect(self.docks[self.problems].toggle)
        self.status.health.clicked.connect(self.docks[self.health].toggle)
        self.focus.pins_changed.connect(self._show_pins)
        self.output.showcase_opened.connect(self.course.show_output_first)

    def _show_pins(self) -> None:
        dock = self.docks[self.pinned]
        (dock.bring_forward if self.focus.pins else dock.close)()

    def _wire_debugger(self) -> None:
        self.focus.explanation_requested.connect(lambda _: self.docks[self.explain].bring_forward())
        self.explain.height_wanted.connect(partial(self.docks.grow, self.explain))
        for panel in (self.explain, self.fixes, self.step):  # They would be empty.
            self.editor.loaded.connect(self.docks[panel].close)
        self.run.experiment_started.connect(self.docks[self.fixes].bring_forward)
        self.fixes.adopted.connect(self.docks[self.plots].bring_forward)
        self.sweeps.requested.connect(self._ask_for_sweep)
        self.central.sweep.new_requested.connect(self._ask_for_sweep)
        self.run.paused.connect(self.toast.show_message)
        self.run.stepping_started.connect(self.docks[self.step].bring_forward)
        self.run.run_added.connect(self._show_new_run)
        self.run.project_loaded.connect(self._show_stored_runs)

    def _ask_for_sweep(self, setting: str = "") -> None:
        finish_typing()
        if self.run.require_finished():
            dialog = SweepDialog(self, self.context, setting)
            dialog.accepted.connect(partial(self.central.show_page, self.central.sweep))
            dialog.open()

    def _show_stored_runs(self, project: ProjectInfo) -> None:
        if project.run_count > 1:
            self.docks.offer(self.runs)

    def _show_new_run(self, notice: NewRun) -> None:
        if notice.is_reset and self.lessons.lesson:  # The lesson says so itself.
            return
        text = "This is a new run. The old one is kept in Runs"
        if not notice.is_reset:
            text += ", and dashed in the plots"
        elif notice.dropped:
            text += f", in place of {format_count(notice.dropped, 'short run')}"
        self.docks.offer(self.runs)
        self.toast.show_message(notice.reason or f"{text}.")

    def _wire_data(self) -> None:
        self._drops.dropped.connect(self.importer.open_paths)
        self.toolbar.data.chosen.connect(self.importer.choose)
        self.importer.lesson_received.connect(self.lessons.open)
        self.importer.image_received.connect(self._predict_image)
        self.current_data.attention_needed.connect(self.docks[self.data].bring_forward)

    def _predict_image(self, path: Path) -> None:
        self.docks[self.output].bring_forward()
        self.output.predict_image(path)

    def _predict_file(self) -> None:
        self.docks[self.output].bring_forward()
        self.output.predict_file()

    def _search_palette(self) -> None:
        self.central.show_palette()
        self.layer_palette.focus_search()

    def closeEvent(self, event: QCloseEvent) -> None:
        finish_typing()
        if self._may_close or not (self.files.is_modified or self.files.is_writing):
            self.presenter.leave()
            self.docks.save_layout()
            self.shut_down()
        else:
            event.ignore()
            self.files.confirm_discard(self.close_without_asking)

    def shut_down(self) -> None:
        """End every process of this window, and delete its autosave."""
        for jobs in self.findChildren(JobRunner):
            jobs.cancel()
        self.importer.cancel()
        self.run.close()
        self.worker.close()
        self.recovery.close()
        cache.set_folder(None)

    def close_without_asking(self) -> None:
        self._may_close = True
        # Deferred, since this is called from a dialog's click or in the middle of a reply.
        QTimer.singleShot(0, self, self.close)

    def _show_title(self) -> None:
        self.setWindowTitle(f"{self.files.name}[*] — {APP_NAME}")
        self.setWindowModified(self.files.is_modified)
