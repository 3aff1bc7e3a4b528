"""What a probe is, and the passes through the network that probes share."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import ClassVar, Generic, TypeVar
from weakref import ref

import engine
from engine import Tensor
from playground.data.readers.predictions import NewSamples
from playground.data.source import Source
from playground.errors import UserError
from playground.experiments.trials import FixTrials, LRRangeTest
from playground.model.planning.plan import ParameterSpec, Plan
from playground.training import prediction
from playground.training.records import InputFile, UserSample
from playground.training.replay.session import Session
from playground.training.runtime import ForwardMode
from playground.training.tracing import Trace
from playground.training.trainer import Trainer
from playground.training.weights import GRADIENT, UPDATE, WEIGHT, ParameterSlot

R_co = TypeVar("R_co", covariant=True)

SampleChoice = int | UserSample
"""The sample to follow: one of the test set, by its number from 0, or one of the user's own."""


@dataclass(frozen=True)
class Probe(Generic[R_co]):
    """A question about a run. The window sends those of its visible views to the worker."""

    runs_network: ClassVar[bool] = True
    """If so, it has no answer while the graph is unfinished."""
    time_weight: ClassVar[float] = 1
    """Its part of the time that probes get, against the others'."""

    def cache_key(self, scene: "ProbeContext") -> object:
        """Until a command comes, the answer changes only when this does."""
        return scene.trainer.position.step

    def compute(self, scene: "ProbeContext") -> R_co | None:
        """None if it does not apply, as when its layer has gone."""
        raise NotImplementedError


@dataclass(frozen=True)
class TracedSample:
    """One sample's passes, as in testing."""

    trace: Trace
    index: int | None
    """None for a sample of the user's own. It is taken to be of the class that was predicted."""
    notes: tuple[str, ...] = ()


class ProbeContext:
    """One moment of a run. Each pass is made once, however many probes use it."""

    def __init__(
        self,
        trainer: Trainer,
        session: Session | None = None,
        experiment: FixTrials | LRRangeTest | None = None,
    ) -> None:
        self.trainer, self.plan = trainer, trainer.plan
        self.session, self.experiment = session, experiment
        self.cursor = session.cursor if session else None
        self._followed: dict[SampleChoice, TracedSample] = {}

    def slot(self, spec: ParameterSpec) -> ParameterSlot | None:
        """In a walk, it has no gradient or update that the walk has yet to reach."""
        return (
            self.cursor.trainer_at(spec.path) if self.cursor else self.trainer
        ).context.store.find(spec)

    def tensors(self, spec: ParameterSpec) -> dict[str, Tensor]:
        slot = self.slot(spec)
        return tensors_in_use(slot, self.plan) if slot else {}

    @cached_property
    def batch_trace(self) -> Trace:
        """The passes of a fixed batch of training samples, as in training but without dropout."""
        x, y = self.trainer.data.train_sample(self.plan.statistics_batch_size)
        return Trace(self.trainer.runtime, x, y, ForwardMode.TRAIN_NO_DROPOUT)

    def trace_sample(self, pick: SampleChoice) -> TracedSample:
        """Where the user's own sample cannot be read, the first test sample, and a note of why."""
        if pick not in self._followed:
            self._followed[pick] = self._follow(pick)
        return self._followed[pick]

    def _follow(self, pick: SampleChoice) -> TracedSample:
        trainer, ready, data = self.trainer, self.trainer.runtime, self.plan.data
        if isinstance(pick, int):
            index = pick % data.test_size
            return TracedSample(Trace(ready, *trainer.data.test([index]), ForwardMode.EVAL), index)
        found = _inputs(ref(trainer), self.plan.document.data, pick, _written_at(pick))
        if isinstance(found, str):
            return TracedSample(self.trace_sample(0).trace, 0, (found,))
        x, y = engine.tensor(data.prepare(found.x)), engine.zeros(1, *data.target_shape)
        if self.plan.is_classification:
            with ready.inspecting() as net:
                y = ready.predicted_class(net(x.to(ready.device))).cpu()
        return TracedSample(Trace(ready, x, y, ForwardMode.EVAL), None, found.notes)

    def batches(self, x: Tensor) -> Iterator[tuple[slice, Tensor]]:
        """Many samples, on the run's device, in parts that take no more memory than training."""
        for start in range(0, len(x), self.plan.inspection_batch_size):
            rows = slice(start, start + self.plan.inspection_batch_size)
            yield rows, x[rows].to(self.trainer.device)


def tensors_in_use(slot: ParameterSlot, plan: Plan) -> dict[str, Tensor]:
    """A slot keeps state that earlier settings left, such as a velocity once momentum is 0."""
    used = WEIGHT, GRADIENT, UPDATE, *plan.document.optimizer.buffers
    return {name: values for name, values in slot.tensors().items() if name in used}


@lru_cache(maxsize=1)
def _inputs(
    trainer: ref[Trainer], source: Source, query: UserSample, written_at: int
) -> NewSamples | str:
    """The sample, or why there is none. Every frame asks for the same, and it may be a file."""
    try:
        return prediction.inputs_for(trainer(), query)  # type: ignore[arg-type]
    except UserError as error:
        return str(error)


def _written_at(query: UserSample) -> int:
    """Tells a file that was saved again from the one that is remembered."""
    with suppress(OSError):
        if isinstance(query, InputFile):
            return query.path.stat().st_mtime_ns
    return 0
