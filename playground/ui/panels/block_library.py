"""The blocks that a user keeps in the palette from one project to the next."""

from PySide6.QtCore import QObject, Signal

from playground.app.editor import Editor
from playground.errors import UserError
from playground.layers import Block
from playground.model import blocks
from playground.model.document import Document
from playground.model.fragments import Fragment
from playground.project import codec
from playground.ui.preferences import Preferences

_GROUP = "blocks"


class BlockLibrary(QObject):
    """The user's saved blocks, kept in the preferences and copied to `Editor.library_blocks`.

    Each block is stored separately, as a document that uses it once.
    """

    changed = Signal()
    announced = Signal(str)

    def __init__(self, editor: Editor, preferences: Preferences) -> None:
        super().__init__()
        self._editor, self._preferences = editor, preferences
        self._reload()

    def __contains__(self, name: str) -> bool:
        return name in self._fragments

    def selected_block(self) -> str | None:
        """The name of the block that the selected node stands for."""
        layer = node.layer if (node := self._editor.selected_node) else None
        if isinstance(layer, Block) and layer.definition in self._editor.document.blocks:
            return layer.definition
        return None

    def keep(self, name: str) -> None:
        """Save one of the project's blocks, replacing any saved block of the same name."""
        fragment = Fragment.from_layer(Block(name), self._editor.document.blocks)
        text = codec.encode(Document(fragment.graph, fragment.blocks)).decode()
        self._preferences.set(_key(name), text)
        self._reload()
        self.announced.emit(f"{name} is now in the palette of every project.")

    def keep_selected(self) -> None:
        if name := self.selected_block():
            self.keep(name)

    def discard(self, name: str) -> None:
        """Delete a saved block."""
        self._preferences.remove(_key(name))
        self._reload()

    def remove_from_project(self, name: str) -> None:
        """Take an unused block out of the project."""
        self._editor.try_edit(lambda document: blocks.remove_unused(document, name))

    def _reload(self) -> None:
        self._fragments = dict(filter(None, map(_decode, self._preferences.values_in(_GROUP))))
        self._editor.library_blocks = list(self._fragments.values())
        self.changed.emit()


def _key(name: str) -> str:
    """A block's preference key. It is hex: some systems ignore case, and a slash starts a group."""
    return f"{_GROUP}/{name.encode(errors='replace').hex()}"


def _decode(text: str) -> tuple[str, Fragment] | None:
    """A saved block's name and fragment, or None if it is corrupt or from a later release.

    Such a block is skipped, and stays in the preferences.
    """
    try:
        document = codec.decode(text.encode(errors="replace"))
    except UserError:
        return None
    match [node.layer for node in document.graph.nodes]:
        case [Block(definition=name)] if name in document.blocks:
            return name, Fragment.from_layer(Block(name), document.blocks)
    return None
