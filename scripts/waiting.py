"""For the scripts that drive a real window."""

import sys
from collections.abc import Callable

from PySide6.QtCore import QDeadlineTimer
from PySide6.QtTest import QTest


def wait_until(condition: Callable[[], object], what: str, seconds: int = 120) -> None:
    """Keep the window running until `condition` holds, or exit, saying `what` it failed to do."""
    deadline = QDeadlineTimer(seconds * 1000)
    while not condition():
        if deadline.hasExpired():
            sys.exit(f"The window did not {what} in {seconds} seconds.")
        QTest.qWait(20)
