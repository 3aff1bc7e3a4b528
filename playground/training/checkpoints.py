"""Copies of a run at some of its moments, within a budget of memory."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from playground.training.log import Moment
from playground.training.state import RunState

BUDGET = 256 * 2**20
_MOST = 1000
"""However small they are. Thinning looks at every one."""


@dataclass(frozen=True)
class Checkpoint:
    moment: Moment
    state: RunState

    @cached_property
    def size(self) -> int:
        return self.state.size


class Checkpoints:
    """In order. None is ever needed, for the start of a run follows from its seed."""

    def __init__(self, budget: int = BUDGET) -> None:
        self.budget = budget
        self._kept: list[Checkpoint] = []

    @property
    def size(self) -> int:
        return sum(each.size for each in self._kept)

    def add(self, checkpoint: Checkpoint) -> None:
        self._kept.insert(self._count_until(checkpoint.moment), checkpoint)
        self.thin()

    def thin(self) -> None:
        """Drop those whose loss leaves the shortest gaps. The latest is the last to go."""
        size = self.size
        while size > self.budget or len(self._kept) > _MOST:
            steps = [0, *(each.moment.step for each in self._kept)]
            gaps = [later - earlier for earlier, later in pairwise(steps)]
            joined = [left + right for left, right in pairwise(gaps)]
            size -= self._kept.pop(joined.index(min(joined)) if joined else 0).size

    def before(self, moment: Moment) -> Checkpoint | None:
        """The latest that is not after a moment."""
        count = self._count_until(moment)
        return self._kept[count - 1] if count else None

    def until(self, moment: Moment) -> "Checkpoints":
        earlier = Checkpoints(self.budget)
        earlier._kept = self._kept[: self._count_until(moment)]
        return earlier

    def _count_until(self, moment: Moment) -> int:
        return bisect_right(self._kept, moment, key=lambda each: each.moment)
