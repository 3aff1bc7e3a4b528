"""What the call stack tells of a script: the line that is running, and its variables' names."""

import inspect
import linecache
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from playground.interop.importing.user_code import is_users

_MAX_FRAMES = 4
_is_users = cache(is_users)


class Line(NamedTuple):
    """A line of the user's code."""

    file: str
    number: int

    def __str__(self) -> str:
        return f"{Path(self.file).name}, line {self.number}"

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.number).strip()


def script_frames() -> Iterator[FrameType]:
    """The innermost few frames of the user's own code, from the inside out."""
    frame: FrameType | None = sys._getframe(1)
    count = 0
    while frame and count < _MAX_FRAMES:
        if _is_users(frame.f_globals.get("__name__") or ""):
            count += 1
            yield frame
        frame = frame.f_back


def running_forward(kind: type) -> object | None:
    """The outermost object of a class whose `forward` method is running."""
    owners = (x.f_locals.get("self") for x in script_frames() if x.f_code.co_name == "forward")
    return next((x for x in reversed(list(owners)) if isinstance(x, kind)), None)


def current_line() -> Line | None:
    frame = next(script_frames(), None)
    return frame and Line(frame.f_code.co_filename, frame.f_lineno)


def variables(*, with_globals: bool = True) -> Iterator[tuple[str, object]]:
    """The names and values that the running code can see, the outermost first."""
    for frame in reversed(list(script_frames())):
        if with_globals and frame.f_globals is not frame.f_locals:
            yield from list(frame.f_globals.items())
        yield from list(frame.f_locals.items())


def find_line(module: object, method: str, pattern: str) -> Line | None:
    """The last line that matches a pattern in a method of a module, if the user wrote that."""
    function = inspect.unwrap(getattr(type(module), method))
    if not (inspect.isfunction(function) and is_users(function.__module__)):
        return None
    code = function.__code__
    numbers = {number for _, _, number in code.co_lines() if number}
    lines = (Line(code.co_filename, number) for number in sorted(numbers, reverse=True))
    return next((line for line in lines if re.search(pattern, line.text)), None)
