"""The Code tab: what Export would write, as the graph changes."""

from PySide6.QtCore import Signal
from PySide6.QtGui import (
    QColor,
    QFontMetricsF,
    QMouseEvent,
    QTextBlockFormat,
    QTextCursor,
)
from PySide6.QtWidgets import QApplication, QHBoxLayout, QTextEdit, QVBoxLayout, QWidget

from playground.app.editor import Editor
from playground.errors import UserError
from playground.interop.export.classes import NodeLocation
from playground.interop.export.listing import code_listing
from playground.interop.export.options import TARGETS
from playground.model import blocks
from playground.ui.theme.schemes import Theme
from playground.ui.views.controls import ValueComboBox
from playground.ui.widgets.labels import make_button, with_accessible_name
from playground.ui.widgets.python_view import PythonView
from playground.ui.widgets.visibility import RefreshWhenVisible


class _CodeView(PythonView):
    clicked = Signal(int)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if not self.textCursor().hasSelection():
            self.clicked.emit(self.textCursor().blockNumber())

    def show_text(self, text: str) -> None:
        """What does not fit goes on further in than its line began, as a person would write it."""
        if text == self.toPlainText():
            return
        scrolled, space = (
            self.verticalScrollBar().value(),
            QFontMetricsF(self.font()).horizontalAdvance(" "),
        )
        self.setPlainText(text)
        for number in range(self.document().blockCount()):
            block = self.document().findBlockByNumber(number)
            depth = space * (len(block.text()) - len(block.text().lstrip()) + 4)
            hanging = QTextBlockFormat()
            hanging.setLeftMargin(depth)
            hanging.setTextIndent(-depth)
            QTextCursor(block).setBlockFormat(hanging)
        self.verticalScrollBar().setValue(scrolled)

    def highlight_lines(self, numbers: list[int], colour: str) -> None:
        marks = [QTextEdit.ExtraSelection() for _ in numbers]
        for mark, number in zip(marks, numbers, strict=True):
            cursor = QTextCursor(self.document().findBlockByNumber(number))
            cursor.movePosition(
                QTextCursor.MoveOperation.EndOfBlock, QTextCursor.MoveMode.KeepAnchor
            )
            mark.cursor = cursor
            mark.format.setBackground(QColor(colour))
        self.setExtraSelections(marks)

    def scroll_to_lines(self, numbers: list[int]) -> None:
        """Unless one of them is in view already."""
        tops = [
            self.cursorRect(QTextCursor(self.document().findBlockByNumber(x))).top()
            for x in numbers
        ]
        if tops and not any(0 <= top < self.viewport().height() - 20 for top in tops):
            bar = self.verticalScrollBar()
            bar.setValue(bar.value() + tops[0] - self.viewport().height() // 4)


class CodePanel(QWidget):
    def __init__(self, editor: Editor, theme: Theme) -> None:
        super().__init__()
        self._editor, self._theme = editor, theme
        self.owners: dict[int, NodeLocation] = {}
        self.target, self.text = (
            ValueComboBox("Code for", TARGETS),
            with_accessible_name(_CodeView(theme), "Code"),
        )
        self.copy = make_button("Copy", "Copy all of it.", self._copy, "small")
        row, column = QHBoxLayout(), QVBoxLayout(self)
        row.setContentsMargins(theme.margin, 0, theme.margin, 0)
        row.addWidget(self.target)
        row.addStretch()
        row.addWidget(self.copy)
        column.setContentsMargins(0, 0, 0, 0)
        column.addLayout(row)
        column.addWidget(self.text)
        self.text.clicked.connect(self._select_node)
        RefreshWhenVisible(self, self._refresh, editor.changed, self.target.currentIndexChanged)
        RefreshWhenVisible(self, self._highlight_selection, editor.selection_changed, theme.changed)

    def _refresh(self) -> None:
        try:
            text, self.owners = code_listing(self._editor.plan, self.target.value)
        except UserError as error:
            text, self.owners = f"# {error}", {}
        self.text.show_text(text)
        self._highlight_selection()

    def _highlight_selection(self) -> None:
        chosen = {(self._editor.scope, id) for id in self._editor.selection.nodes}
        lines = [number for number, owner in self.owners.items() if owner in chosen]
        self.text.highlight_lines(lines, self._theme.selection)
        self.text.scroll_to_lines(lines)

    def _select_node(self, line: int) -> None:
        """In a block, the use that is open or else the first."""
        if (owner := self.owners.get(line)) is None:
            return
        editor = self._editor
        for path in ((*editor.path, owner[1]), *editor.plan.nodes):
            around, id = blocks.split_path(path)
            if (blocks.resolve_path(editor.document, around)[1], id) == owner:
                editor.reveal(path)
                return

    def _copy(self) -> None:
        QApplication.clipboard().setText(self.text.toPlainText())
