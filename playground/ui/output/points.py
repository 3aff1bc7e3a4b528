"""The points of a plane, to look at and to paint on."""

from PySide6.QtWidgets import QWidget

from playground.ui.editor import Editor
from playground.ui.theme import Theme


class PointsView(QWidget):
    def __init__(self, editor: Editor, theme: Theme) -> None:
        super().__init__()
