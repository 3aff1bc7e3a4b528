"""Letting a long command stop at a point where its work can be saved."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event


@contextmanager
def catching_interrupt() -> Iterator[Event]:
    """Ctrl-C, `kill` or a closed terminal sets an event, so that work can be saved.

    A second Ctrl-C or `kill` ends the process at once. A second hang-up does not, because a
    terminal that closes may well send two.
    """

    def restore(*numbers: signal.Signals) -> None:
        for number in numbers:
            signal.signal(number, previous[number])

    def on_signal(*_: object) -> None:
        interrupted.set()
        restore(*urgent)

    interrupted, urgent = Event(), (signal.SIGINT, signal.SIGTERM)
    previous = {number: signal.signal(number, on_signal) for number in urgent}
    # Under nohup it is ignored, and the run is meant to go on.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        previous[signal.SIGHUP] = signal.signal(signal.SIGHUP, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        restore(*previous)
