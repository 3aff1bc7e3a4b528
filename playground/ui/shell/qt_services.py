"""Qt's implementations of what `app/` needs from a window: timers, file locks and dialogs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QLockFile, QObject, Qt, QTimer
from PySide6.QtWidgets import QWidget

from playground.api.results import ExportResult
from playground.app.dialogs import Question
from playground.interop.export.options import ExportOptions
from playground.ui.shell.export_dialogs import ExportDialog, VerificationDialog
from playground.ui.widgets import dialogs


def make_timer(parent: QObject, interval_ms: int, callback: Callable[[], object]) -> QTimer:
    """Make a single-shot timer. With `parent` bound, this is a `TimerFactory`."""
    timer = QTimer(parent, singleShot=True, interval=interval_ms)
    timer.setTimerType(Qt.TimerType.PreciseTimer)
    timer.timeout.connect(callback)
    return timer


def try_lock(path: Path) -> Callable[[], None] | None:
    """Take a lock file that lasts as long as this process. Returns the function that unlocks it."""
    lock = QLockFile(str(path))
    lock.setStaleLockTime(0)
    return lock.unlock if lock.tryLock(0) else None


class WindowDialogs:
    """The `Dialogs` of a window, as Qt message boxes and file dialogs."""

    def __init__(self, window: QWidget) -> None:
        self._window = window
        self.export_dialog = ExportDialog(window)
        self.export_dialog.chosen.connect(lambda *choices: self._after_options(*choices))
        self._after_options: Callable[..., None]

    def show_message(self, text: str, detail: str) -> None:
        dialogs.show_message(self._window, text, detail)

    def ask(self, question: Question) -> None:
        dialogs.ask_question(self._window, question)

    def choose_project(self, folder: Path, then: Callable[[Path], None]) -> None:
        dialogs.choose_project(self._window, folder, then)

    def choose_destination(self, suggestion: Path, then: Callable[[Path], None]) -> None:
        dialogs.choose_project_destination(self._window, suggestion, then)

    def choose_weights(self, folder: Path, then: Callable[[Path], None]) -> None:
        dialogs.choose_file(self._window, "Load Weights", folder, dialogs.WEIGHTS_FILTER, then)

    def choose_export(
        self, folder: Path, then: Callable[[ExportOptions, bool, Path], None]
    ) -> None:
        self._after_options = lambda options, verify: dialogs.choose_export_folder(
            self._window, folder, partial(then, options, verify)
        )
        self.export_dialog.open()

    def show_verification(self, export: ExportResult) -> None:
        VerificationDialog(export, self._window).show()
