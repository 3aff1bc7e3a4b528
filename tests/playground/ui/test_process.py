import os
import signal
import subprocess
import sys

import pytest

TRAINING_WINDOW = """
from playground.ui.shell.application import create_application
from playground.ui.theme.schemes import Theme
from playground.ui.shell.window import MainWindow

application = create_application()
window = MainWindow(Theme())
window.files.load("lenet-fashion")
window.run.toggle()
window.run.updated.connect(lambda: print(window.worker.pid, flush=True))
application.exec()
"""


def test_closing_while_training_leaves_no_process(user):
    user.press("F5")
    user.wait_until(lambda: user.snapshot.step)
    pid = user.window.worker.pid
    user.press("Ctrl+Q")
    user.answer("Discard")
    user.wait_until(lambda: not user.window.isVisible())
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_killing_the_window_while_training_leaves_no_process():
    pipe = subprocess.PIPE
    window = subprocess.Popen([sys.executable, "-c", TRAINING_WINDOW], stdout=pipe, stderr=pipe)
    worker = int(window.stdout.readline())
    window.kill()
    try:
        # The worker shares the window's standard error, so that pipe ends only when both have.
        window.communicate(timeout=30)
    except subprocess.TimeoutExpired:
        os.kill(worker, signal.SIGKILL)
        raise


def test_a_dead_worker_is_reported_and_replaced_and_goes_on_from_the_saved_file(user, tmp_path):
    user.train(1)
    user.save_as(tmp_path / "trained.playground")
    step = user.snapshot.step
    user.fill("Batch size", 32)
    os.kill(user.window.worker.pid, signal.SIGKILL)
    assert "last saved" in user.answer("OK")
    user.settle()
    assert (user.snapshot.step, user.window.files.path.name) == (step, "trained.playground")
    user.train(2)
    assert user.snapshot.epoch == pytest.approx(
        (step * 64 + (user.snapshot.step - step) * 32) / 6000
    )


def test_a_users_own_modules_in_the_working_directory_are_not_imported(launch, tmp_path):
    for name in ("engine", "model", "numpy"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(1)")
    user = launch()
    user.train(1)
    assert user.snapshot.loss > 0
