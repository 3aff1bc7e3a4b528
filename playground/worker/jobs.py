"""Slow errands, each run in a child process of its own, which is started as the trainer is.

The child answers a job with `Progressed`, and at last its result or `Failed`.
Ending the child cancels the job.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from playground.data import Images, Source, Table, opening, standard
from playground.data.readers.files import Progress
from playground.errors import UserError
from playground.export.verification import Verification, verify
from playground.model.document import Document
from playground.model.planner import make_plan
from playground.training import devices
from playground.training.state import Arrays
from playground.worker.messages import Failed, Progressed


class Job(ABC):
    @abstractmethod
    def run(self, progress: Progress) -> object: ...

    def attempt(self, send: Callable[[object], object]) -> object:
        """Its result, or `Failed`. On the way it sends `Progressed`."""
        try:
            return self.run(lambda doing, share: send(Progressed(doing, min(share, 1))))
        except UserError as error:
            return Failed(type(self), str(error))
        except MemoryError:
            return Failed(type(self), "There is not enough memory for it.")


@dataclass(frozen=True)
class FindGpu(Job):
    def run(self, progress: Progress) -> devices.GpuReport:
        return devices.find_gpu()


@dataclass(frozen=True)
class OpenData(Job):
    request: opening.Request

    def run(self, progress: Progress) -> opening.Preview:
        return opening.preview(self.request, progress)


@dataclass(frozen=True)
class ReviewTable(Job):
    table: Table

    def run(self, progress: Progress) -> opening.Preview:
        return opening.review(self.table, progress)


@dataclass(frozen=True)
class Fit(Job):
    source: Source

    def run(self, progress: Progress) -> Source:
        return self.source.fitted(progress)


@dataclass(frozen=True)
class Download(Job):
    name: str
    """One of `standard.SETS`."""

    def run(self, progress: Progress) -> Source:
        return Images(path=str(standard.download(self.name, progress))).fitted(progress)


@dataclass(frozen=True)
class Relocate(Job):
    images: Images
    folder: Path

    def run(self, progress: Progress) -> Source:
        return self.images.relocated(self.folder, progress)


@dataclass(frozen=True)
class Refresh(Job):
    images: Images

    def run(self, progress: Progress) -> Source:
        return self.images.refreshed(progress)


@dataclass(frozen=True)
class Verify(Job):
    folder: Path
    target: str
    document: Document
    weights: Arrays

    def run(self, progress: Progress) -> Verification:
        return verify(self.folder, make_plan(self.document), self.weights, self.target)
