"""The Code tab: the script that Export would write, as the graph changes."""

from PySide6.QtGui import (
    QFontMetricsF,
    QTextBlockFormat,
    QTextCursor,
)

from playground.errors import UserError
from playground.export.script import generate
from playground.ui.editor import Editor
from playground.ui.python import PythonText
from playground.ui.showing import WhileShown
from playground.ui.theme import Theme


class CodePanel(PythonText):
    def __init__(self, editor: Editor, theme: Theme) -> None:
        super().__init__(theme)
        self._editor = editor
        self.setAccessibleName("Code")
        WhileShown(self, self._refresh, editor.changed)

    def _refresh(self) -> None:
        try:
            text = generate(self._editor.plan)
        except UserError as error:
            text = f"# {error}"
        if text != self.toPlainText():
            scrolled = self.verticalScrollBar().value()
            self.setPlainText(text)
            self._hang_wrapped_lines()
            self.verticalScrollBar().setValue(scrolled)

    def _hang_wrapped_lines(self) -> None:
        """What does not fit goes on further in than its line began, as a person would write it."""
        space = QFontMetricsF(self.font()).horizontalAdvance(" ")
        for number in range(self.document().blockCount()):
            block = self.document().findBlockByNumber(number)
            depth = space * (len(block.text()) - len(block.text().lstrip()) + 4)
            hanging = QTextBlockFormat()
            hanging.setLeftMargin(depth)
            hanging.setTextIndent(-depth)
            QTextCursor(block).setBlockFormat(hanging)
