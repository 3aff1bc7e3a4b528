"""Short runs on the side: likely remedies against a control, and a sweep of the rate."""

from dataclasses import dataclass, replace
from math import inf, isfinite

import numpy as np

from playground.data import validation
from playground.experiments.fixes import suggest_fixes
from playground.model.document import Document
from playground.model.schedules import Constant
from playground.training.diagnostics.health import Diagnosis
from playground.training.metrics import history
from playground.training.records import Curve, Scores
from playground.training.replay.log import SavedRun
from playground.training.replay.run import Run
from playground.training.trainer import DivergenceError, Trainer
from playground.training.work import Work

CONTROL = "No change"
_LEAST_STEPS, _MOST_STEPS = 400, 2000
_RATES = np.geomspace(1e-6, 10, 141)
_MEMORY = 0.8
_CHECKPOINT_BYTES = 8 * 2**20


@dataclass(frozen=True)
class TrialResult:
    title: str
    document: Document
    loss: Curve
    """On the validation set."""
    scores: Scores | None
    """None if it has diverged."""


class FixTrials:
    """Each starts from step 0 with the same seed, for the harm often lies in the weights."""

    def __init__(self, present: Trainer, ailment: Diagnosis) -> None:
        present.plan.require_program()
        document, self.diagnosis = present.plan.document, ailment
        self.steps = min(_MOST_STEPS, max(_LEAST_STEPS, present.position.step))
        documents = {CONTROL: document} | {
            x.title: x.document for x in suggest_fixes(document, ailment)
        }
        self.documents, data = list(documents.values()), validation.with_validation(document.data)
        """Each as it would be adopted: without a validation set that only the trials need."""
        trials = (SavedRun(replace(x, data=data), name=name) for name, x in documents.items())
        self.runs = [Run(each, present.device) for each in trials]
        for run in self.runs:
            run.checkpoints.budget = _CHECKPOINT_BYTES
        self.finished = False

    @property
    def progress(self) -> int:
        return sum(run.end.step for run in self.runs)

    def work(self) -> Work[None]:
        """They take turns, so that whatever has been done so far is a fair comparison."""
        for step in range(self.steps):
            for run in self.runs:
                if run.failure is None:
                    try:
                        run.step()
                    except DivergenceError:
                        continue
                    yield step / self.steps
        for run in self.runs:
            run.trainer.evaluator.estimate()
        self.finished = True

    def results(self, points: int) -> tuple[TrialResult, ...]:
        def outcome(run: Run, document: Document) -> TrialResult:
            trainer = run.trainer
            trainer.monitor.flush()
            loss, scores = (
                trainer.monitor.history[history.VALIDATION_LOSS],
                None if run.failure else trainer.evaluator.scores,
            )
            return TrialResult(run.name, document, loss.curve(points), scores)

        return tuple(map(outcome, self.runs, self.documents))


def best_trial(outcomes: tuple[TrialResult, ...]) -> int:
    """By validation loss. Unlike accuracy, it tells apart those that are all right or all wrong."""
    found = (x.scores.validation_loss if x.scores else None for x in outcomes)
    losses = [each if each is not None and isfinite(each) else inf for each in found]
    return losses.index(min(losses))


class LRRangeTest:
    """From the starting weights, one step at each of many rates, until the loss takes off."""

    def __init__(self, present: Trainer) -> None:
        document = replace(present.plan.document, schedule=Constant())
        self._trainer = Trainer(document, device=present.device, recording=False)
        self.lrs: list[float] = []
        self.losses: list[float] = []
        """A moving mean of the batches' losses."""
        self.finished = False

    @property
    def progress(self) -> int:
        return len(self.lrs)

    def work(self) -> Work[None]:
        trainer, total, count = self._trainer, 0.0, 0.0
        for done, rate in enumerate(_RATES.tolist()):
            trainer.step(lr=rate)
            trainer.monitor.flush()
            total, count = _MEMORY * total + (trainer.monitor.loss or 0), _MEMORY * count + 1
            if not total / count <= 4 * (self.losses[0] if self.losses else inf):
                break
            self.lrs.append(rate)
            self.losses.append(total / count)
            yield done / len(_RATES)
        self.finished = True

    @property
    def suggestion(self) -> float | None:
        """A tenth of the rate at which the loss was least, if it fell at all."""
        if not self.finished or min(self.losses, default=0) >= 0.95 * np.median(
            self.losses[:20] or 0
        ):
            return None
        return float(f"{self.lrs[int(np.argmin(self.losses))] / 10:.1g}")
