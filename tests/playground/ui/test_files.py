import os
import signal
from contextlib import contextmanager, suppress

import pytest
from PySide6.QtCore import QItemSelectionModel
from PySide6.QtGui import QPixmap, QPixmapCache
from PySide6.QtWidgets import QApplication, QFileDialog, QListView

from playground.project import open_project
from playground.ui.shell.export_dialogs import ExportDialog
from playground.worker.server import Server


def edit(user):
    user.fill("Batch", 32)


def train(user):
    user.train(1)


@pytest.mark.parametrize("change", [edit, train])
def test_cancel_keeps_unsaved_work_from_every_way_of_leaving_it(user, change):
    change(user)
    document, step = user.window.editor.document, user.snapshot.step
    examples = ["Alt+X", "Down", "Return"], ["Ctrl+Shift+E", "Return"]
    for keys in (["Ctrl+N"], ["Ctrl+O"], ["Ctrl+Q"], *examples):
        user.press(*keys)
        assert "Save the changes" in user.answer("Cancel")
    user.settle()
    assert user.window.isVisible()
    assert (user.window.editor.document, user.snapshot.step) == (document, step)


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


def test_training_that_went_on_after_a_save_is_unsaved(user, tmp_path):
    user.press("F5")
    user.save_as(tmp_path / "early.playground")
    user.press("F5")
    assert user.window.isWindowModified()
    user.press("Ctrl+S")
    user.wait_until(lambda: not user.window.isWindowModified())


def test_a_failed_save_says_so_and_does_not_go_on_to_lose_the_work(user, tmp_path):
    folder = tmp_path / "stick"
    folder.mkdir()
    user.save_as(folder / "mine.playground")
    folder.rename(tmp_path / "unplugged")
    edit(user)
    user.press("Ctrl+N")
    user.answer("Save")
    assert "could not be saved" in user.answer("OK")
    assert user.window.editor.document.training.batch_size == 32
    assert user.window.isWindowModified()


def test_a_damaged_file_gives_a_message_and_the_run_stays(user, tmp_path):
    (tmp_path / "bad.playground").write_text("not a project")
    train(user)
    document, step = user.window.editor.document, user.snapshot.step
    user.press("Ctrl+O")
    user.answer("Discard")
    user.give_path(tmp_path / "bad.playground")
    assert "could not be opened" in user.answer("OK")
    user.settle()
    assert (user.window.editor.document, user.snapshot.step) == (document, step)
    assert user.window.isWindowModified()


@pytest.mark.parametrize("name", ["model.py", "data.npz"])
def test_export_asks_before_replacing_a_file(user, tmp_path, name):
    file = tmp_path / name
    file.write_text("# mine")
    for answer, kept in (("Cancel", True), ("Yes", False)):
        user.export(tmp_path)
        user.answer(answer)
        user.wait_until(lambda: not user.window.files.is_writing)
        assert (file.read_bytes() == b"# mine") is kept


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


def test_an_export_that_fails_calls_off_quitting(user, tmp_path):
    with held_up(user):
        export_and_quit(user, tmp_path)
        (tmp_path / "model.py").mkdir()
    assert "could not be exported" in user.answer("OK")
    user.settle()
    assert user.window.isVisible()


def test_an_export_that_is_cancelled_is_no_error_and_calls_off_quitting(user, tmp_path):
    with held_up(user):
        export_and_quit(user, tmp_path)
        user.window.run.request(Server.cancel)
    user.wait_until(lambda: user.toast() == "The export was cancelled.")
    assert user.window.isVisible() and QApplication.activeModalWidget() is None
    assert not (tmp_path / "model.py").exists()


def test_an_export_that_dies_with_the_worker_is_reported_and_holds_nothing_up(user, tmp_path):
    with held_up(user) as pid:
        export_and_quit(user, tmp_path)
        os.kill(pid, signal.SIGKILL)
    assert "export that was under way" in user.answer("OK")
    user.press("Ctrl+Q")
    assert not user.window.isVisible()


def test_a_save_that_has_had_to_wait_replaces_nothing_written_meanwhile(user, tmp_path):
    user.save_as(path := tmp_path / "p.playground")
    with held_up(user):
        user.press("Ctrl+S")
        path.write_text("theirs")
    assert "Something else has just written" in user.answer("OK")
    assert path.read_text() == "theirs"


def test_a_new_project_does_not_inherit_the_file_that_was_being_saved(user, tmp_path):
    with held_up(user):
        user.press("Ctrl+Shift+S")
        user.give_path(tmp_path / "old.playground")
        user.press("Ctrl+N")
    user.settle()
    assert open_project("old.playground").document.graph.nodes
    assert (user.graph.nodes, user.window.files.path) == ((), None)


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
