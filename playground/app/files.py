"""New, Open, Save and Export, and the questions that keep work from being lost."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from engine.utils.files import file_stamp
from playground.api.project import Project
from playground.api.results import ExportResult, ProjectInfo
from playground.app.controller import RunController
from playground.app.dialogs import Action, Dialogs, Question
from playground.app.editor import Editor
from playground.app.events import Signal
from playground.app.loading_weights import load_weights
from playground.errors import UserError
from playground.interop.export.folder import conflicting_files
from playground.interop.export.options import ExportOptions
from playground.model.document import Document
from playground.project import SUFFIX, examples
from playground.project.embedded_data import EndedRunData
from playground.project.examples import Example
from playground.text import format_count
from playground.worker.protocol import Cancelled, Failure

UNTITLED = "Untitled"


class FileController:
    """Knows the project's file and whether it has unsaved changes. The worker reads and writes."""

    def __init__(self, editor: Editor, run: RunController, dialogs: Dialogs) -> None:
        self.changed = Signal[()]()
        """The name, the path or `is_modified` may have changed."""
        self.file_changed = Signal[()]()
        """A project has been created, opened or saved."""
        self.example_opened = Signal[Example]()
        self.about_to_save = Signal[()]()
        self.announced = Signal[str]()
        self.name = UNTITLED
        self.path: Path | None = None
        self.stamp = ""
        """The file's stamp when it was last opened or saved."""
        self.document = editor.document
        """The document that a save would write. While the run is rewound, the editor's is older."""
        self.saved_revision = run.revision
        self._saved_document: Document | None = editor.document
        self._editor, self._run, self._dialogs = editor, run, dialogs
        self._folder = Path.cwd()
        self._pending_saves = self._pending_exports = 0
        self._after_writing: Action | None = None
        """An action that leaves the project, held back until saves and exports have finished."""
        run.updated.connect(self._track_document)
        run.state_changed.connect(self.changed.emit)
        editor.changed.connect(self._track_document)
        run.updated.connect(lambda: editor.set_pretrained(run.snapshot.location.is_pretrained))
        # A large network's first frame may take seconds, and data may be dropped before it.
        run.project_loaded.connect(lambda info: editor.set_pretrained(info.is_pretrained))

    @property
    def is_modified(self) -> bool:
        has_trained = self._run.is_running or self._run.revision != self.saved_revision
        return has_trained or self.document != self._saved_document

    @property
    def is_example(self) -> bool:
        """Whether the network is an example's, unchanged."""
        if self.path or self.name not in examples.names() or self._saved_document is None:
            return False
        return self._saved_document.graph == self._editor.document.graph

    @property
    def is_writing(self) -> bool:
        """Whether a save or an export is under way."""
        return bool(self._pending_saves or self._pending_exports)

    def confirm_discard(self, then: Action) -> None:
        """Call `then` once writing has succeeded, and unsaved work has been saved or discarded."""
        if self.is_writing:
            self._after_writing = then
            self.announced.emit("Waiting for the files to be written…")
        elif self.is_modified:
            detail = "Otherwise your edits and training will be lost."
            answers: dict[str, Action] = {"Save": partial(self.save, then), "Discard": then}
            self._dialogs.ask(Question(f"Save the changes to {self.name}?", detail, answers))
        else:
            then()

    # Opening

    def new(self) -> None:
        self.confirm_discard(partial(self.begin, Document(), UNTITLED))

    def open_example(self, name: str) -> None:
        self.confirm_discard(partial(self.load, name))

    def open(self) -> None:
        self.confirm_discard(lambda: self._dialogs.choose_project(self._folder, self._open))

    def open_path(self, path: Path) -> None:
        self.confirm_discard(partial(self._open, path))

    def load(self, name: str) -> None:
        """Open a file or an example by its name, without asking about unsaved work."""
        if name in examples.names():
            self.begin(examples.load(name), name)
            self.example_opened.emit(examples.catalogue()[name])
        else:
            self._open(name)

    def begin(self, document: Document, name: str, *, unsaved: bool = False) -> None:
        """Start a new project without asking. If it is `unsaved`, leaving it will ask."""
        self._run.new(document)
        self._set_file(name, None, "", None if unsaved else document, self._run.revision)

    def open_copy(self, path: Path, name: str, then: Callable[[bool], object]) -> None:
        """Open a temporary file as an unsaved project, without asking.

        `then` is told whether it has opened. Either way, the file is no longer needed.
        """

        def opened(info: ProjectInfo) -> None:
            revision = self._run.revision
            self._run.mark_modified()  # Or else the weights would not be autosaved.
            self._set_file(name, None, "", None, revision)
            then(True)

        def failed(failure: Failure) -> None:
            self._show_failure("The project could not be opened.", failure)
            then(False)

        self._run.open(str(path), False, opened, failed)

    def take_over(self, document: Document, name: str, path: Path | None, stamp: str) -> None:
        """Start from the unsaved work that another window left behind."""
        self._run.new(document)
        self.name, self.path, self.stamp, self._saved_document = name, path, stamp, None
        self.changed.emit()

    def _open(self, name: str | Path, without_unused_data: bool = False) -> None:
        self._run.open(str(name), without_unused_data, self._on_opened, self._on_open_failure)

    def _on_opened(self, info: ProjectInfo) -> None:
        name = info.path.stem if info.path else UNTITLED
        self._set_file(name, info.path, info.stamp, info.document, self._run.revision)
        if info.path and info.unused_data:
            text = f"{info.path.name} holds data that no run uses. Remove it?"
            detail = (
                f"Anyone who is given the file can read: {info.unused_data}.\n\n"
                "Removing it keeps every run's weights and curves. A run whose data was replaced "
                "can then no longer be rewound to before its present step."
            )
            remove = partial(self.confirm_discard, partial(self._open, info.path, True))
            answers = {"Remove and Save": remove}
            self._dialogs.ask(Question(text, detail, answers, "Not Now", defaults_to_cancel=True))

    def _on_open_failure(self, failure: Failure) -> None:
        if failure.salvaged:
            begin = partial(self.begin, failure.salvaged, f"{UNTITLED} (salvaged)", unsaved=True)
            answers = {"Open": partial(self.confirm_discard, begin)}
            self._dialogs.ask(Question("Open the graph alone?", failure.message, answers))
        else:
            self._dialogs.show_message("The project could not be opened.", failure.message)

    def load_weights(self) -> None:
        if self._run.require_finished():
            load = partial(load_weights, self._run, self._dialogs, self.announced.emit)
            self._dialogs.choose_weights(self._folder, load)

    # Saving

    def save(self, then: Action | None = None) -> None:
        if self.path is None:
            self.save_as(then)
        elif self._pending_saves:  # The file's stamp will be known only when that save is done.
            self._write(then, self.path)
        elif file_stamp(self.path) in ("", self.stamp):
            self._write(then, self.path, self.stamp)
        else:
            detail = "Something else has written to it since this window last did."
            overwrite = partial(self._write, then, self.path)
            answers = {"Save As…": partial(self.save_as, then), "Overwrite": overwrite}
            self._dialogs.ask(Question(f"{self.path.name} has changed on disk.", detail, answers))

    def save_as(self, then: Action | None = None) -> None:
        suggestion = self._folder / f"{self.name}{SUFFIX}"
        self._dialogs.choose_destination(suggestion, partial(self._write, then))

    def _write(self, then: Action | None, path: Path, stamp: str | None = None) -> None:
        def done(result: ProjectInfo | EndedRunData) -> None:
            self._pending_saves -= 1
            if isinstance(result, EndedRunData):
                self._after_writing = None
                self._ask_about_ended_runs(result, partial(self._write, then, path, stamp))
                return
            self._set_file(path.stem, path, result.stamp, result.document, revision)
            self.announced.emit(f"Saved {path.name} at step {result.step:,}.")
            if then:
                then()
            self._continue_after_writing()

        def failed(failure: Failure) -> None:
            self._pending_saves, self._after_writing = self._pending_saves - 1, None
            self._show_failure("The project could not be saved.", failure)

        self.about_to_save.emit()
        self._pending_saves, revision = self._pending_saves + 1, self._run.revision
        self._run.request(Project.save, path, stamp, on_result=done, on_failure=failed)

    def _ask_about_ended_runs(self, ended: EndedRunData, write: Action) -> None:
        def save(*, keep: bool) -> None:
            for number in ended.numbers:
                if keep:
                    self._run.change(Project.hide_run, number, True)
                else:
                    self._run.change(Project.delete_run, number)
            write()

        count = len(ended.numbers)
        detail = (
            f"Reset kept {format_count(count, 'earlier run')} with data that you no longer use, "
            f"which anyone who is given the file could read: {ended.description}.\n\n"
            "Deleting a run loses its weights and curves."
        )
        answers = {
            f"Delete {format_count(count, 'Run')} and Save": partial(save, keep=False),
            "Save Everything": partial(save, keep=True),
        }
        text = "Leave the earlier data out of the file?"
        self._dialogs.ask(Question(text, detail, answers, defaults_to_cancel=True))

    # Exporting

    def export(self) -> None:
        if self._run.require_finished():
            self._dialogs.choose_export(self._folder, self._export)

    def _export(self, options: ExportOptions, verify: bool, folder: Path) -> None:
        def write() -> None:
            self._pending_exports += 1
            self._run.request(Project.export, folder, options, on_result=done, on_failure=failed)

        def done(export: ExportResult) -> None:
            self._pending_exports -= 1
            summary = f"Exported {options.main_file}, as at step {export.step:,}, to {folder}."
            self.announced.emit(" ".join([summary, *export.cleanup.messages()]))
            if verify and not self._after_writing:
                self._dialogs.show_verification(export)
            self._continue_after_writing()

        def failed(failure: Failure) -> None:
            self._pending_exports, self._after_writing = self._pending_exports - 1, None
            if isinstance(failure, Cancelled):
                self.announced.emit("The export was cancelled.")
            else:
                self._show_failure("The project could not be exported.", failure)

        try:
            conflicts = conflicting_files(folder, self._editor.plan, options, self.path)
        except UserError as error:
            self._dialogs.show_message("The project could not be exported.", str(error))
            return
        if conflicts:
            text = f"Replace {', '.join(file.name for file in conflicts)} in {folder}?"
            detail = "What is there has been edited, or is not from an export, and would be lost."
            self._dialogs.ask(Question(text, detail, {"Yes": write}))
        else:
            write()

    # After the worker has died

    def abandon_writes(self) -> str:
        """Forget the saves and exports under way. If there were any, returns a sentence on it."""
        unfinished = "save" if self._pending_saves else "export" if self._pending_exports else ""
        self._pending_saves, self._pending_exports, self._after_writing = 0, 0, None
        return unfinished and f" The {unfinished} that was under way did not finish."

    def forget_path(self) -> None:
        """Make the next Save ask for a file, so that it cannot overwrite trained weights."""
        self.path = None
        self.changed.emit()

    def _set_file(
        self, name: str, path: Path | None, stamp: str, document: Document | None, revision: int
    ) -> None:
        self.name, self.path, self.stamp = name, path, stamp
        self._folder = path.parent if path else self._folder
        self._saved_document, self.saved_revision = document, revision
        self.file_changed.emit()
        self.changed.emit()

    def _track_document(self) -> None:
        if self._run.latest_document is not self.document:
            self.document = self._run.latest_document
            self.changed.emit()

    def _continue_after_writing(self) -> None:
        if self._after_writing and not self.is_writing:
            then, self._after_writing = self._after_writing, None
            self.confirm_discard(then)

    def _show_failure(self, text: str, failure: Failure) -> None:
        self._dialogs.show_message(text, failure.message)
