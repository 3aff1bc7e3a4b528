"""Learning rate schedulers, which change an optimizer's learning rate as training goes on.

Call a scheduler's `step()` after the optimizer's, once an epoch or once a batch. In the formulas, t
counts those calls and lr₀ is the initial learning rate.

Note [Chaining]. Most schedulers compute the next learning rate from the current one, not from lr₀.
So several can act on one optimizer, and a value that was set by hand carries on from there.
"""

from __future__ import annotations

import copy
import math
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from types import FunctionType
from typing import Any, Literal

from engine.optim.optimizer import Group, Optimizer

__all__ = [
    "CosineAnnealingLR",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "MultiStepLR",
    "OneCycleLR",
    "StepLR",
]


class LRScheduler:
    """The base class of all learning rate schedulers. A subclass defines `get_lr`.

    To resume, make the scheduler as before, and then load the optimizer's state dict and its own.

    Args:
        optimizer: The optimizer whose learning rate is set.
        last_epoch: The last t that was reached, when resuming. −1 starts from the beginning.
    """

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        for index, group in enumerate(_groups(optimizer)):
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
        self._step_count = 0
        self.step()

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
        # An optimizer with a `step` of its own does not say whether it has run.
        is_step_tracked = type(self.optimizer).step is Optimizer.step
        if self._step_count == 1 and is_step_tracked and not self.optimizer._has_stepped:
            warnings.warn(
                "The scheduler stepped before the optimizer, so its first learning rate was never "
                "used. Call optimizer.step() before lr_scheduler.step().",
                stacklevel=2,
            )
        self._step_count += 1
        self.last_epoch += 1
        for group, lr in zip(self.optimizer.param_groups, self.get_lr(), strict=True):
            group["lr"] = lr
        self._last_lr = self._current_lrs()

    def _current_lrs(self, factor: float = 1) -> list[float]:
        """The optimizer's current learning rates, times a factor. See Note [Chaining]."""
        return [float(group["lr"]) * factor for group in self.optimizer.param_groups]

    @property
    def _is_initial_step(self) -> bool:
        """Whether this is the step that the constructor takes."""
        return self._step_count == 1

    def state_dict(self) -> dict[str, Any]:
        """Return the scheduler's settings and position. The optimizer saves the learning rates."""
        return {name: copy.copy(value) for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Restore the scheduler's settings and position from a `state_dict`."""
        vars(self).update({name: copy.copy(value) for name, value in state_dict.items()})


_LRScheduler = LRScheduler  # The name that older tutorials subclass.


class StepLR(LRScheduler):
    """Decays the learning rate at regular intervals: lr = lr₀ · gamma^⌊t / step_size⌋.

    Args:
        optimizer: The optimizer whose learning rate is set.
        step_size: The number of steps between decays.
        gamma: The factor of each decay.
        last_epoch: The last t that was reached, when resuming. −1 starts from the beginning.
    """

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        _check_positive(step_size=step_size)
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

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._current_lrs(1 if self._is_initial_step else self.gamma)


class CosineAnnealingLR(LRScheduler):
    """Lowers the learning rate along half a cosine wave.

        lr = eta_min + (lr₀ − eta_min) · (1 + cos(π · t / T_max)) / 2

    Args:
        optimizer: The optimizer whose learning rate is set.
        T_max: The t at which the minimum is reached. After it, the learning rate rises again.
        eta_min: The minimum learning rate.
        last_epoch: The last t that was reached, when resuming. −1 starts from the beginning.
    """

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        _check_positive(T_max=T_max)
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        t, eta_min, lrs = self.last_epoch, self.eta_min, self._current_lrs()
        if self._is_initial_step:
            return lrs
        if (t - 1) % (2 * self.T_max) == self.T_max:
            # No factor can lift the learning rate from eta_min, so this one step adds instead.
            rise = 1 - _cosine_decay(1 / self.T_max)
            pairs = zip(lrs, self.base_lrs, strict=True)
            return [lr + (base - eta_min) * rise for lr, base in pairs]
        factor = _cosine_decay(t / self.T_max) / _cosine_decay((t - 1) / self.T_max)
        return [eta_min + (lr - eta_min) * factor for lr in lrs]


class LambdaLR(LRScheduler):
    """Scales the learning rate by any function of the step: lr = lr₀ · lr_lambda(t).

    Args:
        optimizer: The optimizer whose learning rate is set.
        lr_lambda: One function for all parameter groups, or a list with one for each.
        last_epoch: The last t that was reached, when resuming. −1 starts from the beginning.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        self.lr_lambdas = _per_group("lr_lambda", lr_lambda, optimizer)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        pairs = zip(self.base_lrs, self.lr_lambdas, strict=True)
        return [base * factor(self.last_epoch) for base, factor in pairs]

    def state_dict(self) -> dict[str, Any]:
        """Return the scheduler's state, without functions. Callable objects keep their fields."""
        attributes = [
            None
            if isinstance(lr_lambda, FunctionType)
            else copy.copy(getattr(lr_lambda, "__dict__", None))
            for lr_lambda in self.lr_lambdas
        ]
        return super().state_dict() | {"lr_lambdas": attributes}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        for lr_lambda, attributes in zip(self.lr_lambdas, state_dict["lr_lambdas"], strict=True):
            if attributes:
                vars(lr_lambda).update(attributes)
        super().load_state_dict({**state_dict, "lr_lambdas": self.lr_lambdas})


class OneCycleLR(LRScheduler):
    """The one-cycle policy: the learning rate rises once, and then falls far below its start.

    Step it after every batch. It replaces the optimizer's own learning rate.

    Args:
        optimizer: The optimizer whose learning rate is set.
        max_lr: The peak: one for all parameter groups, or a list with one for each.
        total_steps: The length of the cycle.
        epochs, steps_per_epoch: Without `total_steps`, their product is the length.
        pct_start: The fraction of the steps that is spent rising.
        anneal_strategy: The shape of each phase, "cos" or "linear".
        cycle_momentum: Whether momentum, or Adam's β₁, moves opposite to the learning rate.
        base_momentum, max_momentum: The momentum at the peak, and at both ends.
        div_factor: The initial learning rate is max_lr / div_factor.
        final_div_factor: The final learning rate is the initial one / final_div_factor.
        three_phase: Whether it first falls back to its initial value as quickly as it rose.
        last_epoch: The last t that was reached, when resuming. −1 starts from the beginning.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: Literal["cos", "linear"] = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        self.total_steps = _cycle_length(total_steps, epochs, steps_per_epoch)
        _check_positive(div_factor=div_factor, final_div_factor=final_div_factor)
        if not 0 <= pct_start <= 1:
            raise ValueError(f"pct_start must be between 0 and 1, not {pct_start}.")
        if anneal_strategy not in ("cos", "linear"):
            raise ValueError(f"anneal_strategy must be 'cos' or 'linear', not {anneal_strategy!r}.")
        self.pct_start, self.anneal_strategy = pct_start, anneal_strategy
        self.cycle_momentum, self.three_phase = cycle_momentum, three_phase

        peaks = _per_group("max_lr", max_lr, optimizer)
        levels = {"initial_lr": [peak / div_factor for peak in peaks], "max_lr": peaks}
        levels["min_lr"] = [start / final_div_factor for start in levels["initial_lr"]]
        if cycle_momentum:
            if not {"momentum", "betas"} & optimizer.defaults.keys():
                raise ValueError(
                    f"{type(optimizer).__name__} has no momentum for OneCycleLR to cycle. "
                    "Pass cycle_momentum=False."
                )
            levels["max_momentum"] = _per_group("max_momentum", max_momentum, optimizer)
            levels["base_momentum"] = _per_group("base_momentum", base_momentum, optimizer)
        if last_epoch == -1:
            for index, group in enumerate(optimizer.param_groups):
                group.update({name: values[index] for name, values in levels.items()})
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if self.last_epoch > self.total_steps:
            raise ValueError(
                f"Tried to step {self.last_epoch} times, but OneCycleLR was made for "
                f"{self.total_steps} steps. Raise total_steps, or stop stepping it."
            )
        groups = self.optimizer.param_groups
        for group in groups if self.cycle_momentum else ():
            momentum = self._interpolate(group, "max_momentum", "base_momentum", "max_momentum")
            if "betas" in self.optimizer.defaults:
                group["betas"] = (momentum, *group["betas"][1:])
            else:
                group["momentum"] = momentum
        return [self._interpolate(group, "initial_lr", "max_lr", "min_lr") for group in groups]

    def _interpolate(self, group: Group, first: str, turn: str, last: str) -> float:
        """The current value of a setting that moves through three of the group's entries."""
        t, rise = self.last_epoch, self.pct_start * self.total_steps - 1
        corners = [(0, first), (rise, turn), (2 * rise, first), (self.total_steps - 1, last)]
        if not self.three_phase:
            del corners[2]
        while len(corners) > 2 and t > corners[1][0]:
            del corners[0]
        (start, source), (end, goal) = corners[:2]
        progress = (t - start) / (end - start) if end != start else 1
        remaining = _cosine_decay(progress) if self.anneal_strategy == "cos" else 1 - progress
        return float(group[goal] + (group[source] - group[goal]) * remaining)


def _cosine_decay(progress: float) -> float:
    """Fall from 1 to 0 along half a cosine wave, as `progress` goes from 0 to 1."""
    return (1 + math.cos(math.pi * progress)) / 2


def _cycle_length(total_steps: int | None, epochs: int | None, per_epoch: int | None) -> int:
    counts: list[Any] = [epochs, per_epoch] if total_steps is None else [total_steps]
    valid = [int(count) for count in counts if isinstance(count, Integral) and int(count) > 0]
    if len(valid) < len(counts):
        raise ValueError(
            "OneCycleLR needs total_steps, or both epochs and steps_per_epoch, as positive whole "
            f"numbers, but got {total_steps}, {epochs} and {per_epoch}."
        )
    return math.prod(valid)


def _groups(optimizer: Optimizer) -> list[Group]:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"A scheduler needs an optimizer but got {type(optimizer).__name__}.")
    return optimizer.param_groups


def _per_group(name: str, value: Any, optimizer: Optimizer) -> list[Any]:
    count = len(_groups(optimizer))
    values = list(value) if isinstance(value, list | tuple) else [value] * count
    if len(values) != count:
        raise ValueError(
            f"{name} needs one value, or one for each of the {count} parameter groups, but got "
            f"{len(values)}."
        )
    return values


def _check_positive(**settings: float) -> None:
    for name, value in settings.items():
        if not value > 0:
            raise ValueError(f"{name} must be above 0, not {value}.")
