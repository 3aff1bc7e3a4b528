"""Undo as a stack of whole documents. They share their unchanged parts, so this is cheap."""

from collections.abc import Callable
from typing import NamedTuple

from playground.model.document import Document, NodePath


class RunChange(NamedTuple):
    """The part of an edit that no document holds, such as a weight that was typed.

    It is applied before the edit's document takes effect, and reverted after that is undone.
    """

    apply: Callable[[], object]
    revert: Callable[[], object]
    is_of_one_run: bool = False
    """Whether it is the whole edit, and means nothing in another run or at an earlier step."""


_Entry = tuple[Document, NodePath, RunChange | None]
"""A document and, of the edit between it and its neighbour, the open block and any `RunChange`."""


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

    @property
    def change_to_undo(self) -> RunChange | None:
        return self._past[-1][2] if self._past else None

    @property
    def change_to_redo(self) -> RunChange | None:
        return self._future[-1][2] if self._future else None

    def forget_run(self) -> None:
        """Drop the steps that were only about the run that was shown."""
        for entries in (self._past, self._future):
            entries[:] = [x for x in entries if not (x[2] and x[2].is_of_one_run)]

    def push(
        self, document: Document, where: NodePath = (), change: RunChange | None = None
    ) -> bool:
        """Make `document` current, as one undo step. Returns False if it changes nothing."""
        if document == self.document and change is None:
            return False
        self._past.append((self.document, where, change))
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
            for distance, (entry, *_) in enumerate(reversed(entries), 1)
            if entry == document
        ]
        if routes and document != self.document:
            distance, move = min(routes, key=lambda route: route[0])
            for _ in range(distance):
                move()
            # On the way forward, the run's changes under this document have been made too.
            while move == self.redo and self._future and self._future[-1][0] == document:
                move()
        self.document = document

    def _move(self, source: list[_Entry], destination: list[_Entry]) -> NodePath:
        if not source:
            return ()
        document, where, change = source.pop()
        destination.append((self.document, where, change))
        self.document = document
        return where
