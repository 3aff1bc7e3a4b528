"""A search along one direction for a step length that meets the strong Wolfe conditions.

With f(t) as the loss after a step of length t, they are

    f(t) ≤ f(0) + c₁ · t · f′(0)      the loss has fallen by enough
    |f′(t)| ≤ c₂ · |f′(0)|            the slope has flattened by enough

The search lengthens the step until an interval must hold such a t, and then narrows that interval.
Its constants and safeguards are PyTorch's, so that both try the same steps.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from engine._tensor import Tensor

_C1, _C2 = 1e-4, 0.9
_MIN_WIDTH = 1e-9
"""An interval across which no parameter changes by this much is not narrowed further."""


class Trial(NamedTuple):
    """What was found after a step of length t. `slope` is f′(t)."""

    t: float
    loss: float
    slope: float
    grad: Tensor


class StrongWolfeSearch:
    """One line search.

    Args:
        evaluate: Tries a step length.
        start: The trial at t = 0.
        max_trials: How many lengths may be tried after the first.
        scale: The largest change in any parameter, for t = 1.
    """

    def __init__(
        self, evaluate: Callable[[float], Trial], start: Trial, max_trials: int, scale: float
    ) -> None:
        self.evaluate, self.start, self.max_trials, self.scale = evaluate, start, max_trials, scale
        self.trials = 0

    def run(self, t: float) -> Trial:
        """Search from the length `t`, and return the best trial."""
        previous, trial = self.start, self.evaluate(t)
        while self.trials < self.max_trials:
            if self._is_too_high(trial) or (self.trials > 1 and trial.loss >= previous.loss):
                return self._narrow([previous, trial])
            if self._is_flat(trial):
                return trial
            if trial.slope >= 0:
                return self._narrow([previous, trial])
            shortest = trial.t + 0.01 * (trial.t - previous.t)
            t = _cubic_minimum(previous, trial, shortest, 10 * trial.t)
            previous, trial = trial, self._try(t)
        return self.start if self.start.loss <= trial.loss else trial

    def _narrow(self, ends: list[Trial]) -> Trial:
        best, was_near_an_end = _lower(ends), False
        while self.trials < self.max_trials:
            left, right = sorted(end.t for end in ends)
            if (right - left) * self.scale < _MIN_WIDTH:
                break
            t, margin = _cubic_minimum(ends[0], ends[1], left, right), 0.1 * (right - left)
            # A trial near an end hardly narrows the interval, so two in a row are not allowed.
            is_near_an_end = min(t - left, right - t) < margin
            if is_near_an_end and (was_near_an_end or not left < t < right):
                t, is_near_an_end = min(max(t, left + margin), right - margin), False
            trial, was_near_an_end = self._try(t), is_near_an_end
            if self._is_too_high(trial) or trial.loss >= ends[best].loss:
                ends[1 - best] = trial
                best = _lower(ends)
            elif self._is_flat(trial):
                return trial
            else:
                if trial.slope * (ends[1 - best].t - ends[best].t) >= 0:
                    ends[1 - best] = ends[best]
                ends[best] = trial
        return ends[best]

    def _try(self, t: float) -> Trial:
        self.trials += 1
        return self.evaluate(t)

    def _is_too_high(self, trial: Trial) -> bool:
        return trial.loss > self.start.loss + _C1 * trial.t * self.start.slope

    def _is_flat(self, trial: Trial) -> bool:
        return abs(trial.slope) <= -_C2 * self.start.slope


def _lower(ends: list[Trial]) -> int:
    return 0 if ends[0].loss <= ends[1].loss else 1


@np.errstate(all="ignore")  # On a straight line the minimum is at infinity, and so at a bound.
def _cubic_minimum(one: Trial, other: Trial, low: float, high: float) -> float:
    """The t in [low, high] nearest the minimum of the cubic with two trials' losses and slopes."""
    a, b = (one, other) if one.t <= other.t else (other, one)
    d1 = a.slope + b.slope - np.divide(3 * (a.loss - b.loss), a.t - b.t)
    d2 = np.sqrt(d1 * d1 - a.slope * b.slope)
    if math.isnan(d2):  # The cubic has no minimum.
        return (low + high) / 2
    t = b.t - (b.t - a.t) * ((b.slope + d2 - d1) / (b.slope - a.slope + 2 * d2))
    return min(max(float(t), low), high)
