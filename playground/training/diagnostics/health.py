"""The health check: why a network is not learning, worked out from its history alone."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from math import floor, inf, isfinite

import numpy as np

from playground.data.splitting import TIME
from playground.layers import Layer
from playground.model.document import NodePath
from playground.model.planning.plan import Plan
from playground.training.metrics import history as keys
from playground.training.metrics.forecasts import is_forecast
from playground.training.metrics.history import History
from playground.training.records import Curve


class Diagnosis(Enum):
    """A way in which training goes wrong, with its title. Findings are listed in this order.

    A member's name, in lower case, is a finding's `kind` in the command line's JSON.
    """

    NOT_FINITE = "Not a finite number"
    NO_ZERO_GRAD = "No zero_grad"
    NOT_IN_OPTIMIZER = "Parameter not in the optimizer"
    NO_GRADIENT = "Parameter gets no gradient"
    EVAL_MODE = "Training in eval() mode"
    SOFTMAX_BEFORE_LOSS = "Softmax before cross-entropy"
    DEAD = "Dead ReLUs"
    EXPLODING = "Exploding gradients"
    RATE_TOO_HIGH = "Learning rate too high"
    SATURATED = "Saturation"
    VANISHING = "Vanishing gradients"
    RATE_TOO_LOW = "Learning rate too low"
    STALLED = "Stalled loss"
    OVERFITTING = "Overfitting"
    IGNORED_CLASS = "Rare class ignored"


SLIPS = {
    Diagnosis.NO_ZERO_GRAD: "Call optimizer.zero_grad() once in each step, before backward().",
    Diagnosis.NOT_IN_OPTIMIZER: "Give the optimizer model.parameters() once the model is whole. "
    "To freeze a layer on purpose, call requires_grad_(False) on it.",
    Diagnosis.NO_GRADIENT: "Keep an unbroken path from the layer to the loss, and clear gradients "
    "before backward(). If the layer is not needed, remove or freeze it.",
    Diagnosis.EVAL_MODE: "Call model.train() before training, and again after each evaluation.",
    Diagnosis.SOFTMAX_BEFORE_LOSS: "That slows learning. Give the loss the logits.",
}
"""The mistakes that only a hand-written loop can make, each with its advice."""

_SHORT_TITLES = {
    Diagnosis.NOT_IN_OPTIMIZER: "Not in the optimizer",
    Diagnosis.NO_GRADIENT: "No gradient",
    Diagnosis.EVAL_MODE: "In eval() mode",
    Diagnosis.SOFTMAX_BEFORE_LOSS: "Softmax twice",
}
_ADVICE = {
    **SLIPS,
    Diagnosis.NOT_FINITE: "Reset with a lower learning rate or clipping, or try the fixes.",
    Diagnosis.DEAD: "No gradient gets through them, so they seldom recover. Lower the learning "
    "rate and Reset, or use LeakyReLU.",
    Diagnosis.EXPLODING: "Clip the gradient norm, lower the learning rate, or add a norm layer.",
    Diagnosis.RATE_TOO_HIGH: "Try a tenth of the learning rate.",
    Diagnosis.SATURATED: "Little gradient gets through there. Initialize with smaller weights, "
    "lower the learning rate, or put a norm layer before it.",
    Diagnosis.VANISHING: "Try ReLU or Tanh in place of any Sigmoid, Kaiming initialization, norm "
    "layers, or skip connections.",
    Diagnosis.RATE_TOO_LOW: "Try ten or a hundred times the learning rate, or Adam.",
    Diagnosis.STALLED: "Try more neurons or layers, activations between them, or another "
    "learning rate.",
    Diagnosis.OVERFITTING: "Stop earlier, or try weight decay, Dropout, fewer neurons or "
    "more data.",
    Diagnosis.IGNORED_CLASS: "Missing a rare class costs little, so the loss needs class weights. "
    "Set them to balanced, then Reset and train again.",
}

_NAIVE_FORECAST = "that of repeating the last value or season, whichever is better"

MILESTONES = _MIN_STEPS, _PATIENCE, _STALL_STEPS = 25, 100, 500
"""How many steps must pass before reporting anything, slow learning, and a stall."""
_DEAD_FRACTION, _SATURATED_FRACTION = 0.7, 0.75
MIN_SKILL = 0.4
"""A network that removes a smaller fraction of the baseline's error has yet to learn its task."""
_MIN_FALL = 0.2
"""So has one whose skill cannot be told, if its loss has fallen by a smaller fraction."""
_SOLVED_FRACTION = 1e-6
"""A training loss that has fallen to this fraction of the first has nowhere left to go."""
_VANISHING_RATIO, _EXPLODING_RATIO = 1e-3, 1e3
_LOW_UPDATE_RATIO, _HIGH_UPDATE_RATIO = 2e-5, 0.1


