"""The nodes, wires and notes that are selected in one graph."""

from collections.abc import Iterable
from dataclasses import dataclass

from playground.model.document import Graph, Wire


@dataclass(frozen=True)
class Selection:
    """The ids of the selected nodes and notes, and the selected wires."""

    nodes: frozenset[int] = frozenset()
    wires: frozenset[Wire] = frozenset()
    notes: frozenset[int] = frozenset()

    @classmethod
    def from_ids(cls, graph: Graph, ids: Iterable[int]) -> "Selection":
        """Select the nodes and notes of a graph that have these ids."""
        selected = frozenset(ids)
        return cls(selected, frozenset(), selected).restricted_to(graph)

    @property
    def ids(self) -> frozenset[int]:
        return self.nodes | self.notes

    def __bool__(self) -> bool:
        return bool(self.nodes or self.wires or self.notes)

    def __or__(self, other: "Selection") -> "Selection":
        return Selection(
            self.nodes | other.nodes, self.wires | other.wires, self.notes | other.notes
        )

    def __xor__(self, other: "Selection") -> "Selection":
        return Selection(
            self.nodes ^ other.nodes, self.wires ^ other.wires, self.notes ^ other.notes
        )

    def restricted_to(self, graph: Graph) -> "Selection":
        """The part of this selection that exists in a graph."""
        return Selection(
            self.nodes.intersection(graph.by_id),
            self.wires and self.wires.intersection(graph.wires),
            self.notes.intersection(note.id for note in graph.notes),
        )
