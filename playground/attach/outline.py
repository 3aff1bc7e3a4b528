"""A plan of a script's modules as they are, which can be shown and diagnosed but not run."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from math import prod
from typing import Any

from engine import Tensor
from playground import layers as L
from playground.attach.flow import INPUT, LOSS, Flow, OutlineCard
from playground.attach.inventory import Inventory, WatchedParameter
from playground.data import OneExample
from playground.layers.base import numbered_ports
from playground.model import edits
from playground.model.document import Document, Graph, Node, NodePath, Port, Wire
from playground.model.layout import placement
from playground.model.planning.plan import Plan
from playground.model.planning.planned import (
    Cost,
    OutputPort,
    ParameterSpec,
    PlannedGraph,
    PlannedNode,
)
from playground.model.planning.program import PlannedObjective, Program


@dataclass(frozen=True)
class Opaque(L.TrainableLayer, abstract=True):
    """A part of a watched script's model.

    Formula: whatever the script computes there
    Shapes: as they were when it last ran
    Use: To watch a model that cannot be imported.
    """

    title: str = ""
    input_count: int = 1

    @property
    def inputs(self) -> tuple[str, ...]:
        return numbered_ports("input", self.input_count)

    @property
    def outputs(self) -> tuple[str, ...]:
        return () if self.title == LOSS else ("output",)

    @property
    def kind(self) -> str:
        return self.title

    @classmethod
    def settings(cls) -> tuple[Any, ...]:  # type: ignore[override]
        return ()

    def _trait(self, name: str, default: object) -> Any:
        """A trait of the catalogue's layer of the same name."""
        value = getattr(L.CATALOGUE.get(self.title), name, default)
        return default if isinstance(value, property) else value

    @property
    def family(self) -> L.Family:  # type: ignore[override]
        return self._trait("family", L.Family.LOSS if self.title == LOSS else L.Family.CUSTOM)  # type: ignore[no-any-return]

    @property
    def can_die(self) -> bool:  # type: ignore[override]
        return bool(self._trait("can_die", False))

    @property
    def saturation(self) -> tuple[float, float] | None:  # type: ignore[override]
        return self._trait("saturation", None)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class _OutlineNode(PlannedNode):
    """A node whose parameters have the script's names, and are frozen one by one."""

    specs: tuple[ParameterSpec, ...] = ()

    def parameter_specs(self, prefix: str = "", *, buffers: bool = False) -> Any:
        return iter(() if buffers else self.specs)


@dataclass(frozen=True, eq=False)
class ScriptPlan:
    """A plan that stands for a script's models, and how the two correspond."""

    plan: Plan
    paths: Mapping[OutlineCard, NodePath]
    parameters: Mapping[ParameterSpec, WatchedParameter]

    def by_port(self, values: Mapping[OutlineCard, Tensor | None]) -> dict[OutputPort, Tensor]:
        """Key cards' outputs by the plan's ports, in running order and in the shapes it gives."""
        known = {self.paths[card]: x for card, x in values.items() if x is not None and x.ndim}
        found: dict[OutputPort, Tensor] = {}
        for node in self.plan.program.network.walk() if self.plan.program else ():
            tensor = known.get(node.path)
            if tensor is None and node.bodies:
                id, index = node.bodies[-1].results[0]
                tensor = found.get((node.bodies[-1].by_id[id].path, index))
            # The app's sequences are (N, T, C), where a convolution's are (N, C, T).
            if tensor is not None and tensor.ndim == 3 and tensor.shape[1:] != node.output.shape:
                tensor = tensor.mT
            if tensor is not None and node.layer.outputs and tensor.shape[1:] == node.output.shape:
                found[node.path, 0] = tensor
        return found


