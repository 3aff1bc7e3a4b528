"""Making a document's plan. An unfinished graph gives problems, never an exception."""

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
    """Infer a document's shapes, parameters and costs, and find its problems."""
    planner = _Planner(document)
    ends = planner.plan_graph(_GraphContext(document.graph, planner.input_spec))
    program = Program(*ends) if ends else None
    plan = Plan(document, planner.data, planner.nodes, tuple(planner.problems), program)
    plan = replace(plan, memory=memory.estimate_memory(plan))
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
def _analyze_layer(layer: L.Layer, batch_size: int, *inputs: TensorSpec) -> _LayerAnalysis:
    """Ask a layer all that a plan needs. Cached, since most inputs are the same after an edit."""
    return _LayerAnalysis(
        layer.output_shape(*inputs),
        layer.constructor(*inputs),
        tuple(layer.parameter_shapes(*inputs).items()),
        tuple(layer.buffer_shapes(inputs[0]).items()),
        layer.multiply_adds(*inputs),
        L.estimate_footprint(layer, batch_size, *inputs),
    )


@dataclass
class _GraphContext:
    """One graph as it is being planned: the main one, or one copy of one use of a block."""

    graph: Graph
    input: TensorSpec
    path: NodePath = ()
    prefix: str = ""
    """The text that messages put before a node's name: "block1."."""
    enclosing: tuple[str, ...] = ()
    """The definitions of the enclosing blocks, ending with this graph's own."""
    outputs: dict[int, TensorSpec] = field(default_factory=dict)

    @property
    def scope(self) -> Scope:
        return self.enclosing[-1] if self.enclosing else None

    def repair(self, fix: L.ShapeFix | None, node: Node) -> Repair | None:
        repair = repairs.resolve(fix, self.graph, node, self.outputs)
        return repair and replace(repair, scope=self.scope)


