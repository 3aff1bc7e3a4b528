"""Learning-rate schedules. The class's name identifies a schedule in project files.

A run must know its learning rate from the step alone, so each schedule has a formula here. Exports
use the scheduler that `call` names, and a test checks that the two agree.
"""

import math
import re
from dataclasses import dataclass
from typing import Any, ClassVar

from playground.layers.calls import ConstructorCall, SourceExpression
from playground.schema import Record, setting

_STEP_LIMITS = (1, 10**12)


def _length() -> Any:
    help = "How many steps the schedule lasts. After that the last learning rate holds."
    return setting(None, "Total steps", help, limits=_STEP_LIMITS, automatic="epochs", last=True)


def _gamma(default: float) -> Any:
    return setting(default, "Decay factor", "Multiplies the learning rate.", limits=(0, 1))


@dataclass(frozen=True)
class Schedule(Record):
    """The settings of a schedule. The window shows a subclass's docstring as its help."""

    title: ClassVar[str] = "Constant"

    def num_steps(self, training_steps: int) -> int:
        """The schedule's length, given the number of steps in all of the project's epochs."""
        return training_steps

    def lr_at(self, base_lr: float, step: int, length: int) -> float:
        """The learning rate after `step` updates. Past `length`, the last value holds."""
        return base_lr * self._factor(min(step, length - 1), length)

    def _factor(self, step: int, length: int) -> float:
        """The learning rate at a step, as a fraction of the optimizer's."""
        return 1

    def call(self, base_lr: float, length: int) -> ConstructorCall | None:
        """The constructor call in `optim.lr_scheduler`, without its first argument, the optimizer.

        The scheduler steps after each batch.
        """
        return None


class ConstantSchedule(Schedule):
    """The learning rate stays the same."""

    kind = "Constant"


@dataclass(frozen=True)
class _FiniteSchedule(Schedule):
    total_steps: int | None = _length()

    def num_steps(self, training_steps: int) -> int:
        return self.total_steps or training_steps


@dataclass(frozen=True)
class StepLR(_FiniteSchedule):
    """The learning rate drops by a factor at even intervals."""

    title = "Steps"

    step_size: int = setting(300, "Step size", "The steps between drops.", limits=_STEP_LIMITS)
    gamma: float = _gamma(0.5)

    def _factor(self, step: int, length: int) -> float:
        return self.gamma ** (step // self.step_size)

    def call(self, base_lr: float, length: int) -> ConstructorCall:
        return ConstructorCall.of(self.kind, step_size=self.step_size, gamma=self.gamma)


@dataclass(frozen=True)
class MultiStepLR(_FiniteSchedule):
    """The learning rate drops by a factor at each of the steps that you list."""

    title = "Milestones"

    milestones: str = setting(
        "300, 600",
        "Milestones",
        "The steps at which the learning rate drops.",
        pattern=(r"\d{1,12}(\s*[ ,]\s*\d{1,12}){0,9}", "up to 10 steps, such as 300, 600"),
    )
    gamma: float = _gamma(0.1)

    def _milestone_steps(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.milestones)))

    def _factor(self, step: int, length: int) -> float:
        return self.gamma ** sum(milestone <= step for milestone in self._milestone_steps())

    def call(self, base_lr: float, length: int) -> ConstructorCall:
        return ConstructorCall.of(self.kind, milestones=self._milestone_steps(), gamma=self.gamma)


@dataclass(frozen=True)
class ExponentialLR(_FiniteSchedule):
    """The learning rate shrinks by a small factor at every step."""

    title = "Exponential"

    gamma: float = _gamma(0.998)

    def _factor(self, step: int, length: int) -> float:
        return self.gamma**step

    def call(self, base_lr: float, length: int) -> ConstructorCall:
        return ConstructorCall.of(self.kind, gamma=self.gamma)


@dataclass(frozen=True)
class CosineAnnealingLR(Schedule):
    """The learning rate falls along half a cosine wave: slowly, then quickly, then slowly."""

    title = "Cosine"

    final_fraction: float = setting(
        0.0, "Final fraction", "The last learning rate, as a fraction of the first.", limits=(0, 1)
    )
    T_max: int | None = _length()

    def num_steps(self, training_steps: int) -> int:
        return self.T_max or training_steps

    def _factor(self, step: int, length: int) -> float:
        return _cosine_anneal(1, self.final_fraction, step / length)

    def call(self, base_lr: float, length: int) -> ConstructorCall:
        return ConstructorCall.of(
            self.kind, T_max=length, eta_min=float(f"{base_lr * self.final_fraction:.12g}")
        )


@dataclass(frozen=True)
class OneCycleLR(_FiniteSchedule):
    """The learning rate rises from a 25th of the optimizer's to all of it, then falls to near 0."""

    title = "One cycle"

    pct_start: float = setting(
        0.3,
        "Warm-up fraction",
        "The fraction of the steps in which the learning rate rises.",
        limits=(0.01, 0.9),
    )

    def num_steps(self, training_steps: int) -> int:
        """The schedule's length, raised if need be so that rise and fall have two steps each."""
        shortest = math.ceil(2 / min(self.pct_start, 1 - self.pct_start))
        return max(super().num_steps(training_steps), shortest)

    def _factor(self, step: int, length: int) -> float:
        peak = self.pct_start * length - 1
        if step <= peak:
            return _cosine_anneal(1 / 25, 1, step / peak)
        return _cosine_anneal(1, 1 / 25 / 1e4, (step - peak) / (length - 1 - peak))

    def call(self, base_lr: float, length: int) -> ConstructorCall:
        return ConstructorCall.of(
            self.kind,
            max_lr=base_lr,
            total_steps=length,
            pct_start=self.pct_start,
            cycle_momentum=False,
        )


@dataclass(frozen=True)
class LambdaLR(_FiniteSchedule):
    """The learning rate rises linearly, and then falls linearly. Transformers often need this."""

    title = "Warm-up"

    warmup_steps: int = setting(
        50, "Warm-up steps", "The steps in which the learning rate rises.", limits=_STEP_LIMITS
    )

    def _factor(self, step: int, length: int) -> float:
        return min((step + 1) / self.warmup_steps, 1 - step / length)

    def call(self, base_lr: float, length: int) -> ConstructorCall:
        source = f"lambda step: min((step + 1) / {self.warmup_steps}, 1 - step / {length})"
        return ConstructorCall(
            self.kind, (SourceExpression(source, lambda step: self._factor(step, length)),)
        )


def _cosine_anneal(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


_KINDS = (
    ConstantSchedule, StepLR, MultiStepLR, ExponentialLR, CosineAnnealingLR, OneCycleLR, LambdaLR,
)  # fmt: skip
SCHEDULES: dict[str, type[Schedule]] = {kind().kind: kind for kind in _KINDS}
