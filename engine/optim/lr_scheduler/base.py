"""The schedulers' base class, and the helpers that they share."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Iterable, Mapping
from types import FunctionType
from typing import Any, ClassVar

from engine.optim.optimizer import Group, Optimizer


class LRScheduler:
    """The base class of all learning rate schedulers. A subclass defines `get_lr`.

    To resume, make the scheduler as before, and then load the optimizer's state dict and its own.

    Args:
        optimizer: The optimizer whose learning rate is set.
        last_epoch: The last t that was reached, when resuming. −1 starts from the beginning.
    """

    _restarts_from_base_lrs: ClassVar[bool] = False
    """Whether, on taking over in a `SequentialLR`, it first puts the learning rate back to lr₀."""
    _is_initial = False
    """Whether the step being taken only sets the learning rate for the t that it starts at."""

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        for index, group in enumerate(groups_of(optimizer)):
            if last_epoch == -1:
                group.setdefault("initial_lr", float(group["lr"]))
            elif "initial_lr" not in group:
                raise KeyError(
                    f"To resume at last_epoch={last_epoch}, parameter group {index} needs an "
                    "initial_lr. Load the optimizer's state dict first."
                )
        self.optimizer = optimizer
        self.base_lrs: list[float] = [group["initial_lr"] for group in optimizer.param_groups]
        self.last_epoch = last_epoch
        self._initial_step()

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        self.step()
        self._is_initial = False

    def _restart(self) -> None:
        """Take over from another scheduler, at t = 0."""
        if self._restarts_from_base_lrs:
            self._set_lrs(self.base_lrs)
        self.last_epoch, self._is_initial = 0, self._restarts_from_base_lrs
        self._set_lrs(self.get_lr())
        self._is_initial = False

    def get_lr(self) -> list[float]:
        """Compute each parameter group's learning rate for t = `last_epoch`. `step` calls this."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr().")

    def get_last_lr(self) -> list[float]:
        """Return the learning rates that the latest `step` set, one for each parameter group."""
        return self._last_lr

    def step(self, epoch: None = None) -> None:
        """Advance t by one, and set the optimizer's learning rates. `epoch` must be left out."""
        if epoch is not None:
            raise TypeError(
                f"{type(self).__name__}.step counts the epochs itself, but got {epoch!r}. "
                "Call it without an argument."
            )
        if self._step_count == 1 and not self.optimizer._has_stepped:
            warnings.warn(
                "The scheduler stepped before the optimizer, so its first learning rate was never "
                "used. Call optimizer.step() before lr_scheduler.step().",
                stacklevel=2,
            )
        self._step_count += 1
        self.last_epoch += 1
        self._set_lrs(self.get_lr())

    def _set_lrs(self, lrs: Iterable[float]) -> None:
        for group, lr in zip(self.optimizer.param_groups, lrs, strict=True):
            group["lr"] = lr
        self._last_lr = self._current_lrs()

    def _current_lrs(self, factor: float = 1) -> list[float]:
        """The optimizer's current learning rates, times a factor. See Note [Chaining]."""
        return [float(group["lr"]) * factor for group in self.optimizer.param_groups]

    def state_dict(self) -> dict[str, Any]:
        """Return the scheduler's settings and position. The optimizer saves the learning rates."""
        return {name: copy.copy(value) for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Restore the scheduler's settings and position from a `state_dict`."""
        vars(self).update({name: copy.copy(value) for name, value in state_dict.items()})


def cosine_decay(progress: float) -> float:
    """Fall from 1 to 0 along half a cosine wave, as `progress` goes from 0 to 1."""
    return (1 + math.cos(math.pi * progress)) / 2


def groups_of(optimizer: Optimizer) -> list[Group]:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"A scheduler needs an optimizer but got {type(optimizer).__name__}.")
    return optimizer.param_groups


def per_group(name: str, value: Any, optimizer: Optimizer) -> list[Any]:
    count = len(groups_of(optimizer))
    values = list(value) if isinstance(value, list | tuple) else [value] * count
    if len(values) != count:
        raise ValueError(
            f"{name} needs one value, or one for each of the {count} parameter groups, but got "
            f"{len(values)}."
        )
    return values


def check_positive(**settings: float) -> None:
    for name, value in settings.items():
        if not value > 0:
            raise ValueError(f"{name} must be above 0, not {value}.")


def check_fraction(**settings: float) -> None:
    for name, value in settings.items():
        if not 0 <= value <= 1:
            raise ValueError(f"{name} must be between 0 and 1, not {value}.")


def fields_of(function: object) -> dict[str, Any] | None:
    """What a state dict keeps of a callable: an object's fields, but nothing of a function."""
    if isinstance(function, FunctionType):
        return None
    return copy.copy(getattr(function, "__dict__", None))


def restore_fields(function: object, fields: dict[str, Any] | None) -> None:
    if fields:
        vars(function).update(fields)