class _Planner:
    """Collects planned nodes and problems. A trial planner only tests whether a repair works."""

    def __init__(self, document: Document, *, is_trial: bool = False) -> None:
        self.document, self.is_trial = document, is_trial
        self.data = data = validation.describe(document.data)
        self.nodes: dict[NodePath, PlannedNode] = {}
        self.problems: list[Problem] = []
        self.batch_size = min(document.training.batch_size, data.train_size)
        value_type = ValueType.PROBABILITIES if data.has_unit_range else ValueType.NUMBERS
        self.input_spec = _data_spec(data.input_shape, len(data.tokens), value_type, data.title)
        self.target_spec = _data_spec(
            data.target_shape, len(data.classes), ValueType.NUMBERS, data.title
        )

    def plan_graph(self, context: _GraphContext) -> tuple[PlannedGraph, PlannedNode] | None:
        """Plan one graph. Returns its network and its last node, unless a problem blocks it."""
        graph, first_problem = context.graph, len(self.problems)
        first, last = self._find_single(context, L.Input, L.Input()), self._find_last(context)
        used = graph.upstream(last.id) if last else graph.by_id.keys()
        attributes, in_block = _attributes(graph, used), bool(context.enclosing)
        nodes: dict[int, PlannedNode] = {}
        for id in graph.topological_order(last.id if last else None):
            node, count = graph.by_id[id], len(self.problems)
            try:
                if planned := self._plan_node(context, node, attributes[id]):
                    nodes[id] = self.nodes[planned.path] = planned
                    context.outputs[id] = planned.output
                    # Of a branch that leads nowhere, only the loose end needs attention.
                    if id not in used and node.layer.outputs and not graph.targets_of(id):
                        why = "does not lead to the Output" if in_block else "leads to no loss"
                        raise ShapeError(f"{why}, so it is left out. Wire up its output.")
                    if planned.inputs and (warning := planned.layer.warning(*planned.inputs)):
                        self._report(context, node, warning, blocking=False)
            except ShapeError as error:
                self._report(context, node, error)
            if id not in used:
                # A stray layer on the canvas does not stop the rest from training.
                self.problems[count:] = [replace(p, blocking=False) for p in self.problems[count:]]
        if not (first and last) or any(p.blocking for p in self.problems[first_problem:]):
            return None
        ends = first.id, last.id
        layers = tuple(planned for id, planned in nodes.items() if id in used and id not in ends)
        return PlannedGraph(nodes[first.id], layers, nodes[last.id].sources[0]), nodes[last.id]

    def _report(
        self, context: _GraphContext, node: Node, error: ShapeError, blocking: bool = True
    ) -> None:
        repair = context.repair(error.fix, node)
        path, message = (*context.path, node.id), f"{context.prefix}{node.name} {error}"
        self.problems.append(Problem(path, message, blocking, repair, context.scope))

    def _find_last(self, context: _GraphContext) -> Node | None:
        if context.enclosing:
            return self._find_single(context, L.Output, L.Output())
        loss = L.CrossEntropyLoss() if self.data.classes else L.MSELoss()
        return self._find_single(context, L.Loss, loss)

    def _find_single(
        self, context: _GraphContext, kind: type[L.Layer], default: L.Layer
    ) -> Node | None:
        """Find the graph's one node of a kind, preferring a wired one. Report none, or several."""
        graph, noun = context.graph, "loss" if kind is L.Loss else kind.__name__
        wired = {port.node for wire in graph.wires for port in (wire.source, wire.target)}
        matches = [node for node in graph.nodes if isinstance(node.layer, kind)]
        matches = [node for node in matches if node.id in wired] or matches[:1]
        if not matches:
            where = f" in {context.prefix[:-1]}" if context.prefix else ""
            repair = Repair(f"Add {default.kind}", layers=(default,), scope=context.scope)
            message = f"There is no {noun}{where}. Drag one from the palette."
            outer_scope = context.enclosing[-2] if len(context.enclosing) > 1 else None
            self.problems.append(Problem(context.path, message, True, repair, outer_scope))
        for extra in matches[1:]:
            error = ShapeError(f"is a second {noun}. Delete it or {matches[0].name}.")
            self._report(context, extra, error)
        return matches[0] if matches else None

    def _plan_node(self, context: _GraphContext, node: Node, attribute: str) -> PlannedNode | None:
        """Plan one node. None means that the error lies in another node, which reports it."""
        layer = node.layer.with_default_size(context.input.features)
        sources = context.graph.predecessors(node.id)
        _check_wiring(context, node)
        if any(source not in context.outputs for source in sources):
            return None
        inputs = tuple(context.outputs[source] for source in sources)
        path = (*context.path, node.id)
        if isinstance(layer, L.Input | L.Output):
            output = replace(inputs[0] if inputs else context.input, origin=node.name)
            return PlannedNode(node, layer, path, attribute, sources, inputs, output)
        if isinstance(layer, L.Block):
            planned = PlannedNode(node, layer, path, attribute, sources, inputs, inputs[0])
            return self._plan_block(context, planned, layer)
        self._check_inputs(layer, inputs)
        if isinstance(layer, L.Loss):
            inputs += (self.input_spec if layer.reconstructs else self.target_spec,)
        analysis = _analyze_layer(layer, self.batch_size, *inputs)
        output = _output_spec(layer, analysis.shape, inputs[0], node.name)
        count = sum(prod(shape) for _, shape in analysis.parameters)
        frozen = isinstance(layer, L.TrainableLayer) and layer.frozen
        size = count * memory.bytes_per_parameter(self.document, frozen) + analysis.footprint.total
        return PlannedNode(
            node, layer, path, attribute, sources, inputs, output, analysis.call,
            analysis.parameters, analysis.buffers, Cost(count, analysis.multiply_adds, size),
        )  # fmt: skip

    def _check_inputs(self, layer: L.Layer, inputs: tuple[TensorSpec, ...]) -> None:
        for port, x in enumerate(inputs):
            if x.value_type is ValueType.IDS and layer.output_type and not layer.takes_ids:
                message = f"needs numbers but gets token ids from {x.origin}. Insert Embedding."
                raise ShapeError(message, InsertLayers((L.Embedding(),), port))
        if self.batch_size < layer.min_batch_size(inputs[0]):
            raise ShapeError("has one value to take a mean of. Use a batch of at least 2.")

    def _plan_block(
        self, context: _GraphContext, planned: PlannedNode, layer: L.Block
    ) -> PlannedNode | None:
        if layer.definition in context.enclosing or layer.definition not in self.document.blocks:
            raise ShapeError("stands for a block that is missing or contains itself. Delete it.")
        graph, bodies, x = self.document.blocks[layer.definition], [], planned.inputs[0]
        for copy in range(layer.repeat):
            name = f"{planned.node.name}.{copy}" if layer.repeat > 1 else planned.node.name
            prefix = f"{context.prefix}{name}."
            path, before = (*planned.path, -copy) if copy else planned.path, len(self.problems)
            inside = _GraphContext(graph, x, path, prefix, (*context.enclosing, layer.definition))
            ends = self.plan_graph(inside)
            if copy:  # Warnings about the first copy are enough.
                self.problems[before:] = [p for p in self.problems[before:] if p.blocking]
            if ends is None:
                if not (copy or self.is_trial):
                    self._move_repair_outside(context, planned.node, inside, before)
                return None
            bodies.append(ends[0])
            x = replace(ends[1].output, origin=planned.node.name)
        cost = Cost.total(inner.cost for body in bodies for inner in body.nodes)
        return replace(planned, output=x, cost=cost, bodies=tuple(bodies))

    def _move_repair_outside(
        self, context: _GraphContext, use: Node, inside: _GraphContext, first: int
    ) -> None:
        """If a block lacks only the right input, move its repair to before the block.

        Inside, that would change every use of the block, and a skip would bypass it.
        `first` is the index of the block's first problem.
        """
        index = next(i for i in range(first, len(self.problems)) if self.problems[i].blocking)
        repair, x = self.problems[index].repair, inside.input
        if repair is None or repair.wire is None or repair.settings:
            return
        try:
            for layer in repair.layers:
                self._check_inputs(layer, (x,))
                x = _output_spec(layer, layer.output_shape(x), x, x.origin)
        except ShapeError:
            return
        if _Planner(self.document, is_trial=True).plan_graph(replace(inside, input=x, outputs={})):
            outside = context.repair(InsertLayers(repair.layers), use)
            self.problems[index] = replace(self.problems[index], repair=outside)


