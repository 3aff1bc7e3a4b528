"""Signals and timers for code that may not import Qt."""

import sys
from collections.abc import Callable
from typing import Generic, Protocol, TypeVarTuple

Args = TypeVarTuple("Args")


class Signal(Generic[*Args]):
    """A list of callbacks, used like a Qt signal. `Signal[str]` passes each of them a string.

    As in Qt, a callback's exception goes to `sys.excepthook`, and the other callbacks still run.
    Unlike Qt, it never disconnects: connect only objects that last as long as the signal's owner.
    """

    def __init__(self) -> None:
        self._callbacks: list[Callable[[*Args], object]] = []

    def connect(self, callback: Callable[[*Args], object], /) -> None:
        self._callbacks.append(callback)

    def emit(self, *args: *Args) -> None:
        for callback in tuple(self._callbacks):
            try:
                callback(*args)
            except Exception as error:
                sys.excepthook(type(error), error, error.__traceback__)


class Connectable(Protocol):
    """A `Signal` or a Qt signal, to which a callback with no arguments can be connected."""

    def connect(self, callback: Callable[[], object], /) -> object: ...


class Timer(Protocol):
    """The part of a single-shot `QTimer` that the app's logic needs."""

    def start(self) -> None: ...
    def stop(self) -> None: ...
    def isActive(self) -> bool: ...


TimerFactory = Callable[[int, Callable[[], object]], Timer]
"""Makes a timer from its interval in milliseconds and the function to call when it runs out."""
