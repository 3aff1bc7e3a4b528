"""Running a job in a short-lived child process, so that the window never waits for it."""

from PySide6.QtCore import QObject, Signal

from playground.ui.widgets.worker_process import WorkerProcess
from playground.worker.jobs import Job, JobProgress
from playground.worker.protocol import Compiling, Failure


class JobRunner(QObject):
    """Runs one job at a time. Starting another cancels the last."""

    finished = Signal(object)
    failed = Signal(str)
    progressed = Signal(str, float)
    """What the job is doing, and the fraction that is done."""
    ended = Signal()
    """The job has ended in any way. This comes before `finished` and `failed`."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._process: WorkerProcess | None = None

    @property
    def is_busy(self) -> bool:
        return self._process is not None

    def start(self, job: Job, activity: str = "Working") -> None:
        self._stop()
        self.progressed.emit(activity, 0)
        self._process = WorkerProcess(self)
        self._process.received.connect(self._on_reply)
        self._process.exited.connect(self._on_exit)
        self._process.start()
        if self._process is not None:  # It may have failed to start.
            self._process.send(job)

    def cancel(self) -> None:
        if self.is_busy:
            self._stop()
            self.ended.emit()

    def _stop(self) -> None:
        if self._process is not None:
            process, self._process = self._process, None
            process.close(at_once=True)
            process.deleteLater()

    def _on_reply(self, reply: object) -> None:
        if isinstance(reply, Compiling):
            reply = JobProgress("Compiling faster kernels, only once", 0)
        if isinstance(reply, JobProgress):
            self.progressed.emit(reply.activity, reply.fraction)
            return
        self.cancel()
        if isinstance(reply, Failure):
            self.failed.emit(reply.message)
        else:
            self.finished.emit(reply)

    def _on_exit(self, reason: str) -> None:
        self._on_reply(Failure("The process that was doing this ended unexpectedly."))
