"""The Data menu."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QMenu

from playground.data import Images, Table, standard
from playground.ui.data.current import CurrentData
from playground.ui.data.intake import Intake
from playground.ui.menus import add
from playground.ui.run import Run


class DataCommands(QObject):
    """Fills a menu, and keeps only those entries enabled that suit the data in use."""

    def __init__(
        self,
        menu: QMenu,
        intake: Intake,
        current: CurrentData,
        run: Run,
        predict: Callable[[], None],
    ) -> None:
        super().__init__(menu)
        self._menu, self._current, self._run = menu, current, run
        add(menu, "&Open Data…", intake.open_file, "Ctrl+Shift+O")
        add(menu, "Open &Image Folder…", intake.open_folder)
        add(menu, "Paste &Table", intake.paste, "Ctrl+Shift+V")
        downloads = menu.addMenu("&Download")
        for name, each in standard.SETS.items():
            add(downloads, f"{each.title} ({each.megabytes} MB)", partial(intake.download, name))
        menu.addSeparator()
        self._columns = add(menu, "Edit &Columns…", intake.edit_columns)
        self._locate = add(menu, "&Locate Images…", current.locate)
        menu.addSeparator()
        add(menu, "&Predict File…", predict)
        for signal in (current.changed, run.state_changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        source = self._current.source
        suits = {self._columns: isinstance(source, Table), self._locate: isinstance(source, Images)}
        # Until an Open is answered, nobody knows which project these would act on.
        for action in self._menu.actions():
            action.setEnabled(suits.get(action, True) and not self._run.opening)
