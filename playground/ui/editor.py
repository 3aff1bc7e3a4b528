"""The document that is being edited, with its undo history, its plan and the selection."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from PySide6.QtCore import QObject, Signal

from playground.errors import UserError
from playground.model import edits
from playground.model.document import Document, Graph, Node, Port, Wire
from playground.model.layers import Layer
from playground.model.planner import make_plan
from playground.model.undo import UndoStack


@dataclass(frozen=True)
class Selection:
    nodes: frozenset[int] = frozenset()
    wires: frozenset[Wire] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.nodes or self.wires)

    def within(self, graph: Graph) -> "Selection":
        return Selection(self.nodes.intersection(graph.by_id), self.wires.intersection(graph.wires))


class Editor(QObject):
    """Every change to the document goes through here. Views redraw from it and keep no copy."""

    changed = Signal()
    loaded = Signal()
    """Follows `changed` when another project has taken the old one's place."""
    selection_changed = Signal()
    refused = Signal(str)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.history = UndoStack(Document())
        self.plan = make_plan(self.document)
        self.selection = Selection()

    @property
    def document(self) -> Document:
        return self.history.document

    @property
    def graph(self) -> Graph:
        return self.document.graph

    @property
    def current(self) -> Node | None:
        """The selected node, if there is exactly one."""
        nodes = self.selection.nodes
        return self.graph.by_id[next(iter(nodes))] if len(nodes) == 1 else None

    def load(self, document: Document) -> None:
        self.select(Selection())
        self.history = UndoStack(document)
        self._replan()
        self.loaded.emit()

    def commit(self, document: Document) -> None:
        """Make `document` the current one, as one undo step."""
        if document != self.document:
            self.history.push(document)
            self._replan()

    def undo(self) -> None:
        self.history.undo()
        self._replan()

    def redo(self) -> None:
        self.history.redo()
        self._replan()

    def select(self, selection: Selection) -> None:
        if selection != self.selection:
            self.selection = selection
            self.selection_changed.emit()

    def select_all(self) -> None:
        self.select(Selection(frozenset(self.graph.by_id), frozenset(self.graph.wires)))

    def add(self, layer: Layer, x: float, y: float) -> None:
        self._edit(lambda graph: edits.add(graph, layer, x, y))
        self.select(Selection(frozenset({self.graph.nodes[-1].id})))

    def delete_selection(self) -> None:
        self._edit(lambda graph: edits.remove(graph, self.selection.nodes, self.selection.wires))

    def wire(self, source: Port, target: Port) -> None:
        self._edit(lambda graph: edits.connect(graph, source, target))

    def move(self, positions: Mapping[int, tuple[float, float]]) -> None:
        self._edit(lambda graph: edits.move(graph, positions))

    def configure(self, node: int, layer: Layer) -> None:
        self._edit(lambda graph: edits.configure(graph, node, layer))

    def rename(self, node: int, name: str) -> None:
        self._edit(lambda graph: edits.rename(graph, node, name))

    def _edit(self, change: Callable[[Graph], Graph]) -> None:
        try:
            graph = change(self.graph)
        except UserError as error:
            self.refused.emit(str(error))
        else:
            self.commit(replace(self.document, graph=graph))

    def _replan(self) -> None:
        self.plan = make_plan(self.document)
        # The selection is trimmed first, so that no listener meets a node that is gone.
        before, self.selection = self.selection, self.selection.within(self.graph)
        self.changed.emit()
        if self.selection != before:
            self.selection_changed.emit()
