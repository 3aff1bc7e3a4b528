"""The main window. It lays the parts out and wires them together, and does nothing else."""

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QMainWindow, QSplitter, QTabWidget, QVBoxLayout, QWidget

from playground.training.views import Request
from playground.ui import dialogs
from playground.ui.about import NAME
from playground.ui.actions import Actions
from playground.ui.canvas.view import Canvas
from playground.ui.editor import Editor
from playground.ui.files import Files
from playground.ui.forms import finish_typing
from playground.ui.labels import rule
from playground.ui.menus import add
from playground.ui.panels.code import CodePanel
from playground.ui.panels.inspector import Inspector
from playground.ui.panels.palette import Palette
from playground.ui.plots.strip import PlotStrip
from playground.ui.run import Run
from playground.ui.status import StatusBar
from playground.ui.theme import Theme
from playground.ui.toast import Toast
from playground.ui.toolbar import Toolbar

_VISIBILITY_EVENTS = (QEvent.Type.Show, QEvent.Type.Hide, QEvent.Type.Resize)


class MainWindow(QMainWindow):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._may_close = False
        self.theme = theme
        self.editor = Editor(self)
        self.run = Run(self.editor, self)
        self.files = Files(self.editor, self.run, self)

        self.layers = Palette(theme)
        self.canvas = Canvas(self.editor, self.run, theme)
        self.toast = Toast(self.canvas, theme)
        self.plots = PlotStrip(self.run, theme)
        self.inspector = Inspector(self.editor, self.run, theme)
        self.code = CodePanel(self.editor, theme)
        self.tabs = QTabWidget()
        self.tabs.addTab(self.inspector, "Inspect")
        self.tabs.addTab(self.code, "Code")
        self.status = StatusBar(self.editor, self.run, theme)
        actions = Actions(self, self.editor, self.run, self.files, self.canvas)
        self.devices = actions.devices
        self.toolbar = Toolbar(self.editor, actions, theme)

        self._lay_out()
        self._wire(actions)
        self._show_title()
        self.canvas.setFocus()

    def _lay_out(self) -> None:
        across, down = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
        building = _split(across, (self.layers, 180, False), (self.canvas, 1000, True))
        left = _split(down, (building, 630, True), (self.plots, 270, True))
        centre = QWidget()
        column = QVBoxLayout(centre)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self.toolbar)
        column.addWidget(rule())
        column.addWidget(_split(across, (left, 1200, True), (self.tabs, 400, True)), 1)
        self.setCentralWidget(centre)
        self.setStatusBar(self.status)

    def _wire(self, actions: Actions) -> None:
        add(actions.edit_menu, "&Find Layer", self.layers.search, "Ctrl+F")
        actions.add_panel("&Layers", self.layers, "Ctrl+1")
        actions.add_panel("&Plots", self.plots, "Ctrl+2")
        actions.add_panel("Inspect and &Code", self.tabs, "Ctrl+3")
        self.layers.list.dragged.connect(self.canvas.preview)
        self.layers.list.dropped.connect(self.canvas.drop)
        self.layers.chosen.connect(self.canvas.place)
        for signal in (self.editor.refused, self.run.refused, self.files.announced):
            signal.connect(self.toast.say)
        self.editor.changed.connect(self.toast.hide)
        self.run.stopped.connect(self._show_stop)
        self.files.changed.connect(self._show_title)
        self.inspector.table.chosen.connect(self._watch)
        for view in (self.canvas, self.plots, self.inspector):
            view.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in _VISIBILITY_EVENTS:
            self._watch()
        return False

    def closeEvent(self, event: QCloseEvent) -> None:
        finish_typing()
        if self._may_close or not (self.files.modified or self.files.writing):
            self.devices.search.cancel()
            self.run.close()
        else:
            event.ignore()
            self.files.protect(self.close_without_asking)

    def close_without_asking(self) -> None:
        self._may_close = True
        # Deferred, since this is called from a dialog's click or in the middle of a reply.
        QTimer.singleShot(0, self, self.close)

    def _watch(self) -> None:
        if self.isMinimized() or not self.isVisible():
            self.run.watch(Request())
            return
        points = self.plots.points if self.plots.isVisible() else 0
        parameter = self.inspector.table.key if self.inspector.isVisible() else None
        self.run.watch(Request(points, thumbnails=True, parameter=parameter))

    def _show_title(self) -> None:
        self.setWindowTitle(f"{self.files.name}[*] — {NAME}")
        self.setWindowModified(self.files.modified)

    def _show_stop(self, reason: str) -> None:
        dialogs.tell(self, "Training has paused.", reason)


def _split(orientation: Qt.Orientation, *parts: tuple[QWidget, int, bool]) -> QSplitter:
    """Each part is a widget, its size in a large window, and whether it follows the window's."""
    splitter = QSplitter(orientation, childrenCollapsible=False, handleWidth=1)
    for index, (widget, _, stretch) in enumerate(parts):
        splitter.addWidget(widget)
        splitter.setStretchFactor(index, stretch)
    splitter.setSizes([size for _, size, _ in parts])
    return splitter
