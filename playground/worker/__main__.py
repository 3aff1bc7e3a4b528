"""The process that trains, or does a job: `python -m playground.worker`."""

import os
import signal
import sys
import threading
from queue import Empty, SimpleQueue
from typing import Any

from engine.kernels import sets
from playground.worker.jobs import run_job
from playground.worker.protocol import Compiling, Request, encode, read_messages
from playground.worker.server import Server


def _read(pipe: int, messages: SimpleQueue[Any]) -> None:
    for message in read_messages(pipe):
        messages.put(message)
    # The window has closed or was killed. The main thread may be deep in a long step.
    os._exit(0)


def main() -> None:
    # Ctrl-C in a terminal reaches the whole process group; it is the window's to act on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Replies get standard output to themselves, so that a stray print cannot corrupt them.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    # On Windows, a library that looks at standard input waits while a thread reads it.
    pipe = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    messages: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_read, args=(pipe, messages), daemon=True).start()

    def send(reply: object) -> None:
        replies.write(encode(reply))
        replies.flush()

    server, sets.on_compile = Server(send), lambda: send(Compiling())
    while True:
        try:
            message = messages.get(timeout=server.idle_seconds)
        except Empty:
            server.work()
            continue
        if isinstance(message, Request):
            server.receive(message)
        else:
            run_job(message, send)


if __name__ == "__main__":
    main()
