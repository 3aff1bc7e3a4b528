"""The window's part in teaching: it sets the stage for an example, and hosts a lesson."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow, QMenu, QWidget

from playground.app.files import FileController
from playground.app.lesson_player import LessonPlayer
from playground.lessons import format
from playground.lessons.format import Lesson
from playground.project.examples import FLAT_OUT, Example, Stage
from playground.ui.panels.lesson import LessonPanel
from playground.ui.plots.strip import PlotStrip
from playground.ui.preferences import Preferences
from playground.ui.shell.central_widget import CentralWidget
from playground.ui.shell.docks import LEFT, DockManager
from playground.ui.widgets import dialogs
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.menus import add_action

_LESSON, _FINISHED_KEY = "lesson", "lessons/{}"


class Course(QObject):
    """Shows the page, the panel and the pace that an example or a step of a lesson asks for."""

    def __init__(
        self, window: QMainWindow, context: ViewContext, files: FileController,
        player: LessonPlayer, central: CentralWidget, plots: PlotStrip, docks: DockManager,
        preferences: Preferences,
    ) -> None:  # fmt: skip
        super().__init__(window)
        self._window, self._context = window, context
        self._central, self._docks, self._preferences = central, docks, preferences
        self._plots, self._output_was_raised = plots, False
        self.player, self.panel = player, LessonPanel(player, context.theme)
        self._dock = dock = QDockWidget("Lesson", window)
        dock.setObjectName("Lesson")
        dock.setFeatures(QDockWidget.DockWidgetFeature.NoDockWidgetFeatures)
        dock.setTitleBarWidget(QWidget())
        dock.setWidget(self.panel)
        window.addDockWidget(LEFT, dock)
        self._show_dock()

        files.example_opened.connect(self._stage_example)
        context.editor.selection_changed.connect(self._on_selection_changed)
        player.staged.connect(self._stage_step)
        player.started.connect(self._clear_the_stage)
        player.ended.connect(partial(docks.bring_back, _LESSON))
        player.finished.connect(self._remember)
        docks.set_aside_changed.connect(self._show_dock)
        central.page_changed.connect(player.set_page)

    def fill_menu(self, lessons: QMenu) -> None:
        lessons.setToolTipsVisible(True)
        for number, lesson in enumerate(format.built_in(), 1):
            start = partial(self.player.start, lesson)
            action = add_action(lessons, f"&{number}. {lesson.title}", start, tip=lesson.summary)
            action.setData(lesson.path.stem)
        lessons.addSeparator()
        add_action(lessons, "&Open a Lesson…", self._choose_lesson)
        lessons.aboutToShow.connect(partial(self._tick_finished, lessons))

    def _choose_lesson(self) -> None:
        kinds = f"Lessons (*{format.SUFFIX})"
        dialogs.choose_file(self._window, "Open a Lesson", Path.cwd(), kinds, self.player.open)

    def _remember(self, lesson: Lesson) -> None:
        if lesson in format.built_in():
            self._preferences.set(_FINISHED_KEY.format(lesson.path.stem), "finished")

    def _tick_finished(self, menu: QMenu) -> None:
        for action in menu.actions():
            if action.data() and self._preferences.get(_FINISHED_KEY.format(action.data())):
                action.setText(f"{action.text().removesuffix('  ✓')}  ✓")

    # Staging.

    def _show_dock(self) -> None:
        """A lesson has the window's whole height, and stays when the panels are set aside."""
        self._window.setCorner(Qt.Corner.BottomLeftCorner, LEFT)
        self._dock.setVisible(self.player.lesson is not None)

    def _show_plots_alone(self) -> None:
        self._docks.set_aside(_LESSON)
        self._docks.titled("Plots").bring_forward()

    def _clear_the_stage(self) -> None:
        self._show_plots_alone()
        self.player.set_page(self._central.page_title)

    def _stage_example(self, example: Example) -> None:
        self._central.show_page(self._central.network)
        self._plots.with_accuracy.setChecked(False)
        self._return_to_inspector()
        if example.panel == "Output":
            self.show_output_first()
        self._stage(example)

    def show_output_first(self) -> None:
        """Put Output in front, until a layer is selected or another example is opened."""
        self._output_was_raised = True
        self._docks.titled("Output").raise_()

    def _on_selection_changed(self) -> None:
        if self._context.editor.selected_node:
            self._return_to_inspector()

    def _return_to_inspector(self) -> None:
        if self._output_was_raised and self._docks.titled("Output").panel.view.isVisible():
            self._docks.titled("Inspect").raise_()
        self._output_was_raised = False

    def _stage_step(self, step: Stage) -> None:
        """A step that turns to a page shows only the panel that it names, beside the plots."""
        if step.page:
            self._show_plots_alone()
        self._stage(step)

    def _stage(self, stage: Stage) -> None:
        central, plan = self._central, self._context.plan
        if path := next((x for x in plan.nodes if plan.qualified_name(x) == stage.select), None):
            self._context.editor.reveal(path)
        if stage.page:
            central.show_page(central.pages[stage.page])
        if stage.panel == "Palette":
            central.show_palette()
        elif stage.panel:
            self._docks.titled(stage.panel).bring_forward()
        if stage.plot_accuracy is not None:
            self._plots.with_accuracy.setChecked(stage.plot_accuracy)
        if stage.race is not None:
            central.landscape_view.race.setChecked(stage.race)
        if stage.speed:
            central.speed.select(None if stage.speed == FLAT_OUT else stage.speed)
