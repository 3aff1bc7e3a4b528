"""Work out a document's plan. An unfinished graph gives problems, never an exception."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import prod
from typing import NamedTuple

from playground import layers as L
from playground.data import validation
from playground.layers import ShapeError, TensorSpec, ValueType
from playground.layers.calls import ConstructorCall
from playground.layers.fixes import InsertLayers
from playground.layers.footprints import Footprint
from playground.model.document import Document, Graph, Node, NodePath, Port, Scope
from playground.model.planning import limits, memory, repairs
from playground.model.planning.identifiers import to_identifier
from playground.model.planning.plan import Cost, Plan, PlannedGraph, PlannedNode, Problem, Program
from playground.model.planning.repairs import Repair


def make_plan(document: Document) -> Plan:
    planner = _Planner(document)
    ends = planner.plan_graph(_GraphContext(document.graph, planner.source))
    program = Program(*ends) if ends else None
    plan = Plan(document, planner.data, planner.steps, tuple(planner.problems), program)
    if program and (problem := limits.check_limits(plan)):
        return replace(plan, problems=(*plan.problems, problem), program=None)
    return plan


class _LayerAnalysis(NamedTuple):
    shape: L.Shape
    call: ConstructorCall | None
    parameters: tuple[tuple[str, L.Shape], ...]
    buffers: tuple[tuple[str, L.Shape], ...]
    multiply_adds: int
    footprint: Footprint


@lru_cache(maxsize=4096)
def _analyze_layer(layer: L.Layer, batch: int, *inputs: TensorSpec) -> _LayerAnalysis:
    """Most layers meet the same inputs after an edit as before it."""
    return _LayerAnalysis(
        layer.output_shape(*inputs),
        layer.constructor(*inputs),
        tuple(layer.parameter_shapes(*inputs).items()),
        tuple(layer.buffer_shapes(inputs[0]).items()),
        layer.multiply_adds(*inputs),
        L.estimate_footprint(layer, batch, *inputs),
    )


@dataclass
class _GraphContext:
    """One graph as it is being planned: the main one, or one copy of one use of a block."""

    graph: Graph
    given: TensorSpec
    path: NodePath = ()
    prefix: str = ""
    """What messages put before a node's name: "block1."."""
    around: tuple[str, ...] = ()
    """The definitions of the blocks around it, and last its own."""
    signals: dict[int, TensorSpec] = field(default_factory=dict)

    @property
    def scope(self) -> Scope:
        return self.around[-1] if self.around else None


