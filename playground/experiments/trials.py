"""A trial: a run from step 0 that can be trained a slice at a time, in any process.

Note [Slices]. A future reports nothing until it ends. So a trial is a value that holds its whole
state, and `advance` trains it for some seconds and returns the next value. That gives live curves,
quick cancelling, and little loss when a worker dies, on any `Executor`. Slices change no bit of the
result, for the same reason that a saved run continues exactly.
"""

from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from enum import Enum
from math import inf, isfinite
from time import perf_counter
from typing import Self

import engine
from playground.data import validation
from playground.errors import DivergenceError, UserError
from playground.model.document import Document
from playground.model.planning.memory import RECENT_CHECKPOINTS
from playground.model.planning.planner import make_plan
from playground.training.devices import CPU
from playground.training.metrics import history
from playground.training.records import finite_or_none
from playground.training.replay.early_stopping import EarlyStopping
from playground.training.replay.log import RunLog, SavedRun
from playground.training.replay.run import Run
from playground.training.state import RunState
from playground.training.trainer import Trainer
from playground.training.work import Work

MAX_CURVE_POINTS = 128
_RETRAINING_SECONDS = 0.1


class Status(Enum):
    """How far a trial has come. Project files and the command line's JSON have the values."""

    UNFINISHED = "unfinished"
    FINISHED = "finished"
    DIVERGED = "diverged"
    FAILED = "failed"
    """Its network cannot train, or its process has died."""


@dataclass(frozen=True)
class TrialResult:
    """What a trial has shown so far, without its weights. Every number is finite."""

    status: Status = Status.UNFINISHED
    step: int = 0
    steps: tuple[float, ...] = ()
    losses: tuple[float, ...] = ()
    """The validation loss at each of `steps`."""
    validation_loss: float | None = None
    test_loss: float | None = None
    ranking_loss: float | None = None
    """The validation loss that trials are ranked by. See `Trial.judge`."""
    score_name: str = ""
    score: float | None = None
    """The test score that is headlined, such as the accuracy."""
    error: str = ""

    @property
    def rank(self) -> float:
        """A number that is lower for a better trial, and infinite for one without a result."""
        return inf if self.ranking_loss is None else self.ranking_loss

    def without_curve(self) -> "TrialResult":
        return replace(self, steps=(), losses=())


def format_score(name: str, score: float | None) -> str:
    if score is None or not name:
        return ""
    return f"{score:.1%}" if "accuracy" in name else f"{score:.4g}"


