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
    """Fills `Editor.kept`. Each block is stored alone, as a document with one use of it."""

    changed = Signal()
    announced = Signal(str)

    def __init__(self, editor: Editor, preferences: Preferences) -> None:
        super().__init__()
        self._editor, self._preferences = editor, preferences
        self._kept: dict[str, Fragment] = {}
        self._read()

    def __contains__(self, name: str) -> bool:
        return name in self._kept

    def selected_block(self) -> str | None:
        """The name of the block that the selected node stands for."""
        layer = node.layer if (node := self._editor.selected_node) else None
        if isinstance(layer, Block) and layer.definition in self._editor.document.blocks:
            return layer.definition
        return None

    def keep(self, name: str) -> None:
        """Store the project's block, in the place of any that was kept under its name."""
        fragment = Fragment.from_layer(Block(name), self._editor.document.blocks)
        text = codec.encode(Document(fragment.graph, fragment.blocks)).decode()
        self._preferences.set(_key(name), text)
        self._read()
        self.announced.emit(f"{name} is now in the palette of every project.")

    def keep_selected(self) -> None:
        if name := self.selected_block():
            self.keep(name)

    def discard(self, name: str) -> None:
        self._preferences.remove(_key(name))
        self._read()

    def remove_from_project(self, name: str) -> None:
        """Take an unused block out of the project."""
        self._editor.try_edit(lambda document: blocks.remove_unused(document, name))

    def _read(self) -> None:
        self._kept = dict(filter(None, map(_decode, self._preferences.values_in(_GROUP))))
        self._editor.library_blocks = list(self._kept.values())
        self.changed.emit()


def _key(name: str) -> str:
    """In hex, since some systems' keys ignore case, and a slash would start a group."""
    return f"{_GROUP}/{name.encode(errors='replace').hex()}"


def _decode(text: str) -> tuple[str, Fragment] | None:
    """None for one that is damaged, or from a later release. It is left where it is."""
    try:
        document = codec.decode(text.encode(errors="replace"))
    except UserError:
        return None
    match [node.layer for node in document.graph.nodes]:
        case [Block(definition=name)] if name in document.blocks:
            return name, Fragment.from_layer(Block(name), document.blocks)
    return None
