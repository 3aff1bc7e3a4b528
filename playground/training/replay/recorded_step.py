"""One training step, kept whole: before and after, and all that passed through every node."""

from dataclasses import dataclass
from functools import cached_property

from playground.model.document import NodePath
from playground.model.planning.plan import Plan, PlannedGraph
from playground.training.records import Phase
from playground.training.replay.log import LogPosition
from playground.training.tracing import Trace
from playground.training.trainer import Trainer


@dataclass(frozen=True)
class NodeStop:
    """A node in one phase of a step."""

    phase: Phase
    path: NodePath


def list_stops(plan: Plan) -> list[NodeStop]:
    """Forward through every layer, back again, and then through the updates. Blocks are entered."""

    def layers(network: PlannedGraph) -> list[NodePath]:
        inside = ([x for body in step.bodies for x in layers(body)] for step in network.nodes)
        pairs = zip(network.nodes, inside, strict=True)
        return [path for step, inner in pairs for path in (inner if step.bodies else [step.path])]

    program = plan.require_program()
    forward = [program.network.input.path, *layers(program.network), program.loss.path]
    backward = [path for path in forward[:0:-1] if plan.nodes[path].output.dtype != "int64"]
    learning = dict.fromkeys(spec.path for spec in plan.parameters if not spec.frozen)
    phases = (Phase.FORWARD, forward), (Phase.BACKWARD, backward), (Phase.UPDATE, learning)
    return [NodeStop(phase, path) for phase, paths in phases for path in paths]


class RecordedStep:
    """The step that starts at a moment. It is made with copies, so the run is left as it is.

    If it is `by_hand`, the gradients are those that phases run by hand have left.
    """

    def __init__(self, start: Trainer, moment: LogPosition, *, is_manual: bool) -> None:
        self.plan, self.position, self.is_manual = start.plan, moment, is_manual
        self.plan.require_program()
        self.start = start

    def _after(self, trainer: Trainer, *phases: Phase) -> Trainer:
        trainer = trainer.copy()
        for phase in phases:
            trainer.run_phase(phase)
        return trainer

    @cached_property
    def after_forward(self) -> Trainer:
        phases = () if self.is_manual else (Phase.ZERO_GRAD, Phase.FORWARD)
        return self._after(self.start, *phases)

    @cached_property
    def before_update(self) -> Trainer:
        """With the step's gradients, and the weights and optimizer state that they meet."""
        phases = () if self.is_manual else (Phase.ZERO_GRAD, Phase.FORWARD, Phase.BACKWARD)
        return self._after(self.start, *phases)

    @cached_property
    def after_update(self) -> Trainer:
        return self._after(self.before_update, Phase.UPDATE)

    @cached_property
    def trace(self) -> Trace:
        return self.before_update.trace_step()

    def during(self, phase: Phase) -> Trainer:
        if phase is Phase.FORWARD:
            return self.after_forward
        return self.before_update if phase is Phase.BACKWARD else self.after_update


class StepCursor:
    """A cursor over a record. Moving it computes nothing anew, so it goes either way."""

    def __init__(self, record: RecordedStep, at: int) -> None:
        self.recorded, self.stops = record, list_stops(record.plan)
        self.index = at % len(self.stops)
        self._places = {stop: place for place, stop in enumerate(self.stops)}

    @property
    def stop(self) -> NodeStop:
        return self.stops[self.index]

    def has_reached(self, phase: Phase, path: NodePath) -> bool:
        return self._places.get(NodeStop(phase, path), len(self.stops)) <= self.index

    def trainer_at(self, path: NodePath) -> Trainer:
        """As far as the walk has got with one layer, whose gradient or update may be to come."""
        phases = (x for x in (Phase.UPDATE, Phase.BACKWARD) if self.has_reached(x, path))
        return self.recorded.during(next(phases, Phase.FORWARD))
