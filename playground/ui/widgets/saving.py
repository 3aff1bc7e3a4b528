"""Saving a view as a PNG image or an animation, or its data as CSV."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QBuffer, Signal
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QMenu, QToolButton, QWidget

from engine.utils.files import write_file
from playground.data.readers.predictions import Columns
from playground.errors import UserError
from playground.interop.predictions import write_csv
from playground.ui.widgets import dialogs
from playground.ui.widgets.animation import Animator
from playground.ui.widgets.menus import add_action


def encode_png(image: QImage) -> QBuffer:
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    image.save(buffer, "PNG")  # type: ignore[call-overload]
    return buffer


def write_buffer(file: Path, buffer: QBuffer) -> None:
    """Write a buffer to a file atomically. Raises `UserError` if that fails."""
    try:
        write_file(file, lambda stream: stream.write(buffer.data().data()))
    except OSError as error:
        raise UserError(f"Cannot save {file.name}: {error.strerror}.") from None


class SaveButton(QToolButton):
    """A menu button that saves a view's image, an animation of it, or its data.

    The image and the data are captured at the click, because training continues while the file
    dialog is open.
    """

    animating = Signal(bool)
    """True just before the view is grabbed for a frame of an animation, and False just after."""

    def __init__(
        self,
        view: Callable[[], QWidget | None],
        title: Callable[[], str],
        csv_columns: Callable[[], Columns],
    ) -> None:
        super().__init__(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        self._view, self._title, self._csv_columns = view, title, csv_columns
        self.setText("···")
        self.setProperty("role", "quiet")
        self.setAccessibleName("Save")
        self.setToolTip("Save this view as an image or an animation, or its data as CSV.")
        menu = QMenu(self)
        add_action(menu, "Save &Image…", self.save_image)
        animation = add_action(menu, "Save &Animation…", self.save_animation)
        add_action(menu, "Save &Data…", self.save_csv)
        menu.aboutToShow.connect(lambda: animation.setVisible(Animator.of(self) is not None))
        self.setMenu(menu)

    def save_image(self) -> None:
        png = encode_png((self._view() or self).grab().toImage())
        self._save("PNG images", "png", lambda file: write_buffer(file, png))

    def save_animation(self) -> None:
        if (animator := Animator.of(self)) and animator.require_steps():
            self._save("GIF animations", "gif", partial(animator.record, self.grab_frame))

    def grab_frame(self) -> QImage:
        self.animating.emit(True)
        picture = (self._view() or self).grab().toImage()
        self.animating.emit(False)
        return picture

    def save_csv(self) -> None:
        if columns := self._csv_columns():
            self._save("CSV files", "csv", lambda file: write_csv(file, columns))
        else:
            dialogs.show_message(self.window(), "There is nothing to save.", "This view is empty.")

    def _save(self, file_type: str, suffix: str, write: Callable[[Path], None]) -> None:
        def attempt(file: Path) -> None:
            try:
                write(file)
            except UserError as error:
                dialogs.show_message(self.window(), "The view was not saved.", str(error))

        name = "-".join(re.findall(r"\w+", self._title().lower()))
        suggestion = Path.cwd() / f"{name}.{suffix}"
        dialogs.choose_new_file(self.window(), "Save the View", suggestion, file_type, attempt)
