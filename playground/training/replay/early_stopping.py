"""Early stopping for a run that keeps too few checkpoints to go back to its best step."""

from math import inf

from playground.training.metrics import measurements
from playground.training.replay.log import LogPosition
from playground.training.replay.run import Run
from playground.training.trainer import Trainer


class EarlyStopping:
    """Holds a copy of a run as it was where its validation loss was least, from now on."""

    def __init__(self, run: Run) -> None:
        self._run, self._loss = run, inf
        self._kept: tuple[LogPosition, Trainer] | None = None
        if not run.trainer.context.is_untrained:
            self._compare()

    def after_step(self) -> None:
        """After each step. It scores only where the run does so anyway."""
        if measurements.scores_are_due(self._run.trainer.plan, self._run.end.step):
            self._compare()

    def _compare(self) -> None:
        loss = self._run.trainer.evaluator.estimate().validation_loss
        if loss is not None and loss < self._loss:
            self._loss, self._kept = loss, (self._run.end, self._run.trainer.copy())

    def restore_best(self) -> bool:
        """End the run at its best step. Returns whether that is an earlier one."""
        self._compare()
        if self._kept is None or self._kept[0] == self._run.end:
            return False
        self._run.truncate(*self._kept)
        return True
