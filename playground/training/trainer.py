"""The training step. The window, the command line and the tests all drive this class."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from math import isfinite

from engine import Tensor, foreach
from playground.errors import DivergenceError, UserError
from playground.model.document import Document
from playground.model.planning.plan import Plan
from playground.model.planning.planner import make_plan
from playground.training import batches, devices
from playground.training.context import RunContext
from playground.training.diagnostics.monitor import Monitor
from playground.training.metrics.evaluator import Evaluator
from playground.training.network import NoiseKey, OutputRecorder, seed_dropout, step_noise
from playground.training.records import Phase
from playground.training.runtime import ForwardMode, Runtime
from playground.training.state import Position, RunState
from playground.training.tracing import Trace

_NEW_RUN = RunState()


class Trainer:
    """Trains one document. A step is zero_grad, forward, backward and update; each can run alone.

    With several objectives, the phases are those of the first, and its update is followed by the
    whole turn of each other. So a run is never at rest between two turns.
    `evaluator` has the test scores, `monitor` the history and the findings, and `runtime` the
    network. The functions of `live_edits` change the plan, the weights or the device.
    """

    def __init__(
        self,
        document: Document | Plan,
        state: RunState = _NEW_RUN,
        device: str = devices.CPU,
        *,
        recording: bool = True,
    ) -> None:
        """Without `recording`, steps add nothing to the history, which suits a replay."""
        plan = document if isinstance(document, Plan) else make_plan(document)
        self.context = RunContext(plan, devices.require(device))
        self.evaluator = Evaluator(self.context)
        self.monitor = Monitor(self.context, self.evaluator, is_recording=recording)
        self.restore(state)

    @property
    def plan(self) -> Plan:
        return self.context.plan

    @property
    def position(self) -> Position:
        return self.context.position

    @property
    def device(self) -> str:
        return self.context.device

    @property
    def data(self) -> batches.BatchLoader:
        return self.context.data

    @property
    def runtime(self) -> Runtime:
        return self.context.runtime

    # Saving and restoring

    def state(self, *, with_history: bool = True) -> RunState:
        self.monitor.flush()
        tables, spreads = self.monitor.history.tables() if with_history else ({}, {})
        return replace(
            self.context.store.to_state(self.plan), position=self.position, history=tables,
            spreads=spreads, phase=self.phase, loss=self.monitor.loss, forwarded=self._forwarded,
        )  # fmt: skip

    def restore(self, state: RunState = _NEW_RUN) -> None:
        """Go to a saved state, or by default to the start. Only the pins are kept."""
        self.phase, self._forwarded = state.phase, state.forwarded
        self.context.restore(state)
        self.monitor.restore(state)
        self.rebuild(keep_forward=True)

    def copy(self) -> "Trainer":
        """Make an independent trainer, which shares this one's history and adds nothing to it."""
        other = Trainer(self.plan, self.state(with_history=False), self.device, recording=False)
        other.monitor.history = self.monitor.history
        return other

    def rebuild(self, *, keep_forward: bool = False) -> None:
        """Build the network again. With `keep_forward`, a forward pass still counts as done."""
        self.monitor.invalidate()
        self._objective: Tensor | None = None
        """The result of a forward pass that no backward pass has used up."""
        self._forwarded &= keep_forward
        self.context.rebuild()

    # The four phases

    def zero_grad(self, objective: int = 0) -> None:
        self.runtime.updaters[objective].optimizer.zero_grad()
        self.phase = Phase.ZERO_GRAD

    def forward(self, recorder: OutputRecorder | None = None, objective: int = 0) -> None:
        updater = self.runtime.updaters[objective]
        self._objective, self._forwarded = None, False
        self.monitor.before_forward()
        total = updater.total(losses := self._batch_losses(objective, recorder))
        self._objective, self._forwarded, self.phase = (
            updater.with_penalty(total),
            True,
            Phase.FORWARD,
        )
        self.monitor.after_forward(updater.objective, total, losses)

    def backward(self, objective: int = 0) -> None:
        """Add this batch's gradient to `.grad`, running the forward pass first if need be."""
        updater = self.runtime.updaters[objective]
        if not self._forwarded:
            self.forward(None, objective)
        elif self._objective is None:  # A rebuild has dropped the forward pass's graph.
            with self.runtime.inspecting(ForwardMode.TRAIN, gradients=True):
                self._objective = updater.with_penalty(updater.total(self._batch_losses(objective)))
        total, self._objective, self._forwarded = self._objective, None, False
        assert total is not None
        if not total.requires_grad:
            names = " or ".join(loss.node.name for loss in updater.objective.losses)
            raise UserError(f"No weight has a gradient from {names}, so nothing can learn.")
        total.backward()
        self.phase = Phase.BACKWARD

    def update(self, lr: float | None = None, recorder: OutputRecorder | None = None) -> None:
        """Apply the gradients as they are, let any other objectives take their turns, and go on."""
        first, *others = updaters = self.runtime.updaters
        if not first.has_gradients:
            raise UserError("There is no gradient to apply yet. Run Backward first.")
        if self.phase is Phase.UPDATE:
            self.forward()  # The loss in the history is always that of the step's own batch.
        with self._undone_on_error([undo for x in updaters[:-1] for undo in x.prepare_undo()]):
            self.apply_gradients(0, lr)
            for index in range(1, 1 + len(others)):
                self.zero_grad(index)
                self.forward(recorder, index)
                self.backward(index)
                self.apply_gradients(index, lr)

    def apply_gradients(self, objective: int, lr: float | None = None) -> None:
        """Update one objective's parameters. After the last one's, move on to the next batch."""
        plan, position, updater = self.plan, self.position, self.runtime.updaters[objective]
        updater.update(plan.lr_at(position.step, updater.objective.optimizer) if lr is None else lr)
        self._objective, self._forwarded, self.phase = None, False, Phase.UPDATE
        if updater is self.runtime.updaters[-1]:
            training, count = plan.document.training, plan.data.train_size
            self.context.position = batches.next_position(position, training, count)
            self.monitor.after_update()

    def run_phase(self, phase: Phase) -> None:
        getattr(self, phase.name.lower())()
        if phase is not Phase.UPDATE and self.runtime.buffers:  # A forward pass moves them.
            self.monitor.flush()
            self.context.latest.scores = None

    # Whole steps

    def step(self, recorder: OutputRecorder | None = None, lr: float | None = None) -> None:
        """Run all four phases. A GPU is never waited for, so its divergence is noticed later."""
        if self.context.deferred.is_full:
            self.monitor.flush()
        buffers = self.runtime.buffers
        saved = [
            partial(x.copy_, old) for x, old in zip(buffers, foreach.clone(buffers), strict=True)
        ]
        with self._undone_on_error(saved):  # A step that fails stays out of the running statistics.
            self.zero_grad()
            self.forward(recorder)
            self._raise_if_diverged()
            self.backward()
            self.update(lr, recorder)

    def require_finite(self) -> None:
        """Raise the `DivergenceError` that the next step would, without taking that step."""
        self.monitor.flush()
        if self.position.step and not self.context.latest.divergence:
            for updater in self.runtime.updaters:
                total = updater.total(self.next_losses(updater.objective.index))
                if not isfinite(total.item()):
                    self.monitor.after_forward(updater.objective, total.cpu(), [])
        self._raise_if_diverged()

    def next_losses(self, objective: int = 0) -> list[Tensor]:
        """Compute an objective's losses on the next step's batch, without taking that step."""
        with self.runtime.inspecting(ForwardMode.TRAIN):
            return self._batch_losses(objective)

    def batch(self, objective: int = 0) -> batches.Batch:
        """Fetch the next step's batch, and leave the random numbers ready for a turn's dropout."""
        training, position = self.plan.document.training, self.position
        seed_dropout(training.seed, position.step)
        batch = self.data.batch_at(position, training)
        if objective:
            seed_dropout(training.seed, position.step, objective)
        return batch

    def noise_key(self, objective: int) -> NoiseKey:
        return step_noise(self.plan.document.training.seed, self.position.step, objective)

    def trace_step(self, objective: int = 0) -> Trace:
        """Trace the passes of a turn of the next step, with the same batch, dropout and noise."""
        planned, key = self.runtime.program.objectives[objective], self.noise_key(objective)
        return Trace(self.runtime, self.batch(objective), ForwardMode.TRAIN, planned, key)

    def _batch_losses(self, objective: int, recorder: OutputRecorder | None = None) -> list[Tensor]:
        updater, batch = self.runtime.updaters[objective], self.batch(objective)
        with updater.others_frozen():
            return self.runtime.run(
                updater.objective.graph, batch, self.noise_key(objective), recorder
            )

    @contextmanager
    def _undone_on_error(self, undos: Sequence[Callable[[], object]]) -> Iterator[None]:
        """Make these calls if the step fails before it is complete."""
        step = self.position.step
        try:
            yield
        except BaseException:
            if self.position.step == step:
                for undo in undos:
                    undo()
            raise

    def _raise_if_diverged(self) -> None:
        latest = self.context.latest
        divergence, latest.divergence = latest.divergence, None
        if divergence and self.monitor.is_recording:
            step, loss = divergence
            raise DivergenceError(
                step,
                f"Training has diverged: the loss is {loss} after step {step:,}. "
                "Choose a lower learning rate, and Reset to start again.",
            )
