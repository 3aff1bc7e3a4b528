"""How the rate changes over a run. The class's name identifies a schedule in project files.

A run must know its rate from the step alone, so each has a formula here. Exports use the scheduler
that `call` names, and a test holds the two together.
"""

import math
import re
from dataclasses import dataclass
from typing import Any, ClassVar

from playground.layers.calls import ConstructorCall, SourceExpression
from playground.schema import Record, setting

_STEPS = (1, 10**12)


def _length() -> Any:
    help = "How many steps the schedule lasts. After that the last learning rate holds."
    return setting(None, "Total steps", help, limits=_STEPS, automatic="epochs", last=True)


def _gamma(default: float) -> Any:
    return setting(default, "Factor", "What the rate is multiplied by.", limits=(0, 1))


@dataclass(frozen=True)
class Schedule(Record):
    """The rate stays as it is."""

    title: ClassVar[str] = "Constant"

    @property
    def kind(self) -> str:
        return type(self).__name__

    def num_steps(self, epochs_worth: int) -> int:
        """Its length, given the number of steps in the project's epochs."""
        return epochs_worth

    def lr_at(self, base: float, step: int, length: int) -> float:
        """For the update that follows `step` others. Past `length` the last rate holds."""
        return base * self._factor(min(step, length - 1), length)

    def _factor(self, step: int, length: int) -> float:
        return 1

    def call(self, base: float, length: int) -> ConstructorCall | None:
        """The constructor in `optim.lr_scheduler`, less the optimizer. It steps with each batch."""
        return None


class Constant(Schedule):
    """The rate stays as it is."""


@dataclass(frozen=True)
class _FiniteSchedule(Schedule):
    total_steps: int | None = _length()

    def num_steps(self, epochs_worth: int) -> int:
        return self.total_steps or epochs_worth


@dataclass(frozen=True)
class StepLR(_FiniteSchedule):
    """The rate drops by a factor at even intervals."""

    title = "Steps"

    step_size: int = setting(300, "Every", "The steps between drops.", limits=_STEPS)
    gamma: float = _gamma(0.5)

    def _factor(self, step: int, length: int) -> float:
        return self.gamma ** (step // self.step_size)

    def call(self, base: float, length: int) -> ConstructorCall:
        return ConstructorCall.of(self.kind, step_size=self.step_size, gamma=self.gamma)


@dataclass(frozen=True)
class MultiStepLR(_FiniteSchedule):
    """The rate drops by a factor at each of the steps that you list."""

    title = "Milestones"

    milestones: str = setting(
        "300, 600",
        "At steps",
        "Where the rate drops.",
        pattern=(r"\d{1,12}(\s*[ ,]\s*\d{1,12}){0,9}", "up to 10 steps, such as 300, 600"),
    )
    gamma: float = _gamma(0.1)

    def _milestone_steps(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.milestones)))

    def _factor(self, step: int, length: int) -> float:
        return self.gamma ** sum(each <= step for each in self._milestone_steps())

    def call(self, base: float, length: int) -> ConstructorCall:
        return ConstructorCall.of(self.kind, milestones=self._milestone_steps(), gamma=self.gamma)


@dataclass(frozen=True)
class ExponentialLR(_FiniteSchedule):
    """The rate shrinks by a small factor at every step."""

    title = "Exponential"

    gamma: float = _gamma(0.998)

    def _factor(self, step: int, length: int) -> float:
        return self.gamma**step

    def call(self, base: float, length: int) -> ConstructorCall:
        return ConstructorCall.of(self.kind, gamma=self.gamma)


@dataclass(frozen=True)
class CosineAnnealingLR(Schedule):
    """The rate falls along half a cosine wave: slowly, then quickly, then slowly."""

    title = "Cosine"

    final_fraction: float = setting(
        0.0, "Floor", "Where it ends, as a share of the rate.", limits=(0, 1)
    )
    T_max: int | None = _length()

    def num_steps(self, epochs_worth: int) -> int:
        return self.T_max or epochs_worth

    def _factor(self, step: int, length: int) -> float:
        return _cosine_anneal(1, self.final_fraction, step / length)

    def call(self, base: float, length: int) -> ConstructorCall:
        return ConstructorCall.of(
            self.kind, T_max=length, eta_min=float(f"{base * self.final_fraction:.12g}")
        )


@dataclass(frozen=True)
class OneCycleLR(_FiniteSchedule):
    """The rate climbs from a 25th of the optimizer's to all of it, and then falls to almost 0."""

    title = "One cycle"

    pct_start: float = setting(
        0.3, "Rise", "The share of its length that it climbs.", limits=(0.01, 0.9)
    )

    def num_steps(self, epochs_worth: int) -> int:
        """Both the climb and the fall need some steps."""
        return max(
            super().num_steps(epochs_worth), math.ceil(2 / min(self.pct_start, 1 - self.pct_start))
        )

    def _factor(self, step: int, length: int) -> float:
        peak = self.pct_start * length - 1
        if step <= peak:
            return _cosine_anneal(1 / 25, 1, step / peak)
        return _cosine_anneal(1, 1 / 25 / 1e4, (step - peak) / (length - 1 - peak))

    def call(self, base: float, length: int) -> ConstructorCall:
        return ConstructorCall.of(
            self.kind,
            max_lr=base,
            total_steps=length,
            pct_start=self.pct_start,
            cycle_momentum=False,
        )


@dataclass(frozen=True)
class LambdaLR(_FiniteSchedule):
    """The rate climbs in a straight line, and falls in another. Transformers often need this."""

    title = "Warm-up"

    warmup_steps: int = setting(50, "Warm-up", "The steps that it climbs for.", limits=_STEPS)

    def _factor(self, step: int, length: int) -> float:
        return min((step + 1) / self.warmup_steps, 1 - step / length)

    def call(self, base: float, length: int) -> ConstructorCall:
        source = f"lambda step: min((step + 1) / {self.warmup_steps}, 1 - step / {length})"
        return ConstructorCall(
            self.kind, (SourceExpression(source, lambda step: self._factor(step, length)),)
        )


def _cosine_anneal(start: float, end: float, done: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * done)) / 2


SCHEDULES: dict[str, type[Schedule]] = {
    kind.__name__: kind
    for kind in (
        Constant,
        StepLR,
        MultiStepLR,
        ExponentialLR,
        CosineAnnealingLR,
        OneCycleLR,
        LambdaLR,
    )
}
