import os
from pathlib import Path

import pytest

from playground.probes.curves import CurvesProbe
from playground.probes.parameters import ParameterDetailProbe
from tests.gpu.compiling import COMPILER

STAND_IN = """
import sys
sys.modules["cupy"] = None
from playground.probes.curves import CurvesProbe
from playground.probes.parameters import ParameterDetailProbe
from tests.gpu import standin
sys.modules["cupy"] = standin
"""


def provide_cupy(source, folder, monkeypatch):
    """Make `source` the `cupy` module of the window's child processes."""
    (folder / "cupy.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", f"{folder}{os.pathsep}{Path(__file__).parents[3]}")


def choose(user, find_action):
    bar, menu = user.window.menuBar(), user.window.devices
    user.click(bar.mapToGlobal(bar.actionGeometry(menu.menuAction()).center()))
    user.wait_until(lambda: menu.report and not menu.search.is_busy)
    menu.setActiveAction(find_action(menu))
    user.press("Return")
    user.return_to_window()


def test_the_menu_says_why_there_is_no_gpu(launch, tmp_path, monkeypatch):
    provide_cupy("raise ModuleNotFoundError(name='cupy')", tmp_path, monkeypatch)
    user = launch()
    choose(user, lambda menu: menu.problem_action)
    menu = user.window.devices
    assert (menu.problem_action.text(), menu.choices["cuda"].isEnabled()) == (
        "CuPy is not installed…",
        False,
    )
    assert "cuda12 or cuda13" in user.answer("OK")


@pytest.mark.skipif(not COMPILER, reason="the stand-in for CuPy needs a C++ compiler")
def test_a_run_continues_after_moving_to_the_gpu(launch, tmp_path, monkeypatch):
    provide_cupy(STAND_IN, tmp_path, monkeypatch)
    user = launch("lenet-walkthrough")
    user.train(5)
    before = user.snapshot
    choose(user, lambda menu: menu.choices["cuda"])
    user.wait_until(lambda: user.snapshot.device == "cuda")
    assert user.window.devices.choices["cuda"].isChecked()
    assert "GPU" in user.window.status.progress.text()
    assert user.snapshot.step == before.step
    assert (
        user.snapshot.result_of(ParameterDetailProbe).views["weight"].image.values
        == before.result_of(ParameterDetailProbe).views["weight"].image.values
    ).all()
    user.train(5)
    assert user.snapshot.result_of(CurvesProbe).train_loss.steps[-1] > before.step
