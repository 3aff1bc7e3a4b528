"""The exception that is shown to people instead of a traceback, and the exit statuses."""

import os
import sys

EXIT_INTERRUPTED = 130
EXIT_USER_ERROR = 2
"""The exit status of a command that ends with a `UserError`."""

NO_WINDOW_ADVICE = (
    "Run this from a desktop, or see `playground --help` for the commands that need no window."
)
NO_WATCH_WINDOW_ADVICE = "Run this from a desktop, or watch with --no-window."


class UserError(Exception):
    """A mistake that the user can fix. The message names the cause and, if it can, the fix."""


class DivergenceError(UserError):
    """The weights of `step` gave a loss that is not finite."""

    def __init__(self, step: int, message: str) -> None:
        super().__init__(message)
        self.step = step


class TextError(UserError):
    """A mistake in typed text. `span` has the offsets of its first character and past its last."""

    def __init__(self, message: str, span: tuple[int, int] = (0, 0)) -> None:
        super().__init__(message)
        self.span = span


def require_display(advice: str = NO_WINDOW_ADVICE) -> None:
    screens = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(map(os.environ.get, screens)):
        raise UserError(f"There is no display to open the window on. {advice}")
