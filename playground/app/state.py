"""The state machine of the window's run."""

from enum import Enum, auto
from typing import NamedTuple


class WorkerState(Enum):
    """What the worker is doing, as far as the window knows."""

    PAUSED = auto()
    RUNNING = auto()
    """Training, or waiting to train until an unfinished graph is finished."""
    OPENING = auto()
    """Reading a project file. Edits are held back, or they would land on the new project."""


class WorkerEvent(Enum):
    """Something that the user or the worker did, which may change the `WorkerState`."""

    TRAIN = auto()
    PAUSE = auto()
    OPEN = auto()
    LOADED = auto()
    """A project has replaced the old one."""
    OPEN_FAILED = auto()
    WORKER_LOST = auto()


class WorkerExit(NamedTuple):
    """How the worker died, and whether it is worth starting another at once."""

    reason: str
    restarts: bool


_TRANSITIONS = {
    (WorkerState.PAUSED, WorkerEvent.TRAIN): WorkerState.RUNNING,
    (WorkerState.PAUSED, WorkerEvent.OPEN): WorkerState.OPENING,
    (WorkerState.RUNNING, WorkerEvent.PAUSE): WorkerState.PAUSED,
    (WorkerState.RUNNING, WorkerEvent.OPEN): WorkerState.OPENING,
    (WorkerState.RUNNING, WorkerEvent.LOADED): WorkerState.PAUSED,
    (WorkerState.RUNNING, WorkerEvent.WORKER_LOST): WorkerState.PAUSED,
    (WorkerState.OPENING, WorkerEvent.LOADED): WorkerState.PAUSED,
    # If the old project is still training, the next frame says so, and TRAIN follows.
    (WorkerState.OPENING, WorkerEvent.OPEN_FAILED): WorkerState.PAUSED,
    (WorkerState.OPENING, WorkerEvent.WORKER_LOST): WorkerState.PAUSED,
}


def next_state(state: WorkerState, event: WorkerEvent) -> WorkerState:
    """The state after an event. An event that has no transition leaves the state as it is."""
    return _TRANSITIONS.get((state, event), state)
