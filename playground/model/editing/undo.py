"""Undo as a stack of whole documents. They share their unchanged parts, so this is cheap."""

from playground.model.document import Document, NodePath

_Entry = tuple[Document, NodePath]
"""A document, and the block that was open for the edit between it and its neighbour."""


class UndoStack:
    """The current document, with those that undo and redo lead to."""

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
        """Make `document` current, as one undo step. Returns False if it changes nothing."""
        if document == self.document:
            return False
        self._past.append((self.document, where))
        self.document = document
        self._future.clear()
        return True

    def undo(self) -> NodePath:
        """Go back one step. Returns the path of the block in which that edit was made."""
        return self._move(self._past, self._future)

    def redo(self) -> NodePath:
        """Go forward one step. Returns the path of the block in which that edit was made."""
        return self._move(self._future, self._past)

    def jump_to(self, document: Document) -> None:
        """Make `document` current without adding an undo step.

        If it is in the stack already, undo and redo continue from its nearest occurrence.
        """
        routes = [
            (distance, move)
            for move, entries in ((self.undo, self._past), (self.redo, self._future))
            for distance, (entry, _) in enumerate(reversed(entries), 1)
            if entry == document
        ]
        if routes and document != self.document:
            distance, move = min(routes, key=lambda route: route[0])
            for _ in range(distance):
                move()
        self.document = document

    def _move(self, source: list[_Entry], destination: list[_Entry]) -> NodePath:
        if not source:
            return ()
        document, where = source.pop()
        destination.append((self.document, where))
        self.document = document
        return where
