"""The protocol between the window and `python -m playground.worker`, over its standard streams.

The child handles commands in order, between training steps, and speaks only when spoken to:
`Look` gets a `Frame`; `Open`, `Save`, `Export`, `Predict`, `WriteOn`, `Explain` and `CheckGradient`
get their own reply or `Failed`; any other command is silent unless it fails. The exceptions are
`Restarted`, and the `Paused` or `Failed` that stops training. The child exits when its standard
input closes.
"""

import pickle
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playground.debugging.breakpoints import Breakpoint
from playground.explain.checking import Check
from playground.explain.subjects import Subject
from playground.explain.workings import Explanation
from playground.export.folder import Cleanup
from playground.export.options import Options
from playground.export.predictions import Predicted
from playground.model.document import Document
from playground.probes.base import Probe
from playground.probes.snapshot import Snapshot
from playground.project.contents import Leftovers
from playground.training.health import Ailment
from playground.training.history import Pin
from playground.training.log import Typed
from playground.training.state import Arrays
from playground.training.views import Phase, Prompt


@dataclass(frozen=True)
class Start:
    """Begin a new run of this document, paused."""

    document: Document


@dataclass(frozen=True)
class Open:
    """Begin a new run from a project file or an example's name. On failure the old run stays."""

    project: str
    remove_unused_data: bool = False
    """First save the file without what it holds and no run uses."""


@dataclass(frozen=True)
class Edit:
    """Carry on with a changed document. Weights that still fit, and the history, are kept."""

    document: Document


@dataclass(frozen=True)
class SetRunning:
    """Train or pause. While the graph is unfinished, a running child waits for the next edit."""

    running: bool


@dataclass(frozen=True)
class SetSpeed:
    steps_per_second: float | None
    """None for as fast as it can."""


@dataclass(frozen=True)
class SetPins:
    """From now on, record these weights at every step."""

    pins: tuple[Pin, ...]


@dataclass(frozen=True)
class SetDevice:
    """Carry on with this run, and begin later ones, on another device."""

    device: str


@dataclass(frozen=True)
class RunPhase:
    """Pause, and run one phase alone."""

    phase: Phase


@dataclass(frozen=True)
class Reset:
    """Pause, and begin a run from the seed's starting weights. The old one is kept, hidden."""


@dataclass(frozen=True)
class Look:
    """Its frame answers only those probes that have something new to say."""

    probes: tuple[Probe[Any], ...] = ()
    edition: int = 0
    """That of the last document that a frame has brought."""


@dataclass(frozen=True)
class Save:
    path: Path
    stamp: str | None = None
    """That which the file must still have, if it is not to be replaced whatever it holds."""


@dataclass(frozen=True)
class Autosave:
    """Save without the data, which the window keeps, and without a reply."""

    path: Path


@dataclass(frozen=True)
class Resume:
    """Take up the runs of a file again, and go on with a document that may be later."""

    path: Path
    document: Document


@dataclass(frozen=True)
class Export:
    folder: Path
    options: Options


@dataclass(frozen=True)
class LoadWeights:
    path: Path


@dataclass(frozen=True)
class Predict:
    """Write a CSV file of predictions for a table, an image or a folder."""

    source: Path
    output: Path


@dataclass(frozen=True)
class WriteOn:
    prompt: Prompt


@dataclass(frozen=True)
class SetWeight:
    typed: Typed


@dataclass(frozen=True)
class SetBreakpoints:
    points: tuple[Breakpoint, ...]


@dataclass(frozen=True)
class SetBudget:
    """For checkpoints, in bytes."""

    size: int


@dataclass(frozen=True)
class Seek:
    step: int


@dataclass(frozen=True)
class StepNode:
    forward: bool = True


@dataclass(frozen=True)
class Explain:
    subject: Subject


@dataclass(frozen=True)
class CheckGradient:
    subject: Subject


@dataclass(frozen=True)
class Branch:
    """Go on from the moment that is shown, in a new run."""


@dataclass(frozen=True)
class SwitchRun:
    number: int


@dataclass(frozen=True)
class RenameRun:
    number: int
    name: str


