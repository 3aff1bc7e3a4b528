"""How a sweep's choices compare, given the spread of their seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from statistics import fmean, stdev

import numpy as np

from playground.experiments.sweeps.spec import SweepSpec
from playground.experiments.trials import Status, TrialResult
from playground.text import format_count
from playground.training.records import Curve

_MAX_NAMED = 3


@dataclass(frozen=True)
class ChoiceSummary:
    """One choice over its seeds. It has means only once every seed has finished."""

    index: int
    trial: int
    """The index of its best trial."""
    done: int
    """How many of its trials have ended."""
    loss: float | None = None
    """The mean of the validation loss that trials are ranked by."""
    spread: float | None = None
    """That loss's standard deviation, if there are several seeds."""
    test_loss: float | None = None
    score: float | None = None
    problem: str = ""
    """Why it has no means and never will, such as "1 of 3 diverged"."""

    @property
    def rank(self) -> float:
        return inf if self.loss is None else self.loss

    def describe_loss(self, digits: int = 4) -> str:
        """The mean with its spread, or else the problem, if there is one."""
        spread = "" if self.spread is None else f" ± {self.spread:.2g}"
        return self.problem if self.loss is None else f"{self.loss:.{digits}g}{spread}"

    def is_within_spread_of(self, other: "ChoiceSummary") -> bool:
        """Whether the two means lie closer than their standard deviations added together."""
        if self.spread is None or other.spread is None:
            return False
        return abs(self.rank - other.rank) <= self.spread + other.spread


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if len(known) == len(values) else None


def summarize(spec: SweepSpec, results: Sequence[TrialResult]) -> list[ChoiceSummary]:
    """Summarize each choice. One bad seed rules a choice out: the others were only lucky."""
    summaries, count = [], len(spec.choices)
    for index in range(count):
        own = results[index::count]
        best = min(range(index, len(results), count), key=lambda trial: results[trial].rank)
        done = sum(x.status is not Status.UNFINISHED for x in own)
        bad = [x.status.value for x in own if x.status in (Status.DIVERGED, Status.FAILED)]
        if (loss := _mean([x.ranking_loss for x in own])) is None:
            part = f"{len(bad)} of {len(own)} " if len(bad) < len(own) else ""
            summaries.append(ChoiceSummary(index, best, done, problem=part + bad[0] if bad else ""))
            continue
        spread = stdev(x.rank for x in own) if len(own) > 1 else None
        test_loss, score = _mean([x.test_loss for x in own]), _mean([x.score for x in own])
        summaries.append(ChoiceSummary(index, best, done, loss, spread, test_loss, score))
    return summaries


def score_name(results: Sequence[TrialResult]) -> str:
    """The name of the trials' score. It is empty unless all that have one have the same."""
    names = {result.score_name for result in results if result.score is not None}
    return names.pop() if len(names) == 1 else ""


def best_choice(summaries: Sequence[ChoiceSummary]) -> ChoiceSummary | None:
    """The choice with the lowest mean validation loss. The test set has no say."""
    best = min(summaries, key=lambda summary: summary.rank)
    return None if best.loss is None else best


def rivals_of(best: ChoiceSummary, summaries: Sequence[ChoiceSummary]) -> list[ChoiceSummary]:
    """The other choices whose difference from the best is within the spread of seeds."""
    close = (x for x in summaries if x is not best and x.is_within_spread_of(best))
    return sorted(close, key=lambda summary: summary.rank)


def verdict(spec: SweepSpec, summaries: Sequence[ChoiceSummary], is_finished: bool) -> str:
    """Name the best choice, and say whether the seeds can tell it from the others."""
    if (best := best_choice(summaries)) is None:
        return "No choice has trained to its end with every seed." if is_finished else ""
    loss = f"a validation loss of {best.describe_loss()}"
    if len(summaries) == 1:
        return f"It has {loss}."
    text = f"Best{'' if is_finished else ' so far'}: {spec.describe(best.index)}, with {loss}."
    if spec.seeds == 1:
        return f"{text} One seed cannot show whether a difference is chance."
    if not (rivals := rivals_of(best, summaries)):
        has_others = sum(summary.loss is not None for summary in summaries) > 1
        return f"{text} Its lead is more than the spread of seeds." if has_others else text
    names = [spec.describe(rival.index) for rival in rivals]
    if len(names) > _MAX_NAMED:
        names[_MAX_NAMED - 1 :] = [format_count(len(names) - _MAX_NAMED + 1, "other")]
    return f"{text} Its lead over {'; '.join(names)} is within the spread of seeds."


def band(results: Sequence[TrialResult]) -> Curve:
    """The lowest, mean and highest validation loss at each step, of the trials that got so far."""
    started = [result for result in results if result.steps]
    steps = np.array(max((x.steps for x in started), key=lambda steps: steps[-1], default=()))
    if not started:
        return Curve(steps, steps, steps, steps)
    table = np.array([np.interp(steps, x.steps, x.losses, right=np.nan) for x in started])
    return Curve(steps, np.nanmin(table, 0), np.nanmean(table, 0), np.nanmax(table, 0))
