"""The Code tab: the script that Export would write, as the graph changes."""

import keyword
import re

from PySide6.QtGui import (
    QColor,
    QFontDatabase,
    QFontMetricsF,
    QSyntaxHighlighter,
    QTextBlockFormat,
    QTextCursor,
    QTextDocument,
)
from PySide6.QtWidgets import QTextEdit

from playground.errors import UserError
from playground.export.script import generate
from playground.ui.editor import Editor
from playground.ui.showing import WhileShown
from playground.ui.theme import Theme

_TOKENS = re.compile(
    r'(?P<comment>#.*)|(?P<string>""".*?(?:"""|$)|"[^"]*")'
    rf"|\b(?P<keyword>{'|'.join(keyword.kwlist)})\b|\b(?P<number>\d[\d.e_-]*)"
)
_QUOTES = '"""'


class CodePanel(QTextEdit):
    def __init__(self, editor: Editor, theme: Theme) -> None:
        super().__init__()
        self._editor = editor
        self._highlighter = _Highlighter(self.document(), theme)
        font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
        font.setPixelSize(theme.small)
        self.setFont(font)
        self.setReadOnly(True)
        self.setUndoRedoEnabled(False)
        self.setAccessibleName("Code")
        self.document().setDocumentMargin(theme.margin)
        WhileShown(self, self._refresh, editor.changed)
        WhileShown(self, self._highlighter.rehighlight, theme.changed)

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


class _Highlighter(QSyntaxHighlighter):
    """Enough of Python for the scripts that we write. A block's state is 1 inside a docstring."""

    def __init__(self, document: QTextDocument, theme: Theme) -> None:
        super().__init__(document)
        self._theme = theme

    def _colour(self, token: str) -> QColor:
        theme = self._theme
        others = {"comment": theme.muted, "string": theme.good, "number": theme.warning}
        return QColor(others.get(token, theme.accent))

    def highlightBlock(self, text: str) -> None:
        inside = self.previousBlockState() == 1
        self.setCurrentBlockState((inside + text.count(_QUOTES)) % 2)
        if inside:
            self.setFormat(0, len(text), self._colour("string"))
            return
        for token in _TOKENS.finditer(text):
            self.setFormat(token.start(), len(token[0]), self._colour(str(token.lastgroup)))
