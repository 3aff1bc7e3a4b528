"""The Code tab: the script that Export would write, as the graph changes."""

import keyword
import re

from PySide6.QtGui import QColor, QFontDatabase, QShowEvent, QSyntaxHighlighter, QTextDocument
from PySide6.QtWidgets import QPlainTextEdit

from playground.errors import UserError
from playground.export.script import generate
from playground.ui.editor import Editor
from playground.ui.theme import Theme

_TOKENS = re.compile(
    r'(?P<comment>#.*)|(?P<string>""".*?(?:"""|$)|"[^"]*")'
    rf"|\b(?P<keyword>{'|'.join(keyword.kwlist)})\b|\b(?P<number>\d[\d.e_-]*)"
)
_QUOTES = '"""'


class CodePanel(QPlainTextEdit):
    def __init__(self, editor: Editor, theme: Theme) -> None:
        super().__init__()
        self._editor = editor
        self._highlighter = _Highlighter(self.document(), theme)
        font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
        font.setPixelSize(theme.small + 1)
        self.setFont(font)
        self.setReadOnly(True)
        self.setAccessibleName("Code")
        self.document().setDocumentMargin(theme.margin)
        editor.changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._refresh()

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        try:
            text, wrap = generate(self._editor.plan), QPlainTextEdit.LineWrapMode.NoWrap
        except UserError as error:
            text, wrap = f"# {error}", QPlainTextEdit.LineWrapMode.WidgetWidth
        if text != self.toPlainText():
            scrolled = self.verticalScrollBar().value()
            self.setLineWrapMode(wrap)
            self.setPlainText(text)
            self.verticalScrollBar().setValue(scrolled)


class _Highlighter(QSyntaxHighlighter):
    """Enough of Python for the scripts that we write. A block's state is 1 inside a docstring."""

    def __init__(self, document: QTextDocument, theme: Theme) -> None:
        super().__init__(document)
        self._colours = {
            "comment": QColor(theme.muted),
            "string": QColor(theme.good),
            "keyword": QColor(theme.accent),
            "number": QColor(theme.warning),
        }

    def highlightBlock(self, text: str) -> None:
        inside = self.previousBlockState() == 1
        self.setCurrentBlockState((inside + text.count(_QUOTES)) % 2)
        if inside:
            self.setFormat(0, len(text), self._colours["string"])
            return
        for token in _TOKENS.finditer(text):
            self.setFormat(token.start(), len(token[0]), self._colours[str(token.lastgroup)])
