"""The engine's own code for what a node does."""

import inspect
from collections.abc import Sequence

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QTextEdit, QWidget

from playground.ui.theme.schemes import Theme
from playground.ui.widgets.dialogs import DisposableDialog
from playground.ui.widgets.labels import with_accessible_name
from playground.ui.widgets.layouts import vbox
from playground.ui.widgets.python_view import PythonView

_SIZE = QSize(820, 620)


class SourceDialog(DisposableDialog):
    """Shows the source code of some engine classes."""

    def __init__(self, classes: Sequence[type], theme: Theme, parent: QWidget) -> None:
        names = ", ".join(cls.__name__ for cls in classes[:6])
        super().__init__(parent, f"Engine source: {names}", _SIZE)
        self.text = with_accessible_name(PythonView(theme), "Engine source")
        self.text.setLineWrapMode(QTextEdit.LineWrapMode.NoWrap)
        self.text.setPlainText("\n\n".join(map(_source, _with_bases(classes))))
        vbox(self.text, parent=self)


def _with_bases(classes: Sequence[type]) -> list[type]:
    """The classes, each followed by the bases from which it inherits `forward` or `_update`."""
    # Every class has its own `__doc__`, so that name stands for the class itself.
    owners = (
        next((base for base in cls.__mro__ if method in vars(base)), cls)
        for cls in classes
        for method in ("__doc__", "forward", "_update")
    )
    return list(dict.fromkeys(owners))


def _source(cls: type) -> str:
    """A class's source. An optimizer gets its whole file, as its rule is a separate function."""
    module = inspect.getmodule(cls) if ".optim." in cls.__module__ else None
    lines, first_line = inspect.getsourcelines(module or cls)
    return f"# {cls.__module__.replace('.', '/')}.py, line {max(1, first_line)}\n{''.join(lines)}"
