"""Starts the window as a child of the watched script, and keeps the pipe to it.

Threads do all the reading and writing, so the script's own thread never blocks on the pipe.
"""

import _thread
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, cast

from playground.attach.server import Ending, ScriptServer
from playground.attach.watcher import Watcher
from playground.errors import NO_WATCH_WINDOW_ADVICE, UserError, require_display
from playground.worker.protocol import Request, encode, read_messages, write_all

_COMMAND = sys.executable, "-P", "-m", "playground.ui.watch"
_START_SECONDS = 5
"""How long to wait for word that the window can open. After that, the script starts regardless."""
_OWN_GROUP_FLAGS = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)

_windows: dict[Watcher, tuple["_Window", ScriptServer]] = {}


def open_window(watcher: Watcher) -> None:
    """Open the window on a script that is about to start. Raises `UserError` without a display."""
    require_display(NO_WATCH_WINDOW_ADVICE)
    window = _Window(watcher.title)
    server = ScriptServer(watcher, window.inbox, window.send)
    _windows[watcher], watcher.between_steps = (window, server), server.between_steps


def finish(watcher: Watcher, error: BaseException | None = None) -> None:
    """Leave the script's last state to the window, without waiting for it to be read."""
    if watcher in _windows:
        (window, server), watcher.between_steps = _windows.pop(watcher), None
        if window.is_open:
            window.leave(server.end(error))
        window.hang_up()


class _Window:
    """The window's process. It outlives the watching, so it holds nothing of the script's."""

    def __init__(self, title: str) -> None:
        # The pipe holds too little for the last state, and the script must not wait to be read.
        self._ending = Path(tempfile.mkdtemp(prefix="playground-watch-"), "ending")
        # It has none of the script's streams, and an interrupt of the script does not reach it.
        self._process = subprocess.Popen(
            [*_COMMAND, self._ending, title],
            bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            start_new_session=True, creationflags=_OWN_GROUP_FLAGS,
        )  # fmt: skip
        streams = self._process.stdin, self._process.stdout, self._process.stderr
        self._to_window, self._from_window, self._errors = cast(tuple[IO[bytes], ...], streams)
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        self.inbox: SimpleQueue[Request | None] = SimpleQueue()
        self._has_started, self._failure, self.is_open = threading.Event(), "", True
        # `threading` does not list these, so a script that joins all its threads still ends.
        for work in (self._read, self._write):
            _thread.start_new_thread(work, ())
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._disown)
        self._has_started.wait(_START_SECONDS)
        if self._failure:
            raise UserError(self._failure)

    def send(self, message: object) -> None:
        self._outbox.put(encode(message))

    def leave(self, ending: Ending) -> None:
        # The window removes the folder when it closes, and no failure may change how a script ends.
        with suppress(Exception):
            with (partial := self._ending.with_suffix(".part")).open("wb") as file:
                pickle.dump(ending, file, pickle.HIGHEST_PROTOCOL)
            partial.replace(self._ending)

    def hang_up(self) -> None:
        self._outbox.put(None)

    def _read(self) -> None:
        """Take the one byte by which the window says that it has a display, and then requests."""
        # Whatever goes wrong here, the script must be let go, and hear nothing of it.
        with self._from_window, suppress(Exception):
            with self._errors:
                if not self._from_window.read(1):
                    self._failure = _explain(self._errors.read())
                    shutil.rmtree(self._ending.parent, ignore_errors=True)
            self._has_started.set()
            for request in read_messages(self._from_window.fileno()):
                self.inbox.put(request)
        self.is_open = False
        self.inbox.put(None)
        self.hang_up()
        shutil.rmtree(self._ending.parent, ignore_errors=True)
        self._process.wait()

    def _write(self) -> None:
        if sys.platform != "win32":  # A script may have made this signal fatal again.
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGPIPE})
        with self._to_window, suppress(OSError):
            while message := self._outbox.get():
                write_all(self._to_window.fileno(), message)

    def _disown(self) -> None:
        """Let go in a forked child, such as a loader's worker, which may outlive the script."""
        self.is_open = False
        self.inbox.put(None)
        self._to_window.close()
        self._from_window.close()


def _explain(errors: bytes) -> str:
    last = errors.decode(errors="replace").strip().rpartition("\n")[2].strip()
    if last.endswith(NO_WATCH_WINDOW_ADVICE):
        return last.removeprefix("playground: ")
    return f"The window cannot open: {last.rstrip('.') or 'it ended'}. {NO_WATCH_WINDOW_ADVICE}"
