"""The base classes of probes, what they read, and the passes through the network they share."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import ClassVar, Generic, Protocol, TypeVar
from weakref import ref

import engine
from engine import Tensor
from playground.data.readers.predictions import NewSamples
from playground.data.source import INPUT_FIELD, Source
from playground.errors import UserError
from playground.experiments.fix_trials import FixTrials
from playground.experiments.landscape import Landscape
from playground.experiments.lr_range import LRRangeTest
from playground.experiments.sweeps.sweep import Sweep
from playground.model.optimizers import Optimizer
from playground.model.planning.plan import Plan
from playground.model.planning.planned import OutputPort, ParameterSpec
from playground.training import prediction
from playground.training.batches import Batch, batch_size
from playground.training.metrics.history import History
from playground.training.network import inspection_noise
from playground.training.records import InputFile, UserSample
from playground.training.replay.session import Session
from playground.training.runtime import ForwardMode
from playground.training.tracing import Trace
from playground.training.trainer import Trainer
from playground.training.weights import GRADIENT, UPDATE, WEIGHT, ParameterSlot

R_co = TypeVar("R_co", covariant=True)

SampleChoice = int | UserSample
"""The sample to trace: one of the test set, by its index, or one of the user's own."""


class ProbeSource(Protocol):
    """What both a trainer and a watched script can show of a run at one step."""

    @property
    def plan(self) -> Plan: ...
    @property
    def step(self) -> int: ...
    @property
    def history(self) -> History: ...

    @property
    def activations(self) -> Mapping[OutputPort, Tensor]:
        """The outputs of nodes for some training samples, in running order."""

    @property
    def activation_gradients(self) -> Mapping[OutputPort, Tensor]:
        """The loss's gradient with respect to those of the `activations` that have one."""

    @property
    def activation_step(self) -> int:
        """The step that those are of. A script keeps them only as often as it can afford."""

    def slot(self, spec: ParameterSpec) -> ParameterSlot | None:
        """Find a parameter, with its gradient, its last update and its optimizer state."""


@dataclass(frozen=True)
class Probe(Generic[R_co]):
    """A query about a run. The window sends the probes of its visible views to the worker."""

    runs_network: ClassVar[bool] = True
    """Whether the probe needs the network, and so has no result while the graph is unfinished."""
    time_weight: ClassVar[float] = 1
    """This probe's part of the time that probes get, relative to the others'."""

    def cache_key(self, context: "ProbeContext") -> object:
        """Return a value that changes whenever training changes the result."""
        return context.step

    def compute(self, context: "ProbeContext") -> R_co | None:
        """Compute the result, or None if the probe does not apply, as when its layer has gone."""
        raise NotImplementedError


@dataclass(frozen=True)
class SourceProbe(Probe[R_co]):
    """A probe that needs no trainer, and so applies to a watched script too."""

    reads_activations: ClassVar[bool] = False

    def compute(self, context: ProbeSource) -> R_co | None:
        raise NotImplementedError


@dataclass(frozen=True)
class TracedSample:
    """The trace of one sample, in evaluation mode."""

    trace: Trace
    index: int | None
    """The index in the test set. A user's sample has None, and its predicted class as target."""
    notes: tuple[str, ...] = ()


