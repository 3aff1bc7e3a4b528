"""New data that is read, edited and fitted by background jobs before it enters the project."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Signal

from playground.data import Source, TableSource, opening
from playground.data.opening import DataPreview, OpenDataRequest
from playground.data.preparation import prepared_like, unprepared
from playground.data.tables import edits
from playground.ui.widgets.jobs import JobRunner
from playground.worker.jobs import Job, download


class DataDraft(QObject):
    """Data that is being previewed. Every edit is fitted at once, so errors show before use."""

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.request: OpenDataRequest | None = None
        """Set if the data comes from a file, which can then be read in another way."""
        self.preview: DataPreview | None = None
        """The preview, whose source has the user's latest choices."""
        self.is_readable = True
        """False until the current `request` has been read into `preview`."""
        self.ready: Source | None = None
        self.problem = ""
        self.input_like: Source | None = None
        """The data of a pretrained network, whose form of input new data is first given."""
        self.jobs = JobRunner(self)
        self._as_read: Source | None = None
        """The source as it was last read from the file, before the user's edits."""
        self._profiled: TableSource | None = None
        self._on_done: Callable[[Any], None] = self._set_ready
        self.jobs.finished.connect(self._on_result)
        self.jobs.failed.connect(self._on_failure)

    @property
    def source(self) -> Source | None:
        return self.preview.source if self.preview and self.is_readable else None

    def read(self, request: OpenDataRequest) -> None:
        self.request, self.is_readable = request, False
        self._start(partial(opening.open_data, request), "Reading", self._on_read)

    def download(self, name: str) -> None:
        self._start(partial(download, name), "Downloading", self._on_downloaded)

    def start_from(self, source: Source) -> None:
        if isinstance(source, TableSource) and not source.fields:  # A built-in table has none yet.
            self._start(source.fit, "Reading", self.edit)
        else:
            self.edit(self._prepared(source))

    def prepare_like(self, other: Source | None) -> None:
        """Give the data the form of another's inputs or, with None, its own."""
        self.input_like = other
        if self.source and (source := self._prepared(unprepared(self.source))) != self.source:
            self.edit(source)

    def _prepared(self, source: Source) -> Source:
        return prepared_like(source, self.input_like) if self.input_like else source

    def edit(self, source: Source) -> None:
        self.preview = replace(self.preview, source=source) if self.preview else DataPreview(source)
        if isinstance(source, TableSource) and not (
            self._profiled and edits.have_same_profiles(source, self._profiled)
        ):
            self._start(partial(opening.preview_table, source), "Inspecting", self._on_profiled)
        elif source.needs_fitting:
            self._start(source.fit, "Preparing", self._set_ready)
        else:
            self.jobs.cancel()
            self._set_ready(source)

    def _start(self, job: Job, activity: str, on_done: Callable[[Any], None]) -> None:
        self.ready, self.problem, self._on_done = None, "", on_done
        self.jobs.start(job, activity)
        self.changed.emit()

    def _on_result(self, result: object) -> None:
        self._on_done(result)

    def _on_failure(self, message: str) -> None:
        self.problem = message
        self.changed.emit()

    def _on_read(self, preview: DataPreview) -> None:
        first, edited = self._as_read, self.preview and self.preview.source
        source = self._as_read = preview.source
        self.preview, self.is_readable = preview, True
        if isinstance(source, TableSource):
            self._profiled = source
            if isinstance(first, TableSource) and isinstance(edited, TableSource):
                source = edits.reapply_edits(first, edited, source)
        self.edit(self._prepared(source))

    def _on_profiled(self, preview: DataPreview) -> None:
        assert self.preview and isinstance(preview.source, TableSource)
        table = edits.apply_profiles(preview.source, self.preview.profiles, preview.profiles)
        self.preview, self._profiled = replace(preview, sheets=self.preview.sheets), table
        self.edit(table)

    def _on_downloaded(self, source: Source) -> None:
        self.preview, prepared = DataPreview(source), self._prepared(source)
        (self._set_ready if prepared == source else self.edit)(prepared)

    def _set_ready(self, source: Source) -> None:
        self.ready, self.problem = source, ""
        self.changed.emit()