def draw_outline(
    flow: Flow, inventory: Inventory, *, is_contest: bool, is_shown: bool
) -> ScriptPlan:
    """Make a node of each card. In a contest, each loss is an objective of its own."""
    owned: dict[OutlineCard, list[WatchedParameter]] = defaultdict(list)
    for parameter in inventory.parameters.values():
        owned[flow.card_of(parameter)].append(parameter)
    cards = _in_running_order(list(flow.cards.values()))
    nodes: dict[OutlineCard, _OutlineNode] = {}
    for card, name in _name_cards(cards, inventory).items():
        nodes[card] = _plan_card(card, name, owned[card], [nodes[x] for x in card.sources])
    wires = (
        Wire(Port(source.id, "output"), Port(card.id, port))
        for card in cards
        for source, port in zip(card.sources, nodes[card].ports, strict=True)
    )
    graph = Graph(tuple(x.node for x in nodes.values()), tuple(wires), len(cards) + 1)
    if is_shown:
        graph = placement.tidy(graph)
    planned = {card: replace(x, node=graph.by_id[card.id]) for card, x in nodes.items()}
    losses = tuple(x for card, x in planned.items() if card.kind == LOSS)
    document = Document(graph, data=OneExample())
    program = _program(document, tuple(planned.values()), losses, is_contest) if losses else None
    data = replace(document.data.describe(), title="The script's batch", credit="")
    plan = Plan(document, data, {x.path: x for x in planned.values()}, (), program)
    parameters = {
        spec: each
        for card, x in nodes.items()
        for spec, each in zip(x.specs, owned[card], strict=True)
    }
    return ScriptPlan(plan, {card: (card.id,) for card in cards}, parameters)


def _in_running_order(cards: Sequence[OutlineCard]) -> list[OutlineCard]:
    """Sort cards so that each follows its sources, and otherwise by when they were found."""
    sorter, order = TopologicalSorter({card: card.sources for card in cards}), []
    sorter.prepare()
    ready: list[OutlineCard] = []
    while sorter.is_active():
        # A function goes straight after its sources, and a module that never ran near the start.
        ready = sorted([*ready, *sorter.get_ready()], key=lambda x: (not x.has_run, -x.id))
        order.append(card := ready.pop())
        sorter.done(card)
    return order


def _name_cards(cards: Sequence[OutlineCard], inventory: Inventory) -> dict[OutlineCard, str]:
    """Modules keep the script's names. Functions are numbered around those, as in an import."""
    names, taken = dict.fromkeys(cards, ""), set[str]()
    for card in sorted(cards, key=lambda x: x.is_function):
        name, separator = _name_of(card, inventory), "_"
        if card.is_function:
            name, separator = f"{name}1", ""
        names[card] = edits.unique_name(name, taken, separator)
        taken.add(names[card])
    return names


def _name_of(card: OutlineCard, inventory: Inventory) -> str:
    if card.parameter:
        return card.parameter.name
    return card.name or inventory.name_of(card.module)


def _plan_card(
    card: OutlineCard,
    name: str,
    parameters: Sequence[WatchedParameter],
    sources: Sequence[PlannedNode],
) -> _OutlineNode:
    path, specs = (card.id,), []
    for each in parameters:
        shape, is_frozen = tuple(each.tensor.shape), not each.tensor.requires_grad
        is_inside = each.name.startswith(f"{name}.")
        member = each.name.removeprefix(f"{name}.") if is_inside else each.name
        layer = name if is_inside else each.name
        specs.append(
            ParameterSpec(layer, member, shape, path, path, is_frozen, is_bare=not is_inside)
        )
    is_frozen = bool(specs) and all(spec.frozen for spec in specs)
    opaque = L.Input() if card.kind == INPUT else Opaque(card.kind, len(sources), frozen=is_frozen)
    return _OutlineNode(
        Node(card.id, name, opaque), opaque, path, path, name, opaque.inputs,
        tuple((x.node.id, 0) for x in sources), tuple(x.output for x in sources),
        (L.TensorSpec(card.shape, origin=name),),
        parameter_shapes=tuple((spec.member, spec.shape) for spec in specs),
        cost=Cost(sum(prod(spec.shape) for spec in specs)), specs=tuple(specs),
    )  # fmt: skip


class _OutlineProgram(Program):
    @property
    def output_paths(self) -> tuple[NodePath, ...]:
        return tuple(dict.fromkeys(x[:1] for loss in self.losses for x in loss.wired))

    @property
    def activations(self) -> PlannedGraph:
        return PlannedGraph(tuple(x for x in self.network.nodes if x.layer.outputs), ())


def _program(
    document: Document, nodes: tuple[PlannedNode, ...], losses: tuple[PlannedNode, ...],
    is_contest: bool,
) -> Program:  # fmt: skip
    network = PlannedGraph(nodes, tuple((x.node.id, 0) for x in losses))
    trains = frozenset(x.path for x in nodes if x.learns)
    objectives = tuple(
        PlannedObjective(index, own[0].node.name, own, network, document.optimizer, trains)
        for index, own in enumerate([(x,) for x in losses] if is_contest else [losses])
    )
    return _OutlineProgram(network, losses, objectives, (), None)
