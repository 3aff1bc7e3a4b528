"""One run of one document. The window, the command line and the tests all drive this class."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from numpy.typing import NDArray

import engine
from engine import Tensor, nn, optim
from playground.errors import UserError
from playground.model.document import Document, Path
from playground.model.plan import Plan, Program
from playground.model.planner import make_plan
from playground.training import batches, history
from playground.training.history import History
from playground.training.network import PlannedNetwork, build
from playground.training.state import Arrays, Position, RunState
from playground.training.views import Phase, Scores
from playground.training.weights import Slot, Weights, gradient_norm, host, update_ratio

_NEW_RUN = RunState()


@dataclass
class _Machinery:
    """What is built from a finished plan."""

    program: Program
    net: PlannedNetwork
    criterion: nn.Module
    layers: dict[Path, list[Slot]]
    optimizer: optim.Optimizer

    def loss(self, output: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return self.criterion(output, x if self.program.reconstructs else y)  # type: ignore[no-any-return]


class Trainer:
    """A step is four phases, each of which can run alone: zero_grad, forward, backward, update."""

    def __init__(self, document: Document, state: RunState = _NEW_RUN) -> None:
        self.plan: Plan = make_plan(document)
        self.data = batches.Batches(document.data)
        self._restore(state)

    def _restore(self, state: RunState) -> None:
        self.position = state.position
        self.history, self.store = History(state.history), Weights(state)
        self.phase: Phase | None = Phase.UPDATE if state.position.step else None
        self.loss = self.history[history.TRAIN_LOSS].recent(1)
        self._rebuild()

    def reset(self) -> None:
        self._restore(_NEW_RUN)

    def state(self) -> RunState:
        stored = self.store.stored(self.plan)
        return replace(stored, position=self.position, history=self.history.tables())

    def set_document(self, document: Document) -> None:
        """Carry on with an edited document, keeping the history and every weight that fits."""
        before = self.plan
        if document.data != before.document.data:
            self.data = batches.Batches(document.data)
        self.plan = make_plan(document)
        if document.training.seed != before.document.training.seed and not self.position.step:
            self.reset()
        elif _meaning(self.plan) != _meaning(before):
            self._rebuild()

    def _rebuild(self) -> None:
        self._machinery: _Machinery | None = None
        self._graph: Tensor | None = None
        """The loss of a forward pass that no backward pass has used up."""
        self.scores: Scores | None = None
        if self.position.offset >= self.plan.data.train_size:
            self.position = Position(self.position.step, self.position.epoch + 1)
        if (program := self.plan.program) is None:
            return
        seed, call = self.plan.document.training.seed, self.plan.document.optimizer.call()
        net = PlannedNetwork(program.network, seed)
        slots = self.store.attach(net, self.plan.parameters)
        optimizer = getattr(optim, call.name)(net.parameters(), *call.args, **call.kwargs)
        optimizer.state.update({slot.parameter: slot.optimizer_state for slot in slots.values()})
        by_layer = groupby(slots, key=lambda spec: spec.path)
        layers = {path: [slots[spec] for spec in specs] for path, specs in by_layer}
        self._machinery = _Machinery(program, net, build(program.loss, seed), layers, optimizer)

    @property
    def _ready(self) -> _Machinery:
        self.plan.finished()
        assert self._machinery is not None
        return self._machinery

    # The four phases

    def zero_grad(self) -> None:
        self._ready.optimizer.zero_grad()
        self.phase = Phase.ZERO_GRAD

    def forward(self) -> Tensor:
        ready = self._ready
        x, y = self.data.at(self.position, self.plan.document.training)
        loss = ready.loss(ready.net(x), x, y)
        self._graph, self.loss, self.phase = loss, loss.item(), Phase.FORWARD
        return loss

    def backward(self) -> None:
        """Add this batch's gradient to `.grad`. It runs the forward pass first if need be."""
        (self.forward() if self._graph is None else self._graph).backward()
        self._graph, self.phase = None, Phase.BACKWARD

    def update(self) -> None:
        """Apply the gradients as they are, and move on to the next batch."""
        ready = self._ready
        slots = [slot for layer in ready.layers.values() for slot in layer]
        if all(slot.parameter.grad is None for slot in slots):
            raise UserError("There is no gradient to apply yet. Run Backward first.")
        if self.position.step == 0:
            self._record_scores()
        if self.phase is Phase.UPDATE:
            self.forward()  # The loss in the history is always that of the step's own batch.
        for slot in slots:
            slot.about_to_update()
        ready.optimizer.step()
        training, count = self.plan.document.training, self.plan.data.train_size
        self.position = batches.after(self.position, training, count)
        self._graph, self.phase = None, Phase.UPDATE
        self._record(ready)

    def run(self, phase: Phase) -> None:
        getattr(self, phase.name.lower())()

    def step(self) -> float:
        """All four phases. Returns the batch's loss."""
        self.zero_grad()
        loss: float = self.forward().item()
        if not math.isfinite(loss):
            raise UserError(
                f"Training has diverged: the loss is {loss} after step {self.position.step:,}. "
                "Choose a lower rate, and Reset to start again."
            )
        self.backward()
        self.update()
        return loss

    def steps_for(self, epochs: int) -> int:
        return epochs * batches.steps_per_epoch(
            self.plan.document.training, self.plan.data.train_size
        )

    # Measuring. What is recorded depends on the run alone, never on who is looking.

    def _record(self, ready: _Machinery) -> None:
        step, losses, leapt = self.position.step, self.history[history.TRAIN_LOSS], False
        if self.loss is not None:
            # A run can blow up between two scheduled steps, and those are the steps to see.
            leapt = self.loss > 10 * (losses.recent(100) or math.inf)
            losses.append(step, self.loss)
        if step <= 100 or step % 4 == 0 or leapt:
            for path, slots in ready.layers.items():
                self.history[history.gradient_series(path)].append(step, gradient_norm(slots) or 0)
                self.history[history.update_series(path)].append(step, update_ratio(slots) or 0)
        # Testing a sample costs about a third of training on it, so this is about 8% of a run.
        batch = min(self.plan.document.training.batch_size, self.plan.data.train_size)
        if step in (10, 20, 40) or step % max(10, 4 * self.plan.data.test_size // batch) == 0:
            self._record_scores()

    def _record_scores(self) -> None:
        scores = self.evaluate()
        self.history[history.TEST_LOSS].append(scores.step, scores.loss)
        if scores.accuracy is not None:
            self.history[history.TEST_ACCURACY].append(scores.step, scores.accuracy)

    def train_loss(self) -> float | None:
        """The mean loss of the last epoch's worth of batches, but of no more than 100."""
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
        if self.scores is None or self.scores.step != self.position.step:
            self.scores = self._score(self._ready)
        return self.scores

    def _score(self, ready: _Machinery) -> Scores:
        loss, right, count = 0.0, 0, len(self.data.x_test)
        classifies = self.plan.classifies
        size = max(64, self.plan.document.training.batch_size)
        with self.looking() as net:
            for x, y in zip(
                self.data.x_test.split(size), self.data.y_test.split(size), strict=True
            ):
                output = net(x)
                loss += ready.loss(output, x, y).item() * len(x)
                if classifies:
                    right += (output.argmax(1) == y).sum().item()
        return Scores(self.position.step, loss / count, right / count if classifies else None)

    def predict(self, x: NDArray[Any]) -> NDArray[Any]:
        """The network's outputs for prepared inputs."""
        with self.looking() as net:
            return host(net(engine.tensor(x)))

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
        used = {step.path: (step.attribute, step.sources, step.node.layer) for step in steps}
    return used, document.data, document.optimizer, document.training
