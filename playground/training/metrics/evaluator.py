"""The test scores of a run's current weights."""

import numpy as np

from playground.training.context import RunContext
from playground.training.metrics import scoring
from playground.training.records import Scores
from playground.training.work import Work, run_to_end


class Evaluator:
    """Scores a run's weights on the test set, and caches the result until they change."""

    def __init__(self, context: RunContext) -> None:
        self._context = context

    @property
    def scores(self) -> Scores | None:
        """The latest scores, which may be some steps old."""
        return self._context.latest.scores

    @property
    def is_up_to_date(self) -> bool:
        return self.scores is not None and self.scores.step == self._context.position.step

    def evaluate(self) -> Scores:
        """Score the current weights on the whole test set."""
        return run_to_end(self.evaluate_in_batches())

    def evaluate_in_batches(self) -> Work[Scores]:
        """`evaluate` as a generator, which must be dropped if the weights change meanwhile."""
        if self.estimate().sample_size:
            yield from self._score(self._context.plan.data.test_size)
        return self.estimate()

    def estimate(self) -> Scores:
        """Score the current weights, on a sample if the test set is large."""
        self.refresh()
        self._context.deferred.flush()
        assert self.scores is not None
        return self.scores

    def refresh(self) -> None:
        """Bring `scores` up to this step. On a GPU, they arrive with the next flush."""
        run_to_end(self.refresh_in_batches())

    def refresh_in_batches(self) -> Work[None]:
        """`refresh` as a generator, which must be dropped if the weights change meanwhile."""
        if not self.is_up_to_date:
            yield from self._score(scoring.sample_size(self._context.plan.data))

    def _score(self, count: int) -> Work[None]:
        context, latest = self._context, self._context.latest
        step, plan, data = context.position.step, context.plan, context.data

        def store(*totals: np.ndarray) -> None:
            latest.scores = scoring.scores(plan, data, count, step, *totals)

        totals = yield from scoring.measure(plan, context.runtime, data, count)
        context.deferred.read(store, *totals)
