"""Try Fixes: a short run for each likely fix of a diagnosis, beside a control."""

from dataclasses import replace

from playground.experiments.experiment import Experiment
from playground.experiments.fixes import suggest_fixes
from playground.experiments.trials import Trial
from playground.training.diagnostics.health import Diagnosis

CONTROL = "No change"
_MIN_STEPS, _MAX_STEPS = 400, 2000


class FixTrials(Experiment[Trial]):
    """Each trial starts at step 0, because the damage often lies in the weights."""

    def __init__(self, control: Trial, diagnosis: Diagnosis, steps_so_far: int) -> None:
        self.diagnosis = diagnosis
        self.steps = min(_MAX_STEPS, max(_MIN_STEPS, steps_so_far))
        documents = {CONTROL: control.document} | suggest_fixes(control.document, diagnosis)
        self._titles = list(documents)
        super().__init__(
            [replace(control, document=x, steps=self.steps) for x in documents.values()]
        )

    def title_of(self, index: int) -> str:
        return self._titles[index]

    @property
    def best(self) -> int | None:
        """The index of the lowest validation loss, once all have finished.

        Unlike accuracy, the loss can rank trials that all score 100%, or all 0%.
        """
        ranks = [result.rank for result in self.results]
        return ranks.index(min(ranks)) if self.is_finished else None
