"""Data on its way in: read, changed and fitted by jobs, while the project stays as it was."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Signal

from playground.data import Source, Table, opening
from playground.data.opening import Preview, Request
from playground.data.tables import choosing
from playground.ui.jobs import JobRunner
from playground.worker.jobs import Job, download


class Draft(QObject):
    """Every change is fitted at once, so that what is wrong with it shows before it is used."""

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.request: Request | None = None
        """Set if the data comes from a file, which can then be read in another way."""
        self.preview: Preview | None = None
        """Its source has the user's latest choices."""
        self.readable = True
        """False while `preview` is not of the present `request`."""
        self.ready: Source | None = None
        self.problem = ""
        self.jobs = JobRunner(self)
        self._as_read: Source | None = None
        self._profiled: Table | None = None
        self._then: Callable[[Any], None] = self._settle
        self.jobs.finished.connect(self._on_result)
        self.jobs.failed.connect(self._on_failure)

    @property
    def source(self) -> Source | None:
        return self.preview.source if self.preview and self.readable else None

    def read(self, request: Request) -> None:
        self.request, self.readable = request, False
        self._start(partial(opening.preview, request), "Reading", self._on_read)

    def download(self, name: str) -> None:
        self._start(partial(download, name), "Downloading", self._on_fetched)

    def take(self, source: Source) -> None:
        if isinstance(source, Table) and not source.fields:  # Fitting finds a built-in table's.
            self._start(source.fitted, "Reading", self.edit)
        else:
            self.edit(source)

    def edit(self, source: Source) -> None:
        self.preview = replace(self.preview, source=source) if self.preview else Preview(source)
        if isinstance(source, Table) and not (
            self._profiled and choosing.read_alike(source, self._profiled)
        ):
            self._start(partial(opening.review, source), "Looking at the columns", self._on_review)
        elif source.fits:
            self._start(source.fitted, "Preparing", self._settle)
        else:
            self.jobs.cancel()
            self._settle(source)

    def _start(self, job: Job, doing: str, then: Callable[[Any], None]) -> None:
        self.ready, self.problem, self._then = None, "", then
        self.jobs.start(job, doing)
        self.changed.emit()

    def _on_result(self, result: object) -> None:
        self._then(result)

    def _on_failure(self, message: str) -> None:
        self.problem = message
        self.changed.emit()

    def _on_read(self, preview: Preview) -> None:
        first, edited = self._as_read, self.preview and self.preview.source
        source = self._as_read = preview.source
        self.preview, self.readable = preview, True
        if isinstance(source, Table):
            self._profiled = source
            if isinstance(first, Table) and isinstance(edited, Table):
                source = choosing.carried_over(first, edited, source)
        self.edit(source)

    def _on_review(self, review: Preview) -> None:
        assert self.preview and isinstance(review.source, Table)
        table = choosing.following(review.source, self.preview.profiles, review.profiles)
        self.preview, self._profiled = replace(review, sheets=self.preview.sheets), table
        self.edit(table)

    def _on_fetched(self, source: Source) -> None:
        self.preview = Preview(source)
        self._settle(source)

    def _settle(self, source: Source) -> None:
        self.ready, self.problem = source, ""
        self.changed.emit()