class _Planner:
    def __init__(self, document: Document, *, trial: bool = False) -> None:
        self.document, self.trial = document, trial
        self.data = data = validation.describe(document.data)
        self.steps: dict[NodePath, PlannedNode] = {}
        self.problems: list[Problem] = []
        self.batch = min(document.training.batch_size, data.train_size)
        plain = ValueType.PROBABILITIES if data.has_unit_range else ValueType.NUMBERS
        self.source = _data_spec(data.input_shape, len(data.tokens), plain, data.title)
        self.labels = _data_spec(
            data.target_shape, len(data.classes), ValueType.NUMBERS, data.title
        )

    def plan_graph(self, place: _GraphContext) -> tuple[PlannedGraph, PlannedNode] | None:
        """Plan one graph. Returns its network and its last node, unless a problem blocks it."""
        graph, start = place.graph, len(self.problems)
        first, last = self._find_single(place, L.Input, L.Input()), self._find_last(place)
        used = graph.upstream(last.id) if last else graph.by_id.keys()
        attributes, feeding = _attributes(graph, used), {wire.source.node for wire in graph.wires}
        steps: dict[int, PlannedNode] = {}
        for id in graph.topological_order(last.id if last else None):
            node, before = graph.by_id[id], len(self.problems)
            try:
                if step := self._plan_node(place, node, attributes[id]):
                    steps[id] = self.steps[step.path] = step
                    place.signals[id] = step.output
                    # Of a branch that leads nowhere, only the loose end needs attention.
                    if id not in used and id not in feeding and node.layer.outputs:
                        end = "the Output" if place.around else "no loss"
                        verb = "does not lead to" if place.around else "leads to"
                        raise ShapeError(f"{verb} {end}, so it is left out. Wire up its output.")
                    if step.inputs and (advice := step.layer.warning(*step.inputs)):
                        self._report(place, node, advice, blocking=False)
            except ShapeError as misfit:
                self._report(place, node, misfit)
            if id not in used:
                # A stray layer on the canvas does not stop the rest from training.
                self.problems[before:] = [
                    replace(p, blocking=False) for p in self.problems[before:]
                ]
        if not (first and last) or any(problem.blocking for problem in self.problems[start:]):
            return None
        layers = (s for id, s in steps.items() if id in used and id not in (first.id, last.id))
        return PlannedGraph(steps[first.id], tuple(layers), steps[last.id].sources[0]), steps[
            last.id
        ]

    def _report(
        self, place: _GraphContext, node: Node, misfit: ShapeError, blocking: bool = True
    ) -> None:
        repair = repairs.resolve(misfit.fix, place.graph, node, place.signals)
        self.problems.append(
            Problem(
                (*place.path, node.id),
                f"{place.prefix}{node.name} {misfit}",
                blocking,
                repair and replace(repair, scope=place.scope),
                place.scope,
            )
        )

    def _find_last(self, place: _GraphContext) -> Node | None:
        if place.around:
            return self._find_single(place, L.Output, L.Output())
        return self._find_single(
            place, L.Loss, L.CrossEntropyLoss() if self.data.classes else L.MSELoss()
        )

    def _find_single(
        self, place: _GraphContext, kind: type[L.Layer], usual: L.Layer
    ) -> Node | None:
        """The graph's one node of a kind. Of several, a wired one counts before a loose one."""
        graph, word = place.graph, "loss" if kind is L.Loss else kind.__name__
        wired = {port.node for wire in graph.wires for port in (wire.source, wire.target)}
        found = [node for node in graph.nodes if isinstance(node.layer, kind)]
        found = [node for node in found if node.id in wired] or found[:1]
        if not found:
            where = f" in {place.prefix[:-1]}" if place.prefix else ""
            repair = Repair(f"Add {usual.kind}", layers=(usual,), scope=place.scope)
            message = f"There is no {word}{where}. Drag one from the palette."
            holder = place.around[-2] if len(place.around) > 1 else None
            self.problems.append(Problem(place.path, message, True, repair, holder))
        for extra in found[1:]:
            self._report(
                place, extra, ShapeError(f"is a second {word}. Delete it or {found[0].name}.")
            )
        return found[0] if found else None

    def _plan_node(self, place: _GraphContext, node: Node, attribute: str) -> PlannedNode | None:
        """Plan one node. None means that the fault lies in another node, which reports it."""
        layer, sources = (
            node.layer.with_default_size(place.given.features),
            place.graph.predecessors(node.id),
        )
        _check_wiring(place, node)
        if any(source not in place.signals for source in sources):
            return None
        inputs, path = tuple(place.signals[source] for source in sources), (*place.path, node.id)
        if isinstance(layer, L.Input | L.Output):
            output = replace(inputs[0] if inputs else place.given, origin=node.name)
            return PlannedNode(node, layer, path, attribute, sources, inputs, output)
        if isinstance(layer, L.Block):
            step = PlannedNode(node, layer, path, attribute, sources, inputs, inputs[0])
            return self._plan_block(place, step, layer)
        self._check_inputs(layer, inputs)
        if isinstance(layer, L.Loss):
            inputs += (self.source if layer.reconstructs else self.labels,)
        facts = _analyze_layer(layer, self.batch, *inputs)
        output = _output_spec(layer, facts.shape, inputs[0], node.name)
        count = sum(prod(shape) for _, shape in facts.parameters)
        frozen = isinstance(layer, L.TrainableLayer) and layer.frozen
        size = count * memory.bytes_per_parameter(self.document, frozen) + facts.footprint.total
        return PlannedNode(
            node, layer, path, attribute, sources, inputs, output, facts.call, facts.parameters,
            facts.buffers, Cost(count, facts.multiply_adds, size),
        )  # fmt: skip

    def _check_inputs(self, layer: L.Layer, inputs: tuple[TensorSpec, ...]) -> None:
        for port, x in enumerate(inputs):
            if x.value_type is ValueType.IDS and layer.output_type and not layer.takes_ids:
                message = f"needs numbers but gets token ids from {x.origin}. Insert Embedding."
                raise ShapeError(message, InsertLayers((L.Embedding(),), port))
        if self.batch < layer.min_batch_size(inputs[0]):
            raise ShapeError("has one value to take a mean of. Use a batch of at least 2.")

    def _plan_block(
        self, place: _GraphContext, step: PlannedNode, layer: L.Block
    ) -> PlannedNode | None:
        if layer.definition in place.around or layer.definition not in self.document.blocks:
            raise ShapeError("stands for a block that is missing or contains itself. Delete it.")
        graph, bodies, x = self.document.blocks[layer.definition], [], step.inputs[0]
        for copy in range(layer.repeat):
            name = f"{place.prefix}{step.node.name}.{f'{copy}.' * (layer.repeat > 1)}"
            path, before = (*step.path, -copy) if copy else step.path, len(self.problems)
            inside = _GraphContext(graph, x, path, name, (*place.around, layer.definition))
            ends = self.plan_graph(inside)
            if copy:  # Advice on the first copy is enough.
                self.problems[before:] = [each for each in self.problems[before:] if each.blocking]
            if ends is None:
                if not (copy or self.trial):
                    self._move_repair_outside(place, step.node, inside, before)
                return None
            bodies.append(ends[0])
            x = replace(ends[1].output, origin=step.node.name)
        cost = Cost.total(inner.cost for body in bodies for inner in body.nodes)
        return replace(step, output=x, cost=cost, bodies=tuple(bodies))

    def _move_repair_outside(
        self, place: _GraphContext, use: Node, inside: _GraphContext, first: int
    ) -> None:
        """If a block lacks only the right input, move its repair to before the block.

        Inside, that would change every use of the block, and a skip would bypass it.
        `first` is the index of the block's first problem.
        """
        index = next(i for i in range(first, len(self.problems)) if self.problems[i].blocking)
        repair, x = self.problems[index].repair, inside.given
        if repair is None or repair.wire is None or repair.settings:
            return
        try:
            for layer in repair.layers:
                self._check_inputs(layer, (x,))
                x = _output_spec(layer, layer.output_shape(x), x, x.origin)
        except ShapeError:
            return
        if _Planner(self.document, trial=True).plan_graph(replace(inside, given=x, signals={})):
            outside = repairs.resolve(InsertLayers(repair.layers), place.graph, use, place.signals)
            assert outside
            moved = replace(outside, scope=place.scope)
            self.problems[index] = replace(self.problems[index], repair=moved)


