"""Message boxes and file dialogs. Each returns at once and calls back, so training goes on."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QMessageBox, QWidget

from playground.app.dialogs import Question
from playground.project import SUFFIX

Button = QMessageBox.StandardButton
WEIGHTS_FILTER = "Weights (*.safetensors *.pt *.pth *.ckpt *.bin *.pth.tar)"


class DisposableDialog(QDialog):
    """A dialog that deletes itself when it is closed. `size` is reduced to fit the screen."""

    def __init__(self, parent: QWidget, title: str, size: QSize | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        if size is not None:
            self.resize(size.boundedTo(parent.screen().availableSize() * 0.92))


def show_message(parent: QWidget, headline: str, detail: str) -> QMessageBox:
    box = _make_message_box(parent, headline, detail, Button.Ok)
    box.open()
    return box


def ask_question(parent: QWidget, question: Question) -> QMessageBox:
    """Show a button for each of the question's answers, and one that dismisses it."""
    box = _make_message_box(parent, question.text, question.detail, Button.Cancel)
    box.button(Button.Cancel).setText(question.cancel_label)
    box.setDefaultButton(Button.Cancel)
    for index, (label, action) in enumerate(question.answers.items()):
        # A standard button gets the platform's own wording and place.
        if label in Button.__members__:
            button = box.addButton(Button.__members__[label])
        else:
            button = box.addButton(label, QMessageBox.ButtonRole.AcceptRole)
        button.clicked.connect(lambda _checked, action=action: action())
        if index == 0 and not question.defaults_to_cancel:
            box.setDefaultButton(button)
    if question.on_cancel:
        box.rejected.connect(question.on_cancel)
    box.open()
    return box


def choose_project(parent: QWidget, folder: Path, then: Callable[[Path], None]) -> None:
    choose_file(parent, "Open", folder, f"Projects (*{SUFFIX})", then)


def choose_file(
    parent: QWidget, title: str, folder: Path, kinds: str, then: Callable[[Path], None]
) -> None:
    """Ask for an existing file that matches the name filter `kinds`, and pass it to `then`."""
    dialog = _file_dialog(parent, title, folder, then)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    dialog.setNameFilters([kinds, "All files (*)"])
    dialog.open()


def choose_existing_folder(
    parent: QWidget, title: str, folder: Path, then: Callable[[Path], None], accept: str = ""
) -> None:
    """Ask for a folder, and pass it to `then`. `accept` replaces the text of the OK button."""
    dialog = _file_dialog(parent, title, folder, then)
    if accept:
        dialog.setLabelText(QFileDialog.DialogLabel.Accept, accept)
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    dialog.open()


def choose_project_destination(
    parent: QWidget, suggestion: Path, then: Callable[[Path], None]
) -> None:
    """Ask where to save a project, and make sure that its name ends in the project suffix."""

    def add_suffix(path: Path) -> None:
        # Qt adds no suffix to a name with a dot, such as "lr 0.1", and Open would not list it.
        full = path if path.suffix == SUFFIX else path.with_name(path.name + SUFFIX)
        if full != path and full.exists():
            detail = "The project that it holds will be lost."
            answers = {"Yes": lambda: then(full)}
            ask_question(parent, Question(f"Replace {full.name}?", detail, answers))
        else:
            then(full)

    choose_new_file(parent, "Save As", suggestion, "Projects", add_suffix)


def choose_new_file(
    parent: QWidget, title: str, suggestion: Path, kind: str, then: Callable[[Path], None]
) -> None:
    _save_dialog(parent, title, suggestion, [f"{kind} (*{suggestion.suffix})"], then).open()


def choose_diagram(parent: QWidget, then: Callable[[Path], None]) -> None:
    kinds = ["SVG drawing (*.svg)", "PNG image (*.png)"]
    dialog = _save_dialog(parent, "Save Diagram", Path.cwd() / "network", kinds, then)
    dialog.setDefaultSuffix("svg")
    dialog.filterSelected.connect(lambda chosen: dialog.setDefaultSuffix(chosen[:3].lower()))
    dialog.open()


def choose_export_folder(parent: QWidget, folder: Path, then: Callable[[Path], None]) -> None:
    choose_existing_folder(parent, "Export to a Folder", folder, then, accept="Export")


def _make_message_box(parent: QWidget, headline: str, detail: str, button: Button) -> QMessageBox:
    """An unopened box. Add any buttons before `open`, which is when Qt picks the one for Esc."""
    box = QMessageBox(parent)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(f"{headline}\n\n{detail}")
    box.setStandardButtons(button)
    return box


def _save_dialog(
    parent: QWidget, title: str, suggestion: Path, kinds: list[str], then: Callable[[Path], None]
) -> QFileDialog:
    dialog = _file_dialog(parent, title, suggestion.parent, then)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setNameFilters(kinds)
    dialog.setDefaultSuffix(suggestion.suffix)
    dialog.selectFile(suggestion.name)
    return dialog


def _file_dialog(
    parent: QWidget, title: str, folder: Path, then: Callable[[Path], None]
) -> QFileDialog:
    dialog = QFileDialog(parent, title, str(folder))
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    # Take the last entry: folders passed through while a path was typed can stay selected.
    dialog.accepted.connect(lambda: then(Path(dialog.selectedFiles()[-1])))
    return dialog
