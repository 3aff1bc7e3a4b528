"""Threads that share the parts of a compiled loop, and need the interpreter's lock only to sleep.

The caller posts a job on a board in shared memory. Each thread takes parts from its own stretch
first, so that from one kernel to the next it meets data that is in its own cache, and then helps
the others. The caller never waits for a thread to arrive, so a busy machine costs it little.

Between jobs a thread spins, since waking it would take longer than most kernels do. After about a
millisecond without work it sleeps.
"""

import atexit
import ctypes
import os
import sys
import threading
from typing import Any

import numpy as np
from llvmlite import ir

from engine.kernels.compiled.tracing import (
    FEATURES,
    INT,
    INT32,
    Floats,
    Ints,
    Symbol,
    builder,
    call,
    convert,
    helper,
    inline,
)

MAX_THREADS = 64

# Places on the board. Those that different threads write are a pair of cache lines apart.
_JOB, _TASK, _ARGUMENTS, _COUNT, _STEP, _THREADS, _SCRATCH, _SCRATCH_SIZE, _YIELD = range(9)
_CALLERS, _JOBS_SO_FAR, _HELPERS, _NEXT_PART, _SPACING = 16, 17, 32, 48, 16

_SPINS_PER_YIELD, _YIELDS_BEFORE_SLEEP = 128, 400

TASK = ir.FunctionType(ir.VoidType(), [INT] * 4)
"""A task takes the start and the stop of its part, and the addresses of scratch and arguments."""


@inline
def _read(place: Ints) -> int:
    return Symbol(builder().load_atomic(place.value, "seq_cst", 8))  # type: ignore[return-value]


@inline
def _write(place: Ints, value: int) -> None:
    builder().store_atomic(convert(value, INT), place.value, "seq_cst", 8)


@inline
def _add(place: Ints, amount: int) -> int:
    """Add atomically, and return what was there before."""
    return Symbol(builder().atomic_rmw("add", place.value, convert(amount, INT), "seq_cst"))  # type: ignore[return-value]


@inline
def _address(pointer: Floats) -> int:
    return Symbol(builder().ptrtoint(pointer.value, INT))  # type: ignore[return-value]


@inline
def _call_task(task: Any, start: Any, stop: Any, scratch: Any, arguments: Any) -> None:
    function = builder().inttoptr(task.value, TASK.as_pointer())
    builder().call(function, [each.value for each in (start, stop, scratch, arguments)])


@inline
def _yield_core(address: Any) -> None:
    builder().call(builder().inttoptr(address.value, ir.FunctionType(INT32, []).as_pointer()), [])


@inline
def _pause() -> None:
    if "sse2" in FEATURES:
        call("x86.sse2.pause", ir.VoidType())


@helper
def _wait(board: Ints, spins: int) -> None:
    """Spin once. Now and then, offer the core to another thread, which may be the awaited one."""
    if spins % _SPINS_PER_YIELD:
        _pause()
    else:
        _yield_core(board[_YIELD])


@helper
def _take_parts(board: Ints, thread: int) -> None:
    count, step, threads = board[_COUNT], board[_STEP], board[_THREADS]
    parts, scratch = -(-count // step), board[_SCRATCH] + thread * board[_SCRATCH_SIZE]
    for turn in range(threads):
        owner = (thread + turn) % threads
        first, end = parts * owner // threads, parts * (owner + 1) // threads
        while True:
            part = first + _add(board + _NEXT_PART + owner * _SPACING, 1)
            if part >= end:
                break
            stop = min(count, (part + 1) * step)
            _call_task(board[_TASK], part * step, stop, scratch, board[_ARGUMENTS])


@helper
def share(
    board: Ints, threads: int, task: int, arguments: int, count: int, step: int,
    scratch: Floats, scratch_size: int,
) -> None:  # fmt: skip
    """Run a task on `range(count)`, `step` at a time. Each thread has scratch of its own."""
    aligned = (_address(scratch) + 63) & -64
    if threads == 1 or _add(board + _CALLERS, 1):  # Another thread of the program has the pool.
        for start in range(0, count, step):
            _call_task(task, start, min(count, start + step), aligned, arguments)
    else:
        board[_TASK], board[_ARGUMENTS], board[_COUNT], board[_STEP] = task, arguments, count, step
        board[_THREADS], board[_SCRATCH], board[_SCRATCH_SIZE] = threads, aligned, 4 * scratch_size
        for thread in range(threads):
            board[_NEXT_PART + thread * _SPACING] = 0
        board[_JOBS_SO_FAR] += 1
        _write(board + _JOB, board[_JOBS_SO_FAR])
        _take_parts(board, 0)
        # A helper signs in before it looks at the job again, so none can slip in after this.
        _write(board + _JOB, 0)
        spins = 0
        while _read(board + _HELPERS):
            spins += 1
            _wait(board, spins)
    if threads > 1:
        _add(board + _CALLERS, -1)


def help_until_idle(board: Ints, thread: int) -> None:
    """Take parts of each job that is posted, and return when none has been for a while."""
    last = spins = 0
    while spins < _SPINS_PER_YIELD * _YIELDS_BEFORE_SLEEP:
        job = _read(board + _JOB)
        if job != 0 and job != last and thread < board[_THREADS]:
            _add(board + _HELPERS, 1)
            if _read(board + _JOB) == job and thread < board[_THREADS]:
                _take_parts(board, thread)
            _add(board + _HELPERS, -1)
            last, spins = job, 0
        spins += 1
        _wait(board, spins)


class Pool:
    """A board, and the helpers that watch it. `work` is `help_until_idle`, compiled."""

    def __init__(self, work: Any) -> None:
        self._work = work
        self._reset()
        atexit.register(self._close)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)  # A fork does not copy threads.

    def _reset(self) -> None:
        self.board = np.zeros(_NEXT_PART + MAX_THREADS * _SPACING, np.int64)
        if sys.platform == "win32":
            give_way = ctypes.windll.kernel32.SwitchToThread
        else:
            give_way = ctypes.CDLL(None).sched_yield
        self.board[_YIELD] = ctypes.cast(give_way, ctypes.c_void_p).value or 0
        self._lock, self._is_closed = threading.Lock(), False
        self._helpers: list[tuple[threading.Thread, threading.Event]] = []
        self._awake = 1
        """The threads with a lower number than this are running. The caller is number 0."""

    def wake(self, threads: int) -> None:
        """Have enough helpers on their way for a job of this many threads."""
        if threads <= self._awake:
            return
        with self._lock:
            # Once the main thread has ended, Python starts no others.
            while len(self._helpers) < threads - 1 and threading.main_thread().is_alive():
                number, alarm = len(self._helpers) + 1, threading.Event()
                thread = threading.Thread(None, self._serve, "engine", (number, alarm), daemon=True)
                thread.start()
                self._helpers.append((thread, alarm))
            self._awake = threads
            for _, alarm in self._helpers[: threads - 1]:
                alarm.set()

    def _serve(self, number: int, alarm: threading.Event) -> None:
        while alarm.wait() and not self._is_closed:
            self._work(self.board, number)
            with self._lock:
                if not self._is_closed:
                    alarm.clear()
                self._awake = min(self._awake, number)

    def _close(self) -> None:
        """End the helpers, which must not be in compiled code when Python frees it."""
        with self._lock:
            self._is_closed = True
            for _, alarm in self._helpers:
                alarm.set()
        for thread, _ in self._helpers:
            thread.join(1)
