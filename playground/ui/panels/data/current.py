"""Changes to the data in use."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from playground.app.controller import RunController
from playground.app.editor import Editor
from playground.data import ImageSource, Source
from playground.model.planning.planner import make_plan
from playground.model.presets.fine_tuning import resized_layers
from playground.model.presets.offers import is_starter
from playground.model.presets.starter import make_starter
from playground.ui.widgets import dialogs
from playground.ui.widgets.jobs import JobRunner
from playground.worker.jobs import Job


class CurrentData(QObject):
    """Fits each change to the data in a background job, and then commits it to the document."""

    changed = Signal()
    attention_needed = Signal()
    """Emitted when there is a new `problem`, or a job that the user should see."""
    announced = Signal(str)

    def __init__(self, editor: Editor, run: RunController, window: QWidget) -> None:
        super().__init__(window)
        self._editor, self._run, self._window = editor, run, window
        self._committed = self._pending = editor.document.data
        self._edit_error = self._load_error = ""
        self.jobs = JobRunner(self)
        self.jobs.finished.connect(self._commit)
        self.jobs.failed.connect(self.report_error)
        self.jobs.ended.connect(self.changed)
        self._checks, self._checked = JobRunner(self), self._committed
        """`_checked` is the data in use, with its folder's stamp from the latest check."""
        self._checks.finished.connect(self._on_folder_checked)
        self._checks.failed.connect(self.announced)
        editor.changed.connect(self._on_editor_changed)
        for signal in (editor.loaded, run.training_started):
            signal.connect(self._check_folder)
        run.updated.connect(self._on_run_updated)

    @property
    def source(self) -> Source:
        """The data, including any change still being fitted, so that edits can build on it."""
        return self._pending if self.jobs.is_busy else self._committed

    @property
    def problem(self) -> str:
        return self._edit_error or self._load_error

    @property
    def are_images_missing(self) -> bool:
        return bool(self._load_error) and isinstance(self._committed, ImageSource)

    def change(self, source: Source) -> None:
        if source.needs_fitting:
            self._start(source.fit, "Preparing", source)
        else:
            self._commit(source)

    def report_error(self, message: str) -> None:
        self._edit_error = message
        self.changed.emit()
        self.attention_needed.emit()

    def locate(self) -> None:
        dialogs.choose_existing_folder(self._window, "Locate Images", Path.cwd(), self._relocate)

    def _relocate(self, folder: Path) -> None:
        if isinstance(images := self._committed, ImageSource):
            self._start(partial(images.relocate, folder), "Reading images", images)
            self.attention_needed.emit()

    def _check_folder(self) -> None:
        """Start afresh, since a check that is under way may have looked before the last change."""
        self._on_editor_changed()
        images = self._checked
        if isinstance(images, ImageSource) and not images.credit:
            self._checks.start(images.refresh)

    def _on_folder_checked(self, source: Source) -> None:
        if source.identity() == self._committed.identity():
            self._checked = source
        else:
            self._commit(source)
            self.announced.emit("The folder of images has changed, and was read again.")

    def _start(self, job: Job, activity: str, pending: Source) -> None:
        self._pending, self._edit_error = pending, ""
        self.jobs.start(job, activity)
        self.changed.emit()

    def _commit(self, source: Source) -> None:
        editor, old = self._editor, self._editor.plan
        document = replace(editor.document, data=source)
        # Another task or horizon needs other layers, and nothing of an unedited starter is lost.
        if not make_plan(document).program and is_starter(editor.document):
            document = replace(document, graph=make_starter(source).graph)
            self.announced.emit("The starter network was changed to fit the data.")
        editor.commit(document)
        if editor.is_pretrained and (resized := resized_layers(old, editor.plan)):
            name = editor.plan.qualified_name(resized[0])
            self.announced.emit(
                f"{name} now has another size, which its weights were not trained for. Undo "
                "brings them back."
            )

    def _on_editor_changed(self) -> None:
        if self._editor.document.data is not self._committed:
            self._committed, self._edit_error = self._editor.document.data, ""
            self._checked = self._committed
            self._checks.cancel()
            self.jobs.cancel()  # The job was for data that has been undone or replaced.
            self.changed.emit()

    def _on_run_updated(self) -> None:
        if (problem := self._run.snapshot.data_problem or "") != self._load_error:
            self._load_error = problem
            self.changed.emit()
            if problem:
                self.attention_needed.emit()
