"""Python's `multiprocessing`. Unlike in PyTorch, a tensor that is sent to a process is copied."""

import multiprocessing
from typing import Any

_NAMES = frozenset(multiprocessing.__all__)


def __getattr__(name: str) -> Any:
    if name not in _NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(multiprocessing, name)
