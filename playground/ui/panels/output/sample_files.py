"""Writing generated samples to a file."""

from pathlib import Path

from PySide6.QtWidgets import QSpinBox

from playground.api.project import Project
from playground.app.controller import RunController
from playground.app.editor import Editor
from playground.interop.samples import SamplingReport
from playground.text import format_count
from playground.ui.panels.output.section import NotesLabel, TitledSection
from playground.ui.theme.schemes import Theme
from playground.ui.views.controls import ValueComboBox
from playground.ui.widgets import dialogs
from playground.ui.widgets.labels import make_button, with_accessible_name
from playground.ui.widgets.layouts import add_items
from playground.worker.protocol import Cancelled, Failure

_FORMATS = {".png": "PNG", ".csv": "CSV", ".npz": "NPZ"}
_COUNT, _MAX_COUNT = 100, 100_000


class SampleFiles(TitledSection):
    """A number of samples, a format, and a button that writes them as `playground sample` does."""

    def __init__(self, editor: Editor, run: RunController, theme: Theme) -> None:
        super().__init__("Samples", theme)
        self._run, self._folder = run, Path.cwd()
        self.count = with_accessible_name(QSpinBox(), "Number of samples")
        self.count.setRange(1, _MAX_COUNT)
        self.count.setValue(_COUNT)
        self.format, self.outcome = ValueComboBox("Format of samples", _FORMATS), NotesLabel()
        save = make_button("Save…", "Generate this many samples, into a file.", self._choose_file)
        self.add_beside_title(self.count, self.format, save)
        add_items(self.column, self.outcome)
        editor.loaded.connect(lambda: self.outcome.show_notes(()))

    def _choose_file(self) -> None:
        suggestion = self._folder / f"samples{self.format.value}"
        kind = f"{self.format.currentText()} files"
        dialogs.choose_new_file(self.window(), "Save Samples", suggestion, kind, self._write)

    def _write(self, path: Path) -> None:
        self._folder, count = path.parent, self.count.value()
        self._run.request(
            Project.sample, count, path, on_result=self._on_result, on_failure=self._on_failure
        )

    def _on_result(self, report: SamplingReport) -> None:
        headline = f"Wrote {format_count(report.count, 'sample')} to {report.path.name}."
        self.outcome.show_notes([headline, *report.notes], "warning" if report.notes else "")

    def _on_failure(self, failure: Failure) -> None:
        reason = "Cancelled." if isinstance(failure, Cancelled) else failure.message
        self.outcome.show_notes([f"No samples were written. {reason}"], "error")
