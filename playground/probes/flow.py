"""Probes of what flows through the graph: the numbers on its wires, and a phase run by hand."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod

from engine import Tensor
from playground.layers import Input
from playground.model.document import NodePath
from playground.model.planning.plan import Plan
from playground.model.planning.planned import OutputPort
from playground.probes.base import Probe, ProbeContext, SampleChoice
from playground.probes.parameters import ParameterRowsProbe
from playground.training.records import Phase
from playground.training.replay.log import LogPosition
from playground.training.replay.recorded_step import StepCursor

MAX_NUMBERS = 4
"""The most numbers that a wire of a small network carries for one sample."""
_MAX_WIRES = 16

Numbers = Mapping[OutputPort, tuple[float, ...]]


def numbered_outputs(plan: Plan, within: NodePath) -> dict[OutputPort, int]:
    """How many numbers each wired output of a graph gives, or nothing unless all give few."""
    nodes = (node for path, node in plan.nodes.items() if path[:-1] == within)
    ports = [((*within, id), index) for node in nodes for id, index in node.wired]
    counts = {(path, i): prod(plan.nodes[path].outputs[i].shape) for path, i in ports}
    is_small = len(counts) <= _MAX_WIRES and all(0 < n <= MAX_NUMBERS for n in counts.values())
    return counts if is_small and plan.program else {}


@dataclass(frozen=True)
class WireNumbers:
    """One sample's values at each output, flattened, and the loss's gradients there."""

    values: Numbers
    gradients: Numbers
    """At a fork, the sum over its wires."""
    sample: SampleChoice | None
    """The sample that was run alone, or None if the numbers are of the step's batch."""
    row: int = 0


@dataclass(frozen=True)
class WireNumbersProbe(Probe[WireNumbers]):
    """Reads the numbers of a small network, for the same sample as the cards' thumbnails."""

    sample: SampleChoice = 0
    within: NodePath = ()

    def compute(self, context: ProbeContext) -> WireNumbers | None:
        if not (ports := numbered_outputs(context.plan, self.within)):
            return None
        cursor, row = context.cursor, 0
        trace = cursor.recorded.trace if cursor else context.trace_sample(self.sample).trace
        if cursor and isinstance(self.sample, int):
            row = self.sample % trace.size

        def read(table: Mapping[OutputPort, Tensor]) -> Numbers:
            found = (port for port in ports if port in table and table[port].ndim)
            return {port: tuple(table[port].detach()[row].reshape(-1).tolist()) for port in found}

        numbers = WireNumbers(read(trace.outputs), read(trace.gradients.outputs), self.sample, row)
        return _up_to_cursor(numbers, cursor) if cursor else numbers


def _up_to_cursor(numbers: WireNumbers, cursor: StepCursor) -> WireNumbers:
    """Keep a value once it has been computed, and a gradient once all its parts have."""
    trace, plan, turn = cursor.recorded.trace, cursor.recorded.plan, cursor.stop.objective
    backward = [x.path for x in cursor.stops if (x.phase, x.objective) == (Phase.BACKWARD, turn)]

    def has_value(port: OutputPort) -> bool:
        path, _ = trace.producer(trace.outputs[port]) or port
        return isinstance(plan.nodes[path].layer, Input) or cursor.has_reached(Phase.FORWARD, path)

    def has_gradient(port: OutputPort) -> bool:
        (*within, id), index = port
        readers = [
            path
            for path, node in plan.nodes.items()
            if list(path[:-1]) == within and (id, index) in node.wired
        ]
        stops = [x for x in backward if any(x[: len(path)] == path for path in readers)]
        # A block's result has no reader with a stop. Its gradient arrives with its own first one.
        stops = stops or [x for x in backward if x[: len(port[0])] == port[0]][:1]
        return bool(stops) and all(cursor.has_reached(Phase.BACKWARD, path) for path in stops)

    values = {port: x for port, x in numbers.values.items() if has_value(port)}
    gradients = {port: x for port, x in numbers.gradients.items() if has_gradient(port)}
    return replace(numbers, values=values, gradients=gradients, sample=None)


@dataclass(frozen=True)
class ManualPhase:
    """A phase that the user ran by hand, and after which nothing else has happened."""

    phase: Phase
    position: LogPosition
    weights: frozenset[NodePath]
    """The `weights_path` of each layer that Backward gave a gradient, or that Update moved."""


class ManualPhaseProbe(Probe[ManualPhase]):
    """Finds whether the last thing done in the run was a phase by hand, and what that changed."""

    runs_network = False

    def compute(self, context: ProbeContext) -> ManualPhase | None:
        session = context.session
        if session is None or context.cursor or not (position := session.position).events:
            return None
        event = session.run.log.events[position.events - 1]
        phase = event.action
        if not isinstance(phase, Phase) or event.step + (phase is Phase.UPDATE) != position.step:
            return None
        rows = [row for row in ParameterRowsProbe().compute(context) if not row.spec.frozen]
        changed = {
            Phase.BACKWARD: [row for row in rows if row.gradient_norm is not None],
            Phase.UPDATE: [row for row in rows if row.update_ratio],
        }.get(phase, [])
        return ManualPhase(phase, position, frozenset(row.spec.weights_path for row in changed))
