"""Time the app's start, from the command to a window that works. Exits with 1 if it is slow."""

import os
import subprocess
import sys
import time
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.driving import print_row

READY_S, _ROUNDS = 2, 5
_APP = """
from PySide6.QtWidgets import QApplication
from benchmarks.driving import wait_until
from playground.cli import main

def watch():
    window = next(each for each in QApplication.topLevelWidgets() if each.inherits("QMainWindow"))
    wait_until(window.windowHandle().isExposed, "show")
    print(flush=True)
    wait_until(lambda: window.run.snapshot.results, "fill its views")
    print(flush=True)
    window.shut_down()

QApplication.exec = watch
main([])
"""


def start() -> list[float]:
    """The seconds until the window shows, and until its views fill, with fresh user settings."""
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-c", _APP]
        environment = os.environ | {"XDG_CONFIG_HOME": folder, "XDG_STATE_HOME": folder}
        began = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as app:
            return [time.perf_counter() - began for _ in app.stdout or ()]


def main() -> int:
    shown, filled = map(median, zip(*(start() for _ in range(_ROUNDS)), strict=True))
    print_row("window shown", f"{shown:.2f} s")
    return (
        0
        if print_row("views filled", f"{filled:.2f} s", f"≤ {READY_S} s", filled <= READY_S)
        else 1
    )


if __name__ == "__main__":
    sys.exit(main())
