"""The messages between the window and `python -m playground.worker`, over its standard streams.

The window sends a `Request` to call a method of `Project` or `Server`, and gets exactly one `Reply`
with the same id. What happens during training comes back as notices in the `Frame` that answers the
next poll. The worker speaks first only to say `Compiling`. It exits when its standard input closes.
"""

import os
import pickle
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from playground.model.document import Document
from playground.probes.snapshot import Snapshot


@dataclass(frozen=True)
class Request:
    """A call of a method in the worker. Ids increase in the order of sending."""

    id: int
    method: Callable[..., Any]
    """The unbound method, such as `Project.seek`. It is pickled by its name."""
    args: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Reply:
    """The outcome of the request with this id: what its method returned, or a `Failure`."""

    id: int
    result: Any = None


class Compiling:
    """The worker is compiling a kernel, and will answer nothing for a few seconds."""


@dataclass(frozen=True)
class Failure:
    """An error in the worker, with a message for the user."""

    message: str
    salvaged: Document | None = None
    """The document of a project file that could not be opened whole."""
    traceback: str = ""
    """Set if the cause is a bug in the app."""


@dataclass(frozen=True)
class Cancelled(Failure):
    """The request was cancelled by the user, or a later request made it pointless."""

    message: str = "Cancelled."


class TrainingFailure(Failure):
    """A notice that an error, such as divergence, has stopped training."""


@dataclass(frozen=True)
class Paused:
    """A notice that a breakpoint or early stopping has paused training."""

    reason: str


@dataclass(frozen=True)
class NewRun:
    """A notice that a run has started beside the one that was open."""

    reason: str
    """Empty if the user asked for the run."""
    is_reset: bool
    dropped: int
    """The number of short runs that were deleted to make room."""


Notice = Paused | NewRun | Failure


@dataclass(frozen=True)
class Frame:
    """The result of a poll: the worker's state, and what has happened since the last poll."""

    snapshot: Snapshot
    is_running: bool
    is_working: bool
    """Whether a task that other requests wait for is under way."""
    documents: tuple[Document, Document] | None
    """The documents at the step that is shown and at the run's end, if either has changed."""
    notices: tuple[Notice, ...]


_LENGTH = struct.Struct("!Q")


def encode(message: object) -> bytes:
    """A message as bytes, preceded by their length."""
    # Pickle is safe here: each end reads only what the other end of our own pipe wrote.
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return _LENGTH.pack(len(body)) + body


class Decoder:
    """Turns a stream, arriving in pieces of any size, back into messages."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[Any]:
        """Add bytes from the stream, and return the messages that they complete."""
        self._buffer += data
        messages = []
        while len(self._buffer) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(self._buffer)[0]
            if len(self._buffer) < end:
                break
            messages.append(pickle.loads(self._buffer[_LENGTH.size : end]))
            del self._buffer[:end]
        return messages


def read_messages(pipe: int) -> Iterator[Any]:
    """Yield the messages from a file descriptor, until its other end is closed."""
    decoder = Decoder()
    while data := os.read(pipe, 1 << 16):
        yield from decoder.feed(data)


def write_all(pipe: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(pipe, rest) :]
