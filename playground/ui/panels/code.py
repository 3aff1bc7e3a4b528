"""The Code tab: what Export would write, as the graph changes."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QColor, QFontMetricsF, QMouseEvent, QTextBlockFormat, QTextCursor
from PySide6.QtWidgets import QApplication, QTextEdit, QWidget

from playground.app.editor import Editor
from playground.errors import UserError
from playground.interop.export.classes import NodeLocation
from playground.interop.export.listing import code_listing
from playground.interop.export.options import TARGETS
from playground.model import blocks
from playground.text import elide
from playground.ui.theme.schemes import Theme
from playground.ui.views.controls import ValueComboBox
from playground.ui.widgets.labels import make_button, with_accessible_name
from playground.ui.widgets.layouts import STRETCH, hbox, vbox
from playground.ui.widgets.python_view import PythonView
from playground.ui.widgets.visibility import RefreshWhenVisible

_MAX_LINE = 400
"""A longer line, such as one with a tensor's numbers, is shown in part and copied whole."""


class _CodeView(PythonView):
    """A view of source that reports which line is clicked, and can highlight lines."""

    clicked = Signal(int)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if not self.textCursor().hasSelection():
            self.clicked.emit(self.textCursor().blockNumber())

    def show_text(self, text: str) -> None:
        """Replace the text, keeping the scroll position. Wrapped lines get a hanging indent."""
        if text == self.toPlainText():
            return
        scroll_position = self.verticalScrollBar().value()
        space = QFontMetricsF(self.font()).horizontalAdvance(" ")
        self.setPlainText(text)
        cursor, hanging = QTextCursor(self.document()), QTextBlockFormat()
        cursor.beginEditBlock()  # Otherwise each line would be laid out and highlighted again.
        for line in text.split("\n"):
            indent = space * (len(line) - len(line.lstrip()) + 4)
            hanging.setLeftMargin(indent)
            hanging.setTextIndent(-indent)
            cursor.setBlockFormat(hanging)
            cursor.movePosition(QTextCursor.MoveOperation.NextBlock)
        cursor.endEditBlock()
        self.verticalScrollBar().setValue(scroll_position)

    def _cursor_at(self, line: int) -> QTextCursor:
        return QTextCursor(self.document().findBlockByNumber(line))

    def highlight_lines(self, numbers: list[int], colour: str) -> None:
        selections = [QTextEdit.ExtraSelection() for _ in numbers]
        for selection, number in zip(selections, numbers, strict=True):
            cursor = self._cursor_at(number)
            cursor.movePosition(cursor.MoveOperation.EndOfBlock, cursor.MoveMode.KeepAnchor)
            selection.cursor = cursor
            selection.format.setBackground(QColor(colour))
        self.setExtraSelections(selections)

    def scroll_to_lines(self, numbers: list[int]) -> None:
        """Scroll to the first of these lines, unless one of them is already in view."""
        tops = [self.cursorRect(self._cursor_at(number)).top() for number in numbers]
        if tops and not any(0 <= top < self.viewport().height() - 20 for top in tops):
            bar = self.verticalScrollBar()
            bar.setValue(bar.value() + tops[0] - self.viewport().height() // 4)


class CodePanel(QWidget):
    """Shows the exported code. Selecting a node highlights its lines, and vice versa."""

    def __init__(self, editor: Editor, theme: Theme) -> None:
        super().__init__()
        self._editor, self._theme = editor, theme
        self.owners: dict[int, NodeLocation] = {}
        """The node that each line of code belongs to, by line number."""
        self._code = ""
        self.target = ValueComboBox("Code for", TARGETS)
        self.text = with_accessible_name(_CodeView(theme), "Code")
        self.copy = make_button("Copy", "Copy all of the code.", self._copy, "small")
        heading = hbox(self.target, STRETCH, self.copy, margins=(theme.margin, 0, theme.margin, 0))
        vbox(heading, self.text, parent=self)
        self.text.clicked.connect(self._select_node)
        RefreshWhenVisible(self, self._refresh, editor.changed, self.target.currentIndexChanged)
        RefreshWhenVisible(self, self._highlight_selection, editor.selection_changed, theme.changed)

    def _refresh(self) -> None:
        try:
            self._code, self.owners = code_listing(self._editor.plan, self.target.value)
        except UserError as error:
            self._code, self.owners = f"# {error}", {}
        self.text.show_text("\n".join(elide(line, _MAX_LINE) for line in self._code.split("\n")))
        self._highlight_selection()

    def _highlight_selection(self) -> None:
        selected = {(self._editor.scope, id) for id in self._editor.selection.nodes}
        lines = [number for number, owner in self.owners.items() if owner in selected]
        self.text.highlight_lines(lines, self._theme.selection)
        self.text.scroll_to_lines(lines)

    def _select_node(self, line: int) -> None:
        """Select a line's node. Inside a block, prefer the use that is open, or else the first."""
        if (owner := self.owners.get(line)) is None:
            return
        editor = self._editor
        for path in ((*editor.path, owner[1]), *editor.plan.nodes):
            parent_path, id = blocks.split_path(path)
            if (blocks.resolve_path(editor.document, parent_path)[1], id) == owner:
                editor.reveal(path)
                return

    def _copy(self) -> None:
        QApplication.clipboard().setText(self._code)
