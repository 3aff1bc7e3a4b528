"""Running a script as `python script.py` does, on PyTorch or on the engine."""

import builtins
import gc
import os
import sys
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType, TracebackType

from engine.runner import aliases, missing, path
from playground.errors import UserError


class Script:
    """A script that has been read, with its arguments."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._arguments, self.path = list(arguments), Path(arguments[0]).absolute()
        try:
            self._source = self.path.read_bytes()
        except OSError as error:
            raise UserError(f"Cannot read {arguments[0]}: {error.strerror}.") from None

    def set_up(self, *, on_engine: bool) -> None:
        """Give this process the script's arguments and imports. Without PyTorch, use the engine."""
        sys.argv, folder = self._arguments, str(self.path.resolve().parent)
        if not sys.flags.safe_path:
            sys.path[0] = folder
        if on_engine or find_spec("torch") is None:
            # The aliases begin with the script's first import of torch, in its children too.
            sys.path[1:1] = path.__path__
        aliases.keep_own_engine(folder, ["playground", *aliases.ALIASES])
        gc.freeze()  # Or each of the script's full collections would also walk over the app.

    def run(self) -> BaseException | None:
        """Run the script, and return what it raised. Only an exit is left to be reported."""
        module = sys.modules["__main__"] = ModuleType("__main__")
        file = str(self.path)
        vars(module).update(
            __file__=file, __cached__=None, __builtins__=builtins, __annotations__={},
            __loader__=SourceFileLoader("__main__", file),
        )  # fmt: skip
        try:
            exec(compile(self._source, file, "exec", dont_inherit=True), vars(module))
        except SystemExit as exit:
            return exit
        except BaseException as error:
            for each in filter(None, (error, error.__cause__, error.__context__)):
                each.with_traceback(_without_own_frames(each.__traceback__))
            if sys.modules.get("torch") is sys.modules["engine"] and (
                message := missing.describe(error)
            ):
                print(message, file=sys.stderr)
            else:
                sys.excepthook(type(error), error, error.__traceback__)
            return error
        return None


def _without_own_frames(traceback: TracebackType | None) -> TracebackType | None:
    entries = []
    while traceback:
        entries.append(traceback)
        traceback = traceback.tb_next
    for entry in reversed(entries):
        if not entry.tb_frame.f_code.co_filename.startswith(f"{Path(__file__).parent}{os.sep}"):
            traceback = TracebackType(traceback, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return traceback
