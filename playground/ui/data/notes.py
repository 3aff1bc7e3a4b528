"""Text that takes room only while there is something to say."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QVBoxLayout, QWidget

from playground.ui.data import words
from playground.ui.labels import Label, rule
from playground.ui.theme import Theme


class Notice(Label):
    def __init__(self, role: str = "") -> None:
        super().__init__(role=role, wrap=True)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.hide()

    def say(self, text: str) -> None:
        self.setText(text)
        self.setVisible(bool(text))


class Remarks(QWidget):
    """What was skipped or assumed in reading the data."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.note = Notice("caption")
        column = QVBoxLayout(self)
        column.setContentsMargins(0, theme.gap, 0, 0)
        column.setSpacing(theme.gap)
        for widget in (rule(), Label("Remarks", "title"), self.note):
            column.addWidget(widget)

    def show_notes(self, notes: Sequence[str]) -> None:
        self.note.say(words.without_flags(words.remarks(notes)))
        self.setVisible(bool(notes))
