"""Chooses the light or dark scheme: the user's choice, or else the system's."""

from functools import partial

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QApplication, QMenu

from playground.ui.preferences import Preferences
from playground.ui.theme import style
from playground.ui.theme.schemes import DARK, LIGHT, Theme

_KEY = "window/theme"
_SCHEMES = {scheme.name: scheme for scheme in (LIGHT, DARK)}
_CHOICES = {"system": "Follow the &System", LIGHT.name: "&Light", DARK.name: "&Dark"}


class Appearance(QObject):
    """Keeps the theme in line with the user's and the system's preference, and fills its menu."""

    def __init__(self, theme: Theme, preferences: Preferences, parent: QObject) -> None:
        super().__init__(parent)
        self._theme, self._preferences = theme, preferences
        self._default_scheme = theme.scheme
        """The scheme to use if the system states no preference."""
        hints = QApplication.styleHints()
        hints.colorSchemeChanged.connect(self._apply_scheme)
        theme.changed.connect(self._restyle)
        self._apply_scheme(hints.colorScheme())

    def fill_menu(self, menu: QMenu) -> None:
        group, chosen = QActionGroup(menu), self._preferences.get(_KEY)
        for name, text in _CHOICES.items():
            action = menu.addAction(text, partial(self._choose, name))
            action.setCheckable(True)
            action.setActionGroup(group)
            action.setChecked(name == (chosen if chosen in _SCHEMES else "system"))

    def _choose(self, name: str) -> None:
        self._preferences.set(_KEY, name)
        self._apply_scheme(self._system)

    def _apply_scheme(self, system: Qt.ColorScheme) -> None:
        self._system = system
        fallback = _SCHEMES.get(system.name.lower(), self._default_scheme)
        self._theme.set_scheme(_SCHEMES.get(self._preferences.get(_KEY), fallback))

    def _restyle(self) -> None:
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        style.apply_colours(application, self._theme)
