"""Adds commands to menus, and lists and searches the commands that the menus hold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QMenuBar

from playground.ui.widgets.formatting import tooltip
from playground.ui.widgets.forms import finish_typing


def add_action(
    menu: QMenu, text: str, command: Callable[[], object], *shortcuts: str, tip: str = ""
) -> QAction:
    """Add an action that commits any half-typed text and then calls `command`."""

    def trigger() -> None:
        finish_typing()
        command()

    action = menu.addAction(text)
    action.setShortcuts([QKeySequence(keys) for keys in shortcuts])
    if tip:
        keys = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        action.setToolTip(tooltip(f"{tip} ({keys})" if keys else tip))
    action.triggered.connect(trigger)
    return action


def submenu(action: QAction) -> QMenu | None:
    """The menu that an action opens, if any."""
    # Not `QAction.menu()`: up to PySide6 6.11.0, the menu is deleted with the action's wrapper.
    return QMenu.menuInAction(action)


@dataclass(frozen=True)
class MenuCommand:
    """An action, and the menu that it is in."""

    menu: str
    """The path of menus, such as "View / Theme"."""
    action: QAction

    @property
    def title(self) -> str:
        return _strip_mnemonics(self.action.text())

    @property
    def shortcut(self) -> str:
        return self.action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)


def list_commands(parent: QMenuBar | QMenu, path: Sequence[str] = ()) -> Iterator[MenuCommand]:
    """Every visible command under `parent`, in menu order."""
    for action in parent.actions():
        if menu := submenu(action):
            yield from list_commands(menu, (*path, _strip_mnemonics(action.text())))
        elif action.isVisible() and not action.isSeparator():
            yield MenuCommand(" / ".join(path), action)


def search_commands(commands: Sequence[MenuCommand], query: str) -> list[MenuCommand]:
    """The commands that match every word: enabled ones first, then by how well the title fits."""
    words = query.casefold().split()

    def rank(command: MenuCommand) -> tuple[bool, ...]:
        title = command.title.casefold()
        fits = title.startswith(" ".join(words)), all(word in title for word in words)
        return command.action.isEnabled(), *fits

    def matches(command: MenuCommand) -> bool:
        text = f"{command.menu} {command.title} {command.shortcut}".casefold()
        return all(word in text for word in words)

    return sorted(filter(matches, commands), key=rank, reverse=True)


def _strip_mnemonics(text: str) -> str:
    """Remove the ampersands that mark mnemonics, and unescape doubled ones."""
    return "&".join(part.replace("&", "") for part in text.split("&&"))
