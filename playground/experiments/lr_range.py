"""The learning-rate range test: one step at each of many rising rates, until the loss blows up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf
from time import perf_counter
from typing import Self

import numpy as np

from playground.experiments.experiment import Experiment
from playground.experiments.trials import Status, Trial, TrialResult
from playground.model.schedules import ConstantSchedule
from playground.training.replay.log import SavedRun
from playground.training.state import RunState
from playground.training.trainer import Trainer

_LRS: list[float] = np.geomspace(1e-6, 10, 141).tolist()
_SMOOTHING = 0.8


def _next_average(averages: Sequence[float], loss: float) -> float:
    """Extend an exponential moving average, which is corrected for its short start."""
    weight = (1 - _SMOOTHING) / (1 - _SMOOTHING ** (len(averages) + 1))
    return (1 - weight) * averages[-1] + weight * loss if averages else loss


@dataclass(frozen=True)
class _RisingTrial(Trial):
    """Its result's `losses` are the moving average of the batches' losses."""

    def advance(self, seconds: float) -> Self:
        state = self.run.state if self.run else self.pretrained or RunState()
        trainer = Trainer(self.document, state, self.device, recording=False)
        losses, deadline, status = (
            list(self.result.losses),
            perf_counter() + seconds,
            Status.FINISHED,
        )
        for lr in _LRS[len(losses) :]:
            trainer.step(lr=lr)
            trainer.monitor.flush()
            average = _next_average(losses, trainer.monitor.loss or 0)
            if not average <= 4 * abs(losses[0] if losses else inf):
                break
            losses.append(average)
            if perf_counter() > deadline:
                status = Status.UNFINISHED
                break
        result = TrialResult(status, len(losses), losses=tuple(losses))
        run = SavedRun(self.document, trainer.state()) if status is Status.UNFINISHED else None
        return replace(self, result=result, fraction=len(losses) / len(_LRS), run=run)


class LRRangeTest(Experiment[_RisingTrial]):
    """It starts from the initial weights."""

    def __init__(self, start: Trial) -> None:
        document = replace(start.document, schedule=ConstantSchedule())
        trial = _RisingTrial(document, start.pretrained, None, start.threads, start.device)
        super().__init__([trial])

    @property
    def losses(self) -> tuple[float, ...]:
        return self.results[0].losses

    @property
    def lrs(self) -> tuple[float, ...]:
        return tuple(_LRS[: len(self.losses)])

    @property
    def suggestion(self) -> float | None:
        """A tenth of the learning rate at which the loss was lowest, if it fell at all."""
        if self.results[0].status is not Status.FINISHED or not self.losses:
            return None
        initial_loss = np.median(self.losses[:20])
        if min(self.losses) >= initial_loss - 0.05 * abs(initial_loss):
            return None
        return float(f"{self.lrs[int(np.argmin(self.losses))] / 10:.1g}")
