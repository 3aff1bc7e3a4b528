"""Telling the user why a program pauses while a kernel is compiled."""

import sys
from collections.abc import Callable

MESSAGE = "Compiling faster kernels for this computer. Each takes a few seconds, and only once."

_has_printed = False


def _print_once() -> None:
    global _has_printed
    if not _has_printed and sys.stderr is not None:
        print(MESSAGE, file=sys.stderr, flush=True)
    _has_printed = True


announce: Callable[[], None] = _print_once
"""Called just before each kernel is compiled. An application replaces it."""
