"""Schedulers that raise and lower the learning rate, and move momentum the other way."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from numbers import Integral
from typing import Any, Literal

from engine.optim.lr_scheduler.base import (
    LRScheduler,
    check_fraction,
    check_positive,
    cosine_decay,
    fields_of,
    per_group,
    restore_fields,
)
from engine.optim.optimizer import Group, Optimizer


class CyclicLR(LRScheduler):
    """Moves the learning rate up and down between two bounds, along straight lines.

    Step it after every batch. It replaces the optimizer's own learning rate.

    Args:
        optimizer: The optimizer whose learning rate is set.
        base_lr, max_lr: The bounds: each one number, or a list with one for each parameter group.
        step_size_up, step_size_down: The number of steps of a rise and of a fall, by default equal.
        mode: How the height changes: "triangular" keeps it, "triangular2" halves it after each
            cycle, and "exp_range" multiplies it by `gamma` at each step.
        gamma: The factor for "exp_range".
        scale_fn: A function that gives the height, from 0 to 1, in place of `mode`.
        scale_mode: What `scale_fn` takes: the number of the "cycle", from 1, or of "iterations".
        cycle_momentum: Whether momentum, or Adam's β₁, moves opposite to the learning rate.
        base_momentum, max_momentum: The momentum at `max_lr`, and at `base_lr`.
        last_epoch: The last t that was reached, when resuming. −1 starts from the beginning.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: float | Sequence[float],
        max_lr: float | Sequence[float],
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: Literal["triangular", "triangular2", "exp_range"] = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: Literal["cycle", "iterations"] = "cycle",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.8,
        max_momentum: float | Sequence[float] = 0.9,
        last_epoch: int = -1,
    ) -> None:
        check_positive(step_size_up=step_size_up)
        if scale_fn is None:
            if mode not in ("triangular", "triangular2", "exp_range"):
                raise ValueError(
                    f"mode must be 'triangular', 'triangular2' or 'exp_range', not {mode!r}."
                )
            scale_mode = "iterations" if mode == "exp_range" else "cycle"
        self.mode, self.gamma, self.cycle_momentum = mode, gamma, cycle_momentum
        self._scale_fn_custom, self.scale_mode = scale_fn, scale_mode
        self.total_size = step_size_up + float(
            step_size_up if step_size_down is None else step_size_down
        )
        self.step_ratio = step_size_up / self.total_size
        self.max_lrs = per_group("max_lr", max_lr, optimizer)
        levels = {"lr": per_group("base_lr", base_lr, optimizer)}
        if cycle_momentum:
            levels |= _momentum_levels(optimizer, base_momentum, max_momentum)
            self.use_beta1 = "betas" in optimizer.defaults
            self.base_momentums = levels["base_momentum"]
            self.max_momentums = levels["max_momentum"]
        if last_epoch == -1:
            _write_levels(optimizer, levels)
        super().__init__(optimizer, last_epoch)
        self.base_lrs = levels["lr"]

    def scale_fn(self, x: float) -> float:
        """Return the height, as a fraction of the full one, for a cycle's or a step's number."""
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(x)
        if self.mode == "exp_range":
            return math.pow(self.gamma, x)
        return math.pow(0.5, x - 1) if self.mode == "triangular2" else 1.0

    def get_lr(self) -> list[float]:
        cycles, progress = divmod(self.last_epoch / self.total_size, 1)
        turn = self.step_ratio
        height = progress / turn if progress <= turn else (1 - progress) / (1 - turn)
        height *= self.scale_fn(int(cycles) + 1 if self.scale_mode == "cycle" else self.last_epoch)
        for index, group in enumerate(self.optimizer.param_groups if self.cycle_momentum else ()):
            low, high = self.base_momentums[index], self.max_momentums[index]
            _set_momentum(group, high - (high - low) * height, self.use_beta1)
        bounds = zip(self.base_lrs, self.max_lrs, strict=True)
        return [low + (high - low) * height for low, high in bounds]

    def state_dict(self) -> dict[str, Any]:
        """Return the scheduler's state, without `scale_fn`. A callable object keeps its fields."""
        return super().state_dict() | {"_scale_fn_custom": fields_of(self._scale_fn_custom)}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        restore_fields(self._scale_fn_custom, state_dict["_scale_fn_custom"])
        super().load_state_dict({**state_dict, "_scale_fn_custom": self._scale_fn_custom})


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
        check_positive(div_factor=div_factor, final_div_factor=final_div_factor)
        check_fraction(pct_start=pct_start)
        if anneal_strategy not in ("cos", "linear"):
            raise ValueError(f"anneal_strategy must be 'cos' or 'linear', not {anneal_strategy!r}.")
        self._schedule_phases = _phases(self.total_steps, pct_start, three_phase)
        self._anneal_func_type, self.cycle_momentum = anneal_strategy, cycle_momentum

        peaks = per_group("max_lr", max_lr, optimizer)
        levels = {"initial_lr": [peak / div_factor for peak in peaks], "max_lr": peaks}
        levels["min_lr"] = [start / final_div_factor for start in levels["initial_lr"]]
        if cycle_momentum:
            levels |= _momentum_levels(optimizer, base_momentum, max_momentum)
            self.use_beta1 = "betas" in optimizer.defaults
        if last_epoch == -1:
            _write_levels(optimizer, levels)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if self.last_epoch > self.total_steps:
            raise ValueError(
                f"Tried to step {self.last_epoch} times, but OneCycleLR was made for "
                f"{self.total_steps} steps. Raise total_steps, or stop stepping it."
            )
        groups = self.optimizer.param_groups
        for group in groups if self.cycle_momentum else ():
            _set_momentum(group, self._interpolate(group, "momentum"), self.use_beta1)
        return [self._interpolate(group, "lr") for group in groups]

    def _interpolate(self, group: Group, setting: str) -> float:
        """The current value of "lr" or "momentum", between two of the group's entries."""
        t, start, phases = self.last_epoch, 0, list(self._schedule_phases)
        while len(phases) > 1 and t > phases[0]["end_step"]:
            start = phases.pop(0)["end_step"]
        end = phases[0]["end_step"]
        source, goal = (group[phases[0][f"{side}_{setting}"]] for side in ("start", "end"))
        progress = (t - start) / (end - start) if end != start else 1
        remaining = cosine_decay(progress) if self._anneal_func_type == "cos" else 1 - progress
        return float(goal + (source - goal) * remaining)


