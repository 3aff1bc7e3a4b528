"""Measure how long the engine's ops take, and how often each runs."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any, Self

import engine
from engine import backend
from engine.autograd.op import Op
from engine.autograd.tracing import trace_with, tracers

__all__ = ["profile", "record_function"]

_SORT_KEYS = "self_cpu_time_total", "cpu_time_total", "cpu_time", "count"
_HINTS = "use_cuda", "use_device", "use_kineto", "record_shapes", "with_stack", "with_modules"


@dataclass
class FunctionEventAvg:
    """All calls of one op or block. Times are in µs, and self time leaves out nested rows."""

    key: str
    count: int = 0
    cpu_time_total: float = 0
    self_cpu_time_total: float = 0

    @property
    def cpu_time(self) -> float:
        return self.cpu_time_total / self.count


class EventList(list[FunctionEventAvg]):
    """The rows of a profile."""

    def table(self, sort_by: str | None = None, row_limit: int = 100) -> str:
        """Format the first `row_limit` rows (all for -1), with the largest `sort_by` first."""
        if sort_by is not None and sort_by not in _SORT_KEYS:
            raise ValueError(f"sort_by must be one of {', '.join(_SORT_KEYS)}, not {sort_by!r}.")
        rows = sorted(self, key=lambda row: -getattr(row, sort_by)) if sort_by else self
        total = sum(row.self_cpu_time_total for row in self)
        lines = [["Name", "Self CPU %", "Self CPU", "CPU total", "CPU time avg", "# of Calls"]]
        for row in rows if row_limit < 0 else rows[:row_limit]:
            times = map(_duration, (row.self_cpu_time_total, row.cpu_time_total, row.cpu_time))
            fraction = row.self_cpu_time_total / (total or 1)
            lines.append([row.key, f"{fraction:.2%}", *times, str(row.count)])
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        rule = ["-" * width for width in widths]
        text = [
            "  ".join(map(str.rjust, x, widths)) for x in (rule, lines[0], rule, *lines[1:], rule)
        ]
        return "\n".join([*text, f"Self CPU time total: {_duration(total)}\n"])


class profile:
    """A context manager that times, by the wall clock, the ops that this thread runs in it.

    A row such as `mul` times an op's computation and its recording for autograd. A row such as
    `MulBackward0` times the derivative of an op whose forward pass also ran inside the block. Once
    the GPU is in use, each timing waits for it, and so includes its work. Everything else counts
    only in an enclosing `record_function`: Python between ops, creating tensors, drawing random
    numbers, the copy that ends an in-place op, and code on raw arrays, as in optimizers.

    Args:
        enabled: Whether to measure at all.
        options: `use_cuda`, `use_device`, `use_kineto`, `record_shapes`, `with_stack` and
            `with_modules` are ignored. Any other, such as `profile_memory`, must be off.
    """

    def __init__(self, enabled: bool = True, **options: object) -> None:
        if refused := [name for name, value in options.items() if value and name not in _HINTS]:
            raise NotImplementedError(f"The profiler measures only time, and has no {refused[0]}.")
        self.enabled, self._stack, self._nested_times = enabled, ExitStack(), [0.0]
        self._rows: dict[str, FunctionEventAvg] = {}
        self._running: Op | None = None

    def __enter__(self) -> Self:
        if self.enabled:
            self._stack.enter_context(trace_with(self._time_op))
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def key_averages(
        self, group_by_input_shape: bool = False, group_by_stack_n: int = 0
    ) -> EventList:
        """Return a row for each name, which `.table()` formats. Other groupings are refused."""
        if group_by_input_shape or group_by_stack_n:
            raise NotImplementedError("The profiler groups only by name, not by shape or stack.")
        return EventList(map(replace, self._rows.values()))

    def _time_op(self, op: Any, inputs: tuple[Any, ...]) -> Any:
        if op is self._running or not isinstance(op, Op):
            return NotImplemented
        vars(op)["backward"] = partial(_timed_backward, weakref.ref(op))  # See Note [No cycles].
        self._running = op
        try:
            with record_function(op.title):
                return Op.__call__(op, *inputs)
        finally:
            self._running = None


@contextmanager
def record_function(name: str, args: str | None = None) -> Iterator[None]:
    """Give a block, or a decorated function, its own row in a `profile`. `args` is ignored."""
    active = getattr(tracers.get(threading.get_ident()), "__self__", None)
    if not isinstance(active, profile):
        yield
        return
    active._nested_times.append(0)
    start = _microseconds()
    try:
        yield
    finally:
        elapsed = _microseconds() - start
        row = active._rows.setdefault(name, FunctionEventAvg(name))
        row.count += 1
        row.cpu_time_total += elapsed
        row.self_cpu_time_total += elapsed - active._nested_times.pop()
        active._nested_times[-1] += elapsed


def _timed_backward(reference: Any, grad: Any) -> Any:
    with record_function((op := reference()).name()):
        return type(op).backward(op, grad)


def _microseconds() -> float:
    if backend.cupy is not None:
        engine.cuda.synchronize()
    return perf_counter() * 1e6


def _duration(microseconds: float) -> str:
    return f"{microseconds:.3f}us" if microseconds < 1000 else f"{microseconds / 1000:.3f}ms"
