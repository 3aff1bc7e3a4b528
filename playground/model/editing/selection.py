"""The nodes, wires and notes that are selected in one graph."""

from collections.abc import Iterable
from dataclasses import dataclass

from playground.model.document import Graph, Wire


@dataclass(frozen=True)
class Selection:
    nodes: frozenset[int] = frozenset()
    wires: frozenset[Wire] = frozenset()
    notes: frozenset[int] = frozenset()

    @classmethod
    def from_ids(cls, graph: Graph, ids: Iterable[int]) -> "Selection":
        """Sorts ids into nodes and notes."""
        chosen = frozenset(ids)
        return cls(chosen, frozenset(), chosen).restricted_to(graph)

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
        return Selection(
            self.nodes.intersection(graph.by_id),
            self.wires and self.wires.intersection(graph.wires),
            self.notes.intersection(note.id for note in graph.notes),
        )
