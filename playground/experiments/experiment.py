"""What sweeps, Try Fixes and the learning-rate range test share: a list of trials to train."""

from dataclasses import replace
from statistics import fmean
from typing import Generic, TypeVar

from playground.experiments.runner import Runner
from playground.experiments.trials import Trial, TrialResult
from playground.training.work import Work

T = TypeVar("T", bound=Trial)

CONTEST_NOTE = "Where objectives compete, a lower loss need not be better."
KEPT_BYTES = 256 * 2**20
"""The room for finished trials' weights. Any other is trained again when it is opened."""


class Experiment(Generic[T]):
    """Trials that are trained together. Its work may be stopped, and taken up again later."""

    def __init__(self, trials: list[T]) -> None:
        self.trials = trials
        self.revision = 0
        """Goes up whenever there is something new to show."""

    @property
    def results(self) -> list[TrialResult]:
        return [trial.result for trial in self.trials]

    @property
    def done_count(self) -> int:
        return sum(trial.is_done for trial in self.trials)

    @property
    def is_finished(self) -> bool:
        return self.done_count == len(self.trials)

    def title_of(self, index: int) -> str:
        """The name of the run that a trial becomes."""
        raise NotImplementedError

    def work(self, runner: Runner) -> Work[None]:
        fraction = self.done_count / len(self.trials)
        for index in runner.run(self.trials):
            if index is not None:
                self.revision += 1
                fraction = fmean(1 if x.is_done else x.fraction for x in self.trials)
                if self.trials[index].is_done:
                    self._drop_surplus_weights()
            yield fraction

    def _drop_surplus_weights(self) -> None:
        """Keep the weights of the best trial, and of the next best as far as there is room."""
        done = [index for index, trial in enumerate(self.trials) if trial.is_done and trial.run]
        total = 0
        for place, index in enumerate(sorted(done, key=lambda i: self.trials[i].result.rank)):
            total += self.trials[index].size
            if place and total > KEPT_BYTES:
                self.trials[index] = replace(self.trials[index], run=None)
