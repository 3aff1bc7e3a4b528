"""Starts the application."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import platformdirs
from PySide6.QtCore import QMessageLogContext, QSize, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from playground.app.files import FileController
from playground.errors import EXIT_USER_ERROR, NO_WINDOW_ADVICE
from playground.ui.help.about import APP_NAME
from playground.ui.preferences import Preferences
from playground.ui.shell import errors
from playground.ui.shell.window import MainWindow
from playground.ui.theme import style
from playground.ui.theme.schemes import Theme

FIRST_EXAMPLE = "lenet-fashion"
_SIZE = QSize(1600, 1000)


def open_window(project: str | Callable[[FileController], object] | None) -> MainWindow:
    """Create the application and show its window: on a file, an example or what a call opens."""
    # Python's own handler would not run while Qt waits for events, and Ctrl+C would do nothing.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    create_application()
    autosaves = platformdirs.user_state_path("network-playground", appauthor=False) / "recovery"
    window = MainWindow(Theme(), Preferences.for_user(), autosaves)
    window.error_reporter.log_file = errors.start_error_log()
    sys.excepthook = window.error_reporter.excepthook
    if callable(project):
        project(window.files)
    else:
        window.files.load(project or FIRST_EXAMPLE)
    # The size leaves out the title bar and frame, which need some of the screen too.
    window.resize(_SIZE.boundedTo(window.screen().availableSize() * 0.95))
    if window.docks.restore_geometry() or window.size() == _SIZE:
        window.show()
    else:
        window.showMaximized()
    window.tour.start_if_new()
    return window


def run(window: MainWindow, *, offers_recovery: bool = True) -> int:
    """Run the event loop until the window is closed. Returns the exit status."""
    if offers_recovery:
        window.recovery.offer()
    return QApplication.exec()


def create_application() -> QApplication:
    with _explaining_abort():
        application = QApplication(sys.argv[:1])
    application.setApplicationName(APP_NAME)
    application.setWindowIcon(style.application_icon())
    style.apply(application, Theme())
    return application


@contextmanager
def _explaining_abort() -> Iterator[None]:
    """Qt aborts if it cannot use the display. Print the cause, which is its first message."""
    messages: list[str] = []

    def handler(kind: QtMsgType, context: QMessageLogContext, text: str) -> None:
        if kind == QtMsgType.QtDebugMsg:
            print(text, file=sys.stderr)
            return
        messages.append(text)
        if kind == QtMsgType.QtFatalMsg:
            cause = " ".join(messages[0].split()).rstrip(".")
            message = f"playground: The window cannot open: {cause}. {NO_WINDOW_ADVICE}"
            print(message, file=sys.stderr, flush=True)
            # No exception can cross Qt's frames, and it aborts as soon as this returns.
            os._exit(EXIT_USER_ERROR)

    previous = qInstallMessageHandler(handler)
    try:
        yield
    finally:
        qInstallMessageHandler(previous)
        for text in messages:
            print(text, file=sys.stderr)
