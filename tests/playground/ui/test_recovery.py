import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QMessageBox

from playground.app import recovery
from playground.data import cache
from playground.project import open_project, read_project, save_project
from playground.ui.help.manual import PAGES, ManualDialog
from playground.ui.shell import errors
from playground.ui.shell.errors import STOP_MS
from tests.playground.project.test_archive import rewrite
from tests.playground.ui.bringing import drop, use, write_table

ROOT = Path(__file__).parents[3]


@pytest.fixture
def start(launch, tmp_path):
    def start(**more):
        user = launch("xor", autosaves=tmp_path / "recovery", **more)
        user.window.recovery.offer()
        return user

    return start


def batch(user):
    return user.window.editor.document.training.batch_size


def autosaved(user):
    """Wait until all that was done is on disk."""
    autosave = user.window.recovery.autosave

    def is_done():
        note = autosave.written_at and autosave.read()
        runs = note and note.document == user.window.editor.document and autosave.latest_runs(note)
        return runs and read_project(runs, autosave=True).state.position.step == user.snapshot.step

    user.wait_until(is_done)


def crash(user):
    """As far as the disk can tell: the lock is gone, and nothing is cleared away."""
    user.window.recovery._closed = True
    user.window.recovery._own.release()
    user.window.hide()


def test_each_crashed_window_is_offered_and_a_living_one_is_not(start):
    steps, users = {}, []
    for size in (11, 12):
        users.append(user := start())
        assert QApplication.activeModalWidget() is None
        user.fill("Batch", size)
        user.train(3)
        autosaved(user)
        steps[size] = user.snapshot.step
    for user in users:
        crash(user)
    for size in (12, 11):
        user = start()
        assert "Recover xor?" in user.answer("Recover")
        user.wait_until(lambda user=user, size=size: user.snapshot.step == steps[size])
        assert (batch(user), user.window.isWindowModified()) == (size, True)


def test_an_offer_can_wait_and_only_discarding_ends_it(start):
    (user := start()).train(1)
    autosaved(user)
    crash(user)
    start().answer("Not Now")
    start().answer("Discard")
    start()
    assert QApplication.activeModalWidget() is None


def on_disk(folder):
    return {each.relative_to(folder): each.read_bytes() for each in folder.rglob("*.*")}


def trained_on_a_table(user, tmp_path):
    drop(user, write_table(tmp_path / "pets.csv"))
    use(user)
    (tmp_path / "pets.csv").unlink()
    user.train(3)
    autosaved(user)
    return user.snapshot.step, user.snapshot.scores


def test_the_cache_is_not_needed_to_recover_even_twice_over_or_to_save(start, tmp_path):
    step, scores = trained_on_a_table(user := start(), tmp_path)
    for _ in range(2):
        crash(user)
        shutil.rmtree(cache.user_cache_folder(), ignore_errors=True)
        old, user = user.window.recovery.autosave.folder, start()
        user.answer("Recover")
        user.wait_until(lambda user=user, old=old: user.snapshot.step == step and not old.exists())
    assert user.snapshot.scores == scores
    user.save_as(path := tmp_path / "pets.playground")
    assert open_project(str(path)).state.position.step == step


@pytest.mark.parametrize("died", ["the window", "the worker"])
def test_a_recovery_that_fails_leaves_the_autosave_as_it_was(start, tmp_path, died):
    step, _ = trained_on_a_table(user := start(), tmp_path)
    [file] = (folder := user.window.recovery.autosave.folder).glob("runs-*")
    whole = file.read_bytes()
    rewrite(file, "weights.safetensors", b"")
    before = on_disk(folder)
    if died == "the window":
        crash(user)
        (user := start()).answer("Recover")
    else:
        kill_worker(user)
        user.wait_until(lambda: len(user.window.findChildren(QMessageBox)) == 2)
    kept = Path(re.search(r"kept in (.*), and will", user.answer("OK"))[1])
    if died == "the worker":
        user.answer("OK")
        user.wait_until(lambda: not file.exists())  # The window has moved on from its own copy.
    user.train(1)
    autosaved(user)
    user.window.shut_down()
    assert on_disk(kept) == before
    (kept / file.name).write_bytes(whole)
    (user := start()).answer("Recover")
    user.wait_until(lambda: user.snapshot.step == step)


