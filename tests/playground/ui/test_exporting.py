import numpy as np
import pytest
import safetensors.numpy
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QApplication

from playground.interop.verification.compare import VerificationStatus
from playground.probes.parameters import ParameterDetailProbe
from playground.ui.shell import export_dialogs
from playground.ui.shell.export_dialogs import ExportDialog, VerificationDialog
from tests.playground.interop.scripts import shadow
from tests.playground.interop.test_privacy import HOME, REPLACED, UNUSED, found_in, private_project
from tests.playground.ui.panels import command, select
from tests.playground.ui.test_docks import clipped


def test_an_export_is_verified_unless_that_is_unticked(launch, tmp_path):
    user = launch("penguins")
    user.train(3)
    user.press("Ctrl+E")
    dialog = user.dialog(ExportDialog)
    assert dialog.targets["torch"].isChecked()
    dialog.targets["engine"].click()
    assert not dialog.distributed.isEnabled()
    dialog.targets["torch"].click()
    dialog.notebook.click()
    assert clipped(dialog) == []
    user.click_button("Choose a Folder…", within=dialog)
    user.give_path(tmp_path)
    user.wait_until(
        lambda: getattr(user.window.findChild(VerificationDialog), "verification", None)
    )
    report = user.window.findChild(VerificationDialog)
    assert (report.verification.outcome, clipped(report)) == (VerificationStatus.VERIFIED, [])
    assert "import torch" in (tmp_path / "model.ipynb").read_text("utf-8")


def test_without_pytorch_its_script_is_written_and_not_verified(launch, tmp_path, monkeypatch):
    monkeypatch.setattr(export_dialogs, "find_spec", lambda name: None)
    user = launch("circle")
    user.press("Ctrl+E")
    dialog = user.dialog(ExportDialog)
    assert dialog.note.text().startswith("PyTorch is not installed here")
    assert (dialog.verify.isEnabled(), clipped(dialog)) == (False, [])
    dialog.targets["engine"].click()
    assert (dialog.verify.isEnabled(), dialog.note.isVisible()) == (True, False)
    dialog.targets["torch"].click()
    user.click_button("Choose a Folder…", within=dialog)
    user.give_path(tmp_path)
    user.wait_until(lambda: "Exported model.py" in user.toast())
    assert "import torch" in (tmp_path / "model.py").read_text("utf-8")
    assert user.window.findChild(VerificationDialog) is None


def test_the_dialog_says_when_pytorch_is_broken(launch, tmp_path, monkeypatch):
    shadow(monkeypatch, tmp_path / "libraries", "torch", "raise OSError('libtorch.so is damaged')")
    user = launch("circle")
    user.export(tmp_path, verify=True)
    user.wait_until(
        lambda: getattr(user.window.findChild(VerificationDialog), "verification", None)
    )
    report = user.window.findChild(VerificationDialog)
    assert report.message.text() == (
        "Not verified: PyTorch does not work here. "
        "Importing it failed with OSError: libtorch.so is damaged"
    )
    assert (report.message.property("role"), clipped(report)) == ("warning", [])


def test_an_export_says_what_it_removed_and_never_replaces_the_project(launch, tmp_path):
    user = launch("circle")
    user.save_as(project := tmp_path / "circle.playground")
    user.export(tmp_path)
    user.wait_until(lambda: "Exported model.py" in user.toast())
    (tmp_path / "model.py").write_text("# mine")
    user.window.dialogs.export_dialog.targets["onnx"].click()
    user.export(tmp_path)
    user.wait_until(lambda: "Exported model.onnx" in user.toast())
    assert user.toast().endswith(
        "Removed from an earlier export: weights.safetensors, data.npz. "
        "Left from an earlier export, because edited: model.py."
    )
    (tmp_path / "model.onnx").unlink()
    (tmp_path / "model.onnx").symlink_to(project)
    user.export(tmp_path)
    assert "is the project that is being exported" in user.answer("OK")


def test_a_saved_diagram_holds_nothing_private(launch, tmp_path):
    user = launch(str(private_project(tmp_path / HOME)))
    user.settle()
    (out := tmp_path / HOME / "out").mkdir()
    for name in ("net.svg", "net.png"):
        user.press("Ctrl+Shift+D")
        user.give_path(out / name)
        user.wait_until((out / name).is_file)
    assert found_in(out, ("fc1", HOME, *UNUSED, *REPLACED)) == {"fc1"}


def highlighted(code):
    return [selection.cursor.block().text().strip() for selection in code.text.extraSelections()]


@pytest.mark.parametrize("target", ["engine", "torch", "onnx"])
def test_a_node_highlights_its_lines_and_a_line_selects_its_node(launch, target):
    user = launch("resnet-fashion")
    code = user.window.code
    user.press("Ctrl+4")
    code.target.select(target)
    select(user, "fc1")
    assert len(highlighted(code)) == (1 if target == "onnx" else 2)
    assert all("fc1" in line for line in highlighted(code))
    line = code.text.document().find("block1.bn2 =" if target == "onnx" else "self.bn2 =")
    code.text.setTextCursor(QTextCursor(line.block()))
    user.click(code.text.viewport().mapToGlobal(code.text.cursorRect().center()))
    assert (user.window.editor.scope, user.selected()) == ("Residual", {"bn2"})
    user.click(code.copy)
    assert QApplication.clipboard().text() == code.text.toPlainText()


def test_weights_are_loaded_from_a_file_or_refused_with_their_shapes(launch, tmp_path):
    user = launch("circle")
    shapes = {"fc1.weight": (4, 2), "fc1.bias": (4,), "fc2.weight": (2, 4), "fc2.bias": (3,)}
    for size in (3, 2):
        weights = {
            name: np.full(shape, 0.5, np.float16)
            for name, shape in (shapes | {"fc2.bias": (size,)}).items()
        }
        safetensors.numpy.save_file(weights, tmp_path / "tuned.safetensors")
        command(user, "load weights")
        user.give_path(tmp_path / "tuned.safetensors")
        if size == 3:
            assert "fc2.bias is 3, not 2" in user.answer("Cancel")
    user.settle()
    assert (user.snapshot.result_of(ParameterDetailProbe).views["weight"].image.values == 0.5).all()
