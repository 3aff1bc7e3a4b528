"""Text widgets that are hidden while they are empty."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from playground.ui.panels.data.descriptions import format_remarks, strip_flags
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.labels import Label, separator
from playground.ui.widgets.layouts import vbox


class AutoHideLabel(Label):
    """A selectable, wrapping label that is hidden while it has no text."""

    def __init__(self, role: str = "") -> None:
        super().__init__(role=role, wrap=True)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.hide()


class RemarksSection(QWidget):
    """Lists what was skipped or assumed while reading the data."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.note = AutoHideLabel("caption")
        items = separator(), Label("Remarks", "title"), self.note
        vbox(*items, parent=self, margins=(0, theme.gap, 0, 0), spacing=theme.gap)

    def show_notes(self, notes: Sequence[str]) -> None:
        self.note.set_text_or_hide(strip_flags(format_remarks(notes)))
        self.setVisible(bool(notes))
