"""Python source, highlighted."""

import keyword
import re

from PySide6.QtGui import QColor, QFontDatabase, QSyntaxHighlighter, QTextDocument
from PySide6.QtWidgets import QTextEdit

from playground.ui.theme.schemes import Theme
from playground.ui.widgets.visibility import RefreshWhenVisible

_TOKENS = re.compile(
    r'(?P<comment>#.*)|(?P<string>""".*?(?:"""|$)|"[^"]*")'
    rf"|\b(?P<keyword>{'|'.join(keyword.kwlist)})\b|\b(?P<number>\d[\d.e_-]*)"
)
_QUOTES = '"""'


class PythonView(QTextEdit):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._highlighter = _Highlighter(self.document(), theme)
        font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
        font.setPixelSize(theme.small)
        self.setFont(font)
        self.setReadOnly(True)
        self.setUndoRedoEnabled(False)
        self.document().setDocumentMargin(theme.margin)
        RefreshWhenVisible(self, self._highlighter.rehighlight, theme.changed)


class _Highlighter(QSyntaxHighlighter):
    """Enough of Python for our own code. A block's state is 1 inside a docstring."""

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
