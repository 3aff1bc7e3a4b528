"""The toolbar's list of data sets."""

from PySide6.QtCore import Qt, Signal

from playground.app.editor import Editor
from playground.data import BUILT_IN, Plane, Source
from playground.ui.widgets.formatting import tooltip
from playground.ui.widgets.forms import ComboBox

_MAX_TITLE_LENGTH = 18


class SourcePicker(ComboBox):
    """Lists the built-in data sets, followed by the user's own data while that is in use."""

    chosen = Signal(object)

    def __init__(self, editor: Editor) -> None:
        super().__init__("Data")
        self._editor, self._sources = editor, list(BUILT_IN.values())
        self.setMaxVisibleItems(len(self._sources) + 1)
        for source in self._sources:
            self._add(source)
        self.activated.connect(self._choose)
        editor.changed.connect(self._refresh)
        self._refresh()

    def _add(self, source: Source) -> None:
        data = source.describe()
        max_width = _MAX_TITLE_LENGTH * self.fontMetrics().averageCharWidth()
        is_users_data = self.count() >= len(self._sources)
        short = self.fontMetrics().elidedText(data.title, Qt.TextElideMode.ElideMiddle, max_width)
        self.addItem(short if is_users_data else data.title)
        self.setItemData(self.count() - 1, tooltip(data.credit), Qt.ItemDataRole.ToolTipRole)

    def _current_row(self) -> int:
        """The row of the data in use. The user's own comes after all that are built in."""
        current = self._editor.document.data
        name = current.pattern if isinstance(current, Plane) else current.kind
        return [*BUILT_IN, name].index(name)

    def _choose(self, index: int) -> None:
        if index != self._current_row():
            self.chosen.emit(self._sources[index])
        # The choice may yet be cancelled, and until it is made the old data is in use.
        self.setCurrentIndex(self._current_row())

    def _refresh(self) -> None:
        self.removeItem(len(self._sources))
        if self._current_row() == len(self._sources):
            self._add(self._editor.document.data)
        self.setCurrentIndex(self._current_row())
