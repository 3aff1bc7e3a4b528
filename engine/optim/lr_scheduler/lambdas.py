"""Schedulers that follow a function of the user's."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from engine.optim.lr_scheduler.base import (
    LRScheduler,
    fields_of,
    per_group,
    restore_fields,
)
from engine.optim.optimizer import Optimizer


class _FunctionLR(LRScheduler):
    """The base of the schedulers that have a function of t for each parameter group."""

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        self.lr_lambdas = per_group("lr_lambda", lr_lambda, optimizer)
        super().__init__(optimizer, last_epoch)

    def state_dict(self) -> dict[str, Any]:
        """Return the scheduler's state, without functions. Callable objects keep their fields."""
        return super().state_dict() | {"lr_lambdas": list(map(fields_of, self.lr_lambdas))}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        for lr_lambda, fields in zip(self.lr_lambdas, state_dict["lr_lambdas"], strict=True):
            restore_fields(lr_lambda, fields)
        super().load_state_dict({**state_dict, "lr_lambdas": self.lr_lambdas})


class LambdaLR(_FunctionLR):
    """Scales the learning rate by any function of the step: lr = lr₀ · lr_lambda(t).

    Args:
        optimizer: The optimizer whose learning rate is set.
        lr_lambda: One function for all parameter groups, or a list with one for each.
        last_epoch: The last t that was reached, when resuming. −1 starts from the beginning.
    """

    def get_lr(self) -> list[float]:
        pairs = zip(self.base_lrs, self.lr_lambdas, strict=True)
        return [base * factor(self.last_epoch) for base, factor in pairs]


class MultiplicativeLR(_FunctionLR):
    """Multiplies the learning rate at every step by any function of it: lr ← lr · lr_lambda(t).

    Args:
        optimizer: The optimizer whose learning rate is set.
        lr_lambda: One function for all parameter groups, or a list with one for each.
        last_epoch: The last t that was reached, when resuming. −1 starts from the beginning.
    """

    def get_lr(self) -> list[float]:
        if self._is_initial:
            return self._current_lrs()
        pairs = zip(self._current_lrs(), self.lr_lambdas, strict=True)
        return [lr * factor(self.last_epoch) for lr, factor in pairs]
