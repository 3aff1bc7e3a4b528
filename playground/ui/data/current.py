"""Changes to the data that is in use, each of which is fitted before the document gets it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from playground.data import Images, Source
from playground.ui import dialogs
from playground.ui.editor import Editor
from playground.ui.jobs import JobRunner
from playground.ui.run import Run
from playground.worker.jobs import Job


class CurrentData(QObject):
    changed = Signal()
    troubled = Signal()
    """There is a new `problem`, or a job that the user should see."""
    announced = Signal(str)

    def __init__(self, editor: Editor, run: Run, window: QWidget) -> None:
        super().__init__(window)
        self._editor, self._run, self._window = editor, run, window
        self._committed = self._wanted = editor.document.data
        self._refusal = self._unloadable = ""
        self.jobs = JobRunner(self)
        self.jobs.finished.connect(self._commit)
        self.jobs.failed.connect(self.refuse)
        self.jobs.ended.connect(self.changed)
        self._checks, self._checked = JobRunner(self), self._committed
        """The data in use, with the stamp that its folder had when it was last looked at."""
        self._checks.finished.connect(self._take_check)
        self._checks.failed.connect(self.announced)
        editor.changed.connect(self._follow_editor)
        for signal in (editor.loaded, run.training_started):
            signal.connect(self._check_folder)
        run.updated.connect(self._follow_run)

    @property
    def source(self) -> Source:
        """With the change that is being fitted, so that another can be made on top of it."""
        return self._wanted if self.jobs.busy else self._committed

    @property
    def problem(self) -> str:
        return self._refusal or self._unloadable

    @property
    def lost(self) -> bool:
        return bool(self._unloadable) and isinstance(self._committed, Images)

    def change(self, source: Source) -> None:
        if source.fits:
            self._start(source.fitted, "Preparing", source)
        else:
            self._commit(source)

    def refuse(self, message: str) -> None:
        self._refusal = message
        self.changed.emit()
        self.troubled.emit()

    def locate(self) -> None:
        dialogs.choose_source_folder(self._window, "Locate Images", Path.cwd(), self._relocate)

    def _relocate(self, folder: Path) -> None:
        if isinstance(images := self._committed, Images):
            self._start(partial(images.relocated, folder), "Reading images", images)
            self.troubled.emit()

    def _check_folder(self) -> None:
        self._follow_editor()
        if isinstance(images := self._checked, Images) and not (images.credit or self._checks.busy):
            self._checks.start(images.refreshed)

    def _take_check(self, found: Source) -> None:
        if found.identity() == self._committed.identity():
            self._checked = found
        else:
            self._commit(found)
            self.announced.emit("The folder of images has changed, and was read again.")

    def _start(self, job: Job, doing: str, wanted: Source) -> None:
        self._wanted, self._refusal = wanted, ""
        self.jobs.start(job, doing)
        self.changed.emit()

    def _commit(self, source: Source) -> None:
        self._editor.commit(replace(self._editor.document, data=source))

    def _follow_editor(self) -> None:
        if self._editor.document.data is not self._committed:
            self._committed, self._refusal = self._editor.document.data, ""
            self._checked = self._committed
            self._checks.cancel()
            self.jobs.cancel()  # It was of data that has been undone or replaced.
            self.changed.emit()

    def _follow_run(self) -> None:
        if (problem := self._run.snapshot.data_problem or "") != self._unloadable:
            self._unloadable = problem
            self.changed.emit()
            if problem:
                self.troubled.emit()
