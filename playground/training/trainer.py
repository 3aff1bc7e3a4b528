"""One run of one document. The window, the command line and the tests all drive this class."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from numpy.typing import NDArray

import engine
from engine import Tensor
from playground.errors import UserError
from playground.model.document import Document
from playground.model.planning.plan import Plan
from playground.model.planning.planner import make_plan
from playground.training import batches, changes, devices
from playground.training.deferred import DeferredScalars
from playground.training.devices import CPU
from playground.training.diagnostics import health
from playground.training.metrics import history, measurements, scoring
from playground.training.metrics.history import History, Pin
from playground.training.network import OutputRecorder, seed_dropout
from playground.training.records import Phase, Scores
from playground.training.replay.log import MAX_WEIGHT
from playground.training.runtime import ForwardMode, Runtime
from playground.training.state import Arrays, Position, RunState
from playground.training.tracing import Trace
from playground.training.weights import WeightStore, require_matching_weights, to_numpy
from playground.training.work import Work, run_to_end

_NEW_RUN = RunState()


class DivergenceError(UserError):
    def __init__(self, step: int, message: str) -> None:
        """The weights of `step` gave a loss that is not finite."""
        super().__init__(message)
        self.step = step


class Trainer:
    """A step is four phases, each of which can run alone: zero_grad, forward, backward, update."""

    def __init__(
        self,
        document: Document | Plan,
        state: RunState = _NEW_RUN,
        device: str = CPU,
        *,
        recording: bool = True,
    ) -> None:
        """One that only does steps again need not be `recording` them in its history."""
        self.device = devices.require(device)
        self.plan = document if isinstance(document, Plan) else make_plan(document)
        self._recording = recording
        self._diagnosis: tuple[int, tuple[health.Finding, ...]] | None = None
        self._restore(state)

    @cached_property
    def data(self) -> batches.BatchLoader:
        """Loaded on first use, so that a project whose images have moved still opens whole."""
        return batches.load(self.plan.document.data)

    def _restore(self, state: RunState) -> None:
        self.position, self.phase, self.loss = state.position, state.phase, state.loss
        self.history, self.store = History(state.history, state.spreads), WeightStore(state)
        self._readings = DeferredScalars()
        self._rebuild()
        self._forwarded = state.forwarded

    def reset(self) -> None:
        self.begin(self.plan, _NEW_RUN)

    def copy(self) -> "Trainer":
        """One that can go on by itself. It shows this one's history, and adds nothing to it."""
        twin = Trainer(self.plan, self.state(with_history=False), self.device, recording=False)
        twin.history = self.history
        return twin

    def adopt(self, past: History) -> None:
        """Take this as the history so far, and record from here on."""
        self.flush()
        self.history, self._recording, self._diagnosis = past, True, None
        self._unscored = not len(past[history.TEST_LOSS].table)

    def state(self, *, with_history: bool = True) -> RunState:
        self.flush()
        tables, spreads = self.history.tables() if with_history else ({}, {})
        return replace(
            self.store.to_state(self.plan), position=self.position, history=tables, spreads=spreads,
            phase=self.phase, loss=self.loss, forwarded=self._forwarded,
        )  # fmt: skip

    def begin(self, plan: Plan, state: RunState) -> None:
        """Forget everything but the pins."""
        pins = self.history.pinned
        self._use(plan)
        self._restore(state)
        self.history.set_pins(pins)

    def _use(self, plan: Plan) -> None:
        if plan.document.data != self.plan.document.data:
            vars(self).pop("data", None)
        self.plan, self._diagnosis = plan, None

    def is_changed_by(self, plan: Plan) -> bool:
        return changes.training_signature(plan) != changes.training_signature(self.plan)

    def set_document(self, document: Document) -> None:
        self.set_plan(make_plan(document))

    def set_plan(self, plan: Plan) -> None:
        """Carry on with an edited document, keeping the history and every weight that fits."""
        before, document = self.plan, plan.document
        self._use(plan)
        if document.training.seed != before.document.training.seed and not self.position.step:
            self.reset()
        elif self.is_changed_by(before):
            self.flush()
            if changes.loss_signature(plan) != changes.loss_signature(before):
                self._forget_losses()
            moves = changes.moved_parameters(before, self.plan)
            self.store.rename({old.key: new.key for old, new in moves})
            for old, new in moves:
                self.history.copy_series(old, new)
            if document.optimizer.kind != before.document.optimizer.kind:
                self.store.clear_optimizer_state()
            self._rebuild()

    def set_weight(self, element: Pin, value: float) -> None:
        slot = next((x for spec, x in self.runtime.slots.items() if element.is_in(spec)), None)
        if slot is None:
            raise UserError("The network no longer has that weight.")
        if not abs(value) <= MAX_WEIGHT:
            raise UserError(f"A weight must be a finite number, and no larger than {MAX_WEIGHT:g}.")
        slot.set(element.index, value)
        self._rebuild()
        self._forget_losses()

    def load_weights(self, weights: Arrays) -> None:
        """Take a whole `state_dict`, or if it does not fit, none of it."""
        ready = self.runtime
        require_matching_weights(self.plan, weights)
        for slot in ready.slots.values():
            slot.mark_trained()
        ready.net.load_state_dict({name: engine.tensor(each) for name, each in weights.items()})
        self.store.clear_optimizer_state()
        self._rebuild()
        self._forget_losses()

    def _forget_losses(self) -> None:
        self.loss = None
        if self._recording:
            self.history.reset_best(self.position.step)

    def set_device(self, device: str) -> None:
        """Carry on elsewhere, with the same weights, optimizer state and history."""
        device = devices.require(device)
        self.flush()
        try:
            self.store.move(device)
        except MemoryError:
            self.store.move(self.device)
            raise UserError(devices.out_of_memory_message(device)) from None
        self.device, forwarded = device, self._forwarded
        self._rebuild()
        self._forwarded = forwarded
        engine.cuda.empty_cache()

    def _rebuild(self) -> None:
        self.flush()
        self._divergence: DivergenceError | None = None
        self._diagnosis = None
        self._machinery: Runtime | None = None
        self._graph: Tensor | None = None
        """The loss of a forward pass that no backward pass has used up."""
        self._forwarded = False
        """Whether there was such a pass. After a restore, its graph has to be made again."""
        self.scores: Scores | None = None
        self._unscored = not self.position.step
        if self._unscored:
            for name in history.SCORE_KEYS:
                self.history.pop(name, None)
        if self.position.offset >= self.plan.data.train_size:
            self.position = Position(self.position.step, self.position.epoch + 1)
        if self.plan.program is None:
            self.store.drop_untrained()
        else:
            self._machinery = Runtime(self.plan, self.store, self.device)

    @property
    def runtime(self) -> Runtime:
        if self._machinery is None:  # The graph is unfinished, or building it ran out of memory.
            self._machinery = Runtime(self.plan, self.store, self.device)
        return self._machinery

    # The four phases

    def zero_grad(self) -> None:
        self.runtime.optimizer.zero_grad()
        self.phase = Phase.ZERO_GRAD

    def forward(self, recorder: OutputRecorder | None = None) -> None:
        ready = self.runtime
        self._graph, self._forwarded = None, False
        if self._unscored and self._recording:  # Before the pass moves the running statistics.
            self._record_scores()
            self._unscored = False
        loss = self._batch_loss(ready, recorder)
        self._graph, self._forwarded, self.phase = ready.objective(loss), True, Phase.FORWARD
        self._readings.read(partial(self._note_loss, self.position.step), loss)

    def batch(self) -> tuple[Tensor, Tensor]:
        """That of the coming step. It leaves the random numbers ready for that step's dropout."""
        seed_dropout(self.plan.document.training.seed, self.position.step)
        x, y = self.data.batch_at(self.position, self.plan.document.training)
        return x.to(self.device), y.to(self.device)

    def _batch_loss(self, ready: Runtime, recorder: OutputRecorder | None = None) -> Tensor:
        x, y = self.batch()
        return ready.loss(ready.net(x, recorder), ready.target(x, y))

    def _note_loss(self, step: int, loss: float) -> None:
        self.loss = loss
        if not (math.isfinite(loss) or self._divergence):
            self._divergence = DivergenceError(
                step,
                f"Training has diverged: the loss is {loss} after step {step:,}. "
                "Choose a lower rate, and Reset to start again.",
            )

    def backward(self) -> None:
        """Add this batch's gradient to `.grad`. It runs the forward pass first if need be."""
        if not self._forwarded:
            self.forward()
        elif self._graph is None:
            with self.runtime.inspecting(ForwardMode.TRAIN, gradients=True):
                self._graph = self.runtime.objective(self._batch_loss(self.runtime))
        objective, self._graph, self._forwarded = self._graph, None, False
        assert objective is not None
        objective.backward()
        self.phase = Phase.BACKWARD

    def update(self, lr: float | None = None) -> None:
        """Apply the gradients as they are, and move on to the next batch."""
        ready = self.runtime
        if all(slot.parameter.grad is None for slot in ready.trainable.values()):
            raise UserError("There is no gradient to apply yet. Run Backward first.")
        if self.phase is Phase.UPDATE:
            self.forward()  # The loss in the history is always that of the step's own batch.
        ready.update(self.plan.lr_at(self.position.step) if lr is None else lr)
        training, count = self.plan.document.training, self.plan.data.train_size
        self.position = batches.next_position(self.position, training, count)
        self._graph, self._forwarded, self.phase = None, False, Phase.UPDATE
        if self._recording:
            self._record(ready)

    def run_phase(self, phase: Phase) -> None:
        getattr(self, phase.name.lower())()
        if phase is not Phase.UPDATE and self.runtime.buffers:  # They move in a forward pass.
            self.flush()
            self.scores = None

    def step(self, recorder: OutputRecorder | None = None, lr: float | None = None) -> None:
        """All four phases. On a GPU it waits for nothing, so it hears of divergence later."""
        if self._readings.is_full:
            self.flush()
        with self._keeping_buffers():
            self.zero_grad()
            self.forward(recorder)
            self._raise_divergence()
            self.backward()
            self.update(lr)

    @contextmanager
    def _keeping_buffers(self) -> Iterator[None]:
        """A step that fails must not count in the running statistics."""
        step, buffers = self.position.step, self.runtime.buffers
        saved = [buffer.clone() for buffer in buffers]
        try:
            yield
        except BaseException:
            if self.position.step == step:
                for buffer, before in zip(buffers, saved, strict=True):
                    buffer.copy_(before)
            raise

    def flush(self) -> None:
        """Bring `loss`, `scores` and `history` up to date with what a GPU has measured."""
        self._readings.flush()

    def _raise_divergence(self) -> None:
        error, self._divergence = self._divergence, None
        if error and self._recording:
            raise error

    def require_finite(self) -> None:
        """Raise what the next step would, without taking it."""
        self.flush()
        if self.position.step and not self._divergence:
            with self.runtime.inspecting(ForwardMode.TRAIN):
                loss = self._batch_loss(self.runtime).item()
            if not math.isfinite(loss):
                self._note_loss(self.position.step, loss)
        self._raise_divergence()

    def steps_for(self, epochs: int) -> int:
        return epochs * self.plan.steps_per_epoch

    # Measuring. What is recorded depends on the run alone, never on who is looking.

    def _record(self, ready: Runtime) -> None:
        step, losses = self.position.step, self.history[history.TRAIN_LOSS]
        # A run can blow up between two scheduled steps, and those are the steps to see.
        leapt = self.device == CPU and (self.loss or 0) > 10 * (losses.recent_mean(100) or math.inf)
        self._readings.call_after(partial(self._record_loss, step))
        if measurements.norms_are_due(step) or leapt:
            measurements.record_norms(self.history, ready, self._readings, step)
        measurements.record_pins(self.history, ready.slots, self._readings, step)
        if step == measurements.last_health_check(step):
            x = self.data.train_sample(self.plan.statistics_batch_size)[0]
            measurements.record_health(self.history, ready, x, self._readings, step)
        if measurements.scores_are_due(self.plan, step):
            self._record_scores()

    def _record_loss(self, step: int) -> None:
        if self.loss is not None:
            self.history[history.TRAIN_LOSS].append(step, self.loss)

    def _record_scores(self) -> None:
        def record() -> None:
            assert self.scores is not None
            measurements.record_scores(self.history, self.scores)

        self._score()
        self._readings.call_after(record)

    def train_loss(self, after: int = 0) -> float | None:
        """The mean loss of the last epoch's worth of batches, of up to 100 that follow a step."""
        self.flush()
        return self.history[history.TRAIN_LOSS].recent_mean(min(100, self.steps_for(1)), after)

    @property
    def findings(self) -> tuple[health.Finding, ...]:
        """What was wrong at the last checkup."""
        step = measurements.last_health_check(self.position.step)
        if self._diagnosis is None or self._diagnosis[0] != step:
            self.flush()
            self._diagnosis = step, health.diagnose(self.plan, self.history, step)
        return self._diagnosis[1]

    def trace_step(self) -> Trace:
        """The passes that the coming step will make, with the same batch and dropout."""
        return Trace(self.runtime, *self.batch(), ForwardMode.TRAIN)

    def evaluate(self) -> Scores:
        """The scores of the present weights on the whole test set."""
        return run_to_end(self.evaluating())

    def evaluating(self) -> Work[Scores]:
        """`evaluate`, a batch at a time. It must be dropped if the trainer changes meanwhile."""
        if self.estimate().sample_size:
            yield from self._scoring(whole=True)
        return self.estimate()

    def estimate(self) -> Scores:
        """The scores of the present weights, on a sample if the test set is large."""
        self._score()
        self.flush()
        assert self.scores is not None
        return self.scores

    def _score(self) -> None:
        if self.scores is None or self.scores.step != self.position.step:
            run_to_end(self._scoring(whole=False))

    def _scoring(self, *, whole: bool) -> Work[None]:
        step, plan, data = self.position.step, self.plan, self.data
        count = plan.data.test_size if whole else scoring.sample_size(plan.data)

        def keep(*totals: float) -> None:
            self.scores = scoring.scores(plan, data, count, step, *totals)

        totals = yield from scoring.measure(plan, self.runtime, data, count)
        self._readings.read(keep, *totals)

    @property
    def is_untrained(self) -> bool:
        """Whether every weight is as the seed made it."""
        return not (self.position.step or any(x.is_trained for x in self.runtime.slots.values()))

    def predict(self, x: NDArray[Any]) -> NDArray[Any]:
        """The network's outputs for prepared inputs."""
        with self.runtime.inspecting() as net:
            return to_numpy(net(engine.tensor(x, device=self.device)))

    def weights(self) -> Arrays:
        """The `state_dict`, as arrays."""
        return {name: to_numpy(tensor) for name, tensor in self.runtime.net.state_dict().items()}
