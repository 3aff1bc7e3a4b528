"""The window's end of the protocol: numbered requests, and the callbacks that wait for replies."""

from collections.abc import Callable
from itertools import count
from typing import Any, Protocol

from playground.app.events import Signal
from playground.worker.protocol import Compiling, Failure, Reply, Request


class Transport(Protocol):
    """A worker process. The window's is a `QProcess`; tests use a `Server` in their own process."""

    received: Signal[Any]
    exited: Signal[str]
    """The process has ended without being asked to. The argument says how, in a sentence."""

    @property
    def is_alive(self) -> bool: ...
    def start(self) -> None: ...
    def send(self, message: Request) -> None: ...


class Connection:
    """Gives each request an id, and calls back when the reply with that id arrives.

    If the worker exits, the requests that it has not answered are forgotten.
    """

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.crashed = Signal[str]()
        """A request has hit a bug in the worker. The argument is the traceback."""
        self.is_compiling, self.compiling_changed = False, Signal[()]()
        """Whether the last word from the worker was that it is compiling a kernel."""
        self._ids = count(1)
        self._pending: dict[int, tuple[Callable[[Any], object], Callable[[Failure], object]]] = {}
        transport.received.connect(self._on_reply)
        transport.exited.connect(lambda _: self._pending.clear())
        transport.exited.connect(lambda _: self._set_compiling(False))

    def start(self) -> None:
        self._pending.clear()
        self.transport.start()

    def send(
        self,
        method: Callable[..., object],
        args: tuple[object, ...],
        on_result: Callable[[Any], object],
        on_failure: Callable[[Failure], object],
    ) -> int:
        """Send a request, and return its id."""
        request = Request(next(self._ids), method, args)
        self._pending[request.id] = on_result, on_failure
        self.transport.send(request)
        return request.id

    def is_pending(self, id: int) -> bool:
        return id in self._pending

    def has_finished_through(self, id: int) -> bool:
        """Whether the request with this id and every earlier one has had its reply."""
        return all(pending > id for pending in self._pending)

    def _set_compiling(self, is_compiling: bool) -> None:
        if is_compiling != self.is_compiling:
            self.is_compiling = is_compiling
            self.compiling_changed.emit()

    def _on_reply(self, reply: Reply | Compiling) -> None:
        self._set_compiling(isinstance(reply, Compiling))
        if isinstance(reply, Compiling):
            return
        on_result, on_failure = self._pending.pop(reply.id)
        if not isinstance(reply.result, Failure):
            on_result(reply.result)
            return
        if reply.result.traceback:
            self.crashed.emit(reply.result.traceback)
        on_failure(reply.result)
