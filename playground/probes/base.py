"""What a probe is, and the passes through the network that probes share."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import ClassVar, Generic, TypeVar
from weakref import ref

import engine
from engine import Tensor
from playground.data.readers.answers import Inputs
from playground.data.source import Source
from playground.debugging.experiments import RangeTest, Trials
from playground.debugging.session import Session
from playground.errors import UserError
from playground.model.plan import ParameterSpec, Plan
from playground.training import prediction
from playground.training.machinery import Mode
from playground.training.tracing import Trace
from playground.training.trainer import Trainer
from playground.training.views import NewFile, Query
from playground.training.weights import GRADIENT, UPDATE, WEIGHT, Slot

R_co = TypeVar("R_co", covariant=True)

Pick = int | Query
"""The sample to follow: one of the test set, by its number from 0, or one of the user's own."""


@dataclass(frozen=True)
class Probe(Generic[R_co]):
    """A question about a run. The window sends those of its visible views to the worker."""

    runs_network: ClassVar[bool] = True
    """If so, it has no answer while the graph is unfinished."""
    claim: ClassVar[float] = 1
    """Its part of the time that probes get, against the others'."""

    def stamp(self, scene: "Scene") -> object:
        """Until a command comes, the answer changes only when this does."""
        return scene.trainer.position.step

    def take(self, scene: "Scene") -> R_co | None:
        """None if it does not apply, as when its layer has gone."""
        raise NotImplementedError


@dataclass(frozen=True)
class Followed:
    """One sample's passes, as in testing."""

    trace: Trace
    index: int | None
    """None for a sample of the user's own. It is taken to be of the class that was predicted."""
    notes: tuple[str, ...] = ()


class Scene:
    """One moment of a run. Each pass is made once, however many probes use it."""

    def __init__(
        self,
        trainer: Trainer,
        session: Session | None = None,
        experiment: Trials | RangeTest | None = None,
    ) -> None:
        self.trainer, self.plan = trainer, trainer.plan
        self.session, self.experiment = session, experiment
        self.walk = session.walk if session else None
        self._followed: dict[Pick, Followed] = {}

    def slot(self, spec: ParameterSpec) -> Slot | None:
        """In a walk, it has no gradient or update that the walk has yet to reach."""
        return (self.walk.trainer_at(spec.path) if self.walk else self.trainer).store.find(spec)

    def parts(self, spec: ParameterSpec) -> dict[str, Tensor]:
        slot = self.slot(spec)
        return parts_in_use(slot, self.plan) if slot else {}

    @cached_property
    def survey(self) -> Trace:
        """The passes of a fixed batch of training samples, as in training but without dropout."""
        x, y = self.trainer.data.survey(self.plan.survey_size)
        return Trace(self.trainer.ready, x, y, Mode.STEADY)

    def follow(self, pick: Pick) -> Followed:
        """Where the user's own sample cannot be read, the first test sample, and a note of why."""
        if pick not in self._followed:
            self._followed[pick] = self._follow(pick)
        return self._followed[pick]

    def _follow(self, pick: Pick) -> Followed:
        trainer, ready, data = self.trainer, self.trainer.ready, self.plan.data
        if isinstance(pick, int):
            index = pick % data.test_size
            return Followed(Trace(ready, *trainer.data.test([index]), Mode.TESTING), index)
        found = _inputs(ref(trainer), self.plan.document.data, pick, _written_at(pick))
        if isinstance(found, str):
            return Followed(self.follow(0).trace, 0, (found,))
        x, y = engine.tensor(data.prepare(found.x)), engine.zeros(1, *data.target_shape)
        if self.plan.classifies:
            with ready.looking() as net:
                y = ready.choose(net(x.to(ready.device))).cpu()
        return Followed(Trace(ready, x, y, Mode.TESTING), None, found.notes)

    def batches(self, x: Tensor) -> Iterator[tuple[slice, Tensor]]:
        """Many samples, on the run's device, in parts that take no more memory than training."""
        for start in range(0, len(x), self.plan.looking_batch):
            rows = slice(start, start + self.plan.looking_batch)
            yield rows, x[rows].to(self.trainer.device)


def parts_in_use(slot: Slot, plan: Plan) -> dict[str, Tensor]:
    """A slot keeps state that earlier settings left, such as a velocity once momentum is 0."""
    used = WEIGHT, GRADIENT, UPDATE, *plan.document.optimizer.buffers
    return {name: values for name, values in slot.parts().items() if name in used}


@lru_cache(maxsize=1)
def _inputs(trainer: ref[Trainer], source: Source, query: Query, written_at: int) -> Inputs | str:
    """The sample, or why there is none. Every frame asks for the same, and it may be a file."""
    try:
        return prediction.inputs_for(trainer(), query)  # type: ignore[arg-type]
    except UserError as error:
        return str(error)


def _written_at(query: Query) -> int:
    """Tells a file that was saved again from the one that is remembered."""
    with suppress(OSError):
        if isinstance(query, NewFile):
            return query.path.stat().st_mtime_ns
    return 0
