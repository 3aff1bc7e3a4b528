"""One training step, recorded so that it can be stepped through node by node."""

from dataclasses import dataclass
from functools import cached_property

from playground.model.document import NodePath
from playground.model.planning.plan import Plan
from playground.training.network import named_layers
from playground.training.records import Phase
from playground.training.replay.log import LogPosition
from playground.training.tracing import Trace
from playground.training.trainer import Trainer


@dataclass(frozen=True)
class NodeStop:
    """A place to stop within a step: one node in one phase. It also serves as a breakpoint."""

    phase: Phase
    path: NodePath


def list_stops(plan: Plan) -> list[NodeStop]:
    """List a step's stops: every layer forward, then backward, and then the updates."""
    program = plan.require_program()
    forward = [program.network.input.path, *dict(named_layers(program.network)), program.loss.path]
    backward = [path for path in forward[:0:-1] if plan.nodes[path].output.dtype != "int64"]
    trainable = dict.fromkeys(spec.path for spec in plan.parameters if not spec.frozen)
    phases = (Phase.FORWARD, forward), (Phase.BACKWARD, backward), (Phase.UPDATE, trainable)
    return [NodeStop(phase, path) for phase, paths in phases for path in paths]


class RecordedStep:
    """The step that starts at a position, run on copies of a trainer so that the run is unchanged.

    If `is_manual`, the gradients are those left by phases that the user ran by hand.
    """

    def __init__(self, start: Trainer, position: LogPosition, *, is_manual: bool) -> None:
        self.plan, self.position, self.is_manual = start.plan, position, is_manual
        self.plan.require_program()
        self.start = start

    def _run_on_copy(self, trainer: Trainer, *phases: Phase) -> Trainer:
        trainer = trainer.copy()
        for phase in phases:
            trainer.run_phase(phase)
        return trainer

    @cached_property
    def after_forward(self) -> Trainer:
        phases = () if self.is_manual else (Phase.ZERO_GRAD, Phase.FORWARD)
        return self._run_on_copy(self.start, *phases)

    @cached_property
    def before_update(self) -> Trainer:
        """The trainer with the step's gradients, and the old weights and optimizer state."""
        phases = () if self.is_manual else (Phase.ZERO_GRAD, Phase.FORWARD, Phase.BACKWARD)
        return self._run_on_copy(self.start, *phases)

    @cached_property
    def after_update(self) -> Trainer:
        return self._run_on_copy(self.before_update, Phase.UPDATE)

    @cached_property
    def trace(self) -> Trace:
        return self.before_update.trace_step()

    def during(self, phase: Phase) -> Trainer:
        """Return the trainer as it is at the end of a phase."""
        if phase is Phase.FORWARD:
            return self.after_forward
        return self.before_update if phase is Phase.BACKWARD else self.after_update


class StepCursor:
    """The current stop in a recorded step.

    Moving it recomputes nothing, so it can go either way.
    """

    def __init__(self, recorded: RecordedStep, index: int) -> None:
        self.recorded, self.stops = recorded, list_stops(recorded.plan)
        self.index = index % len(self.stops)
        self._indices = {stop: i for i, stop in enumerate(self.stops)}

    @property
    def stop(self) -> NodeStop:
        return self.stops[self.index]

    def has_reached(self, phase: Phase, path: NodePath) -> bool:
        return self._indices.get(NodeStop(phase, path), len(self.stops)) <= self.index

    def trainer_at(self, path: NodePath) -> Trainer:
        """Return the trainer as of the last phase in which the cursor has reached a layer."""
        phases = (x for x in (Phase.UPDATE, Phase.BACKWARD) if self.has_reached(x, path))
        return self.recorded.during(next(phases, Phase.FORWARD))
