"""File > Import Model. The models are written for the engine, which is quicker to load."""

from pathlib import Path

import psutil
import pytest

from playground.probes.parameters import ParameterRowsProbe
from playground.ui.shell.import_dialog import ImportDialog
from tests.playground.ui.importing import drop

pytestmark = pytest.mark.slow

MODEL = """
import os, subprocess, sys, time
from pathlib import Path
from engine import nn

Path("ran").touch()
print("Loading…")
{extra}

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 3)

    def forward(self, x):
        return self.fc(x)

class Branching(Net):
    def forward(self, x):
        return self.fc(x if x.sum() > 0 else -x)
"""


@pytest.fixture
def user(launch):
    return launch("xor")


def drop_model(user, folder, extra=""):
    (folder := folder / "code").mkdir(exist_ok=True)
    (folder / "net.py").write_text(MODEL.format(extra=extra), "utf-8")
    drop(user, folder / "net.py")
    dialog = user.dialog(ImportDialog)
    user.wait_until(dialog.isActiveWindow)
    return dialog


def run_import(user, dialog):
    user.click(dialog.start)
    user.wait_until(lambda: not dialog.jobs.is_busy)


def test_a_dropped_file_runs_only_when_agreed_and_replaces_nothing_unasked(user, tmp_path):
    user.train(1)
    dialog = drop_model(user, tmp_path)
    assert "Importing runs net.py" in dialog.warning.text()
    assert [dialog.name.itemText(index) for index in range(2)] == ["Branching", "Net"]
    user.type("4")
    assert not Path("code/ran").exists()

    run_import(user, dialog)
    assert Path("code/ran").exists() and "net.py, line 20" in dialog.problem.text()
    assert dialog.inputs.text() == "4" and user.window.files.name == "xor"

    dialog.name.setCurrentText("Net")
    run_import(user, dialog)
    assert "Save the changes to xor?" in user.answer("Discard")
    assert "random samples" in user.answer("OK")
    files = user.window.files
    assert (files.name, files.path, files.is_modified) == ("Net", None, True)
    assert [spec.name for spec in user.window.editor.plan.parameters] == ["fc.weight", "fc.bias"]
    assert not dialog.isVisible()
    user.wait_until(lambda: user.snapshot.result_of(ParameterRowsProbe))
    assert [row.update_ratio for row in user.snapshot.result_of(ParameterRowsProbe)] == [None] * 2


@pytest.mark.parametrize(
    ("extra", "problem", "output"),
    [
        ("input('Name?')", "line 8: EOFError", "Name?"),
        ("import argparse; (p := argparse.ArgumentParser()).add_argument('lr'); p.parse_args()",
         "line 8", "required: lr"),
        ("os.abort()", "ended unexpectedly", 'net.py", line 8'),
    ],
)  # fmt: skip
def test_a_script_that_asks_or_exits_is_reported_with_its_output(
    user, tmp_path, extra, problem, output
):
    dialog = drop_model(user, tmp_path, extra)
    user.type("4")
    run_import(user, dialog)
    assert problem in dialog.problem.text() and output in dialog.output.text()
    assert dialog.start.isEnabled()


def test_stopping_ends_the_script_and_what_it_has_started(user, tmp_path):
    child = "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(100)'])"
    dialog = drop_model(user, tmp_path, f"print({child}.pid); time.sleep(100)")
    user.type("4")
    user.click(dialog.start)
    user.wait_until(lambda: dialog.last_line.text().isdecimal())
    process = psutil.Process(int(dialog.last_line.text()))
    user.click_button("Stop", within=dialog)
    user.wait_until(lambda: not process.is_running() or process.status() == psutil.STATUS_ZOMBIE)
    assert dialog.isVisible() and dialog.start.isEnabled() and dialog.inputs.text() == "4"