@dataclass(frozen=True)
class Finding:
    """A diagnosis that a health check made at one step, with the evidence for it."""

    diagnosis: Diagnosis
    path: NodePath
    """The layer to mark. A finding about the whole run marks the loss."""
    evidence: str
    step: int
    repair: Layer | None = field(default=None, kw_only=True)
    """The settings of the marked layer that are likely to mend it, where no trial could tell."""
    own_advice: str = field(default="", kw_only=True)
    """What to try, if that is not the usual advice for the diagnosis."""

    @property
    def title(self) -> str:
        return self.diagnosis.value

    @property
    def short_title(self) -> str:
        """The title as it fits on a card."""
        return _SHORT_TITLES.get(self.diagnosis, self.title)

    @property
    def advice(self) -> str:
        return self.own_advice or _ADVICE[self.diagnosis]

    def __str__(self) -> str:
        return f"{self.title}. {self.evidence} {self.advice}"


def diagnose(plan: Plan, history: History, step: int) -> tuple[Finding, ...]:
    """Run the health check at a step. A symptom is left out if its cause has been found."""
    if plan.program is None or step < _MIN_STEPS:
        return ()
    check = _HealthCheck(plan, history, step)
    causes = [*check.dead(), *check.exploding(), *check.lr_too_high(), *check.saturated()]
    for symptom in (check.vanishing, check.lr_too_low, check.stalled):
        causes = causes or list(symptom())
    return (*causes, *check.overfitting())


def diagnose_early(plan: Plan, history: History, step: int) -> tuple[Finding, ...]:
    """Like `diagnose`, but with dead units from the first step, for a run that may soon end."""
    if plan.program and step < _MIN_STEPS:
        return tuple(_HealthCheck(plan, history, step).dead())
    return diagnose(plan, history, step)


def _format_percent(fraction: float) -> str:
    """Format a percentage, rounding down so that 100% means all."""
    return f"{floor(100 * fraction + 1e-9)}%"


