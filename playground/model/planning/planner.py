"""Making a document's plan. An unfinished graph gives problems, never an exception."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from math import prod
from typing import NamedTuple

from playground import layers as L
from playground.data import DataField, validation
from playground.data.source import INPUT_FIELD
from playground.layers import ShapeError, TensorSpec, ValueType
from playground.layers.calls import ConstructorCall
from playground.layers.fixes import InsertLayers, ReplaceLayer
from playground.layers.footprints import Footprint
from playground.layers.sources import NO_INPUT
from playground.model.document import Document, Node, NodePath, Scope, port_name
from playground.model.planning import assembly, limits, memory
from playground.model.planning.attributes import assign_attributes
from playground.model.planning.context import GraphContext
from playground.model.planning.plan import Plan, Problem
from playground.model.planning.planned import Cost, PlannedGraph, PlannedNode
from playground.model.planning.program import Program, Sampler
from playground.model.planning.repairs import Repair


def make_plan(document: Document) -> Plan:
    """Infer a document's shapes, parameters and costs, and find its problems."""
    planner = _Planner(document)
    program = planner.plan_program()
    plan = Plan(document, planner.data, planner.nodes, tuple(planner.problems), program)
    plan = plan.with_memory(memory.estimate_memory(plan))
    if program and (problem := limits.check_limits(plan)):
        return replace(plan, problems=(*plan.problems, problem), program=None)
    return plan


class _LayerAnalysis(NamedTuple):
    outputs: tuple[TensorSpec, ...]
    call: ConstructorCall | None
    parameters: tuple[tuple[str, L.Shape], ...]
    buffers: tuple[tuple[str, L.Shape], ...]
    multiply_adds: int
    footprint: Footprint
    min_batch_size: int


@lru_cache(maxsize=4096)
def _analyze_layer(layer: L.Layer, batch_size: int, *inputs: TensorSpec) -> _LayerAnalysis:
    """Ask a layer all that a plan needs. Cached, since most inputs are the same after an edit."""
    return _LayerAnalysis(
        layer.output_specs(*inputs),
        layer.constructor(*inputs),
        tuple(layer.parameter_shapes(*inputs).items()),
        tuple(layer.buffer_shapes(inputs[0]).items()),
        layer.multiply_adds(*inputs),
        L.estimate_footprint(layer, batch_size, *inputs),
        layer.min_batch_size(inputs[0]),
    )


