"""The Data menu."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QMenu

from playground.app.controller import RunController
from playground.data import BUILT_IN, ImageSource, TableSource
from playground.data.builtin import standard_sets
from playground.ui.panels.data.current import CurrentData
from playground.ui.panels.data.importer import DataImporter
from playground.ui.widgets.menus import add_action


class DataMenu(QObject):
    """Fills the Data menu, and enables only the entries that suit the data in use."""

    def __init__(
        self,
        menu: QMenu,
        importer: DataImporter,
        current: CurrentData,
        run: RunController,
        predict: Callable[[], None],
    ) -> None:
        super().__init__(menu)
        self._menu, self._current, self._run = menu, current, run
        add_action(menu, "&Open Data…", importer.open_file, "Ctrl+Shift+O")
        add_action(menu, "Open &Folder…", importer.open_folder)
        add_action(menu, "Paste &Table", importer.paste, "Ctrl+Shift+V")
        built_in = menu.addMenu("&Built-in Data")
        for source in BUILT_IN.values():
            add_action(built_in, source.describe().title, partial(importer.choose, source))
        downloads = menu.addMenu("&Download")
        for name, dataset in standard_sets.STANDARD_SETS.items():
            label = f"{dataset.title} ({dataset.megabytes} MB)"
            add_action(downloads, label, partial(importer.download, name))
        menu.addSeparator()
        self._columns = add_action(menu, "Edit &Columns…", importer.edit_columns)
        self._locate = add_action(menu, "&Locate Images…", current.locate)
        menu.addSeparator()
        add_action(menu, "&Predict File…", predict)
        for signal in (current.changed, run.state_changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        # While a project is being opened, it is unclear which project these would act on.
        is_ready, source = not self._run.is_opening, self._current.source
        for action in self._menu.actions():
            action.setEnabled(is_ready)
        self._columns.setEnabled(is_ready and isinstance(source, TableSource))
        self._locate.setEnabled(is_ready and isinstance(source, ImageSource))
