"""Schedulers that are made of others."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import Any

from engine.optim.lr_scheduler.base import (
    LRScheduler,
)
from engine.optim.lr_scheduler.plateau import ReduceLROnPlateau
from engine.optim.optimizer import Optimizer


class _Combination(LRScheduler):
    """The base of the schedulers that step others, and save their states within their own."""

    def __init__(self, optimizer: Optimizer | None, schedulers: Sequence[LRScheduler]) -> None:
        name = type(self).__name__
        if not schedulers:
            raise ValueError(f"{name} needs at least one scheduler.")
        for index, scheduler in enumerate(schedulers):
            if not hasattr(scheduler, "optimizer"):
                raise TypeError(f"{name} needs schedulers but got {type(scheduler).__name__}.")
            if isinstance(scheduler, ReduceLROnPlateau):
                raise ValueError(f"{name} has no metric for ReduceLROnPlateau. Step it separately.")
            if scheduler.optimizer is not (optimizer or schedulers[0].optimizer):
                raise ValueError(f"{name} needs one optimizer, but scheduler {index} has another.")
        self.optimizer, self._schedulers = schedulers[0].optimizer, schedulers
        self._last_lr = self._current_lrs()

    def state_dict(self) -> dict[str, Any]:
        states = [scheduler.state_dict() for scheduler in self._schedulers]
        return super().state_dict() | {"_schedulers": states}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        for scheduler, state in zip(self._schedulers, state_dict["_schedulers"], strict=True):
            scheduler.load_state_dict(state)
        super().load_state_dict({**state_dict, "_schedulers": self._schedulers})


class ChainedScheduler(_Combination):
    """Steps several schedulers together, in order, so that their effects multiply.

    Args:
        schedulers: The schedulers, all of one optimizer.
        optimizer: That optimizer. It may be left out.
    """

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        super().__init__(optimizer, schedulers)

    def step(self) -> None:  # type: ignore[override]
        """Step each of the schedulers."""
        for scheduler in self._schedulers:
            scheduler.step()
        self._last_lr = self._current_lrs()


class SequentialLR(_Combination):
    """Follows one scheduler after another, such as a warm-up and then a decay.

    Each one counts its own t from 0 when it takes over.

    Args:
        optimizer: The optimizer whose learning rate is set.
        schedulers: The schedulers, in order.
        milestones: The t at which each scheduler after the first takes over.
        last_epoch: The last t that was reached, when resuming. −1 starts from the beginning.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        super().__init__(optimizer, schedulers)
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(
                "SequentialLR needs a milestone for each scheduler after the first, but got "
                f"{len(schedulers)} schedulers and {len(milestones)} milestones."
            )
        if any(isinstance(scheduler, _Combination) for scheduler in schedulers[1:]):
            raise NotImplementedError(
                "Only the first scheduler of a SequentialLR can be made of others."
            )
        self._milestones, self.last_epoch = milestones, last_epoch + 1
        # Every scheduler took a step when it was made. Only the first one's should count.
        self._set_lrs(group["initial_lr"] for group in optimizer.param_groups)
        _take_back_a_step(self)
        schedulers[bisect_right(milestones, 0)]._initial_step()
        self._last_lr = self._current_lrs()

    def step(self) -> None:  # type: ignore[override]
        """Advance t by one, and step the scheduler whose turn it is."""
        self.last_epoch += 1
        scheduler = self._schedulers[bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch in self._milestones:
            scheduler._restart()
        else:
            scheduler.step()
        self._last_lr = self._current_lrs()


def _take_back_a_step(scheduler: LRScheduler) -> None:
    if isinstance(scheduler, _Combination):
        for part in scheduler._schedulers:
            _take_back_a_step(part)
    else:
        scheduler.last_epoch -= 1
