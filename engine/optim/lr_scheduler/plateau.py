"""A scheduler that watches a metric."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, SupportsFloat

from engine.optim.lr_scheduler.base import (
    LRScheduler,
    per_group,
)
from engine.optim.optimizer import Optimizer


class ReduceLROnPlateau(LRScheduler):
    """Lowers the learning rate when a metric, such as the validation loss, stops improving.

    Pass the metric to `step`, once an epoch.

    Args:
        optimizer: The optimizer whose learning rate is set.
        mode: "min" if a lower metric is better, or "max" if a higher one is.
        factor: What each reduction multiplies the learning rate by. It is below 1.
        patience: How many steps in a row may fail to improve. The next such step reduces.
        threshold: By how much a metric must beat the best so far, to count as an improvement.
        threshold_mode: "rel" if `threshold` is a fraction of the best, or "abs" if an amount.
        cooldown: The number of steps after a reduction that are not counted against `patience`.
        min_lr: The lowest learning rate: one for all parameter groups, or a list with one for each.
        eps: A reduction by no more than this is skipped.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: Literal["min", "max"] = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: Literal["rel", "abs"] = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        if mode not in ("min", "max"):
            raise ValueError(f"mode must be 'min' or 'max', not {mode!r}.")
        if threshold_mode not in ("rel", "abs"):
            raise ValueError(f"threshold_mode must be 'rel' or 'abs', not {threshold_mode!r}.")
        if not factor < 1:
            raise ValueError(f"factor must be below 1, not {factor}.")
        self.optimizer, self.mode, self.factor, self.patience = optimizer, mode, factor, patience
        self.threshold, self.threshold_mode = threshold, threshold_mode
        self.cooldown, self.eps = cooldown, eps
        self.min_lrs = per_group("min_lr", min_lr, optimizer)
        self.default_min_lr = None if isinstance(min_lr, list | tuple) else min_lr
        self.best = self.mode_worse = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.num_bad_epochs = self.cooldown_counter = 0
        self._last_lr = self._current_lrs()

    @property
    def in_cooldown(self) -> bool:
        """Whether the last reduction was too recent for steps to count against `patience`."""
        return self.cooldown_counter > 0

    def step(self, metrics: SupportsFloat, epoch: int | None = None) -> None:  # type: ignore[override]
        """Take the latest metric, and reduce if it is time. `epoch` only sets `last_epoch`."""
        metric = float(metrics)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self.num_bad_epochs += 1
        if self._is_improvement(metric):
            self.best, self.num_bad_epochs = metric, 0
        if self.in_cooldown:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        if self.num_bad_epochs > self.patience:
            self._reduce()
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
        self._last_lr = self._current_lrs()

    def _is_improvement(self, metric: float) -> bool:
        margin = -self.threshold if self.mode == "min" else self.threshold
        goal = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        return metric < goal if self.mode == "min" else metric > goal

    def _reduce(self) -> None:
        if len(self.min_lrs) != len(self.optimizer.param_groups):  # A group has been added.
            given = self.min_lrs if self.default_min_lr is None else self.default_min_lr
            self.min_lrs = per_group("min_lrs", given, self.optimizer)
        for group, min_lr in zip(self.optimizer.param_groups, self.min_lrs, strict=True):
            reduced = max(float(group["lr"]) * self.factor, min_lr)
            if float(group["lr"]) - reduced > self.eps:
                group["lr"] = reduced
