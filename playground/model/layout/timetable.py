"""When a pulse that runs through a graph reaches each card and each wire."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from playground.model.document import Graph, Wire

_IN_CARD = 0.35
"""How long a pulse stays in a card before it goes on. From one card to the next takes 1."""


@dataclass(frozen=True)
class Timetable:
    """The time at which a pulse enters each card, and at which it enters and leaves each wire."""

    cards: Mapping[int, float]
    wires: Mapping[Wire, tuple[float, float]]
    is_backward: bool = False

    @classmethod
    def through(
        cls, graph: Graph, ids: Collection[int], wires: Collection[Wire], *, is_backward: bool
    ) -> "Timetable":
        """A pulse through some nodes, along `wires`. A node waits for all that lead to it."""
        ends = {w: (w.source.node, w.target.node)[:: -1 if is_backward else 1] for w in wires}
        before: dict[int, list[int]] = {}
        for start, end in ends.values():
            before.setdefault(end, []).append(start)
        times: dict[int, float] = {}
        for id in graph.topological_order()[:: -1 if is_backward else 1]:
            times[id] = max((times[start] + 1 for start in before.get(id, ())), default=0)
        spans = {wire: (times[start] + _IN_CARD, times[end]) for wire, (start, end) in ends.items()}
        return cls({id: time for id, time in times.items() if id in ids}, spans, is_backward)

    @property
    def glow_time(self) -> float:
        """How long a card stays lit. In a deep network several are lit at once."""
        return max(1.5, max(self.cards.values(), default=0) / 4)

    @property
    def end(self) -> float:
        """The time by which the pulse has arrived everywhere, and the last card has gone dark."""
        lit = (time + self.glow_time for time in self.cards.values())
        return max((*lit, *(end for _, end in self.wires.values())), default=0)

    def brightness(self, id: int, time: float) -> float:
        """How brightly a card is lit, from 0 to 1. It lights at once, and then fades."""
        age = (time - self.cards[id]) / self.glow_time
        return min(1.0, 2 * (1 - age)) if 0 <= age < 1 else 0.0

    def progress(self, wire: Wire, time: float) -> float:
        """The fraction of a wire that the pulse has covered."""
        start, end = self.wires[wire]
        return min(1.0, max(0.0, (time - start) / (end - start)))
