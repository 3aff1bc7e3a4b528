"""Checking whether a wire would fit, before it is drawn."""

from enum import IntEnum

from playground.errors import UserError
from playground.layers import Block, Constant, Input, Layer, Loss, Output, ShapeError, TensorSpec
from playground.model import blocks, edits
from playground.model.document import NodePath, Port, Wire
from playground.model.editing.insertion import free_target
from playground.model.planning.plan import Plan
from playground.model.planning.planner import check_ids, make_plan


class WireVerdict(IntEnum):
    """Whether a wire can be drawn, and whether its shapes fit. Lower values are better."""

    FITS = 0
    SHAPE_ERROR = 1
    """The shapes do not fit, but the wire is allowed, since later edits may make them fit."""
    REFUSED = 2


class WireChecker:
    """Checks the wires that could be drawn from one port of the graph that is open at `path`."""

    def __init__(self, plan: Plan, path: NodePath, port: Port) -> None:
        self._plan, self._path, self._port = plan, path, port
        self._scope = blocks.resolve_path(plan.document, path)[1]
        self.graph = plan.document.graph_of(self._scope)
        self.is_from_output = port.name in self.graph.by_id[port.node].layer.outputs
        self._fits: dict[object, bool] = {}
        self._explanations: dict[Port, tuple[WireVerdict, str]] = {}

    def wire(self, other: Port) -> Wire:
        """The wire between the checker's port and another, from the output to the input."""
        return Wire(self._port, other) if self.is_from_output else Wire(other, self._port)

    def check_all(self) -> dict[Port, WireVerdict]:
        """Check every port of the opposite kind, without planning the whole network for each."""
        reachable = self.graph.upstream if self.is_from_output else self.graph.downstream
        looping = reachable(self._port.node)
        ports = (
            Port(node.id, name)
            for node in self.graph.nodes
            for name in (node.layer.inputs if self.is_from_output else node.layer.outputs)
        )
        return {
            port: WireVerdict.REFUSED if port.node in looping else self._check(self.wire(port))
            for port in ports
        }

    def likely_ports(self, id: int) -> list[Port]:
        """The ports that a wire might be meant for if it is dropped on a node's body.

        Rare ports must be aimed at, except that a constant is the target of a wired loss.
        """
        graph, node = self.graph, self.graph.by_id[id]
        names = node.layer.inputs if self.is_from_output else node.layer.outputs
        ports = [Port(id, name) for name in names if name not in node.layer.rare_ports]
        if free := [port for port in ports if port not in graph.sources]:
            return free
        is_constant = isinstance(graph.by_id[self._port.node].layer, Constant)
        return list(free_target(graph, node) if is_constant else ()) or ports

    def explain(self, other: Port) -> tuple[WireVerdict, str]:
        """Check one port. Returns the verdict and, if the wire does not fit, the reason."""
        if other not in self._explanations:
            try:
                reason = self._problem_with(self.wire(other))
                verdict = WireVerdict.SHAPE_ERROR if reason else WireVerdict.FITS
            except UserError as error:
                verdict, reason = WireVerdict.REFUSED, str(error)
            self._explanations[other] = verdict, reason
        return self._explanations[other]

    def _inputs(self, wire: Wire) -> list[TensorSpec] | None:
        """The inputs that the wire's target would get, or None while any of them is unknown."""
        layer = self.graph.by_id[wire.target.node].layer
        sources = {**self.graph.wired_inputs(wire.target.node), wire.target.name: wire.source}
        inputs = []
        for name in layer.inputs:
            source = sources.get(name)
            if source and (spec := self._plan.spec_at(self._path, source)):
                inputs.append(spec)
            elif source or name in layer.required_inputs:
                return None
        return inputs

    def _check(self, wire: Wire) -> WireVerdict:
        layer, inputs = self.graph.by_id[wire.target.node].layer, self._inputs(wire)
        if inputs is None or isinstance(layer, Output):
            return WireVerdict.FITS
        key = layer, wire.target.name, *inputs
        if key not in self._fits:
            # Only the planner knows a block's layers, a loss's target, and which ports are wired.
            if isinstance(layer, Block | Loss) or len(inputs) > len(layer.required_inputs):
                self._fits[key] = not self._problem_with(wire)
            else:
                self._fits[key] = self._accepts(layer, inputs)
        return WireVerdict.FITS if self._fits[key] else WireVerdict.SHAPE_ERROR

    def _accepts(self, layer: Layer, inputs: list[TensorSpec]) -> bool:
        width = self._plan.width_of(self._path, self.graph.find(Input)) or inputs[0].features
        try:
            check_ids(layer, inputs)
            layer.with_default_size(width).output_specs(*inputs)
        except ShapeError:
            return False
        return True

    def _problem_with(self, wire: Wire) -> str:
        """The problem that the wire would give its target, if any."""
        graph = edits.connect(self.graph, wire.source, wire.target)
        if self._inputs(wire) is None:
            return ""
        plan = make_plan(self._plan.document.with_graph(self._scope, graph))
        path = (*self._path, wire.target.node)
        problems = (p.message for p in plan.problems if p.path[: len(path)] == path)
        return "" if path in plan.nodes else next(problems, "")


def rank_sources(plan: Plan, path: NodePath, target: Port) -> list[tuple[Port, WireVerdict]]:
    """List the ports that could feed `target`: those that fit, a namesake, the nearest."""
    checker = WireChecker(plan, path, target)
    order = {id: index for index, id in enumerate(checker.graph.topological_order(target.node))}
    wired, here = checker.graph.predecessors(target.node), order[target.node]

    def rank(choice: tuple[Port, WireVerdict]) -> tuple[int, ...]:
        port, verdict = choice
        node, place = checker.graph.by_id[port.node], order[port.node]
        is_namesake = target.name != "input" and target.name in (node.name, port.name)
        is_rare, is_wired = port.name in node.layer.rare_ports, port.node in wired
        return verdict, not is_namesake, is_rare, is_wired, place > here, abs(place - here)

    choices = checker.check_all().items()
    return sorted((choice for choice in choices if choice[1] is not WireVerdict.REFUSED), key=rank)
