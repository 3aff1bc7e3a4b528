"""Helpers for the tests that import data into the window."""

import warnings

import numpy as np
from PIL import Image
from PySide6.QtCore import QMimeData, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication

from playground.ui.panels.data.preview_dialog import PreviewDialog
from tests.playground.ui.user import LEFT, PLAIN, centre


def write_table(path, separator=",", encoding="utf-8"):
    """Write a table of 60 rows. Every tenth has -999 for its weight."""
    rows = [("id", "weight", "größe", "price", "species")]
    for n in range(60):
        weight = -999 if n % 10 == 0 else 3 + n % 2 + n / 100
        rows.append((n + 1, weight, 20.5 + n % 7 + 9 * (n % 2), 1.5 * n, ("cat", "dog")[n % 2]))
    path.write_text("\n".join(separator.join(map(str, row)) for row in rows), encoding)
    return path


def write_images(folder):
    for name, shade in (("dark", 40), ("light", 200)):
        (folder / name).mkdir(parents=True)
        for n in range(6):
            Image.fromarray(np.full((12, 12), shade + n, np.uint8)).save(folder / name / f"{n}.png")
    (folder / "dark" / "broken.png").write_text("no picture")
    return folder


def drop(user, *paths, on=None):
    """Drop files on the native window, as the system does. Return the drop event."""
    on = on or user.window.canvas
    data, top = QMimeData(), on.window()
    data.setUrls([QUrl.fromLocalFile(path) for path in paths])
    position, actions = (
        top.mapFromGlobal(centre(on)),
        Qt.DropAction.MoveAction | Qt.DropAction.CopyAction,
    )
    for kind in (QDragEnterEvent, QDropEvent):
        # The newest Qt would rather have a QPointF, which older ones do not take.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            event = kind(position, actions, data, LEFT, PLAIN)
        QApplication.sendEvent(top.windowHandle(), event)
    assert QApplication.activeModalWidget() is None, "The drop's own event must open nothing."
    QApplication.processEvents()
    return event


def preview(user):
    """Return the preview dialog, once it has finished its jobs."""
    dialog = user.dialog(PreviewDialog)
    user.wait_until(lambda: not dialog.draft.jobs.is_busy and dialog.isActiveWindow())
    QApplication.processEvents()
    return dialog


def use(user):
    """Accept the preview, and return the data that the document then has."""
    user.click(preview(user).use)
    user.return_to_window()
    return user.window.editor.document.data
