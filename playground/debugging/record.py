"""One training step, kept whole: before and after, and all that passed through every node."""

from dataclasses import dataclass
from functools import cached_property

from playground.model.document import Path
from playground.model.plan import Network, Plan
from playground.training.log import Moment
from playground.training.tracing import Trace
from playground.training.trainer import Trainer
from playground.training.views import Phase


@dataclass(frozen=True)
class Stop:
    """A node in one phase of a step."""

    phase: Phase
    path: Path


def stops(plan: Plan) -> list[Stop]:
    """Forward through every layer, back again, and then through the updates. Blocks are entered."""

    def layers(network: Network) -> list[Path]:
        inside = ([x for body in step.bodies for x in layers(body)] for step in network.steps)
        pairs = zip(network.steps, inside, strict=True)
        return [path for step, inner in pairs for path in (inner if step.bodies else [step.path])]

    program = plan.finished()
    forward = [program.network.input.path, *layers(program.network), program.loss.path]
    backward = [path for path in forward[:0:-1] if plan.steps[path].output.dtype != "int64"]
    learning = dict.fromkeys(spec.path for spec in plan.parameters if not spec.frozen)
    phases = (Phase.FORWARD, forward), (Phase.BACKWARD, backward), (Phase.UPDATE, learning)
    return [Stop(phase, path) for phase, paths in phases for path in paths]


class Record:
    """The step that starts at a moment. It is made with copies, so the run is left as it is.

    If it is `by_hand`, the gradients are those that phases run by hand have left.
    """

    def __init__(self, start: Trainer, moment: Moment, *, by_hand: bool) -> None:
        self.plan, self.moment, self.by_hand = start.plan, moment, by_hand
        self.plan.finished()
        self.start = start

    def _after(self, trainer: Trainer, *phases: Phase) -> Trainer:
        trainer = trainer.copy()
        for phase in phases:
            trainer.run(phase)
        return trainer

    @cached_property
    def forwarded(self) -> Trainer:
        phases = () if self.by_hand else (Phase.ZERO_GRAD, Phase.FORWARD)
        return self._after(self.start, *phases)

    @cached_property
    def before(self) -> Trainer:
        """With the step's gradients, and the weights and optimizer state that they meet."""
        phases = () if self.by_hand else (Phase.ZERO_GRAD, Phase.FORWARD, Phase.BACKWARD)
        return self._after(self.start, *phases)

    @cached_property
    def after(self) -> Trainer:
        return self._after(self.before, Phase.UPDATE)

    @cached_property
    def trace(self) -> Trace:
        return self.before.trace_step()

    def during(self, phase: Phase) -> Trainer:
        if phase is Phase.FORWARD:
            return self.forwarded
        return self.before if phase is Phase.BACKWARD else self.after


class Walk:
    """A cursor over a record. Moving it computes nothing anew, so it goes either way."""

    def __init__(self, record: Record, at: int) -> None:
        self.record, self.stops = record, stops(record.plan)
        self.at = at % len(self.stops)
        self._places = {stop: place for place, stop in enumerate(self.stops)}

    @property
    def stop(self) -> Stop:
        return self.stops[self.at]

    def reached(self, phase: Phase, path: Path) -> bool:
        return self._places.get(Stop(phase, path), len(self.stops)) <= self.at

    def trainer_at(self, path: Path) -> Trainer:
        """As far as the walk has got with one layer, whose gradient or update may be to come."""
        phases = (x for x in (Phase.UPDATE, Phase.BACKWARD) if self.reached(x, path))
        return self.record.during(next(phases, Phase.FORWARD))
