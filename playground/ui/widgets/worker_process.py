"""A worker process, and the pipe to it."""

import sys
from contextlib import suppress
from typing import Any

import psutil
from PySide6.QtCore import QObject, QProcess, QProcessEnvironment

from engine.threads import core_count
from playground.app.events import Signal
from playground.worker.jobs import Job
from playground.worker.protocol import Decoder, Request, encode

_GRACE_MS = 1500


class WorkerProcess(QObject):
    """A `Transport` to a child process. Sending never blocks, because `QProcess` buffers."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.received, self.exited = Signal[Any](), Signal[str]()
        self._decoder, self._was_stopped = Decoder(), False
        self._process = QProcess(self)
        self._process.setProgram(sys.executable)
        # -P keeps a user's own engine.py in the working directory from shadowing ours.
        self._process.setArguments(["-P", "-m", "playground.worker"])
        self._process.setProcessEnvironment(_environment())
        self._process.setProcessChannelMode(QProcess.ProcessChannelMode.ForwardedErrorChannel)
        self._process.readyReadStandardOutput.connect(self._read)
        self._process.finished.connect(self._on_exit)
        self._process.errorOccurred.connect(self._on_error)

    @property
    def is_alive(self) -> bool:
        return self._process.state() != QProcess.ProcessState.NotRunning

    @property
    def pid(self) -> int:
        if not self.is_alive:
            # Qt answers 0, which a signal takes to mean the sender's whole process group.
            raise ProcessLookupError("the training process is not running")
        return self._process.processId()

    def start(self) -> None:
        self._decoder, self._was_stopped = Decoder(), False
        self._process.start()

    def send(self, message: Request | Job) -> None:
        self._process.write(encode(message))

    def close(self, at_once: bool = False) -> None:
        """End the process for good, by force if it is in a long step. `exited` is not emitted."""
        self._process.blockSignals(True)
        if at_once and self.is_alive:
            _kill_descendants(self.pid)
        self._process.closeWriteChannel()
        if self.is_alive and not self._process.waitForFinished(0 if at_once else _GRACE_MS):
            self._process.kill()
            self._process.waitForFinished()

    def kill(self) -> None:
        """Stop a process that does not answer. `exited` follows."""
        self._was_stopped = True
        self._process.kill()

    def _read(self) -> None:
        for message in self._decoder.feed(bytes(self._process.readAllStandardOutput().data())):
            self.received.emit(message)

    def _on_exit(self) -> None:
        if self._was_stopped:
            self.exited.emit("It was stopped.")
        elif self._process.exitStatus() == QProcess.ExitStatus.CrashExit:
            self.exited.emit("It was killed, perhaps for lack of memory.")
        else:
            self.exited.emit("It failed.")

    def _on_error(self, error: QProcess.ProcessError) -> None:
        # After every other fatal error, `finished` follows.
        if error == QProcess.ProcessError.FailedToStart:
            self._on_exit()


def _kill_descendants(pid: int) -> None:
    """End what a job has started, such as the data loaders of a script that is being imported."""
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True) if pid else ():
            with suppress(psutil.Error):
                child.kill()


def _environment() -> QProcessEnvironment:
    """The worker's environment. It leaves one core for the window, unless the user has chosen."""
    environment = QProcessEnvironment.systemEnvironment()
    if not environment.contains("OMP_NUM_THREADS"):
        environment.insert("OMP_NUM_THREADS", str(max(1, core_count() - 1)))
    return environment
