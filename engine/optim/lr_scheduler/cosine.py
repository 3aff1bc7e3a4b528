"""Schedulers that follow a cosine wave."""

from __future__ import annotations

import math

from engine.optim.lr_scheduler.base import (
    LRScheduler,
    check_positive,
    cosine_decay,
)
from engine.optim.optimizer import Optimizer


class CosineAnnealingLR(LRScheduler):
    """Lowers the learning rate along half a cosine wave.

        lr = eta_min + (lr₀ − eta_min) · (1 + cos(π · t / T_max)) / 2

    Args:
        optimizer: The optimizer whose learning rate is set.
        T_max: The t at which the minimum is reached. After it, the learning rate rises again.
        eta_min: The minimum learning rate.
        last_epoch: The last t that was reached, when resuming. −1 starts from the beginning.
    """

    _restarts_from_base_lrs = True

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        check_positive(T_max=T_max)
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        t, eta_min, lrs = self.last_epoch, self.eta_min, self._current_lrs()
        if self._is_initial:
            return lrs
        if (t - 1) % (2 * self.T_max) == self.T_max:
            # No factor can lift the learning rate from eta_min, so this one step adds instead.
            rise = 1 - cosine_decay(1 / self.T_max)
            pairs = zip(lrs, self.base_lrs, strict=True)
            return [lr + (base - eta_min) * rise for lr, base in pairs]
        factor = cosine_decay(t / self.T_max) / cosine_decay((t - 1) / self.T_max)
        return [eta_min + (lr - eta_min) * factor for lr in lrs]


class CosineAnnealingWarmRestarts(LRScheduler):
    """Lowers the learning rate along half a cosine wave, and then starts again from lr₀.

        lr = eta_min + (lr₀ − eta_min) · (1 + cos(π · T_cur / T_i)) / 2

    T_cur counts the steps since the last restart, and T_i is the length of the current period.

    Args:
        optimizer: The optimizer whose learning rate is set.
        T_0: The length of the first period.
        T_mult: The whole number by which each restart multiplies the length.
        eta_min: The minimum learning rate.
        last_epoch: The last t that was reached, when resuming. −1 starts from the beginning.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        if not all(isinstance(count, int) and count > 0 for count in (T_0, T_mult)):
            raise ValueError(
                f"T_0 and T_mult must be positive whole numbers, not {T_0} and {T_mult}."
            )
        self.T_0, self.T_i, self.T_mult, self.eta_min = T_0, T_0, T_mult, eta_min
        self.T_cur: float = last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        factor = cosine_decay(self.T_cur / self.T_i)
        return [self.eta_min + (base - self.eta_min) * factor for base in self.base_lrs]

    def step(self, epoch: float | None = None) -> None:
        """Advance t by one, or set it to `epoch`, which may be a fraction; and set the rates."""
        if epoch is None and self.last_epoch >= 0:
            self.last_epoch += 1
            self.T_cur += 1
            if self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur % self.T_i, self.T_i * self.T_mult
        else:
            self._go_to(epoch or 0)
        self._set_lrs(self.get_lr())

    def _go_to(self, epoch: float) -> None:
        if not 0 <= epoch < math.inf:
            raise ValueError(f"epoch must be a finite number of at least 0, not {epoch}.")
        self.last_epoch = math.floor(epoch)
        if self.T_mult == 1:
            self.T_cur = epoch % self.T_0
            return
        # The periods so far are a geometric series.
        restarts = int(math.log(epoch / self.T_0 * (self.T_mult - 1) + 1, self.T_mult))
        self.T_i = self.T_0 * self.T_mult**restarts
        self.T_cur = epoch - (self.T_i - self.T_0) // (self.T_mult - 1)
