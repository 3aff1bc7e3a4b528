"""The document: everything that a user has decided, as one immutable value with no weights."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from playground.data import FashionMnist, Source
from playground.layers import Block, Layer
from playground.model.optimizers import SGD, Optimizer
from playground.model.schedules import Constant, Schedule
from playground.schema import Record, setting

NodePath = tuple[int, ...]
"""One use of a node: the ids of the blocks around it, outermost first, and then its own.

Within the second, third, … copy of a repeated block, the block's id is followed by −1, −2, ….
"""
Scope = str | None
"""Which graph of a document: the name of a block's definition, or None for the main graph."""


@dataclass(frozen=True)
class Node:
    """A layer on the canvas. `id` never changes, and keys its weights. `name` is free text."""

    id: int
    name: str
    layer: Layer
    x: float = 0.0
    y: float = 0.0

    @property
    def input_port(self) -> "Port":
        """The node's first input port."""
        return Port(self.id, self.layer.inputs[0])

    @property
    def output_port(self) -> "Port":
        return Port(self.id, self.layer.outputs[0])


@dataclass(frozen=True)
class CanvasNote:
    """Text on the canvas. Notes and nodes take their ids from one series."""

    id: int
    text: str
    x: float = 0.0
    y: float = 0.0


@dataclass(frozen=True)
class Port:
    """An input or output of a node: the node's id and the port's name."""

    node: int
    name: str


@dataclass(frozen=True)
class Wire:
    """A connection from an output port to an input port."""

    source: Port
    target: Port


@dataclass(frozen=True)
class Graph:
    """Nodes, wires and notes: acyclic, with at most one wire per input, and perhaps unfinished."""

    nodes: tuple[Node, ...] = ()
    wires: tuple[Wire, ...] = ()
    next_id: int = 1
    """Ids are never reused, so that a new node cannot inherit a deleted one's weights."""
    notes: tuple[CanvasNote, ...] = ()

    @property
    def items(self) -> tuple[Node | CanvasNote, ...]:
        """Everything that has an id and a position: the nodes, and then the notes."""
        return self.nodes + self.notes

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(node.name for node in self.nodes)

    @cached_property
    def by_id(self) -> Mapping[int, Node]:
        return {node.id: node for node in self.nodes}

    @cached_property
    def sources(self) -> Mapping[Port, Port]:
        """For each wired input port, the output port that feeds it."""
        return {wire.target: wire.source for wire in self.wires}

    @cached_property
    def _predecessors(self) -> Mapping[int, tuple[int, ...]]:
        sources = {(wire.target.node, wire.target.name): wire.source.node for wire in self.wires}
        return {
            node.id: tuple(
                sources[key] for name in node.layer.inputs if (key := (node.id, name)) in sources
            )
            for node in self.nodes
        }

    def predecessors(self, node: int) -> tuple[int, ...]:
        """The ids of the nodes wired to a node's input ports, in the order of the ports."""
        return self._predecessors[node]

    @cached_property
    def _targets(self) -> Mapping[int, list[Port]]:
        targets = defaultdict(list)
        for wire in self.wires:
            targets[wire.source.node].append(wire.target)
        return targets

    def targets_of(self, node: int) -> tuple[Port, ...]:
        """The input ports that a node's output is wired to."""
        return tuple(self._targets.get(node, ()))

    def successors(self, node: int) -> tuple[int, ...]:
        """The ids of the nodes that a node's output is wired to, once for each wire."""
        return tuple(port.node for port in self.targets_of(node))

    @cached_property
    def block_layers(self) -> Mapping[int, Block]:
        """The layers that are uses of a block, by node id."""
        return {node.id: node.layer for node in self.nodes if isinstance(node.layer, Block)}

    def find(self, *kinds: type[Layer]) -> Node | None:
        """The first node whose layer is of one of these kinds."""
        return next((node for node in self.nodes if isinstance(node.layer, kinds)), None)

    def loose_starts(self) -> list[Node]:
        """The nodes that have input ports, but no wire into any of them."""
        return [node for node in self.nodes if node.layer.inputs and not self.predecessors(node.id)]

    def loose_ends(self) -> list[Node]:
        """The nodes that have an output port, but no wire out of it."""
        return [node for node in self.nodes if node.layer.outputs and node.id not in self._targets]

    def topological_order(self, end: int | None = None) -> list[int]:
        """List node ids, each after its predecessors and branch by branch.

        The nodes that lead to `end` come first.
        """
        done: dict[int, None] = {}
        stack = [node.id for node in reversed(self.nodes)] + ([] if end is None else [end])
        while stack:
            if waiting := [id for id in self._predecessors[stack[-1]] if id not in done]:
                stack += reversed(waiting)
            else:
                done[stack.pop()] = None
        return list(done)

    def with_layers(self, layers: Mapping[int, Layer]) -> "Graph":
        """A copy in which the nodes with these ids have other layers, with the same ports."""
        nodes = (replace(n, layer=layers[n.id]) if n.id in layers else n for n in self.nodes)
        return replace(self, nodes=tuple(nodes))

    def with_blocks_renamed(self, names: Mapping[str, str]) -> "Graph":
        """A copy whose Block layers refer to their definitions by these new names."""
        renamed = {
            id: replace(use, definition=names[use.definition])
            for id, use in self.block_layers.items()
            if use.definition in names
        }
        return self.with_layers(renamed)

    def upstream(self, node: int) -> set[int]:
        """A node and every node that it depends on."""
        return _reachable(node, self.predecessors)

    def downstream(self, node: int) -> set[int]:
        """A node and every node that depends on it."""
        return _reachable(node, self.successors)

    def component(self, node: int) -> set[int]:
        """A node and every node that wires join it to, in either direction."""
        return _reachable(node, lambda id: self.predecessors(id) + self.successors(id))


