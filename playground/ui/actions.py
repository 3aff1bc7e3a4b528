"""The menu bar: every command, with its words and shortcut."""

from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QMainWindow, QMenu

from playground.project import examples
from playground.training.views import Phase
from playground.ui import about, edit_actions
from playground.ui.canvas.view import Canvas
from playground.ui.devices import DeviceMenu
from playground.ui.editor import Editor
from playground.ui.files import Files
from playground.ui.gallery import Gallery
from playground.ui.library import Library
from playground.ui.manual import Manual
from playground.ui.menus import add, submenu
from playground.ui.run import Run
from playground.ui.search import CommandSearch
from playground.ui.style import icon
from playground.ui.theme import Theme

_PHASES = {
    Phase.ZERO_GRAD: ("&Zero grad", "F6", "Forget the gradients. Until then, they add up."),
    Phase.FORWARD: ("&Forward", "F7", "Run one batch through the network and find its loss."),
    Phase.BACKWARD: ("&Backward", "F8", "Add the gradient of the loss to each parameter's own."),
    Phase.UPDATE: ("&Update", "F9", "Let the optimizer move each weight against its gradient."),
}


class Actions(QObject):
    """Fills the window's menu bar, and keeps the actions that the toolbar shares with it."""

    def __init__(
        self,
        window: QMainWindow,
        editor: Editor,
        run: Run,
        files: Files,
        library: Library,
        canvas: Canvas,
        theme: Theme,
    ) -> None:
        super().__init__(window)
        self._window, self._run, self._files = window, run, files
        self._library, self._theme = library, theme
        self.search = CommandSearch(window, theme)
        bar = window.menuBar()
        bar.setAccessibleName("Menus")
        self._file_menu(bar.addMenu("&File"), editor, canvas)
        self.edit_menu, self.view_menu = bar.addMenu("&Edit"), bar.addMenu("&View")
        edit_actions.fill_menus(self.edit_menu, self.view_menu, editor, canvas)
        self._keep = add(self.edit_menu, "Keep in Pa&lette", library.keep_selected)
        self.data_menu = bar.addMenu("D&ata")
        self.run_menu = bar.addMenu("&Run")
        self._fill_run_menu(self.run_menu)
        self.devices = DeviceMenu(run, window)
        bar.addMenu(self.devices)
        self._examples_menu(bar.addMenu("E&xamples"))
        self.window_menu = bar.addMenu("&Window")
        self.help_menu = bar.addMenu("&Help")
        self._fill_help_menu(self.help_menu)
        for signal in (editor.changed, editor.selection_changed):
            signal.connect(self._follow_selection)
        for source in (run.state_changed, theme.changed):
            source.connect(self._follow_run)
        self._follow_selection()
        self._follow_run()

    def _file_menu(self, menu: QMenu, editor: Editor, canvas: Canvas) -> None:
        files = self._files
        add(menu, "&New", files.new, "Ctrl+N")
        add(menu, "&Open…", files.open, "Ctrl+O")
        self.recent_menu = menu.addMenu("Open &Recent")
        menu.addSeparator()
        add(menu, "&Save", files.save, "Ctrl+S")
        add(menu, "Save &As…", files.save_as, "Ctrl+Shift+S")
        tip = "Write the network as a script for the engine or PyTorch, or as an ONNX model."
        self.export = add(menu, "&Export…", files.export, "Ctrl+E", tip=tip)
        self.export.setIconText("Export…")
        tip = "Take the weights of a safetensors file, as after fine-tuning in PyTorch."
        add(menu, "Load &Weights…", files.load_weights, tip=tip)
        self._project_actions = [each for each in menu.actions() if not submenu(each)]
        edit_actions.add_diagram_export(menu, editor, canvas)
        menu.addSeparator()
        add(menu, "&Quit", self._window.close, "Ctrl+Q")

    def _fill_run_menu(self, menu: QMenu) -> None:
        run = self._run
        self.train = add(menu, "&Train", run.toggle, "F5", tip="Train until paused.")
        self.train.setAutoRepeat(False)
        self.train.setIconVisibleInMenu(False)
        menu.addSeparator()
        self.phases = [
            add(menu, text, partial(run.run_phase, phase), shortcut, tip=tip)
            for phase, (text, shortcut, tip) in _PHASES.items()
        ]
        menu.addSeparator()
        tip = "Go back to the starting weights. The run that this ends is kept in Runs."
        self.reset = add(menu, "&Reset", run.reset, "Shift+F5", tip=tip)

    def _examples_menu(self, menu: QMenu) -> None:
        menu.setToolTipsVisible(True)
        add(menu, "&Gallery…", self._show_gallery, "Ctrl+Shift+E", tip="See every example.")
        menu.addSeparator()
        for name in examples.names():
            tip = examples.load(name).description
            add(menu, name, partial(self._files.open_example, name), tip=tip)
        self._project_actions += menu.actions()

    def _fill_help_menu(self, menu: QMenu) -> None:
        add(menu, "Search &Commands…", self.search.open, "Ctrl+K", "Ctrl+Shift+P")
        add(
            menu,
            "&Getting Around, and Shortcuts",
            lambda: about.Guide(self._window, self._theme).show(),
            "F1",
        )
        add(menu, "&Manual", lambda: Manual(self._window, self._theme).show(), "Shift+F1")
        add(menu, "&About", partial(about.show_credits, self._window))

    def _show_gallery(self) -> None:
        gallery = Gallery(self._window, self._theme)
        gallery.chosen.connect(self._files.open_example)
        gallery.open()

    def _follow_selection(self) -> None:
        self._keep.setEnabled(self._library.selected_block() is not None)

    def _follow_run(self) -> None:
        self.train.setText("&Pause" if self._run.running else "&Train")
        self.train.setIcon(icon("pause" if self._run.running else "play", self._theme))
        # Until an Open is answered, nobody knows which project these would act on.
        for action in (*self._project_actions, self.train, *self.phases, self.reset):
            action.setEnabled(not self._run.opening)
