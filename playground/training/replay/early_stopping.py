"""Early stopping for a run that keeps too few checkpoints to go back to its best step."""

from math import inf

from playground.training.metrics import measurements
from playground.training.replay.log import Checkpoint
from playground.training.replay.run import Run
from playground.training.trainer import Trainer


class EarlyStopping:
    """Keeps a run's state at its lowest validation loss, from the current step on.

    It holds only arrays, so it can follow a run from one process to another.
    """

    def __init__(self, run: Run) -> None:
        self._best_loss = inf
        self._best: Checkpoint | None = None
        if not run.trainer.context.is_untrained:
            self._keep_if_best(run)

    def after_step(self, run: Run) -> None:
        """Compare the validation loss, at the steps at which the run is scored anyway."""
        if measurements.scores_are_due(run.trainer.plan, run.end.step):
            self._keep_if_best(run)

    def _keep_if_best(self, run: Run) -> None:
        loss = run.trainer.evaluator.estimate().validation_loss
        if loss is not None and loss < self._best_loss:
            state = run.trainer.state(with_history=False)
            self._best_loss, self._best = loss, Checkpoint(run.end, state)

    def restore_best(self, run: Run) -> bool:
        """End the run at its best step, and return whether that is an earlier one."""
        self._keep_if_best(run)
        if (best := self._best) is None or best.position == run.end:
            return False
        run.truncate(best.position, Trainer(run.trainer.plan, best.state, run.trainer.device))
        return True
