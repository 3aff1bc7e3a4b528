"""Starts the application."""

import signal
from collections.abc import Callable
from pathlib import Path

import platformdirs
from PySide6.QtCore import QSize
from PySide6.QtWidgets import QApplication, QMainWindow

from playground.app.files import FileController
from playground.errors import NO_WINDOW_ADVICE
from playground.lessons.format import is_lesson
from playground.ui.help.about import APP_NAME
from playground.ui.preferences import Preferences
from playground.ui.shell.docks import DockManager
from playground.ui.shell.window import MainWindow
from playground.ui.startup import start_qt
from playground.ui.theme import style
from playground.ui.theme.schemes import Theme

FIRST_EXAMPLE = "lenet-fashion"
_SIZE = QSize(1600, 1000)


def open_window(project: str | Callable[[FileController], object] | None) -> MainWindow:
    """Create the application and show its window: on a file, an example or what a call opens."""
    window = make_window()
    if callable(project):
        project(window.files)
    elif project and is_lesson(project):
        window.lessons.open(Path(project))
    else:
        window.files.load(project or FIRST_EXAMPLE)
    show(window, window.docks)
    if not window.lessons.lesson:
        window.tour.start_if_new()
    return window


def make_window() -> MainWindow:
    """Create the application and an empty window, with the user's preferences and autosaves."""
    # Python's own handler would not run while Qt waits for events, and Ctrl+C would do nothing.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    create_application()
    window = MainWindow(Theme(), Preferences.for_user(), autosave_folder())
    window.error_reporter.install()
    window.presenter.restore_scale()
    return window


def autosave_folder() -> Path:
    return platformdirs.user_state_path("network-playground", appauthor=False) / "recovery"


def show(window: QMainWindow, docks: DockManager) -> None:
    # The size leaves out the title bar and frame, which need some of the screen too.
    window.resize(_SIZE.boundedTo(window.screen().availableSize() * 0.95))
    if docks.restore_geometry() or window.size() == _SIZE:
        window.show()
    else:
        window.showMaximized()


def run(window: MainWindow, *, offers_recovery: bool = True) -> int:
    """Run the event loop until the window is closed. Returns the exit status."""
    if offers_recovery:
        window.recovery.offer()
    return QApplication.exec()


def create_application() -> QApplication:
    set_up(application := start_qt(NO_WINDOW_ADVICE))
    return application


def set_up(application: QApplication) -> None:
    application.setApplicationName(APP_NAME)
    application.setWindowIcon(style.application_icon())
    style.apply(application, Theme())