def _reachable(start: int, neighbours: Callable[[int], Iterable[int]]) -> set[int]:
    visited, frontier = {start}, [start]
    while frontier:
        new = set(neighbours(frontier.pop())) - visited
        visited |= new
        frontier += new
    return visited


_CLIP_LIMITS = (1e-9, 1e9)


@dataclass(frozen=True)
class TrainingSettings(Record):
    """The settings of the training loop, apart from the optimizer and the schedule."""

    batch_size: int = setting(64, "Batch size", "Samples in each step.", limits=(1, 65_536))
    seed: int = setting(
        0, "Seed", "Decides the initial weights and the order of batches.", limits=(0, 2**31 - 1)
    )
    epochs: int = setting(
        10,
        "Epochs",
        "How long the command line and exported scripts train unless told otherwise.",
        limits=(1, 10**9),
    )
    l1: float = setting(
        0.0,
        "L1 penalty",
        "Adds this times the sum of all |weights| to the loss, which drives many to zero.",
        limits=(0, 1000),
    )
    clip_value: float | None = setting(
        None,
        "Clip values",
        "Limits the magnitude of every gradient.",
        limits=_CLIP_LIMITS,
        automatic="off",
    )
    clip_norm: float | None = setting(
        None,
        "Clip norm",
        "Scales all gradients together to at most this norm.",
        limits=_CLIP_LIMITS,
        automatic="off",
    )
    early_stopping: bool = setting(
        False,
        "Early stopping",
        "After the last epoch, go back to the step with the lowest validation loss, if any.",
    )


@dataclass(frozen=True)
class Document:
    """A network with its blocks, its data and its training settings."""

    graph: Graph = Graph()
    blocks: Mapping[str, Graph] = field(default_factory=dict)
    data: Source = field(default_factory=FashionMnist)
    optimizer: Optimizer = field(default_factory=SGD)
    training: TrainingSettings = TrainingSettings()
    description: str = ""
    schedule: Schedule = field(default_factory=Constant)

    def graph_of(self, scope: Scope) -> Graph:
        return self.graph if scope is None else self.blocks[scope]

    def with_graph(self, scope: Scope, graph: Graph) -> "Document":
        if scope is None:
            return replace(self, graph=graph)
        return replace(self, blocks={**self.blocks, scope: graph})
