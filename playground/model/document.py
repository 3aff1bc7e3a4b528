"""The document: everything that a user has decided, as one immutable value with no weights."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

from playground.data import FashionMnist, Source
from playground.data.source import user_data_parts
from playground.layers import Block, Input, Layer, Loss, Output
from playground.model.extra_state import ExtraEntry as ExtraEntry
from playground.model.optimizers import SGD, Optimizer
from playground.model.schedules import ConstantSchedule, Schedule
from playground.schema import Record, setting

NodePath = tuple[int, ...]
"""One use of a node: the ids of the blocks around it, outermost first, and then its own.

Within the second, third, … copy of a repeated block, the block's id is followed by −1, −2, ….
"""
Scope = str | None
"""Which graph of a document: the name of a block's definition, or None for the main graph."""


@dataclass(frozen=True)
class Node:
    """A layer on the canvas. `id` never changes, and `name` is free text."""

    id: int
    name: str
    layer: Layer
    x: float = 0.0
    y: float = 0.0
    tie: int | None = None
    """The id of the node in the same graph whose weights this one uses. That node may be gone."""

    @property
    def weights_id(self) -> int:
        """The id that keys the node's weights. Nodes that share it have equal layers."""
        return self.tie or self.id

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


class Port(NamedTuple):
    """An input or output of a node: the node's id and the port's name."""

    node: int
    name: str


