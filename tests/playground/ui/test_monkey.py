"""No series of clicks, keys and commands makes the window or its worker fail.

MONKEY_ACTIONS says how many actions there are, and MONKEY_SEED which session is the first.
"""

import os
import sys
import tempfile
import traceback
from functools import partial
from math import ceil

import pytest
from PySide6.QtCore import QSettings
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QApplication, QDialog

from playground.data import opening
from playground.data.opening import OpenDataRequest
from playground.project import examples, save_project
from playground.training.replay.log import SavedRun
from playground.training.state import RunState
from playground.ui.widgets.worker_process import WorkerProcess
from playground.worker.jobs import download
from tests.playground.ui.importing import write_images, write_table
from tests.playground.ui.monkey import Monkey

ACTIONS = int(os.environ.get("MONKEY_ACTIONS", "120"))
FIRST_SEED = int(os.environ.get("MONKEY_SEED", "0"))
SESSION_LENGTH = min(ACTIONS, 500)


@pytest.fixture
def sandbox(tmp_path, monkeypatch):
    """A folder of files to open. Nothing is downloaded, browsed, or written outside `tmp_path`."""
    (folder := tmp_path / "files").mkdir()
    (folder / "export").mkdir()
    write_table(folder / "pets.csv")
    write_images(folder / "shades")
    (folder / "song.txt").write_text("Row, row, row your boat. " * 9)
    (folder / "empty.safetensors").touch()
    save_project(folder / "circle.playground", SavedRun(examples.load("circle"), RunState()))
    for name in ("TMPDIR", "NETWORK_PLAYGROUND_CACHE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    # Qt's file dialog keeps its history there.
    QSettings.setPath(QSettings.Format.NativeFormat, QSettings.Scope.UserScope, str(tmp_path))
    QApplication.clipboard().clear()
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda address: False)

    def send(client, message, real=WorkerProcess.send):
        absent = partial(opening.open_data, OpenDataRequest(folder / "absent"))
        real(client, absent if getattr(message, "func", None) is download else message)

    monkeypatch.setattr(WorkerProcess, "send", send)
    return folder


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + ceil(ACTIONS / SESSION_LENGTH)))
def test_a_monkey_meets_no_fault(launch, sandbox, tmp_path, monkeypatch, seed):
    names = examples.names()
    user = launch(names[seed % len(names)])
    window, faults, journal = user.window, user.window.error_reporter, tmp_path / "actions.log"
    monkeypatch.setattr(sys, "excepthook", faults.excepthook)
    window.worker.exited.connect(lambda why: why == "It was stopped." or faults.report(why))
    user.train(2)
    # On disk at once, since a crash in Qt would take the test with it.
    with journal.open("w", buffering=1, encoding="utf-8") as file:
        monkey = Monkey(user, sandbox, lambda line: print(line, file=file))
        for number in range(SESSION_LENGTH):
            try:
                monkey.act(f"{seed} {number}")
            except Exception:
                faults.report(traceback.format_exc())
            if faults.tracebacks:
                break
    while popup := QApplication.activePopupWidget():
        popup.close()
    for dialog in window.findChildren(QDialog):
        dialog.reject()
    user.settle()
    last = journal.read_text("utf-8").splitlines()[-30:]
    found, faults.tracebacks = faults.tracebacks, []  # Or `launch` would report them again.
    if found:
        pytest.fail("\n".join([f"MONKEY_SEED={seed}, after:", *last, *found]), pytrace=False)
