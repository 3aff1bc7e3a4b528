"""The optimizer, schedule and run settings of a document, and a combo box for their kinds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

from PySide6.QtCore import Qt

from playground.app.editor import Editor
from playground.model import objectives, optimizers
from playground.model.document import Document
from playground.model.schedules import SCHEDULES
from playground.schema import Record
from playground.ui.widgets.formatting import class_summary, tooltip
from playground.ui.widgets.forms import ComboBox


@dataclass(frozen=True)
class DocumentPart:
    """A part of a `Document` that is one `Record`, such as the optimizer."""

    title: str
    get: Callable[[Document], Record]
    put: Callable[[Document, Any], Document]
    kinds: Mapping[type[Record], str]
    """The title of each class that the record may have. Empty if there is no choice."""
    switch: Callable[[Any, Any], Record] = lambda record, kind: kind()
    """Converts the current record to another kind."""

    def read(self, editor: Editor) -> Record:
        return self.get(editor.document)

    def write(self, editor: Editor, record: Record) -> None:
        editor.commit(self.put(editor.document, record))


def _field(name: str) -> tuple[Callable[[Document], Record], Callable[[Document, Any], Document]]:
    return attrgetter(name), lambda document, record: replace(document, **{name: record})


OPTIMIZER = DocumentPart(
    "Optimizer",
    *_field("optimizer"),
    {kind: name for name, kind in optimizers.OPTIMIZERS.items()},
    optimizers.switch_optimizer,
)
SCHEDULE = DocumentPart(
    "Schedule", *_field("schedule"), {kind: kind.title for kind in SCHEDULES.values()}
)
RUN = DocumentPart("Run", *_field("training"), {})


def objective_optimizer(index: int) -> DocumentPart:
    """An objective's own optimizer. Its widgets outlive it, and then change nothing."""

    def own(document: Document) -> optimizers.Optimizer | None:
        return document.objectives[index].optimizer if index < len(document.objectives) else None

    def put(document: Document, record: optimizers.Optimizer) -> Document:
        return objectives.set_optimizer(document, index, record) if own(document) else document

    return replace(
        OPTIMIZER, title="Objective's optimizer", get=lambda x: own(x) or x.optimizer, put=put
    )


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
