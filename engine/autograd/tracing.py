"""A hook through which a tracer sees, and may replace, the operations of a forward pass.

A tracer is called as `tracer(operation, arguments)`, where the operation is an `Op` instance or a
function marked `traceable`. It returns the result to use, or `NotImplemented` to let the operation
run as usual. This is the engine's counterpart of PyTorch's `TorchFunctionMode`.
"""

import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
Tracer = Callable[[Any, tuple[Any, ...]], Any]

tracers: dict[int, Tracer] = {}
"""The active tracers, by thread id. Every op tests this, which is faster than a thread-local."""


def offer(operation: Any, arguments: tuple[Any, ...]) -> Any:
    """Call this thread's tracer. Without one, return `NotImplemented`."""
    tracer = tracers.get(threading.get_ident())
    return tracer(operation, arguments) if tracer else NotImplemented


@contextmanager
def trace_with(tracer: Tracer) -> Iterator[None]:
    """Offer every operation of this thread to `tracer`, including those that it calls itself."""
    if (thread := threading.get_ident()) in tracers:
        raise RuntimeError("This thread is already being traced.")
    tracers[thread] = tracer
    try:
        yield
    finally:
        del tracers[thread]


def traceable(function: Callable[P, R]) -> Callable[P, R]:
    """Let a tracer treat a function that is composed of several ops as one operation.

    The tracer gets all arguments by position, with the defaults filled in.
    """

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        if tracers:
            call = inspect.signature(function).bind(*args, **kwargs)
            call.apply_defaults()
            if (result := offer(wrapper, call.args)) is not NotImplemented:
                return result  # type: ignore[no-any-return]
        return function(*args, **kwargs)

    return wrapper
