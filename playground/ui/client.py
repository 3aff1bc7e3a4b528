"""The window's end of the pipe to a child process."""

import os
import sys

from PySide6.QtCore import QObject, QProcess, QProcessEnvironment, Signal

from playground.worker.jobs import Job
from playground.worker.messages import Command, Decoder, encode

_GRACE_MS = 1500


class WorkerClient(QObject):
    """Sending never blocks: `QProcess` keeps what the child has not read yet."""

    replied = Signal(object)
    died = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._decoder = Decoder()
        self._process = QProcess(self)
        self._process.setProgram(sys.executable)
        # -P keeps a user's own engine.py in the working directory from shadowing ours.
        self._process.setArguments(["-P", "-m", "playground.worker"])
        self._process.setProcessEnvironment(_environment())
        self._process.setProcessChannelMode(QProcess.ProcessChannelMode.ForwardedErrorChannel)
        self._process.readyReadStandardOutput.connect(self._read)
        self._process.finished.connect(self.died)
        self._process.errorOccurred.connect(self._on_error)

    @property
    def alive(self) -> bool:
        return self._process.state() != QProcess.ProcessState.NotRunning

    @property
    def pid(self) -> int:
        if not self.alive:
            # Qt answers 0, which a signal takes to mean the sender's whole process group.
            raise ProcessLookupError("the training process is not running")
        return self._process.processId()

    def start(self) -> None:
        self._decoder = Decoder()
        self._process.start()

    def send(self, command: Command | Job) -> None:
        self._process.write(encode(command))

    def stop(self, at_once: bool = False) -> None:
        """End the child for good, by force if it is deep in a long step."""
        self._process.blockSignals(True)
        self._process.closeWriteChannel()
        if self.alive and not self._process.waitForFinished(0 if at_once else _GRACE_MS):
            self._process.kill()
            self._process.waitForFinished()

    def kill(self) -> None:
        """`died` follows."""
        self._process.kill()

    @property
    def was_killed(self) -> bool:
        return self._process.exitStatus() == QProcess.ExitStatus.CrashExit

    def _read(self) -> None:
        for reply in self._decoder.feed(bytes(self._process.readAllStandardOutput().data())):
            self.replied.emit(reply)

    def _on_error(self, error: QProcess.ProcessError) -> None:
        # After every other fatal error, `finished` follows.
        if error == QProcess.ProcessError.FailedToStart:
            self.died.emit()


def _environment() -> QProcessEnvironment:
    """Leaves one core for the window, unless the user has chosen a thread count."""
    environment = QProcessEnvironment.systemEnvironment()
    if not environment.contains("OMP_NUM_THREADS"):
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        environment.insert("OMP_NUM_THREADS", str(max(1, cores - 1)))
    return environment
