"""A read-only view of Python source, highlighted by Pygments."""

from functools import lru_cache

from PySide6.QtGui import QColor, QFontDatabase, QSyntaxHighlighter, QTextDocument
from PySide6.QtWidgets import QTextEdit

from playground.ui.theme.schemes import Theme
from playground.ui.widgets.visibility import RefreshWhenVisible

_COLOURS = {
    "Token.Comment": "muted",
    "Token.Keyword": "accent",
    "Token.Operator.Word": "accent",
    "Token.Literal.Number": "warning",
    "Token.Literal.String": "good",
}
"""The theme's colour for each Pygments token type and its subtypes."""


class PythonView(QTextEdit):
    """Shows Python source in a fixed-width font, highlighted in the theme's colours."""

    def __init__(self, theme: Theme) -> None:
        super().__init__(readOnly=True, undoRedoEnabled=False)
        self._highlighter = _Highlighter(self.document(), theme)
        font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
        font.setPixelSize(theme.small)
        self.setFont(font)
        self.document().setDocumentMargin(theme.margin)
        RefreshWhenVisible(self, self._highlighter.rehighlight, theme.changed)


class _Highlighter(QSyntaxHighlighter):
    """Highlights line by line, so that the lines that an edit leaves alone come from a cache.

    A line's block state is the number of lines, up to and including it, of a string that is still
    open. The next line is lexed together with those.
    """

    def __init__(self, document: QTextDocument, theme: Theme) -> None:
        super().__init__(document)
        self._theme = theme

    def highlightBlock(self, text: str) -> None:
        open_lines, block, prefix = max(0, self.previousBlockState()), self.currentBlock(), ""
        for _ in range(open_lines):
            block = block.previous()
            prefix = f"{block.text()}\n{prefix}"
        spans, is_open = _lex(prefix, text) if prefix or text else ((), False)
        self.setCurrentBlockState(open_lines + 1 if is_open else 0)
        for start, length, colour in spans:
            self.setFormat(start, length, QColor(getattr(self._theme, colour)))


@lru_cache(maxsize=8192)
def _lex(prefix: str, line: str) -> tuple[list[tuple[int, int, str]], bool]:
    """The (start, length, colour) spans of `line`, and whether a string is open at its end."""
    from pygments.lexers.python import PythonLexer  # Kept out of the window's start-up.

    spans, start, colour = [], 0, None
    for index, token, text in PythonLexer().get_tokens_unprocessed(f"{prefix}{line}\n"):
        colour = next((name for key, name in _COLOURS.items() if str(token).startswith(key)), None)
        # Qt counts in UTF-16 code units.
        length = len(text[max(0, len(prefix) - index) :].encode("utf-16-le", "replace")) // 2
        if colour and length:
            spans.append((start, length, colour))
        start += length
    return spans, colour == _COLOURS["Token.Literal.String"]
