"""The training step. The window, the command line and the tests all drive this class."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import isfinite

from engine import Tensor
from playground.errors import DivergenceError, UserError
from playground.model.document import Document
from playground.model.planning.plan import Plan
from playground.model.planning.planner import make_plan
from playground.training import batches, devices
from playground.training.context import RunContext
from playground.training.diagnostics.monitor import Monitor
from playground.training.metrics.evaluator import Evaluator
from playground.training.network import OutputRecorder, seed_dropout
from playground.training.records import Phase
from playground.training.runtime import ForwardMode, Runtime
from playground.training.state import Position, RunState
from playground.training.tracing import Trace

_NEW_RUN = RunState()


class Trainer:
    """Trains one document. A step is zero_grad, forward, backward and update; each can run alone.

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

    def zero_grad(self) -> None:
        self.runtime.optimizer.zero_grad()
        self.phase = Phase.ZERO_GRAD

    def forward(self, recorder: OutputRecorder | None = None) -> None:
        runtime = self.runtime
        self._objective, self._forwarded = None, False
        self.monitor.before_forward()
        loss = self._batch_loss(recorder)
        self._objective, self._forwarded, self.phase = runtime.objective(loss), True, Phase.FORWARD
        self.monitor.after_forward(loss)

    def backward(self) -> None:
        """Add this batch's gradient to `.grad`, running the forward pass first if need be."""
        if not self._forwarded:
            self.forward()
        elif self._objective is None:  # A rebuild has dropped the forward pass's graph.
            with self.runtime.inspecting(ForwardMode.TRAIN, gradients=True):
                self._objective = self.runtime.objective(self._batch_loss())
        objective, self._objective, self._forwarded = self._objective, None, False
        assert objective is not None
        objective.backward()
        self.phase = Phase.BACKWARD

    def update(self, lr: float | None = None) -> None:
        """Apply the gradients as they are, and move on to the next batch."""
        runtime, plan, position = self.runtime, self.plan, self.position
        if all(slot.parameter.grad is None for slot in runtime.trainable.values()):
            raise UserError("There is no gradient to apply yet. Run Backward first.")
        if self.phase is Phase.UPDATE:
            self.forward()  # The loss in the history is always that of the step's own batch.
        runtime.update(plan.lr_at(position.step) if lr is None else lr)
        training, count = plan.document.training, plan.data.train_size
        self.context.position = batches.next_position(position, training, count)
        self._objective, self._forwarded, self.phase = None, False, Phase.UPDATE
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
        with self._restore_buffers_on_error():
            self.zero_grad()
            self.forward(recorder)
            self._raise_if_diverged()
            self.backward()
            self.update(lr)

    def require_finite(self) -> None:
        """Raise the `DivergenceError` that the next step would, without taking that step."""
        self.monitor.flush()
        if self.position.step and not self.context.latest.divergence:
            loss = self.next_loss()
            if not isfinite(loss.item()):
                self.monitor.after_forward(loss.cpu())
        self._raise_if_diverged()

    def next_loss(self) -> Tensor:
        """Compute the loss that the next step will have, without taking that step."""
        with self.runtime.inspecting(ForwardMode.TRAIN):
            return self._batch_loss()

    def batch(self) -> tuple[Tensor, Tensor]:
        """Fetch the next step's batch, and leave the random numbers ready for its dropout."""
        training, position = self.plan.document.training, self.position
        seed_dropout(training.seed, position.step)
        x, y = self.data.batch_at(position, training)
        return x.to(self.device), y.to(self.device)

    def trace_step(self) -> Trace:
        """Trace the passes that the next step will make, with the same batch and dropout."""
        return Trace(self.runtime, *self.batch(), ForwardMode.TRAIN)

    def _batch_loss(self, recorder: OutputRecorder | None = None) -> Tensor:
        runtime, (x, y) = self.runtime, self.batch()
        return runtime.loss(runtime.net(x, recorder), runtime.target(x, y))

    @contextmanager
    def _restore_buffers_on_error(self) -> Iterator[None]:
        """Keep a step that fails out of the running statistics."""
        step, buffers = self.position.step, self.runtime.buffers
        saved = [buffer.clone() for buffer in buffers]
        try:
            yield
        except BaseException:
            if self.position.step == step:
                for buffer, before in zip(buffers, saved, strict=True):
                    buffer.copy_(before)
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