def test_a_run_that_reset_ended_outlives_a_crash_and_one_click_brings_it_back(start):
    (user := start()).train(3)
    step, scores = user.snapshot.step, user.snapshot.scores
    user.press(*["Shift+F5"] * 50)
    user.wait_until(lambda: "kept in Runs" in user.toast())
    autosaved(user)
    crash(user)
    (user := start()).answer("Recover")
    user.press("Ctrl+Shift+R")
    user.wait_until(lambda: user.window.runs.list.topLevelItemCount() == 2)
    assert user.snapshot.step == 0
    user.click_button("Open", within=user.window.runs)
    user.wait_until(lambda: user.snapshot.step == step)
    assert (user.snapshot.scores, user.snapshot.location.run_count) == (scores, 1)


def test_a_proper_close_leaves_nothing_behind(start, tmp_path):
    (user := start()).train(1)
    autosaved(user)
    user.press("Ctrl+Q")
    user.answer("Discard")
    user.wait_until(lambda: not user.window.isVisible())
    assert list((tmp_path / "recovery").iterdir()) == []


def test_training_is_autosaved_as_it_goes_and_outlives_its_process(start, monkeypatch):
    monkeypatch.setattr(recovery, "TRAINING_MS", 200)
    (user := start()).press("F5")
    user.wait_until(lambda: list(user.window.recovery.autosave.folder.glob("runs-*")))
    [file] = user.window.recovery.autosave.folder.glob("runs-*")
    first = open_project(str(file)).state.position.step
    user.wait_until(lambda: open_project(str(file)).state.position.step > first)
    kill_worker(user)
    assert "killed" in user.answer("OK")
    user.settle()
    assert user.snapshot.step > first


def test_pausing_a_hung_worker_offers_to_stop_it(start):
    (user := start()).train(2)
    autosaved(user)
    user.window.watchdog.findChild(QTimer).setInterval(STOP_MS)
    step, hung = user.snapshot.step, user.window.worker.pid
    os.kill(hung, signal.SIGSTOP)
    user.press("F5", "F5")
    assert "not answering" in user.answer("Stop Now")
    assert "It was stopped." in user.answer("OK")
    user.settle()
    assert user.snapshot.step == step
    with pytest.raises(ProcessLookupError):
        os.kill(hung, 0)


def kill_worker(user):
    os.kill(user.window.worker.pid, signal.SIGKILL)


def test_a_worker_that_dies_while_rewound_keeps_later_edits(start):
    (user := start()).train(2)
    user.fill("Batch", 11)
    user.train(2)
    autosaved(user)
    user.window.run.skip(-(step := user.snapshot.step))
    user.wait_until(lambda: batch(user) != 11)
    kill_worker(user)
    user.answer("OK")
    user.settle()
    assert (batch(user), user.snapshot.step) == (11, step)


def test_a_replacement_that_dies_too_can_be_tried_again(start):
    (user := start()).train(2)
    autosaved(user)
    step, run = user.snapshot.step, user.window.run
    kill_worker(user)
    user.wait_until(lambda: not user.snapshot.step and run.connection.transport.pid)
    kill_worker(user)
    user.wait_until(lambda: not run.connection.transport.is_alive)
    user.answer("Try the Last Save Again")
    user.wait_until(lambda: user.snapshot.step == step)


def test_recovery_waits_for_a_project_that_is_opening(start, launch, tmp_path):
    (user := start()).train(2)
    autosaved(user)
    crash(user)
    save_project(path := tmp_path / "other.playground", *open_project("circle").runs)
    second = launch(str(path), autosaves=tmp_path / "recovery")
    second.window.recovery.offer()
    second.answer("Recover")
    second.settle()
    assert (second.window.files.name, second.snapshot.step) == ("xor", user.snapshot.step)


def test_recovery_without_the_saved_file_says_so_and_cannot_overwrite_it(start, tmp_path):
    (user := start()).train(2)
    user.save_as(path := tmp_path / "away.playground")
    user.fill("Batch", 11)
    user.wait_until(lambda: user.window.recovery.autosave.written_at)
    crash(user)
    path.unlink()
    (user := start()).answer("Recover")
    assert "has changed or gone" in user.answer("OK")
    assert (batch(user), user.window.files.path) == (11, None)