@dataclass(frozen=True)
class HideRun:
    """Leave a run out of the plots, or put it back."""

    number: int
    hidden: bool


@dataclass(frozen=True)
class DeleteRun:
    number: int


@dataclass(frozen=True)
class TryFixes:
    ailment: Ailment


@dataclass(frozen=True)
class SweepRates:
    """Start a range test of the learning rate."""


@dataclass(frozen=True)
class Adopt:
    """Go on with a trial, whose document the window has taken up."""

    place: int


@dataclass(frozen=True)
class Cancel:
    """Drop the task that frames report."""


PAUSING = Reset | RunPhase | Seek | StepNode | SwitchRun | DeleteRun | TryFixes | SweepRates | Adopt
Command = (
    Start | Open | Edit | SetRunning | SetSpeed | SetPins | SetDevice | Look | Save | Export
    | Predict | WriteOn | SetWeight | SetBreakpoints | SetBudget | Explain | CheckGradient | Branch
    | RenameRun | HideRun | LoadWeights | Autosave | Resume | Cancel | PAUSING
)  # fmt: skip


@dataclass(frozen=True)
class Frame:
    running: bool
    snapshot: Snapshot
    behind: bool = False
    """Whether commands that came before its `Look` have yet to take their full effect."""
    news: tuple[int, Document] | None = None
    """An edition and its document, if going to another moment or run has changed that."""
    faults: tuple[str, ...] = ()
    """A traceback for each probe that has failed."""


@dataclass(frozen=True)
class Paused:
    """By a breakpoint, or by early stopping."""

    reason: str
    branched: bool = False


@dataclass(frozen=True)
class Restarted:
    """An `Edit` has begun a new run."""

    reason: str


@dataclass(frozen=True)
class Opened:
    document: Document
    path: Path | None
    """None for an example."""
    stamp: str = ""
    pins: tuple[Pin, ...] = ()
    breakpoints: tuple[Breakpoint, ...] = ()
    unused_data: str = ""
    """What the file holds and no run uses, in words."""
    runs: int = 1


@dataclass(frozen=True)
class WeightsLoaded:
    path: Path


@dataclass(frozen=True)
class Resumed:
    step: int
    pins: tuple[Pin, ...] = ()
    breakpoints: tuple[Breakpoint, ...] = ()
    runs: int = 1


@dataclass(frozen=True)
class Saved:
    path: Path
    document: Document
    step: int
    stamp: str


@dataclass(frozen=True)
class SaveWithheld:
    """Nothing is saved until these runs have been deleted or, by `HideRun`, kept."""

    path: Path
    leftovers: Leftovers


@dataclass(frozen=True)
class Exported:
    """With what was written, for it to be verified against."""

    folder: Path
    options: Options
    document: Document
    weights: Arrays
    step: int
    cleanup: Cleanup


@dataclass(frozen=True)
class Written:
    text: str
    step: int


@dataclass(frozen=True)
class Progressed:
    """From a job."""

    doing: str
    share: float


@dataclass(frozen=True)
class Failed:
    command: type | None
    """The kind of command that failed, or None if training stopped by itself."""
    message: str
    salvaged: Document | None = None
    """What is whole of a project that could not be opened."""
    fault: str = ""
    """A traceback, if the cause is in our own code."""


@dataclass(frozen=True)
class Cancelled:
    """In place of the reply that the sender of a command is waiting for."""

    command: type


Reply = (
    Frame | Opened | Resumed | WeightsLoaded | Saved | SaveWithheld | Exported | Predicted | Written
    | Explanation | Check | Paused | Restarted | Failed | Cancelled
)  # fmt: skip

_LENGTH = struct.Struct("!Q")


def encode(message: object) -> bytes:
    # Pickle is safe here: each end reads only what the other end of our own pipe wrote.
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return _LENGTH.pack(len(body)) + body


class Decoder:
    """Turns a stream, arriving in pieces of any size, back into messages."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[Any]:
        self._buffer += data
        messages = []
        while len(self._buffer) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(self._buffer)[0]
            if len(self._buffer) < end:
                break
            messages.append(pickle.loads(self._buffer[_LENGTH.size : end]))
            del self._buffer[:end]
        return messages
