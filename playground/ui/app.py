"""Starts the application."""

import signal
import sys

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QApplication

from playground.ui import style
from playground.ui.about import NAME
from playground.ui.theme import DARK
from playground.ui.window import MainWindow

FIRST_EXAMPLE = "lenet-fashion"
_SIZE = QSize(1600, 1000)


def run(project: str | None) -> int:
    """Show a project file or an example until the window is closed. Returns the exit status."""
    # Python's own handler would not run while Qt waits for events, and Ctrl+C would do nothing.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    application = create_application()
    window = MainWindow(DARK)
    window.files.load(project or FIRST_EXAMPLE)
    # The size leaves out the title bar and frame, which need some of the screen too.
    window.resize(_SIZE.boundedTo(window.screen().availableSize() * 0.95))
    if window.size() == _SIZE:
        window.show()
    else:
        window.showMaximized()
    return application.exec()


def create_application() -> QApplication:
    application = QApplication(sys.argv[:1])
    application.setApplicationName(NAME)
    application.setWindowIcon(style.icon("playground"))
    style.apply(application, DARK)
    return application
