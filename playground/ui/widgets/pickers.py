"""A combo box for the kind of a document's optimizer or schedule."""

from PySide6.QtCore import Qt

from playground.app.editor import Editor
from playground.model.named_settings import KIND
from playground.model.parts import DocumentPart
from playground.ui.widgets.formatting import class_summary, tooltip
from playground.ui.widgets.forms import ComboBox
from playground.ui.widgets.sweep_menu import offer_sweep


class KindPicker(ComboBox):
    """A combo box that chooses a `DocumentPart`'s class, such as SGD or Adam."""

    def __init__(self, part: DocumentPart, editor: Editor) -> None:
        super().__init__(part.title)
        self._part, self._editor = part, editor
        self._kinds = list(part.kinds)
        for index, (kind, title) in enumerate(part.kinds.items()):
            self.addItem(title)
            self.setItemData(index, tooltip(class_summary(kind)), Qt.ItemDataRole.ToolTipRole)
        offer_sweep(self, lambda: part.get(editor.document), KIND)
        self.activated.connect(self._choose)
        editor.changed.connect(self._refresh)
        self._refresh()

    def _choose(self, index: int) -> None:
        record, kind = self._part.get(self._editor.document), self._kinds[index]
        if type(record) is not kind:
            self._editor.put(self._part, self._part.switch(record, kind))

    def _refresh(self) -> None:
        self.setCurrentIndex(self._kinds.index(type(self._part.get(self._editor.document))))