class _Planner:
    """Collects planned nodes and problems. A trial planner only tests whether a repair works."""

    def __init__(self, document: Document, *, is_trial: bool = False) -> None:
        self.document, self.is_trial = document, is_trial
        self.data = validation.describe(document.data)
        self.nodes: dict[NodePath, PlannedNode] = {}
        self.problems: list[Problem] = []
        self.batch_size = min(document.training.batch_size, self.data.train_size)
        self._attributes: dict[Scope, dict[int, str]] = {}

    def plan_program(self) -> Program | None:
        """Plan the main graph. Returns None if a problem blocks it."""
        data, report = self.data, self.problems.append
        fields = {name: _field_spec(each, data.title) for name, each in data.fields.items()}
        context = GraphContext(self.document.graph, fields, fields[INPUT_FIELD].features)
        loss = L.CrossEntropyLoss() if data.classes else L.MSELoss()
        ids = [node.id for node in self._find_ends(context, L.Loss, loss)]
        used = self._plan_nodes(context, ids)
        if sampler := self._plan_sampler(context):
            used |= context.graph.upstream(sampler.node.node.id)
        self._tie_nodes(context, used)
        if any(problem.blocking for problem in self.problems):
            return None
        nodes = tuple(planned for id, planned in context.nodes.items() if id in used)
        network = PlannedGraph(nodes, tuple((id, 0) for id in ids))
        losses = tuple(context.nodes[id] for id in ids)
        objectives = assembly.plan_objectives(self.document, network, losses, report)
        heads = assembly.find_heads(data, network, losses, report)
        if any(problem.blocking for problem in self.problems):
            return None
        # Tying has replaced some of the sampler's nodes.
        sampler = sampler and assembly.plan_sampler(sampler.node, network.by_id, data)
        return Program(network, losses, objectives, heads, sampler)

    def plan_body(self, context: GraphContext) -> PlannedGraph | None:
        """Plan one copy of a block. Returns None if a problem blocks it."""
        first_problem, ends = len(self.problems), dict[str, Node]()
        for node in self._find_ends(context, L.Output, L.Output()):
            assert isinstance(node.layer, L.Output)
            if (first := ends.setdefault(port_name(node.layer), node)) is not node:
                error = ShapeError(
                    f"is a second Output. Delete it or {first.name}, or name its port."
                )
                self._report(context, node, error)
        ids = [ends[name].id for name in context.graph.block_ports[1] if name in ends]
        used = self._plan_nodes(context, ids)
        self._tie_nodes(context, used)
        if any(problem.blocking for problem in self.problems[first_problem:]):
            return None
        nodes = (planned for id, planned in context.nodes.items() if id in used and id not in ids)
        return PlannedGraph(tuple(nodes), tuple(context.nodes[id].wired[0] for id in ids))

    def _find_ends(
        self, context: GraphContext, kind: type[L.Layer], default: L.Layer
    ) -> list[Node]:
        """Find the graph's losses or Outputs. Report if it has none, or nothing to start from."""
        graph = context.graph
        if all(node.layer.inputs for node in graph.nodes):
            self._report_missing(context, "Input", L.Input())
        matches = [node for node in graph.nodes if isinstance(node.layer, kind)]
        if not matches:
            self._report_missing(context, "loss" if kind is L.Loss else kind.__name__, default)
        # An end that has no wire yet is a stray, unless it is the only one of its kind.
        wired = [node for node in matches if graph.predecessors(node.id)]
        ports = {port_name(x.layer) for x in wired if isinstance(x.layer, L.Output)}
        needed = [
            x for x in matches if isinstance(x.layer, L.Output) and port_name(x.layer) not in ports
        ]
        return wired + needed if wired else matches[:1]

    def _report_missing(self, context: GraphContext, noun: str, default: L.Layer) -> None:
        where = f" in {context.prefix[:-1]}" if context.prefix else ""
        repair = Repair(f"Add {default.kind}", layers=(default,), scope=context.scope)
        message = f"There is no {noun}{where}. Drag one from the palette."
        outer_scope = context.enclosing[-2] if len(context.enclosing) > 1 else None
        self.problems.append(Problem(context.path, message, True, repair, outer_scope))

    def _plan_nodes(self, context: GraphContext, ends: Sequence[int]) -> set[int]:
        """Plan every node of a graph that can be. Returns the ids of those that the ends need."""
        graph = context.graph
        used = graph.upstream(*ends) if ends else set(graph.by_id)
        if (attributes := self._attributes.get(context.scope)) is None:
            attributes = self._attributes[context.scope] = assign_attributes(graph, used)
        for id in graph.topological_order(*ends):
            node, count = graph.by_id[id], len(self.problems)
            try:
                if planned := self._plan_node(context, node, attributes[id]):
                    context.nodes[id] = self.nodes[planned.path] = planned
                    # Of a branch that leads nowhere, only the loose end needs attention.
                    if id not in used and node.layer.outputs and not graph.wires_from(id):
                        why = "does not lead to the Output" if context.path else "leads to no loss"
                        raise ShapeError(f"{why}, so it is left out. Wire up its output.")
                    warning = planned.layer.warning(*planned.arguments) if planned.inputs else None
                    # A tied Linear does more than repeat the one before it: it has other uses.
                    if warning and not (context.is_tied(id) and isinstance(node.layer, L.Linear)):
                        self._report(context, node, warning, blocking=False)
            except ShapeError as error:
                self._report(context, node, error)
            if id not in used:
                # A stray layer on the canvas does not stop the rest from training.
                self.problems[count:] = [replace(p, blocking=False) for p in self.problems[count:]]
        return used

    def _report(
        self, context: GraphContext, node: Node, error: ShapeError, blocking: bool = True
    ) -> None:
        repair = context.repair(error.fix, node)
        path, message = (*context.path, node.id), f"{context.prefix}{node.name} {error}"
        self.problems.append(Problem(path, message, blocking, repair, context.scope))

    def _plan_sampler(self, context: GraphContext) -> Sampler | None:
        """Plan the first Generate node that fits. Its problems never stop training."""
        sampler = None
        for planned in [x for x in context.nodes.values() if isinstance(x.layer, L.Generate)]:
            try:
                if sampler:
                    raise ShapeError(
                        f"is a second Generate. Delete it or {sampler.node.node.name}."
                    )
                sampler = assembly.plan_sampler(planned, context.nodes, self.data)
            except ShapeError as error:
                self._report(context, planned.node, error, blocking=False)
        return sampler

    def _tie_nodes(self, context: GraphContext, used: Collection[int]) -> None:
        """Let one node of each tied group hold the module: its owner, if that runs."""
        tied = (x for x in context.nodes.values() if len(context.graph.tie_group(x.node.id)) > 1)
        holders: dict[int, PlannedNode] = {}
        for planned in sorted(tied, key=lambda x: (x.node.id not in used, x.node.tie is not None)):
            node, holder = planned.node, holders.setdefault(planned.node.weights_id, planned)
            if holder is planned:
                continue
            if planned.call != holder.call or (planned.bodies and planned.inputs != holder.inputs):
                ours, theirs = (" and ".join(map(str, x.inputs)) for x in (planned, holder))
                message = f"is tied to {holder.node.name}, which gets {theirs}, but gets {ours}."
                self._report(context, node, ShapeError(message), blocking=node.id in used)
            size = planned.cost.parameters * memory.bytes_per_parameter(self.document, False)
            cost = Cost(0, planned.cost.multiply_adds, max(0, planned.cost.memory - size))
            planned = replace(planned, tied_to=holder.attribute, cost=cost)
            context.nodes[node.id] = self.nodes[planned.path] = planned

    def _plan_node(self, context: GraphContext, node: Node, attribute: str) -> PlannedNode | None:
        """Plan one node. None means that the error lies in another node, which reports it."""
        layer = node.layer.with_default_size(context.width)
        if (wired := context.find_inputs(node)) is None:
            return None
        ports, sources, inputs = wired
        paths = (*context.path, node.id), (*context.weights_path, node.weights_id)
        start = node, layer, *paths, attribute, ports, sources, inputs
        if isinstance(layer, L.Input):
            name = context.input_name(layer)
            output = replace(context.inputs[name], origin=node.name)
            return PlannedNode(node, layer, *paths, attribute, (), (name,), (), (output,))
        if isinstance(layer, L.Output):
            return PlannedNode(*start, (replace(inputs[0], origin=node.name),))
        if isinstance(layer, L.Block):
            return self._plan_block(context, PlannedNode(*start, ()), layer)
        count = len(ports) - len([port for port in layer.keyword_inputs if port in ports])
        arguments = inputs[:count] or (NO_INPUT,)
        check_ids(layer, arguments)
        analysis = _analyze_layer(layer, self.batch_size, *arguments)
        if self.batch_size < analysis.min_batch_size:
            raise ShapeError("has one value to take a mean of. Use a batch of at least 2.")
        for port, value in zip(ports[count:], inputs[count:], strict=True):
            layer.check_keyword(port, value, *arguments)
        outputs = _name_outputs(layer, analysis.outputs, arguments[0], node.name)
        output_count = len(outputs)
        if optional := layer.optional_outputs:
            is_wanted = any(x.source.name in optional for x in context.graph.wires_from(node.id))
            output_count -= 0 if is_wanted else len(optional)
        size = sum([prod(shape) for _, shape in analysis.parameters])
        frozen = isinstance(layer, L.TrainableLayer) and layer.frozen
        total = size * memory.bytes_per_parameter(self.document, frozen) + analysis.footprint.total
        return PlannedNode(
            *start, outputs, output_count, analysis.call, analysis.parameters, analysis.buffers,
            Cost(size, analysis.multiply_adds, total),
        )  # fmt: skip

    def _plan_block(
        self, context: GraphContext, planned: PlannedNode, layer: L.Block
    ) -> PlannedNode | None:
        graph = self.document.blocks.get(layer.definition)
        if graph is None or layer.definition in context.enclosing:
            raise ShapeError("stands for a block that is missing or contains itself. Delete it.")
        if (layer.inputs, layer.outputs) != graph.block_ports:
            fix = ReplaceLayer(layer.with_ports(*graph.block_ports), "Update its ports")
            raise ShapeError("lacks the ports of its block.", fix)
        if layer.repeat > 1 and len(layer.outputs) > len(layer.inputs):
            fix = ReplaceLayer(replace(layer, repeat=1), "Set Repeat to 1")
            raise ShapeError("has more outputs than inputs, so no repeat can take them.", fix)
        bodies, values, name = [], planned.inputs, planned.node.name
        for copy in range(layer.repeat):
            prefix = f"{context.prefix}{layer.copy_name(name, copy)}."
            suffix, before = (-copy,) if copy else (), len(self.problems)
            inside = GraphContext(
                graph, dict(zip(layer.inputs, values, strict=True)),
                values[0].features if values else context.width, planned.path + suffix,
                planned.weights_path + suffix, prefix, (*context.enclosing, layer.definition),
                context.is_tied(planned.node.id),
            )  # fmt: skip
            body = self.plan_body(inside)
            if copy:  # Warnings about the first copy are enough.
                self.problems[before:] = [p for p in self.problems[before:] if p.blocking]
            if body is None:
                if not (copy or self.is_trial):
                    self._move_repair_outside(context, planned.node, inside, before)
                return None
            bodies.append(body)
            results = (inside.nodes[id].outputs[index] for id, index in body.results)
            outputs = tuple(replace(x, origin=name) for x in results)
            values = outputs + values[len(outputs) :]
        cost = Cost.total(inner.cost for body in bodies for inner in body.nodes)
        return replace(
            planned, outputs=outputs, output_count=len(outputs), cost=cost, bodies=tuple(bodies)
        )

    def _move_repair_outside(
        self, context: GraphContext, use: Node, inside: GraphContext, first: int
    ) -> None:
        """If a block lacks only the right first input, move its repair to before the block.

        Inside, that would change every use of the block, and a skip would bypass it.
        `first` is the index of the block's first problem.
        """
        index = next(i for i in range(first, len(self.problems)) if self.problems[i].blocking)
        repair = self.problems[index].repair
        if repair is None or repair.wire is None or repair.settings or not inside.inputs:
            return
        port, x = next(iter(inside.inputs.items()))
        try:
            for layer in repair.layers:
                check_ids(layer, (x,))
                x, *_ = _name_outputs(layer, layer.output_specs(x), x, x.origin)
        except ShapeError:
            return
        trial = replace(inside, inputs={**inside.inputs, port: x}, width=x.features, nodes={})
        if _Planner(self.document, is_trial=True).plan_body(trial):
            outside = context.repair(InsertLayers(repair.layers), use)
            self.problems[index] = replace(self.problems[index], repair=outside)


