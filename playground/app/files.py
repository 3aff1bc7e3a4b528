"""New, open, save and export, and the questions that keep work from being lost."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QMessageBox, QWidget

from engine.utils.files import stamp_of
from playground.api.project import Project
from playground.api.results import ExportResult, ProjectInfo
from playground.app.controller import RunController
from playground.app.editor import Editor
from playground.errors import UserError
from playground.interop.export.folder import conflicting_files
from playground.interop.export.options import ExportOptions
from playground.model.document import Document
from playground.project import SUFFIX, examples
from playground.project.embedded_data import EndedRunData
from playground.ui.shell.export_dialogs import ExportDialog, VerificationDialog
from playground.ui.widgets import dialogs
from playground.ui.widgets.dialogs import Button
from playground.ui.widgets.formatting import format_count
from playground.worker.protocol import Cancelled, Failure

UNTITLED = "Untitled"


class FileController(QObject):
    """Knows where the project lives and whether it has changed. The worker reads and writes."""

    changed = Signal()
    file_changed = Signal()
    """A project has been begun, opened or saved."""
    about_to_save = Signal()
    announced = Signal(str)

    def __init__(self, editor: Editor, run: RunController, window: QWidget) -> None:
        super().__init__(window)
        self.name = UNTITLED
        self.path: Path | None = None
        self.stamp = ""
        """That of `path` when it was last opened or saved."""
        self._at_end = editor.document
        self._editor, self._run, self._window = editor, run, window
        self._folder = Path.cwd()
        self._saved_document: Document | None = editor.document
        self.saved_revision = run.revision
        self._saves = self._exports = 0
        """How many of each are under way."""
        self.export_dialog = ExportDialog(window)
        self.export_dialog.chosen.connect(self._choose_export_folder)
        self._waiting: Callable[[], None] | None = None
        """A way of leaving the project that was asked for while `writing`."""
        run.updated.connect(self._follow)
        run.state_changed.connect(self.changed.emit)
        editor.changed.connect(self._follow)

    def _follow(self) -> None:
        if not self._run.snapshot.location.is_rewound and self._editor.document is not self._at_end:
            self._at_end = self._editor.document
            self.changed.emit()

    @property
    def document(self) -> Document:
        """The one that a save would write. While the run is rewound, the editor has an earlier."""
        return self._at_end

    @property
    def is_modified(self) -> bool:
        trained = self._run.is_running or self._run.revision != self.saved_revision
        return trained or self.document != self._saved_document

    @property
    def is_example(self) -> bool:
        """Whether the network is an example's, just as it came."""
        saved = (
            self._saved_document if self.path is None and self.name in examples.names() else None
        )
        return saved is not None and saved.graph == self._editor.document.graph

    @property
    def is_writing(self) -> bool:
        """Whether a save or an export is under way."""
        return bool(self._saves or self._exports)

    def load(self, project: str) -> None:
        """Open a file or an example by name, without asking."""
        if project in examples.names():
            self.begin(examples.load(project), project)
        else:
            self._open(project)

    def new(self) -> None:
        self.confirm_discard(lambda: self.begin(Document(), UNTITLED))

    def open_example(self, name: str) -> None:
        self.confirm_discard(lambda: self.begin(examples.load(name), name))

    def open(self) -> None:
        def read(path: Path) -> None:
            self._open(str(path))

        self.confirm_discard(lambda: dialogs.choose_project(self._window, self._folder, read))

    def open_path(self, path: Path) -> None:
        self.confirm_discard(lambda: self._open(str(path)))

    def save(self, then: Callable[[], None] | None = None) -> None:
        if self.path is None:
            self.save_as(then)
        elif self._saves:  # The file's stamp will be known only when that save is done.
            self._write(self.path, then)
        elif stamp_of(self.path) in ("", self.stamp):
            self._write(self.path, then, self.stamp)
        else:
            answers = {
                Button.Save: partial(self.save_as, then),
                Button.Yes: partial(self._write, self.path, then),
            }
            detail = "Something else has written to it since this window last did."
            box = dialogs.ask_question(
                self._window, f"{self.path.name} has changed on disk.", detail, answers
            )
            box.button(Button.Save).setText("Save As…")
            box.button(Button.Yes).setText("Overwrite")

    def save_as(self, then: Callable[[], None] | None = None) -> None:
        suggestion = self._folder / f"{self.name}{SUFFIX}"
        dialogs.choose_project_destination(
            self._window, suggestion, lambda path: self._write(path, then)
        )

    def export(self) -> None:
        if self._run.require_finished():
            self.export_dialog.open()

    def load_weights(self) -> None:
        def load(path: Path) -> None:
            self._run.request(
                Project.load_weights,
                path,
                on_result=lambda _: self.announced.emit(f"Loaded the weights in {path.name}."),
                on_failure=lambda failure: dialogs.show_message(
                    self._window, "The weights could not be loaded.", failure.message
                ),
            )
            self._run.mark_modified()

        if self._run.require_finished():
            kinds = "Weights (*.safetensors)"
            dialogs.choose_file(self._window, "Load Weights", self._folder, kinds, load)

    def confirm_discard(self, then: Callable[[], None]) -> None:
        """Go on to `then` only once writing has succeeded and unsaved work is saved or given up."""
        if self.is_writing:
            self._waiting = then
            self.announced.emit("Waiting for the files to be written…")
            return
        if not self.is_modified:
            then()
            return
        dialogs.ask_question(
            self._window,
            f"Save the changes to {self.name}?",
            "Otherwise your edits and training will be lost.",
            {Button.Save: lambda: self.save(then), Button.Discard: then},
        )

    def begin(self, document: Document, name: str, *, unsaved: bool = False) -> None:
        """Start a new project, without asking. If it is `unsaved`, leaving it will ask."""
        self._run.new(document)
        self._settle(name, None, "", None if unsaved else document, self._run.revision)

    def take_over(self, document: Document, name: str, path: Path | None, stamp: str) -> None:
        """Begin with unsaved work that another window left."""
        self._run.new(document)
        self.name, self.path, self.stamp, self._saved_document = name, path, stamp, None
        self.changed.emit()

    def _open(self, name: str, *, without_unused_data: bool = False) -> None:
        self._run.open(
            name, self._on_opened, self._on_open_failure, without_unused_data=without_unused_data
        )

    def _on_opened(self, project: ProjectInfo) -> None:
        path = project.path
        self._settle(
            path.stem if path else UNTITLED,
            path,
            project.stamp,
            project.document,
            self._run.revision,
        )
        if path and project.unused_data:
            self._offer_to_remove(path, project.unused_data)

    def _on_open_failure(self, failure: Failure) -> None:
        if failure.salvaged:
            begin = partial(self.begin, failure.salvaged, f"{UNTITLED} (salvaged)", unsaved=True)
            answers = {Button.Open: lambda: self.confirm_discard(begin)}
            dialogs.ask_question(self._window, "Open the graph alone?", failure.message, answers)
        else:
            dialogs.show_message(self._window, "The project could not be opened.", failure.message)

    def _write(self, path: Path, then: Callable[[], None] | None, stamp: str | None = None) -> None:
        def done(result: ProjectInfo | EndedRunData) -> None:
            self._saves -= 1
            if isinstance(result, EndedRunData):
                self._waiting = None
                self._ask_about_leftovers(result, partial(self._write, path, then, stamp))
                return
            self._settle(path.stem, path, result.stamp, result.document, revision)
            self.announced.emit(f"Saved {path.name} at step {result.step:,}.")
            if then:
                then()
            self._continue_waiting()

        def failed(failure: Failure) -> None:
            self._saves, self._waiting = self._saves - 1, None
            dialogs.show_message(self._window, "The project could not be saved.", failure.message)

        self.about_to_save.emit()
        self._saves, revision = self._saves + 1, self._run.revision
        self._run.request(Project.save, path, stamp, on_result=done, on_failure=failed)

    def _continue_waiting(self) -> None:
        if self._waiting and not self.is_writing:
            then, self._waiting = self._waiting, None
            self.confirm_discard(then)

    def _ask_about_leftovers(self, leftovers: EndedRunData, write: Callable[[], None]) -> None:
        def save(*, keep: bool) -> None:
            for number in leftovers.numbers:
                if keep:
                    self._run.change(Project.hide_run, number, True)
                else:
                    self._run.change(Project.delete_run, number)
            write()

        runs = format_count(len(leftovers.numbers), "earlier run")
        detail = (
            f"Reset kept {runs} with data that you no longer use, which anyone who is given the "
            f"file could read: {leftovers.description}.\n\nDeleting a run loses its weights and curves."
        )
        answers = {Button.Yes: partial(save, keep=False), Button.No: partial(save, keep=True)}
        box = dialogs.ask_question(
            self._window, "Leave the earlier data out of the file?", detail, answers
        )
        box.button(Button.Yes).setText(
            f"Delete {format_count(len(leftovers.numbers), 'Run')} and Save"
        )
        box.button(Button.No).setText("Save Everything")
        box.setDefaultButton(Button.Cancel)

    def _choose_export_folder(self, options: ExportOptions, verify: bool) -> None:
        dialogs.choose_export_folder(
            self._window, self._folder, lambda to: self._export(to, options, verify)
        )

    def _export(self, folder: Path, options: ExportOptions, verify: bool) -> None:
        def write() -> None:
            self._exports += 1
            self._run.request(Project.export, folder, options, on_result=done, on_failure=failed)

        def done(export: ExportResult) -> None:
            self._exports -= 1
            summary = f"Exported {options.main_file}, as at step {export.step:,}, to {folder}."
            self.announced.emit(" ".join([summary, *export.cleanup.messages()]))
            if verify and not self._waiting:
                VerificationDialog(export, self._window).show()
            self._continue_waiting()

        def failed(failure: Failure) -> None:
            self._exports, self._waiting = self._exports - 1, None
            if isinstance(failure, Cancelled):
                self.announced.emit("The export was cancelled.")
            else:
                dialogs.show_message(
                    self._window, "The project could not be exported.", failure.message
                )

        try:
            present = conflicting_files(folder, self._editor.plan, options, self.path)
        except UserError as error:
            dialogs.show_message(self._window, "The project could not be exported.", str(error))
            return
        if present:
            question = f"Replace {', '.join(each.name for each in present)} in {folder}?"
            detail = "What is there has been edited, or is not from an export, and would be lost."
            dialogs.ask_question(self._window, question, detail, {Button.Yes: write})
        else:
            write()

    def _settle(
        self, name: str, path: Path | None, stamp: str, document: Document | None, revision: int
    ) -> None:
        self.name, self.path, self.stamp = name, path, stamp
        self._folder = path.parent if path else self._folder
        self._saved_document, self.saved_revision = document, revision
        self.file_changed.emit()
        self.changed.emit()

    def _offer_to_remove(self, path: Path, unused: str) -> None:
        detail = (
            f"Anyone who is given the file can read: {unused}.\n\n"
            "Removing it keeps every run's weights and curves. A run whose data was replaced can "
            "then no longer be rewound to before its present step."
        )
        remove = partial(self._open, str(path), without_unused_data=True)
        question = f"{path.name} holds data that no run uses. Remove it?"
        box = dialogs.ask_question(
            self._window, question, detail, {Button.Yes: lambda: self.confirm_discard(remove)}
        )
        box.button(Button.Yes).setText("Remove and Save")
        box.button(Button.Cancel).setText("Not Now")
        box.setDefaultButton(Button.Cancel)

    def report_loss(self, why: str, *, resuming: bool) -> QMessageBox:
        """The worker has died."""
        since = (
            "goes back to where it was last saved or autosaved"
            if resuming
            else "starts again from step 0"
        )
        detail = f"{why} Your network and settings are kept, and training {since}."
        if self.is_writing:
            detail += (
                f" The {'save' if self._saves else 'export'} that was under way did not finish."
            )
        self._saves = self._exports = 0
        self._waiting = None
        if not resuming:
            detail += f" To get the saved weights back, open {self.path.name}." if self.path else ""
            self._forget_path()
        return dialogs.show_message(self._window, "The training process has ended.", detail)

    def report_untrained(self, why: str) -> None:
        self._forget_path()
        dialogs.show_message(self._window, "Training starts again from step 0.", why)

    def _forget_path(self) -> None:
        """So that the next Save cannot put untrained weights over trained ones."""
        self.path = None
        self.changed.emit()