def _output_spec(layer: L.Layer, shape: L.Shape, x: TensorSpec, name: str) -> TensorSpec:
    """Describe a layer's output. A layer without an output type passes on that of its input `x`."""
    if layer.output_type is None:
        return TensorSpec(shape, x.value_type, x.vocab_size, name, x.producer)
    return TensorSpec(shape, layer.output_type, 0, name, layer)


def _data_spec(shape: L.Shape, vocab_size: int, value_type: ValueType, title: str) -> TensorSpec:
    return TensorSpec(shape, ValueType.IDS if vocab_size else value_type, vocab_size, title)


def _check_wiring(context: _GraphContext, node: Node) -> None:
    layer = node.layer
    if isinstance(layer, L.Loss if context.enclosing else L.Output):
        proper = "outside every block" if context.enclosing else "inside a block"
        raise ShapeError(f"belongs {proper}. Delete it.")
    for name in layer.inputs[: len(layer.inputs) - layer.optional_inputs]:
        if Port(node.id, name) not in context.graph.sources:
            which = "" if name == "input" else f"{name} "
            raise ShapeError(f"has no {which}input. Drag a wire to the port on its left.")


def _attributes(graph: Graph, used: Collection[int]) -> dict[int, str]:
    """Give each node a unique Python identifier. If two clash, the one that trains goes first."""
    owners: dict[str, int] = {}
    for node in sorted(graph.nodes, key=lambda node: node.id not in used):
        owners[to_identifier(node.name, owners)] = node.id
    return {id: attribute for attribute, id in owners.items()}