def _cycle_length(total_steps: int | None, epochs: int | None, per_epoch: int | None) -> int:
    counts: list[Any] = [epochs, per_epoch] if total_steps is None else [total_steps]
    valid = [int(count) for count in counts if isinstance(count, Integral) and int(count) > 0]
    if len(valid) < len(counts):
        raise ValueError(
            "OneCycleLR needs total_steps, or both epochs and steps_per_epoch, as positive whole "
            f"numbers, but got {total_steps}, {epochs} and {per_epoch}."
        )
    return math.prod(valid)


def _phases(total_steps: int, pct_start: float, three_phase: bool) -> list[dict[str, Any]]:
    """The phases of one cycle: when each ends, and which entries of a group it moves between."""
    rise = pct_start * total_steps - 1
    corners = [
        (0, "initial_lr", "max_momentum"),
        (rise, "max_lr", "base_momentum"),
        (2 * rise, "initial_lr", "max_momentum"),
        (total_steps - 1, "min_lr", "max_momentum"),
    ]
    if not three_phase:
        del corners[2]
    names = ("start_lr", "start_momentum", "end_step", "end_lr", "end_momentum")
    return [dict(zip(names, start[1:] + end, strict=True)) for start, end in pairwise(corners)]


def _momentum_levels(
    optimizer: Optimizer,
    base_momentum: float | Sequence[float],
    max_momentum: float | Sequence[float],
) -> dict[str, list[float]]:
    if not {"momentum", "betas"} & optimizer.defaults.keys():
        raise ValueError(
            f"{type(optimizer).__name__} has no momentum to cycle. Pass cycle_momentum=False."
        )
    levels = {"max_momentum": max_momentum, "base_momentum": base_momentum}
    return {name: per_group(name, value, optimizer) for name, value in levels.items()}


def _write_levels(optimizer: Optimizer, levels: dict[str, list[float]]) -> None:
    for index, group in enumerate(optimizer.param_groups):
        group.update({name: values[index] for name, values in levels.items()})


def _set_momentum(group: Group, momentum: float, use_beta1: bool) -> None:
    if use_beta1:
        group["betas"] = (momentum, *group["betas"][1:])
    else:
        group["momentum"] = momentum
