"""One training step, recorded so that it can be stepped through node by node."""

from dataclasses import dataclass
from functools import cached_property

from playground.layers import Input
from playground.model.document import NodePath
from playground.model.planning.plan import Plan
from playground.model.planning.planned import ParameterSpec
from playground.training.records import Phase
from playground.training.replay.log import LogPosition
from playground.training.tracing import Trace
from playground.training.trainer import Trainer


@dataclass(frozen=True)
class NodeStop:
    """A place to stop within a step: one node in one phase of one objective's turn.

    It also serves as a breakpoint, which holds in every turn.
    """

    phase: Phase
    path: NodePath
    objective: int = 0


def list_stops(plan: Plan) -> list[NodeStop]:
    """List a step's stops. Each turn has every layer forward, then backward, then the updates."""
    stops = []
    for objective in plan.require_program().objectives:
        nodes = [x for x in objective.graph.walk() if not x.bodies]
        forward = [x.path for x in nodes if len(x.path) == 1 or not isinstance(x.layer, Input)]
        reached = (x for x in objective.backward_nodes if x.ports or x.parameter_shapes)
        backward = [x.path for x in reached if not x.bodies]
        trained = dict.fromkeys(
            x.path for x in plan.parameters if x.weights_path in objective.trains
        )
        phases = (Phase.FORWARD, forward), (Phase.BACKWARD, backward), (Phase.UPDATE, trained)
        stops += [NodeStop(phase, x, objective.index) for phase, paths in phases for x in paths]
    return stops


class RecordedStep:
    """One turn of the step that starts at a position, run on copies so that the run is unchanged.

    If `is_manual`, the gradients are those left by phases that the user ran by hand.
    """

    def __init__(
        self, start: Trainer, position: LogPosition, *, is_manual: bool, objective: int = 0
    ) -> None:
        self.plan, self.position, self.is_manual = start.plan, position, is_manual
        self.start, self.objective = start, self.plan.require_program().objectives[objective]

    def turn(self, objective: int) -> "RecordedStep":
        """The turn of an objective: this one, or a later one of the same step."""
        return self if objective <= self.objective.index else self._next_turn.turn(objective)

    def turn_for(self, spec: ParameterSpec) -> "RecordedStep":
        """The turn in which a parameter is trained."""
        return self.turn(self.plan.require_program().objective_for(spec.weights_path).index)

    @cached_property
    def _next_turn(self) -> "RecordedStep":
        index = self.objective.index + 1
        return RecordedStep(self.after_update, self.position, is_manual=False, objective=index)

    def _run_forward(self) -> Trainer:
        trainer = self.start.copy()
        if not self.is_manual:
            trainer.zero_grad(self.objective.index)
            trainer.forward(None, self.objective.index)
        return trainer

    @cached_property
    def after_forward(self) -> Trainer:
        return self._run_forward()

    @cached_property
    def before_update(self) -> Trainer:
        """The trainer with the turn's gradients, and the old weights and optimizer state."""
        trainer = self._run_forward()
        if not self.is_manual:
            trainer.backward(self.objective.index)
        return trainer

    @cached_property
    def after_update(self) -> Trainer:
        trainer = self.before_update.copy()
        trainer.apply_gradients(self.objective.index)
        return trainer

    @cached_property
    def trace(self) -> Trace:
        return self.before_update.trace_step(self.objective.index)

    def during(self, phase: Phase) -> Trainer:
        """Return the trainer as it is at the end of a phase."""
        if phase is Phase.FORWARD:
            return self.after_forward
        return self.before_update if phase is Phase.BACKWARD else self.after_update


class StepCursor:
    """The current stop in a recorded step.

    Moving it recomputes nothing, so it can go either way.
    """

    def __init__(self, step: RecordedStep, index: int) -> None:
        self.step, self.stops = step, list_stops(step.plan)
        self.index = index % len(self.stops)
        self._indices = {stop: i for i, stop in enumerate(self.stops)}

    @property
    def stop(self) -> NodeStop:
        return self.stops[self.index]

    @property
    def recorded(self) -> RecordedStep:
        """The turn that the cursor is in."""
        return self.step.turn(self.stop.objective)

    def has_reached(self, phase: Phase, path: NodePath, objective: int | None = None) -> bool:
        """Whether the cursor has come to a stop: by default, one in the turn that it is in."""
        stop = NodeStop(phase, path, self.stop.objective if objective is None else objective)
        return self._indices.get(stop, len(self.stops)) <= self.index

    def trainer_for(self, spec: ParameterSpec) -> Trainer:
        """Return the trainer as of the last phase in which the cursor has reached a parameter."""
        if self.has_reached(Phase.UPDATE, spec.path):
            return self.recorded.after_update
        # A tied parameter's gradient is whole only after the backward pass of all its uses.
        turn, uses = self.stop.objective, self.step.plan.uses_of(spec)
        stops = (self._indices.get(NodeStop(Phase.BACKWARD, use.path, turn), 0) for use in uses)
        return self.recorded.during(Phase.BACKWARD if max(stops) <= self.index else Phase.FORWARD)
