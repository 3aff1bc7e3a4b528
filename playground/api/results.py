"""The records that `Project` returns. They are small enough to send to the window."""

from dataclasses import dataclass
from pathlib import Path

from playground.interop.export.folder import CleanupReport
from playground.interop.export.options import ExportOptions
from playground.interop.verification.compare import Verification, verify
from playground.model.document import Document
from playground.model.planning.planner import make_plan
from playground.training.metrics.history import Pin
from playground.training.replay.breakpoints import Breakpoint
from playground.training.state import Arrays


@dataclass(frozen=True)
class ProjectInfo:
    """A project's file and the state of its open run, just after loading or saving."""

    document: Document
    step: int
    path: Path | None
    """None for an example, or for a project that has never been saved."""
    stamp: str
    """Identifies the version of the file, so that a later save can tell if it has changed."""
    pins: tuple[Pin, ...]
    breakpoints: tuple[Breakpoint, ...]
    run_count: int
    unused_data: str
    """A description of the data that the file holds and no run uses."""
    is_pretrained: bool


@dataclass(frozen=True)
class ExportResult:
    """A finished export, with the document and weights that it was written from."""

    folder: Path
    options: ExportOptions
    document: Document
    weights: Arrays
    step: int
    cleanup: CleanupReport

    def verify(self) -> Verification:
        """Run the exported files in a fresh process, and compare their results with the app's."""
        return verify(self.folder, make_plan(self.document), self.weights, self.options.target)


@dataclass(frozen=True)
class GeneratedText:
    """The text that a network wrote after a prompt, and the step of the weights that wrote it."""

    text: str
    step: int
