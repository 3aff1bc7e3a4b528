"""Choosing what to export, and seeing whether it turned out to be the same network."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QButtonGroup,
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QGridLayout,
    QRadioButton,
    QVBoxLayout,
    QWidget,
)

from playground.api.results import ExportResult
from playground.interop.export.options import ENGINE, ONNX, TARGETS, TORCH, ExportOptions
from playground.interop.verification.compare import Verification, VerificationStatus, not_verified
from playground.ui.widgets.formatting import format_scientific
from playground.ui.widgets.jobs import JobRunner
from playground.ui.widgets.labels import Label
from playground.worker.jobs import verify_export

_Button = QDialogButtonBox.StandardButton
_WIDTH = 460
_ABOUT = {
    ENGINE: "model.py, with its weights and data, for this app's own engine.",
    TORCH: "The same for PyTorch. It needs nothing of this app.",
    ONNX: "model.onnx, to run the trained network in any ONNX runtime.",
}


class ExportDialog(QDialog):
    """It keeps its choices from one export to the next."""

    chosen = Signal(object, bool)
    """`Options`, and whether to verify."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export")
        self.setMinimumWidth(_WIDTH)
        self.targets = {target: QRadioButton(title) for target, title in TARGETS.items()}
        self.notebook = QCheckBox("Also as a notebook")
        self.distributed = QCheckBox("Able to train in several processes, under torchrun")
        self.verify = QCheckBox("Run the files afterwards, and compare them with the app")
        buttons, group = QDialogButtonBox(_Button.Ok | _Button.Cancel), QButtonGroup(self)
        buttons.button(_Button.Ok).setText("Choose a Folder…")
        column = QVBoxLayout(self)
        for target, choice in self.targets.items():
            group.addButton(choice)
            about = Label(_ABOUT[target], "caption")
            about.setContentsMargins(24, 0, 0, 6)
            column.addWidget(choice)
            column.addWidget(about)
        for widget in (self.notebook, self.distributed, self.verify, buttons):
            column.addWidget(widget)
        group.buttonToggled.connect(self._update_checkboxes)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.accepted.connect(lambda: self.chosen.emit(self._options(), self.verify.isChecked()))
        self.targets[ENGINE].setChecked(True)
        self.verify.setChecked(True)

    def _update_checkboxes(self) -> None:
        self.notebook.setEnabled(not self.targets[ONNX].isChecked())
        self.distributed.setEnabled(self.targets[TORCH].isChecked())

    def _options(self) -> ExportOptions:
        target = next(target for target, choice in self.targets.items() if choice.isChecked())
        return ExportOptions(
            target, *(x.isEnabled() and x.isChecked() for x in (self.notebook, self.distributed))
        )


class VerificationDialog(QDialog):
    """Closing it early cancels the check. The files stay."""

    def __init__(self, export: ExportResult, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Verification")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(_WIDTH)
        self.verification: Verification | None = None
        self.message = Label(f"Running the files in {export.folder} in a fresh process…", wrap=True)
        self._table, self._buttons = QGridLayout(), QDialogButtonBox(_Button.Cancel)
        self._table.setColumnStretch(0, 1)
        self._table.setHorizontalSpacing(18)
        column = QVBoxLayout(self)
        column.addWidget(self.message)
        column.addLayout(self._table)
        column.addWidget(self._buttons)
        self._jobs = JobRunner(self)
        self._jobs.finished.connect(self._show)
        self._jobs.failed.connect(lambda why: self._show(not_verified(why)))
        self._buttons.rejected.connect(self.reject)
        self.finished.connect(self._jobs.cancel)
        self._jobs.start(partial(verify_export, export))

    def _show(self, verification: Verification) -> None:
        self.verification = verification
        roles = {VerificationStatus.VERIFIED: "good", VerificationStatus.DIFFERS: "error"}
        self.message.setText(verification.message)
        self.message.set_role(roles.get(verification.outcome, "warning"))
        rows = [(("", "Largest difference", "Allowed"), "caption")] * bool(verification.differences)
        for each in verification.differences:
            texts = each.what, format_scientific(each.largest), format_scientific(each.allowed)
            rows.append((texts, "error" if each.layer else ""))
        for row, (texts, role) in enumerate(rows):
            for column, text in enumerate(texts):
                side = Qt.AlignmentFlag.AlignRight if column else Qt.AlignmentFlag.AlignLeft
                self._table.addWidget(Label(text, role), row, column, side)
        self._buttons.setStandardButtons(_Button.Close)
        # `adjustSize` would wrap a long message for a narrower dialog than this, and leave a gap.
        self.resize(self.width(), self.heightForWidth(self.width()))
