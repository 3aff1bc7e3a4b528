"""The window on a watched script. Like the main window, it only lays out and wires."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QMainWindow, QMenu, QStackedWidget

from playground.app.autosave_store import AutosaveStore
from playground.app.captures import Captures, Launcher
from playground.app.focus import Focus
from playground.app.script import ReadOnlyEditor, ScriptController, ScriptTransport
from playground.ui.canvas.view import Canvas
from playground.ui.help import about
from playground.ui.help.manual import ManualDialog
from playground.ui.panels.health import HealthPanel
from playground.ui.panels.inspector import Inspector
from playground.ui.plots.strip import PlotStrip
from playground.ui.preferences import Preferences
from playground.ui.shell import edit_actions, view_actions
from playground.ui.shell.central_widget import CentralWidget
from playground.ui.shell.command_search import CommandSearch
from playground.ui.shell.docks import BOTTOM, LEFT, RIGHT, DockManager, PanelSpec
from playground.ui.shell.errors import ErrorReporter
from playground.ui.shell.presenting import Presenter
from playground.ui.shell.qt_services import WindowDialogs, make_timer, try_lock
from playground.ui.theme.appearance import Appearance
from playground.ui.theme.schemes import Theme
from playground.ui.watch.heading import Heading
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.labels import Label
from playground.ui.widgets.menus import add_action
from playground.ui.widgets.toast import Toast

_HEALTH_WIDTH = 250
_STEP = "A step is a forward pass of a module, a backward pass, and an update."


class WatchWindow(QMainWindow):
    """The canvas, the views and the panels that need no trainer, under the script's state."""

    def __init__(
        self,
        title: str,
        transport: ScriptTransport,
        theme: Theme,
        preferences: Preferences,
        autosaves: Path | None,
        launch: Launcher,
    ) -> None:
        super().__init__()
        self._may_close, self.theme = False, theme
        self.appearance = Appearance(theme, preferences, self)
        self.editor = editor = ReadOnlyEditor()
        timers = partial(make_timer, self)
        self.run = run = ScriptController(title, editor, transport, timers)
        store = AutosaveStore(autosaves, try_lock)
        self.captures = Captures(run, store, WindowDialogs(self), launch)
        self.error_reporter = ErrorReporter(run, self, "The script is not affected.")
        self.focus = Focus(editor, run)
        self.context = context = ViewContext(editor, run, self.focus, theme)
        self.canvas = Canvas(editor, run, self.focus, theme)
        self.central = CentralWidget(context, self.canvas)
        self.plots, self.inspector = PlotStrip(context), Inspector(context)
        self.health = HealthPanel(context)
        self.waiting = Label(role="muted", wrap=True)
        self.toast = Toast(self.central.stack, theme)
        self.search = CommandSearch(self, theme)

        bar = self.menuBar()
        bar.setAccessibleName("Menus")
        file, view, run_menu, panels = map(bar.addMenu, ("&File", "&View", "&Run", "&Window"))
        self.heading = Heading(run, self.captures, run_menu, theme)
        self._lay_out(preferences)
        self.presenter = Presenter(self, self.docks, preferences, self.toast.show_message)
        self._fill_menus(file, view, panels, bar.addMenu("&Help"))
        self._need_a_plan = view.menuAction(), panels.menuAction(), file.actions()[0]
        self._run_menu = run_menu

        self.canvas.show_requested.connect(lambda: self.central.show_page(self.central.network))
        editor.revealed.connect(self._show_revealed)
        for signal in (editor.refused, run.refused, self.captures.announced):
            signal.connect(self.toast.show_message)
        run.captured.connect(lambda _: self.windowHandle().alert(0))
        for change in (run.updated, run.state_changed):
            change.connect(self._show_state)
        self._show_state()

    def _lay_out(self, preferences: Preferences) -> None:
        self.addToolBar(self.heading)
        self.waiting.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._middle = QStackedWidget()
        self._middle.addWidget(self.waiting)
        self._middle.addWidget(self.central)
        self.setCentralWidget(self._middle)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.health.setMinimumWidth(_HEALTH_WIDTH)
        self.health.column.insertWidget(0, Label("Health", "title"))  # It has no tab to name it.
        panels = (
            PanelSpec("Health", self.health, LEFT, "Ctrl+Shift+H"),
            PanelSpec("Plots", self.plots, BOTTOM, "Ctrl+2"),
            PanelSpec("Inspect", self.inspector, RIGHT, "Ctrl+3"),
        )
        self.docks = DockManager(self, panels, self.theme, preferences, "watch")
        self._held_back = [x for panel in panels if not (x := self.docks[panel.view]).isHidden()]
        """The docks that have nothing to show until the first step."""
        for dock in self._held_back:
            dock.hide()

    def _fill_menus(self, file: QMenu, view: QMenu, panels: QMenu, help: QMenu) -> None:
        edit_actions.add_diagram_export(file, self.editor, self.canvas)
        add_action(file, "&Close", self.close, "Ctrl+Q", "Ctrl+W")
        edit_actions.CanvasActions(None, view, self.editor, self.canvas)
        view_actions.fill_view_menu(view, self.central, self.plots.axis)
        self.presenter.fill_menu(view)
        self.appearance.fill_menu(view.addMenu("T&heme"))
        self.docks.fill_menu(panels)
        add_action(help, "Search &Commands…", self.search.open, "Ctrl+K", "Ctrl+Shift+P")
        manual = partial(ManualDialog, self, self.theme, "watch")
        add_action(help, "&Manual", lambda: manual().show(), "F1", "Shift+F1")
        add_action(help, "&About", partial(about.show_credits, self))

    def _show_revealed(self) -> None:
        self.docks[self.inspector].bring_forward()

    def _show_state(self) -> None:
        run, has_plan = self.run, bool(self.editor.plan.nodes)
        self.setWindowTitle(f"{run.title} ({run.script_state.value.lower()}) — {about.APP_NAME}")
        for action in self._need_a_plan:
            action.setVisible(has_plan)
        self._run_menu.menuAction().setVisible(any(x.isVisible() for x in self._run_menu.actions()))
        if not has_plan:
            event = "ended before any" if run.has_ended else "has not yet taken a"
            self.waiting.setText(f"{run.title} {event} training step.\n{_STEP}")
        elif self._middle.currentWidget() is self.waiting:
            self._middle.setCurrentWidget(self.central)
            self.docks.reveal(self._held_back)
            self.canvas.setFocus()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._may_close or not self.captures.has_unseen:
            self.presenter.leave()
            if self._middle.currentWidget() is self.central:
                self.docks.save_layout()
            self.run.close()
        else:
            event.ignore()
            self.captures.confirm_close(self._close_without_asking)

    def _close_without_asking(self) -> None:
        self._may_close = True
        QTimer.singleShot(0, self, self.close)
