"""The window's end of the pipe to the script that started it."""

import pickle
import shutil
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Qt
from PySide6.QtCore import Signal as QtSignal

from playground.app.events import Signal
from playground.attach.server import Ending, ScriptFrame
from playground.worker.protocol import Request, encode, read_messages, write_all


class ScriptPipe(QObject):
    """A `ScriptTransport` over two file descriptors. A thread reads, as Qt cannot on Windows."""

    _arrived, _closed = QtSignal(object), QtSignal()

    def __init__(self, reading: int, writing: int, ending: Path) -> None:
        super().__init__()
        self.received, self.exited = Signal[Any](), Signal[str]()
        self.pushed, self.is_alive = Signal[ScriptFrame](), True
        self._reading, self._writing, self._ending = reading, writing, ending
        self._arrived.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self._closed.connect(self._end, Qt.ConnectionType.QueuedConnection)

    def start(self) -> None:
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, message: Request) -> None:
        with suppress(OSError):  # The script has gone, which the reader reports.
            write_all(self._writing, encode(message))

    def read_ending(self) -> Ending | None:
        try:
            # Pickle is safe here: the script's process made this folder, for its user alone.
            return pickle.loads(self._ending.read_bytes())  # type: ignore[no-any-return]
        except OSError:
            return None
        finally:
            shutil.rmtree(self._ending.parent, ignore_errors=True)

    def _read(self) -> None:
        try:
            for message in read_messages(self._reading):
                self._arrived.emit(message)
        finally:
            self._closed.emit()

    def _deliver(self, message: Any) -> None:
        (self.pushed if isinstance(message, ScriptFrame) else self.received).emit(message)

    def _end(self) -> None:
        self.is_alive = False
        self.exited.emit("The script has ended.")
