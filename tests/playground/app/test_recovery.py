"""Unsaved work outlives the death of the window, and of the worker."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from playground.api.project import Project
from playground.app.recovery import EDITS_MS, TRAINING_MS
from playground.data import cache
from playground.interop.importing.records import ImportedModel
from playground.model.presets.starter import make_starter
from playground.project import open_project, read_project, save_project
from tests.playground.project.test_archive import rewrite
from tests.playground.project.test_contents import write_table


def autosave(app):
    """Wait as long as an autosave may take, and check that it has everything."""
    app.tick(EDITS_MS)
    manifest = app.recovery.autosave.read()
    runs = read_project(app.recovery.autosave.latest_runs(manifest), autosave=True)
    assert (manifest.document, runs.state.position.step) == (app.editor.document, app.step)


def crash(app):
    """As far as the disk can tell: the lock is gone, and nothing is cleared away."""
    app.own.release()


def train_on_a_table(app):
    app.files.begin(make_starter(write_table("pets.csv")), "pets", unsaved=True)
    Path("pets.csv").unlink()
    app.train(3)
    autosave(app)
    return app.step, app.run.snapshot.scores


def on_disk(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*.*")}


def test_each_crashed_window_is_offered_and_a_living_one_is_not(launch):
    apps = {}
    for size in (11, 12):
        apps[size] = app = launch()
        assert not app.dialogs.questions
        app.set_batch_size(size)
        app.train(size - 9)
        autosave(app)
    for app in apps.values():
        crash(app)
    for size in (12, 11):
        app = launch()
        assert "Recover xor?" in app.answer("Recover")
        app.settle()
        assert (app.step, app.batch_size, app.files.is_modified) == (apps[size].step, size, True)


def test_the_cache_is_not_needed_to_recover_even_twice_over_or_to_save(launch, app, tmp_path):
    step, scores = train_on_a_table(app)
    for _ in range(2):
        crash(app)
        shutil.rmtree(cache.user_cache_folder(), ignore_errors=True)
        old, app = app.recovery.autosave.folder, launch()
        app.answer("Recover")
        app.settle()
        assert (app.step, app.run.snapshot.scores, old.exists()) == (step, scores, False)
    app.save_as(path := tmp_path / "pets.playground")
    assert open_project(str(path)).state.position.step == step


@pytest.mark.parametrize("died", ["the window", "the worker"])
def test_a_recovery_that_fails_leaves_the_autosave_as_it_was(launch, app, died):
    step, _ = train_on_a_table(app)
    [file] = (folder := app.recovery.autosave.folder).glob("runs-*")
    whole = file.read_bytes()
    rewrite(file, "weights.safetensors", b"")
    before = on_disk(folder)
    if died == "the window":
        crash(app)
        (app := launch()).answer("Recover")
    else:
        app.worker.kill()
        app.answer("OK")
    kept = Path(re.search(r"kept in (.*), and will", app.answer("OK"))[1])
    app.train(1)
    autosave(app)
    app.recovery.close()
    assert on_disk(kept) == before
    (kept / file.name).write_bytes(whole)
    (app := launch()).answer("Recover")
    app.settle()
    assert app.step == step


def test_training_is_autosaved_as_it_goes_and_outlives_its_process(app):
    app.run.toggle()
    app.tick(EDITS_MS)
    [file] = app.recovery.autosave.folder.glob("runs-*")
    first = open_project(str(file)).state.position.step
    app.until(lambda: app.step > first + 2)
    app.tick(TRAINING_MS)
    app.worker.kill()
    assert "killed" in app.answer("OK")
    app.settle()
    assert app.step > first + 2


def test_a_worker_that_dies_while_rewound_keeps_later_edits(app):
    app.train(2)
    app.set_batch_size(11)
    app.train(2)
    autosave(app)
    app.run.skip(-(step := app.step))
    app.until(lambda: app.batch_size != 11)
    app.worker.kill()
    app.answer("OK")
    app.settle()
    assert (app.batch_size, app.step) == (11, step)


def test_recovery_waits_for_a_project_that_is_opening(launch, app, tmp_path):
    app.train(2)
    autosave(app)
    crash(app)
    save_project(path := tmp_path / "other.playground", *open_project("circle").runs)
    second = launch(path)
    assert not second.dialogs.questions
    second.answer("Recover")
    second.settle()
    assert (second.files.name, second.step) == ("xor", app.step)


def test_recovery_without_the_saved_file_says_so_and_cannot_overwrite_it(launch, app, tmp_path):
    app.train(2)
    app.save_as(path := tmp_path / "away.playground")
    app.set_batch_size(11)
    app.tick(EDITS_MS)
    crash(app)
    path.unlink()
    (app := launch()).answer("Recover")
    assert "has changed or gone" in app.answer("OK")
    assert (app.batch_size, app.files.path) == (11, None)


def test_the_time_of_an_autosave_is_that_of_its_latest_training(app):
    app.train(1)
    autosave(app)
    saved = app.recovery.autosave
    os.utime(saved.folder / "note.json", (0, 0))
    assert saved.written_at == saved.latest_runs(saved.read()).stat().st_mtime


@pytest.mark.parametrize("lost", ["window", "worker"])
def test_a_copy_that_was_opened_is_unsaved_and_keeps_its_weights_without_its_file(
    launch, app, tmp_path, lost
):
    original = Project.open("spiral")
    weights = {name: x + 1 for name, x in original.session.trainer.runtime.weights().items()}
    imported = Project.from_import(ImportedModel(original.plan.document, weights))
    imported.save_copy(path := tmp_path / "copy.playground")
    app.files.open_copy(path, "Net", lambda has_opened: path.unlink())
    app.until(lambda: not path.exists())
    app.settle()
    assert (app.files.name, app.files.path, app.files.is_modified) == ("Net", None, True)
    if lost == "window":
        app.own.release()
        app = launch()
        assert "Recover Net?" in app.answer("Recover")
    else:
        app.worker.kill()
    app.settle()
    app.train(2)
    app.run.reset()
    app.settle()
    np.testing.assert_equal(app.worker.server.project.session.trainer.runtime.weights(), weights)