class ProbeContext:
    """A trainer as a `ProbeSource`, and more. Each pass is made once, for all probes."""

    def __init__(
        self,
        trainer: Trainer,
        session: Session | None = None,
        experiment: FixTrials | LRRangeTest | None = None,
        sweep: Sweep | None = None,
        landscape: Landscape | None = None,
    ) -> None:
        self.trainer, self.plan = trainer, trainer.plan
        self.session, self.experiment = session, experiment
        self.sweep, self.landscape = sweep, landscape
        self.cursor = session.cursor if session else None
        self._traced: dict[SampleChoice, TracedSample] = {}

    @property
    def step(self) -> int:
        return self.trainer.position.step

    @property
    def activation_step(self) -> int:
        return self.step

    @property
    def history(self) -> History:
        return self.trainer.monitor.history

    @property
    def activations(self) -> Mapping[OutputPort, Tensor]:
        return self.batch_trace.outputs

    @property
    def activation_gradients(self) -> Mapping[OutputPort, Tensor]:
        return self.batch_trace.gradients.outputs

    def slot(self, spec: ParameterSpec) -> ParameterSlot | None:
        """Find a parameter's slot. When stepping, it lacks what the cursor has not yet reached."""
        trainer = self.cursor.trainer_for(spec) if self.cursor else self.trainer
        slot = trainer.context.store.find(spec)
        if slot and not (self.step or self.cursor or trainer.phase):
            return ParameterSlot(slot.parameter)  # Given weights have an update of 0 as their mark.
        return slot

    @cached_property
    def batch_trace(self) -> Trace:
        """The trace of a fixed batch of training samples, as in training but without dropout."""
        batch = self.trainer.data.train_sample(self.plan.trace_batch_size)
        return Trace(self.trainer.runtime, batch, ForwardMode.TRAIN_NO_DROPOUT)

    def trace_sample(self, choice: SampleChoice) -> TracedSample:
        """Trace one sample. An unreadable one gives the first test sample, and a note on why."""
        if choice not in self._traced:
            self._traced[choice] = self._trace_sample(choice)
        return self._traced[choice]

    def _trace_sample(self, choice: SampleChoice) -> TracedSample:
        trainer, runtime, data = self.trainer, self.trainer.runtime, self.plan.data
        if isinstance(choice, int):
            index = choice % data.test_size
            batch = trainer.data.test([index])
            key = inspection_noise(self.plan.document.training.seed, index)
            return TracedSample(Trace(runtime, batch, ForwardMode.EVAL, key=key), index)
        source = self.plan.document.data
        samples = _read_sample(ref(trainer), source, choice, _modified_time(choice))
        if isinstance(samples, str):
            return TracedSample(self.trace_sample(0).trace, 0, (samples,))
        # Any other fields are those of the first test sample.
        batch = {**trainer.data.test([0]), INPUT_FIELD: engine.tensor(data.prepare(samples.x))}
        if (head := self.plan.head) and not head.reconstructs:
            batch[head.field] = engine.zeros_like(batch[head.field])
            if head.is_classification:
                batch[head.field] = runtime.predicted_class(self.predict(batch)).cpu()
        return TracedSample(Trace(runtime, batch, ForwardMode.EVAL), None, samples.notes)

    def batches(self, samples: Batch) -> Iterator[Batch]:
        """Split many samples into batches that take no more memory than training does."""
        size = self.plan.inspection_batch_size
        for start in range(0, batch_size(samples), size):
            yield {name: values[start : start + size] for name, values in samples.items()}

    def predict(self, samples: Batch) -> Tensor:
        """Compute the main head's output for many samples, in evaluation mode."""
        return engine.cat([self.trainer.runtime.head_output(x) for x in self.batches(samples)])


def parameter_tensors(source: ProbeSource, spec: ParameterSpec) -> dict[str, Tensor]:
    if (slot := source.slot(spec)) is None:
        return {}
    if isinstance(source, ProbeContext):
        return tensors_in_use(slot, source.plan.optimizer_for(spec))
    return slot.tensors()  # A script's optimizer may be one that no plan can name.


def tensors_in_use(slot: ParameterSlot, optimizer: Optimizer) -> dict[str, Tensor]:
    """List a slot's tensors, without state left by earlier settings, such as an unused momentum."""
    used = WEIGHT, GRADIENT, UPDATE, *optimizer.buffers
    return {name: values for name, values in slot.tensors().items() if name in used}


@lru_cache(maxsize=1)
def _read_sample(
    trainer: ref[Trainer], source: Source, sample: UserSample, modified_time: int
) -> NewSamples | str:
    """Read a user's sample, or say why not. It is cached, because every frame asks for it."""
    try:
        return prediction.inputs_for(trainer(), sample)  # type: ignore[arg-type]
    except UserError as error:
        return str(error)


def _modified_time(sample: UserSample) -> int:
    """Return when a sample's file last changed, so that the cache notices a new version."""
    with suppress(OSError):
        if isinstance(sample, InputFile):
            return sample.path.stat().st_mtime_ns
    return 0
