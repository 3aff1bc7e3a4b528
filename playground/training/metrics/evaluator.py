"""The test scores of a run's current weights."""

from math import prod

import numpy as np

import engine
from engine import Tensor
from playground.training.context import RunContext
from playground.training.metrics import scoring
from playground.training.records import Scores
from playground.training.work import Work, run_to_end

_MAX_KEPT_VALUES = 2**22


class Evaluator:
    """Scores a run's weights on the test set, and caches the result until they change."""

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._test_outputs: Tensor | None = None
        self._stopped_at: int | None = None

    @property
    def scores(self) -> Scores | None:
        """The latest scores, which may be some steps old."""
        return self._context.latest.scores

    @property
    def is_up_to_date(self) -> bool:
        return self.scores is not None and self.scores.step == self._context.position.step

    @property
    def has_stopped(self) -> bool:
        """Whether `scores` are those at which the run was paused or ended."""
        return self.is_up_to_date and self._stopped_at == self._context.position.step

    @property
    def test_outputs(self) -> Tensor | None:
        """The main head's outputs for a large test set, once all of it has been scored."""
        scores = self.scores
        is_whole = scores is not None and self.is_up_to_date and not scores.sample_size
        return self._test_outputs if is_whole else None

    def evaluate(self) -> Scores:
        """Score the current weights on the whole test set."""
        return run_to_end(self.evaluate_in_batches())

    def evaluate_in_batches(self) -> Work[Scores]:
        """`evaluate` as a generator, which must be dropped if the weights change meanwhile."""
        if self.estimate_at_stop().sample_size:
            plan = self._context.plan
            size = plan.data.test_size * prod(plan.head.loss.inputs[0].shape) if plan.head else 0
            kept = list[Tensor]() if 0 < size <= _MAX_KEPT_VALUES else None
            yield from self._score(plan.data.test_size, kept)
            self._test_outputs = engine.cat(kept) if kept else None
        return self.estimate()

    def estimate_at_stop(self) -> Scores:
        """`estimate`, for a run that has been paused or has ended at this step."""
        self._stopped_at = self._context.position.step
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

    def _score(self, count: int, kept: list[Tensor] | None = None) -> Work[None]:
        self._test_outputs = None
        context, latest = self._context, self._context.latest
        step, plan, data = context.position.step, context.plan, context.data

        def store(*totals: np.ndarray) -> None:
            latest.scores = scoring.scores(plan, data, count, step, *totals)

        totals = yield from scoring.measure(plan, context.runtime, data, count, kept)
        context.deferred.read(store, *totals)
