"""Why a network is not learning, worked out from its history alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from math import floor, inf, isfinite

import numpy as np

from playground.model.document import NodePath
from playground.model.planning.plan import Plan
from playground.training.metrics import history, statistics
from playground.training.metrics.history import History
from playground.training.records import Curve


class Diagnosis(Enum):
    """In the order in which they are listed."""

    NOT_FINITE = "Not a finite number"
    DEAD = "Dead ReLUs"
    EXPLODING = "Exploding gradients"
    RATE_TOO_HIGH = "Rate too high"
    SATURATED = "Saturation"
    VANISHING = "Vanishing gradients"
    RATE_TOO_LOW = "Rate too low"
    STALLED = "Stalled loss"
    OVERFITTING = "Overfitting"


_ADVICE = {
    Diagnosis.NOT_FINITE: "Reset with a lower rate or clipped gradients, or try the fixes.",
    Diagnosis.DEAD: "No gradient gets through them, so they seldom recover. Lower the rate and "
    "Reset, or use LeakyReLU.",
    Diagnosis.EXPLODING: "Clip the gradients' norm, lower the rate, or add a norm layer.",
    Diagnosis.RATE_TOO_HIGH: "Try a tenth of the rate.",
    Diagnosis.SATURATED: "Little gradient gets through there. Start with smaller weights, lower the "
    "rate, or put a norm layer before it.",
    Diagnosis.VANISHING: "Try ReLU or Tanh in place of any Sigmoid, a Kaiming start, norm layers, "
    "or skip connections.",
    Diagnosis.RATE_TOO_LOW: "Try ten or a hundred times the rate, or Adam.",
    Diagnosis.STALLED: "Try more neurons or layers, activations between them, or another rate.",
    Diagnosis.OVERFITTING: "Stop earlier, or try weight decay, Dropout, fewer neurons or more data.",
}

_FIRST_VERDICT, _PATIENCE, _STALL = 25, 100, 500
"""Steps before anything is reported, before slowness is, and before a stall is."""
_DEAD, _SATURATED = 0.7, 0.75
_POOR = 0.4
"""A network that removes less than this share of a guess's error has yet to learn its task."""
_VANISHED, _EXPLODED = 1e-3, 1e3
_CREEPING, _LEAPING = 2e-5, 0.1
"""Update ratios."""


@dataclass(frozen=True)
class Finding:
    diagnosis: Diagnosis
    path: NodePath
    """The layer to mark. What concerns the whole run marks the loss."""
    evidence: str
    step: int

    @property
    def title(self) -> str:
        return self.diagnosis.value

    @property
    def advice(self) -> str:
        return _ADVICE[self.diagnosis]

    def __str__(self) -> str:
        return f"{self.title}. {self.evidence} {self.advice}"


def diagnose(plan: Plan, past: History, step: int) -> tuple[Finding, ...]:
    """What is wrong at a checkup. A symptom is left out where its cause has been found."""
    if plan.program is None or step < _FIRST_VERDICT:
        return ()
    case = _HealthCheck(plan, past, step)
    causes = [*case.dead(), *case.exploding(), *case.rate_too_high(), *case.saturated()]
    for symptom in (case.vanishing, case.rate_too_low, case.stalled):
        causes = causes or list(symptom())
    return (*causes, *case.overfitting())


def _percent(fraction: float) -> str:
    """Rounded down, so that 100% means all."""
    return f"{floor(100 * fraction + 1e-9)}%"


