"""Running a job in a short-lived child process, so that the window never waits for it."""

from PySide6.QtCore import QObject, Signal

from playground.ui.widgets.worker_process import WorkerProcess
from playground.worker.jobs import Job, JobProgress
from playground.worker.protocol import Failure


class JobRunner(QObject):
    """One job at a time: starting another cancels the last."""

    finished = Signal(object)
    failed = Signal(str)
    progressed = Signal(str, float)
    """What is being done, and the share of it that is."""
    ended = Signal()
    """However it ended. It comes before `finished` and `failed`."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._client: WorkerProcess | None = None

    @property
    def is_busy(self) -> bool:
        return self._client is not None

    def start(self, job: Job, doing: str = "Working") -> None:
        self._stop()
        self.progressed.emit(doing, 0)
        self._client = WorkerProcess(self)
        self._client.received.connect(self._on_reply)
        self._client.exited.connect(self._on_death)
        self._client.start()
        if self._client is not None:  # It may have failed to start.
            self._client.send(job)

    def cancel(self) -> None:
        if self.is_busy:
            self._stop()
            self.ended.emit()

    def _stop(self) -> None:
        if self._client is not None:
            client, self._client = self._client, None
            client.close(at_once=True)
            client.deleteLater()

    def _on_reply(self, reply: object) -> None:
        if isinstance(reply, JobProgress):
            self.progressed.emit(reply.activity, reply.fraction)
            return
        self.cancel()
        if isinstance(reply, Failure):
            self.failed.emit(reply.message)
        else:
            self.finished.emit(reply)

    def _on_death(self, reason: str) -> None:
        self._on_reply(Failure("The process that was doing this ended unexpectedly."))
