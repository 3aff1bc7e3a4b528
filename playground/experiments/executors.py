"""Where trials train: in processes on this machine, or on a Dask cluster."""

import logging
import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context, parent_process
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from playground.errors import UserError

T = TypeVar("T")
CONNECT_SECONDS, WORKER_SECONDS = 10, 60


class LocalProcesses(Executor):
    """Runs calls in child processes, of which a death fails only the call that it was running.

    In a `ProcessPoolExecutor` it would fail them all, and a call cannot be stopped. A child ends
    with its parent, even if that is killed.
    """

    def __init__(self, count: int) -> None:
        self._threads = ThreadPoolExecutor(count, "trials")
        self._children: dict[int, _Child] = {}
        """The process that each thread talks to."""
        self._lock, self._is_closed = threading.Lock(), False

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return self._threads.submit(self._call, partial(fn, *args, **kwargs))

    def _call(self, function: Callable[[], T]) -> T:
        with self._lock:
            if self._is_closed:
                raise BrokenExecutor("It was stopped.")
            child = self._children.get(thread := threading.get_ident())
            if child is None or not child.process.is_alive():
                child = self._children[thread] = _Child()
        return child.call(function)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """End the processes. With `cancel_futures`, calls that are under way end too."""
        self._threads.shutdown(wait=not cancel_futures, cancel_futures=cancel_futures)
        with self._lock:
            self._is_closed = True
            for child in self._children.values():
                child.process.kill()
        self._threads.shutdown()
        for child in self._children.values():
            child.process.join()


class _Child:
    def __init__(self) -> None:
        context = get_context("spawn")  # A fork would inherit locks that other threads hold.
        self._pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()

    def call(self, function: Callable[[], T]) -> T:
        try:
            self._pipe.send(function)
            result, error = self._pipe.recv()
        except (EOFError, OSError):
            self.process.kill()
            self.process.join()
            raise BrokenExecutor("Its process died, perhaps for lack of memory.") from None
        if error:
            raise error
        return result  # type: ignore[no-any-return]


def _serve(pipe: Connection) -> None:
    # Ctrl-C in a terminal reaches the whole process group; it is the parent's to act on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    while True:
        try:
            function = pipe.recv()
            try:
                reply: tuple[object, Exception | None] = function(), None
            except Exception as error:
                reply = None, error
            pipe.send(reply)
        except (EOFError, OSError):
            return


def _exit_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(0)


@contextmanager
def dask_cluster(address: str) -> Iterator[tuple[Executor, int]]:
    """Connect to a Dask scheduler. Yields an executor, and the number of workers."""
    try:
        from distributed import Client
        from distributed.comm.addressing import resolve_address
    except ImportError:
        raise UserError(
            "--scheduler needs Dask. In the project's folder, run: pip install '.[dask]'"
        ) from None
    # It would log a traceback for each failure that is reported here in a sentence.
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        resolve_address(address)  # A client that fails on a malformed one hangs as it is deleted.
        client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot reach a Dask scheduler at {address}. {error}") from None
    with client, warnings.catch_warnings():
        # A slice carries its weights on purpose: a worker that dies then takes nothing with it.
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise UserError(f"The Dask scheduler at {address} has no workers.") from None
        yield client.get_executor(pure=False), len(client.nthreads())
