"""Copies of a run at some of its moments, within a budget of memory."""

from bisect import bisect_right
from itertools import pairwise
from math import inf

from playground.model.planning.memory import CHECKPOINT_BUDGET
from playground.training.replay.log import Checkpoint, LogPosition

DEFAULT_BUDGET = CHECKPOINT_BUDGET
_MAX_COUNT = 1000
"""However small they are. Thinning looks at every one."""


class CheckpointStore:
    """In order. None is ever needed, for the start of a run follows from its seed."""

    def __init__(self, budget: int = DEFAULT_BUDGET) -> None:
        self.budget = budget
        self.keep_last: int | None = None
        """If set, only so many of the latest are kept, for a run that nobody will rewind."""
        self._checkpoints: list[Checkpoint] = []

    @property
    def size(self) -> int:
        """Of those that count against the budget."""
        return sum(each.size for each in self._checkpoints if not each.permanent)

    @property
    def permanent(self) -> tuple[Checkpoint, ...]:
        return tuple(each for each in self._checkpoints if each.permanent)

    def make_room(self, size: int) -> None:
        """Drop what a new one of this size would displace, so that the two are never both held."""
        if self.keep_last is not None:
            staying = min(self.keep_last, self.budget // max(1, size)) - 1
            first = len(self._checkpoints) - staying
            self._checkpoints = [
                x for at, x in enumerate(self._checkpoints) if at >= first or x.permanent
            ]

    def add(self, checkpoint: Checkpoint) -> None:
        self._checkpoints.insert(self._count_until(checkpoint.position), checkpoint)
        self.thin()

    def thin(self) -> None:
        """Drop those whose loss leaves the shortest gaps. The latest is the last to go."""
        size = self.size
        while size > self.budget or len(self._checkpoints) - len(self.permanent) > _MAX_COUNT:
            steps = [0, *(each.position.step for each in self._checkpoints)]
            gaps = [later - earlier for earlier, later in pairwise(steps)]
            joined = [*(left + right for left, right in pairwise(gaps)), inf]
            places = (at for at, each in enumerate(self._checkpoints) if not each.permanent)
            size -= self._checkpoints.pop(min(places, key=joined.__getitem__)).size

    def latest_at(self, moment: LogPosition) -> Checkpoint | None:
        """The latest that is not after a moment."""
        count = self._count_until(moment)
        return self._checkpoints[count - 1] if count else None

    def until(self, moment: LogPosition) -> "CheckpointStore":
        earlier = CheckpointStore(self.budget)
        earlier._checkpoints = self._checkpoints[: self._count_until(moment)]
        return earlier

    def _count_until(self, moment: LogPosition) -> int:
        return bisect_right(self._checkpoints, moment, key=lambda each: each.position)
