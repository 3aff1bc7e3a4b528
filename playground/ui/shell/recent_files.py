"""The Open Recent menu."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QMenu

from playground.app.files import FileController
from playground.ui.preferences import Preferences
from playground.ui.widgets.menus import add_action

_KEY, _MAX_FILES = "files/recent", 8


class RecentFiles:
    """Keeps a menu filled with the projects that were most recently opened or saved."""

    def __init__(self, menu: QMenu, files: FileController, preferences: Preferences) -> None:
        self._menu, self._files, self._preferences = menu, files, preferences
        menu.aboutToShow.connect(self._fill)  # Another window may have added one.
        files.file_changed.connect(self._add_current)
        self._fill()

    @property
    def paths(self) -> list[Path]:
        return [Path(line) for line in self._preferences.get(_KEY).split("\n") if line]

    def _add_current(self) -> None:
        if path := self._files.path:
            latest = list(dict.fromkeys([path, *self.paths]))[:_MAX_FILES]
            self._preferences.set(_KEY, "\n".join(map(str, latest)))
            self._fill()

    def _fill(self) -> None:
        for action in self._menu.actions():
            self._menu.removeAction(action)
            action.deleteLater()  # It may be in the middle of its own click.
        for path in self.paths:
            title = f"{path.name} ({path.parent})".replace("&", "&&")
            add_action(self._menu, title, partial(self._files.open_path, path))
        self._menu.setEnabled(bool(self.paths))
