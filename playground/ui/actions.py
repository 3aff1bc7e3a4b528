"""Every command, with its words and shortcut, and the menus that hold them."""

from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QMainWindow, QMenu, QWidget

from playground.project import examples
from playground.training.views import Phase
from playground.ui import about
from playground.ui.canvas.view import Canvas
from playground.ui.devices import DeviceMenu
from playground.ui.editor import Editor
from playground.ui.files import Files
from playground.ui.menus import add
from playground.ui.run import Run
from playground.ui.style import icon

_PHASES = {
    Phase.ZERO_GRAD: ("&Zero grad", "F6", "Forget the gradients. Until then, they add up."),
    Phase.FORWARD: ("&Forward", "F7", "Run one batch through the network and find its loss."),
    Phase.BACKWARD: ("&Backward", "F8", "Add the gradient of the loss to each parameter's own."),
    Phase.UPDATE: ("&Update", "F9", "Let the optimizer move each weight against its gradient."),
}


class Actions(QObject):
    """Fills the window's menu bar, and keeps the actions that the toolbar shares with it."""

    def __init__(
        self, window: QMainWindow, editor: Editor, run: Run, files: Files, canvas: Canvas
    ) -> None:
        super().__init__(window)
        self._editor, self._run = editor, run
        bar = window.menuBar()
        self._file_menu(bar.addMenu("&File"), files, window)
        self.edit_menu = self._edit_menu(bar.addMenu("&Edit"), editor)
        self.view_menu = self._view_menu(bar.addMenu("&View"), canvas)
        self._run_menu(bar.addMenu("&Run"), run)
        self.devices = DeviceMenu(run, window)
        bar.addMenu(self.devices)
        self._examples_menu(bar.addMenu("E&xamples"), files)
        help_menu = bar.addMenu("&Help")
        add(help_menu, "&Getting Around", partial(about.show_guide, window), "F1")
        add(help_menu, "&About", partial(about.show_credits, window))
        for signal in (editor.changed, editor.selection_changed, run.state_changed):
            signal.connect(self._refresh)
        self._refresh()

    def add_panel(self, text: str, panel: QWidget, shortcut: str) -> None:
        """Let the View menu show and hide a part of the window."""
        action = add(self.view_menu, text, lambda: panel.setVisible(action.isChecked()), shortcut)
        action.setCheckable(True)
        action.setChecked(True)

    def _file_menu(self, menu: QMenu, files: Files, window: QWidget) -> None:
        add(menu, "&New", files.new, "Ctrl+N")
        add(menu, "&Open…", files.open, "Ctrl+O")
        menu.addSeparator()
        add(menu, "&Save", files.save, "Ctrl+S")
        add(menu, "Save &As…", files.save_as, "Ctrl+Shift+S")
        tip = "Write the network as a Python script, with its weights and data."
        self.export = add(menu, "&Export…", files.export, "Ctrl+E", tip=tip)
        self.export.setIconText("Export…")
        self._project_actions = menu.actions()
        menu.addSeparator()
        add(menu, "&Quit", window.close, "Ctrl+Q")

    def _edit_menu(self, menu: QMenu, editor: Editor) -> QMenu:
        self._undo = add(menu, "&Undo", editor.undo, "Ctrl+Z")
        self._redo = add(menu, "&Redo", editor.redo, "Ctrl+Shift+Z", "Ctrl+Y")
        menu.addSeparator()
        self._delete = add(menu, "&Delete", editor.delete_selection, "Del", "Backspace")
        add(menu, "Select &All", editor.select_all, "Ctrl+A")
        menu.addSeparator()
        return menu

    def _view_menu(self, menu: QMenu, canvas: Canvas) -> QMenu:
        add(menu, "Zoom &In", partial(canvas.zoom, 1), "Ctrl++", "Ctrl+=")
        add(menu, "Zoom &Out", partial(canvas.zoom, -1), "Ctrl+-")
        add(menu, "&Fit Network", canvas.fit, "Ctrl+0")
        menu.addSeparator()
        return menu

    def _run_menu(self, menu: QMenu, run: Run) -> None:
        self.train = add(menu, "&Train", run.toggle, "F5", tip="Train until paused.")
        self.train.setAutoRepeat(False)
        self.train.setIconVisibleInMenu(False)
        menu.addSeparator()
        self.phases = [
            add(menu, text, partial(run.run_phase, phase), shortcut, tip=tip)
            for phase, (text, shortcut, tip) in _PHASES.items()
        ]
        menu.addSeparator()
        tip = "Go back to the starting weights, and clear the plots."
        self.reset = add(menu, "&Reset", run.reset, "Shift+F5", tip=tip)

    def _examples_menu(self, menu: QMenu, files: Files) -> None:
        menu.setToolTipsVisible(True)
        for name in examples.names():
            add(menu, name, partial(files.open_example, name), tip=examples.load(name).description)
        self._project_actions += menu.actions()

    def _refresh(self) -> None:
        self._undo.setEnabled(self._editor.history.can_undo)
        self._redo.setEnabled(self._editor.history.can_redo)
        self._delete.setEnabled(bool(self._editor.selection))
        self.train.setText("&Pause" if self._run.running else "&Train")
        self.train.setIcon(icon("pause" if self._run.running else "play"))
        # Until an Open is answered, nobody knows which project these would act on.
        for action in (*self._project_actions, self.train, *self.phases, self.reset):
            action.setEnabled(not self._run.opening)
