"""Undo as a stack of whole documents. They share their unchanged parts, so this is cheap."""

from playground.model.document import Document, NodePath

_Entry = tuple[Document, NodePath]
"""A document, and the block that was open for the edit that parts it from its neighbour."""


class UndoStack:
    def __init__(self, document: Document) -> None:
        self.document = document
        self._past: list[_Entry] = []
        self._future: list[_Entry] = []

    @property
    def can_undo(self) -> bool:
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        return bool(self._future)

    def push(self, document: Document, where: NodePath = ()) -> bool:
        """Make `document` current, as one undo step. False if it changes nothing."""
        if document == self.document:
            return False
        self._past.append((self.document, where))
        self.document = document
        self._future.clear()
        return True

    def undo(self) -> NodePath:
        """Returns where the edit was made, as does `redo`."""
        return self._move(self._past, self._future)

    def redo(self) -> NodePath:
        return self._move(self._future, self._past)

    def jump_to(self, document: Document) -> None:
        """Make it current, as no undo step. Undo and redo go on from where it was, if it was."""
        trips = [
            (distance, travel)
            for travel, entries in ((self.undo, self._past), (self.redo, self._future))
            for distance, (each, _) in enumerate(reversed(entries), 1)
            if each == document
        ]
        if trips and document != self.document:
            distance, travel = min(trips, key=lambda trip: trip[0])
            for _ in range(distance):
                travel()
        self.document = document

    def _move(self, towards: list[_Entry], behind: list[_Entry]) -> NodePath:
        if not towards:
            return ()
        document, where = towards.pop()
        behind.append((self.document, where))
        self.document = document
        return where