def check_ids(layer: L.Layer, inputs: Sequence[TensorSpec]) -> None:
    """Raise `ShapeError` if a layer gets ids where it needs numbers. A loss's target may be ids."""
    for port, x in enumerate(inputs[:1] if isinstance(layer, L.Loss) else inputs):
        # A single id has no axis, which even a layer that only rearranges values would need.
        if x.vocab_size and not layer.takes_ids and (layer.output_type or not x.shape):
            message = (
                f"needs numbers but gets {'token ids' if x.shape else 'an id'} from {x.origin}."
            )
            raise ShapeError(f"{message} Insert Embedding.", InsertLayers((L.Embedding(),), port))


def _name_outputs(
    layer: L.Layer, specs: Sequence[TensorSpec], x: TensorSpec, name: str
) -> tuple[TensorSpec, ...]:
    """Say where outputs come from. A layer without an output type keeps the producer of `x`."""
    producer = x.producer if layer.output_type is None else layer
    return tuple([TensorSpec(y.shape, y.value_type, y.vocab_size, name, producer) for y in specs])


def _field_spec(data: DataField, title: str) -> TensorSpec:
    value_type = ValueType.PROBABILITIES if data.has_unit_range else ValueType.NUMBERS
    value_type = ValueType.IDS if data.labels else value_type
    return TensorSpec(data.shape, value_type, len(data.labels), title, id_counts=data.label_counts)
