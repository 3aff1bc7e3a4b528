"""Undo as a stack of whole documents. They share their unchanged parts, so this is cheap."""

from playground.model.document import Document


class UndoStack:
    def __init__(self, document: Document) -> None:
        self.document = document
        self._past: list[Document] = []
        self._future: list[Document] = []

    @property
    def can_undo(self) -> bool:
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        return bool(self._future)

    def push(self, document: Document) -> None:
        """Make `document` current, as one undo step unless it changes nothing."""
        if document != self.document:
            self._past.append(self.document)
            self.document = document
            self._future.clear()

    def undo(self) -> None:
        self._travel(self._past, self._future)

    def redo(self) -> None:
        self._travel(self._future, self._past)

    def _travel(self, towards: list[Document], behind: list[Document]) -> None:
        if towards:
            behind.append(self.document)
            self.document = towards.pop()
