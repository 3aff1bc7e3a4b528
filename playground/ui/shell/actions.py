"""The menu bar: every command, with its title and shortcut."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QMainWindow, QMenu

from playground.api.project import Project
from playground.app.editor import Editor
from playground.app.files import FileController
from playground.project import examples
from playground.training.records import Phase
from playground.ui.canvas.view import Canvas
from playground.ui.help import about
from playground.ui.help.gallery import ExampleGallery
from playground.ui.help.manual import ManualDialog
from playground.ui.panels.block_library import BlockLibrary
from playground.ui.panels.debugger.handout_pdf import save_handout
from playground.ui.shell import edit_actions
from playground.ui.shell.command_search import CommandSearch
from playground.ui.shell.device_menu import DeviceMenu
from playground.ui.shell.import_dialog import ImportDialog
from playground.ui.theme.style import icon
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.menus import add_action, submenu

_PHASES = {
    Phase.ZERO_GRAD: ("&Zero grad", "F6", "Clear the gradients. Until then, they add up."),
    Phase.FORWARD: ("&Forward", "F7", "Run one batch through the network and find its loss."),
    Phase.BACKWARD: ("&Backward", "F8", "Add the gradient of the loss to each parameter's own."),
    Phase.UPDATE: ("&Update", "F9", "Let the optimizer move each weight against its gradient."),
}


class MenuActions(QObject):
    """Fills the window's menu bar, and keeps the actions that the toolbar shares with it."""

    def __init__(
        self,
        window: QMainWindow,
        context: ViewContext,
        files: FileController,
        library: BlockLibrary,
        canvas: Canvas,
    ) -> None:
        super().__init__(window)
        self._context, editor, run, theme = context, context.editor, context.run, context.theme
        self._window, self._run, self._files = window, run, files
        self._library, self._theme = library, theme
        self.search = CommandSearch(window, theme)
        bar = window.menuBar()
        bar.setAccessibleName("Menus")
        self._fill_file_menu(bar.addMenu("&File"), editor, canvas)
        self.edit_menu, self.view_menu = bar.addMenu("&Edit"), bar.addMenu("&View")
        edit_actions.CanvasActions(self.edit_menu, self.view_menu, editor, canvas)
        self._keep = add_action(self.edit_menu, "Keep in Pa&lette", library.keep_selected)
        self.data_menu = bar.addMenu("D&ata")
        self.run_menu = bar.addMenu("&Run")
        self._fill_run_menu(self.run_menu)
        self._add_fine_tuning(self.run_menu, editor)
        self.devices = DeviceMenu(run, window)
        bar.addMenu(self.devices)
        self._fill_examples_menu(bar.addMenu("E&xamples"))
        self.lessons_menu = bar.addMenu("&Lessons")
        self.window_menu = bar.addMenu("&Window")
        self.help_menu = bar.addMenu("&Help")
        self._fill_help_menu(self.help_menu)
        for signal in (editor.changed, editor.selection_changed):
            signal.connect(self._on_selection_changed)
        for source in (run.state_changed, theme.changed):
            source.connect(self._on_run_changed)
        self._on_selection_changed()
        self._on_run_changed()

    def _fill_file_menu(self, menu: QMenu, editor: Editor, canvas: Canvas) -> None:
        files = self._files
        add_action(menu, "&New", files.new, "Ctrl+N")
        add_action(menu, "&Open…", files.open, "Ctrl+O")
        self.recent_menu = menu.addMenu("Open &Recent")
        tip = "Make a project from a PyTorch model's Python code, or from an ONNX file."
        add_action(menu, "&Import Model…", self.import_model, "Ctrl+I", tip=tip)
        menu.addSeparator()
        add_action(menu, "&Save", files.save, "Ctrl+S")
        add_action(menu, "Save &As…", files.save_as, "Ctrl+Shift+S")
        tip = "Write the network as a script for the engine or PyTorch, or as an ONNX model."
        add_action(menu, "&Export…", files.export, "Ctrl+E", tip=tip)
        tip = "Load the weights, or those that fit, from a safetensors or PyTorch file."
        add_action(menu, "Load &Weights…", files.load_weights, tip=tip)
        self._project_actions = [action for action in menu.actions() if not submenu(action)]
        edit_actions.add_diagram_export(menu, editor, canvas)
        handouts = menu.addMenu("Save a &Handout")
        for text, blanks in (("&Worked Step…", False), ("&Exercise, with Answer Key…", True)):
            add_action(handouts, text, partial(self._save_handout, blanks=blanks))
        menu.addSeparator()
        add_action(menu, "&Quit", self._window.close, "Ctrl+Q")

    def _fill_run_menu(self, menu: QMenu) -> None:
        run = self._run
        self.train = add_action(menu, "&Train", run.toggle, "F5", tip="Train until paused.")
        self.train.setAutoRepeat(False)
        self.train.setIconVisibleInMenu(False)
        menu.addSeparator()
        self.phases = [
            add_action(menu, text, partial(run.run_phase, phase), shortcut, tip=tip)
            for phase, (text, shortcut, tip) in _PHASES.items()
        ]
        menu.addSeparator()
        tip = "Go back to the initial weights. The run that this ends is kept in Runs."
        self.reset = add_action(menu, "&Reset", run.reset, "Shift+F5", tip=tip)

    def _add_fine_tuning(self, menu: QMenu, editor: Editor) -> None:
        """Add the commands that show only for a run with pretrained weights."""
        run, tip = self._run, "Train only the last layer, which is much faster."
        freeze = add_action(menu, "Freeze All but the Head", editor.freeze_backbone, tip=tip)
        tip = "Start a run without the pretrained weights, to compare. This one is kept in Runs."
        from_scratch = partial(run.change, Project.reset, True)
        reset = add_action(menu, "Reset to Random &Weights", from_scratch, tip=tip)

        def refresh() -> None:
            for action in (freeze, reset):
                action.setVisible(run.snapshot.location.is_pretrained)
                action.setEnabled(editor.plan.program is not None)

        run.updated.connect(refresh)
        refresh()

    def _fill_examples_menu(self, menu: QMenu) -> None:
        menu.setToolTipsVisible(True)
        add_action(menu, "&Gallery…", self._show_gallery, "Ctrl+Shift+E", tip="See every example.")
        menu.addSeparator()
        for number, chapter in enumerate(examples.chapters(), 1):
            part = menu.addMenu(f"&{number}. {chapter.title}")
            part.setToolTipsVisible(True)
            for each in chapter.examples:
                add_action(
                    part, each.name, partial(self._files.open_example, each.name), tip=each.shows
                )
            self._project_actions += part.actions()
        self._project_actions += menu.actions()

    def _fill_help_menu(self, menu: QMenu) -> None:
        add_action(menu, "Search &Commands…", self.search.open, "Ctrl+K", "Ctrl+Shift+P")
        window, theme, title = self._window, self._theme, "&Getting Around, and Shortcuts"
        add_action(menu, title, lambda: about.QuickGuide(window, theme).show(), "F1")
        add_action(menu, "&Manual", lambda: ManualDialog(window, theme).show(), "Shift+F1")
        add_action(menu, "&About", partial(about.show_credits, window))

    def import_model(self, path: Path | None = None) -> None:
        dialog = self._window.findChild(ImportDialog)
        (dialog or ImportDialog(self._window, self._files, self._theme)).ask(path)

    def _save_handout(self, *, blanks: bool) -> None:
        save_handout(self._window, self._context, self._files.name, blanks=blanks)

    def _show_gallery(self) -> None:
        gallery = ExampleGallery(self._window, self._theme)
        gallery.chosen.connect(self._files.open_example)
        gallery.open()

    def _on_selection_changed(self) -> None:
        self._keep.setEnabled(self._library.selected_block() is not None)

    def _on_run_changed(self) -> None:
        self.train.setText("&Pause" if self._run.is_running else "&Train")
        self.train.setIcon(icon("pause" if self._run.is_running else "play", self._theme))
        # While a file is being opened, it is not known which project these would act on.
        for action in (*self._project_actions, self.train, *self.phases, self.reset):
            action.setEnabled(not self._run.is_opening)
