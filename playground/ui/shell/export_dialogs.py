"""The dialogs that choose what to export, and report whether the export matches the app."""

from functools import partial
from importlib.util import find_spec

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QButtonGroup,
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QRadioButton,
    QVBoxLayout,
    QWidget,
)

from playground.api.results import ExportResult
from playground.interop.export.options import ENGINE, ONNX, TARGETS, TORCH, ExportOptions
from playground.interop.verification.compare import Verification, VerificationStatus, not_verified
from playground.ui.widgets.dialogs import DisposableDialog
from playground.ui.widgets.formatting import format_scientific
from playground.ui.widgets.jobs import JobRunner
from playground.ui.widgets.labels import Label
from playground.ui.widgets.layouts import add_items, make_grid
from playground.worker.jobs import verify_export

_Button = QDialogButtonBox.StandardButton
_WIDTH = 460
_DESCRIPTIONS = {
    TORCH: "model.py, with its weights and data. It needs nothing of this app.",
    ENGINE: "The same for this app's own engine.",
    ONNX: "model.onnx, to run the trained network in any ONNX runtime.",
}
_NO_PYTORCH = "PyTorch is not installed here, so the files are written but cannot be run."


def _is_on(box: QCheckBox) -> bool:
    return box.isEnabled() and box.isChecked()


class ExportDialog(QDialog):
    """Asks for the export target and options. It keeps them from one export to the next."""

    chosen = Signal(object, bool)
    """Carries the `ExportOptions`, and whether to verify."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export")
        self.setMinimumWidth(_WIDTH)
        self.targets = {target: QRadioButton(TARGETS[target]) for target in _DESCRIPTIONS}
        self.notebook = QCheckBox("Also as a notebook")
        self.distributed = QCheckBox("Able to train in several processes, under torchrun")
        self.verify = QCheckBox("Run the files afterwards, and compare them with the app")
        self.note = Label(role="caption", wrap=True)
        buttons, group = QDialogButtonBox(_Button.Ok | _Button.Cancel), QButtonGroup(self)
        buttons.button(_Button.Ok).setText("Choose a Folder…")
        column = QVBoxLayout(self)
        for target, radio in self.targets.items():
            group.addButton(radio)
            description = Label(_DESCRIPTIONS[target], "caption")
            description.setContentsMargins(24, 0, 0, 6)
            add_items(column, radio, description)
        add_items(column, self.notebook, self.distributed, self.verify, self.note, buttons)
        group.buttonToggled.connect(self._update_checkboxes)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.accepted.connect(lambda: self.chosen.emit(self._options(), _is_on(self.verify)))
        self.targets[TORCH].setChecked(True)
        self.verify.setChecked(True)

    def _update_checkboxes(self) -> None:
        self.notebook.setEnabled(not self.targets[ONNX].isChecked())
        is_torch = self.targets[TORCH].isChecked()
        can_verify = not is_torch or find_spec(TORCH) is not None
        self.distributed.setEnabled(is_torch)
        self.verify.setEnabled(can_verify)
        self.note.set_text_or_hide("" if can_verify else _NO_PYTORCH)

    def _options(self) -> ExportOptions:
        target = next(target for target, radio in self.targets.items() if radio.isChecked())
        return ExportOptions(target, _is_on(self.notebook), _is_on(self.distributed))


class VerificationDialog(DisposableDialog):
    """Verifies an export and shows the result. Closing it cancels the check; the files stay."""

    def __init__(self, export: ExportResult, parent: QWidget) -> None:
        super().__init__(parent, "Verification")
        self.setMinimumWidth(_WIDTH)
        self.verification: Verification | None = None
        self.message = Label(f"Running the files in {export.folder} in a fresh process…", wrap=True)
        self._table = make_grid(column_gap=18, stretches=[1])
        self._buttons = QDialogButtonBox(_Button.Cancel)
        add_items(QVBoxLayout(self), self.message, self._table, self._buttons)
        self._jobs = JobRunner(self)
        self._jobs.finished.connect(self._show)
        self._jobs.failed.connect(lambda reason: self._show(not_verified(reason)))
        self._buttons.rejected.connect(self.reject)
        self.finished.connect(self._jobs.cancel)
        self._jobs.start(partial(verify_export, export))

    def _show(self, verification: Verification) -> None:
        self.verification = verification
        roles = {VerificationStatus.VERIFIED: "good", VerificationStatus.DIFFERS: "error"}
        self.message.setText(verification.message)
        self.message.set_role(roles.get(verification.outcome, "warning"))
        headings = "", "Largest difference", "Allowed"
        rows = [(headings, "caption")] if verification.differences else []
        for difference in verification.differences:
            largest, allowed = map(format_scientific, (difference.largest, difference.allowed))
            rows.append(((difference.what, largest, allowed), "error" if difference.layer else ""))
        for row, (texts, role) in enumerate(rows):
            for column, text in enumerate(texts):
                alignment = Qt.AlignmentFlag.AlignRight if column else Qt.AlignmentFlag.AlignLeft
                self._table.addWidget(Label(text, role), row, column, alignment)
        self._buttons.setStandardButtons(_Button.Close)
        # `adjustSize` would wrap a long message for a narrower dialog than this, and leave a gap.
        self.resize(self.width(), self.heightForWidth(self.width()))
