import os
import signal
from contextlib import contextmanager, suppress

import pytest
from PySide6.QtCore import QItemSelectionModel
from PySide6.QtGui import QPixmap, QPixmapCache
from PySide6.QtWidgets import QApplication, QFileDialog, QListView

from playground.project import open_project
from playground.ui.shell.export_dialogs import ExportDialog


def edit(user):
    user.fill("Batch size", 32)


def train(user):
    user.train(1)


@pytest.mark.parametrize("change", [edit, train])
def test_cancel_keeps_unsaved_work_from_every_way_of_leaving_it(user, change):
    change(user)
    document, step = user.window.editor.document, user.snapshot.step
    examples = ["Alt+X", "Down", "Right", "Return"], ["Ctrl+Shift+E", "Return"]
    for keys in (["Ctrl+N"], ["Ctrl+O"], ["Ctrl+Q"], *examples):
        user.press(*keys)
        assert "Save the changes" in user.answer("Cancel")
    user.settle()
    assert user.window.isVisible()
    assert (user.window.editor.document, user.snapshot.step) == (document, step)


def test_escape_dismisses_a_question_and_keeps_the_work(user):
    edit(user)
    user.press("Ctrl+N")
    box = user.dialog()
    user.wait_until(box.isActiveWindow)
    user.press("Esc")
    assert QApplication.activeModalWidget() is None
    assert user.window.editor.document.training.batch_size == 32


def test_undoing_every_edit_leaves_nothing_to_save(user):
    edit(user)
    assert user.window.isWindowModified()
    user.press("Ctrl+Z", "Ctrl+Q")
    assert not user.window.isVisible()


def test_saving_on_the_way_out_writes_the_file_and_then_closes(user, tmp_path):
    edit(user)
    user.press("Ctrl+Q")
    user.answer("Save")
    user.give_path(tmp_path / "kept")
    user.wait_until(lambda: not user.window.isVisible())
    assert open_project(str(tmp_path / "kept.playground")).document.training.batch_size == 32


def test_a_name_with_a_dot_gets_the_suffix_and_replaces_nothing_unasked(user, tmp_path):
    file = tmp_path / "rate 0.1.playground"
    user.press("Ctrl+S")
    user.give_path(tmp_path / "rate 0.1")
    user.wait_until(lambda: user.window.files.path == file)
    edit(user)
    for answer, batch_size in (("Cancel", 64), ("Yes", 32)):
        user.press("Ctrl+Shift+S")
        user.give_path(tmp_path / "rate 0.1")
        assert f"Replace {file.name}" in user.answer(answer)
        user.settle()
        assert open_project(str(file)).document.training.batch_size == batch_size


@contextmanager
def held_up(user):
    """Keeps the worker from acting, as a long step or a slow disk would."""
    user.settle()
    pid = user.window.worker.pid
    os.kill(pid, signal.SIGSTOP)
    try:
        yield pid
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


def export_and_quit(user, folder):
    user.export(folder)
    user.press("Ctrl+Q")


def test_quitting_waits_for_an_export(user, tmp_path):
    with held_up(user):
        export_and_quit(user, tmp_path)
        assert "Waiting" in user.toast()
    user.wait_until(lambda: not user.window.isVisible())
    assert (tmp_path / "model.py").is_file()


def test_an_export_goes_to_the_folder_whose_whole_path_was_typed(user, tmp_path):
    (tmp_path / "wanted").mkdir()
    user.press("Ctrl+E")
    user.click_button("Choose a Folder…", within=user.dialog(ExportDialog))
    dialog = user.dialog(QFileDialog)
    # Qt selects each folder as its path is typed, and at times leaves one of them selected.
    view = dialog.findChild(QListView, "listView")
    flags = QItemSelectionModel.SelectionFlag
    for folder in (tmp_path, tmp_path / "wanted"):
        view.selectionModel().select(view.model().index(str(folder)), flags.Select | flags.Rows)
    dialog.accept()
    user.wait_until(lambda: user.toast().startswith("Exported"))
    assert [each.parent.name for each in tmp_path.rglob("model.py")] == ["wanted"]


def test_opening_a_project_frees_the_pictures_that_qt_kept_of_the_last(user):
    kept = QPixmap(8, 8)
    QPixmapCache.insert("kept", kept)
    assert QPixmapCache.find("kept", kept)
    user.window.files.load("spiral")
    user.settle()
    assert not QPixmapCache.find("kept", kept)
