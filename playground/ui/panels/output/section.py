"""The titled section and the notes label from which the Output panel is built."""

from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QWidget

from playground.data.readers.image_files import IMAGE_SUFFIXES
from playground.data.readers.predictions import Columns
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.labels import ElidedLabel, Label
from playground.ui.widgets.layouts import add_items, hbox, vbox
from playground.ui.widgets.saving import SaveButton

IMAGE_PATTERNS = " ".join(f"*{suffix}" for suffix in sorted(IMAGE_SUFFIXES))
_MAX_NOTES = 6


class TitledSection(QWidget):
    """A title, with small controls at its right, above a column."""

    def __init__(self, title: str, theme: Theme) -> None:
        super().__init__()
        self.title = ElidedLabel(title, "title")
        self._controls = hbox()
        self._heading = hbox((self.title, 1), self._controls)
        self.column = vbox(self._heading, parent=self, margins=(0, 4, 0, 4), spacing=theme.gap)

    def add_beside_title(self, *widgets: QWidget) -> None:
        add_items(self._controls, *widgets)

    def offer_saving(self, csv_columns: Callable[[], Columns]) -> None:
        """End the heading with the menu that every view has."""
        self.save = SaveButton(lambda: self, self.title.text, csv_columns)
        self._heading.addWidget(self.save)


class NotesLabel(Label):
    """A label with one note on each line, hidden while there are none."""

    def __init__(self) -> None:
        super().__init__(wrap=True)
        self.hide()

    def show_notes(self, notes: Sequence[str], role: str = "warning") -> None:
        lines = list(notes[:_MAX_NOTES])
        if omitted := len(notes) - len(lines):
            lines.append(f"And {omitted:,} more.")
        self.set_role(role)
        self.set_text_or_hide("\n".join(lines))