class _HealthCheck:
    """A figure that is unknown is NaN, so every comparison with it is false."""

    def __init__(self, plan: Plan, past: History, step: int) -> None:
        self._plan, self._past, self._step = plan, past, step
        self._loss_node = plan.require_program().loss.path
        span = min(200, max(20, step // 4))
        self._lately, self._period = (step - span, step), f"Over the last {span} steps"
        self._loss = past.mean(history.TRAIN_LOSS, *self._lately)
        self._first_loss = past.first(history.TEST_LOSS)
        self._poor = not past.latest(history.SKILL, step) >= _POOR
        layers = dict.fromkeys(spec.path for spec in plan.parameters if not spec.frozen)
        self._gradients, self._updates = (
            {path: past.mean(history.layer_key(kind, path), *self._lately) for path in layers}
            for kind in (history.GRADIENT, history.UPDATE)
        )
        for table in (self._gradients, self._updates):
            for path in [path for path, value in table.items() if np.isnan(value)]:
                del table[path]

    def _found(self, ailment: Diagnosis, path: NodePath, evidence: str) -> Finding:
        return Finding(ailment, path, evidence, self._step)

    def _recorded(self, name: str) -> Curve:
        """Every value so far, as it is stored."""
        series = self._past[name].until(self._step)
        return series.curve(len(series.table))

    def _shares(self, kind: str) -> Iterator[tuple[NodePath, float]]:
        """Not of the last layer: a network may well answer with zeros, or with certainty."""
        applies = statistics.can_die if kind == history.DEAD else statistics.can_saturate
        last = (self._plan.require_program().network.output,)
        for path, each in self._plan.nodes.items():
            if applies(each.layer) and path != last:
                yield (
                    path,
                    self._past.mean(history.layer_key(kind, path), self._step - 1, self._step),
                )

    def dead(self) -> Iterator[Finding]:
        for path, share in self._shares(history.DEAD):
            if share >= _DEAD:
                # Not a count, for the layer may have been resized since the checkup.
                yield self._found(
                    Diagnosis.DEAD,
                    path,
                    f"{_percent(share)} of the units of {self._plan.qualified_name(path)} gave 0 for every "
                    "sample that was tried.",
                )

    def saturated(self) -> Iterator[Finding]:
        # A network that is learning fast may overshoot at first, and come back by itself.
        lasting = self._step >= _PATIENCE or self._loss > 0.9 * self._first_loss
        for path, share in self._shares(history.SATURATED):
            if share >= _SATURATED and self._poor and lasting:
                yield self._found(
                    Diagnosis.SATURATED,
                    path,
                    f"{_percent(share)} of the values of {self._plan.qualified_name(path)} lay where its "
                    "slope is under 4% of its steepest.",
                )

    def exploding(self) -> Iterator[Finding]:
        if self._gradients and self._poor:
            path = max(self._gradients, key=self._gradients.__getitem__)
            norm, name = self._gradients[path], self._plan.qualified_name(path)
            first = self._past.first(history.layer_key(history.GRADIENT, path))
            last = [*self._gradients][-1]
            if norm > _EXPLODED * max(first, 0.1):
                measure = f"It was {first:.2g} at first."
            elif norm > _EXPLODED * max(self._gradients[last], 0.1):
                measure = f"That of {self._plan.qualified_name(last)} averaged {self._gradients[last]:.2g}."
            else:
                return
            yield self._found(
                Diagnosis.EXPLODING,
                path,
                f"{self._period} the gradient norm of {name} averaged {norm:.2g}. {measure}",
            )

    def rate_too_high(self) -> Iterator[Finding]:
        if self._updates and self._poor:
            path = max(self._updates, key=self._updates.__getitem__)
            ratio, worse = self._updates[path], self._loss > 1.5 * self._first_loss
            thrashing = self._step >= _PATIENCE and self._loss > 0.9 * self._first_loss
            if isfinite(ratio) and ratio > (
                _LEAPING / 10 if worse else _LEAPING if thrashing else inf
            ):
                yield self._found(Diagnosis.RATE_TOO_HIGH, self._loss_node, self._movement(path))

    def vanishing(self) -> Iterator[Finding]:
        if len(self._gradients) > 2 and self._poor:
            # Those after a layer are the measure of it: the gradient has come from there.
            *earlier, last = self._gradients
            path = min(earlier, key=self._gradients.__getitem__)
            norm, measure = self._gradients[path], self._gradients[last]
            # Adam makes full steps of however small a gradient.
            if norm < _VANISHED * measure and self._updates.get(path, 0) < 5 * _CREEPING:
                yield self._found(
                    Diagnosis.VANISHING,
                    path,
                    f"{self._period} the gradient norm of {self._plan.qualified_name(path)} averaged "
                    f"{norm:.2g}, against {measure:.2g} at {self._plan.qualified_name(last)}.",
                )

    def rate_too_low(self) -> Iterator[Finding]:
        most = max(self._updates.values(), default=inf)
        slow = most < _CREEPING and self._loss > 0.8 * self._first_loss
        if slow and self._poor and self._step >= _PATIENCE and any(self._gradients.values()):
            path = max(self._updates, key=self._updates.__getitem__)
            yield self._found(Diagnosis.RATE_TOO_LOW, self._loss_node, self._movement(path))

    def _movement(self, fastest: NodePath) -> str:
        return (
            f"{self._period} the training loss averaged {self._loss:.3g}; the test loss was "
            f"{self._first_loss:.3g} before training. The layer that moved most, "
            f"{self._plan.qualified_name(fastest)}, moved by {self._updates[fastest]:.2g} of its size in an "
            "average step."
        )

    def stalled(self) -> Iterator[Finding]:
        step, span = self._step, min(2000, max(_STALL // 2, self._step // 4))
        before, now = (
            self._past.mean(history.TRAIN_LOSS, end - span, end) for end in (step - span, step)
        )
        if step >= _STALL and self._poor and now > 0.99 * before:
            yield self._found(
                Diagnosis.STALLED,
                self._loss_node,
                f"The training loss averaged {now:.3g} over the last {span:,} steps, and "
                f"{before:.3g} over the {span:,} before. {self._against_baseline()}".strip(),
            )

    def _against_baseline(self) -> str:
        """The latest test score beside a guess's, worked back from `Scores.skill`."""
        skill = self._past.latest(history.SKILL, self._step)
        if not isfinite(skill):
            return ""
        when = f"At step {self._recorded(history.SKILL).steps[-1]:,.0f}"
        if not self._plan.is_classification:
            return f"{when} its squared test error was {1 - skill:.3g} times that of guessing."
        accuracy = self._past.latest(history.TEST_ACCURACY, self._step)
        baseline = abs(accuracy - skill) / (1 - skill)
        # The skill is also 0 where guessing is never wrong, so that one tells no baseline.
        versus = f"against {baseline:.1%} for" if skill else "no better than"
        return (
            f"{when} the test accuracy was {accuracy:.1%}, {versus} guessing the commonest class."
        )

    def overfitting(self) -> Iterator[Finding]:
        """Its step is one to go back to, so it is found on validation data if there is any."""
        held = "validation" if self._plan.data.validation_size else "test"
        name = history.VALIDATION_LOSS if self._plan.data.validation_size else history.TEST_LOSS
        tests = self._past[name].until(self._step).curve(256)
        if len(tests.steps) < 6:
            return
        # One lucky or unlucky score decides nothing.
        steady = np.median(np.lib.stride_tricks.sliding_window_view(tests.mean, 3), axis=1)
        best, now = steady.min(), steady[-1]
        if now > max(1.3 * best, best + 0.25 * self._first_loss) and self._loss < 0.5 * best:
            tests = self._recorded(name)
            lowest, latest = (
                f"{tests.mean[at]:.3g} at step {tests.steps[at]:,.0f}"
                for at in (int(tests.mean.argmin()), -1)
            )
            yield self._found(
                Diagnosis.OVERFITTING,
                self._loss_node,
                f"The {held} loss rose from {lowest} to {latest}. {self._period} the training "
                f"loss averaged {self._loss:.2g}.",
            )
