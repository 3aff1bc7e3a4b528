"""The parts of a document that are one record each, and the controls that edit them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from PySide6.QtCore import Qt

from playground.model import optimizers
from playground.model.schedules import SCHEDULES
from playground.schema import Record
from playground.ui.editor import Editor
from playground.ui.forms import Choice
from playground.ui.text import help_of, tooltip


@dataclass(frozen=True)
class Part:
    title: str
    field: str
    """Of `Document`."""
    kinds: Mapping[type[Record], str]
    """What it can be, by title. Empty if there is nothing to choose."""
    switch: Callable[[Any, Any], Record] = lambda record, kind: kind()

    def read(self, editor: Editor) -> Record:
        record: Record = getattr(editor.document, self.field)
        return record

    def write(self, editor: Editor, record: Record) -> None:
        changes: dict[str, Any] = {self.field: record}
        editor.commit(replace(editor.document, **changes))


OPTIMIZER = Part(
    "Optimizer",
    "optimizer",
    {kind: name for name, kind in optimizers.OPTIMIZERS.items()},
    optimizers.switch,
)
SCHEDULE = Part("Schedule", "schedule", {kind: kind.title for kind in SCHEDULES.values()})
RUN = Part("Run", "training", {})


class KindPicker(Choice):
    """Chooses a part's kind."""

    def __init__(self, part: Part, editor: Editor) -> None:
        super().__init__()
        self._part, self._editor = part, editor
        self._kinds = list(part.kinds)
        self.setAccessibleName(part.title)
        for index, (kind, title) in enumerate(part.kinds.items()):
            self.addItem(title)
            self.setItemData(index, tooltip(help_of(kind)), Qt.ItemDataRole.ToolTipRole)
        self.activated.connect(self._choose)
        editor.changed.connect(self._refresh)
        self._refresh()

    def _choose(self, index: int) -> None:
        record, kind = self._part.read(self._editor), self._kinds[index]
        if type(record) is not kind:
            self._part.write(self._editor, self._part.switch(record, kind))

    def _refresh(self) -> None:
        self.setCurrentIndex(self._kinds.index(type(self._part.read(self._editor))))
