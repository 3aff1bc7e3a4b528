"""What would come of a wire that has not been drawn yet."""

from collections import defaultdict
from enum import IntEnum

from playground.errors import UserError
from playground.model import blocks, edits
from playground.model.document import Path, Port, Wire
from playground.model.layers import Block, Input, Layer, Loss, Misfit, Output, Signal
from playground.model.plan import Plan
from playground.model.planner import make_plan


class Fit(IntEnum):
    """Best first."""

    FITS = 0
    MISFITS = 1
    """Allowed, as a step on the way to something that fits."""
    REFUSED = 2


class Fitting:
    """Judges the wires that could be drawn from one port of the graph that is open at `path`."""

    def __init__(self, plan: Plan, path: Path, port: Port) -> None:
        self._plan, self._path, self._port = plan, path, port
        self._scope = blocks.enter(plan.document, path)[1]
        self._graph = plan.document.graph_of(self._scope)
        self.forwards = port.name in self._graph.by_id[port.node].layer.outputs
        self._trials: dict[object, bool] = {}
        self._explanations: dict[Port, tuple[Fit, str]] = {}

    def wire(self, other: Port) -> Wire:
        return Wire(self._port, other) if self.forwards else Wire(other, self._port)

    def survey(self) -> dict[Port, Fit]:
        """Every port of the opposite kind, without planning the whole network for each."""
        node = self._port.node
        looping = self._graph.upstream(node) if self.forwards else self._downstream(node)
        ports = (
            Port(each.id, name)
            for each in self._graph.nodes
            for name in (each.layer.inputs if self.forwards else each.layer.outputs)
        )
        return {
            port: Fit.REFUSED if port.node in looping else self._judge(self.wire(port))
            for port in ports
        }

    def explain(self, other: Port) -> tuple[Fit, str]:
        """The verdict on one port, with the reason if it does not fit."""
        if other not in self._explanations:
            try:
                reason = self._trial(self.wire(other))
                self._explanations[other] = Fit.MISFITS if reason else Fit.FITS, reason
            except UserError as refusal:
                self._explanations[other] = Fit.REFUSED, str(refusal)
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

    def _inputs(self, wire: Wire) -> list[Signal] | None:
        """What the wire's target would get, or None while any of that is unknown."""
        layer = self._graph.by_id[wire.target.node].layer
        signals = []
        for index, name in enumerate(layer.inputs):
            port = Port(wire.target.node, name)
            source = wire.source if port == wire.target else self._graph.sources.get(port)
            if source and (step := self._plan.steps.get((*self._path, source.node))):
                signals.append(step.output)
            elif source or index < len(layer.inputs) - layer.optional_inputs:
                return None
        return signals

    def _judge(self, wire: Wire) -> Fit:
        layer, inputs = self._graph.by_id[wire.target.node].layer, self._inputs(wire)
        if inputs is None or isinstance(layer, Output):
            return Fit.FITS
        key = layer, *((x.shape, x.meaning) for x in inputs)
        if key not in self._trials:
            # Only the planner knows a block's insides and a loss's target.
            alone = not isinstance(layer, Block | Loss)
            self._trials[key] = self._takes(layer, inputs) if alone else not self._trial(wire)
        return Fit.FITS if self._trials[key] else Fit.MISFITS

    def _takes(self, layer: Layer, inputs: list[Signal]) -> bool:
        first = next((node.id for node in self._graph.nodes if isinstance(node.layer, Input)), 0)
        given = self._plan.steps.get((*self._path, first))
        if any(x.vocabulary for x in inputs) and layer.gives and not layer.takes_ids:
            return False
        try:
            layer.sized((given.output if given else inputs[0]).features).shape(*inputs)
        except Misfit:
            return False
        return True

    def _trial(self, wire: Wire) -> str:
        """The problem that the wire would give its target, if any."""
        graph = edits.connect(self._graph, wire.source, wire.target)
        if self._inputs(wire) is None:
            return ""
        plan = make_plan(self._plan.document.with_graph(self._scope, graph))
        path = (*self._path, wire.target.node)
        problems = (each.message for each in plan.problems if each.path[: len(path)] == path)
        return "" if path in plan.steps else next(problems, "")


def sources_for(plan: Plan, path: Path, target: Port) -> list[tuple[Port, Fit]]:
    """What could feed a port: first those that fit, and among them the nearest before it."""
    graph = plan.document.graph_of(blocks.enter(plan.document, path)[1])
    order = {id: index for index, id in enumerate(graph.order(target.node))}
    feeders, here = graph.feeders(target.node), order[target.node]

    def rank(choice: tuple[Port, Fit]) -> tuple[int, ...]:
        port, fit = choice
        return fit, port.node in feeders, order[port.node] > here, abs(order[port.node] - here)

    choices = Fitting(plan, path, target).survey().items()
    return sorted((each for each in choices if each[1] is not Fit.REFUSED), key=rank)
