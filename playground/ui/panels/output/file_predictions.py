"""Predictions for a whole file or folder, which the worker writes as CSV."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal

from playground.api.project import Project
from playground.app.controller import RunController
from playground.app.editor import Editor
from playground.data.readers.formats import TABLE_SUFFIXES
from playground.data.source import INPUT_FIELD
from playground.interop.predictions import PredictionReport
from playground.model.planning.plan import Plan
from playground.text import format_count
from playground.ui.panels.output.drawing import takes_images
from playground.ui.panels.output.section import IMAGE_PATTERNS, NotesLabel, TitledSection
from playground.ui.theme.schemes import Theme
from playground.ui.widgets import dialogs
from playground.ui.widgets.labels import Label, make_button
from playground.ui.widgets.layouts import add_items
from playground.worker.protocol import Cancelled, Failure

_FAILED = "No predictions were written."
_TABLES = f"Tables (*{' *'.join(TABLE_SUFFIXES)} *.txt)"


class FilePredictions(TitledSection):
    """Buttons that predict a file or a folder, and the report of the last prediction."""

    reported = Signal()

    def __init__(self, editor: Editor, run: RunController, theme: Theme) -> None:
        super().__init__("Predict many", theme)
        self._editor, self._run = editor, run
        self._folder = Path.cwd()
        self._pending = 0
        self.help = Label(role="caption", wrap=True)
        self.outcome, self.notes = NotesLabel(), NotesLabel()
        tip = "Predict every image in a folder."
        self._folder_button = make_button("Folder…", tip, self.choose_folder)
        file_button = make_button("File…", "Predict every sample in a file.", self.choose_file)
        self.add_beside_title(self._folder_button, file_button)
        add_items(self.column, self.help, self.outcome, self.notes)
        run.worker_lost.connect(self._on_worker_lost)
        editor.loaded.connect(self._clear)

    def show_plan(self, plan: Plan) -> None:
        sample, _ = _sample_format(plan)
        self.help.setText(f"Writes a CSV file with a prediction for each {sample}.")
        self._folder_button.setVisible(takes_images(plan) and not _further_fields(plan))

    def choose_file(self) -> None:
        if (plan := self._editor.plan).program and plan.head is None:
            self._editor.refused.emit("No loss compares an output with the data, so none predicts.")
        elif self._run.require_finished():
            kinds, then = _sample_format(self._editor.plan)[1], self._choose_destination
            dialogs.choose_file(self.window(), "Predict a File", self._folder, kinds, then)

    def choose_folder(self) -> None:
        if self._run.require_finished():
            then = self._choose_destination
            dialogs.choose_existing_folder(self.window(), "Predict a Folder", self._folder, then)

    def _choose_destination(self, source: Path) -> None:
        self._folder = source.parent
        suggestion = source.parent / f"{source.stem} predictions.csv"
        title, predict = "Save the Predictions", partial(self._predict, source)
        dialogs.choose_new_file(self.window(), title, suggestion, "CSV files", predict)

    def _predict(self, source: Path, output: Path) -> None:
        self._pending += 1
        self.outcome.show_notes([f"Predicting {source.name}…"], "muted")
        self.notes.show_notes(())
        self._run.request(
            Project.predict, source, output, on_result=self._on_result, on_failure=self._on_failure
        )
        self.reported.emit()

    def _on_result(self, result: PredictionReport) -> None:
        count = format_count(result.rows, "prediction")
        self._report(f"Wrote {count} to {result.path.name}.", result.notes)

    def _on_failure(self, failure: Failure) -> None:
        if isinstance(failure, Cancelled):
            self._report(f"Cancelled. {_FAILED}", ())
        else:
            self._report(_FAILED, (failure.message,), "error")

    def _report(self, headline: str, notes: tuple[str, ...], role: str = "warning") -> None:
        self._pending -= 1
        self.outcome.show_notes([headline], "")
        self.notes.show_notes(notes, role)
        self.reported.emit()
        if not self.isVisible():
            dialogs.show_message(self.window(), headline, self.notes.text())

    def _on_worker_lost(self, _reason: object) -> None:
        if self._pending:
            self._pending = 0
            self.outcome.show_notes([_FAILED], "error")

    def _clear(self) -> None:
        self.outcome.show_notes(())
        self.notes.show_notes(())


def _further_fields(plan: Plan) -> list[str]:
    """The fields other than the input that a prediction needs. Only an .npz file holds them."""
    return [x for x in plan.head.given_fields if x != INPUT_FIELD] if plan.head else []


def _sample_format(plan: Plan) -> tuple[str, str]:
    """What one sample is called, and a file dialog's name filter for files of samples."""
    if others := _further_fields(plan):
        return f"sample of an .npz file with {', '.join([INPUT_FIELD, *others])}", "Arrays (*.npz)"
    if plan.data.is_autoregressive:
        return "line of a text file", "Text (*.txt)"
    if plan.data.forecast:
        return "step that follows the series in a table", _TABLES
    if plan.document.data.input_names():
        return "row of a table", _TABLES
    if takes_images(plan):
        return "image", f"Images and arrays ({IMAGE_PATTERNS} *.npz)"
    return "sample of an .npz file", "Arrays (*.npz)"
