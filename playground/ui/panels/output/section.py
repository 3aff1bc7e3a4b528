"""What the views of the Output panel are put together from."""

from collections.abc import Sequence

from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from playground.data.readers.image_files import IMAGE_SUFFIXES
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.labels import ElidedLabel, Label

IMAGE_PATTERNS = " ".join(f"*{suffix}" for suffix in sorted(IMAGE_SUFFIXES))
_MAX_NOTES = 6


class TitledSection(QWidget):
    """A title, with small controls at its right, above a column."""

    def __init__(self, title: str, theme: Theme) -> None:
        super().__init__()
        self.title = ElidedLabel(title, "title")
        self._heading = QHBoxLayout()
        self._heading.addWidget(self.title, 1)
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(0, 4, 0, 4)
        self.column.setSpacing(theme.gap)
        self.column.addLayout(self._heading)

    def add_beside_title(self, *widgets: QWidget) -> None:
        for widget in widgets:
            self._heading.addWidget(widget)


class NotesLabel(Label):
    """Takes no room while there is nothing to say."""

    def __init__(self) -> None:
        super().__init__(wrap=True)
        self.hide()

    def show_notes(self, notes: Sequence[str], role: str = "warning") -> None:
        more = len(notes) - _MAX_NOTES
        self.setText("\n".join([*notes[:_MAX_NOTES], *[f"And {more:,} more."] * (more > 0)]))
        self.set_role(role)
        self.setVisible(bool(notes))
