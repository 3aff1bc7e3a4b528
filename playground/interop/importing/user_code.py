"""Handling the user's own code: telling its lines from a library's, and copying its objects."""

import re
import sys
import traceback
from contextlib import suppress
from copy import deepcopy
from types import CellType, FunctionType
from typing import Any

from playground.interop.importing.trace import leaves

LIBRARIES = {"torch", "engine", "playground", *sys.stdlib_module_names}


def is_users(module: str) -> bool:
    """Whether a module's lines mean something to the user, as those of a ready-made model do."""
    return module.partition(".")[0] not in LIBRARIES or module.startswith("engine.vision.models")


def describe_error(error: BaseException) -> str:
    """An error's message, after its last line in the user's code, or else in a package."""
    places = [
        f"{frame.f_code.co_filename}, line {line}: "
        for frame, line in traceback.walk_tb(error.__traceback__)
        if is_users(frame.f_globals.get("__name__", ""))
    ]
    places = [x for x in places if not re.search(r"(site|dist)-packages", x)] or places
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}, line {error.lineno}: {type(error).__name__}: {error.msg}"
    return f"{''.join(places[-1:])}{type(error).__name__}: {error!s:.600}"


def copy_model(model: Any, memo: dict[int, Any] | None = None) -> Any:
    """A deep copy, in which lambdas and hooks use the copy's modules and not the original's."""
    memo = memo or {}
    for kept in leaves([vars(module) for module in model.modules()]):
        if getattr(kept, "grad_fn", None) is not None:  # A kept result, which deepcopy refuses.
            memo.setdefault(id(kept), kept.detach().clone())
    copied = deepcopy(model, memo)
    for module in copied.modules():
        for members in (vars(module), *(x for x in vars(module).values() if isinstance(x, dict))):
            for key, value in list(members.items()):
                if isinstance(value, FunctionType) and is_users(value.__module__ or ""):
                    members[key] = _with_copied_cells(value, memo)
    return copied


def _with_copied_cells(function: FunctionType, memo: dict[int, Any]) -> FunctionType:
    def copied(cell: CellType) -> CellType:
        with suppress(KeyError, ValueError):  # It holds something else, or nothing yet.
            return CellType(memo[id(cell.cell_contents)])
        return cell

    cells = tuple(map(copied, function.__closure__ or ()))
    new = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, cells)
    new.__kwdefaults__ = function.__kwdefaults__
    return new
