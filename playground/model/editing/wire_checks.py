"""What would come of a wire that has not been drawn yet."""

from collections import defaultdict
from enum import IntEnum

from playground.errors import UserError
from playground.layers import Block, Input, Layer, Loss, Output, ShapeError, TensorSpec
from playground.model import blocks, edits
from playground.model.document import NodePath, Port, Wire
from playground.model.planning.plan import Plan
from playground.model.planning.planner import make_plan


class WireVerdict(IntEnum):
    """Best first."""

    FITS = 0
    SHAPE_ERROR = 1
    """Allowed, as a step on the way to something that fits."""
    REFUSED = 2


class WireChecker:
    """Judges the wires that could be drawn from one port of the graph that is open at `path`."""

    def __init__(self, plan: Plan, path: NodePath, port: Port) -> None:
        self._plan, self._path, self._port = plan, path, port
        self._scope = blocks.resolve_path(plan.document, path)[1]
        self._graph = plan.document.graph_of(self._scope)
        self.is_from_output = port.name in self._graph.by_id[port.node].layer.outputs
        self._trials: dict[object, bool] = {}
        self._explanations: dict[Port, tuple[WireVerdict, str]] = {}

    def wire(self, other: Port) -> Wire:
        return Wire(self._port, other) if self.is_from_output else Wire(other, self._port)

    def check_all(self) -> dict[Port, WireVerdict]:
        """Every port of the opposite kind, without planning the whole network for each."""
        node = self._port.node
        looping = self._graph.upstream(node) if self.is_from_output else self._downstream(node)
        ports = (
            Port(each.id, name)
            for each in self._graph.nodes
            for name in (each.layer.inputs if self.is_from_output else each.layer.outputs)
        )
        return {
            port: WireVerdict.REFUSED if port.node in looping else self._check(self.wire(port))
            for port in ports
        }

    def explain(self, other: Port) -> tuple[WireVerdict, str]:
        """The verdict on one port, with the reason if it does not fit."""
        if other not in self._explanations:
            try:
                reason = self._problem_with(self.wire(other))
                self._explanations[other] = (
                    WireVerdict.SHAPE_ERROR if reason else WireVerdict.FITS,
                    reason,
                )
            except UserError as refusal:
                self._explanations[other] = WireVerdict.REFUSED, str(refusal)
        return self._explanations[other]

    def _downstream(self, node: int) -> set[int]:
        fed: dict[int, list[int]] = defaultdict(list)
        for wire in self._graph.wires:
            fed[wire.source.node].append(wire.target.node)
        found, frontier = {node}, [node]
        while frontier:
            new = set(fed[frontier.pop()]) - found
            found |= new
            frontier += new
        return found

    def _inputs(self, wire: Wire) -> list[TensorSpec] | None:
        """What the wire's target would get, or None while any of that is unknown."""
        layer = self._graph.by_id[wire.target.node].layer
        signals = []
        for index, name in enumerate(layer.inputs):
            port = Port(wire.target.node, name)
            source = wire.source if port == wire.target else self._graph.sources.get(port)
            if source and (step := self._plan.nodes.get((*self._path, source.node))):
                signals.append(step.output)
            elif source or index < len(layer.inputs) - layer.optional_inputs:
                return None
        return signals

    def _check(self, wire: Wire) -> WireVerdict:
        layer, inputs = self._graph.by_id[wire.target.node].layer, self._inputs(wire)
        if inputs is None or isinstance(layer, Output):
            return WireVerdict.FITS
        key = layer, *((x.shape, x.value_type) for x in inputs)
        if key not in self._trials:
            # Only the planner knows a block's insides and a loss's target.
            alone = not isinstance(layer, Block | Loss)
            self._trials[key] = (
                self._accepts(layer, inputs) if alone else not self._problem_with(wire)
            )
        return WireVerdict.FITS if self._trials[key] else WireVerdict.SHAPE_ERROR

    def _accepts(self, layer: Layer, inputs: list[TensorSpec]) -> bool:
        first = next((node.id for node in self._graph.nodes if isinstance(node.layer, Input)), 0)
        given = self._plan.nodes.get((*self._path, first))
        if any(x.vocab_size for x in inputs) and layer.output_type and not layer.takes_ids:
            return False
        try:
            layer.with_default_size((given.output if given else inputs[0]).features).output_shape(
                *inputs
            )
        except ShapeError:
            return False
        return True

    def _problem_with(self, wire: Wire) -> str:
        """The problem that the wire would give its target, if any."""
        graph = edits.connect(self._graph, wire.source, wire.target)
        if self._inputs(wire) is None:
            return ""
        plan = make_plan(self._plan.document.with_graph(self._scope, graph))
        path = (*self._path, wire.target.node)
        problems = (each.message for each in plan.problems if each.path[: len(path)] == path)
        return "" if path in plan.nodes else next(problems, "")


def rank_sources(plan: Plan, path: NodePath, target: Port) -> list[tuple[Port, WireVerdict]]:
    """What could feed a port: first those that fit, and among them the nearest before it."""
    graph = plan.document.graph_of(blocks.resolve_path(plan.document, path)[1])
    order = {id: index for index, id in enumerate(graph.topological_order(target.node))}
    feeders, here = graph.predecessors(target.node), order[target.node]

    def rank(choice: tuple[Port, WireVerdict]) -> tuple[int, ...]:
        port, fit = choice
        return fit, port.node in feeders, order[port.node] > here, abs(order[port.node] - here)

    choices = WireChecker(plan, path, target).check_all().items()
    return sorted((each for each in choices if each[1] is not WireVerdict.REFUSED), key=rank)
