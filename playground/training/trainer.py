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
from playground.training import batches, devices, history, scoring
from playground.training.devices import CPU
from playground.training.history import History
from playground.training.machinery import Machinery
from playground.training.network import PlannedNetwork, seed_dropout
from playground.training.readings import Readings
from playground.training.state import Arrays, Position, RunState
from playground.training.views import Phase, Scores
from playground.training.weights import (
    Weights,
    host,
    measure_gradient,
    measure_update,
    regrouped,
)

_NEW_RUN = RunState()


class Trainer:
    """A step is four phases, each of which can run alone: zero_grad, forward, backward, update."""

    def __init__(self, document: Document, state: RunState = _NEW_RUN, device: str = CPU) -> None:
        self.device = devices.require(device)
        self.plan: Plan = make_plan(document)
        self._restore(state)

    @cached_property
    def data(self) -> batches.Batches:
        """Loaded on first use, so that a project whose images have moved still opens whole."""
        return batches.Batches(self.plan.document.data)

    def _restore(self, state: RunState) -> None:
        self.position = state.position
        self.history, self.store = History(state.history), Weights(state)
        self._readings = Readings()
        self.phase: Phase | None = Phase.UPDATE if state.position.step else None
        self.loss = self.history[history.TRAIN_LOSS].recent(1)
        self._rebuild()

    def reset(self) -> None:
        self._restore(_NEW_RUN)

    def state(self) -> RunState:
        self.settle()
        stored = self.store.stored(self.plan)
        return replace(stored, position=self.position, history=self.history.tables())

    def set_document(self, document: Document) -> None:
        """Carry on with an edited document, keeping the history and every weight that fits."""
        before = self.plan
        if document.data != before.document.data:
            vars(self).pop("data", None)
        self.plan = make_plan(document)
        if document.training.seed != before.document.training.seed and not self.position.step:
            self.reset()
        elif _meaning(self.plan) != _meaning(before):
            self.settle()
            moves = regrouped(before, self.plan)
            self.store.rename({old.key: new.key for old, new in moves})
            for old, new in moves:
                self.history.follow(old.path, new.path)
            if document.optimizer.kind != before.document.optimizer.kind:
                self.store.forget_optimizer()
            self._rebuild()

    def set_device(self, device: str) -> None:
        """Carry on elsewhere, with the same weights, optimizer state and history."""
        device = devices.require(device)
        self.settle()
        try:
            self.store.move(device)
        except MemoryError:
            self.store.move(self.device)
            raise UserError(devices.out_of_memory(device)) from None
        self.device = device
        self._rebuild()
        engine.cuda.empty_cache()

    def _rebuild(self) -> None:
        self.settle()
        self._divergence: str | None = None
        self._machinery: Machinery | None = None
        self._graph: Tensor | None = None
        """The loss of a forward pass that no backward pass has used up."""
        self.scores: Scores | None = None
        self._unscored = not self.position.step
        for name in (history.TEST_LOSS, history.TEST_ACCURACY) if self._unscored else ():
            self.history.pop(name, None)
        if self.position.offset >= self.plan.data.train_size:
            self.position = Position(self.position.step, self.position.epoch + 1)
        if self.plan.program is not None:
            self._machinery = Machinery(self.plan, self.store, self.device)

    @property
    def _ready(self) -> Machinery:
        if self._machinery is None:  # The graph is unfinished, or building it ran out of memory.
            self._machinery = Machinery(self.plan, self.store, self.device)
        return self._machinery

    # The four phases

    def zero_grad(self) -> None:
        self._ready.optimizer.zero_grad()
        self.phase = Phase.ZERO_GRAD

    def forward(self) -> None:
        ready = self._ready
        self._graph = None
        if self._unscored:  # Before the pass, which moves the running statistics.
            self._record_scores()
            self._unscored = False
        seed_dropout(self.plan.document.training.seed, self.position.step)
        x, y = (t.to(self.device) for t in self.data.at(self.position, self.plan.document.training))
        loss = ready.loss(ready.net(x), ready.target(x, y))
        self._graph = ready.objective(loss)
        self.phase = Phase.FORWARD
        self._readings.take(partial(self._note_loss, self.position.step), loss)

    def _note_loss(self, step: int, loss: float) -> None:
        self.loss = loss
        if not (math.isfinite(loss) or self._divergence):
            self._divergence = (
                f"Training has diverged: the loss is {loss} after step {step:,}. "
                "Choose a lower rate, and Reset to start again."
            )

    def backward(self) -> None:
        """Add this batch's gradient to `.grad`. It runs the forward pass first if need be."""
        if self._graph is None:
            self.forward()
        objective, self._graph = self._graph, None
        assert objective is not None
        objective.backward()
        self.phase = Phase.BACKWARD

    def update(self) -> None:
        """Apply the gradients as they are, and move on to the next batch."""
        ready = self._ready
        if all(slot.parameter.grad is None for slot in ready.slots):
            raise UserError("There is no gradient to apply yet. Run Backward first.")
        if self.phase is Phase.UPDATE:
            self.forward()  # The loss in the history is always that of the step's own batch.
        ready.update(self.position.step)
        training, count = self.plan.document.training, self.plan.data.train_size
        self.position = batches.after(self.position, training, count)
        self._graph, self.phase = None, Phase.UPDATE
        self._record(ready)

    def run(self, phase: Phase) -> None:
        getattr(self, phase.name.lower())()

    def step(self) -> None:
        """All four phases. On a GPU it waits for nothing, so it hears of divergence later."""
        if self._readings.full:
            self.settle()
        with self._keeping_buffers():
            self.zero_grad()
            self.forward()
            self.raise_divergence()
            self.backward()
            self.update()

    @contextmanager
    def _keeping_buffers(self) -> Iterator[None]:
        """A step that fails must not count in the running statistics."""
        step, buffers = self.position.step, self._ready.buffers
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

    def raise_divergence(self) -> None:
        if message := self._divergence:
            self._divergence = None
            raise UserError(message)

    def steps_for(self, epochs: int) -> int:
        return epochs * self.plan.steps_per_epoch

    # Measuring. What is recorded depends on the run alone, never on who is looking.

    def _record(self, ready: Machinery) -> None:
        step, losses = self.position.step, self.history[history.TRAIN_LOSS]
        # A run can blow up between two scheduled steps, and those are the steps to see.
        leapt = self.device == CPU and (self.loss or 0) > 10 * (losses.recent(100) or math.inf)
        self._readings.after(partial(self._record_loss, step))
        if step <= 100 or step % 4 == 0 or leapt:
            for path, slots in ready.layers.items():
                gradient = self.history[history.gradient_series(path)]
                measure_gradient(slots, self._readings, partial(gradient.append, step))
                update = self.history[history.update_series(path)]
                measure_update(slots, self._readings, partial(update.append, step))
        # Testing a sample costs about a third of training on it, so this is about 8% of a run.
        batch = min(self.plan.document.training.batch_size, self.plan.data.train_size)
        if step in (10, 20, 40) or step % max(10, 4 * self.plan.data.test_size // batch) == 0:
            self._record_scores()

    def _record_loss(self, step: int) -> None:
        if self.loss is not None:
            self.history[history.TRAIN_LOSS].append(step, self.loss)

    def _record_scores(self) -> None:
        def record() -> None:
            scores = self.scores
            assert scores is not None
            self.history[history.TEST_LOSS].append(scores.step, scores.loss)
            if scores.accuracy is not None:
                self.history[history.TEST_ACCURACY].append(scores.step, scores.accuracy)

        self._score()
        self._readings.after(record)

    def train_loss(self) -> float | None:
        """The mean loss of the last epoch's worth of batches, but of no more than 100."""
        self.settle()
        return self.history[history.TRAIN_LOSS].recent(min(100, self.steps_for(1)))

    @contextmanager
    def looking(self) -> Iterator[PlannedNetwork]:
        """The network, in a state in which running it leaves no trace."""
        net = self._ready.net.eval()
        try:
            with engine.no_grad():
                yield net
        finally:
            net.train()

    def evaluate(self) -> Scores:
        """The scores of the present weights on the whole test set."""
        self._score()
        self.settle()
        assert self.scores is not None
        return self.scores

    def _score(self) -> None:
        step, plan, data = self.position.step, self.plan, self.data

        def keep(*totals: float) -> None:
            self.scores = scoring.scores(plan, data, step, *totals)

        if self.scores is None or self.scores.step != step:
            with self.looking():
                totals = scoring.measure(plan, self._ready, data)
            self._readings.take(keep, *totals)

    def predict(self, x: NDArray[Any]) -> NDArray[Any]:
        """The network's outputs for prepared inputs."""
        with self.looking() as net:
            return host(net(engine.tensor(x, device=self.device)))

    def weights(self) -> Arrays:
        """The `state_dict`, as arrays."""
        return {name: host(tensor) for name, tensor in self._ready.net.state_dict().items()}


def _meaning(plan: Plan) -> object:
    """All of a plan that bears on training: not where nodes are, nor stray nodes."""
    document, used = plan.document, None
    if plan.program is not None:
        outermost = {step.path[0] for step in plan.program.network.steps}
        outermost |= {plan.program.network.input.path[0], plan.program.loss.path[0]}
        steps = (step for step in plan.steps.values() if step.path[0] in outermost)
        used = {
            step.path: (step.attribute, step.sources, step.layer, step.output) for step in steps
        }
    return used, document.data, document.optimizer, document.schedule, document.training
