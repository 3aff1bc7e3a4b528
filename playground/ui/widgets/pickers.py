"""The optimizer, schedule and run settings of a document, and a combo box for their kinds."""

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
    """A field of `Document` that holds one `Record`, such as the optimizer."""

    title: str
    field: str
    """The name of the `Document` field."""
    kinds: Mapping[type[Record], str]
    """The title of each class that the record may have. Empty if there is no choice."""
    switch: Callable[[Any, Any], Record] = lambda record, kind: kind()
    """Converts the current record to another kind."""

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
    """A combo box that chooses a `DocumentPart`'s class, such as SGD or Adam."""

    def __init__(self, part: DocumentPart, editor: Editor) -> None:
        super().__init__(part.title)
        self._part, self._editor = part, editor
        self._kinds = list(part.kinds)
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
