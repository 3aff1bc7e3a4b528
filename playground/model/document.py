"""Everything that a user has decided, as one immutable value: no weights and no Qt objects."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from playground.data import FashionMnist, Source
from playground.model.layers import Layer
from playground.model.optimizers import SGD, Optimizer
from playground.schema import Record, setting

Path = tuple[int, ...]
"""One use of a node: the ids of the blocks around it, outermost first, and then its own."""


@dataclass(frozen=True)
class Node:
    """`id` never changes, and ties the node to its weights. `name` is the user's free text."""

    id: int
    name: str
    layer: Layer
    x: float = 0.0
    y: float = 0.0


@dataclass(frozen=True)
class Port:
    node: int
    name: str


@dataclass(frozen=True)
class Wire:
    source: Port
    target: Port


@dataclass(frozen=True)
class Graph:
    """Acyclic, with at most one wire into each input port. It may well be unfinished."""

    nodes: tuple[Node, ...] = ()
    wires: tuple[Wire, ...] = ()
    next_id: int = 1
    """Ids are never reused, so that a new node cannot inherit a deleted one's weights."""

    @cached_property
    def by_id(self) -> Mapping[int, Node]:
        return {node.id: node for node in self.nodes}

    @cached_property
    def sources(self) -> Mapping[Port, Port]:
        """For each wired input port, the output port that feeds it."""
        return {wire.target: wire.source for wire in self.wires}

    def feeders(self, node: int) -> Iterable[int]:
        ports = (Port(node, name) for name in self.by_id[node].layer.inputs)
        return [self.sources[port].node for port in ports if port in self.sources]

    def upstream(self, node: int) -> set[int]:
        """A node and every node that it depends on."""
        found, frontier = {node}, [node]
        while frontier:
            new = set(self.feeders(frontier.pop())) - found
            found |= new
            frontier += new
        return found


@dataclass(frozen=True)
class Training(Record):
    batch_size: int = setting(64, "Batch", "Samples in each step.", limits=(1, 65_536))
    seed: int = setting(
        0, "Seed", "Decides the starting weights and the order of batches.", limits=(0, 2**31 - 1)
    )
    epochs: int = setting(
        10,
        "Epochs",
        "How long the command line and exported scripts train unless told otherwise.",
        limits=(1, 10**9),
    )


@dataclass(frozen=True)
class Document:
    graph: Graph = Graph()
    blocks: Mapping[str, Graph] = field(default_factory=dict)
    data: Source = field(default_factory=FashionMnist)
    optimizer: Optimizer = field(default_factory=SGD)
    training: Training = Training()
    description: str = ""