def test_saving_over_a_file_that_changed_on_disk_asks(start, tmp_path):
    (user := start()).save_as(path := tmp_path / "shared.playground")
    save_project(path, *open_project("circle").runs)
    theirs = path.read_bytes()
    user.fill("Batch", 11)
    user.press("Ctrl+S")
    assert "has changed on disk" in user.answer("Cancel")
    assert path.read_bytes() == theirs
    user.press("Ctrl+S")
    user.answer("Overwrite")
    user.wait_until(lambda: not user.window.isWindowModified())
    assert open_project(str(path)).document == user.window.editor.document


def test_a_dropped_project_with_damaged_weights_offers_its_graph(start, tmp_path):
    save_project(path := tmp_path / "hurt.playground", *(whole := open_project("circle")).runs)
    rewrite(path, "weights.safetensors", b"")
    drop(user := start(), path)
    assert "weights.safetensors" in user.answer("Open")
    assert (user.window.editor.document, user.window.files.path) == (whole.document, None)


def test_a_saved_file_is_recent_in_the_next_window(start, stored, tmp_path):
    start(preferences=stored()).save_as(path := tmp_path / "R&D.playground")
    user = start(preferences=stored())
    actions = user.window.findChildren(type(user.window.menuBar().actions()[0]))
    next(each for each in actions if each.text().startswith("R&&D.playground")).trigger()
    user.wait_until(lambda: user.window.files.path == path)


@pytest.mark.qt_no_exception_capture
def test_an_unexpected_error_is_shown_once_and_logged_and_keeps_the_document(
    start, monkeypatch, caplog
):
    (user := start()).fill("Batch", 11)
    monkeypatch.setattr(sys, "excepthook", user.window.error_reporter.excepthook)
    for _ in range(2):
        QTimer.singleShot(0, lambda: 1 / 0)
    assert "ZeroDivisionError" in user.dialog(QMessageBox).detailedText()
    user.answer("Copy Details")
    assert "ZeroDivisionError" in QApplication.clipboard().text()
    assert caplog.text.count("ZeroDivisionError") == 1
    assert user.window.recovery.autosave.read().document.training.batch_size == batch(user) == 11
    user.window.error_reporter.tracebacks.clear()


@pytest.mark.skipif(sys.platform != "linux", reason="moves the logs by an XDG variable")
def test_the_log_is_a_file_in_the_users_own_place(tmp_path):
    script = f"import {errors.__name__} as m; print(m.keep_log()); m._log.error('größe')"
    env = os.environ | {"XDG_STATE_HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, check=True)
    assert (log := Path(done.stdout.decode().strip())).is_relative_to(tmp_path)
    assert "größe" in log.read_text("utf-8")


def test_the_tour_shows_once_and_leaves_the_keys_alone(start, stored):
    tour = (user := start(preferences=stored())).window.tour
    tour.start_if_new()
    user.train(1)
    user.press("Ctrl+4")
    user.wait_until(user.window.code.isVisible)
    titles = set()
    while tour.isVisible():
        assert user.window.rect().contains(tour.geometry())
        titles.add(tour.title.text())
        user.click(tour.next)
    assert len(titles) == 5
    (again := start(preferences=stored()).window.tour).start_if_new()
    assert not again.isVisible()


def test_the_manual_has_every_page(start):
    assert set(PAGES) == {page.stem for page in (ROOT / "docs").glob("*.md")}
    (user := start()).press("Shift+F1")
    manual = user.window.findChild(ManualDialog)
    manual.contents.setCurrentRow(PAGES.index("export"))
    assert manual.page.toPlainText().startswith("Exporting")


@pytest.mark.parametrize("trial", ["kills --kills 3 --example xor", "soak --minutes 0 xor"])
def test_a_short_trial_holds(trial):
    name, *flags = trial.split()
    command = [sys.executable, "-m", f"benchmarks.{name}", *flags]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_time_of_an_autosave_is_that_of_its_latest_training(start):
    (user := start()).train(1)
    autosaved(user)
    autosave = user.window.recovery.autosave
    os.utime(autosave.folder / "note.json", (0, 0))
    assert autosave.written_at == autosave.latest_runs(autosave.read()).stat().st_mtime
