"""Early stopping for a run that keeps too few checkpoints to go back to its best step."""

from math import inf

from playground.training.metrics import measurements
from playground.training.replay.log import LogPosition
from playground.training.replay.run import Run
from playground.training.trainer import Trainer


class EarlyStopping:
    """Keeps a copy of a run at its lowest validation loss, from the current step on."""

    def __init__(self, run: Run) -> None:
        self._run, self._best_loss = run, inf
        self._best: tuple[LogPosition, Trainer] | None = None
        if not run.trainer.context.is_untrained:
            self._keep_if_best()

    def after_step(self) -> None:
        """Compare the validation loss, at the steps at which the run is scored anyway."""
        if measurements.scores_are_due(self._run.trainer.plan, self._run.end.step):
            self._keep_if_best()

    def _keep_if_best(self) -> None:
        loss = self._run.trainer.evaluator.estimate().validation_loss
        if loss is not None and loss < self._best_loss:
            self._best_loss, self._best = loss, (self._run.end, self._run.trainer.copy())

    def restore_best(self) -> bool:
        """End the run at its best step, and return whether that is an earlier one."""
        self._keep_if_best()
        if self._best is None or self._best[0] == self._run.end:
            return False
        self._run.truncate(*self._best)
        return True
