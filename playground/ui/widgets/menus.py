"""Putting a command in a menu, and finding all the commands that the menus hold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QMenuBar

from playground.ui.widgets.formatting import tooltip
from playground.ui.widgets.forms import finish_typing


def add_action(
    menu: QMenu, text: str, command: Callable[[], object], *shortcuts: str, tip: str = ""
) -> QAction:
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
    menu: str
    """Where it is: "View / Theme"."""
    action: QAction

    @property
    def title(self) -> str:
        return _strip_mnemonics(self.action.text())

    @property
    def shortcut(self) -> str:
        return self.action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)


def list_commands(holder: QMenuBar | QMenu, within: Sequence[str] = ()) -> Iterator[MenuCommand]:
    """In the order of the menus."""
    for action in holder.actions():
        if menu := submenu(action):
            yield from list_commands(menu, (*within, _strip_mnemonics(action.text())))
        elif action.isVisible() and not action.isSeparator():
            yield MenuCommand(" / ".join(within), action)


def search_commands(found: Sequence[MenuCommand], query: str) -> list[MenuCommand]:
    """Those with every word: first what can be done now, and then by how well the title fits."""
    words = query.casefold().split()

    def rank(command: MenuCommand) -> tuple[bool, ...]:
        title = command.title.casefold()
        fits = title.startswith(" ".join(words)), all(word in title for word in words)
        return command.action.isEnabled(), *fits

    def matches(command: MenuCommand) -> bool:
        about = f"{command.menu} {command.title} {command.shortcut}".casefold()
        return all(word in about for word in words)

    return sorted(filter(matches, found), key=rank, reverse=True)


def _strip_mnemonics(text: str) -> str:
    """Without the marks of mnemonics."""
    return "&".join(part.replace("&", "") for part in text.split("&&"))
