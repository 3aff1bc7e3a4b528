"""Text widgets that are hidden while they are empty."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QVBoxLayout, QWidget

from playground.ui.panels.data import descriptions
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.labels import Label, separator


class AutoHideLabel(Label):
    """A selectable, wrapping label that is hidden while it has no text."""

    def __init__(self, role: str = "") -> None:
        super().__init__(role=role, wrap=True)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.hide()

    def show_text(self, text: str) -> None:
        self.setText(text)
        self.setVisible(bool(text))


class RemarksSection(QWidget):
    """Lists what was skipped or assumed while reading the data."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.note = AutoHideLabel("caption")
        column = QVBoxLayout(self)
        column.setContentsMargins(0, theme.gap, 0, 0)
        column.setSpacing(theme.gap)
        for widget in (separator(), Label("Remarks", "title"), self.note):
            column.addWidget(widget)

    def show_notes(self, notes: Sequence[str]) -> None:
        self.note.show_text(descriptions.strip_flags(descriptions.format_remarks(notes)))
        self.setVisible(bool(notes))
