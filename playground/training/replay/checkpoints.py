"""Copies of a run's state at some of its positions, within a memory budget."""

from bisect import bisect_right
from math import inf

from playground.model.planning.memory import CHECKPOINT_BUDGET
from playground.training.replay.log import Checkpoint, LogPosition

DEFAULT_BUDGET = CHECKPOINT_BUDGET
_MAX_COUNT = 1000
"""The limit however small they are, because thinning visits every checkpoint."""


class CheckpointStore:
    """A run's checkpoints, in order. None is essential, because a run can replay from its seed."""

    def __init__(self, budget: int = DEFAULT_BUDGET) -> None:
        self.budget = budget
        self.keep_last: int | None = None
        """If set, only this many of the latest are kept, for a run that will not be rewound."""
        self._items: list[Checkpoint] = []

    @property
    def size(self) -> int:
        """The bytes of the checkpoints that count against the budget."""
        return sum(x.size for x in self._items if not x.permanent)

    @property
    def positions(self) -> list[LogPosition]:
        return [x.position for x in self._items]

    @property
    def permanent(self) -> tuple[Checkpoint, ...]:
        return tuple(x for x in self._items if x.permanent)

    def make_room(self, size: int) -> None:
        """Drop what a new checkpoint of this size would displace, so both are never in memory."""
        if self.keep_last is not None:
            kept = min(self.keep_last, self.budget // max(1, size)) - 1
            first = len(self._items) - kept
            self._items = [x for i, x in enumerate(self._items) if i >= first or x.permanent]

    def add(self, checkpoint: Checkpoint) -> None:
        self._items.insert(self._count_until(checkpoint.position), checkpoint)
        self.thin()

    def clear(self) -> None:
        self._items = []

    def thin(self) -> None:
        """Drop checkpoints to fit the budget.

        Those that leave the shortest gaps go first, and the latest goes last.
        """
        size = self.size
        while size > self.budget or len(self._items) - len(self.permanent) > _MAX_COUNT:
            steps = [0, *(x.position.step for x in self._items)]
            gaps_if_dropped = [*(steps[i + 2] - steps[i] for i in range(len(steps) - 2)), inf]
            droppable = (i for i, x in enumerate(self._items) if not x.permanent)
            size -= self._items.pop(min(droppable, key=gaps_if_dropped.__getitem__)).size

    def latest_at(self, position: LogPosition) -> Checkpoint | None:
        """Return the latest checkpoint that is not after a position."""
        count = self._count_until(position)
        return self._items[count - 1] if count else None

    def until(self, position: LogPosition) -> "CheckpointStore":
        earlier = CheckpointStore(self.budget)
        earlier._items = self._items[: self._count_until(position)]
        return earlier

    def _count_until(self, position: LogPosition) -> int:
        return bisect_right(self._items, position, key=lambda x: x.position)
