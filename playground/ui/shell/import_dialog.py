"""File > Import Model: the dialog that asks for a model, and opens it as a project."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTemporaryDir, QTimer
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QLayout,
    QLineEdit,
    QWidget,
)

from playground.app.files import FileController
from playground.app.import_form import MODEL_SUFFIXES, ImportForm
from playground.errors import UserError
from playground.ui.panels.data.descriptions import strip_flags
from playground.ui.panels.data.progress import ProgressLine
from playground.ui.theme.schemes import Theme
from playground.ui.widgets import dialogs
from playground.ui.widgets.jobs import JobRunner
from playground.ui.widgets.labels import ElidedLabel, Label, make_button, with_accessible_name
from playground.ui.widgets.layouts import STRETCH, hbox, make_grid, vbox
from playground.worker.model_import import ImportJob

_Button = QDialogButtonBox.StandardButton
_WIDTH, _OUTPUT_MS, _MAX_PROBLEM_LENGTH = 640, 250, 1200
_MODELS = f"Models ({' '.join('*' + suffix for suffix in MODEL_SUFFIXES)})"


class ImportDialog(QDialog):
    """Imports a model in a child process. It keeps its entries from one import to the next."""

    def __init__(self, window: QWidget, files: FileController, theme: Theme) -> None:
        super().__init__(window)
        self.setWindowTitle("Import Model")
        self._window, self._files = window, files
        self._job: ImportJob | None = None
        self._scratch: QTemporaryDir | None = None
        """The job's folder. It is removed when this lets go of it."""
        self._listed: tuple[Path | None, bool] = None, True
        self.jobs = JobRunner(self)
        self.warning = Label(role="warning", wrap=True)
        self.source = QLineEdit(placeholderText="A .py or .onnx file, or package.module:NAME")
        self.name = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self.name.setCompleter(None)  # type: ignore[arg-type]  # It would turn "net" into "Net".
        self.inputs = QLineEdit()
        self.weights = QLineEdit(placeholderText="Optional: a .safetensors, .pt or .pth file")
        self.problem, self.output = Label(role="error", wrap=True), Label(role="caption", wrap=True)
        self.last_line = ElidedLabel(role="caption")
        self._fields = QWidget()
        self._buttons = QDialogButtonBox(_Button.Cancel)
        self.start = self._buttons.addButton("Import", QDialogButtonBox.ButtonRole.AcceptRole)
        self.start.setDefault(True)
        self._output_timer = QTimer(self, interval=_OUTPUT_MS)
        self._lay_out(theme)
        self._connect_signals()
        self._on_source_changed()
        self._show_busy()

    def _lay_out(self, theme: Theme) -> None:
        grid = make_grid(self._fields, column_gap=theme.gap, row_gap=4, stretches=[0, 1])
        rows = (
            ("Source", self.source, "", partial(self._browse, self.source, "Model", _MODELS)),
            ("Model", self.name, "A module, or a class or function that makes one with no "
             "arguments.", None),
            ("Input", self.inputs, "One sample's shape, without the batch: 3x32x32, or 64:int64 "
             "for ids. Put a space between several inputs.", None),
            ("Weights", self.weights, "",
             partial(self._browse, self.weights, "Weights", dialogs.WEIGHTS_FILTER)),
        )  # fmt: skip
        for index, (title, field, hint, browse) in enumerate(rows):
            grid.addWidget(Label(title), 2 * index, 0)
            grid.addWidget(with_accessible_name(field, title), 2 * index, 1, 1, 1 if browse else 2)
            if browse:
                button = make_button(
                    "Browse…", f"Choose the {title.lower()} file.", browse, "small"
                )
                button.setAutoDefault(False)
                grid.addWidget(button, 2 * index, 2)
            if hint:
                grid.addWidget(Label(hint, "caption"), 2 * index + 1, 1, 1, 2)
        for label in (self.problem, self.output):
            label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._fields.setMinimumWidth(_WIDTH)
        last_row = hbox((ProgressLine(self.jobs), 1), STRETCH, self._buttons)
        parts = self.warning, self._fields, self.problem, self.output, self.last_line, last_row
        column = vbox(*parts, parent=self, margins=(theme.margin,) * 4, spacing=theme.margin)
        column.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)

    def _connect_signals(self) -> None:
        self.source.textChanged.connect(self._on_source_changed)
        self._buttons.accepted.connect(self._import)
        self._buttons.rejected.connect(self.reject)
        self._output_timer.timeout.connect(self._show_last_line)
        self.jobs.ended.connect(self._show_busy)
        self.jobs.failed.connect(self._on_failure)
        self.jobs.finished.connect(self._on_imported)

    def ask(self, path: Path | None = None) -> None:
        """Open the dialog, on a file if one is given. Nothing is run until the user says so."""
        if self.jobs.is_busy:
            return
        if path and path != self._form.file:
            for field in (self.inputs, self.weights):
                field.clear()
            self.source.setText(str(path))
        self._list_models(self.name.currentText())  # The file may have been edited.
        (self.inputs if path else self.source).setFocus()
        self.open()

    def reject(self) -> None:
        """Stop an import that is under way, and keep the dialog. Otherwise close it."""
        if self.jobs.is_busy and self.isVisible():
            self.jobs.cancel()
        else:
            self._scratch = None
            super().reject()

    def closeEvent(self, event: QCloseEvent) -> None:
        self.jobs.cancel()
        super().closeEvent(event)

    @property
    def _form(self) -> ImportForm:
        texts = self.source.text(), self.name.currentText(), self.inputs.text(), self.weights.text()
        return ImportForm(*texts)

    def _browse(self, field: QLineEdit, title: str, kinds: str) -> None:
        folder = file.parent if (file := self._form.file) else Path.cwd()
        dialogs.choose_file(self, title, folder, kinds, lambda path: field.setText(str(path)))

    def _on_source_changed(self) -> None:
        form = self._form
        self.warning.setText(form.warning)
        self.warning.set_role("muted" if form.is_onnx else "warning")
        self.start.setText("Import" if form.is_onnx else "Run and Import")
        self.inputs.setPlaceholderText("As the file says" if form.is_onnx else "")
        self.name.setEnabled(form.needs_name)
        self._show_problem("")
        if (listed := (form.file, form.needs_name)) != self._listed:
            self._listed = listed
            self._list_models()

    def _list_models(self, chosen: str = "") -> None:
        self._show_problem("")
        self.name.clear()
        try:
            self.name.addItems(self._form.list_models())
        except UserError as error:
            self._show_problem(str(error))
        if chosen:
            self.name.setCurrentText(chosen)

    def _show_problem(self, message: str, output: Sequence[str] = ()) -> None:
        self.problem.set_text_or_hide(strip_flags(message)[:_MAX_PROBLEM_LENGTH])
        self.output.set_text_or_hide("\n".join(["Its last output:", *output]) if output else "")

    def _show_busy(self) -> None:
        is_busy = self.jobs.is_busy
        self._fields.setEnabled(not is_busy)
        self.start.setEnabled(not is_busy)
        self._buttons.button(_Button.Cancel).setText("Stop" if is_busy else "Cancel")
        self.last_line.hide()
        if is_busy:
            self._output_timer.start()
        else:
            self._output_timer.stop()
            self.inputs.setFocus()

    def _show_last_line(self) -> None:
        """A script that trains as it is imported would otherwise seem to hang."""
        self.last_line.set_text_or_hide("".join(self._last_output()[-1:]))

    def _last_output(self) -> list[str]:
        return self._job.last_output() if self._job else []

    def _import(self) -> None:
        form = self._form
        try:
            request = form.to_request()
        except UserError as error:
            self._show_problem(str(error))
            return
        self._scratch = QTemporaryDir()
        if not self._scratch.isValid():
            self._show_problem(f"There is no temporary folder. {self._scratch.errorString()}.")
            return
        folder = form.file.parent if form.file else Path.cwd()
        self._job = ImportJob(request, folder, Path(self._scratch.path()))
        self._show_problem("")
        self.jobs.start(self._job, "Starting")
        self._show_busy()

    def _on_failure(self, message: str) -> None:
        self._show_problem(message, self._last_output())

    def _on_imported(self, notes: tuple[str, ...]) -> None:
        assert self._job is not None and self._scratch is not None
        path, name, scratch = self._job.project_file, self._form.model_name, self._scratch

        def opened(has_opened: bool) -> None:
            scratch.remove()
            if has_opened:
                detail = "\n\n".join(map(strip_flags, notes))
                dialogs.show_message(self._window, f"{name} is imported.", detail)

        def open_project() -> None:
            self.accept()
            # When a question and this dialog close together, a window manager may focus nothing.
            self._window.activateWindow()
            self._files.open_copy(path, name, opened)

        # Asking only now means that an import that fails has asked for nothing.
        self._files.confirm_discard(open_project)
