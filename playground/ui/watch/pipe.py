"""The window's end of the pipe to the script that started it."""

import threading
from contextlib import suppress
from typing import Any

from PySide6.QtCore import QObject, Qt
from PySide6.QtCore import Signal as QtSignal

from playground.app.events import Signal
from playground.worker.protocol import Request, encode, read_messages, write_all


class ScriptPipe(QObject):
    """A `Transport` over two file descriptors. A thread reads, as Qt cannot on Windows."""

    _arrived, _closed = QtSignal(object), QtSignal()

    def __init__(self, reading: int, writing: int) -> None:
        super().__init__()
        self.received, self.exited = Signal[Any](), Signal[str]()
        self.is_alive = True
        self._reading, self._writing = reading, writing
        self._arrived.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self._closed.connect(self._end, Qt.ConnectionType.QueuedConnection)

    def start(self) -> None:
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, message: Request) -> None:
        with suppress(OSError):  # The script has gone, which the reader reports.
            write_all(self._writing, encode(message))

    def _read(self) -> None:
        try:
            for message in read_messages(self._reading):
                self._arrived.emit(message)
        finally:
            self._closed.emit()

    def _deliver(self, message: object) -> None:
        self.received.emit(message)

    def _end(self) -> None:
        self.is_alive = False
        self.exited.emit("The script has ended.")
