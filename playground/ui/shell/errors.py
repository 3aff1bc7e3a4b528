"""What the window does about a bug in the app, and about a worker that does not answer."""

import logging
import sys
import traceback
from logging.handlers import RotatingFileHandler
from pathlib import Path
from types import TracebackType

import platformdirs
from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QApplication, QMessageBox, QWidget

from playground.app.controller import RunController
from playground.app.dialogs import Question
from playground.ui.widgets import dialogs
from playground.ui.widgets.worker_process import WorkerProcess

STOP_MS = 1200
_ADVICE = "Your network is kept, and it would be wise to save it now."

_log = logging.getLogger("playground")


def start_error_log() -> Path | None:
    """Log errors to a file in the user's log folder. Returns its path, or None without one."""
    try:
        folder = platformdirs.user_log_path(
            "network-playground", appauthor=False, ensure_exists=True
        )
    except OSError:
        return None
    handler = RotatingFileHandler(
        folder / "errors.log", maxBytes=10**6, backupCount=1, encoding="utf-8", delay=True
    )
    logging.basicConfig(
        format="%(asctime)s %(message)s", handlers=[handler, logging.StreamHandler()]
    )
    return folder / "errors.log"


class ErrorReporter(QObject):
    """Logs and shows unexpected exceptions. One that repeats, as in painting, is shown once."""

    reported = Signal()

    def __init__(self, run: RunController, window: QWidget, advice: str = _ADVICE) -> None:
        super().__init__(window)
        self._advice = advice
        self.tracebacks: list[str] = []
        self.log_file: Path | None = None
        self._window, self._is_showing = window, False
        run.connection.crashed.connect(self.report)

    def install(self) -> None:
        """Take over the process's uncaught exceptions, and log them to the user's file."""
        self.log_file, sys.excepthook = start_error_log(), self.excepthook

    def excepthook(
        self, kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        self.report("".join(traceback.format_exception(kind, error, trace)))

    def report(self, details: str) -> None:
        if details not in self.tracebacks:
            self.tracebacks.append(details)
            _log.error("%s", details)
            # Deferred, since it may come in the middle of painting or of a drop.
            QTimer.singleShot(0, self, lambda: self._show(details))

    def _show(self, details: str) -> None:
        self.reported.emit()
        if self._is_showing:
            return
        logged = f" The details are also in {self.log_file}." if self.log_file else ""
        advice = self._advice + logged
        box = dialogs.show_message(self._window, "Something unexpected went wrong.", advice)
        self._is_showing = True
        box.setDetailedText(details)
        copy = box.addButton("Copy Details", QMessageBox.ButtonRole.ActionRole)
        copy.clicked.connect(lambda: QApplication.clipboard().setText(details))
        box.finished.connect(lambda: setattr(self, "_is_showing", False))


class Watchdog(QObject):
    """Offers to end a worker that does not answer, since a step cannot be stopped half way."""

    def __init__(self, run: RunController, worker: WorkerProcess, window: QWidget) -> None:
        super().__init__(window)
        self._worker, self._window = worker, window
        self._box: QMessageBox | None = None
        self._timer = QTimer(self, singleShot=True, interval=STOP_MS)
        self._timer.timeout.connect(
            # A first compile takes seconds, and the status bar explains it.
            lambda: self._timer.start() if run.connection.is_compiling else self.offer_to_stop()
        )
        run.pause_requested.connect(self._timer.start)
        run.updated.connect(self._dismiss)

    def offer_to_stop(self) -> None:
        if self._box is None:
            detail = (
                "It is in a long step, or it has hung. Stopping it goes back to the last autosave."
            )
            answers = {"Stop Now": self._worker.kill}
            question = Question("Training is not answering.", detail, answers, "Wait")
            self._box = dialogs.ask_question(self._window, question)
            self._box.finished.connect(lambda: setattr(self, "_box", None))

    def _dismiss(self) -> None:
        self._timer.stop()
        if self._box:
            self._box.reject()
