"""What a run records as it trains. That depends on the run alone, never on which views are open."""

from collections.abc import Sequence
from math import inf, isfinite

from engine import Tensor
from playground.model.planning.plan import Plan
from playground.model.planning.program import PlannedObjective
from playground.training.context import RunContext
from playground.training.devices import CPU
from playground.training.diagnostics.health import Finding, diagnose
from playground.training.diagnostics.ignored_classes import with_ignored_classes
from playground.training.diagnostics.sharpness import SHARPNESS, sharpness
from playground.training.metrics import measurements
from playground.training.metrics.evaluator import Evaluator
from playground.training.metrics.history import (
    SCORE_KEYS,
    TEST_LOSS,
    TRAIN_LOSS,
    History,
    layer_key,
)
from playground.training.state import RunState


class Monitor:
    """Records a run's history, watches its loss for divergence, and reports on its health."""

    def __init__(self, context: RunContext, evaluator: Evaluator, *, is_recording: bool) -> None:
        self._context, self._evaluator = context, evaluator
        self.is_recording = is_recording
        self.history = History({}, {})
        self._needs_first_scores = True
        self._last_check: tuple[Plan, int, tuple[Finding, ...]] | None = None

    @property
    def loss(self) -> float | None:
        """The loss of the last forward pass."""
        return self._context.latest.loss

    def restore(self, state: RunState) -> None:
        """Take the history and the loss of a saved state. The same weights stay pinned."""
        pins = self.history.pinned
        self.history, self._context.latest.loss = History(state.history, state.spreads), state.loss
        self.history.set_pins(pins)
        self._context.latest.losses = {}

    def resume(self, history: History) -> None:
        """Take this as the history so far, and record from here on."""
        self.flush()
        self.history, self.is_recording, self._last_check = history, True, None
        self._needs_first_scores = not len(history[TEST_LOSS].table)

    def invalidate(self) -> None:
        """Drop all that was derived from a network that is about to be rebuilt."""
        self.flush()
        self._context.latest.divergence = self._context.latest.scores = self._last_check = None
        self._needs_first_scores = not self._context.position.step
        if self._needs_first_scores:
            for key in [key for key in self.history if key.startswith((*SCORE_KEYS, SHARPNESS))]:
                del self.history[key]

    def discard_losses(self) -> None:
        """Forget the last loss and the best one, which an edit has made incomparable."""
        self._context.latest.loss, self._context.latest.losses = None, {}
        if self.is_recording:
            self.history.reset_best(self._context.position.step)

    def flush(self) -> None:
        """Bring the loss, the scores and the history up to date with what a GPU has measured."""
        self._context.deferred.flush()

    def before_forward(self) -> None:
        """Score the initial weights, before a forward pass moves the running statistics."""
        if self._needs_first_scores and self.is_recording:
            self._record_scores()
            self._needs_first_scores = False

    def after_forward(
        self, objective: PlannedObjective, total: Tensor, losses: Sequence[Tensor]
    ) -> None:
        """Take note of an objective's weighted total, and of each of its losses."""
        context, latest, step = self._context, self._context.latest, self._context.position.step

        def store(value: float, *parts: float) -> None:
            earlier, known = (latest.loss or 0, latest.losses) if objective.index else (0, {})
            latest.loss = earlier + value
            latest.losses = known | dict(
                zip((x.path for x in objective.losses), parts or [value], strict=False)
            )
            if not (isfinite(value) or latest.divergence):
                latest.divergence = step, value

        context.deferred.read(store, total, *(loss for loss in losses if loss is not total))

    def after_update(self) -> None:
        """Record the step's loss, and whichever measurements are due."""
        if not self.is_recording:
            return
        context, history = self._context, self.history
        step, runtime, deferred = context.position.step, context.runtime, context.deferred
        # A run can blow up between two scheduled steps, and those are the steps to see.
        recent_loss = history[TRAIN_LOSS].recent_mean(100) if context.device == CPU else None
        has_spiked = (self.loss or 0) > 10 * abs(recent_loss or inf)
        self._record_loss(step)
        if measurements.norms_are_due(step) or has_spiked:
            measurements.record_norms(history, runtime, deferred, step)
        measurements.record_pins(history, runtime, deferred, step)
        if step == measurements.last_health_check(step):
            batch = context.data.train_sample(context.plan.statistics_batch_size)
            measurements.record_health(history, runtime, batch, deferred, step)
        if measurements.scores_are_due(context.plan, step):
            self._record_scores()

    def _record_loss(self, step: int) -> None:
        latest, history = self._context.latest, self.history

        has_several = len(self._context.runtime.program.losses) > 1

        def record() -> None:
            if latest.loss is not None:
                history[TRAIN_LOSS].append(step, latest.loss)
            for path, value in latest.losses.items() if has_several else ():
                history[layer_key(TRAIN_LOSS, path)].append(step, value)

        self._context.deferred.call_after(record)

    def _record_scores(self) -> None:
        latest, history = self._context.latest, self.history

        def record() -> None:
            assert latest.scores is not None
            measurements.record_scores(history, latest.scores)

        self._evaluator.refresh()
        self._context.deferred.call_after(record)
        if (context := self._context).plan.document.training.sharpness:
            batch = context.data.train_sample(context.plan.trace_batch_size)
            history[SHARPNESS].put(context.position.step, sharpness(context.runtime, batch))

    def train_loss(self, after: int = 0) -> float | None:
        """The mean loss of the last epoch's batches: at most 100, and only those after a step."""
        self.flush()
        count = min(100, self._context.plan.steps_per_epoch)
        return self.history[TRAIN_LOSS].recent_mean(count, after)

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What the last health check found, and any class that the latest scores ignore."""
        plan, check = self._context.plan, self._last_check
        step = measurements.last_health_check(self._context.position.step)
        if check is None or check[0] is not plan or check[1] != step:
            self.flush()
            check = self._last_check = plan, step, diagnose(plan, self.history, step)
        evaluator = self._evaluator
        return with_ignored_classes(
            check[2], plan, evaluator.scores, has_stopped=evaluator.has_stopped
        )
