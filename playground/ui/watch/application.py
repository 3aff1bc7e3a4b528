"""Starts the window on a script, or with `python -m` and an autosave's folder, on a capture."""

import subprocess
import sys
from pathlib import Path

from pyqtgraph.util.garbage_collector import GarbageCollector
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from playground.app.dialogs import Action
from playground.project.autosave import Autosave
from playground.ui.preferences import Preferences
from playground.ui.shell import application as shell
from playground.ui.theme.schemes import Theme
from playground.ui.watch.pipe import ScriptPipe
from playground.ui.watch.window import WatchWindow

_CHECK_MS = 500


def run(application: QApplication, title: str, reading: int, writing: int, ending: Path) -> int:
    """Show the window, and return the exit status once it is closed."""
    shell.set_up(application)
    pipe = ScriptPipe(reading, writing, ending)
    window = WatchWindow(
        title, pipe, Theme(), Preferences.for_user(), shell.autosave_folder(), _launch
    )
    window.error_reporter.install()
    shell.show(window, window.docks)
    # A collection that the pipe's thread set off would destroy widgets there, which crashes Qt.
    _collector = GarbageCollector()
    pipe.start()
    return application.exec()


def _launch(autosave: Path, on_failure: Action) -> None:
    """Open an ordinary window on an autosave, in a process that outlives this one."""
    command = [sys.executable, "-P", "-m", "playground.ui.watch.application", str(autosave)]
    child = subprocess.Popen(command)

    def check() -> None:
        if child.poll() is None:
            QTimer.singleShot(_CHECK_MS, check)
        elif child.returncode and autosave.exists():
            on_failure()

    check()


def _open_capture(folder: Path) -> int:
    window = shell.make_window()
    window.recovery.take_over(Autosave(folder))
    shell.show(window, window.docks)
    return QApplication.exec()


if __name__ == "__main__":
    sys.exit(_open_capture(Path(sys.argv[1])))
