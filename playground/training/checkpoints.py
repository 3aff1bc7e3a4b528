"""Copies of a run at some of its moments, within a budget of memory."""

from bisect import bisect_right
from itertools import pairwise
from math import inf

from playground.model.memory import CHECKPOINT_BUDGET
from playground.training.log import Checkpoint, Moment

BUDGET = CHECKPOINT_BUDGET
_MOST = 1000
"""However small they are. Thinning looks at every one."""


class Checkpoints:
    """In order. None is ever needed, for the start of a run follows from its seed."""

    def __init__(self, budget: int = BUDGET) -> None:
        self.budget = budget
        self.recent: int | None = None
        """If set, only so many of the latest are kept, for a run that nobody will rewind."""
        self._kept: list[Checkpoint] = []

    @property
    def size(self) -> int:
        """Of those that count against the budget."""
        return sum(each.size for each in self._kept if not each.permanent)

    @property
    def permanent(self) -> tuple[Checkpoint, ...]:
        return tuple(each for each in self._kept if each.permanent)

    def make_room(self, size: int) -> None:
        """Drop what a new one of this size would displace, so that the two are never both held."""
        if self.recent is not None:
            staying = min(self.recent, self.budget // max(1, size)) - 1
            first = len(self._kept) - staying
            self._kept = [x for at, x in enumerate(self._kept) if at >= first or x.permanent]

    def add(self, checkpoint: Checkpoint) -> None:
        self._kept.insert(self._count_until(checkpoint.moment), checkpoint)
        self.thin()

    def thin(self) -> None:
        """Drop those whose loss leaves the shortest gaps. The latest is the last to go."""
        size = self.size
        while size > self.budget or len(self._kept) - len(self.permanent) > _MOST:
            steps = [0, *(each.moment.step for each in self._kept)]
            gaps = [later - earlier for earlier, later in pairwise(steps)]
            joined = [*(left + right for left, right in pairwise(gaps)), inf]
            places = (at for at, each in enumerate(self._kept) if not each.permanent)
            size -= self._kept.pop(min(places, key=joined.__getitem__)).size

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