def _output_spec(layer: L.Layer, shape: L.Shape, x: TensorSpec, name: str) -> TensorSpec:
    if layer.output_type is None:
        return TensorSpec(shape, x.value_type, x.vocab_size, name, x.producer)
    return TensorSpec(shape, layer.output_type, 0, name, layer)


def _data_spec(shape: L.Shape, vocabulary: int, otherwise: ValueType, title: str) -> TensorSpec:
    return TensorSpec(shape, ValueType.IDS if vocabulary else otherwise, vocabulary, title)


def _check_wiring(place: _GraphContext, node: Node) -> None:
    layer = node.layer
    if isinstance(layer, L.Loss if place.around else L.Output):
        proper = "outside every block" if place.around else "inside a block"
        raise ShapeError(f"belongs {proper}. Delete it.")
    for name in layer.inputs[: len(layer.inputs) - layer.optional_inputs]:
        if Port(node.id, name) not in place.graph.sources:
            which = "" if name == "input" else f"{name} "
            raise ShapeError(f"has no {which}input. Drag a wire to the port on its left.")


def _attributes(graph: Graph, used: Collection[int]) -> dict[int, str]:
    """Where two names give one identifier, a layer that trains has the first claim to it."""
    claims: dict[str, int] = {}
    for node in sorted(graph.nodes, key=lambda node: node.id not in used):
        claims[to_identifier(node.name, claims)] = node.id
    return {id: attribute for attribute, id in claims.items()}
