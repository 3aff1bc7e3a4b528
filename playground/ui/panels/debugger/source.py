"""The engine's own code for what a node does."""

import inspect
from collections.abc import Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QDialog, QTextEdit, QVBoxLayout, QWidget

from playground.ui.theme.schemes import Theme
from playground.ui.widgets.labels import with_accessible_name
from playground.ui.widgets.python_view import PythonView

_SIZE = QSize(820, 620)


class SourceDialog(QDialog):
    def __init__(self, kinds: Sequence[type], theme: Theme, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Engine source: {', '.join(kind.__name__ for kind in kinds[:6])}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.text = with_accessible_name(PythonView(theme), "Engine source")
        self.text.setLineWrapMode(QTextEdit.LineWrapMode.NoWrap)
        self.text.setPlainText("\n\n".join(map(_source, _with_bases(kinds))))
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.text)
        self.resize(_SIZE.boundedTo(parent.screen().availableSize() * 0.9))


def _with_bases(kinds: Sequence[type]) -> list[type]:
    """A class that inherits its arithmetic is followed by the one that has it."""
    owners = (
        next((base for base in kind.__mro__ if method in vars(base)), kind)
        for kind in kinds
        for method in ("__doc__", "forward", "_update")
    )
    return list(dict.fromkeys(owners))


def _source(kind: type) -> str:
    """An optimizer's rule is a function beside its class, so it gets its whole file."""
    whole = inspect.getmodule(kind) if ".optim." in kind.__module__ else None
    lines, first = inspect.getsourcelines(whole or kind)
    return f"# {kind.__module__.replace('.', '/')}.py, line {max(1, first)}\n{''.join(lines)}"