class Wire(NamedTuple):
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

    def __getstate__(self) -> dict[str, Any]:
        """Leave the cached lookups out of a pickle. They are several times the graph's size."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @property
    def items(self) -> tuple[Node | CanvasNote, ...]:
        """Everything that has an id and a position: the nodes, and then the notes."""
        return self.nodes + self.notes

    @cached_property
    def names(self) -> frozenset[str]:
        """The names of the nodes, and of the repeats that count on from a block's name."""
        uses = self.block_layers.items()
        repeats = (name for id, use in uses for name in use.member_names(self.by_id[id].name))
        return frozenset(node.name for node in self.nodes).union(repeats)

    @cached_property
    def by_id(self) -> Mapping[int, Node]:
        return {node.id: node for node in self.nodes}

    @cached_property
    def sources(self) -> Mapping[Port, Port]:
        """For each wired input port, the output port that feeds it."""
        return {wire.target: wire.source for wire in self.wires}

    @cached_property
    def _wired_inputs(self) -> Mapping[int, dict[str, Port]]:
        sources: dict[tuple[int, str], Port] = {target: source for source, target in self.wires}
        return {
            node.id: {x: port for x in node.layer.inputs if (port := sources.get((node.id, x)))}
            for node in self.nodes
        }

    def wired_inputs(self, node: int) -> Mapping[str, Port]:
        """The output port that feeds each of a node's wired inputs, in the order of the ports."""
        return self._wired_inputs[node]

    @cached_property
    def _predecessors(self) -> Mapping[int, tuple[int, ...]]:
        return {id: tuple([p.node for p in x.values()]) for id, x in self._wired_inputs.items()}

    def predecessors(self, node: int) -> tuple[int, ...]:
        """The ids of the nodes wired to a node's input ports, in the order of the ports."""
        return self._predecessors[node]

    @cached_property
    def _wires_out(self) -> Mapping[int, list[Wire]]:
        wires = defaultdict(list)
        for wire in self.wires:
            wires[wire.source.node].append(wire)
        return wires

    def wires_from(self, node: int) -> Sequence[Wire]:
        return self._wires_out.get(node, ())

    def targets_of(self, source: Port) -> tuple[Port, ...]:
        """The input ports that an output port is wired to."""
        return tuple(wire.target for wire in self.wires_from(source.node) if wire.source == source)

    def successors(self, node: int) -> tuple[int, ...]:
        """The ids of the nodes that a node's outputs are wired to, once for each wire."""
        return tuple([wire.target.node for wire in self.wires_from(node)])

    @cached_property
    def _tie_groups(self) -> Mapping[int, list[Node]]:
        groups = defaultdict(list)
        for node in sorted(self.nodes, key=lambda node: node.tie is not None):
            groups[node.weights_id].append(node)
        return groups

    def tie_group(self, node: int) -> Sequence[Node]:
        """A node and all that share its weights. The first is their owner."""
        return self._tie_groups[self.by_id[node].weights_id]

    @cached_property
    def block_ports(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The names of the input ports and of the output ports that this graph has as a block."""
        layers = [node.layer for node in self.nodes]
        inputs = dict.fromkeys(port_name(x) for x in layers if isinstance(x, Input))
        outputs = dict.fromkeys(port_name(x) for x in layers if isinstance(x, Output))
        # While a block lacks its Input or its Output, its uses keep their wires.
        fallback = ("input",) if all(layer.inputs for layer in layers) else ()
        return tuple(inputs) or fallback, tuple(outputs) or ("output",)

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
        return [node for node in self.nodes if node.layer.outputs and not self.wires_from(node.id)]

    def topological_order(self, *ends: int) -> list[int]:
        """List node ids, each after its predecessors and branch by branch.

        The nodes that lead to `ends` come first.
        """
        return list(self._sort(ends) if ends else self._order)

    @cached_property
    def _order(self) -> Iterable[int]:
        return self._sort(())

    def _sort(self, ends: Sequence[int]) -> Iterable[int]:
        done: dict[int, None] = {}
        predecessors = self._predecessors
        stack = [node.id for node in reversed(self.nodes)] + list(reversed(ends))
        while stack:
            if stack[-1] in done:
                stack.pop()
            elif waiting := [id for id in predecessors[stack[-1]] if id not in done]:
                stack += reversed(waiting)
            else:
                done[stack.pop()] = None
        return done

    def with_layers(self, layers: Mapping[int, Layer]) -> "Graph":
        """A copy in which the nodes with these ids, and any tied to them, have other layers.

        The wires of ports that are gone move to new ports, in order, or else are removed.
        """
        layers = {node.id: layer for id, layer in layers.items() for node in self.tie_group(id)}
        nodes = (replace(n, layer=layers[n.id]) if n.id in layers else n for n in self.nodes)
        moved: dict[Port, Port | None] = {}
        for id, new in layers.items():
            old = self.by_id[id].layer
            for before, after in ((old.inputs, new.inputs), (old.outputs, new.outputs)):
                added = (Port(id, name) for name in after if name not in before)
                moved |= {Port(id, name): next(added, None) for name in before if name not in after}
        if not moved:
            return replace(self, nodes=tuple(nodes))
        ends = ((moved.get(w.source, w.source), moved.get(w.target, w.target)) for w in self.wires)
        wires = (Wire(source, target) for source, target in ends if source and target)
        return replace(self, nodes=tuple(nodes), wires=tuple(wires))

    def with_positions(self, positions: Mapping[int, tuple[float, float]]) -> "Graph":
        """A copy with every node at a new position. It keeps the cached lookups of its wiring."""
        nodes = (
            n if (at := positions[n.id]) == (n.x, n.y) else Node(n.id, n.name, n.layer, *at, n.tie)
            for n in self.nodes
        )
        moved = replace(self, nodes=tuple(nodes))
        wiring = "sources", "_wired_inputs", "_predecessors", "_wires_out", "_order"
        vars(moved).update({name: value for name, value in vars(self).items() if name in wiring})
        return moved

    def with_blocks_renamed(self, names: Mapping[str, str]) -> "Graph":
        """A copy whose Block layers refer to their definitions by these new names."""
        renamed = {
            id: replace(use, definition=names[use.definition])
            for id, use in self.block_layers.items()
            if use.definition in names
        }
        return self.with_layers(renamed)

    def upstream(self, *nodes: int) -> set[int]:
        """Some nodes and every node that they depend on."""
        return _reachable(nodes, self.predecessors)

    def downstream(self, node: int) -> set[int]:
        """A node and every node that depends on it."""
        return _reachable([node], self.successors)

    def component(self, node: int) -> set[int]:
        """A node and every node that wires join it to, in either direction."""
        return _reachable([node], lambda id: self.predecessors(id) + self.successors(id))


def port_name(layer: Input | Output) -> str:
    """The name of the port that an Input or an Output gives its block."""
    return (layer.field or "input") if isinstance(layer, Input) else (layer.port or "output")


def _fields_of(nodes: Iterable[Node]) -> set[str]:
    return {x.layer.field for x in nodes if isinstance(x.layer, Input) and x.layer.field}


def _reachable(starts: Sequence[int], neighbours: Callable[[int], Iterable[int]]) -> set[int]:
    visited, frontier = set(starts), list(starts)
    while frontier:
        for id in neighbours(frontier.pop()):
            if id not in visited:
                visited.add(id)
                frontier.append(id)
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
        "After the last epoch, go back to the step with the lowest validation loss, if any. "
        "Not where objectives take turns.",
    )
    sharpness: bool = setting(
        False,
        "Plot sharpness",
        "From now on, measure the largest eigenvalue of the loss's Hessian whenever the run is "
        "scored. It changes no weight, but makes training several times slower.",
    )


@dataclass(frozen=True)
class Objective:
    """One turn of a training step: some losses, the layers that they train, and an optimizer.

    Both are ids in the main graph, which may have been deleted since. A loss that no objective
    names belongs to the first. A layer that none names goes by the gradients that reach it.
    """

    name: str
    losses: tuple[int, ...] = ()
    layers: tuple[int, ...] = ()
    optimizer: Optimizer | None = None
    """None stands for the settings of the document's optimizer."""


@dataclass(frozen=True)
class Document:
    """A network with its blocks, its data and its training settings."""

    graph: Graph = Graph()
    blocks: Mapping[str, Graph] = field(default_factory=dict)
    data: Source = field(default_factory=FashionMnist)
    optimizer: Optimizer = field(default_factory=SGD)
    training: TrainingSettings = TrainingSettings()
    description: str = ""
    schedule: Schedule = field(default_factory=ConstantSchedule)

    objectives: tuple[Objective, ...] = ()
    """The objectives that take turns. With none, all the losses together train all the layers."""
    extra_state: tuple[ExtraEntry, ...] = ()
    """`Plan.extra_state` has those that apply to the network as it is now."""

    @property
    def picked_fields(self) -> set[str]:
        """The fields of the data that Input nodes name, whether or not those are wired."""
        return _fields_of(self.graph.nodes)

    @property
    def trained_fields(self) -> set[str]:
        """Those of `picked_fields` that reach a loss."""
        graph = self.graph
        ids = graph.upstream(*(node.id for node in graph.nodes if isinstance(node.layer, Loss)))
        return _fields_of(graph.by_id[id] for id in ids)

    @property
    def held_parts(self) -> set[tuple[str, str]]:
        """The parts of the user's data that a project file holds for this document."""
        return user_data_parts(self.data.with_only_fields(self.picked_fields))

    @property
    def trained_parts(self) -> set[tuple[str, str]]:
        """Those of `held_parts` without which this document's steps cannot be replayed."""
        return user_data_parts(self.data.with_only_fields(self.trained_fields))

    def map_optimizers(self, change: Callable[[Optimizer], Optimizer]) -> "Document":
        """A copy in which the document's optimizer, and each objective's own, is changed."""
        own = (replace(x, optimizer=x.optimizer and change(x.optimizer)) for x in self.objectives)
        return replace(self, optimizer=change(self.optimizer), objectives=tuple(own))

    def graph_of(self, scope: Scope) -> Graph:
        return self.graph if scope is None else self.blocks[scope]

    def with_graph(self, scope: Scope, graph: Graph) -> "Document":
        if scope is None:
            return replace(self, graph=graph)
        return replace(self, blocks={**self.blocks, scope: graph})
