"""The window's process, as a script starts it: `python -m playground.ui.watch ENDING TITLE`."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from playground.errors import NO_WATCH_WINDOW_ADVICE
from playground.ui.startup import start_qt


def main(ending: Path, title: str) -> int:
    # The pipe gets descriptors of its own, which no stray print or child process can reach.
    reading, writing = os.dup(sys.stdin.fileno()), os.dup(sys.stdout.fileno())
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (sys.stdin, sys.stdout):
        os.dup2(nowhere, stream.fileno())
    application = start_qt(NO_WATCH_WINDOW_ADVICE)
    os.dup2(nowhere, sys.stderr.fileno())
    with suppress(OSError):
        os.write(writing, b"\n")  # The script may start. The imports below take a while.
    try:
        from playground.ui.watch.application import run

        return run(application, title, reading, writing, ending)
    finally:
        shutil.rmtree(ending.parent, ignore_errors=True)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2]))
