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
from playground.model.plan import Plan
from playground.model.planner import make_plan
from playground.training import batches, changes, devices, health, history, measuring, scoring
from playground.training.devices import CPU
from playground.training.history import History, Pin
from playground.training.log import LARGEST_WEIGHT
from playground.training.machinery import Machinery, Mode
from playground.training.network import Recorder, seed_dropout
from playground.training.readings import Readings
from playground.training.state import Arrays, Position, RunState
from playground.training.tracing import Trace
from playground.training.views import Phase, Scores
from playground.training.weights import Weights, host, require_fit
from playground.training.work import Work, completed

_NEW_RUN = RunState()


class Diverged(UserError):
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
    def data(self) -> batches.Batches:
        """Loaded on first use, so that a project whose images have moved still opens whole."""
        return batches.load(self.plan.document.data)

    def _restore(self, state: RunState) -> None:
        self.position, self.phase, self.loss = state.position, state.phase, state.loss
        self.history, self.store = History(state.history, state.spreads), Weights(state)
        self._readings = Readings()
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
        self.settle()
        self.history, self._recording, self._diagnosis = past, True, None
        self._unscored = not len(past[history.TEST_LOSS].table)

    def state(self, *, with_history: bool = True) -> RunState:
        self.settle()
        tables, spreads = self.history.tables() if with_history else ({}, {})
        return replace(
            self.store.stored(self.plan), position=self.position, history=tables, spreads=spreads,
            phase=self.phase, loss=self.loss, forwarded=self._forwarded,
        )  # fmt: skip

    def begin(self, plan: Plan, state: RunState) -> None:
        """Forget everything but the pins."""
        pins = self.history.pinned
        self._use(plan)
        self._restore(state)
        self.history.pin(pins)

    def _use(self, plan: Plan) -> None:
        if plan.document.data != self.plan.document.data:
            vars(self).pop("data", None)
        self.plan, self._diagnosis = plan, None

    def is_changed_by(self, plan: Plan) -> bool:
        return changes.meaning(plan) != changes.meaning(self.plan)

    def set_document(self, document: Document) -> None:
        self.set_plan(make_plan(document))

    def set_plan(self, plan: Plan) -> None:
        """Carry on with an edited document, keeping the history and every weight that fits."""
        before, document = self.plan, plan.document
        self._use(plan)
        if document.training.seed != before.document.training.seed and not self.position.step:
            self.reset()
        elif self.is_changed_by(before):
            self.settle()
            if changes.loss_function(plan) != changes.loss_function(before):
                self._forget_losses()
            moves = changes.regrouped(before, self.plan)
            self.store.rename({old.key: new.key for old, new in moves})
            for old, new in moves:
                self.history.follow(old, new)
            if document.optimizer.kind != before.document.optimizer.kind:
                self.store.forget_optimizer()
            self._rebuild()

    def set_weight(self, element: Pin, value: float) -> None:
        slot = next((x for spec, x in self.ready.slots.items() if element.lies_in(spec)), None)
        if slot is None:
            raise UserError("The network no longer has that weight.")
        if not abs(value) <= LARGEST_WEIGHT:
            raise UserError(
                f"A weight must be a finite number, and no larger than {LARGEST_WEIGHT:g}."
            )
        slot.set(element.index, value)
        self._rebuild()
        self._forget_losses()

    def load_weights(self, weights: Arrays) -> None:
        """Take a whole `state_dict`, or if it does not fit, none of it."""
        ready = self.ready
        require_fit(self.plan, weights)
        for slot in ready.slots.values():
            slot.keep()
        ready.net.load_state_dict({name: engine.tensor(each) for name, each in weights.items()})
        self.store.forget_optimizer()
        self._rebuild()
        self._forget_losses()

    def _forget_losses(self) -> None:
        self.loss = None
        if self._recording:
            self.history.forget_best(self.position.step)

    def set_device(self, device: str) -> None:
        """Carry on elsewhere, with the same weights, optimizer state and history."""
        device = devices.require(device)
        self.settle()
        try:
            self.store.move(device)
        except MemoryError:
            self.store.move(self.device)
            raise UserError(devices.out_of_memory(device)) from None
        self.device, forwarded = device, self._forwarded
        self._rebuild()
        self._forwarded = forwarded
        engine.cuda.empty_cache()

    def _rebuild(self) -> None:
        self.settle()
        self._divergence: Diverged | None = None
        self._diagnosis = None
        self._machinery: Machinery | None = None
        self._graph: Tensor | None = None
        """The loss of a forward pass that no backward pass has used up."""
        self._forwarded = False
        """Whether there was such a pass. After a restore, its graph has to be made again."""
        self.scores: Scores | None = None
        self._unscored = not self.position.step
        if self._unscored:
            for name in history.SCORES:
                self.history.pop(name, None)
        if self.position.offset >= self.plan.data.train_size:
            self.position = Position(self.position.step, self.position.epoch + 1)
        if self.plan.program is None:
            self.store.forget_untrained()
        else:
            self._machinery = Machinery(self.plan, self.store, self.device)

    @property
    def ready(self) -> Machinery:
        if self._machinery is None:  # The graph is unfinished, or building it ran out of memory.
            self._machinery = Machinery(self.plan, self.store, self.device)
        return self._machinery

    # The four phases

    def zero_grad(self) -> None:
        self.ready.optimizer.zero_grad()
        self.phase = Phase.ZERO_GRAD

    def forward(self, recorder: Recorder | None = None) -> None:
        ready = self.ready
        self._graph, self._forwarded = None, False
        if self._unscored and self._recording:  # Before the pass moves the running statistics.
            self._record_scores()
            self._unscored = False
        loss = self._batch_loss(ready, recorder)
        self._graph, self._forwarded, self.phase = ready.objective(loss), True, Phase.FORWARD
        self._readings.take(partial(self._note_loss, self.position.step), loss)

    def batch(self) -> tuple[Tensor, Tensor]:
        """That of the coming step. It leaves the random numbers ready for that step's dropout."""
        seed_dropout(self.plan.document.training.seed, self.position.step)
        x, y = self.data.at(self.position, self.plan.document.training)
        return x.to(self.device), y.to(self.device)

    def _batch_loss(self, ready: Machinery, recorder: Recorder | None = None) -> Tensor:
        x, y = self.batch()
        return ready.loss(ready.net(x, recorder), ready.target(x, y))

    def _note_loss(self, step: int, loss: float) -> None:
        self.loss = loss
        if not (math.isfinite(loss) or self._divergence):
            self._divergence = Diverged(
                step,
                f"Training has diverged: the loss is {loss} after step {step:,}. "
                "Choose a lower rate, and Reset to start again.",
            )

    def backward(self) -> None:
        """Add this batch's gradient to `.grad`. It runs the forward pass first if need be."""
        if not self._forwarded:
            self.forward()
        elif self._graph is None:
            with self.ready.looking(Mode.TRAINING, gradients=True):
                self._graph = self.ready.objective(self._batch_loss(self.ready))
        objective, self._graph, self._forwarded = self._graph, None, False
        assert objective is not None
        objective.backward()
        self.phase = Phase.BACKWARD

    def update(self, rate: float | None = None) -> None:
        """Apply the gradients as they are, and move on to the next batch."""
        ready = self.ready
        if all(slot.parameter.grad is None for slot in ready.learning.values()):
            raise UserError("There is no gradient to apply yet. Run Backward first.")
        if self.phase is Phase.UPDATE:
            self.forward()  # The loss in the history is always that of the step's own batch.
        ready.update(self.plan.rate(self.position.step) if rate is None else rate)
        training, count = self.plan.document.training, self.plan.data.train_size
        self.position = batches.after(self.position, training, count)
        self._graph, self._forwarded, self.phase = None, False, Phase.UPDATE
        if self._recording:
            self._record(ready)

    def run(self, phase: Phase) -> None:
        getattr(self, phase.name.lower())()
        if phase is not Phase.UPDATE and self.ready.buffers:  # They move in a forward pass.
            self.settle()
            self.scores = None

    def step(self, recorder: Recorder | None = None, rate: float | None = None) -> None:
        """All four phases. On a GPU it waits for nothing, so it hears of divergence later."""
        if self._readings.full:
            self.settle()
        with self._keeping_buffers():
            self.zero_grad()
            self.forward(recorder)
            self._raise_divergence()
            self.backward()
            self.update(rate)

    @contextmanager
    def _keeping_buffers(self) -> Iterator[None]:
        """A step that fails must not count in the running statistics."""
        step, buffers = self.position.step, self.ready.buffers
        saved = [buffer.clone() for buffer in buffers]
        try:
            yield
        except BaseException:
            if self.position.step == step:
                for buffer, before in zip(buffers, saved, strict=True):
                    buffer.copy_(before)
            raise

    def settle(self) -> None:
        """Bring `loss`, `scores` and `history` up to date with what a GPU has measured."""
        self._readings.settle()

    def _raise_divergence(self) -> None:
        error, self._divergence = self._divergence, None
        if error and self._recording:
            raise error

    def require_finite(self) -> None:
        """Raise what the next step would, without taking it."""
        self.settle()
        if self.position.step and not self._divergence:
            with self.ready.looking(Mode.TRAINING):
                loss = self._batch_loss(self.ready).item()
            if not math.isfinite(loss):
                self._note_loss(self.position.step, loss)
        self._raise_divergence()

    def steps_for(self, epochs: int) -> int:
        return epochs * self.plan.steps_per_epoch

    # Measuring. What is recorded depends on the run alone, never on who is looking.

    def _record(self, ready: Machinery) -> None:
        step, losses = self.position.step, self.history[history.TRAIN_LOSS]
        # A run can blow up between two scheduled steps, and those are the steps to see.
        leapt = self.device == CPU and (self.loss or 0) > 10 * (losses.recent(100) or math.inf)
        self._readings.after(partial(self._record_loss, step))
        if measuring.norms_are_due(step) or leapt:
            measuring.record_norms(self.history, ready, self._readings, step)
        measuring.record_pins(self.history, ready.slots, self._readings, step)
        if step == measuring.last_checkup(step):
            x = self.data.survey(self.plan.survey_size)[0]
            measuring.check_up(self.history, ready, x, self._readings, step)
        if measuring.scores_are_due(self.plan, step):
            self._record_scores()

    def _record_loss(self, step: int) -> None:
        if self.loss is not None:
            self.history[history.TRAIN_LOSS].append(step, self.loss)

    def _record_scores(self) -> None:
        def record() -> None:
            assert self.scores is not None
            measuring.record_scores(self.history, self.scores)

        self._score()
        self._readings.after(record)

    def train_loss(self, after: int = 0) -> float | None:
        """The mean loss of the last epoch's worth of batches, of up to 100 that follow a step."""
        self.settle()
        return self.history[history.TRAIN_LOSS].recent(min(100, self.steps_for(1)), after)

    @property
    def findings(self) -> tuple[health.Finding, ...]:
        """What was wrong at the last checkup."""
        step = measuring.last_checkup(self.position.step)
        if self._diagnosis is None or self._diagnosis[0] != step:
            self.settle()
            self._diagnosis = step, health.diagnose(self.plan, self.history, step)
        return self._diagnosis[1]

    def trace_step(self) -> Trace:
        """The passes that the coming step will make, with the same batch and dropout."""
        return Trace(self.ready, *self.batch(), Mode.TRAINING)

    def evaluate(self) -> Scores:
        """The scores of the present weights on the whole test set."""
        return completed(self.evaluating())

    def evaluating(self) -> Work[Scores]:
        """`evaluate`, a batch at a time. It must be dropped if the trainer changes meanwhile."""
        if self.estimate().sampled:
            yield from self._scoring(whole=True)
        return self.estimate()

    def estimate(self) -> Scores:
        """The scores of the present weights, on a sample if the test set is large."""
        self._score()
        self.settle()
        assert self.scores is not None
        return self.scores

    def _score(self) -> None:
        if self.scores is None or self.scores.step != self.position.step:
            completed(self._scoring(whole=False))

    def _scoring(self, *, whole: bool) -> Work[None]:
        step, plan, data = self.position.step, self.plan, self.data
        count = plan.data.test_size if whole else scoring.sample_size(plan.data)

        def keep(*totals: float) -> None:
            self.scores = scoring.scores(plan, data, count, step, *totals)

        totals = yield from scoring.measure(plan, self.ready, data, count)
        self._readings.take(keep, *totals)

    @property
    def untrained(self) -> bool:
        """Whether every weight is as the seed made it."""
        return not (self.position.step or any(x.trained for x in self.ready.slots.values()))

    def predict(self, x: NDArray[Any]) -> NDArray[Any]:
        """The network's outputs for prepared inputs."""
        with self.ready.looking() as net:
            return host(net(engine.tensor(x, device=self.device)))

    def weights(self) -> Arrays:
        """The `state_dict`, as arrays."""
        return {name: host(tensor) for name, tensor in self.ready.net.state_dict().items()}
