"""Saving, opening and exporting never lose work without asking."""

import pytest

from playground.api.project import Project
from playground.app.recovery import EDITS_MS
from playground.interop.export.options import ExportOptions
from playground.project import open_project, save_project
from playground.worker.server import Server
from tests.playground.project.test_archive import rewrite


def export(app, folder, verify=False):
    app.files.export()
    app.choose(ExportOptions(), verify, folder)


def leave(app):
    """Ask to quit. The list gets an entry once that may go ahead."""
    left = []
    app.files.confirm_discard(lambda: left.append(True))
    return left


def test_training_that_went_on_after_a_save_is_unsaved(app, tmp_path):
    app.run.toggle()
    app.save_as(tmp_path / "early.playground")
    app.run.toggle()
    assert app.files.is_modified
    app.files.save()
    app.until(lambda: not app.files.is_modified)
    app.settle()
    assert open_project("early.playground").state.position.step == app.step


def test_a_failed_save_says_so_and_does_not_go_on_to_lose_the_work(app, tmp_path):
    (folder := tmp_path / "stick").mkdir()
    app.save_as(folder / "mine.playground")
    folder.rename(tmp_path / "unplugged")
    app.set_batch_size(7)
    app.files.new()
    app.answer("Save")
    assert "could not be saved" in app.answer("OK")
    assert (app.batch_size, app.files.is_modified) == (7, True)


def test_a_damaged_file_gives_a_message_and_the_run_stays(app, tmp_path):
    (tmp_path / "bad.playground").write_text("not a project")
    app.train(1)
    document, step = app.editor.document, app.step
    app.files.open()
    app.answer("Discard")
    app.choose(tmp_path / "bad.playground")
    assert "could not be opened" in app.answer("OK")
    app.settle()
    assert (app.editor.document, app.step, app.files.is_modified) == (document, step, True)


def test_a_project_with_damaged_weights_offers_its_graph(app, tmp_path):
    save_project(path := tmp_path / "hurt.playground", *(whole := open_project("circle")).runs)
    rewrite(path, "weights.safetensors", b"")
    app.files.open_path(path)
    assert "weights.safetensors" in app.answer("Open")
    assert (app.editor.document, app.files.path) == (whole.document, None)


def test_saving_over_a_file_that_changed_on_disk_asks(app, tmp_path):
    app.save_as(path := tmp_path / "shared.playground")
    save_project(path, *open_project("circle").runs)
    theirs = path.read_bytes()
    app.set_batch_size(7)
    app.files.save()
    assert "has changed on disk" in app.answer("Cancel")
    app.settle()
    assert path.read_bytes() == theirs
    app.files.save()
    app.answer("Overwrite")
    app.until(lambda: not app.files.is_modified)
    assert open_project(str(path)).document == app.editor.document


def test_a_save_that_has_had_to_wait_replaces_nothing_written_meanwhile(app, tmp_path):
    app.save_as(path := tmp_path / "p.playground")
    app.files.save()
    path.write_text("theirs")
    assert "Something else has just written" in app.answer("OK")
    assert path.read_text() == "theirs"


def test_a_new_project_does_not_inherit_the_file_that_was_being_saved(app, tmp_path):
    app.files.save_as()
    app.choose(tmp_path / "old.playground")
    app.files.new()
    app.settle()
    assert open_project("old.playground").document.graph.nodes
    assert (app.editor.graph.nodes, app.files.path) == ((), None)


@pytest.mark.parametrize("name", ["model.py", "data.npz"])
def test_export_asks_before_replacing_a_file(app, tmp_path, name):
    (file := tmp_path / name).write_text("# mine")
    for answer, is_kept in (("Cancel", True), ("Yes", False)):
        export(app, tmp_path)
        assert f"Replace {name}" in app.answer(answer)
        app.until(lambda: not app.files.is_writing)
        assert (file.read_bytes() == b"# mine") is is_kept


def test_quitting_waits_for_an_export_and_does_not_verify_it(app, tmp_path):
    export(app, tmp_path, verify=True)
    left = leave(app)
    assert (left, "Waiting" in app.toasts[-1]) == ([], True)
    app.until(lambda: left)
    assert ((tmp_path / "model.py").is_file(), app.dialogs.verifications) == (True, [])


def test_an_export_that_fails_calls_off_quitting(app, tmp_path):
    export(app, tmp_path)
    left = leave(app)
    (tmp_path / "model.py").mkdir()
    assert "could not be exported" in app.answer("OK")
    app.settle()
    assert not left


def test_an_export_that_is_cancelled_is_no_error_and_calls_off_quitting(app, tmp_path):
    export(app, tmp_path)
    left = leave(app)
    app.run.request(Server.cancel)
    app.settle()
    assert (app.toasts[-1], left, app.dialogs.questions) == ("The export was cancelled.", [], [])
    assert not (tmp_path / "model.py").exists()


def test_an_export_that_dies_with_the_worker_is_reported_and_holds_nothing_up(app, tmp_path):
    export(app, tmp_path)
    left = leave(app)
    app.worker.kill()
    assert "export that was under way" in app.answer("OK")
    assert (left, leave(app)) == ([], [True])


@pytest.mark.parametrize("has_later_edit", [False, True])
def test_a_note_added_while_rewound_is_unsaved_and_outlives_the_worker(
    app, tmp_path, has_later_edit
):
    app.train(3)
    if has_later_edit:
        app.set_batch_size(7)
    app.save_as(tmp_path / "p.playground")
    app.run.seek(1)
    app.settle()
    app.editor.add_note("keep me", (0, -500))
    app.settle()
    assert app.files.is_modified
    app.tick(EDITS_MS)
    app.worker.kill()
    app.settle()
    app.run.seek(1)
    app.settle()
    assert "keep me" in [note.text for note in app.editor.graph.notes]


def test_the_document_to_save_is_the_open_runs_even_if_no_frame_showed_its_end(app):
    app.train(3)
    first = app.editor.document
    app.run.reset()
    app.set_batch_size(7)
    app.train(1)
    app.run.change(Project.switch_run, 1)
    app.run.seek(1)
    app.settle()
    assert app.files.document == first


def test_a_project_begun_while_a_file_opens_is_not_saved_over_that_file(app, tmp_path):
    save_project(path := tmp_path / "a.playground", *open_project("circle").runs)
    app.files.load(str(path))
    app.files.load("spiral")
    app.set_batch_size(7)
    app.settle()
    assert (app.files.name, app.files.path, app.batch_size) == ("spiral", None, 7)


@pytest.mark.parametrize("second", ["b", "gone"])
def test_with_two_files_opening_the_window_ends_on_the_last_that_opens(app, tmp_path, second):
    for name, example in (("a", "circle"), ("b", "spiral")):
        save_project(tmp_path / f"{name}.playground", *open_project(example).runs)
    app.files.load("a.playground")
    app.worker.serve()
    app.files.load(f"{second}.playground")
    app.worker.deliver()
    assert (app.files.name, app.run.is_opening) == ("a", True)
    app.settle()
    assert (app.files.name, app.run.is_opening) == ("b" if second == "b" else "a", False)
    assert app.worker.server.project.plan.document == open_project(str(app.files.path)).document
