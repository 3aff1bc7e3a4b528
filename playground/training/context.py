"""The state that a trainer shares with its evaluator and its monitor."""

from dataclasses import dataclass, field
from functools import cached_property

from playground.model.document import NodePath
from playground.model.planning.plan import Plan
from playground.training import batches
from playground.training.deferred import DeferredScalars
from playground.training.records import Scores
from playground.training.runtime import Runtime
from playground.training.state import Position, RunState
from playground.training.weights import WeightStore


@dataclass
class LatestValues:
    """The last measurements that have been read from the device."""

    loss: float | None = None
    """The weighted sum of the losses that the step has computed so far."""
    losses: dict[NodePath, float] = field(default_factory=dict)
    """Each of those on its own, without its weight."""
    scores: Scores | None = None
    divergence: tuple[int, float] | None = None
    """The step and value of the first loss that was not finite, until the trainer raises it."""


class RunContext:
    """A run's plan, device, position, weights and data.

    It refers to none of the objects that share it, so the callbacks in `deferred` hold only
    `latest` and the history. With no reference cycle, a trainer's memory is freed as soon as the
    trainer is dropped.
    """

    def __init__(self, plan: Plan, device: str) -> None:
        self.plan, self.device, self.latest = plan, device, LatestValues()
        self.restore(RunState())

    def restore(self, state: RunState) -> None:
        self.position, self.store = state.position, WeightStore(state)
        self.deferred = DeferredScalars()

    def set_plan(self, plan: Plan) -> None:
        if plan.document.data != self.plan.document.data:
            vars(self).pop("data", None)
        self.plan = plan

    @cached_property
    def data(self) -> batches.BatchLoader:
        """The data set. It loads on first use, so a project whose images have moved still opens."""
        return batches.load(self.plan.document.data)

    @cached_property
    def runtime(self) -> Runtime:
        """The network, and its optimizers. An unfinished graph raises a `UserError`."""
        return Runtime(self.plan, self.store, self.device)

    @property
    def is_untrained(self) -> bool:
        """Whether every weight is as the seed made it."""
        return not (self.position.step or any(x.is_trained for x in self.runtime.slots.values()))

    def rebuild(self) -> None:
        """Build the runtime again, after a change of plan, weights or device."""
        vars(self).pop("runtime", None)
        if self.position.offset >= self.plan.data.train_size:
            self.position = Position(self.position.step, self.position.epoch + 1)
        if self.plan.program is None:
            self.store.drop_untrained()
        else:
            self.runtime = Runtime(self.plan, self.store, self.device)
