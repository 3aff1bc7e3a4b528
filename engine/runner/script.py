"""Run a script as `python` would, with the aliases in place."""

import sys
from pathlib import Path
from types import ModuleType

from engine.runner import aliases, missing, path

USAGE = """usage: python -m engine SCRIPT [ARGUMENTS]

Runs a PyTorch program on the engine: `torch` and `torchvision` stand for it in every import."""


def main(arguments: list[str]) -> int:
    """Run the script that `arguments` begin with, and return the exit status."""
    if not arguments or arguments[0].startswith("-"):
        asked = arguments[:1] in (["-h"], ["--help"])
        print(USAGE, file=sys.stdout if asked else sys.stderr)
        return 0 if asked else 2
    script = Path(arguments[0]).absolute()
    try:
        source = script.read_bytes()
    except OSError as error:
        print(f"Cannot read {arguments[0]}: {error.strerror}.", file=sys.stderr)
        return 2
    sys.argv = arguments
    # `python -m` put the working folder first, where `python SCRIPT` puts the script's.
    sys.path[: 0 if sys.flags.safe_path else 1] = [str(script.resolve().parent), *path.__path__]
    aliases.install()
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__ = str(script)
    try:
        exec(compile(source, script, "exec"), vars(module))
    except Exception as error:
        assert error.__traceback__
        error.with_traceback(error.__traceback__.tb_next)  # Without this function's own frame.
        if message := missing.describe(error):
            print(message, file=sys.stderr)
        else:
            sys.excepthook(type(error), error, error.__traceback__)
        return 1
    return 0
