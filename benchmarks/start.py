"""Time the app's start, from the command to a window that works. Exits with 1 if it is slow."""

import subprocess
import sys
import time
from statistics import median

from benchmarks.driving import line

READY_S, _ROUNDS = 2, 5
_APP = """
import playground.cli
from playground.ui.app import FIRST_EXAMPLE, MainWindow, Theme, create_application
from benchmarks.driving import wait_until

application = create_application()
window = MainWindow(Theme())
window.files.load(FIRST_EXAMPLE)
window.resize(1600, 1000)
window.show()
wait_until(window.windowHandle().isExposed, "show")
print(flush=True)
wait_until(lambda: window.run.snapshot.seen, "fill its views")
print(flush=True)
window.shut_down()
"""


def start() -> list[float]:
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", _APP], stdout=subprocess.PIPE) as app:
        return [time.perf_counter() - began for _ in app.stdout or ()]


def main() -> int:
    shown, filled = map(median, zip(*(start() for _ in range(_ROUNDS)), strict=True))
    line("window shown", f"{shown:.2f} s")
    return 0 if line("views filled", f"{filled:.2f} s", f"≤ {READY_S} s", filled <= READY_S) else 1


if __name__ == "__main__":
    sys.exit(main())
