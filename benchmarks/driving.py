"""What the benchmarks and trials that drive a real window have in common."""

import time
from collections.abc import Callable

from PySide6.QtCore import QEventLoop, QTimer

_PATIENCE_S = 120


def pause(seconds: float) -> None:
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"The window did not {what}.")
        pause(0.02)


def print_row(name: str, figure: str, target: str = "", passed: bool = True) -> bool:
    """Print one measurement beside its target, and return `passed`."""
    print(f"  {name:<38}{figure:>22}   {target}{'' if passed else '   MISSED'}")
    return passed