@dataclass(frozen=True)
class Trial:
    """A document that is trained as `playground train` would, with a validation set."""

    document: Document
    """The document as a run would go on with it: without a validation set of the trial's own."""
    pretrained: RunState | None = None
    steps: int | None = None
    """None stands for the document's epochs, with its early stopping."""
    threads: int = 1
    device: str = CPU
    kernels: str = field(default_factory=engine.get_kernel_set, kw_only=True)
    judge: Document | None = None
    """Where trials differ in their loss, this document with the loss that ranks them all."""
    result: TrialResult = TrialResult()
    fraction: float = 0.0
    run: SavedRun | None = None
    """None before the first slice, and once the weights have been dropped."""
    early_stopping: EarlyStopping | None = None

    @property
    def is_done(self) -> bool:
        return self.result.status is not Status.UNFINISHED

    @property
    def size(self) -> int:
        """The bytes of the state that it holds."""
        return self.run.state.size if self.run else 0

    def restarted(self) -> Self:
        return replace(self, result=TrialResult(), fraction=0, run=None, early_stopping=None)

    def failed(self, reason: str) -> Self:
        result = _without_scores(self.result, Status.FAILED, reason)
        return replace(self, result=result, fraction=1, run=None, early_stopping=None)

    def build_run(self) -> Run:
        """Make the run, as far as it has come."""
        if self.run:
            return Run(replace(self.run, pretrained=self.pretrained), self.device)
        document = _with_validation(self.document)
        log = RunLog(document, threads=self.threads)
        return Run(SavedRun(document, log=log, pretrained=self.pretrained), self.device)

    def with_run(self, run: Run, result: TrialResult, fraction: float) -> Self:
        saved = replace(run.to_saved(), pretrained=None, rewind_points=())
        return replace(self, run=saved, result=result, fraction=fraction)

    def advance(self, seconds: float) -> Self:
        """Train for at least one step and about so long, and score the trial if that ends it."""
        run = self.build_run()
        (plan := run.trainer.plan).require_program()
        if self.device == CPU:
            run.checkpoints.keep_last = RECENT_CHECKPOINTS
        total, best = plan.total_steps if self.steps is None else self.steps, None
        if self.steps is None and plan.stops_early:
            best = copy(self.early_stopping) or EarlyStopping(run)
        deadline = perf_counter() + seconds
        try:
            while run.end.step < total:
                run.step()
                if best:
                    best.after_step(run)
                if perf_counter() > deadline:
                    break
            if run.end.step == total or self.device != CPU:  # A GPU reports divergence late.
                run.require_finite()
        except DivergenceError as error:
            evidence = run.failure.evidence if run.failure else ""
            reason = f"The loss diverged after step {error.step:,}. {evidence}".strip()
            result = _without_scores(self._progress(run), Status.DIVERGED, reason)
            return replace(self.with_run(run, result, 1), early_stopping=None)
        if run.end.step < total:
            later = self.with_run(run, self._progress(run), run.end.step / total)
            return replace(later, early_stopping=best)
        run.trainer.evaluator.estimate()
        result = self._progress(run)  # The curve keeps the steps that early stopping drops.
        if best:
            best.restore_best(run)
        return replace(self.with_run(run, self._scored(run, result), 1), early_stopping=None)

    def _progress(self, run: Run) -> TrialResult:
        """Report the curve so far, and the latest scores."""
        run.trainer.monitor.flush()
        curve = run.trainer.monitor.history[history.VALIDATION_LOSS].curve(MAX_CURVE_POINTS - 1)
        points = dict(zip(curve.steps.tolist(), curve.mean.tolist(), strict=True))
        result = replace(self.result, step=run.end.step)
        if (scores := run.trainer.evaluator.scores) and scores.validation_loss is not None:
            points[scores.step] = scores.validation_loss
            result = _with_scores(result, run.trainer)
        points = {step: loss for step, loss in points.items() if isfinite(loss)}
        return replace(result, steps=tuple(points), losses=tuple(points.values()))

    def _scored(self, run: Run, result: TrialResult) -> TrialResult:
        """Score the final weights on the whole test set."""
        run.trainer.evaluator.evaluate()
        result = replace(_with_scores(result, run.trainer), step=run.end.step)
        if result.validation_loss is None:
            return _without_scores(result, Status.DIVERGED, "The validation loss is not finite.")
        ranking_loss: float | None = result.validation_loss
        if self.judge:
            ranking_loss, state = None, run.trainer.state(with_history=False)
            with suppress(UserError):  # The project's loss may not suit this trial's network.
                trainer = Trainer(_with_validation(self.judge), state, self.device)
                ranking_loss = finite_or_none(trainer.evaluator.estimate().validation_loss)
        return replace(result, status=Status.FINISHED, ranking_loss=ranking_loss)

    def to_run(self) -> Work[Run]:
        """Make a run that can go on with all the data. Weights that were dropped are trained again.

        A trial that failed is not, since that might end this process too.
        """
        trial = self
        if self.run is None and self.result.status in (Status.FINISHED, Status.DIVERGED):
            trial = self.restarted()
            while not trial.is_done:
                yield trial.fraction
                trial = trial.advance(_RETRAINING_SECONDS)
        run = trial.build_run()
        run.is_fork = trial.is_done  # Early stopping has had its turn.
        run.edit(make_plan(self.document))
        return run


def _with_validation(document: Document) -> Document:
    return replace(document, data=validation.with_validation(document.data))


def _with_scores(result: TrialResult, trainer: Trainer) -> TrialResult:
    scores = trainer.evaluator.scores
    assert scores is not None
    name, score = scores.headline or ("", None)
    return replace(
        result, validation_loss=finite_or_none(scores.validation_loss),
        test_loss=finite_or_none(scores.loss), score_name=name, score=finite_or_none(score),
    )  # fmt: skip


def _without_scores(result: TrialResult, status: Status, error: str) -> TrialResult:
    return TrialResult(status, result.step, result.steps, result.losses, error=error)
