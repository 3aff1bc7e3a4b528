"""Undo as a stack of whole documents. They share their unchanged parts, so this is cheap."""

from collections.abc import Hashable

from playground.model.document import Document


class UndoStack:
    def __init__(self, document: Document) -> None:
        self.document = document
        self._past: list[Document] = []
        self._future: list[Document] = []
        self._gesture: Hashable = None

    @property
    def can_undo(self) -> bool:
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        return bool(self._future)

    def push(self, document: Document, gesture: Hashable = None) -> None:
        """Make `document` current. Pushes in a row with the same `gesture` are one undo step."""
        if document == self.document:
            return
        if gesture is None or gesture != self._gesture:
            self._past.append(self.document)
        elif document == self._past[-1]:
            # Back where it began, the gesture would be an undo step that changes nothing.
            self._past.pop()
            gesture = None
        self.document, self._gesture = document, gesture
        self._future.clear()

    def undo(self) -> None:
        self._travel(self._past, self._future)

    def redo(self) -> None:
        self._travel(self._future, self._past)

    def _travel(self, towards: list[Document], behind: list[Document]) -> None:
        if towards:
            behind.append(self.document)
            self.document, self._gesture = towards.pop(), None
