import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QMessageBox

from playground.project import read_project
from playground.ui.help.manual import PAGES, ManualDialog
from playground.ui.shell import errors
from playground.ui.shell.errors import STOP_MS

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
    user.settle()
    autosave, shown = user.window.recovery.autosave, user.snapshot

    def is_done():
        note = autosave.written_at and autosave.read()
        runs = note and note.document == user.window.editor.document and autosave.latest_runs(note)
        saved = runs and read_project(runs, autosave=True)
        wanted = shown.step, shown.location.run_count
        return saved and (saved.state.position.step, len(saved.runs)) == wanted

    user.wait_until(is_done)


def crash(user):
    """As far as the disk can tell: the lock is gone, and nothing is cleared away."""
    user.window.recovery._is_stopped = True
    user.window.recovery._own.release()
    user.window.hide()


def test_an_offer_can_wait_and_only_discarding_ends_it(start):
    (user := start()).train(1)
    autosaved(user)
    start()
    assert QApplication.activeModalWidget() is None  # The first window still holds its lock.
    crash(user)
    start().answer("Not Now")
    start().answer("Discard")
    start()
    assert QApplication.activeModalWidget() is None


def test_a_run_that_reset_ended_outlives_a_crash_and_one_click_brings_it_back(start):
    (user := start()).train(3)
    step, scores = user.snapshot.step, user.snapshot.scores
    user.press(*["Shift+F5"] * 50)
    user.wait_until(lambda: "kept in Runs" in user.toast())
    autosaved(user)
    crash(user)
    (user := start()).answer("Recover")
    user.press("Ctrl+Shift+R")
    user.wait_until(lambda: len(user.window.runs.cards) == 2)
    assert user.snapshot.step == 0
    user.click(user.window.runs.cards[1].open)
    user.wait_until(lambda: user.snapshot.step == step)
    assert (user.snapshot.scores, user.snapshot.location.run_count) == (scores, 1)


def test_a_proper_close_leaves_nothing_behind(start, tmp_path):
    (user := start()).train(1)
    autosaved(user)
    user.press("Ctrl+Q")
    user.answer("Discard")
    user.wait_until(lambda: not user.window.isVisible())
    assert list((tmp_path / "recovery").iterdir()) == []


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


def test_a_first_compile_is_explained_and_not_taken_for_a_hang(launch, monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "empty"))
    user = launch("lenet-mnist")
    status, timer = user.window.status.progress, user.window.watchdog.findChild(QTimer)
    user.wait_until(lambda: status.text().startswith("Compiling faster kernels"))
    os.kill(pid := user.window.worker.pid, signal.SIGSTOP)  # So that it cannot finish.
    timeouts = []
    timer.timeout.connect(lambda: timeouts.append(QApplication.activeModalWidget()))
    timer.setInterval(10)
    user.press("F5", "F5")
    user.wait_until(lambda: len(timeouts) > 2)
    assert not any(timeouts)
    os.kill(pid, signal.SIGKILL)
    user.wait_until(lambda: not status.text().startswith("Compiling"))


def kill_worker(user):
    os.kill(user.window.worker.pid, signal.SIGKILL)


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
    (user := start()).fill("Batch size", 11)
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
    script = f"import {errors.__name__} as m; print(m.start_error_log()); m._log.error('größe')"
    env = os.environ | {"XDG_STATE_HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, check=True)
    assert (log := Path(done.stdout.decode().strip())).is_relative_to(tmp_path)
    assert "größe" in log.read_text("utf-8")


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
