"""Grad mode: whether operations are being recorded. Each thread has its own mode."""

from __future__ import annotations

import contextvars
import functools
import threading
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

P = ParamSpec("P")
R = TypeVar("R")


class _Mode(threading.local):
    """The autograd state of one thread."""

    def __init__(self) -> None:
        self.recording = True
        # PyTorch gives inf and NaN without a warning. NumPy keeps its error settings in a context
        # variable, and entering a ready-made context costs far less than `np.errstate`.
        context = contextvars.Context()
        context.run(np.seterr, all="ignore")
        self.run_without_warnings = context.run


mode = _Mode()


def is_grad_enabled() -> bool:
    """Return whether operations are being recorded for autograd in this thread."""
    return mode.recording


class _GradMode:
    """The base of the grad modes: a context manager and decorator, with or without parentheses."""

    _recording: bool

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if args and callable(args[0]):
            return cls()(args[0])
        return super().__new__(cls)

    def __init__(self) -> None:
        self._previous: list[bool] = []

    def __enter__(self) -> None:
        self._previous.append(mode.recording)
        mode.recording = self._recording

    def __exit__(self, *exception: object) -> None:
        mode.recording = self._previous.pop()

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(function)
        def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
            with set_grad_enabled(self._recording):
                return function(*args, **kwargs)

        return wrapper


class no_grad(_GradMode):
    """A context manager and decorator that stops recording: results do not require grad."""

    _recording = False


class enable_grad(_GradMode):
    """A context manager and decorator that switches recording back on, inside `no_grad`."""

    _recording = True


class inference_mode(_GradMode):
    """A context manager and decorator like `no_grad`; or with `mode=False`, like `enable_grad`."""

    def __init__(self, mode: bool = True) -> None:
        super().__init__()
        self._recording = not mode


class set_grad_enabled(_GradMode):
    """Switches recording on or off at once. In a `with`, it switches back afterwards."""

    def __init__(self, mode: bool) -> None:
        super().__init__()
        self._recording = bool(mode)
        super().__enter__()

    def __enter__(self) -> None:
        if not self._previous:
            super().__enter__()

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        self.__exit__()
        return super().__call__(function)
