"""Short runs on the side: likely remedies against a control, and a sweep of the rate."""

from dataclasses import dataclass, replace
from math import inf, isfinite

import numpy as np

from playground.data import validation
from playground.debugging.remedies import remedies
from playground.model.document import Document
from playground.model.schedules import Constant
from playground.training import history
from playground.training.health import Ailment
from playground.training.log import Stored
from playground.training.run import Run
from playground.training.trainer import Diverged, Trainer
from playground.training.views import Curve, Scores
from playground.training.work import Work

CONTROL = "No change"
_LEAST_STEPS, _MOST_STEPS = 400, 2000
_RATES = np.geomspace(1e-6, 10, 141)
_MEMORY = 0.8
_CHECKPOINT_BYTES = 8 * 2**20


@dataclass(frozen=True)
class Outcome:
    title: str
    document: Document
    loss: Curve
    """On the validation set."""
    scores: Scores | None
    """None if it has diverged."""


class Trials:
    """Each starts from step 0 with the same seed, for the harm often lies in the weights."""

    def __init__(self, present: Trainer, ailment: Ailment) -> None:
        present.plan.finished()
        document, self.ailment = present.plan.document, ailment
        self.steps = min(_MOST_STEPS, max(_LEAST_STEPS, present.position.step))
        documents = {CONTROL: document} | {x.title: x.document for x in remedies(document, ailment)}
        self.documents, data = list(documents.values()), validation.validated(document.data)
        """Each as it would be adopted: without a validation set that only the trials need."""
        trials = (Stored(replace(x, data=data), name=name) for name, x in documents.items())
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
                    except Diverged:
                        continue
                    yield step / self.steps
        for run in self.runs:
            run.trainer.estimate()
        self.finished = True

    def outcomes(self, points: int) -> tuple[Outcome, ...]:
        def outcome(run: Run, document: Document) -> Outcome:
            trainer = run.trainer
            trainer.settle()
            loss, scores = (
                trainer.history[history.VALIDATION_LOSS],
                None if run.failure else trainer.scores,
            )
            return Outcome(run.name, document, loss.curve(points), scores)

        return tuple(map(outcome, self.runs, self.documents))


def best(outcomes: tuple[Outcome, ...]) -> int:
    """By validation loss. Unlike accuracy, it tells apart those that are all right or all wrong."""
    found = (x.scores.validation_loss if x.scores else None for x in outcomes)
    losses = [each if each is not None and isfinite(each) else inf for each in found]
    return losses.index(min(losses))


class RangeTest:
    """From the starting weights, one step at each of many rates, until the loss takes off."""

    def __init__(self, present: Trainer) -> None:
        document = replace(present.plan.document, schedule=Constant())
        self._trainer = Trainer(document, device=present.device, recording=False)
        self.rates: list[float] = []
        self.losses: list[float] = []
        """A moving mean of the batches' losses."""
        self.finished = False

    @property
    def progress(self) -> int:
        return len(self.rates)

    def work(self) -> Work[None]:
        trainer, total, count = self._trainer, 0.0, 0.0
        for done, rate in enumerate(_RATES.tolist()):
            trainer.step(rate=rate)
            trainer.settle()
            total, count = _MEMORY * total + (trainer.loss or 0), _MEMORY * count + 1
            if not total / count <= 4 * (self.losses[0] if self.losses else inf):
                break
            self.rates.append(rate)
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
        return float(f"{self.rates[int(np.argmin(self.losses))] / 10:.1g}")
