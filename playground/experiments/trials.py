"""Short runs on the side: likely fixes against a control, and the learning-rate range test."""

from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf, isfinite

import numpy as np

from playground.data import validation
from playground.errors import DivergenceError
from playground.experiments.fixes import suggest_fixes
from playground.model.document import Document
from playground.model.schedules import ConstantSchedule
from playground.training.diagnostics.health import Diagnosis
from playground.training.metrics import history
from playground.training.records import Curve, Scores
from playground.training.replay.log import SavedRun
from playground.training.replay.run import Run
from playground.training.state import RunState
from playground.training.trainer import Trainer
from playground.training.work import Work

CONTROL = "No change"
_MIN_STEPS, _MAX_STEPS = 400, 2000
_LRS = np.geomspace(1e-6, 10, 141)
_SMOOTHING = 0.8
_CHECKPOINT_BYTES = 8 * 2**20


@dataclass(frozen=True)
class TrialResult:
    """How one fix has done so far."""

    title: str
    document: Document
    loss: Curve
    """The loss on the validation set."""
    scores: Scores | None
    """The latest scores, or None if the trial has diverged."""


class FixTrials:
    """One short run for each likely fix of a diagnosis, and one without a fix as a control.

    Each starts at step 0 with the same seed and pretrained weights, because the damage often lies
    in the weights.
    """

    def __init__(
        self, trainer: Trainer, diagnosis: Diagnosis, pretrained: RunState | None = None
    ) -> None:
        trainer.plan.require_program()
        document, self.diagnosis = trainer.plan.document, diagnosis
        self.steps = min(_MAX_STEPS, max(_MIN_STEPS, trainer.position.step))
        documents = {CONTROL: document} | suggest_fixes(document, diagnosis)
        self.documents, data = list(documents.values()), validation.with_validation(document.data)
        """Each trial's document as it would be adopted: without the trials' own validation set."""
        self.runs = [
            Run(
                SavedRun(replace(fixed, data=data), name=title, pretrained=pretrained),
                trainer.device,
            )
            for title, fixed in documents.items()
        ]
        for run in self.runs:
            run.checkpoints.budget = _CHECKPOINT_BYTES
        self.finished = False

    @property
    def progress(self) -> int:
        return sum(run.end.step for run in self.runs)

    def work(self) -> Work[None]:
        """Train the trials in turn, a step each, so that they can be compared at any time."""
        for step in range(self.steps):
            for run in self.runs:
                if run.failure is None:
                    with suppress(DivergenceError):
                        run.step()
                        yield step / self.steps
        for run in self.runs:
            run.trainer.evaluator.estimate()
        self.finished = True

    def results(self, points: int) -> tuple[TrialResult, ...]:
        def result(run: Run, document: Document) -> TrialResult:
            run.trainer.monitor.flush()
            loss = run.trainer.monitor.history[history.VALIDATION_LOSS].curve(points)
            scores = None if run.failure else run.trainer.evaluator.scores
            return TrialResult(run.name, document, loss, scores)

        return tuple(map(result, self.runs, self.documents))


def best_trial(results: tuple[TrialResult, ...]) -> int:
    """Return the index of the lowest validation loss.

    Unlike accuracy, the loss can rank trials that all score 100%, or all 0%.
    """
    losses = (result.scores.validation_loss if result.scores else None for result in results)
    finite = [loss if loss is not None and isfinite(loss) else inf for loss in losses]
    return finite.index(min(finite))


class LRRangeTest:
    """Takes one step at each of many rising learning rates, until the loss blows up.

    It starts from the initial weights.
    """

    def __init__(self, trainer: Trainer, pretrained: RunState | None = None) -> None:
        document = replace(trainer.plan.document, schedule=ConstantSchedule())
        self._trainer = Trainer(document, pretrained or RunState(), trainer.device, recording=False)
        self.lrs: list[float] = []
        self.losses: list[float] = []
        """The exponential moving average of the batches' losses."""
        self.finished = False

    @property
    def progress(self) -> int:
        return len(self.lrs)

    def work(self) -> Work[None]:
        trainer, total, count = self._trainer, 0.0, 0.0
        for done, lr in enumerate(_LRS.tolist()):
            trainer.step(lr=lr)
            trainer.monitor.flush()
            total, count = _SMOOTHING * total + (trainer.monitor.loss or 0), _SMOOTHING * count + 1
            if not total / count <= 4 * abs(self.losses[0] if self.losses else inf):
                break
            self.lrs.append(lr)
            self.losses.append(total / count)
            yield done / len(_LRS)
        self.finished = True

    @property
    def suggestion(self) -> float | None:
        """A tenth of the learning rate at which the loss was lowest, if it fell at all."""
        initial_loss = np.median(self.losses[:20] or 0)
        if not self.finished or min(self.losses, default=0) >= initial_loss - 0.05 * abs(
            initial_loss
        ):
            return None
        return float(f"{self.lrs[int(np.argmin(self.losses))] / 10:.1g}")
