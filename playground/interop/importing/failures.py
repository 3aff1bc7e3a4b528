"""Describing an error that the user's own code has raised."""

import sys
import traceback

LIBRARIES = {"torch", "engine", "playground", *sys.stdlib_module_names}


def is_users(module: str) -> bool:
    """Whether a module's lines mean something to the user, as those of a ready-made model do."""
    return module.partition(".")[0] not in LIBRARIES or module.startswith("engine.vision.models")


def describe_error(error: BaseException) -> str:
    """The last line of the user's that an error passed through, and its message."""
    places = [
        f"{frame.f_code.co_filename}, line {line}: "
        for frame, line in traceback.walk_tb(error.__traceback__)
        if is_users(frame.f_globals.get("__name__", ""))
    ]
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}, line {error.lineno}: {type(error).__name__}: {error.msg}"
    return f"{''.join(places[-1:])}{type(error).__name__}: {error!s:.600}"
