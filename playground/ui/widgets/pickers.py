"""The parts of a document that are one record each, and the controls that edit them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from PySide6.QtCore import Qt

from playground.app.editor import Editor
from playground.model import optimizers
from playground.model.schedules import SCHEDULES
from playground.schema import Record
from playground.ui.widgets.formatting import class_summary, tooltip
from playground.ui.widgets.forms import ComboBox


@dataclass(frozen=True)
class DocumentPart:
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


OPTIMIZER = DocumentPart(
    "Optimizer",
    "optimizer",
    {kind: name for name, kind in optimizers.OPTIMIZERS.items()},
    optimizers.switch_optimizer,
)
SCHEDULE = DocumentPart("Schedule", "schedule", {kind: kind.title for kind in SCHEDULES.values()})
RUN = DocumentPart("Run", "training", {})


class KindPicker(ComboBox):
    """Chooses a part's kind."""

    def __init__(self, part: DocumentPart, editor: Editor) -> None:
        super().__init__()
        self._part, self._editor = part, editor
        self._kinds = list(part.kinds)
        self.setAccessibleName(part.title)
        for index, (kind, title) in enumerate(part.kinds.items()):
            self.addItem(title)
            self.setItemData(index, tooltip(class_summary(kind)), Qt.ItemDataRole.ToolTipRole)
        self.activated.connect(self._choose)
        editor.changed.connect(self._refresh)
        self._refresh()

    def _choose(self, index: int) -> None:
        record, kind = self._part.read(self._editor), self._kinds[index]
        if type(record) is not kind:
            self._part.write(self._editor, self._part.switch(record, kind))

    def _refresh(self) -> None:
        self.setCurrentIndex(self._kinds.index(type(self._part.read(self._editor))))
