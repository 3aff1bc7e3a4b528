"""Connects Qt to the display. It imports little, so that a failure is known at once."""

import os
import sys

from PySide6.QtCore import QMessageLogContext, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from playground.errors import EXIT_USER_ERROR


def start_qt(advice: str) -> QApplication:
    """Qt aborts if it cannot use the display. Print its first message, the cause, and exit."""
    messages: list[str] = []

    def handler(kind: QtMsgType, context: QMessageLogContext, text: str) -> None:
        if kind == QtMsgType.QtDebugMsg:
            print(text, file=sys.stderr)
            return
        messages.append(text)
        if kind == QtMsgType.QtFatalMsg:
            cause = " ".join(messages[0].split()).rstrip(".")
            message = f"playground: The window cannot open: {cause}. {advice}"
            print(message, file=sys.stderr, flush=True)
            # No exception can cross Qt's frames, and it aborts as soon as this returns.
            os._exit(EXIT_USER_ERROR)

    previous = qInstallMessageHandler(handler)
    try:
        return QApplication(sys.argv[:1])
    finally:
        qInstallMessageHandler(previous)
        for text in messages:
            print(text, file=sys.stderr)
