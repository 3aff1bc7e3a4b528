"""The Output panel: how good the network is, and what it makes of the user's own samples."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from playground.training.views import NewFile, Query
from playground.ui.editor import Editor
from playground.ui.run import Run
from playground.ui.theme import Theme


class OutputPanel(QWidget):
    query_changed = Signal()

    def __init__(self, editor: Editor, run: Run, theme: Theme) -> None:
        super().__init__()
        self.query: Query | None = None

    def offer_file(self, path: Path) -> None:
        self.query = NewFile(path)
        self.query_changed.emit()

    def predict_file(self) -> None:
        """Ask for a file of new samples, and where to write their predictions."""
