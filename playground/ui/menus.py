"""Putting a command in a menu, and finding all the commands that the menus hold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QMenuBar

from playground.ui.forms import finish_typing
from playground.ui.text import tooltip


def add(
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
class Command:
    menu: str
    """Where it is: "View / Theme"."""
    action: QAction

    @property
    def title(self) -> str:
        return _plain(self.action.text())

    @property
    def keys(self) -> str:
        return self.action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)


def commands(holder: QMenuBar | QMenu, within: Sequence[str] = ()) -> Iterator[Command]:
    """In the order of the menus."""
    for action in holder.actions():
        if menu := submenu(action):
            yield from commands(menu, (*within, _plain(action.text())))
        elif action.isVisible() and not action.isSeparator():
            yield Command(" / ".join(within), action)


def matching(found: Sequence[Command], query: str) -> list[Command]:
    """Those with every word: first what can be done now, and then by how well the title fits."""
    words = query.casefold().split()

    def rank(command: Command) -> tuple[bool, ...]:
        title = command.title.casefold()
        fits = title.startswith(" ".join(words)), all(word in title for word in words)
        return command.action.isEnabled(), *fits

    def matches(command: Command) -> bool:
        about = f"{command.menu} {command.title} {command.keys}".casefold()
        return all(word in about for word in words)

    return sorted(filter(matches, found), key=rank, reverse=True)


def _plain(text: str) -> str:
    """Without the marks of mnemonics."""
    return "&".join(part.replace("&", "") for part in text.split("&&"))
