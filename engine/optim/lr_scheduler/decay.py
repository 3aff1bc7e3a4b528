"""Schedulers that move the learning rate one way, by a fixed formula."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from engine.optim.lr_scheduler.base import (
    LRScheduler,
    check_fraction,
    check_positive,
)
from engine.optim.optimizer import Optimizer


class StepLR(LRScheduler):
    """Decays the learning rate at regular intervals: lr = lr₀ · gamma^⌊t / step_size⌋.

    Args:
        optimizer: The optimizer whose learning rate is set.
        step_size: The number of steps between decays.
        gamma: The factor of each decay.
        last_epoch: The last t that was reached, when resuming. −1 starts from the beginning.
    """

    _restarts_from_base_lrs = True

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        check_positive(step_size=step_size)
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        is_due = self.last_epoch > 0 and self.last_epoch % self.step_size == 0
        return self._current_lrs(self.gamma if is_due else 1)


class MultiStepLR(LRScheduler):
    """Decays the learning rate at chosen steps: lr = lr₀ · gamma^(number of milestones ≤ t).

    Args:
        optimizer: The optimizer whose learning rate is set.
        milestones: The values of t at which to decay.
        gamma: The factor of each decay.
        last_epoch: The last t that was reached, when resuming. −1 starts from the beginning.
    """

    _restarts_from_base_lrs = True

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._current_lrs(self.gamma ** self.milestones.get(self.last_epoch, 0))


class ExponentialLR(LRScheduler):
    """Decays the learning rate at every step: lr = lr₀ · gammaᵗ.

    Args:
        optimizer: The optimizer whose learning rate is set.
        gamma: The factor of each decay.
        last_epoch: The last t that was reached, when resuming. −1 starts from the beginning.
    """

    _restarts_from_base_lrs = True

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._current_lrs(1 if self._is_initial else self.gamma)


class PolynomialLR(LRScheduler):
    """Lowers the learning rate to 0, where it stays: lr = lr₀ · (1 − t / total_iters)^power.

    Args:
        optimizer: The optimizer whose learning rate is set.
        total_iters: The t at which 0 is reached.
        power: The exponent. 1 gives a straight line.
        last_epoch: The last t that was reached, when resuming. −1 starts from the beginning.
    """

    _restarts_from_base_lrs = True

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        remaining = self.total_iters - self.last_epoch
        if self._is_initial or remaining < 0:
            return self._current_lrs()
        return self._current_lrs((remaining / (remaining + 1)) ** self.power)


class LinearLR(LRScheduler):
    """Scales the learning rate by a factor that moves along a straight line, as for a warm-up.

        lr = lr₀ · (start_factor + (end_factor − start_factor) · min(1, t / total_iters))

    Args:
        optimizer: The optimizer whose learning rate is set.
        start_factor: The factor at t = 0. It is above 0 and at most 1.
        end_factor: The factor from `total_iters` on, between 0 and 1.
        total_iters: The number of steps that the change takes.
        last_epoch: The last t that was reached, when resuming. −1 starts from the beginning.
    """

    _restarts_from_base_lrs = True

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        check_positive(start_factor=start_factor)
        check_fraction(start_factor=start_factor, end_factor=end_factor)
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        t, change = self.last_epoch, self.end_factor - self.start_factor
        if t == 0:
            return self._current_lrs(self.start_factor)
        if self._is_initial or t > self.total_iters:
            return self._current_lrs()
        previous = self.total_iters * self.start_factor + (t - 1) * change
        return self._current_lrs(1 + change / previous)


class ConstantLR(LRScheduler):
    """Holds the learning rate down at first: lr = lr₀ · factor while t < total_iters, then lr₀.

    Args:
        optimizer: The optimizer whose learning rate is set.
        factor: The factor for the first steps, between 0 and 1.
        total_iters: The number of those steps.
        last_epoch: The last t that was reached, when resuming. −1 starts from the beginning.
    """

    _restarts_from_base_lrs = True

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        check_fraction(factor=factor)
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if self.last_epoch == 0:
            return self._current_lrs(self.factor)
        return self._current_lrs(1 / self.factor if self.last_epoch == self.total_iters else 1)