class _HealthCheck:
    """One test per diagnosis. An unknown value is NaN, so every comparison with it is false."""

    def __init__(self, plan: Plan, history: History, step: int) -> None:
        self._plan, self._history, self._step = plan, history, step
        self._loss_node, self._name = plan.require_program().losses[0].path, plan.qualified_name
        span = min(200, max(20, step // 4))
        self._window, self._period = (step - span, step), f"Over the last {span} steps"
        self._loss = history.mean(keys.TRAIN_LOSS, *self._window)
        self._starts_from_test = (
            bool(len(history[keys.TEST_LOSS].table)) and plan.data.split != TIME
        )
        """Whether the first test loss can stand for the first training loss, which is noisier.

        A watched script has none, and a later period's may be of quite another size.
        """
        self._first_loss = history.first(
            keys.TEST_LOSS if self._starts_from_test else keys.TRAIN_LOSS
        )
        program = plan.require_program()
        self._is_contest = len(program.objectives) > 1
        """Whether objectives may work against each other, so that their losses need not fall."""
        # A forecast's baselines read the input, and are hard to beat at all.
        min_skill = 0 if is_forecast(plan) else MIN_SKILL
        self._is_poor = not history.latest(keys.SKILL, step) >= min_skill
        # A head's skill is not the whole task if the network also has other losses or adds noise.
        if not (program.head and len(program.losses) == 1) or program.network.is_random:
            self._is_poor &= self._is_contest or self._has_risen_by(-_MIN_FALL)

    @cached_property
    def _gradients(self) -> dict[NodePath, float]:
        """The recent gradient norm of each trainable layer that has one."""
        return self._layer_means(keys.GRADIENT)

    @cached_property
    def _updates(self) -> dict[NodePath, float]:
        return self._layer_means(keys.UPDATE)

    def _has_risen_by(self, fraction: float) -> bool:
        """Whether the loss is above the first by this fraction of that, which may be negative."""
        return self._loss > self._first_loss + fraction * abs(self._first_loss)

    def _layer_means(self, kind: str) -> dict[NodePath, float]:
        paths = dict.fromkeys(spec.path for spec in self._plan.parameters if not spec.frozen)
        means = {x: self._history.mean(keys.layer_key(kind, x), *self._window) for x in paths}
        return {path: mean for path, mean in means.items() if not np.isnan(mean)}

    def _finding(self, diagnosis: Diagnosis, evidence: str, path: NodePath = ()) -> Finding:
        """Make a finding about a layer or, without a `path`, about the whole run."""
        return Finding(diagnosis, path or self._loss_node, evidence, self._step)

    def _full_curve(self, name: str) -> Curve:
        """Return a series up to this step, without merging its rows."""
        series = self._history[name].until(self._step)
        return series.curve(len(series.table))

    def _unit_fractions(self, kind: str) -> Iterator[tuple[NodePath, float]]:
        """Yield each layer's dead or saturated fraction.

        The last layer is skipped, because a network may rightly predict zeros, or be certain.
        """
        last, step = self._plan.require_program().output_paths, self._step
        for path, node in self._plan.nodes.items():
            applies = node.layer.can_die if kind == keys.DEAD else node.layer.can_saturate
            if applies and path not in last:
                yield path, self._history.mean(keys.layer_key(kind, path), step - 1, step)

    def dead(self) -> Iterator[Finding]:
        for path, fraction in self._unit_fractions(keys.DEAD):
            if fraction >= _DEAD_FRACTION:
                # Not a count, because the layer may have been resized since the check.
                units = f"{_format_percent(fraction)} of the units of {self._name(path)}"
                evidence = f"{units} gave 0 for every sample that was tried."
                yield self._finding(Diagnosis.DEAD, evidence, path)

    def saturated(self) -> Iterator[Finding]:
        # A network that is learning fast may overshoot at first, and come back by itself.
        is_lasting = self._step >= _PATIENCE or self._has_risen_by(-0.1)
        for path, fraction in self._unit_fractions(keys.SATURATED):
            if fraction >= _SATURATED_FRACTION and self._is_poor and is_lasting:
                values = f"{_format_percent(fraction)} of the values of {self._name(path)}"
                evidence = f"{values} lay where its derivative is under 4% of its maximum."
                yield self._finding(Diagnosis.SATURATED, evidence, path)

    def exploding(self) -> Iterator[Finding]:
        if self._gradients and self._is_poor:
            path = max(self._gradients, key=self._gradients.__getitem__)
            norm, name = self._gradients[path], self._name(path)
            first = self._history.first(keys.layer_key(keys.GRADIENT, path))
            last = [*self._gradients][-1]
            if norm > _EXPLODING_RATIO * max(first, 0.1):
                reference = f"It was {first:.2g} at first."
            elif norm > _EXPLODING_RATIO * max(self._gradients[last], 0.1):
                reference = f"That of {self._name(last)} averaged {self._gradients[last]:.2g}."
            else:
                return
            evidence = f"{self._period} the gradient norm of {name} averaged {norm:.2g}."
            yield self._finding(Diagnosis.EXPLODING, f"{evidence} {reference}", path)

    def lr_too_high(self) -> Iterator[Finding]:
        if self._updates and self._is_poor:
            path = max(self._updates, key=self._updates.__getitem__)
            ratio, is_worse = self._updates[path], self._has_risen_by(0.5) and not self._is_contest
            is_stuck = self._step >= _PATIENCE and self._has_risen_by(-0.1)
            limit = _HIGH_UPDATE_RATIO / 10 if is_worse else _HIGH_UPDATE_RATIO
            if (is_worse or is_stuck) and isfinite(ratio) and ratio > limit:
                yield self._finding(Diagnosis.RATE_TOO_HIGH, self._describe_updates(path))

    def vanishing(self) -> Iterator[Finding]:
        if len(self._gradients) > 2 and self._is_poor:
            # The last layer is the reference, because the gradient comes from there.
            *earlier, last = self._gradients
            path = min(earlier, key=self._gradients.__getitem__)
            norm, reference = self._gradients[path], self._gradients[last]
            # Adam takes full steps however small the gradient is, so the update must be small too.
            is_still = self._updates.get(path, 0) < 5 * _LOW_UPDATE_RATIO
            if norm < _VANISHING_RATIO * reference and is_still:
                evidence = (
                    f"{self._period} the gradient norm of {self._name(path)} averaged "
                    f"{norm:.2g}, against {reference:.2g} at {self._name(last)}."
                )
                yield self._finding(Diagnosis.VANISHING, evidence, path)

    def lr_too_low(self) -> Iterator[Finding]:
        largest = max(self._updates.values(), default=inf)
        is_slow = largest < _LOW_UPDATE_RATIO and self._has_risen_by(-0.2)
        if is_slow and self._is_poor and self._step >= _PATIENCE and any(self._gradients.values()):
            path = max(self._updates, key=self._updates.__getitem__)
            yield self._finding(Diagnosis.RATE_TOO_LOW, self._describe_updates(path))

    def _describe_updates(self, fastest: NodePath) -> str:
        first = "the test loss" if self._starts_from_test else "it"
        return (
            f"{self._period} the training loss averaged {self._loss:.3g}; {first} was "
            f"{self._first_loss:.3g} before training. The layer that moved most, "
            f"{self._name(fastest)}, moved by {self._updates[fastest]:.2g} of its size in an "
            "average step."
        )

    def stalled(self) -> Iterator[Finding]:
        step, span = self._step, min(2000, max(_STALL_STEPS // 2, self._step // 4))
        before = self._history.mean(keys.TRAIN_LOSS, step - 2 * span, step - span)
        now = self._history.mean(keys.TRAIN_LOSS, step - span, step)
        is_solved = 0 <= now < _SOLVED_FRACTION * self._first_loss
        is_flat = now > before - 0.01 * abs(before) and not (self._is_contest or is_solved)
        if step >= _STALL_STEPS and self._is_poor and is_flat:
            yield self._finding(
                Diagnosis.STALLED,
                f"The training loss averaged {now:.3g} over the last {span:,} steps, and "
                f"{before:.3g} over the {span:,} before. {self._describe_skill()}".strip(),
            )

    def _describe_skill(self) -> str:
        """Compare the latest test score with the baseline's, working back from `Scores.skill`."""
        skill = self._history.latest(keys.SKILL, self._step)
        if not isfinite(skill):
            return ""
        when = f"At step {self._full_curve(keys.SKILL).steps[-1]:,.0f}"
        if not self._plan.is_classification:
            baseline_name = _NAIVE_FORECAST if is_forecast(self._plan) else "the baseline's"
            return f"{when} its squared test error was {1 - skill:.3g} times {baseline_name}."
        if isfinite(balanced := self._history.latest(keys.BALANCED_ACCURACY, self._step)):
            return f"{when} the balanced test accuracy was {balanced:.1%}."
        accuracy = self._history.latest(keys.TEST_ACCURACY, self._step)
        baseline = abs(accuracy - skill) / (1 - skill)
        # The skill is also 0 if the baseline is never wrong, so 0 does not give its accuracy.
        versus = f"against {baseline:.1%} for" if skill else "no better than"
        return f"{when} the test accuracy was {accuracy:.1%}, {versus} the majority class."

    def overfitting(self) -> Iterator[Finding]:
        """Look for a rising loss: on validation data if there is any, as that may choose a step."""
        split = "validation" if self._plan.data.validation_size else "test"
        key = keys.VALIDATION_LOSS if self._plan.data.validation_size else keys.TEST_LOSS
        losses = self._history[key].until(self._step).curve(256)
        if len(losses.steps) < 6 or self._is_contest:
            return
        # One lucky or unlucky score decides nothing.
        smoothed = np.median(np.lib.stride_tricks.sliding_window_view(losses.mean, 3), axis=1)
        best, now = smoothed.min(), smoothed[-1]
        has_risen = now > best + max(0.3 * abs(best), 0.25 * abs(self._first_loss))
        if has_risen and self._loss < best - 0.5 * abs(best):
            losses = self._full_curve(key)
            lowest, latest = (
                f"{losses.mean[index]:.3g} at step {losses.steps[index]:,.0f}"
                for index in (int(losses.mean.argmin()), -1)
            )
            yield self._finding(
                Diagnosis.OVERFITTING,
                f"The {split} loss rose from {lowest} to {latest}. {self._period} the training "
                f"loss averaged {self._loss:.2g}.",
            )
