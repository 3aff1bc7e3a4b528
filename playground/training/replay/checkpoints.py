"""Copies of a run's state at some of its positions, within a memory budget."""

from bisect import bisect_right
from collections.abc import Sequence
from math import inf

from playground.model.planning.memory import CHECKPOINT_BUDGET
from playground.training.replay.log import Checkpoint, LogPosition

DEFAULT_BUDGET = CHECKPOINT_BUDGET
_MAX_COUNT = 1000
"""The limit however small they are, because thinning visits every checkpoint."""
SAVED_BUDGET, MAX_SAVED = 16 * 2**20, 4
"""The bytes of a project file's checkpoints for rewinding, and their number for each run."""


def evenly_spread(
    checkpoints: Sequence[Checkpoint], first: int, last: int, budget: int
) -> list[Checkpoint]:
    """Choose up to `MAX_SAVED` within a budget, to divide the steps `first` to `last` evenly."""
    inner = [x for x in checkpoints if first < x.position.step < last]
    for count in range(MAX_SAVED if inner else 0, 0, -1):
        goals = (first + (last - first) * (i + 1) / (count + 1) for i in range(count))
        nearest = (min(inner, key=lambda x: abs(x.position.step - goal)) for goal in goals)
        chosen = list({x.position: x for x in nearest}.values())
        if sum(x.size for x in chosen) <= budget:
            return chosen
    return []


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

    @property
    def optional(self) -> tuple[Checkpoint, ...]:
        """The checkpoints that only make rewinding quicker."""
        return tuple(x for x in self._items if not x.permanent)

    def keep_some_for_saving(self, size: int) -> None:
        """Spread checkpoints of this size over the run despite `keep_last`, if a file has room."""
        if self.keep_last is not None and size <= SAVED_BUDGET:
            self.budget, self.keep_last = SAVED_BUDGET + self.keep_last * size, None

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
